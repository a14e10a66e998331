"""Checks each row of the op table against PyTorch: values, dtypes, errors and gradients."""

import random

import pytest
import torch
from compare import assert_same, builtin_class
from op_table import ROWS
from op_table.operands import gradients, operands_for, values_of
from raw_client import RawClient

import tensord as td

LAYOUTS = ("contiguous", "strided", "broadcast", "0-d", "empty")
# Layouts are planned apart from arithmetic, so the other dtypes need only one.
IN_EVERY_LAYOUT = ("float32", "float64", "int64", "bool")
# An emulated GPU compiles every kernel, so without --large it gets a seeded sample of each row.
CASES_TO_EMULATE = 4

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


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
