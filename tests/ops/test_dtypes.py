"""All 15 dtypes. NumPy is the reference for the unsigned ones, which PyTorch barely computes in."""

import itertools
import operator

import numpy as np
import pytest
import torch
from support.compare import assert_same, values

import tensord as td

INTEGERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
IN_NUMPY = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
NAMES = [*IN_NUMPY, "bfloat16"]
IN_PYTORCH = [name for name in NAMES if name not in ("uint16", "uint32", "uint64")]

pytestmark = pytest.mark.filterwarnings("ignore")


def edges(name):
    low, high = np.iinfo(name).min, np.iinfo(name).max
    return np.array([low, low + 1, -7 * (low < 0), 0, 1, 2, 5, high // 2 + 1, high - 1, high], name)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_arithmetic_wraps_as_in_numpy(name):
    a, b = np.meshgrid(edges(name), edges(name))
    x, y, divisor = td.tensor(a), td.tensor(b), np.where(b == 0, 3, b).astype(name)
    for op in "add sub mul lt le eq and_ or_ xor".split():
        np.testing.assert_array_equal(
            values(getattr(operator, op)(x, y)), getattr(operator, op)(a, b), strict=True
        )
    for op in (operator.floordiv, operator.mod):
        np.testing.assert_array_equal(
            values(op(x, td.tensor(divisor))), op(a, divisor), strict=True
        )
    for op in (operator.lshift, operator.rshift, operator.pow):
        np.testing.assert_array_equal(values(op(x, y & 67)), op(a, b & 67), strict=True)
    for ours, theirs in [
        (-x, -a),
        (~x, ~a),
        (abs(x), abs(a)),
        (x.amax(1), a.max(1)),
        (x.sort().values, np.sort(a)),
        (x @ y, a @ b),
    ]:
        np.testing.assert_array_equal(values(ours), theirs, strict=True)


@pytest.mark.parametrize("source", IN_NUMPY)
def test_casts_agree_with_numpy(source):
    array = (
        edges(source)
        if source in INTEGERS
        else np.array([0, 0.5, 1, 2.75, 100.25] * 5).astype(source)
    )
    for target in IN_NUMPY:
        np.testing.assert_array_equal(
            values(td.tensor(array).to(getattr(td, target))), array.astype(target), strict=True
        )


def test_floats_beyond_int64_reach_uint64():
    assert td.tensor([2.0**63, 1.5e19], dtype=td.float64).to(td.uint64).tolist() == [
        2**63,
        15 * 10**18,
    ]
    assert td.tensor([2**64 - 1, 1], dtype=td.uint64).tolist() == [2**64 - 1, 1]


def test_the_client_and_the_daemon_promote_alike():
    dtypes = [getattr(td, name) for name in NAMES]
    empties = [td.ones(0, dtype=dtype) for dtype in dtypes]
    for x, other in itertools.product(
        empties, [*empties, *(td.ones((), dtype=d) for d in dtypes), True, 2, 0.5, 1j]
    ):
        assert (x * other).dtype is td.result_type(x, other)
    for a, b in itertools.product(IN_PYTORCH, repeat=2):
        pair, theirs = (getattr(td, a), getattr(td, b)), (getattr(torch, a), getattr(torch, b))
        assert str(td.promote_types(*pair))[8:] == str(torch.promote_types(*theirs))[6:]
        assert td.can_cast(*pair) == torch.can_cast(*theirs)


@pytest.mark.parametrize("name", NAMES[1:])
def test_limits_are_those_of_pytorch(name):
    info, fields = (
        ("iinfo", "bits min max") if "int" in name else ("finfo", "eps min max tiny resolution")
    )
    ours, theirs = (getattr(t, info)(getattr(t, name)) for t in (td, torch))
    for field in fields.split():
        assert getattr(ours, field) == pytest.approx(getattr(theirs, field), rel=1e-15, abs=0)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_floats_accumulate_and_step_as_in_pytorch(name):
    def results(t):
        dtype = getattr(t, name)
        ones, x = (
            t.ones(5000, dtype=dtype),
            t.tensor([0, -0.0, 1, -2, t.inf, t.nan, 3], dtype=dtype),
        )
        return (
            ones.cumsum(0),
            x.nextafter(x.flip(0)),
            x.nextafter(-x),
            x.sort(stable=True),
            x.nan_to_num(),
        )

    assert_same(results(td), results(torch))


def test_a_number_is_compared_with_narrow_integers_as_it_is():
    x = td.tensor([0, 44, 255], dtype=td.uint8)
    assert ((x < 300).all() & (x != -1).all() & (x.clamp(-5, 300) == x).all()).item()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: td.full((1,), 300, dtype=td.uint8), "300 cannot be stored as uint8"),
        (lambda: td.zeros(1, dtype=td.int32).fill_(td.inf), "inf cannot be stored"),
        (lambda: td.tensor([128], dtype=td.int8), "without overflow"),
        (lambda: td.zeros(1).fill_(1j), "complex number cannot be stored"),
        (lambda: td.tensor([1j]) < 1, "not defined for complex64"),
        (lambda: td.tensor([1j], requires_grad=True).sum().backward(), "is complex"),
        (lambda: td.zeros(5)[1:].view(td.float64), "does not line up"),
    ],
)
def test_what_a_dtype_cannot_hold_or_do_is_refused(make, cause):
    with pytest.raises(RuntimeError, match=cause):
        make()


def test_views_of_other_dtypes_read_overlapping_bytes_before_the_write():
    x, want = td.arange(8, dtype=td.int16), np.arange(8, dtype=np.int16)
    x.view(td.int32)[:2].add_(x[1:3])
    want.view(np.int32)[:2] += want[1:3].copy()
    assert x.tolist() == want.tolist()
    z = td.zeros(6, dtype=td.complex64)
    assert [z[i:].imag.storage_offset() for i in (1, 2)] + [z[2:4].real.storage_offset()] == [
        3,
        5,
        4,
    ]
