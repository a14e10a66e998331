"""Measures tensord beside its peers, and prints the ratios. Run it as `./dev bench`.

Each contender has a process of its own, and tensord's daemon a further one, reached over loopback
TCP. They take turns, so that a change in the machine's load falls on both. A ratio is the median of
the rounds' ratios.
"""

import argparse
import contextlib
import functools
import importlib
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import chart
import gpu_models
import gpu_workloads
import growth
import headline
import language_models
import models
import neighbour
import numpy as np
import ranks
import slow_link
import spilling
from support.daemon_process import DaemonProcess
from workloads import ROWS

# Long enough for the threads of the previous contender to stop spinning.
PAUSE_SECONDS = 0.1
NAMES = {"torch": "PyTorch eager", "jax": "JAX eager", "numpy": "NumPy"}


def load(name, device):
    """Returns a library, and the function that waits for a result of it."""
    if name == "llama_cpp":
        sys.path.append(os.environ["TENSORD_LLAMA_PACKAGES"])
    library = importlib.import_module(name.partition(" ")[0])
    if name == "jax":
        return library, library.block_until_ready
    if name in ("numpy", "llama_cpp"):
        return library, lambda result: None
    library.set_default_device(None if device == "cpu" else device)
    if name == "torch":
        return library, lambda result: library.get_device_module(device).synchronize()
    return library, lambda result: library.synchronize()


def serve(name, device, pipe):
    library, wait = load(name, device)
    work = result = None

    def round_trips():
        return library.stats()["round_trips"] if name == "tensord" else 0

    for request, argument in iter(pipe.recv, None):
        if request == "prepare":
            work = result = None
            work = argument(library)
            pipe.send(wait(None))
        elif request == "time":
            calls, reads, batched, clock = argument
            trips = round_trips()
            start = clock()
            for remaining in reversed(range(calls)):
                result = None
                result = work()
                if not reads and not (batched and remaining):
                    wait(result)
            pipe.send(((clock() - start) / calls, round_trips() - trips))
        else:
            pipe.send(samples(result))


def samples(result):
    """Evenly spread elements of each of the results, on the host. They are about 2^24 in all."""
    results = result if isinstance(result, tuple) else (result,)
    return [sample(each, 2**24 // len(results)) for each in results]


def sample(result, count):
    if not hasattr(result, "numel"):
        flat = np.array(result).reshape(-1)
        return flat[:: flat.size // count | 1]
    spread = result.detach().reshape(-1)[:: result.numel() // count | 1]
    return np.asarray(spread.real.float().cpu())


class Contender:
    def __init__(self, name, device):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, device, theirs))
        self.process.start()
        theirs.close()

    def ask(self, request, argument=None):
        self.pipe.send((request, argument))
        return self.pipe.recv()

    def time(self, row):
        time.sleep(PAUSE_SECONDS)
        return self.ask("time", (row.calls, row.reads, row.batched, row.clock))

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.pipe.send(None)
        self.process.join()


def measure(row, contender, rounds):
    """Returns the name of the fastest peer, and for each round tensord's time and that peer's.

    The first round is the warm-up, in which whatever compiles does so.
    """
    ours, peers = contender("tensord"), {name: contender(name) for name in row.libraries}
    ours.ask("prepare", row.ours)
    for peer in peers.values():
        peer.ask("prepare", row.theirs)
    table = [[each.time(row) for each in (ours, *peers.values())] for _ in range(rounds + 1)]
    for peer in peers.values() if row.tolerance is not None else ():
        for got, want in zip(ours.ask("result"), peer.ask("result"), strict=True):
            np.testing.assert_allclose(got, want, rtol=0, atol=row.tolerance * abs(want).max())
    for each in (ours, *peers.values()):
        each.ask("prepare", id)  # Drops the work, with its memory and its processes.
    our_column, *columns = zip(*table)
    if row.trips and any(
        trips != row.trips * (1 if row.batched else row.calls) for _, trips in our_column[1:]
    ):
        raise AssertionError(f"{row.title}: there were more round trips than waits")
    name, best = min(zip(peers, columns), key=lambda pair: statistics.median(t for t, _ in pair[1]))
    return row.peer or NAMES[name], [
        (a, b * row.weight) for (a, _), (b, _) in zip(our_column, best)
    ]


def duration(seconds):
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} us"


def report(row, peer, times):
    """Prints a line, and returns how many times the peer's speed tensord has."""
    warm_up, *times = times
    ratios = [ours / theirs if row.at_most else theirs / ours for ours, theirs in times]
    ratio = statistics.median(ratios)
    ours, theirs = (duration(statistics.median(column)) for column in zip(*times))
    line = f"{row.title:38} {ours:>9}  {peer:18} {theirs:>9}  {ratio:5.2f}x"
    line += f" {'time' if row.at_most else 'speed':5} ({min(ratios):.2f} to {max(ratios):.2f})"
    if row.at_least:
        line += f"  target >= {row.at_least} {'met' if ratio >= row.at_least else 'MISSED'}"
    if row.at_most:
        line += f"  target <= {row.at_most} {'met' if ratio <= row.at_most else 'MISSED'}"
    if row.compiles:
        steady = map(statistics.median, zip(*times))
        first = [max(a - b, 0) * row.calls for a, b in zip(warm_up, steady)]
        line += f"  first call: {first[0]:.2f} s more, and the peer's {first[1]:.2f} s"
    print(line, flush=True)
    return 1 / ratio if row.at_most else ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-k", default="", help="only rows whose title matches this regular expression"
    )
    parser.add_argument("--rounds", type=int, help="instead of each row's own number")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="for emulated GPUs: tiny sizes, and PyTorch on the CPU",
    )
    parser.add_argument("--chart", type=Path, help="draws the README's rows in this SVG file")
    parser.add_argument(
        "--llama_cpp", action="store_true", help="also builds llama.cpp, and runs its rows"
    )
    args = parser.parse_args()
    their_device = "cpu" if args.rehearse else args.device
    rows = language_models.ROWS + models.ROWS + headline.ROWS + ROWS
    rows = [row for row in rows if args.llama_cpp or "llama_cpp" not in row.libraries]
    if args.device == "cuda":
        peer = f"PyTorch eager {their_device}"
        rows = gpu_models.rows(args.rehearse, peer)
        rows += gpu_workloads.rows(128 if args.rehearse else 1, peer)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        daemon = stack.enter_context(DaemonProcess())
        local = stack.enter_context(DaemonProcess(address=f"unix:{folder}/s"))
        unfused = stack.enter_context(DaemonProcess("--nofusion"))
        uncached = stack.enter_context(DaemonProcess("--cache=0"))
        # With a cache from an earlier run, torch.compile would seem to take no time.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/inductor"
        os.environ["TENSORD_LOCAL_ADDRESS"] = local.address
        os.environ["TENSORD_UNCACHED_ADDRESS"] = uncached.address
        print(*(line.partition(" info ")[2] for line in daemon.log.splitlines()[:-1]), sep="\n")

        @functools.cache
        def contender(name):
            os.environ["TENSORD_ADDRESS"] = (unfused if "unfused" in name else daemon).address
            started = Contender(name, args.device if name == "tensord" else their_device)
            stack.callback(started.close)
            return started

        print(f"{'work':38} {'tensord':>9}  {'peer':18} {'':9}  ratio (range over the rounds)")
        bars = []
        for row in rows:
            if re.search(args.k, row.title):
                peer, times = measure(row, contender, args.rounds or row.rounds)
                speed = report(row, peer, times)
                bars += [(row.title, peer, speed)] * row.charted
    if args.chart:
        args.chart.write_text(chart.draw(bars))
    if args.device == "cpu" and re.search(args.k, "memory and growth"):
        growth.report()
    if args.device == "cpu" and re.search(args.k, "beside a busy neighbour"):
        with DaemonProcess() as daemon:
            neighbour.report(daemon.address)
    if args.device == "cpu" and re.search(args.k, "GPT-2 over a slow link"):
        slow_link.report()
    if args.device == "cpu" and re.search(args.k, "waking and spilling"):
        spilling.report()
    if re.search(args.k, "a DDP step of two ranks"):
        ranks.report_speed() if args.device == "cpu" else ranks.report_traffic()


if __name__ == "__main__":
    main()
