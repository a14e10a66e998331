"""What the benchmark times. Each workload takes a library, and returns the function to time.

Both libraries run the same code on the same data, and their last results are compared.
"""

import queue
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

N = 2**24
ECHO_SERVER = Path(__file__).resolve().parents[2] / "bazel-bin/tests/bench/echo_server"


def normal(t, seed, *shape):
    return t.tensor(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


def add(t):
    a, b = normal(t, 0, N), normal(t, 1, N)
    return lambda: a + b


def matmul(t):
    a, b = normal(t, 0, 2000, 2000), normal(t, 1, 2000, 2000)
    return lambda: a @ b


def total(t):
    return normal(t, 0, N).abs().sum


def totals(t):
    """Ten sums to a wait, on distinct inputs, with all results held."""
    inputs = [normal(t, seed, N).abs() for seed in range(10)]
    return lambda: t.stack([a.sum() for a in inputs])


def exp(t):
    return normal(t, 0, N).exp


def exp_into_buffer(t):
    a, out = normal(t, 0, N), t.empty(N)
    return lambda: t.exp(a, out=out)


def softmax(t):
    a = normal(t, 0, 4096, 4096)
    return lambda: a.softmax(-1)


def chain(t):
    start, step = normal(t, 0, 16), normal(t, 1, 16)

    def run():
        x = start
        for _ in range(10_000):
            x = x + step
        return x.tolist()

    return run


def op_then_item(t):
    x = t.ones(())
    return lambda: (x + x).item()


def echo(_):
    """Python's gRPC client against a C++ server, which is faster than a Python one."""
    import grpc

    server = subprocess.Popen([ECHO_SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    address = f"127.0.0.1:{int(server.stdout.readline())}"
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    requests = queue.SimpleQueue()
    responses = channel.stream_stream("/tensord.v1.TensorService/Session")(iter(requests.get, None))

    def run(keep_alive=(server, channel)):
        requests.put(b"")
        next(responses)

    return run


class Row(NamedTuple):
    title: str
    ours: object
    theirs: object
    peer: str
    calls: int  # In one timed round.
    at_least: float | None = None  # Times the peer's speed.
    at_most: float | None = None  # Times the peer's time.
    reads: bool = False  # Whether each call ends in a read of its own, and may make no other wait.
    tolerance: float | None = 1e-5  # Relative to the largest element.
    batched: bool = False  # Whether a round waits once, at its end, and not after each call.
    weight: float = 1  # How many of the peer's calls move as many bytes as one of ours.


ROWS = [
    Row("a + b, 2^24 float32", add, add, "PyTorch", 10, at_least=3),
    Row("matmul, 2000^3 float32", matmul, matmul, "PyTorch", 3, at_least=0.9),
    Row("sum, 2^24 float32", total, total, "PyTorch", 40, at_least=1),
    Row("ten such sums, one wait", totals, totals, "PyTorch", 4, at_least=1),
    Row("exp, 2^24 float32", exp, exp, "PyTorch", 10, at_least=1),
    Row("exp, 2^24 float32", exp, exp_into_buffer, "PyTorch out=", 20, at_least=0.9),
    Row("row softmax, 4096 x 4096 float32", softmax, softmax, "PyTorch", 10, at_least=1),
    Row("10,000 chained adds, one read", chain, chain, "PyTorch", 3, at_most=6, reads=True),
    Row(
        "one op, then item()",
        op_then_item,
        echo,
        "gRPC echo",
        500,
        at_most=1.5,
        reads=True,
        tolerance=None,
    ),
]
