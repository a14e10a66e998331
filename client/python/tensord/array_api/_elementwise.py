"""The elementwise functions."""

from __future__ import annotations

from collections.abc import Callable

import tensord as td
from tensord.array_api._array import Array, Scalar, promoted

# fmt: off
__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
]
# fmt: on

Operand = Array | Scalar


def _unary(function: Callable[..., td.Tensor]) -> Callable[[Array], Array]:
    def apply(x: Array, /) -> Array:
        return Array(function(x._t))

    apply.__doc__ = function.__doc__
    return apply


def _binary(
    function: Callable[..., td.Tensor], numbers: bool = False
) -> Callable[[Operand, Operand], Array]:
    def apply(x1: Operand, x2: Operand, /) -> Array:
        return Array(function(*promoted(x1, x2, numbers=numbers)))

    apply.__doc__ = function.__doc__
    return apply


abs = _unary(td.abs)
acos = _unary(td.acos)
acosh = _unary(td.acosh)
asin = _unary(td.asin)
asinh = _unary(td.asinh)
atan = _unary(td.atan)
atanh = _unary(td.atanh)
ceil = _unary(td.ceil)
cos = _unary(td.cos)
cosh = _unary(td.cosh)
exp = _unary(td.exp)
expm1 = _unary(td.expm1)
floor = _unary(td.floor)
isfinite = _unary(td.isfinite)
isinf = _unary(td.isinf)
isnan = _unary(td.isnan)
log = _unary(td.log)
log1p = _unary(td.log1p)
log2 = _unary(td.log2)
log10 = _unary(td.log10)
logical_not = _unary(td.logical_not)
real = _unary(td.real)
imag = _unary(td.imag)
reciprocal = _unary(td.reciprocal)
round = _unary(td.round)
signbit = _unary(td.signbit)
sin = _unary(td.sin)
sinh = _unary(td.sinh)
square = _unary(td.square)
sqrt = _unary(td.sqrt)
tan = _unary(td.tan)
tanh = _unary(td.tanh)
trunc = _unary(td.trunc)
bitwise_invert = _unary(td.bitwise_not)
negative = _unary(td.neg)
positive = _unary(td.clone)

add = _binary(td.add, numbers=True)
subtract = _binary(td.subtract, numbers=True)
multiply = _binary(td.multiply, numbers=True)
divide = _binary(td.divide)
remainder = _binary(td.remainder, numbers=True)
bitwise_and = _binary(td.bitwise_and, numbers=True)
bitwise_or = _binary(td.bitwise_or, numbers=True)
bitwise_xor = _binary(td.bitwise_xor, numbers=True)
bitwise_left_shift = _binary(td.bitwise_left_shift, numbers=True)
bitwise_right_shift = _binary(td.bitwise_right_shift, numbers=True)
atan2 = _binary(td.atan2)
copysign = _binary(td.copysign)
hypot = _binary(td.hypot)
logaddexp = _binary(td.logaddexp)
logical_and = _binary(td.logical_and)
logical_or = _binary(td.logical_or)
logical_xor = _binary(td.logical_xor)
maximum = _binary(td.maximum)
minimum = _binary(td.minimum)
nextafter = _binary(td.nextafter)
greater = _binary(td.greater)
greater_equal = _binary(td.greater_equal)
less = _binary(td.less)
less_equal = _binary(td.less_equal)
not_equal = _binary(td.not_equal)
equal = _binary(td.eq)


def conj(x: Array, /) -> Array:
    return Array(x._t.conj() if x.dtype.is_complex else x._t.clone())


def sign(x: Array, /) -> Array:
    return Array(x._t.sgn().where(~x._t.isnan(), x._t) if x.dtype.is_floating_point else x._t.sgn())


def pow(x1: Operand, x2: Operand, /) -> Array:
    # For a number 0.5 the daemon takes the root, which differs at -0 and at minus infinity.
    return Array(td.pow(*promoted(x1, x2, numbers=type(x2) is int)))


def floor_divide(x1: Operand, x2: Operand, /) -> Array:
    a, b = promoted(x1, x2)
    # With an infinity, the standard keeps the plain quotient where Python would not.
    return Array(
        td.where(a.isinf() | b.isinf(), a / b, a // b) if a.is_floating_point() else a // b
    )


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    result = x._t.clone() if min is None and max is None else x._t
    for bound, limit in ((min, td.maximum), (max, td.minimum)):
        if isinstance(bound, int) and x.dtype._kind == 1:
            bound = sorted((td.iinfo(x.dtype).min, bound, td.iinfo(x.dtype).max))[1]
        if bound is not None:
            result = limit(*promoted(Array(result), bound))
    return Array(result.to(x.dtype))
