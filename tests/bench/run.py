"""Measures tensord beside its peers, and prints the ratios. Run it as `./dev bench`.

Each contender has a process of its own, and tensord's daemon a further one, reached over loopback
TCP. They take turns, so that a change in the machine's load falls on both. A ratio is the median of
the rounds' ratios.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from workloads import ROWS

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from daemon_process import DaemonProcess

# Long enough for the threads of the previous contender to stop spinning.
PAUSE_SECONDS = 0.1


def serve(name, pipe):
    library = importlib.import_module(name)
    ours = name == "tensord"
    work = result = None
    for request, argument in iter(pipe.recv, None):
        if request == "prepare":
            work = result = None
            work = argument(library)
            pipe.send(None)
        elif request == "time":
            calls, reads = argument
            trips = library.stats()["round_trips"] if ours else 0
            start = time.perf_counter()
            for _ in range(calls):
                result = None
                result = work()
                if ours and not reads:
                    library.synchronize()
            seconds = (time.perf_counter() - start) / calls
            pipe.send((seconds, (library.stats()["round_trips"] - trips) / calls if ours else 0))
        else:
            pipe.send(np.asarray(result))


class Contender:
    def __init__(self, name):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def ask(self, request, argument=None):
        self.pipe.send((request, argument))
        return self.pipe.recv()

    def time(self, row):
        time.sleep(PAUSE_SECONDS)
        return self.ask("time", (row.calls, row.reads))


def measure(row, ours, theirs, rounds):
    ours.ask("prepare", row.ours)
    theirs.ask("prepare", row.theirs)
    times = [(ours.time(row), theirs.time(row)) for _ in range(rounds + 1)][1:]
    if row.tolerance is not None:
        want = theirs.ask("result")
        np.testing.assert_allclose(
            ours.ask("result"), want, rtol=0, atol=row.tolerance * abs(want).max()
        )
    if any(trips != 1 for (_, trips), _ in times):
        raise AssertionError(f"{row.title}: a call made more than its one round trip")
    return [(a, b) for (a, _), (b, _) in times]


def duration(seconds):
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} us"


def report(row, times):
    ratios = [theirs / ours if row.at_least else ours / theirs for ours, theirs in times]
    ratio = statistics.median(ratios)
    met = ratio >= row.at_least if row.at_least else ratio <= row.at_most
    ours, theirs = (duration(statistics.median(column)) for column in zip(*times))
    unit, target = (
        ("speed", f">= {row.at_least}") if row.at_least else ("time", f"<= {row.at_most}")
    )
    verdict = "met" if met else "MISSED"
    print(
        f"{row.title:33} {ours:>9}  {row.peer:12} {theirs:>9}  {ratio:5.2f}x {unit:5}"
        f" ({min(ratios):.2f} to {max(ratios):.2f})  target {target:6} {verdict}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only rows whose title contains this")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with DaemonProcess() as daemon:
        print(daemon.log.splitlines()[0].partition(" info ")[2])
        os.environ["TENSORD_ADDRESS"] = daemon.address
        ours, theirs = Contender("tensord"), Contender("torch")
        print(f"{'work':33} {'tensord':>9}  {'peer':12} {'':9}  ratio (range over the rounds)")
        for row in ROWS:
            if args.k in row.title:
                report(row, measure(row, ours, theirs, args.rounds))
        for contender in (ours, theirs):
            contender.pipe.send(None)
            contender.process.join()


if __name__ == "__main__":
    main()
