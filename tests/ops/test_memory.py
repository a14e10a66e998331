"""Memory follows the work: not a view's base, a broadcast or the number of pieces.

A pass over a whole base needs a tensor of that size, so these bound such passes, and time, too.
"""

import numpy as np
import pytest
import torch
from op_table.rows import F
from support.compare import assert_same, flatten
from support.daemon_process import DaemonProcess

import tensord as td
from tensord._transport import wire


@pytest.fixture(scope="module")
def daemon():
    """Without fusion, a peak does not depend on how the commands were batched."""
    with DaemonProcess("--nofusion") as unfused:
        yield unfused


@pytest.fixture
def check(session):
    def check(work, *arrays, mebibytes, grad=True):
        """Compares results and gradients with PyTorch's, and bounds the memory beside operands."""

        def operands_in(t):
            return [t.tensor(a).requires_grad_(grad and a.dtype.kind == "f") for a in arrays]

        def run(t, operands):
            results = flatten(work(t, *operands))
            if not grad:
                return results
            loss = sum((y * y).sum() for y in results if y.requires_grad)
            return results, t.autograd.grad(loss, [x for x in operands if x.requires_grad])

        ours = operands_in(td)
        before = session._client.request(wire.command(stats={"reset_peak": "cpu"})).usage
        got = run(td, ours)
        peak = session._client.usage().devices[0].peak_bytes - before.devices[0].live_bytes
        assert_same(got, run(torch, operands_in(torch)))
        assert peak <= mebibytes * 2**20

    return check


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


ROWS = normal(64, 2048)  # 1 MiB.
READS = {
    "select": lambda t, x, i: x[i],
    "slice": lambda t, x, i: x[:, i : i + 2],
    "diagonal": lambda t, x, i: x.diagonal(i),
    "as_strided": lambda t, x, i: x.as_strided((3, 2), (7, 2), i),
    "index": lambda t, x, i: x[t.tensor([i, i, -1])],
    "embedding": lambda t, x, i: F(t).embedding(t.tensor([i]), x),
}
WRITES = {
    "set": lambda t, out, i, w: out.__setitem__(i, w * i),
    "add": lambda t, out, i, w: out.__setitem__(i, out[i].add_(w)),
    "recur": lambda t, out, i, w: out.__setitem__(i, out[i - 1] * 0.5 + w),
    "index_put": lambda t, out, i, w: out.__setitem__(t.tensor([i]), w * i),
    "index_add": lambda t, out, i, w: out.index_add_(0, t.tensor([i]), w[None]),
}


@pytest.mark.parametrize("read", READS)
def test_reads_in_a_loop_share_one_gradient(check, read):
    check(lambda t, x: [READS[read](t, x, i).sum() for i in range(64)], ROWS, mebibytes=1.5)


@pytest.mark.parametrize("write", WRITES)
def test_writes_in_a_loop_share_one_gradient(check, write):
    def work(t, w):
        out, sums = t.zeros(64, 2048, dtype=t.float64), []
        for i in range(64):
            WRITES[write](t, out, i, w)
            sums.append(out[i].sum())
        return sums

    check(work, ROWS[0], mebibytes=2.5)


def test_pieces_share_one_gradient(check):
    check(lambda t, x: [p.sum() for p in (*x.unbind(), *x.chunk(50, 1))], ROWS, mebibytes=1.5)


def test_a_second_derivative_of_a_loop_is_as_cheap(check):
    def work(t, w):
        out = t.zeros(64, 2048, dtype=t.float64)
        for i in range(64):
            out[i] = (out[i - 1] * 0.5 + w).sin()
        return t.autograd.grad(out.sum(), w, create_graph=True)

    check(work, ROWS[0], mebibytes=10)


PICKS = {
    "two indices": lambda x, i: x.view(-1, 2)[i, i % 2],
    "transposed": lambda x, i: x.t()[i, i],
    "apart": lambda x, i: x.view(64, 4, -1)[i, :, i],
    "expanded": lambda x, i: x[0].expand(64, -1)[i, i],
    "take": lambda x, i: x.t().take(i * 999),
    "put": lambda x, i: x.view(64, 4, -1).__setitem__((i, slice(None), i), 7.0) or x,
    "index_fill_": lambda x, i: x.index_fill_(1, i, 7),
    "scatter_reduce_": lambda x, i: x.view(-1).scatter_reduce_(
        0, i % 9, i.double(), "amax", include_self=False
    ),
}


@pytest.mark.parametrize("pick", PICKS)
def test_a_few_indices_do_not_copy_what_they_index(check, pick):
    indices = np.array([3, -1, 3, 60])
    check(lambda t, x, i: PICKS[pick](x, i), ROWS, indices, mebibytes=0.01, grad=False)


def test_reductions_of_a_broadcast_do_not_expand_it(check):
    def work(t, x):
        x = x.expand(500, -1)
        return x.norm(), x.norm(3, 1), x.var(), x.std(0), x.nansum(0), x.count_nonzero(), x.any(1)

    check(work, ROWS[0], mebibytes=0.2, grad=False)


def test_a_broadcast_is_counted_at_once():
    assert td.tensor([3.0, 0, -1]).expand(2**48, 3).count_nonzero().item() == 2**49


def test_windows_of_a_column_do_not_pay_for_its_matrix(check):
    def work(t, x):
        column = x[:, 0].detach().requires_grad_()
        return t.autograd.grad(column.unfold(0, 3, 1).square().sum(), column)

    check(work, ROWS, mebibytes=0.01, grad=False)


def test_nonzero_holds_no_index_for_each_element(check):
    mask = np.zeros((3, 2**21 + 5), bool)
    mask[:, ::99_991] = True
    check(lambda t, m: m.nonzero(), mask, mebibytes=40, grad=False)


@pytest.mark.parametrize("order", [0, 1, 2, 3, float("inf")])
def test_cdist_does_not_hold_all_differences(check, order):
    a, b = normal(2, 100, 200) / 20, normal(150, 200) / 20
    check(lambda t, a, b: t.cdist(a, b, order), a, b, mebibytes=36)


def test_cdist_by_a_product_keeps_close_rows_apart_and_equal_ones_together():
    x = normal(40, 64, dtype=np.float32) / 100 + 10
    exact = np.linalg.norm(x[:, None].astype(np.float64) - x, axis=-1)
    rows = td.tensor(x).requires_grad_()
    distances = td.cdist(rows, rows)
    np.testing.assert_allclose(distances.detach().numpy(), exact, rtol=1e-6)
    slopes = 2 * ((x[:, None] - x) / np.where(exact, exact, 1)[..., None]).sum(1)
    np.testing.assert_allclose(td.autograd.grad(distances.sum(), rows)[0], slopes, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "input", "weight", "options"),
    [
        ("conv1d", (1, 1, 20_000), (1, 1, 300), {}),
        ("conv1d", (2, 1, 900), (1, 1, 600), {"padding": 4000, "stride": 2}),
        ("conv2d", (2, 4, 70, 90), (2, 2, 9, 8), {"groups": 2, "padding": 3, "dilation": (2, 1)}),
        ("conv2d", (300, 32, 3, 3), (64, 32, 3, 3), {}),
        ("conv_transpose1d", (1, 2, 12_000), (2, 1, 400), {"stride": 3, "padding": 7}),
    ],
)
def test_im2col_is_made_in_blocks(check, name, input, weight, options):
    x, w = normal(*input), normal(*weight) / 20
    check(lambda t, x, w: getattr(F(t), name)(x, w, **options), x, w, mebibytes=20)


WINDOWS = {
    "max": lambda t, x: F(t).max_pool1d(x, 200, 1, 50),
    "mean": lambda t, x: F(t).avg_pool1d(x, 200, 1, 50),
    "unfold": lambda t, x: x.unfold(-1, 200, 1).sum(-1),
}


@pytest.mark.parametrize("pool", WINDOWS)
def test_overlapping_windows_are_not_copied(check, pool):
    check(WINDOWS[pool], normal(1, 2, 2000), mebibytes=0.5)


@pytest.mark.parametrize("shape", [(1000, 3), (3, 1000)])
def test_the_gradient_of_pinv_makes_no_square_of_the_longer_side(check, shape):
    check(lambda t, a: t.linalg.pinv(a), normal(*shape), mebibytes=1)


@pytest.mark.parametrize("left", [True, False])
def test_the_gradient_of_a_shared_matrix_is_not_made_for_each_of_a_batch(check, left):
    shared, batch = normal(3, 1, 100, 100) / 10, normal(2, 1, 30, 100, 2)
    check(lambda t, a, b: a @ b if left else b.mT @ a, shared, batch, mebibytes=4)


def test_one_matrix_is_not_copied_for_each_of_a_batch_of_systems(check):
    a = normal(100, 100) + 30 * np.eye(100)
    check(lambda t, a, b: t.linalg.solve(a, b), a, normal(200, 100, 1), mebibytes=2, grad=False)


def test_adding_a_few_rows_does_not_widen_all_of_a_narrow_tensor(check):
    def work(t, x, i, rows):
        return x.index_add_(0, i, rows)

    x, rows = np.ones((512, 512), np.int16), np.arange(4 * 512, dtype=np.int16).reshape(4, 512)
    check(work, x, np.array([7, 500, 7, 7]), rows, mebibytes=0.2, grad=False)


def test_rows_of_16_bit_floats_are_added_before_they_are_rounded():
    x = td.full((64, 2), 256.0).bfloat16()
    x.index_add_(0, td.tensor([3, 3]), td.ones(2, 2).bfloat16())
    assert x[2:4].tolist() == [[256, 256], [258, 258]]
