"""Like chain.cc, with PyTorch's RPC. The tensors stay in a worker, and the client never waits."""

import multiprocessing
import os
import sys
import tempfile
import traceback

import torch
from torch.distributed import rpc


def add(a, b):
    return a.local_value() + b.local_value()


def join(rank, meeting_place):
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["TP_SOCKET_IFNAME"] = "lo"
    options = rpc.TensorPipeRpcBackendOptions(init_method=f"file://{meeting_place}")
    rpc.init_rpc(("client", "worker")[rank], rank=rank, world_size=2, rpc_backend_options=options)


def work(meeting_place):
    join(1, meeting_place)
    multiprocessing.parent_process().join()
    os._exit(0)


def chain():
    x = step = rpc.remote("worker", torch.linspace, (0, 3.75, 16))
    for _ in range(10_000):
        x = rpc.remote("worker", add, (x, step))
    return x.to_here().tolist()


if __name__ == "__main__":
    answers = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Gloo prints greetings there.
    try:
        with tempfile.TemporaryDirectory() as folder:
            multiprocessing.get_context("spawn").Process(target=work, args=(f"{folder}/m",)).start()
            join(0, f"{folder}/m")
            for _ in sys.stdin:
                print(*chain(), file=answers, flush=True)
    except Exception:
        traceback.print_exc()
    os._exit(0)  # An orderly shutdown spins for good if the other side has failed.
