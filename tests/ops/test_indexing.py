"""Negative steps, advanced indexing at size, and what they cost. NumPy is the reference."""

import numpy as np
import pytest
from support.compare import values

import tensord as td


def random_key(rng, shape):
    def bound(size):
        return None if rng.random() < 0.4 else int(rng.integers(-size - 2, size + 2))

    def index(size):
        if rng.random() < 0.25:
            return rng.integers(-size, size, (2, 1) if rng.random() < 0.5 else 3)
        return slice(bound(size), bound(size), int(rng.choice([-3, -1, -1, 1, 2])))

    return tuple(map(index, shape))


@pytest.mark.parametrize("seed", range(40))
def test_random_keys_read_write_and_differentiate_as_in_numpy(seed):
    rng = np.random.default_rng(seed)
    array = rng.standard_normal((4, 5, 6))
    key, leaf = random_key(rng, array.shape), td.tensor(array, requires_grad=True)
    np.testing.assert_array_equal(values(leaf[::-1][key]), array[::-1][key])

    weights, want = rng.standard_normal(array[key].shape), np.zeros_like(array)
    (leaf[key] * td.tensor(weights)).sum().backward()
    np.add.at(want, key, weights)
    np.testing.assert_allclose(values(leaf.grad), want, atol=1e-12)

    x = td.tensor(array)
    x[:, ::-1][key] += 1
    array[:, ::-1][key] += 1
    np.testing.assert_array_equal(values(x), array)


def test_every_kernel_takes_a_reversed_view():
    array = np.random.default_rng(0).standard_normal((3, 70, 90))
    a, x = array[::-1, ::-1, ::-2], td.tensor(array)[::-1, ::-1, ::-2]
    assert x.stride() == (-6300, -90, -2) and x.storage_offset() == array.size - 1
    for ours, theirs in [
        (x, a),
        (x.mT * 2, a.swapaxes(1, 2) * 2),
        (x.sum((0, 2)), a.sum((0, 2))),
        (x.argmax(1), a.argmax(1)),
        (x.mT @ x, a.swapaxes(1, 2) @ a),
        (td.tensor(array)[::-1].mT @ x, array[::-1].swapaxes(1, 2) @ a),
        (x.cumsum(1), a.cumsum(1)),
        (x.reshape(-1).sort().values, np.sort(a, None)),
    ]:
        np.testing.assert_allclose(values(ours), theirs, atol=1e-11)
    assert f"{a[0, 0, 0]:.4f}" in repr(x)


def test_a_write_through_a_reversed_view_is_read_first_and_reaches_the_gradient():
    leaf = td.arange(4.0, requires_grad=True)
    x = leaf * 1
    x[::-1].mul_(x)
    assert x.tolist() == [0, 2, 2, 0]
    (x * td.tensor([1.0, 10, 100, 1000])).sum().backward()
    assert leaf.grad.tolist() == [3003, 220, 110, 0]


def test_a_shape_that_depends_on_values_costs_one_round_trip():
    x = td.arange(50.0)
    masks = [x < count for count in (3, 20, 7)]
    for pick in (
        x.__getitem__,
        x.masked_select,
        td.nonzero,
        lambda m: x.repeat_interleave(m.long()),
    ):
        pick(masks[0])
        before = td.stats()["round_trips"]
        assert [len(pick(mask)) for mask in masks] == [3, 20, 7]
        assert td.stats()["round_trips"] == before + 3


def test_integer_indices_and_masked_writes_cost_none():
    x, rows, one = td.zeros(6, 4), td.tensor([0, 2]), td.ones(4)
    for _ in range(2):
        before = td.stats()["round_trips"]
        x[rows] += x[[1, 3], :]
        x[x > 0] = 0
        x[x[:, 0] == 0] = one
    assert td.stats()["round_trips"] == before and x.sum().item() == 24


def test_an_indexed_write_does_not_copy_its_target(session):
    x, rows = td.zeros(1000, 1000), td.tensor([5, 7])
    td.synchronize()
    x[rows, rows] = 1
    x.index_add_(0, rows, td.ones(2, 1000))
    assert x.sum().item() == 2002
    assert max(device.peak_bytes for device in session._client.usage().devices) < x.nbytes + 10**6


@pytest.mark.parametrize("key", [[3], [-4], ([0, 1], [0, 4]), ([0], slice(None), [-6])])
def test_each_index_is_checked_against_its_own_dimension(key):
    x = td.zeros(3, 4, 5)
    with pytest.raises(IndexError, match=r"index -?\d is out of bounds.*test_indexing"):
        x[key].tolist()
    assert x.sum().item() == 0


def test_a_spoiled_mask_is_reported_once_and_writes_nothing():
    x = td.zeros(3)
    for _ in range(2):
        with pytest.raises(IndexError, match="index 9"):
            x[x[[0, 1, 9]] > 0]
        td.synchronize()
    x[x > 0] = td.ones(1)
    x[x[[0, 1, 9]] > 0] = td.ones(1)
    with pytest.raises(IndexError, match="index 9"):
        x.tolist()
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
@pytest.mark.parametrize("shape", [(70_001,), (37, 1500), (3000, 3)])
def test_long_rows_sort_scan_and_search(dtype, shape):
    array = (np.random.default_rng(1).standard_normal(shape) * 40).astype("int64").astype(dtype)
    x, order = td.tensor(array), np.argsort(array, kind="stable")
    np.testing.assert_array_equal(values(x.argsort()), order)
    np.testing.assert_array_equal(values(x.topk(2).values), np.sort(array)[..., :-3:-1])
    np.testing.assert_array_equal(values(x.cumsum(-1)), array.cumsum(-1))
    np.testing.assert_array_equal(values(x.cummax(0).values), np.maximum.accumulate(array))
    np.testing.assert_array_equal(values(x.nonzero()), np.argwhere(array))
    for ours, theirs in zip(x.unique(return_counts=True), np.unique(array, return_counts=True)):
        np.testing.assert_array_equal(values(ours), theirs)
