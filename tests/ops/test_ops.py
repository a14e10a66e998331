"""Checks each row of the op table against PyTorch: values, dtypes, errors and gradients."""

import re

import pytest
import torch
from op_table import ROWS
from op_table.cases import HALVES, REFUSALS, check_a_sample
from op_table.operands import gradients, operands_for, values_of
from support.compare import assert_same, assert_same_in_16_bits, builtin_class, has_complex32
from support.processes import ROOT
from support.raw_client import RawClient

import tensord as td

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(library, row, dtype, layout, **options):
    leaves, operands = operands_for(library, row, dtype, layout, **options)
    return row.function(library, *operands), leaves


def check_refusal(row, dtype, layout, error):
    # For a dtype that it has no kernel for, PyTorch raises one or the other, by version.
    kinds = RuntimeError, TypeError
    expected = kinds if isinstance(error, kinds) else builtin_class(error)
    with pytest.raises(expected):
        run(td, row, dtype, layout)
        td.synchronize()
        pytest.fail(f"{dtype}, {layout}: PyTorch says: {error}")


def check_in_16_bits(row, dtype, layout):
    context = f"{dtype}, {layout}"
    try:
        exact, exact_leaves = run(torch, row, dtype, layout, widened=True)
    except REFUSALS:
        with pytest.raises(REFUSALS) as refusal:
            run(torch, row, dtype, layout)
        check_refusal(row, dtype, layout, refusal.value)
        return False
    try:
        want, their_leaves = run(torch, row, dtype, layout)
        their_grads = gradients(torch, want, their_leaves)
    except RuntimeError:  # PyTorch lacks this op in 16 bits on the CPU.
        return False
    if has_complex32(want):
        return False
    got, our_leaves = run(td, row, dtype, layout)
    assert_same_in_16_bits(got, want, exact, dtype, context)
    grads = gradients(td, got, our_leaves), their_grads, gradients(torch, exact, exact_leaves)
    assert_same_in_16_bits(*map(values_of, grads), dtype, f"{context}, gradient")
    return True


def is_refused(row, dtype, layout):
    try:
        run(torch, row, dtype, layout)
    except REFUSALS:
        return True
    return False


def check(row, dtype, layout):
    if layout == "empty" and is_refused(row, dtype, "contiguous"):
        layout = "contiguous"  # With no elements, PyTorch may answer before it looks at the dtype.
    if dtype in HALVES:
        return check_in_16_bits(row, dtype, layout)
    context = f"{dtype}, {layout}"
    try:
        want, their_leaves = run(torch, row, dtype, layout)
    except REFUSALS as error:
        check_refusal(row, dtype, layout, error)
        return False
    precision = dtype if dtype in ("float32", "complex64") else None
    got, our_leaves = run(td, row, dtype, layout)
    assert_same(got, want, context)
    # The second time, the client takes the results from its cache.
    assert_same(run(td, row, dtype, layout)[0], want, context)

    want, got = gradients(torch, want, their_leaves), gradients(td, got, our_leaves)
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
def test_op_agrees_with_pytorch(row, sampler):
    check_a_sample(row, check, sampler, 6, emulated=1)


def test_every_op_has_a_row(daemon):
    with RawClient(daemon.address) as client:
        ops = {op.name for op in client.unary("ListOps").ops}
    with_several_ranks = (ROOT / "tests/distributed/test_groups.py").read_text()
    collectives = {name.lower() for name in re.findall(r"call\(ops\.(\w+)", with_several_ranks)}
    assert ops == {row.op for row in ROWS} | collectives
