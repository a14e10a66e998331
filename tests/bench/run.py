"""Measures tensord beside its peers, and prints the ratios. Run it as `./dev bench`.

Each contender has a process of its own, and tensord's daemon a further one, reached over loopback
TCP. They take turns, so that a change in the machine's load falls on both. A ratio is the median of
the rounds' ratios.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gpu_workloads
import numpy as np
from workloads import ROWS

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from daemon_process import DaemonProcess

# Long enough for the threads of the previous contender to stop spinning.
PAUSE_SECONDS = 0.1


def serve(name, device, pipe):
    library = importlib.import_module(name)
    library.set_default_device(None if device == "cpu" else device)
    ours = name == "tensord"
    synchronize = library.synchronize if ours else library.get_device_module(device).synchronize
    work = result = None
    for request, argument in iter(pipe.recv, None):
        if request == "prepare":
            work = result = None
            work = argument(library)
            synchronize()
            pipe.send(None)
        elif request == "time":
            calls, reads, batched = argument
            trips = library.stats()["round_trips"] if ours else 0
            start = time.perf_counter()
            for remaining in reversed(range(calls)):
                result = None
                result = work()
                if not reads and not (batched and remaining) and (ours or device != "cpu"):
                    synchronize()
            seconds = (time.perf_counter() - start) / calls
            pipe.send((seconds, library.stats()["round_trips"] - trips if ours else 0))
        else:
            pipe.send(sample(result))


def sample(result):
    """Up to about 2^24 evenly spread elements, on the host."""
    if isinstance(result, list):
        return np.array(result)
    return np.asarray(result.reshape(-1)[:: result.numel() >> 24 | 1].real.float().cpu())


class Contender:
    def __init__(self, name, device):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, device, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def ask(self, request, argument=None):
        self.pipe.send((request, argument))
        return self.pipe.recv()

    def time(self, row):
        time.sleep(PAUSE_SECONDS)
        return self.ask("time", (row.calls, row.reads, row.batched))


def measure(row, ours, theirs, rounds):
    ours.ask("prepare", row.ours)
    theirs.ask("prepare", row.theirs)
    times = [(ours.time(row), theirs.time(row)) for _ in range(rounds + 1)][1:]
    if row.tolerance is not None:
        want = theirs.ask("result")
        np.testing.assert_allclose(
            ours.ask("result"), want, rtol=0, atol=row.tolerance * abs(want).max()
        )
    if row.trips and any(
        trips != row.trips * (1 if row.batched else row.calls) for (_, trips), _ in times
    ):
        raise AssertionError(f"{row.title}: there were more round trips than waits")
    return [(a, b * row.weight) for (a, _), (b, _) in times]


def duration(seconds):
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} us"


def report(row, times):
    ratios = [ours / theirs if row.at_most else theirs / ours for ours, theirs in times]
    ratio = statistics.median(ratios)
    ours, theirs = (duration(statistics.median(column)) for column in zip(*times))
    line = f"{row.title:34} {ours:>9}  {row.peer:13} {theirs:>9}  {ratio:5.2f}x"
    line += f" {'time' if row.at_most else 'speed':5} ({min(ratios):.2f} to {max(ratios):.2f})"
    if row.at_least:
        line += f"  target >= {row.at_least} {'met' if ratio >= row.at_least else 'MISSED'}"
    if row.at_most:
        line += f"  target <= {row.at_most} {'met' if ratio <= row.at_most else 'MISSED'}"
    print(line, flush=True)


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
    args = parser.parse_args()
    their_device = "cpu" if args.rehearse else args.device
    rows = ROWS
    if args.device == "cuda":
        rows = gpu_workloads.rows(128 if args.rehearse else 1, f"PyTorch {their_device}")
    with (
        DaemonProcess() as daemon,
        tempfile.TemporaryDirectory() as folder,
        DaemonProcess(address=f"unix:{folder}/s") as local,
    ):
        os.environ["TENSORD_LOCAL_ADDRESS"] = local.address
        print(*(line.partition(" info ")[2] for line in daemon.log.splitlines()[:-1]), sep="\n")
        os.environ["TENSORD_ADDRESS"] = daemon.address
        ours, theirs = Contender("tensord", args.device), Contender("torch", their_device)
        print(f"{'work':34} {'tensord':>9}  {'peer':13} {'':9}  ratio (range over the rounds)")
        for row in rows:
            if re.search(args.k, row.title):
                report(row, measure(row, ours, theirs, args.rounds or row.rounds))
        for contender in (ours, theirs):
            contender.pipe.send(None)
            contender.process.join()


if __name__ == "__main__":
    main()
