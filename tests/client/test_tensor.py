"""The Python face of a tensor: conversion, printing, protocols and argument errors."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from support.compare import assert_same

import tensord as td


@pytest.mark.parametrize("size", [6, 1300], ids=["inline", "chunked"])
@pytest.mark.parametrize("dtype", ["?", "<i8", "<f4", ">f8"])
def test_any_array_makes_the_round_trip(size, dtype):
    source = np.random.default_rng(0).integers(-2, 3, (size, size - 1)).astype(dtype)
    for array in (source, source.T, source[::-1, ::-1], np.broadcast_to(source[0], source.shape)):
        x = td.tensor(array)
        np.testing.assert_array_equal(x.numpy(), array)
        np.testing.assert_array_equal(np.asarray(x.T[1:]), array.T[1:])
        assert x.is_contiguous() and x.numpy().dtype.name == array.dtype.name


def test_a_strided_download_is_cut_at_any_dimension():
    source = np.arange(3 * 5 * 100_003, dtype=np.float64).reshape(3, 5, 100_003)
    for order in [(1, 0, 2), (2, 1, 0), (0, 2, 1)]:
        np.testing.assert_array_equal(
            td.tensor(source).permute(order).numpy(), source.transpose(order)
        )


@pytest.mark.parametrize("size", [4, 10**6])
def test_the_source_of_an_upload_may_change_at_once(size):
    source = np.ones(size, np.float32)
    x = td.tensor(source, dtype=td.float64, requires_grad=True)
    source[:] = 0
    assert (x.sum().item(), x.dtype, x.requires_grad) == (size, td.float64, True)


@pytest.mark.parametrize("size", [4, 10**6])
def test_a_download_is_read_only_unless_copied(size):
    x = td.zeros(size)
    with pytest.raises(ValueError, match="read-only"):
        x.numpy()[0] = 1
    np.array(x)[0] = 1


def test_a_download_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        array = weakref.ref(td.zeros(10**6).numpy())
        assert array() is None
    finally:
        gc.enable()


def test_dtypes_are_inferred_as_in_pytorch():
    for data in (
        1,
        1.5,
        True,
        [1, 2.5],
        [[True], [2]],
        [],
        np.float64(2),
        [np.float64(2)],
        range(3),
    ):
        assert_same(td.tensor(data), torch.tensor(data))


def test_the_default_dtype_reaches_the_daemon():
    assert (td.arange(3) / 2).dtype is td.float32
    td.set_default_dtype(td.float64)
    try:
        assert {x.dtype for x in (td.arange(3) / 2, td.tensor(0.5), td.rand(1))} == {td.float64}
    finally:
        td.set_default_dtype(td.float32)


def test_python_protocols():
    x = td.arange(3.0)
    assert (len(x), float(x[1]), int(x[2]), bool(x[0]), f"{x[2] / 3:.2f}") == (
        3,
        1,
        2,
        False,
        "0.67",
    )
    assert [row.item() for row in x] == [0, 1, 2]
    assert "abc"[td.tensor(1)] == "b" and x[td.tensor(2)].item() == 2
    assert (np.float32(2) * x + np.int64(1)).tolist() == [1, 3, 5]
    assert x != None and x in {x}  # noqa: E711
    assert td.allclose(x, x + 1e-9) and not td.allclose(x, x + 1e-2) and not td.equal(x, x[:2])


def test_copies_are_tensors_of_their_own():
    x = td.ones(2, requires_grad=True)
    copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
    x.detach().zero_()
    del x
    assert [(y.tolist(), y.requires_grad) for y in copies] == [([1, 1], True)] * 3


def test_assignment_through_indices():
    def assigned(t):
        x = t.zeros(3, 4)
        x[0] = 1
        x[1:, ::2] = t.tensor([[[2.0], [3.0]]])
        x[..., -1] += 10
        x[2, 1] = True
        return x

    assert_same(assigned(td), assigned(torch))


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: td.tensor(3), "tensor(3)"),
        (lambda: td.tensor([[1.0, 2.0], [3.0, 4.0]]), "tensor([[1., 2.],\n        [3., 4.]])"),
        (
            lambda: td.tensor([0.5, 1 / 3], requires_grad=True),
            "tensor([0.5000, 0.3333], requires_grad=True)",
        ),
        (lambda: td.ones(1, dtype=td.float64), "tensor([1.], dtype=tensord.float64)"),
        (lambda: td.zeros(0, 3), "tensor([], size=(0, 3))"),
        (lambda: td.arange(2000), "tensor([   0,    1,    2, ..., 1997, 1998, 1999])"),
        (
            lambda: td.tensor(True).expand(2**50),
            "tensor([ True,  True,  True, ...,  True,  True,  True])",
        ),
    ],
)
def test_printing(make, text):
    assert repr(make()) == text


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (
            lambda x: x @ x,
            RuntimeError,
            r"^matmul: cannot multiply \(2, 3\) by \(2, 3\): inner sizes 3 and 2 differ$",
        ),
        (lambda x: x + td.ones(4), RuntimeError, r"cannot broadcast \(2, 3\) with \(4,\)"),
        (lambda x: x.sum(2), IndexError, "dimension 2 is out of range"),
        (lambda x: x.sum("a"), TypeError, "'dim' must be a list of integers, not a string"),
        (lambda x: x[None].t(), RuntimeError, "t: "),
        (lambda x: x.view(4, -1), RuntimeError, "does not fit the 6 elements"),
        (lambda x: x[0, 3], IndexError, "index 3 is out of bounds"),
        (lambda x: x[0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[::0], ValueError, "cannot be zero"),
        (lambda x: x[x], IndexError, "must be integers"),
        (lambda x: x[1.5], IndexError, "not an index"),
        (lambda x: x.narrow(1, 2, 2), RuntimeError, "do not lie in"),
        (lambda x: x + "a", TypeError, "unsupported operand"),
        (lambda x: x.add(np.ones(3)), TypeError, "tensord.tensor"),
        (lambda x: x + 2**70, OverflowError, "64 bits"),
        (lambda x: x.item(), RuntimeError, "not a single number"),
        (lambda x: x.to("mps"), RuntimeError, "no device 'mps'; this daemon has cpu"),
        (lambda x: td.add(x, x, out=x[0]), RuntimeError, "does not fit out="),
        (lambda x: x.long().softmax(0), RuntimeError, "floating-point"),
        (lambda x: td.zeros(-1), RuntimeError, "negative size"),
        (lambda x: td.zeros(2**40, 2**40), RuntimeError, "overflows"),
        (lambda x: td.zeros(2**70), OverflowError, "zeros"),
        (lambda x: td.zeros(2**50), td.OutOfMemoryError, "out of memory"),
        (lambda x: td.zeros((1,) * 65), RuntimeError, "64 dimensions"),
        # These fail in a later step of the op.
        (lambda x: x[0, 0].expand(2**50).median(), td.OutOfMemoryError, "out of memory"),
        (lambda x: x[0, 0].expand(2**50).nanmean(), td.OutOfMemoryError, "out of memory"),
        (
            lambda x: td.nn.functional.interpolate(
                x.half()[0, 0].expand(1, 1, 2**50), 2, None, "linear"
            ),
            td.OutOfMemoryError,
            "out of memory",
        ),
        (lambda x: td.zeros((1,) * 64, dtype=td.complex64).uniform_(), RuntimeError, "64 dim"),
        (lambda x: td.randperm(2050, dtype=td.float16), RuntimeError, "cannot hold each"),
        (lambda x: td.zeros(2.5), TypeError, "only integers"),
        (lambda x: td.cat([]), ValueError, "empty"),
        (lambda x: td.arange(0, 5, 0), RuntimeError, "do not lead"),
        (lambda x: td.tensor("abc"), TypeError, "must be numbers"),
        (lambda x: td.tensor([[1], [2, 3]]), ValueError, "inhomogeneous"),
    ],
)
def test_bad_arguments_are_explained_at_their_line(action, error, message):
    x = td.ones(2, 3)
    for _ in range(2):
        with pytest.raises(error, match=message):
            action(x)
    assert x.sum().item() == 6


def test_sessions_do_not_mix(daemon):
    mine = td.ones(1)
    with td.connect(daemon.address):
        other = td.ones(1)
        with pytest.raises(RuntimeError, match="different sessions"):
            mine + other
        mine[:] = [3]
        mine -= mine.new_full((1,), 2)
        assert (mine + 1).item() == 2
    with pytest.raises(td.SessionError, match="closed"):
        other + 1
    assert (mine + td.ones(1)).item() == 2
