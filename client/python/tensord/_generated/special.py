"""The plain ops of tensord.special. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensord._base.types import Number
from tensord._core import dispatch
from tensord._core.dispatch import call
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "airy_ai",
    "bessel_j0",
    "bessel_j1",
    "bessel_y0",
    "bessel_y1",
    "erfcx",
    "gammainc",
    "gammaincc",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log_ndtr",
    "modified_bessel_k0",
    "modified_bessel_k1",
    "ndtri",
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "zeta",
]


def erfcx(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(input ** 2) * erfc(input), without overflow."""
    result = call(op_table.SPECIAL_ERFCX, input)
    return result if out is None else dispatch.store(result, out)


def ndtri(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The quantile function of the standard normal distribution."""
    result = call(op_table.SPECIAL_NDTRI, input)
    return result if out is None else dispatch.store(result, out)


def log_ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the standard normal distribution function."""
    result = call(op_table.SPECIAL_LOG_NDTR, input)
    return result if out is None else dispatch.store(result, out)


def airy_ai(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Airy function Ai. It has no gradient."""
    result = call(op_table.SPECIAL_AIRY_AI, input)
    return result if out is None else dispatch.store(result, out)


def zeta(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """The Hurwitz zeta function. Only other has a gradient."""
    result = call(op_table.SPECIAL_ZETA, input, other)
    return result if out is None else dispatch.store(result, out)


def gammainc(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The regularized lower incomplete gamma function. Only other has a gradient."""
    result = call(op_table.SPECIAL_GAMMAINC, input, other)
    return result if out is None else dispatch.store(result, out)


def gammaincc(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The regularized upper incomplete gamma function. Only other has a gradient."""
    result = call(op_table.SPECIAL_GAMMAINCC, input, other)
    return result if out is None else dispatch.store(result, out)


def bessel_j0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    result = call(op_table.SPECIAL_BESSEL_J0, input)
    return result if out is None else dispatch.store(result, out)


def bessel_j1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    result = call(op_table.SPECIAL_BESSEL_J1, input)
    return result if out is None else dispatch.store(result, out)


def bessel_y0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Bessel function of the second kind, of order 0."""
    result = call(op_table.SPECIAL_BESSEL_Y0, input)
    return result if out is None else dispatch.store(result, out)


def bessel_y1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Bessel function of the second kind, of order 1."""
    result = call(op_table.SPECIAL_BESSEL_Y1, input)
    return result if out is None else dispatch.store(result, out)


def i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    result = call(op_table.SPECIAL_I0, input)
    return result if out is None else dispatch.store(result, out)


def i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    result = call(op_table.SPECIAL_I1, input)
    return result if out is None else dispatch.store(result, out)


def i0e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(-abs(input)) * i0(input), without overflow."""
    result = call(op_table.SPECIAL_I0E, input)
    return result if out is None else dispatch.store(result, out)


def i1e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(-abs(input)) * i1(input), without overflow."""
    result = call(op_table.SPECIAL_I1E, input)
    return result if out is None else dispatch.store(result, out)


def modified_bessel_k0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""
    result = call(op_table.SPECIAL_MODIFIED_BESSEL_K0, input)
    return result if out is None else dispatch.store(result, out)


def modified_bessel_k1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""
    result = call(op_table.SPECIAL_MODIFIED_BESSEL_K1, input)
    return result if out is None else dispatch.store(result, out)


def scaled_modified_bessel_k0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(input) * modified_bessel_k0(input), without underflow."""
    result = call(op_table.SPECIAL_SCALED_MODIFIED_BESSEL_K0, input)
    return result if out is None else dispatch.store(result, out)


def scaled_modified_bessel_k1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(input) * modified_bessel_k1(input), without underflow."""
    result = call(op_table.SPECIAL_SCALED_MODIFIED_BESSEL_K1, input)
    return result if out is None else dispatch.store(result, out)
