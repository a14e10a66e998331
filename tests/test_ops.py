"""Checks each row of the op table against PyTorch: values, dtypes, errors and gradients."""

import random
import zlib

import numpy as np
import pytest
import torch
from compare import assert_same, builtin_class, flatten
from op_table import ROWS
from raw_client import RawClient

import tensord as td

LAYOUTS = ("contiguous", "strided", "broadcast", "0-d", "empty")
# Layouts are planned apart from arithmetic, so the other dtypes need only one.
IN_EVERY_LAYOUT = ("float32", "float64", "int64", "bool")
# An emulated GPU compiles every kernel, so without --large it gets a seeded sample of each row.
CASES_TO_EMULATE = 4

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sample(rng, operand, shape, dtype):
    if operand.values == "index":
        return rng.integers(operand.bound, size=shape)
    if dtype == "bool":
        return rng.random(shape) < (0.5 if operand.values == "any" else 1)
    size = (
        rng.uniform(0.1, 0.9, shape) if operand.values == "unit" else rng.uniform(0.3, 2.8, shape)
    )
    if operand.values == "distinct":
        size = rng.permutation(np.size(size)).reshape(shape) + 1
    size = np.ceil(size * 2) if "int" in dtype else size
    signed = operand.values in ("any", "nonzero") and dtype != "uint8"
    values = size * rng.choice([-1, 1] if signed else [1], shape)
    if "complex" in dtype:
        values = values + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype)


def operands_for(library, row, dtype, layout):
    """Returns the leaves, and the operands, which are those leaves or views of them."""
    rng = np.random.default_rng(zlib.crc32(f"{row.op} {dtype} {layout}".encode()))
    leaves, operands = [], []
    for operand in row.operands:
        shape = operand.shape
        if layout == "0-d":
            shape = ()
        elif layout == "empty":  # The same size goes everywhere, so that the operands still fit.
            first = row.operands[0].shape[:1]
            shape = tuple(0 if (size,) == first else size for size in shape)
        stored = {
            "strided": tuple(2 * size + 1 for size in shape[::-1]),
            "broadcast": (1, *shape[1:]) if shape else (),
        }.get(layout, shape)
        leaf = library.tensor(np.asarray(sample(rng, operand, stored, operand.dtype or dtype)))
        if row.grad and (leaf.is_floating_point() or leaf.is_complex()):
            leaves.append(leaf.requires_grad_())
        if layout == "strided" and shape:
            leaf = leaf[(slice(1, None, 2),) * len(shape)].permute(tuple(range(len(shape)))[::-1])
        operands.append(leaf.expand(shape) if layout == "broadcast" else leaf)
    return leaves, operands


def gradients(library, outputs, leaves):
    """Of a fixed weighting of the outputs. One that is None is given as zeros."""
    outputs = [y for y in flatten(outputs) if getattr(y, "requires_grad", False)]
    if not outputs or not leaves:
        return []
    weights = [np.exp(1j * np.arange(y.numel())).reshape(tuple(y.shape)) for y in outputs]
    seeds = [
        library.tensor(w if y.is_complex() else w.real).to(y.dtype)
        for w, y in zip(weights, outputs)
    ]
    grads = library.autograd.grad(outputs, leaves, seeds, create_graph=True, allow_unused=True)
    return [library.zeros_like(x) if g is None else g for g, x in zip(grads, leaves)]


def values_of(grads):
    return [g.detach() for g in grads]


def check(row, dtype, layout):
    """Returns whether PyTorch accepted the case."""
    context = f"{dtype}, {layout}"
    their_leaves, theirs = operands_for(torch, row, dtype, layout)
    our_leaves, ours = operands_for(td, row, dtype, layout)
    try:
        want = row.function(torch, *theirs)
    except (RuntimeError, IndexError, ValueError) as error:
        # For a dtype that it has no kernel for, PyTorch raises a subclass of RuntimeError.
        expected = RuntimeError if isinstance(error, RuntimeError) else builtin_class(error)
        with pytest.raises(expected):
            row.function(td, *ours)
            td.synchronize()
            pytest.fail(f"{context}: PyTorch says: {error}")
        return False
    got = row.function(td, *ours)
    assert_same(got, want, context)
    # The second time, the client takes the results from its cache.
    assert_same(row.function(td, *operands_for(td, row, dtype, layout)[1]), want, context)

    want, got = gradients(torch, want, their_leaves), gradients(td, got, our_leaves)
    precision = dtype if dtype == "float32" else None
    assert_same(values_of(got), values_of(want), f"{context}, gradient", precision)
    # Where the gradient is NaN, as for the variance of one element, it has no derivative.
    if (
        dtype in ("float64", "complex128")
        and row.orders > 1
        and not any(g.isnan().any() for g in want)
    ):
        want, got = gradients(torch, want, their_leaves), gradients(td, got, our_leaves)
        # A gradient that does not depend on the leaves may or may not be on the tape.
        got = got or [td.zeros_like(x) for x in our_leaves[: len(want)]]
        want = want or [torch.zeros_like(x) for x in their_leaves[: len(got)]]
        assert_same(values_of(got), values_of(want), f"{context}, second gradient")
    return True


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op)
def test_op_agrees_with_pytorch(row, pytestconfig):
    cases = [
        (dtype, layout)
        for dtype in row.dtypes
        for layout in (LAYOUTS if dtype in IN_EVERY_LAYOUT else ["strided"])
        if layout not in row.but
    ]
    count = len(cases) if row.operands else 1
    if row.operands and pytestconfig.option.device != "cpu" and not pytestconfig.option.large:
        cases[1:] = random.Random(row.op).sample(cases[1:], len(cases) - 1)
        count = CASES_TO_EMULATE
    accepted = [check(row, *case) for case in cases[:count]]
    assert any(accepted) or any(check(row, *case) for case in cases[count:]), (
        "the row tests nothing but errors"
    )


def test_every_op_has_a_row(daemon):
    with RawClient(daemon.address) as client:
        ops = {op.name for op in client.unary("ListOps").ops}
    assert ops == {row.op for row in ROWS}
