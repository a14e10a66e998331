"""Runs each row of the op table under vmap and under jit, beside a loop in PyTorch."""

import contextlib

import pytest
import torch
from op_table import ROWS
from op_table.operands import gradients, operands_for, values_of
from support.compare import assert_same, flatten
from support.sampling import Sampler

import tensord as td

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def accepted_dtype(row):
    for dtype in ("float64", "int64", "complex128", *row.dtypes):
        if dtype in row.dtypes:
            with contextlib.suppress(RuntimeError, TypeError):
                row.function(torch, *operands_for(torch, row, dtype, "contiguous")[1])
                return dtype
    pytest.fail("PyTorch accepts no dtype of this row")


def pytest_generate_tests(metafunc):
    rows = [row for row in ROWS if row.operands]
    chosen = Sampler(metafunc.config).pick(rows, metafunc.function.__name__, len(rows) // 2)
    metafunc.parametrize("row", chosen, ids=lambda row: row.op)


def tensors_in(result):
    return [x for x in flatten(result) if isinstance(x, (torch.Tensor, td.Tensor))]


def examples_for(library, row, dtype, mapped):
    """Three sets of operands. Those that are not mapped are the same in all."""
    reseeded = (row._replace(op=row.op * n) for n in (1, 2, 3))
    sets = [operands_for(library, each, dtype, "contiguous")[1] for each in reseeded]
    return [[x if m else shared for x, shared, m in zip(xs, sets[0], mapped)] for xs in sets]


def under_vmap(row, examples, mapped):
    stacked = [td.stack(xs, -1) if m else xs[0] for xs, m in zip(zip(*examples), mapped)]
    axes = [-1 if m else None for m in mapped]
    return td.vmap(lambda *xs: tensors_in(row.function(td, *xs)), axes)(*stacked)


def test_op_under_vmap_agrees_with_a_loop(row):
    dtype = accepted_dtype(row)
    count = len(row.operands)
    choices = {(True,) * count, (True,) + (False,) * (count - 1)}
    if "vmap" in row.refused_by:
        with pytest.raises((TypeError, RuntimeError), match="inside vmap"):
            under_vmap(row, examples_for(td, row, dtype, max(choices)), max(choices))
        return
    if not row.op.endswith("_"):  # The examples cannot all be written to one tensor.
        choices.add((False,) * (count - 1) + (True,))
    for mapped in sorted(choices):
        ours, theirs = (examples_for(library, row, dtype, mapped) for library in (td, torch))
        each = [tensors_in(row.function(torch, *operands)) for operands in theirs]
        got, want = under_vmap(row, ours, mapped), [torch.stack(ys) for ys in zip(*each)]
        assert_same(got, want, f"{mapped}")
        ours, theirs = ([x for x in flatten(xs) if x.requires_grad] for xs in (ours, theirs))
        got, want = gradients(td, got, ours), gradients(torch, want, theirs)
        assert_same(values_of(got), values_of(want), f"{mapped}, gradient")


def test_op_under_jit_is_right_for_other_operands(row):
    dtype = accepted_dtype(row)
    traces = []

    @td.jit
    def function(*operands):
        traces.append(None)
        return tensors_in(row.function(td, *operands))

    mapped = [True] * len(row.operands)
    ours, theirs = (examples_for(library, row, dtype, mapped) for library in (td, torch))
    if "jit" in row.refused_by:
        with pytest.raises(TypeError, match="depends on values"):
            function(*ours[0])
        return
    for i in range(2):
        assert_same(function(*ours[i]), tensors_in(row.function(torch, *theirs[i])))
    assert len(traces) == 1
