"""DDP with two ranks: its speed on CPU daemons, and on GPUs what crosses the clients' links."""

import contextlib
import multiprocessing
import os
import statistics
import tempfile
import time

from slow_link import verdict
from support.daemon_process import DaemonProcess
from support.proxy import Proxy

ROUNDS, STEPS = 7, 3


def stepper(torch, device, width, batch=(4, 128)):
    nn = torch.nn
    torch.manual_seed(0)
    options = {"dropout": 0.0, "activation": "gelu", "batch_first": True}
    layers = [nn.TransformerEncoderLayer(width, 4, 4 * width, **options) for _ in range(4)]
    model = nn.Sequential(nn.Embedding(1000, width), *layers, nn.Linear(width, 1000)).to(device)
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    torch.manual_seed(torch.distributed.get_rank())
    tokens = torch.randint(1000, batch).to(device)

    def steps():
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(parallel(tokens).flatten(0, 1), tokens.flatten())
            loss.backward()
            optimizer.step()
        return loss.item()

    return steps, sum(weight.nbytes for weight in model.parameters())


def time_steps(torch, address, rank):
    import tensord as td

    td.connect(address)
    contenders, rounds = [stepper(torch, device, 256)[0] for device in ("tensord", "cpu")], []
    for _ in range(ROUNDS + 1):
        times, losses = [], []
        for steps in contenders:
            torch.distributed.barrier()
            start = time.perf_counter()
            losses.append(steps())
            torch.tensord.synchronize()
            times.append((time.perf_counter() - start) / STEPS)
        assert abs(losses[0] - losses[1]) < 1e-3
        rounds.append(times)
    return rounds[1:]


def count_bytes(torch, address, rank):
    import tensord as td

    counts = []
    with Proxy(address) as link, td.connect(link.address):
        for width in (16, 128):
            steps, size = stepper(torch, f"tensord:{rank}", width, (1, 4))
            steps()
            before = link.sent + link.received
            steps()
            counts.append((size, (link.sent + link.received - before) / STEPS))
        torch.distributed.destroy_process_group()
    return counts


def be_rank(work, address, rank, store):
    import torch

    import tensord.torch  # noqa: F401

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(share_of_cores())
    torch.distributed.init_process_group("tensord", f"file://{store}", rank=rank, world_size=2)
    return work(torch, address, rank)


def share_of_cores():
    return max(1, len(os.sched_getaffinity(0)) // 2)


def on_two_ranks(work, addresses):
    """Returns the result of the first."""
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(2) as pool,
    ):
        calls = [(work, address, rank, f"{folder}/store") for rank, address in enumerate(addresses)]
        return pool.starmap(be_rank, calls, chunksize=1)[0]


def report_speed():
    with contextlib.ExitStack() as stack:
        daemons = [
            stack.enter_context(DaemonProcess(f"--threads={share_of_cores()}")) for _ in "01"
        ]
        rounds = on_two_ranks(time_steps, [each.address for each in daemons])
    ratios = [theirs / ours for ours, theirs in rounds]
    (ours, theirs), ratio = map(statistics.median, zip(*rounds)), statistics.median(ratios)
    print(
        f"a DDP step of two ranks: {ours * 1e3:.0f} ms, and with local Gloo {theirs * 1e3:.0f} ms, "
        f"{ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})  target >= 0.8 "
        + verdict(ratio >= 0.8)
    )


def report_traffic():
    import tensord as td

    with DaemonProcess() as daemon:
        with td.connect(daemon.address):
            if td.cuda.device_count() < 2:
                return print("a DDP step of two ranks takes two GPUs")
        (small, few), (large, many) = on_two_ranks(count_bytes, [daemon.address] * 2)
    print(
        f"a DDP step on a client's link: {few / 1024:.0f} KiB for {small / 2**20:.1f} MiB of "
        f"weights, {many / 1024:.0f} KiB for {large / 2**20:.1f}  target: the same "
        + verdict(many < 1.05 * few)
    )
