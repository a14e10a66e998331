"""The ops behind the transforms, beside torch.func. test_transforms.py compares them with JAX."""

import torch

from op_table.rows import CUBE, FLOATS, X, row


def func(t):
    return torch.func if t is torch else t


def jitted(t, function):
    """A second call, which is the one that runs the program."""
    if t is torch:
        return function
    function = t.jit(function)
    return lambda *args: [function(*args) for _ in range(2)][1]


def vmap(t, *args):
    return func(t).vmap(*args)


SOME = {"but": ("0-d", "empty")}
row("vmap_level", lambda t, x: vmap(t, lambda y: y * y)(x), X, **SOME)
row("vmap_batch", lambda t, x, y: vmap(t, t.mul, (0, 1))(x, y.T), X, X, **SOME)
row("vmap_unbatch", lambda t, x: vmap(t, lambda y: y.flip(0), 1, 2)(x), CUBE, **SOME)
row("pullback", lambda t, x, y: func(t).vjp(t.sin, x)[1](y), X, X, dtypes=FLOATS)
row("call_program", lambda t, x, y: jitted(t, lambda a, b: a * b + a)(x, y), X, X)
