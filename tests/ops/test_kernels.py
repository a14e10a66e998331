"""Sizes and values that reach past one tile, one thread and the fast range of a function."""

import numpy as np
import pytest
import torch
from support.compare import assert_same
from support.daemon_process import DaemonProcess

import tensord as td

SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    1e-40,
    1e-7,
    88.5,
    -90.0,
    200.0,
    709.5,
    -740.0,
    1e5,
    1e30,
]
SPECIAL += [-1e30, np.inf, -np.inf, np.nan]
UNARY = "neg abs sign floor ceil round trunc sqrt rsqrt exp expm1 log log1p"
UNARY += " sin cos tan tanh sigmoid erf relu"
BINARY = "add sub mul div floor_divide remainder fmod pow maximum minimum eq ne lt ge"


def both(function, *arrays):
    return function(td, *map(td.tensor, arrays)), function(torch, *map(torch.tensor, arrays))


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", UNARY.split())
def test_unary_ops_at_special_values(op, dtype):
    assert_same(*both(lambda t, x: getattr(x, op)(), np.array(SPECIAL, dtype)))


@pytest.mark.parametrize("op", BINARY.split())
def test_binary_ops_at_special_values(op):
    values = np.array(SPECIAL)
    got = getattr(td.tensor(values[:, None]), op)(td.tensor(values)).cpu().numpy()
    names = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "eq": "equal"}
    names |= {"ne": "not_equal", "lt": "less", "ge": "greater_equal"}
    with np.errstate(all="ignore"):
        want = getattr(np, names.get(op, op))(values[:, None], values)
    np.testing.assert_allclose(got, want, rtol=1e-14)


@pytest.mark.parametrize(
    "shape", [(300_007,), (700, 431), (3, 70_001), (70_001, 3), (37, 45, 53), (5, 4100, 9)]
)
def test_reductions_over_each_dimension_and_order(shape):
    def reduce(t, x):
        results = []
        for view in (x, x.permute(tuple(range(x.ndim))[::-1]), x[..., ::2]):
            results += [
                view.sum(),
                view.argmax(),
                view.min(),
                (view > 3).any(),
                (view * 9).long().sum(),
            ]
            for dim in range(x.ndim):
                results += [view.sum(dim), view.amax(dim), view.argmin(dim), view.softmax(dim)]
        return results

    assert_same(*both(reduce, normal(*shape)))


def test_elementwise_ops_across_tiles_and_layouts():
    def combine(t, a, b):
        c = a.clone()
        c[1::2, ::3].mul_(b.T[1::2, ::3])
        return a + b.T, a.T.contiguous(), a * a[:, :1], a - b[:, 0], c, t.cat([a, b.T], 1)

    got, want = both(combine, normal(301, 2500), normal(2500, 301))
    assert_same(got, want)
    assert [x.stride() for x in got] == [x.stride() for x in want]


def test_results_too_large_for_the_caches():
    def combine(t, a):
        difference = a - a[0]
        squares = difference * difference
        return difference, squares, squares.max(), t.cat([a[0, :3], a.view(-1)]), a[:, 1:] + 1

    assert_same(*both(combine, normal(2051, 2053)))


@pytest.mark.parametrize("shape", [(67, 129, 131), (1, 1031, 2053), (3, 1500, 2053)])
def test_expansions_that_are_written_past_the_caches(shape):
    def expand(t, column, row):
        outer = column * row
        return outer, outer > 1, outer.sum(0), row.expand(shape).float()

    batches, m, n = shape
    assert_same(*both(expand, normal(batches, m, 1), normal(batches, 1, n)))


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 700, 3100), (3100, 700, 1), (130, 4500, 70), (2100, 30, 2200), (257, 129, 263)],
)
def test_matmul_across_tiles_and_orders(m, k, n):
    def products(t, a, b):
        lefts, rights = (a, a.T.contiguous().T), (b, b.T.contiguous().T)
        return (
            [x @ y for x in lefts for y in rights],
            a[:, ::2] @ b[::2],
            (a * 3).long()[:9] @ b.long(),
        )

    assert_same(*both(products, normal(m, k), normal(k, n)))


@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 700, 3100), (530, 2100, 390), (70, 600, 2200), (1030, 70, 600)]
)
def test_float32_products_across_tiles_and_orders(m, k, n):
    """Small whole numbers make every order of summing exact."""
    rng = np.random.default_rng(0)
    left, right = (rng.integers(-3, 4, shape).astype(np.float32) for shape in ((m, k), (k, n)))
    a, b = td.tensor(left), td.tensor(right)
    for x in (a, a.T.contiguous().T):
        for y in (b, b.T.contiguous().T):
            np.testing.assert_array_equal((x @ y).cpu().numpy(), left @ right)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int64"])
@pytest.mark.parametrize(("k", "n"), [(4501, 131), (131, 4501), (600_001, 1)])
def test_products_with_a_vector_across_slices(k, n, dtype):
    """Small whole numbers make every order of summing exact."""
    rng = np.random.default_rng(0)
    vector, matrix = (rng.integers(-3, 4, shape).astype(dtype) for shape in (2 * k, (k, n + 2)))
    x, w = td.tensor(vector)[::2], td.tensor(matrix)[:, 1:-1]
    for product in (x @ w, w.T @ x, x.contiguous() @ w.contiguous()):
        np.testing.assert_array_equal(product.cpu().numpy(), vector[::2] @ matrix[:, 1:-1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_that_share_a_matrix_see_each_change_to_it(dtype):
    """Small whole numbers make every order of summing exact."""

    def results(new):
        rng = np.random.default_rng(0)
        w, xs = (new(rng.integers(-3, 4, (n, 901)).astype(dtype)) for n in (901, 40))
        products = []
        for _ in range(3):
            products += [y for x in xs for y in (x @ w, w @ x, x @ w.T, x[1:] @ w[1:])]
            w += 1
        return products

    np.testing.assert_array_equal(td.stack(results(td.tensor)).cpu().numpy(), results(np.array))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "bool"])
@pytest.mark.parametrize(("length", "k"), [(300, 1), (4097, 50), (21_000, 1024)])
def test_the_top_of_long_rows_with_ties_is_that_of_a_stable_sort(dtype, length, k):
    array = (normal(2, length) * 3).round()
    if "float" in dtype:
        array[0, ::97], array[1, 5::89], array[1, ::7] = np.nan, -np.inf, -0.0
    array = array.astype(dtype)
    for largest in (True, False):
        want = torch.tensor(array).sort(descending=largest, stable=True).indices[:, :k]
        assert td.tensor(array).topk(k, largest=largest).indices.tolist() == want.tolist()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int8"])
@pytest.mark.parametrize("shape", [(3000, 16), (2, 700, 3, 48), (5, 2064)])
def test_reductions_down_columns_that_fill_whole_vectors(dtype, shape):
    array, dim = (normal(*shape) * 3).round().astype(np.float32), int(len(shape) > 2)

    def reduced(t, x):
        x = x.to(getattr(t, dtype))
        return x.float().sum(dim), x.amax(dim).float(), x.transpose(0, -1).float().sum(-1)

    assert_same(*both(reduced, array))


def test_gather_and_scatter_across_tiles():
    def scattered(t, x, index):
        return (
            x.gather(1, index),
            x.scatter_add(1, index, x.gather(1, index)),
            x.T.index_select(0, index[0]),
        )

    assert_same(
        *both(scattered, normal(300, 500), np.random.default_rng(0).integers(500, size=(300, 900)))
    )


@pytest.mark.large
@pytest.mark.parametrize("dim", [None, 0, 1])
def test_long_float32_sums_stay_accurate(dim):
    x = td.full((2**23, 2) if dim == 0 else (2, 2**23), 0.1)
    count = 2**24 if dim is None else 2**23
    np.testing.assert_allclose(
        x.sum(dim).cpu().numpy(), count * np.float64(np.float32(0.1)), rtol=1e-6
    )


@pytest.mark.large
def test_a_reduction_counts_past_32_bits():
    count = 2**31 + 6
    assert td.tensor([3, 4]).expand(count // 2, 2).sum().item() == count // 2 * 7


def test_softmax_of_masked_and_huge_scores():
    rows = np.array(
        [[0, -np.inf, 1], [1e4, -1e4, 1e4], [-np.inf] * 3, [0, np.nan, 1], [np.inf, 0, 1]],
        np.float32,
    )
    assert_same(
        *both(lambda t, x: (x.softmax(1), x.log_softmax(1), x.T.softmax(0), x.logsumexp(1)), rows)
    )


def test_results_do_not_depend_on_the_number_of_threads():
    def results(threads):
        with DaemonProcess(f"--threads={threads}") as daemon, td.connect(daemon.address):
            td.manual_seed(5)
            x = td.randn(1201, 2003)
            return [
                y.cpu().numpy().tobytes() for y in (x, x.sum(), x.sum(0), x.sum(1), x.softmax(1))
            ]

    assert results(1) == results(5)


def test_short_tasks_that_run_side_by_side_keep_their_order_and_their_bits():
    def results(new, after_each):
        random = np.random.default_rng(3)
        weight = new(normal(400, 400) / 20)
        rows = [new(random.standard_normal((1 + 40 * (i % 3), 400))) for i in range(12)]
        for i, j, kind in random.integers([12, 4, 4], size=(600, 3)).tolist():
            other = rows[i % 3 + 3 * j]
            if kind == 0:
                rows[i] = other @ weight
            elif kind == 1:
                rows[i] = other.softmax(1) - other.mean(0)
            elif kind == 2:
                rows[i].add_((other.cumsum(1) / 400).sin())  # Unscaled, rounding errors explode.
            else:
                rows[i][0] = other[-1].cos()
            after_each()
        return rows

    with DaemonProcess("--threads=4") as daemon, td.connect(daemon.address):
        queued = results(td.tensor, lambda: None)
        one_by_one = results(td.tensor, td.synchronize)
        for a, b in zip(queued, one_by_one, strict=True):
            np.testing.assert_array_equal(a.cpu().numpy(), b.cpu().numpy())
        assert_same(queued, results(torch.tensor, lambda: None))
