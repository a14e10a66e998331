"""Whole computations, written as a user would write them. See workloads.py for the form."""

import itertools
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from transfers import BINARIES, InSession
from workloads import COMPILED, EAGER, N, Row, array, normal

HERE = Path(__file__).parent
SIZES = (784, 512, 512, 10)


def is_jax(t):
    return t.__name__ == "jax"


def gelu(t, compiled=False):
    x, tanh = normal(t, 0, N), t.numpy.tanh if is_jax(t) else t.tanh

    def function(x):
        return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    return partial(
        t.jit(function) if is_jax(t) else t.compile(function) if compiled else function, x
    )


def squared_error(t, compiled=False):
    a, b = normal(t, 0, N).requires_grad_(), normal(t, 1, N)

    def error(a, b):
        return ((a - b) ** 2).mean()

    loss_of = t.compile(error) if compiled else error

    def run():
        a.grad = None
        loss = loss_of(a, b)
        loss.backward()
        return loss, a.grad

    return run


def weights_for(t, sizes):
    pairs = itertools.pairwise(sizes)
    return [
        w
        for seed, (m, n) in enumerate(pairs)
        for w in (normal(t, seed, m, n) * m**-0.5, array(t, np.zeros(n, np.float32)))
    ]


def batch(size):
    rng = np.random.default_rng(9)
    return rng.standard_normal((size, SIZES[0]), np.float32), rng.integers(10, size=size)


def logits(t, weights, x):
    relu = t.nn.relu if is_jax(t) else t.relu
    for w, b in zip(weights[:-2:2], weights[1::2]):
        x = relu(x @ w + b)
    return x @ weights[-2] + weights[-1]


def adam(g, m, v, count):
    """The new averages, and the change to the weight."""
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return m, v, 1e-5 * (m / (1 - 0.9**count)) / ((v / (1 - 0.999**count)) ** 0.5 + 1e-8)


def adam_step(t, compiled=False):
    """The same arithmetic as `adam`, in place, as PyTorch's own optimizer has it."""
    weights = [w.requires_grad_() for w in weights_for(t, SIZES)]
    state = [(t.zeros_like(w), t.zeros_like(w)) for w in weights]
    count = t.zeros(())

    def loss_of(x, y):
        return t.nn.functional.cross_entropy(logits(t, weights, x), y)

    def update():
        count.add_(1)
        rate, scale = 1e-5 / (1 - 0.9**count), 1 - 0.999**count
        for w, (m, v) in zip(weights, state):
            m.mul_(0.9).add_(w.grad, alpha=0.1)
            v.mul_(0.999).addcmul_(w.grad, w.grad, value=0.001)
            w -= rate * m / (v / scale).sqrt_().add_(1e-8)
            w.grad = None

    if compiled:
        loss_of, update = t.compile(loss_of), t.compile(update)

    def step(x, y):
        loss = loss_of(x, y)
        loss.backward()
        with t.no_grad():
            update()
        return loss.detach()

    return step


def jax_adam_step(jax):
    def loss(weights, x, y):
        return -jax.nn.log_softmax(logits(jax, weights, x))[np.arange(len(y)), y].mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state, x, y):
        weights, ms, vs, count = state
        value, grads = jax.value_and_grad(loss)(weights, x, y)
        ms, vs, changes = zip(*(adam(*each, count + 1) for each in zip(grads, ms, vs)))
        return ([w - c for w, c in zip(weights, changes)], ms, vs, count + 1), value

    weights = weights_for(jax, SIZES)
    state = weights, *[tuple(w * 0 for w in weights) for _ in range(2)], np.float32(0)

    def step(x, y):
        nonlocal state
        state, value = update(state, x, y)
        return value

    return step


def mlp(t, jitted=False, compiled=False):
    step = jax_adam_step(t) if is_jax(t) else adam_step(t, compiled)
    step = t.jit(step) if jitted else step
    return partial(step, *(array(t, values) for values in batch(256)))


def streaming_mlp(t):
    step, (x, y) = adam_step(t), batch(32)

    def run():
        for _ in range(100):
            loss = step(t.tensor(x), t.tensor(y))
        return loss.item()

    return run


def over_a_slow_link(t):
    command = [sys.executable, HERE / "delay.py", os.environ["TENSORD_ADDRESS"], "0.010"]
    proxy = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    work = InSession(t, proxy.stdout.readline().strip(), lambda: streaming_mlp(t))
    work.proxy = proxy  # It stops when this is dropped.
    return work


def per_example_gradients(t):
    func = getattr(t, "func", t)
    weights, x, y = weights_for(t, (64, 128, 128, 10)), normal(t, 7, 128, 64), normal(t, 8, 128, 10)

    def loss(weights, x, y):
        return ((logits(t, weights, x) - y) ** 2).mean()

    slopes = func.vmap(func.grad(loss), (None, 0, 0))
    return lambda: tuple(slopes(weights, x, y)[::-1])


def products(t, m, k, n, count):
    """`count` products, no two of which share an operand, with all results held."""
    pairs = [(normal(t, i, m, k), normal(t, count + i, k, n)) for i in range(count)]
    return lambda: tuple(left @ right for left, right in pairs)


def products_of_one_matrix(t):
    vectors, matrix = [normal(t, i, 1, 768) for i in range(100)], normal(t, 100, 768, 3072)
    return lambda: tuple(vector @ matrix for vector in vectors)


def chain(t):
    step = t.linspace(0, 3.75, 16)

    def run():
        x = step
        for _ in range(10_000):
            x = x + step
        return x.tolist()

    return run


class AnswersOf:
    """A program that prints some numbers for each line of input, and ends with its input."""

    def __init__(self, *command, spins=False):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self.spins = spins  # If it does so when idle, it is stopped during the others' turns.

    def __call__(self):
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        answer = [float(word) for word in self.process.stdout.readline().split()]
        if self.spins:
            os.killpg(self.process.pid, signal.SIGSTOP)
        return answer

    def __del__(self):
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.communicate()


def cpp_chain(_):
    return AnswersOf(BINARIES / "chain")


def rpc_chain(_):
    return AnswersOf(sys.executable, "-Wignore", HERE / "torch_rpc.py", spins=True)


JAX = {"libraries": ("jax",), "charted": True}
BEST = {"libraries": ("torch", "numpy", "jax")}
LOOP = {"batched": True, "tolerance": 1e-2}


def against_compiled(title, work, calls, **options):
    """tensord runs the eager code, and PyTorch compiles it with its default back end, Inductor."""
    return Row(title, work, partial(work, compiled=True), COMPILED, calls, compiles=True, **options)


ROWS = [
    Row("GELU as 9 eager ops, 2^24", gelu, gelu, EAGER, 3, 12, charted=True),
    Row("GELU as 9 eager ops, 2^24", gelu, gelu, "jax.jit", 10, 1.3, **JAX),
    against_compiled("GELU as 9 eager ops, 2^24", gelu, 10, charted=True),
    Row("squared error and backward, 2^24", *[squared_error] * 2, EAGER, 3, 12, charted=True),
    Row(
        "squared error and backward, 2^24",
        *[squared_error] * 2,
        "tensord --nofusion",
        10,
        2,
        libraries=("tensord unfused",),
    ),
    against_compiled("squared error and backward, 2^24", squared_error, 10, charted=True),
    against_compiled("MLP Adam step, eager", mlp, 30, **LOOP),
    Row("MLP Adam step, eager", mlp, mlp, EAGER, 30, 1.1, charted=True, **LOOP),
    Row("MLP Adam step, jitted", partial(mlp, jitted=True), mlp, "jax.jit", 30, 1, **LOOP, **JAX),
    Row(
        "per-example gradients",
        *[per_example_gradients] * 2,
        "torch.func eager",
        30,
        1,
        charted=True,
    ),
    *(
        Row(
            f"matmul, {m} x {k} x {n}" + f", {count} a wait" * (count > 1),
            *[partial(products, m=m, k=k, n=n, count=count)] * 2,
            "",
            calls,
            0.95,
            rounds=5 if m == 4096 else 15,
            charted=m in (256, 2048),
            **BEST,
        )
        for m, k, n, count, calls in [
            (256, 256, 256, 100, 2),
            (512, 512, 512, 100, 1),
            (1024, 1024, 1024, 1, 8),
            (2048, 2048, 2048, 1, 2),
            (4096, 4096, 4096, 1, 1),
            (1, 768, 3072, 100, 4),
        ]
    ),
    Row("100 vectors by one 768 x 3072 matrix", *[products_of_one_matrix] * 2, "", 4, 0.95, **BEST),
    Row("10,000 tiny ops, Python", chain, chain, EAGER, 3, at_most=3, reads=True, charted=True),
    Row("10,000 tiny ops, C++", cpp_chain, chain, EAGER, 3, at_most=1, reads=True, trips=None),
    Row("10,000 tiny ops, Python", chain, rpc_chain, "PyTorch RPC", 1, 60, reads=True, rounds=3),
    Row(
        "100 MLP steps, 20 ms round trips",
        over_a_slow_link,
        streaming_mlp,
        "tensord, loopback",
        1,
        0.9,
        reads=True,
        libraries=("tensord again",),
    ),
]
