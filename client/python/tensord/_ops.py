"""A function for each plain op. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensord import _table, _types
from tensord._dispatch import call
from tensord._types import Device, Number, gathered, placed

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "abs",
    "add",
    "addcdiv",
    "addcmul",
    "addmm",
    "all",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmin",
    "bernoulli",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "bmm",
    "cat",
    "ceil",
    "clamp",
    "clone",
    "cos",
    "detach",
    "diag",
    "diagonal",
    "div",
    "dot",
    "empty",
    "empty_like",
    "eq",
    "erf",
    "exp",
    "expm1",
    "eye",
    "flatten",
    "floor",
    "floor_divide",
    "fmod",
    "full",
    "full_like",
    "gather",
    "ge",
    "gt",
    "index_select",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "linspace",
    "log",
    "log1p",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "lt",
    "masked_fill",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "mm",
    "mul",
    "mv",
    "ne",
    "neg",
    "ones",
    "ones_like",
    "outer",
    "permute",
    "pow",
    "prod",
    "rand",
    "rand_like",
    "randn",
    "randn_like",
    "reciprocal",
    "relu",
    "remainder",
    "reshape",
    "round",
    "rsqrt",
    "scatter_add",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "sub",
    "sum",
    "t",
    "tan",
    "tanh",
    "transpose",
    "trunc",
    "unsqueeze",
    "var",
    "where",
    "zeros",
    "zeros_like",
]


def zeros(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of zeros."""
    return call(_table.ZEROS, gathered(sizes, size), dtype, placed(device), requires_grad)


def ones(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return call(_table.ONES, gathered(sizes, size), dtype, placed(device), requires_grad)


def empty(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor to be overwritten."""
    return call(_table.EMPTY, gathered(sizes, size), dtype, placed(device), requires_grad)


def full(
    size: int | Sequence[int],
    fill_value: Number,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with one value throughout."""
    return call(_table.FULL, size, fill_value, dtype, placed(device), requires_grad)


def zeros_like(
    input: Tensor,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Zeros, shaped like the input."""
    return call(_table.ZEROS_LIKE, input, dtype, device, requires_grad)


def ones_like(
    input: Tensor,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Ones, shaped like the input."""
    return call(_table.ONES_LIKE, input, dtype, device, requires_grad)


def empty_like(
    input: Tensor,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor to be overwritten, shaped like the input."""
    return call(_table.EMPTY_LIKE, input, dtype, device, requires_grad)


def full_like(
    input: Tensor,
    fill_value: Number,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """One value, shaped like the input."""
    return call(_table.FULL_LIKE, input, fill_value, dtype, device, requires_grad)


def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Values from start up to, but without, end. A single bound is the end."""
    return call(_table.ARANGE, start, end, step, dtype, placed(device), requires_grad)


def linspace(
    start: Number,
    end: Number,
    steps: int,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Evenly spaced values, with both ends."""
    return call(_table.LINSPACE, start, end, steps, dtype, placed(device), requires_grad)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """An identity matrix."""
    return call(_table.EYE, n, m, dtype, placed(device), requires_grad)


def rand(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform samples from [0, 1)."""
    return call(_table.RAND, gathered(sizes, size), dtype, placed(device), requires_grad)


def randn(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Standard normal samples."""
    return call(_table.RANDN, gathered(sizes, size), dtype, placed(device), requires_grad)


def rand_like(
    input: Tensor,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform samples, shaped like the input."""
    return call(_table.RAND_LIKE, input, dtype, device, requires_grad)


def randn_like(
    input: Tensor,
    *,
    dtype: _types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal samples, shaped like the input."""
    return call(_table.RANDN_LIKE, input, dtype, device, requires_grad)


def bernoulli(input: Tensor) -> Tensor:
    """1 with each element's probability, and else 0."""
    return call(_table.BERNOULLI, input)


def uniform_(input: Tensor, a: Number = 0.0, b: Number = 1.0) -> Tensor:
    """Fills the tensor with uniform samples from [a, b)."""
    return call(_table.UNIFORM_, input, a, b)


def normal_(input: Tensor, mean: Number = 0.0, std: Number = 1.0) -> Tensor:
    """Fills the tensor with normal samples."""
    return call(_table.NORMAL_, input, mean, std)


def neg(input: Tensor) -> Tensor:
    """The negative of each element."""
    return call(_table.NEG, input)


def neg_(input: Tensor) -> Tensor:
    """In-place `neg`."""
    return call(_table.NEG_, input)


def abs(input: Tensor) -> Tensor:
    """The absolute value."""
    return call(_table.ABS, input)


def abs_(input: Tensor) -> Tensor:
    """In-place `abs`."""
    return call(_table.ABS_, input)


def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1, by the sign of each element."""
    return call(_table.SIGN, input)


def sign_(input: Tensor) -> Tensor:
    """In-place `sign`."""
    return call(_table.SIGN_, input)


def floor(input: Tensor) -> Tensor:
    """Rounds down."""
    return call(_table.FLOOR, input)


def floor_(input: Tensor) -> Tensor:
    """In-place `floor`."""
    return call(_table.FLOOR_, input)


def ceil(input: Tensor) -> Tensor:
    """Rounds up."""
    return call(_table.CEIL, input)


def ceil_(input: Tensor) -> Tensor:
    """In-place `ceil`."""
    return call(_table.CEIL_, input)


def round(input: Tensor) -> Tensor:
    """Rounds to the nearest whole number, and halves to even."""
    return call(_table.ROUND, input)


def round_(input: Tensor) -> Tensor:
    """In-place `round`."""
    return call(_table.ROUND_, input)


def trunc(input: Tensor) -> Tensor:
    """Rounds toward zero."""
    return call(_table.TRUNC, input)


def trunc_(input: Tensor) -> Tensor:
    """In-place `trunc`."""
    return call(_table.TRUNC_, input)


def reciprocal(input: Tensor) -> Tensor:
    """1 / input."""
    return call(_table.RECIPROCAL, input)


def reciprocal_(input: Tensor) -> Tensor:
    """In-place `reciprocal`."""
    return call(_table.RECIPROCAL_, input)


def square(input: Tensor) -> Tensor:
    """The square."""
    return call(_table.SQUARE, input)


def square_(input: Tensor) -> Tensor:
    """In-place `square`."""
    return call(_table.SQUARE_, input)


def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return call(_table.SQRT, input)


def sqrt_(input: Tensor) -> Tensor:
    """In-place `sqrt`."""
    return call(_table.SQRT_, input)


def rsqrt(input: Tensor) -> Tensor:
    """1 / sqrt(input)."""
    return call(_table.RSQRT, input)


def rsqrt_(input: Tensor) -> Tensor:
    """In-place `rsqrt`."""
    return call(_table.RSQRT_, input)


def exp(input: Tensor) -> Tensor:
    """The exponential."""
    return call(_table.EXP, input)


def exp_(input: Tensor) -> Tensor:
    """In-place `exp`."""
    return call(_table.EXP_, input)


def expm1(input: Tensor) -> Tensor:
    """exp(input) - 1, accurate near zero."""
    return call(_table.EXPM1, input)


def expm1_(input: Tensor) -> Tensor:
    """In-place `expm1`."""
    return call(_table.EXPM1_, input)


def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return call(_table.LOG, input)


def log_(input: Tensor) -> Tensor:
    """In-place `log`."""
    return call(_table.LOG_, input)


def log1p(input: Tensor) -> Tensor:
    """log(1 + input), accurate near zero."""
    return call(_table.LOG1P, input)


def log1p_(input: Tensor) -> Tensor:
    """In-place `log1p`."""
    return call(_table.LOG1P_, input)


def sin(input: Tensor) -> Tensor:
    """The sine."""
    return call(_table.SIN, input)


def sin_(input: Tensor) -> Tensor:
    """In-place `sin`."""
    return call(_table.SIN_, input)


def cos(input: Tensor) -> Tensor:
    """The cosine."""
    return call(_table.COS, input)


def cos_(input: Tensor) -> Tensor:
    """In-place `cos`."""
    return call(_table.COS_, input)


def tan(input: Tensor) -> Tensor:
    """The tangent."""
    return call(_table.TAN, input)


def tan_(input: Tensor) -> Tensor:
    """In-place `tan`."""
    return call(_table.TAN_, input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return call(_table.TANH, input)


def tanh_(input: Tensor) -> Tensor:
    """In-place `tanh`."""
    return call(_table.TANH_, input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))."""
    return call(_table.SIGMOID, input)


def sigmoid_(input: Tensor) -> Tensor:
    """In-place `sigmoid`."""
    return call(_table.SIGMOID_, input)


def erf(input: Tensor) -> Tensor:
    """The error function."""
    return call(_table.ERF, input)


def erf_(input: Tensor) -> Tensor:
    """In-place `erf`."""
    return call(_table.ERF_, input)


def relu(input: Tensor) -> Tensor:
    """The larger of each element and zero."""
    return call(_table.RELU, input)


def relu_(input: Tensor) -> Tensor:
    """In-place `relu`."""
    return call(_table.RELU_, input)


def add(input: Tensor | Number, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """input + alpha * other."""
    return call(_table.ADD, input, other, alpha)


def add_(input: Tensor, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """In-place `add`."""
    return call(_table.ADD_, input, other, alpha)


def sub(input: Tensor | Number, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """input - alpha * other."""
    return call(_table.SUB, input, other, alpha)


def sub_(input: Tensor, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """In-place `sub`."""
    return call(_table.SUB_, input, other, alpha)


def mul(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The elementwise product."""
    return call(_table.MUL, input, other)


def mul_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `mul`."""
    return call(_table.MUL_, input, other)


def div(
    input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None
) -> Tensor:
    """The quotient, exact or rounded by 'trunc' or 'floor'."""
    return call(_table.DIV, input, other, rounding_mode)


def div_(input: Tensor, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
    """In-place `div`."""
    return call(_table.DIV_, input, other, rounding_mode)


def floor_divide(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The quotient, rounded down."""
    return call(_table.FLOOR_DIVIDE, input, other)


def floor_divide_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `floor_divide`."""
    return call(_table.FLOOR_DIVIDE_, input, other)


def remainder(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The remainder with the sign of the divisor."""
    return call(_table.REMAINDER, input, other)


def remainder_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `remainder`."""
    return call(_table.REMAINDER_, input, other)


def fmod(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The remainder with the sign of the dividend."""
    return call(_table.FMOD, input, other)


def fmod_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `fmod`."""
    return call(_table.FMOD_, input, other)


def pow(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """input to the power of exponent."""
    return call(_table.POW, input, exponent)


def pow_(input: Tensor, exponent: Tensor | Number) -> Tensor:
    """In-place `pow`."""
    return call(_table.POW_, input, exponent)


def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return call(_table.MAXIMUM, input, other)


def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return call(_table.MINIMUM, input, other)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """input + value * tensor1 * tensor2."""
    return call(_table.ADDCMUL, input, tensor1, tensor2, value)


def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """In-place `addcmul`."""
    return call(_table.ADDCMUL_, input, tensor1, tensor2, value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """input + value * tensor1 / tensor2."""
    return call(_table.ADDCDIV, input, tensor1, tensor2, value)


def addcdiv_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """In-place `addcdiv`."""
    return call(_table.ADDCDIV_, input, tensor1, tensor2, value)


def clamp(
    input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None
) -> Tensor:
    """Limits each element to a range."""
    return call(_table.CLAMP, input, min, max)


def clamp_(
    input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None
) -> Tensor:
    """In-place `clamp`."""
    return call(_table.CLAMP_, input, min, max)


def where(condition: Tensor, input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """input where the condition holds, and other elsewhere."""
    return call(_table.WHERE, condition, input, other)


def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """Puts a value where the mask is true."""
    return call(_table.MASKED_FILL, input, mask, value)


def masked_fill_(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """In-place `masked_fill`."""
    return call(_table.MASKED_FILL_, input, mask, value)


def eq(input: Tensor, other: Tensor | Number) -> Tensor:
    """input == other."""
    return call(_table.EQ, input, other)


def ne(input: Tensor, other: Tensor | Number) -> Tensor:
    """input != other."""
    return call(_table.NE, input, other)


def lt(input: Tensor, other: Tensor | Number) -> Tensor:
    """input < other."""
    return call(_table.LT, input, other)


def le(input: Tensor, other: Tensor | Number) -> Tensor:
    """input <= other."""
    return call(_table.LE, input, other)


def gt(input: Tensor, other: Tensor | Number) -> Tensor:
    """input > other."""
    return call(_table.GT, input, other)


def ge(input: Tensor, other: Tensor | Number) -> Tensor:
    """input >= other."""
    return call(_table.GE, input, other)


def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return call(_table.ISNAN, input)


def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return call(_table.ISINF, input)


def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return call(_table.ISFINITE, input)


def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""
    return call(_table.LOGICAL_NOT, input)


def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Whether both are nonzero."""
    return call(_table.LOGICAL_AND, input, other)


def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Whether either is nonzero."""
    return call(_table.LOGICAL_OR, input, other)


def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Whether exactly one is nonzero."""
    return call(_table.LOGICAL_XOR, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """Inverts each bit."""
    return call(_table.BITWISE_NOT, input)


def bitwise_not_(input: Tensor) -> Tensor:
    """In-place `bitwise_not`."""
    return call(_table.BITWISE_NOT_, input)


def bitwise_and(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The bits set in both."""
    return call(_table.BITWISE_AND, input, other)


def bitwise_and_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_and`."""
    return call(_table.BITWISE_AND_, input, other)


def bitwise_or(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The bits set in either."""
    return call(_table.BITWISE_OR, input, other)


def bitwise_or_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_or`."""
    return call(_table.BITWISE_OR_, input, other)


def bitwise_xor(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The bits set in exactly one."""
    return call(_table.BITWISE_XOR, input, other)


def bitwise_xor_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_xor`."""
    return call(_table.BITWISE_XOR_, input, other)


def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The sum, added up pairwise."""
    return call(
        _table.SUM,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )


def prod(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The product."""
    return call(
        _table.PROD,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )


def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The arithmetic mean."""
    return call(
        _table.MEAN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )


def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The variance."""
    return call(
        _table.VAR,
        input,
        dim if axis is None else axis,
        unbiased,
        keepdim if keepdims is None else keepdims,
        correction,
    )


def std(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The standard deviation."""
    return call(
        _table.STD,
        input,
        dim if axis is None else axis,
        unbiased,
        keepdim if keepdims is None else keepdims,
        correction,
    )


def logsumexp(
    input: Tensor, dim: int | Sequence[int], keepdim: bool = False, *, keepdims: bool | None = None
) -> Tensor:
    """log(sum(exp(input))), without overflow."""
    return call(_table.LOGSUMEXP, input, dim, keepdim if keepdims is None else keepdims)


def amax(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The largest values. Ties share the gradient."""
    return call(
        _table.AMAX, input, dim if axis is None else axis, keepdim if keepdims is None else keepdims
    )


def amin(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The smallest values. Ties share the gradient."""
    return call(
        _table.AMIN, input, dim if axis is None else axis, keepdim if keepdims is None else keepdims
    )


def argmax(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The index of the first largest value."""
    return call(
        _table.ARGMAX,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )


def argmin(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The index of the first smallest value."""
    return call(
        _table.ARGMIN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )


def any(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Whether some element is nonzero."""
    return call(
        _table.ANY, input, dim if axis is None else axis, keepdim if keepdims is None else keepdims
    )


def all(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Whether every element is nonzero."""
    return call(
        _table.ALL, input, dim if axis is None else axis, keepdim if keepdims is None else keepdims
    )


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product, of vectors and batches too."""
    return call(_table.MATMUL, input, other)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return call(_table.MM, input, mat2)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices."""
    return call(_table.BMM, input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    return call(_table.MV, input, vec)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return call(_table.DOT, input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The outer product of two vectors."""
    return call(_table.OUTER, input, vec2)


def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2)."""
    return call(_table.ADDMM, input, mat1, mat2, beta, alpha)


def view(input: Tensor, *sizes: int | Sequence[int], shape: Sequence[int] | None = None) -> Tensor:
    """A view with another shape, in which one size may be -1."""
    return call(_table.VIEW, input, gathered(sizes, shape))


def reshape(
    input: Tensor, *sizes: int | Sequence[int], shape: Sequence[int] | None = None
) -> Tensor:
    """Like view, but copies where no view has that shape."""
    return call(_table.RESHAPE, input, gathered(sizes, shape))


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merges a range of dimensions into one."""
    return call(_table.FLATTEN, input, start_dim, end_dim)


def squeeze(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    axis: int | Sequence[int] | None = None,
) -> Tensor:
    """Drops dimensions of size 1."""
    return call(_table.SQUEEZE, input, dim if axis is None else axis)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Inserts a dimension of size 1."""
    return call(_table.UNSQUEEZE, input, dim)


def expand(input: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """Repeats dimensions of size 1 without copying."""
    return call(_table.EXPAND, input, gathered(sizes, size))


def permute(
    input: Tensor, *sizes: int | Sequence[int], dims: Sequence[int] | None = None
) -> Tensor:
    """Reorders the dimensions."""
    return call(_table.PERMUTE, input, gathered(sizes, dims))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swaps two dimensions."""
    return call(_table.TRANSPOSE, input, dim0, dim1)


def t(input: Tensor) -> Tensor:
    """Transposes a matrix."""
    return call(_table.T, input)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two dimensions, as the last."""
    return call(_table.DIAGONAL, input, offset, dim1, dim2)


def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Joins tensors along a dimension."""
    return call(_table.CAT, tensors, dim if axis is None else axis)


def stack(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Joins tensors of one shape along a new dimension."""
    return call(_table.STACK, tensors, dim if axis is None else axis)


def repeat(
    input: Tensor, *sizes: int | Sequence[int], repeats: Sequence[int] | None = None
) -> Tensor:
    """Tiles copies of the tensor along each dimension."""
    return call(_table.REPEAT, input, gathered(sizes, repeats))


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with a vector on its diagonal, or a copy of a matrix's diagonal."""
    return call(_table.DIAG, input, diagonal)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks one element along a dimension for each index."""
    return call(_table.GATHER, input, dim, index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks whole slices along a dimension."""
    return call(_table.INDEX_SELECT, input, dim, index)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Adds each element of src at its index along a dimension."""
    return call(_table.SCATTER_ADD, input, dim, index, src)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """In-place `scatter_add`."""
    return call(_table.SCATTER_ADD_, input, dim, index, src)


def clone(input: Tensor) -> Tensor:
    """A copy, with its dimensions in the same order in memory."""
    return call(_table.CLONE, input)


def contiguous(input: Tensor) -> Tensor:
    """The tensor itself if it is contiguous, or else a copy that is."""
    return call(_table.CONTIGUOUS, input)


def copy_(input: Tensor, src: Tensor | Number) -> Tensor:
    """Overwrites the tensor with src, broadcast and cast, from any device."""
    return call(_table.COPY_, input, src)


def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    """Sets every element to a value."""
    return call(_table.FILL_, input, value)


def zero_(input: Tensor) -> Tensor:
    """Sets every element to zero."""
    return call(_table.ZERO_, input)


def softmax(input: Tensor, dim: int, dtype: _types.dtype | None = None) -> Tensor:
    """exp(input), scaled to add up to 1 along a dimension."""
    return call(_table.SOFTMAX, input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: _types.dtype | None = None) -> Tensor:
    """The logarithm of softmax, without overflow."""
    return call(_table.LOG_SOFTMAX, input, dim, dtype)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    return call(_table.LINEAR, input, weight, bias)


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The squared error."""
    return call(_table.MSE_LOSS, input, target, reduction)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """The negative of each target class's log-probability."""
    return call(_table.NLL_LOSS, input, target, weight, ignore_index, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: Number = 0.0,
) -> Tensor:
    """The cross-entropy of logits, against class indices or probabilities."""
    return call(
        _table.CROSS_ENTROPY, input, target, weight, ignore_index, reduction, label_smoothing
    )


def detach(input: Tensor) -> Tensor:
    """The same elements, cut off from autograd."""
    return call(_table.DETACH, input)
