"""What the benchmark times. Each workload takes a library, and returns the function to time.

Both libraries run the same code on the same data, and all results of their last calls are compared.
"""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import transfers

N = 2**24
EAGER, COMPILED = "PyTorch eager", "torch.compile"


def array(t, values):
    return t.tensor(values) if hasattr(t, "tensor") else getattr(t, "device_put", np.array)(values)


def normal(t, seed, *shape):
    return array(t, np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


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


def op_then_item(t):
    x = t.ones(())
    return lambda: (x + x).item()


def transposed_copy(t):
    return normal(t, 0, 4096, 4096).T.contiguous


def column_sum(t):
    a = normal(t, 0, 4096, 4096)
    return lambda: a.sum(0)


def sort(t, shape):
    a = normal(t, 0, *shape)
    return lambda: a.sort().values


def gather(t, shape):
    a = normal(t, 0, *shape)
    index = t.tensor(np.random.default_rng(1).integers(shape[0], size=shape[0]))
    return lambda: a[index]


def cast(t, source, target):
    a = (normal(t, 0, N) * 20).to(getattr(t, source))
    return lambda: a.to(getattr(t, target))


def product(t, dtype, size):
    a, b = (normal(t, seed, size, size).mul(4).to(getattr(t, dtype)) for seed in (0, 1))
    return lambda: a @ b


class Row(NamedTuple):
    title: str
    ours: object
    theirs: object
    peer: str  # If this is empty, the name of the fastest library is shown.
    calls: int  # In one timed round.
    at_least: float | None = None  # Times the peer's speed.
    at_most: float | None = None  # Times the peer's time.
    reads: bool = False  # Whether each call ends in a read of its own, and may make no other wait.
    tolerance: float | None = 1e-5  # Relative to the largest element.
    batched: bool = False  # Whether a round waits once, at its end, and not after each call.
    trips: int | None = 1  # The round trips that one wait may cost, if they are counted.
    rounds: int = 15
    weight: float = 1  # How many of the peer's calls move as many bytes as one of ours.
    libraries: tuple = ("torch",)  # Which get `theirs`. The fastest is the peer.
    charted: bool = False
    compiles: bool = False  # Whether to report how much longer the first call takes.
    clock: object = time.perf_counter


ROWS = [
    Row("a + b, 2^24 float32", add, add, EAGER, 10, at_least=3, charted=True),
    Row("matmul, 2000^3 float32", matmul, matmul, EAGER, 3, at_least=0.9),
    Row("sum, 2^24 float32", total, total, EAGER, 40, at_least=1),
    Row("ten such sums, one wait", totals, totals, EAGER, 4, at_least=1),
    Row("exp, 2^24 float32", exp, exp, EAGER, 10, at_least=1),
    Row("exp, 2^24 float32", exp, exp_into_buffer, "PyTorch eager out=", 20, at_least=0.9),
    Row("row softmax, 4096 x 4096 float32", softmax, softmax, EAGER, 10, at_least=1),
    Row(
        "one op, then item()",
        op_then_item,
        transfers.echo,
        "gRPC echo",
        500,
        at_most=1.5,
        reads=True,
        tolerance=None,
    ),
    Row("transposed copy, 4096 x 4096", transposed_copy, transposed_copy, EAGER, 5, at_least=1),
    Row("column sum, 4096 x 4096", column_sum, column_sum, EAGER, 20, at_least=1),
    *(
        Row(
            f"{work.__name__}, {' x '.join(map(str, shape))}",
            *[partial(work, shape=shape)] * 2,
            EAGER,
            2,
            at_least=1,
        )
        for work, shape in [
            (sort, (2**22,)),
            (sort, (4096, 1024)),
            (gather, (N,)),
            (gather, (2**16, 256)),
        ]
    ),
    *(
        Row(
            f"cast {a} to {b}, 2^24",
            *[partial(cast, source=a, target=b)] * 2,
            EAGER,
            10,
            at_least=1,
        )
        for a, b in [
            ("float32", "float16"),
            ("float32", "bfloat16"),
            ("float32", "int32"),
            ("int8", "float32"),
            ("float64", "float32"),
        ]
    ),
    *(
        Row(
            f"{ours.__name__.replace('_', ' ')}, 1 GiB",
            ours,
            theirs,
            peer,
            1,
            at_least=target,
            reads=True,
            tolerance=None,
            trips=None,
            rounds=5,
        )
        for ours, theirs, peer, target in [
            (transfers.upload_with_no_cache, transfers.bare_upload, "bare gRPC", 1),
            (transfers.upload_and_cache, transfers.bare_upload, "bare gRPC", 1),
            (transfers.upload_again, transfers.bare_upload, "bare gRPC", None),
            (transfers.download, transfers.bare_download, "bare gRPC", 1),
            (transfers.shared_upload, transfers.fill_memfd, "fresh memfd", 0.8),
            (transfers.shared_download, transfers.fill_memfd, "fresh memfd", 0.8),
            (transfers.alias_again, transfers.fill_memfd, "fresh memfd", None),
        ]
    ),
    *(
        Row(
            f"matmul, {size}^3 {dtype}",
            *[partial(product, dtype=dtype, size=size)] * 2,
            EAGER,
            1024 // size,
            tolerance=1e-2,
            rounds=3,
        )
        for dtype in ("float16", "bfloat16", "float32", "float64", "complex64", "int64")
        for size in (256, 1024)
    ),
]
