"""Special functions against mpmath, and complex ones against Python's cmath."""

import cmath
import itertools
import math

import mpmath
import numpy as np
import pytest

import tensord as td

PARTS = [0.0, 1e-200, 1e-9, 0.3, 1.0, 1.7, 25.0, 3e9, 1e200, math.inf]
POINTS = [
    complex(a, b) for a, b in itertools.product([*PARTS, *(-x for x in PARTS), math.nan], repeat=2)
]


@pytest.mark.parametrize(
    "name", "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()
)
def test_complex_functions_follow_annex_g(name):
    results = getattr(td, name)(td.tensor(POINTS, dtype=td.complex128)).tolist()
    for z, got in zip(POINTS, results):
        try:
            want = getattr(cmath, name)(z)
        except (ValueError, OverflowError):
            assert not cmath.isfinite(got) or not cmath.isfinite(z), z
            continue
        if cmath.isnan(z):  # Signs are then free, and the standard's editions differ on zeros.
            assert cmath.isnan(got) == cmath.isnan(want) and cmath.isinf(got) == cmath.isinf(
                want
            ), z
        elif cmath.isfinite(want):
            assert abs(got - want) <= 1e-14 * abs(want), z
            if name in ("sqrt", "log", "acos", "acosh"):
                assert math.copysign(1, got.imag) == math.copysign(1, want.imag), z
        else:
            assert (got.real, got.imag) == pytest.approx((want.real, want.imag), rel=1e-14), z


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", "sin cos tan tanh exp expm1 log1p sqrt".split())
def test_values_at_zero_are_exact(name, dtype):
    zeros = np.array([0.0, -0.0], dtype)
    assert (
        getattr(td, name)(td.tensor(zeros)).cpu().numpy().tobytes()
        == getattr(np, name)(zeros).tobytes()
    )


def test_derivatives_of_lgamma_are_the_polygammas():
    points = [1e-3, 0.4, 1.0, 2.5, 30.0, 1e7, -0.3, -7.6]
    x = td.tensor(points, dtype=td.float64, requires_grad=True)
    y = x.lgamma()
    for order in range(4):
        (y,) = td.autograd.grad(y.sum(), x, create_graph=True)
        np.testing.assert_allclose(
            y.tolist(), [float(mpmath.psi(order, p)) for p in points], rtol=1e-12
        )


def test_polygamma_ends_for_any_argument():
    x = td.tensor([-1e15 - 0.5, -1e300, -math.inf, math.nan], dtype=td.float64)
    assert td.polygamma(1, x)[0].item() == pytest.approx(math.pi**2)


def test_erfinv_is_accurate_up_to_its_ends():
    points = [0.0, 1e-300, 1e-5, 0.02, 0.5, -0.9, 1 - 1e-9, 1 - 2**-53]
    got = td.tensor([*points, 1, -1, 2], dtype=td.float64).erfinv().tolist()
    with mpmath.workdps(40):
        want = [float(mpmath.erfinv(p)) for p in points]
    np.testing.assert_allclose(got, [*want, math.inf, -math.inf, math.nan], rtol=1e-14)


def test_sinc_has_its_derivatives_at_zero():
    x = td.zeros((), dtype=td.float64, requires_grad=True)
    (slope,) = td.autograd.grad(x.sinc(), x, create_graph=True)
    assert (slope.item(), td.autograd.grad(slope, x)[0].item()) == pytest.approx(
        (0, -(math.pi**2) / 3)
    )
