"""Many clients use one daemon and check their results, and its memory must return to where it was.

Run it as `./dev soak`. The start is measured after a tenth as long a run, which loads the code and
fills the libraries' own pools.
"""

import argparse
import concurrent.futures
import itertools
import multiprocessing
import random
import sys
import time

import numpy as np
from support.daemon_process import DaemonProcess
from support.processes import resident_bytes
from support.proxy import Proxy

import tensord as td

SETTLE_SECONDS = 12


def fit(rng):
    x, truth = rng.standard_normal((200, 8), np.float32), rng.standard_normal(8, np.float32)
    inputs, targets, w = td.tensor(x), td.tensor(x @ truth), td.zeros(8, requires_grad=True)

    def step():
        (inputs @ w - targets).square().mean().backward()
        with td.no_grad():
            w.sub_(0.3 * w.grad)
        w.grad = None

    step = td.jit(step) if rng.integers(2) else step
    for _ in range(60):
        step()
    np.testing.assert_allclose(w.detach().numpy(), truth, atol=1e-3)


def multiply(rng):
    a = rng.integers(-3, 4, (rng.integers(1, 700), rng.integers(1, 700))).astype(np.float32)
    np.testing.assert_array_equal((td.tensor(a) @ td.tensor(a[:50].T)).numpy(), a @ a[:50].T)


def transfer(rng):
    array = rng.random(rng.integers(1, 10**6), np.float32)
    np.testing.assert_array_equal(td.tensor(array).sort().values.numpy(), np.sort(array))


def reside(rng):
    name, value = str(rng.random()), int(rng.integers(100))
    td.publish(name, td.full((int(rng.integers(1, 10**5)),), value))
    assert (td.lookup(name) == value).all()
    td.unpublish(name)


def fail(rng):
    try:
        td.ones(3)[td.tensor([3])].tolist()
    except IndexError:
        return
    raise AssertionError("a bad index went unnoticed")


def cancel(rng):
    endless = td.ones(1).expand(2**50).sum()
    td.cancel()
    del endless


def client(address, seed, seconds):
    """Returns how many tasks it did."""
    rng, deadline, done = np.random.default_rng(seed), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        with td.connect(address):
            for task in rng.choice([fit, multiply, transfer, reside, fail, cancel], 10):
                task(rng)
                done += 1
    return done


def run(daemon, clients, seconds):
    """One client in eight goes through a link that keeps failing. Returns the settled memory."""
    cuts = (random.Random(i).randrange(1 << 20, 16 << 20) for i in itertools.count())
    context = multiprocessing.get_context("spawn")
    with (
        Proxy(daemon.address, cuts) as proxy,
        concurrent.futures.ProcessPoolExecutor(clients, context) as pool,
    ):
        addresses = [daemon.address if i % 8 else proxy.address for i in range(clients)]
        done = sum(pool.map(client, addresses, range(clients), [seconds] * clients))
    time.sleep(SETTLE_SECONDS)
    metrics, memory = daemon.metrics(), resident_bytes(daemon.process.pid)
    assert metrics["sessions"] == metrics['memory_reserved_bytes{device="cpu"}'] == 0, metrics
    print(f"{seconds:g} s: {done} tasks checked, {proxy.cuts} cuts, then {memory / 2**20:.1f} MiB")
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    args = parser.parse_args()
    with DaemonProcess("--metrics=127.0.0.1:0", "--cache=256", "--lease=10") as daemon:
        print(f"unused: {resident_bytes(daemon.process.pid) / 2**20:.1f} MiB")
        start = run(daemon, args.clients, args.seconds / 10)
        growth = run(daemon, args.clients, args.seconds) / start - 1
        print(f"the peak was {daemon.peak_bytes() >> 20} MiB, and memory changed by {growth:+.1%}")
    return growth > 0.05


if __name__ == "__main__":
    sys.exit(main())
