"""What an op's row says of it is what the op does."""

import contextlib

import pytest
from op_table import ROWS
from op_table.operands import operands_for
from support.compare import flatten
from support.raw_client import RawClient

import tensord as td
from tensord._core import dispatch


@pytest.fixture(scope="module")
def ops(daemon):
    with RawClient(daemon.address) as client:
        return {op.name: op for op in client.unary("ListOps").ops}


def observed(row, monkeypatch):
    """Runs a row. For each call of its op, gives the first argument and the results."""
    calls, learn = [], dispatch._learn

    def spy(session, key, blanks, tensors, remember):
        plan = learn(session, key, blanks, tensors, remember)
        if key[0].name == row.op:
            calls.append(plan.results)
        return plan

    with monkeypatch.context() as patch, contextlib.suppress(RuntimeError):
        patch.setattr(dispatch, "_learn", spy)
        flatten(row.function(td, *operands_for(td, row, row.dtypes[0], "strided")[1]))
        td.synchronize()
    return calls


def test_an_op_is_in_place_exactly_if_pytorch_would_name_it_so(ops):
    assert {name for name, op in ops.items() if op.in_place} == {n for n in ops if n[-1] == "_"}


def test_the_results_of_a_view_alias_its_argument(ops, monkeypatch):
    views = [row for row in ROWS if ops[row.op].view]
    results = [r for row in views for call in observed(row, monkeypatch) for r in call]
    assert len(results) > 40 and all(result.aliasing for result in results)


def test_only_random_ops_move_the_random_stream(ops, monkeypatch):
    def moves_it(row):
        before = td.get_rng_state().tolist()
        observed(row, monkeypatch)
        return td.get_rng_state().tolist() != before

    sets_the_stream = {"manual_seed", "get_rng_state", "set_rng_state"}
    moved = {row.op for row in ROWS if moves_it(row)} - sets_the_stream
    assert len(moved) > 10 and {name for name in moved if not ops[name].random} == set()
