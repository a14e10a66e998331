"""float16 and bfloat16, which are computed in float32 and rounded after each op."""

import numpy as np
import pytest
import torch
from support.compare import dtype_name

import tensord as td

pytestmark = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
ULP = {"float16": 2**-10, "bfloat16": 2**-7}


def both(function, dtype, *shapes):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, dtype=np.float32) for shape in shapes]
    ours, theirs = (
        function(t, *(t.tensor(a, dtype=getattr(t, dtype)) for a in arrays)) for t in (td, torch)
    )
    for got, want in zip(ours, theirs, strict=True):
        assert dtype_name(got) == dtype_name(want)
        yield np.array(got.tolist()), np.array(want.tolist())


def test_arithmetic_and_casts_round_exactly_as_in_pytorch(dtype):
    def results(t, a, b):
        edges = t.tensor(
            [65504, 65520, 1 + 2**-8, 1 + 3 * 2**-11, 6e-8, 3.4e38, np.inf, np.nan]
        ).to(a.dtype)
        yield from (
            a + b.T,
            a * 0.1,
            a / b.T,
            (a * 9).long(),
            a.double(),
            a > 0.1,
            edges,
            edges.bool(),
        )
        yield from (
            a + b.T.float(),
            a.half() + a.bfloat16(),
            a.relu(),
            a.amax(0),
            a.argmax(1),
            t.cat([a, a]),
        )
        yield a.gather(0, t.ones(1, 3, dtype=t.int64))

    for got, want in both(results, dtype, (72, 80), (80, 72)):
        np.testing.assert_array_equal(got, want)


def test_sums_and_products_accumulate_in_float32(dtype):
    def results(t, a, b):
        many = a.new_ones(100_000)
        yield from (
            a @ b,
            b.T @ a.T,
            a.reshape(2, 8, -1) @ b.expand(2, -1, -1),
            a.sum(1),
            a.exp(),
            a.softmax(1),
        )
        yield from (many.mean(), many[:3000].sum(), many[:3000] @ many[:3000], a.std(), a.var(1))

    for got, want in both(results, dtype, (16, 3000), (3000, 24)):
        np.testing.assert_allclose(got, want, rtol=ULP[dtype], atol=1e-4)


def test_gradients_have_the_dtype_of_their_leaves(dtype):
    def results(t, x, w):
        loss = t.nn.functional.cross_entropy(x @ w.requires_grad_(), t.arange(8) % 3)
        loss.backward()
        return loss, w.grad

    for got, want in both(results, dtype, (8, 5), (5, 3)):
        np.testing.assert_allclose(got, want, atol=2 * ULP[dtype] * abs(want).max())


def test_uniform_draws_stay_below_one(dtype):
    td.manual_seed(5)
    draws = td.rand(200_000, dtype=getattr(td, dtype)).float()
    assert draws.min() == 0 and draws.max() < 1 and abs(draws.mean() - 0.5) < 0.01
    assert abs(td.randn(200_000, dtype=getattr(td, dtype)).std() - 1) < 0.01
