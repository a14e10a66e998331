"""Seeded random programs of views, writes and backward passes, run beside PyTorch."""

import random

import numpy as np
import torch
from support.compare import assert_same
from support.sampling import Sampler

import tensord as td

STEPS = 25


def pytest_generate_tests(metafunc):
    seeds = Sampler(metafunc.config).seeds(1000, 150, emulated=10)
    metafunc.parametrize("seeds", [seeds[i : i + 5] for i in range(0, len(seeds), 5)], ids=str)


def random_view(rng, x):
    """Source code for a view of `{0}`, whose twin in PyTorch is `x`."""
    if x.ndim == 0:
        return "{0}[None]"
    dim, other = rng.randrange(x.ndim), rng.randrange(x.ndim)
    start, skip = rng.randrange(x.shape[dim]), ":, " * dim
    choices = [
        f"{{0}}[{skip}{start}]",
        f"{{0}}[{skip}{start}::{rng.randint(1, 2)}]",
        f"{{0}}[{skip}:{start + 1}]",
        f"{{0}}.transpose({dim}, {other})",
        f"{{0}}.unsqueeze({dim})",
        "{0}.squeeze()",
        "{0}.reshape(-1)",
    ]
    if dim != other:
        choices.append(f"{{0}}.diagonal(0, {dim}, {other})")
    if x.shape[dim] == 1:
        sizes = [2 if d == dim else -1 for d in range(x.ndim)]
        choices.append(f"{{0}}.expand({sizes})")
    return rng.choice(choices)


def overlaps_itself(x):
    return any(size > 1 and stride == 0 for size, stride in zip(x.shape, x.stride()))


class Program:
    """Writes each line in view of PyTorch's state so far, and runs it in both libraries."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines = []
        self.ours, self.theirs = {"t": td}, {"t": torch}
        self.names = []
        data = np.random.default_rng(seed)
        self.leaves = [
            self.define(
                f"t.tensor({data.uniform(-1, 1, shape).tolist()}, dtype=t.float64).requires_grad_()"
            )
            for shape in [(3, 3), (2, 3, 3), (3,)]
        ]
        self.define("t.ones(3, 3, dtype=t.float64)")
        self.define("v0.t() * 2")

    def run(self, line, for_pytorch=None):
        self.lines.append(line)
        exec(for_pytorch or line, self.theirs)
        exec(line, self.ours)

    def define(self, expression):
        name = f"v{len(self.names)}"
        self.run(f"{name} = {expression}")
        self.names.append(name)
        return name

    def pick(self, accept=lambda x: True):
        return self.rng.choice([name for name in self.names if accept(self.theirs[name])] or [None])

    def partner(self, x):
        """A tensor that broadcasts to `x`."""
        return self.pick(
            lambda y: (
                y.ndim <= x.ndim and all(a in (1, b) for a, b in zip(y.shape[::-1], x.shape[::-1]))
            )
        )

    def step(self):
        name = self.pick()
        x = self.theirs[name]
        action = self.rng.random()
        if action < 0.4:
            self.define(random_view(self.rng, x).format(name))
        elif action < 0.6:
            # The clones keep later writes from invalidating what PyTorch saves for backward.
            form = self.rng.choice(
                ["{0} + {1}", "{0}.clone() * {1}.clone()", "{0}.clone().sin()", "{0}.sum(-1)"]
            )
            self.define(form.format(name, self.partner(x)))
        else:
            self.write()

    def write(self):
        def writable(x):
            base = x if x._base is None else x._base
            return not (base.is_leaf and base.requires_grad) and not overlaps_itself(x)

        name = self.pick(writable)
        other = self.partner(self.theirs[name])
        # The operand may overlap the target. tensord reads it first, which PyTorch must be told to.
        ours, theirs = self.rng.choice(
            [
                ("{0}.add_({1})", "{0}.add_({1}.clone())"),
                ("{0}.copy_({1})", "{0}.copy_({1}.clone())"),
                ("{0}.mul_({1}.clone())", "{0}.copy_({0}.clone() * {1}.clone())"),
                ("{0}.sin_()", "{0}.copy_({0}.clone().sin())"),
                ("{0}.tanh_()", "{0}.copy_({0}.tanh())"),
                ("{0}.mul_(0.5)", "{0}.mul_(0.5)"),
                ("{0}[...] = 0.25", "{0}[...] = 0.25"),
            ]
        )
        # PyTorch takes a view older than its base's history for a leaf, until grad_fn is read.
        self.run(ours.format(name, other), f"{name}.grad_fn; {theirs.format(name, other)}")

    def compare(self, expression):
        self.lines.append(f"check({expression})")
        assert_same(eval(expression, self.ours), eval(expression, self.theirs))

    def finish(self):
        for name in self.names:
            self.compare(f"{name}, {name}.is_leaf, {name}.is_contiguous(), {name}.storage_offset()")
        terms = self.rng.sample(self.names, 6)
        self.run(
            "loss = (v2 * v2).sum() + "
            + " + ".join(f"({name} * 1.5).sin().sum()" for name in terms)
        )
        leaves = ", ".join(self.leaves)
        self.run(
            f"slopes = t.autograd.grad(loss, [{leaves}], create_graph=True, allow_unused=True)"
        )
        self.run("(loss + sum((s * s).sum() for s in slopes if s is not None)).backward()")
        self.compare(f"[leaf.grad for leaf in ({leaves})]")


def test_program_agrees_with_pytorch(seeds):
    for seed in seeds:
        program = Program(seed)
        try:
            for _ in range(STEPS):
                program.step()
            program.finish()
        except Exception as error:
            error.add_note(f"seed {seed}:\n" + "\n".join(program.lines))
            raise
