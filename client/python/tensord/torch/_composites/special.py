"""Orthogonal polynomials, `frexp`, and the gradients of gamma and Dirichlet draws."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import special

# Each family's polynomial of degree 1, and that of degree k + 1 from those of k and k - 1.
_Family = tuple[Callable[[Any], Any], Callable[[Any, int, Any, Any], Any]]


def _chebyshev(x: Any, k: int, last: Any, before: Any) -> Any:
    return 2 * x * last - before


_FAMILIES: dict[str, _Family] = {
    "chebyshev_polynomial_t": (lambda x: x, _chebyshev),
    "chebyshev_polynomial_u": (lambda x: 2 * x, _chebyshev),
    "chebyshev_polynomial_v": (lambda x: 2 * x - 1, _chebyshev),
    "chebyshev_polynomial_w": (lambda x: 2 * x + 1, _chebyshev),
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, a, b: 2 * x * a - 2 * k * b),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, a, b: x * a - k * b),
    "laguerre_polynomial_l": (
        lambda x: 1 - x,
        lambda x, k, a, b: ((2 * k + 1 - x) * a - k * b) / (k + 1),
    ),
    "legendre_polynomial_p": (
        lambda x: x,
        lambda x, k, a, b: ((2 * k + 1) * x * a - k * b) / (k + 1),
    ),
}
MAX_DEGREE = 1 << 16  # Each degree is a step of the recurrence, and a few commands.


def _polynomial(family: _Family, is_shifted: bool, x: Any, n: Any) -> Any:
    dtype = torch.result_type(x, n)
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
    device = next(t.device for t in (x, n) if isinstance(t, torch.Tensor) and not t.is_cpu)
    degrees = torch.as_tensor(n).long()
    highest = int(degrees.max()) if degrees.numel() else 0
    if highest > MAX_DEGREE:
        raise ValueError(
            f"the tensord device has polynomials up to degree {MAX_DEGREE}, not {highest}"
        )
    x, degrees = torch.as_tensor(x, dtype=dtype, device=device), degrees.to(device)
    x = 2 * x - 1 if is_shifted else x
    before, last = torch.ones_like(x), family[0](x)
    result = before.where(degrees == 0, 0)
    for k in range(1, highest + 1):
        result = last.where(degrees == k, result)
        before, last = last, family[1](x, k, last, before)
    return result


def _polynomials() -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, family in _FAMILIES.items():
        yield f"special_{name}", functools.partial(_polynomial, family, False)
        if "chebyshev" in name:
            yield f"special_shifted_{name}", functools.partial(_polynomial, family, True)


def _frexp(x: Any) -> Any:
    """From the bits of a float64, after scaling that makes a subnormal number normal."""
    is_tiny, is_plain = x.double().abs() < 2.0**-900, x.isfinite() & (x != 0)
    bits = x.double().where(~is_tiny, x.double() * 2.0**100).view(torch.int64)
    exponent = (bits >> 52 & 0x7FF) - 1022 - 100 * is_tiny
    mantissa = (bits & ~(0x7FF << 52) | 1022 << 52).view(torch.float64)
    return mantissa.to(x.dtype).where(is_plain, x), exponent.where(is_plain, 0).int()


def _gamma_grad(shape: Any, draw: Any) -> Any:
    """How a draw moves with its shape at a fixed quantile, by a central difference in float64."""
    a, x = shape.double(), draw.double()
    step = 1e-5 * a.minimum(a.sqrt())
    lower = special.gammainc(a - step, x) - special.gammainc(a + step, x)
    upper = special.gammaincc(a + step, x) - special.gammaincc(a - step, x)
    density = ((a - 1) * x.log() - x - a.lgamma()).exp()
    return (lower.where(x < a, upper) / (2 * step * density)).to(shape.dtype)


def _dirichlet_grad(draw: Any, alpha: Any, total: Any) -> Any:
    """The same for a beta draw, over 1 - x. It integrates the score over the nearer tail.

    That tail is t = x exp(-s) or 1 - t = (1 - x) exp(-s), and the rule over s is exp-sinh.
    """
    x, a = draw.double()[..., None], alpha.double()[..., None]
    b = total.double()[..., None] - a
    nodes = torch.linspace(-4, 3, 113, dtype=torch.float64, device=x.device)
    s = (nodes.sinh() * math.pi / 2).exp()
    weights = s * nodes.cosh() * math.pi / 2 / 16
    is_lower, shrink = x < a / (a + b), -(-s).expm1()
    rise = torch.where(is_lower, -s, (shrink * (1 - x) / x).log1p())  # log(t / x)
    fall = torch.where(is_lower, (shrink * x / (1 - x)).log1p(), -s)  # log((1 - t) / (1 - x))
    score = x.log() + rise - a.digamma() + (a + b).digamma()
    mass = ((a - 1) * rise + (b - 1) * fall - s).exp() * torch.where(is_lower, -x / (1 - x), 1)
    return (score * mass * weights).sum(-1).to(draw.dtype)


def _sample_dirichlet(alpha: Any, generator: Any = None) -> Any:
    draws, limits = torch._standard_gamma(alpha.double(), generator), torch.finfo(alpha.dtype)
    shares = (draws / draws.sum(-1, True)).to(alpha.dtype)
    return shares.clamp(limits.tiny, 1 - limits.eps / 2)


KERNELS = {
    **dict(_polynomials()),
    "_dirichlet_grad": _dirichlet_grad,
    "_sample_dirichlet": _sample_dirichlet,
    "_standard_gamma_grad": _gamma_grad,
    "frexp.Tensor": _frexp,
}
