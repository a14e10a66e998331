"""The plain ops. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tensord._base import types
from tensord._base.types import Device, Number, gathered, placed
from tensord._core import dispatch
from tensord._core.dispatch import call
from tensord._generated import results
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "addcdiv",
    "addcmul",
    "addmm",
    "addmv",
    "adjoint",
    "all",
    "amax",
    "amin",
    "aminmax",
    "angle",
    "any",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "baddbmm",
    "bernoulli",
    "bincount",
    "binomial",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bmm",
    "broadcast_to",
    "bucketize",
    "cat",
    "cdist",
    "ceil",
    "cholesky_solve",
    "chunk",
    "clamp",
    "clip",
    "clone",
    "column_stack",
    "complex",
    "concat",
    "concatenate",
    "conj",
    "conj_physical",
    "copysign",
    "corrcoef",
    "cos",
    "cosh",
    "count_nonzero",
    "cov",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "deg2rad",
    "dequantize_weight",
    "detach",
    "diag",
    "diag_embed",
    "diagonal",
    "diff",
    "digamma",
    "dist",
    "div",
    "divide",
    "dot",
    "dstack",
    "empty",
    "empty_like",
    "eq",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "eye",
    "fix",
    "flatten",
    "flip",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frac",
    "full",
    "full_like",
    "gather",
    "gcd",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "heaviside",
    "histc",
    "hstack",
    "hypot",
    "imag",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_select",
    "inner",
    "isclose",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "kron",
    "kthvalue",
    "lcm",
    "ldexp",
    "le",
    "lerp",
    "less",
    "less_equal",
    "lgamma",
    "linspace",
    "log",
    "log10",
    "log1p",
    "log2",
    "log_softmax",
    "logaddexp",
    "logcumsumexp",
    "logdet",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logit",
    "logspace",
    "logsumexp",
    "lt",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "mm",
    "mode",
    "moveaxis",
    "movedim",
    "mul",
    "multinomial",
    "multiply",
    "mv",
    "nan_to_num",
    "nanmean",
    "nanquantile",
    "nansum",
    "ne",
    "neg",
    "negative",
    "nextafter",
    "norm",
    "not_equal",
    "ones",
    "ones_like",
    "outer",
    "permute",
    "poisson",
    "polar",
    "pow",
    "prod",
    "quantile",
    "quantize_weight",
    "quantized_linear",
    "rad2deg",
    "rand",
    "rand_like",
    "randn",
    "randn_like",
    "randperm",
    "real",
    "reciprocal",
    "relu",
    "remainder",
    "reshape",
    "roll",
    "rot90",
    "round",
    "row_stack",
    "rsqrt",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "searchsorted",
    "sgn",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "softmax",
    "sort",
    "split_with_sizes",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "standard_gamma",
    "std",
    "std_mean",
    "sub",
    "subtract",
    "sum",
    "swapaxes",
    "swapdims",
    "t",
    "take",
    "take_along_dim",
    "tan",
    "tanh",
    "tile",
    "topk",
    "trace",
    "transpose",
    "trapezoid",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "unbind",
    "unflatten",
    "unique",
    "unique_consecutive",
    "unsqueeze",
    "var",
    "var_mean",
    "vdot",
    "view_as_complex",
    "view_as_real",
    "vstack",
    "xlogy",
    "zeros",
    "zeros_like",
]


def zeros(
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor of zeros."""
    result = call(op_table.ZEROS, gathered(items, size), dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def ones(
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor of ones."""
    result = call(op_table.ONES, gathered(items, size), dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def empty(
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor to be overwritten."""
    result = call(op_table.EMPTY, gathered(items, size), dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def full(
    size: int | Sequence[int],
    fill_value: Number,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor with one value throughout."""
    result = call(op_table.FULL, size, fill_value, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def zeros_like(
    input: Tensor,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Zeros, shaped like the input."""
    result = call(op_table.ZEROS_LIKE, input, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def ones_like(
    input: Tensor,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Ones, shaped like the input."""
    result = call(op_table.ONES_LIKE, input, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def empty_like(
    input: Tensor,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor to be overwritten, shaped like the input."""
    result = call(op_table.EMPTY_LIKE, input, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def full_like(
    input: Tensor,
    fill_value: Number,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """One value, shaped like the input."""
    result = call(op_table.FULL_LIKE, input, fill_value, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Values from start up to, but without, end. A single bound is the end."""
    result = call(op_table.ARANGE, start, end, step, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def linspace(
    start: Number,
    end: Number,
    steps: int,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Evenly spaced values, with both ends."""
    result = call(op_table.LINSPACE, start, end, steps, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def logspace(
    start: Number,
    end: Number,
    steps: int,
    base: Number = 10.0,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Powers of a base, with evenly spaced exponents."""
    result = call(op_table.LOGSPACE, start, end, steps, base, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """An identity matrix."""
    result = call(op_table.EYE, n, m, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def rand(
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Uniform samples from [0, 1)."""
    result = call(op_table.RAND, gathered(items, size), dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def randn(
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Standard normal samples."""
    result = call(op_table.RANDN, gathered(items, size), dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def rand_like(
    input: Tensor,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Uniform samples, shaped like the input."""
    result = call(op_table.RAND_LIKE, input, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def randn_like(
    input: Tensor,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Normal samples, shaped like the input."""
    result = call(op_table.RANDN_LIKE, input, dtype, device, requires_grad)
    return result if out is None else dispatch.store(result, out)


def randperm(
    n: int,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The integers below n, in a random order."""
    result = call(op_table.RANDPERM, n, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def poisson(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A Poisson sample for each rate."""
    result = call(op_table.POISSON, input)
    return result if out is None else dispatch.store(result, out)


def standard_gamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A gamma sample of rate 1 for each shape parameter."""
    result = call(op_table.STANDARD_GAMMA, input)
    return result if out is None else dispatch.store(result, out)


def binomial(count: Tensor, prob: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A binomial sample for each number of trials and probability."""
    result = call(op_table.BINOMIAL, count, prob)
    return result if out is None else dispatch.store(result, out)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Indices, drawn with the weights in each row."""
    result = call(op_table.MULTINOMIAL, input, num_samples, replacement)
    return result if out is None else dispatch.store(result, out)


def bernoulli(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1 with each element's probability, and else 0."""
    result = call(op_table.BERNOULLI, input)
    return result if out is None else dispatch.store(result, out)


def uniform_(input: Tensor, a: Number = 0.0, b: Number = 1.0) -> Tensor:
    """Fills the tensor with uniform samples from [a, b)."""
    return call(op_table.UNIFORM_, input, a, b)


def normal_(input: Tensor, mean: Number = 0.0, std: Number = 1.0) -> Tensor:
    """Fills the tensor with normal samples."""
    return call(op_table.NORMAL_, input, mean, std)


def bernoulli_(input: Tensor, p: Tensor | Number = 0.5) -> Tensor:
    """Fills the tensor with 1 at probability p, and else 0."""
    return call(op_table.BERNOULLI_, input, p)


def random_(input: Tensor, low: int | None = None, to: int | None = None) -> Tensor:
    """Fills the tensor with uniform integers from [low, to). A single bound is the end."""
    return call(op_table.RANDOM_, input, low, to)


def exponential_(input: Tensor, lambd: Number = 1.0) -> Tensor:
    """Fills the tensor with exponential samples."""
    return call(op_table.EXPONENTIAL_, input, lambd)


def cauchy_(input: Tensor, median: Number = 0.0, sigma: Number = 1.0) -> Tensor:
    """Fills the tensor with Cauchy samples."""
    return call(op_table.CAUCHY_, input, median, sigma)


def log_normal_(input: Tensor, mean: Number = 1.0, std: Number = 2.0) -> Tensor:
    """Fills the tensor with log-normal samples."""
    return call(op_table.LOG_NORMAL_, input, mean, std)


def geometric_(input: Tensor, p: Number) -> Tensor:
    """Fills the tensor with the number of trials up to a success."""
    return call(op_table.GEOMETRIC_, input, p)


def neg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The negative of each element."""
    result = call(op_table.NEG, input)
    return result if out is None else dispatch.store(result, out)


def neg_(input: Tensor) -> Tensor:
    """In-place `neg`."""
    return call(op_table.NEG_, input)


def abs(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The absolute value."""
    result = call(op_table.ABS, input)
    return result if out is None else dispatch.store(result, out)


def abs_(input: Tensor) -> Tensor:
    """In-place `abs`."""
    return call(op_table.ABS_, input)


def sign(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1, by the sign of each element."""
    result = call(op_table.SIGN, input)
    return result if out is None else dispatch.store(result, out)


def sign_(input: Tensor) -> Tensor:
    """In-place `sign`."""
    return call(op_table.SIGN_, input)


def floor(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rounds down."""
    result = call(op_table.FLOOR, input)
    return result if out is None else dispatch.store(result, out)


def floor_(input: Tensor) -> Tensor:
    """In-place `floor`."""
    return call(op_table.FLOOR_, input)


def ceil(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rounds up."""
    result = call(op_table.CEIL, input)
    return result if out is None else dispatch.store(result, out)


def ceil_(input: Tensor) -> Tensor:
    """In-place `ceil`."""
    return call(op_table.CEIL_, input)


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Rounds to the nearest, and halves to even."""
    result = call(op_table.ROUND, input, decimals)
    return result if out is None else dispatch.store(result, out)


def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """In-place `round`."""
    return call(op_table.ROUND_, input, decimals)


def frac(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The fractional part."""
    result = call(op_table.FRAC, input)
    return result if out is None else dispatch.store(result, out)


def frac_(input: Tensor) -> Tensor:
    """In-place `frac`."""
    return call(op_table.FRAC_, input)


def trunc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rounds toward zero."""
    result = call(op_table.TRUNC, input)
    return result if out is None else dispatch.store(result, out)


def trunc_(input: Tensor) -> Tensor:
    """In-place `trunc`."""
    return call(op_table.TRUNC_, input)


def reciprocal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1 / input."""
    result = call(op_table.RECIPROCAL, input)
    return result if out is None else dispatch.store(result, out)


def reciprocal_(input: Tensor) -> Tensor:
    """In-place `reciprocal`."""
    return call(op_table.RECIPROCAL_, input)


def relu(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each element and zero."""
    result = call(op_table.RELU, input)
    return result if out is None else dispatch.store(result, out)


def relu_(input: Tensor) -> Tensor:
    """In-place `relu`."""
    return call(op_table.RELU_, input)


def add(
    input: Tensor | Number,
    other: Tensor | Number,
    *,
    alpha: Number | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """input + alpha * other."""
    result = call(op_table.ADD, input, other, alpha)
    return result if out is None else dispatch.store(result, out)


def add_(input: Tensor, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """In-place `add`."""
    return call(op_table.ADD_, input, other, alpha)


def sub(
    input: Tensor | Number,
    other: Tensor | Number,
    *,
    alpha: Number | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """input - alpha * other."""
    result = call(op_table.SUB, input, other, alpha)
    return result if out is None else dispatch.store(result, out)


def sub_(input: Tensor, other: Tensor | Number, *, alpha: Number | None = None) -> Tensor:
    """In-place `sub`."""
    return call(op_table.SUB_, input, other, alpha)


def mul(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """The elementwise product."""
    result = call(op_table.MUL, input, other)
    return result if out is None else dispatch.store(result, out)


def mul_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `mul`."""
    return call(op_table.MUL_, input, other)


def div(
    input: Tensor | Number,
    other: Tensor | Number,
    *,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The quotient, exact or rounded by 'trunc' or 'floor'."""
    result = call(op_table.DIV, input, other, rounding_mode)
    return result if out is None else dispatch.store(result, out)


def div_(input: Tensor, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
    """In-place `div`."""
    return call(op_table.DIV_, input, other, rounding_mode)


def floor_divide(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """The quotient, rounded down."""
    result = call(op_table.FLOOR_DIVIDE, input, other)
    return result if out is None else dispatch.store(result, out)


def floor_divide_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `floor_divide`."""
    return call(op_table.FLOOR_DIVIDE_, input, other)


def remainder(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """The remainder with the sign of the divisor."""
    result = call(op_table.REMAINDER, input, other)
    return result if out is None else dispatch.store(result, out)


def remainder_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `remainder`."""
    return call(op_table.REMAINDER_, input, other)


def fmod(input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """The remainder with the sign of the dividend."""
    result = call(op_table.FMOD, input, other)
    return result if out is None else dispatch.store(result, out)


def fmod_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `fmod`."""
    return call(op_table.FMOD_, input, other)


def maximum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    result = call(op_table.MAXIMUM, input, other)
    return result if out is None else dispatch.store(result, out)


def minimum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    result = call(op_table.MINIMUM, input, other)
    return result if out is None else dispatch.store(result, out)


def fmax(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair, passing over NaN."""
    result = call(op_table.FMAX, input, other)
    return result if out is None else dispatch.store(result, out)


def fmin(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair, passing over NaN."""
    result = call(op_table.FMIN, input, other)
    return result if out is None else dispatch.store(result, out)


def copysign(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """The magnitude of input with the sign of other."""
    result = call(op_table.COPYSIGN, input, other)
    return result if out is None else dispatch.store(result, out)


def copysign_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `copysign`."""
    return call(op_table.COPYSIGN_, input, other)


def nextafter(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The next float in the direction of other."""
    result = call(op_table.NEXTAFTER, input, other)
    return result if out is None else dispatch.store(result, out)


def nextafter_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `nextafter`."""
    return call(op_table.NEXTAFTER_, input, other)


def heaviside(input: Tensor, values: Tensor, *, out: Tensor | None = None) -> Tensor:
    """0 below zero, 1 above, and values at zero."""
    result = call(op_table.HEAVISIDE, input, values)
    return result if out is None else dispatch.store(result, out)


def gcd(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The greatest common divisor."""
    result = call(op_table.GCD, input, other)
    return result if out is None else dispatch.store(result, out)


def gcd_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `gcd`."""
    return call(op_table.GCD_, input, other)


def lcm(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The least common multiple."""
    result = call(op_table.LCM, input, other)
    return result if out is None else dispatch.store(result, out)


def lcm_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `lcm`."""
    return call(op_table.LCM_, input, other)


def lerp(
    input: Tensor, end: Tensor, weight: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """input + weight * (end - input)."""
    result = call(op_table.LERP, input, end, weight)
    return result if out is None else dispatch.store(result, out)


def lerp_(input: Tensor, end: Tensor, weight: Tensor | Number) -> Tensor:
    """In-place `lerp`."""
    return call(op_table.LERP_, input, end, weight)


def nan_to_num(
    input: Tensor,
    nan: Number | None = 0.0,
    posinf: Number | None = None,
    neginf: Number | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Replaces NaN, and infinities by default with the largest finite values."""
    result = call(op_table.NAN_TO_NUM, input, nan, posinf, neginf)
    return result if out is None else dispatch.store(result, out)


def nan_to_num_(
    input: Tensor,
    nan: Number | None = 0.0,
    posinf: Number | None = None,
    neginf: Number | None = None,
) -> Tensor:
    """In-place `nan_to_num`."""
    return call(op_table.NAN_TO_NUM_, input, nan, posinf, neginf)


def addcmul(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Tensor | None = None
) -> Tensor:
    """input + value * tensor1 * tensor2."""
    result = call(op_table.ADDCMUL, input, tensor1, tensor2, value)
    return result if out is None else dispatch.store(result, out)


def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """In-place `addcmul`."""
    return call(op_table.ADDCMUL_, input, tensor1, tensor2, value)


def addcdiv(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Tensor | None = None
) -> Tensor:
    """input + value * tensor1 / tensor2."""
    result = call(op_table.ADDCDIV, input, tensor1, tensor2, value)
    return result if out is None else dispatch.store(result, out)


def addcdiv_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """In-place `addcdiv`."""
    return call(op_table.ADDCDIV_, input, tensor1, tensor2, value)


def clamp(
    input: Tensor,
    min: Tensor | Number | None = None,
    max: Tensor | Number | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limits each element to a range."""
    result = call(op_table.CLAMP, input, min, max)
    return result if out is None else dispatch.store(result, out)


def clamp_(
    input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None
) -> Tensor:
    """In-place `clamp`."""
    return call(op_table.CLAMP_, input, min, max)


def masked_fill(
    input: Tensor, mask: Tensor, value: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """Puts a value where the mask is true."""
    result = call(op_table.MASKED_FILL, input, mask, value)
    return result if out is None else dispatch.store(result, out)


def masked_fill_(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """In-place `masked_fill`."""
    return call(op_table.MASKED_FILL_, input, mask, value)


def eq(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input == other."""
    result = call(op_table.EQ, input, other)
    return result if out is None else dispatch.store(result, out)


def eq_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `eq`."""
    return call(op_table.EQ_, input, other)


def ne(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input != other."""
    result = call(op_table.NE, input, other)
    return result if out is None else dispatch.store(result, out)


def ne_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `ne`."""
    return call(op_table.NE_, input, other)


def lt(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input < other."""
    result = call(op_table.LT, input, other)
    return result if out is None else dispatch.store(result, out)


def lt_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `lt`."""
    return call(op_table.LT_, input, other)


def le(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input <= other."""
    result = call(op_table.LE, input, other)
    return result if out is None else dispatch.store(result, out)


def le_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `le`."""
    return call(op_table.LE_, input, other)


def gt(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input > other."""
    result = call(op_table.GT, input, other)
    return result if out is None else dispatch.store(result, out)


def gt_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `gt`."""
    return call(op_table.GT_, input, other)


def ge(input: Tensor, other: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input >= other."""
    result = call(op_table.GE, input, other)
    return result if out is None else dispatch.store(result, out)


def ge_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `ge`."""
    return call(op_table.GE_, input, other)


def isnan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is NaN."""
    result = call(op_table.ISNAN, input)
    return result if out is None else dispatch.store(result, out)


def isinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is infinite."""
    result = call(op_table.ISINF, input)
    return result if out is None else dispatch.store(result, out)


def isfinite(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    result = call(op_table.ISFINITE, input)
    return result if out is None else dispatch.store(result, out)


def isposinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    result = call(op_table.ISPOSINF, input)
    return result if out is None else dispatch.store(result, out)


def isneginf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    result = call(op_table.ISNEGINF, input)
    return result if out is None else dispatch.store(result, out)


def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element has its sign bit set."""
    result = call(op_table.SIGNBIT, input)
    return result if out is None else dispatch.store(result, out)


def isclose(
    input: Tensor,
    other: Tensor,
    rtol: Number = 1e-05,
    atol: Number = 1e-08,
    equal_nan: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether abs(input - other) <= atol + rtol * abs(other)."""
    result = call(op_table.ISCLOSE, input, other, rtol, atol, equal_nan)
    return result if out is None else dispatch.store(result, out)


def logical_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is zero."""
    result = call(op_table.LOGICAL_NOT, input)
    return result if out is None else dispatch.store(result, out)


def logical_not_(input: Tensor) -> Tensor:
    """In-place `logical_not`."""
    return call(op_table.LOGICAL_NOT_, input)


def logical_and(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether both are nonzero."""
    result = call(op_table.LOGICAL_AND, input, other)
    return result if out is None else dispatch.store(result, out)


def logical_and_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `logical_and`."""
    return call(op_table.LOGICAL_AND_, input, other)


def logical_or(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether either is nonzero."""
    result = call(op_table.LOGICAL_OR, input, other)
    return result if out is None else dispatch.store(result, out)


def logical_or_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `logical_or`."""
    return call(op_table.LOGICAL_OR_, input, other)


def logical_xor(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether exactly one is nonzero."""
    result = call(op_table.LOGICAL_XOR, input, other)
    return result if out is None else dispatch.store(result, out)


def logical_xor_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `logical_xor`."""
    return call(op_table.LOGICAL_XOR_, input, other)


def bitwise_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Inverts each bit."""
    result = call(op_table.BITWISE_NOT, input)
    return result if out is None else dispatch.store(result, out)


def bitwise_not_(input: Tensor) -> Tensor:
    """In-place `bitwise_not`."""
    return call(op_table.BITWISE_NOT_, input)


def bitwise_and(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """The bits set in both."""
    result = call(op_table.BITWISE_AND, input, other)
    return result if out is None else dispatch.store(result, out)


def bitwise_and_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_and`."""
    return call(op_table.BITWISE_AND_, input, other)


def bitwise_or(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """The bits set in either."""
    result = call(op_table.BITWISE_OR, input, other)
    return result if out is None else dispatch.store(result, out)


def bitwise_or_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_or`."""
    return call(op_table.BITWISE_OR_, input, other)


def bitwise_xor(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """The bits set in exactly one."""
    result = call(op_table.BITWISE_XOR, input, other)
    return result if out is None else dispatch.store(result, out)


def bitwise_xor_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_xor`."""
    return call(op_table.BITWISE_XOR_, input, other)


def bitwise_left_shift(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """input << other."""
    result = call(op_table.BITWISE_LEFT_SHIFT, input, other)
    return result if out is None else dispatch.store(result, out)


def bitwise_left_shift_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_left_shift`."""
    return call(op_table.BITWISE_LEFT_SHIFT_, input, other)


def bitwise_right_shift(
    input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """input >> other, keeping the sign."""
    result = call(op_table.BITWISE_RIGHT_SHIFT, input, other)
    return result if out is None else dispatch.store(result, out)


def bitwise_right_shift_(input: Tensor, other: Tensor | Number) -> Tensor:
    """In-place `bitwise_right_shift`."""
    return call(op_table.BITWISE_RIGHT_SHIFT_, input, other)


def pow(input: Tensor | Number, exponent: Tensor | Number, *, out: Tensor | None = None) -> Tensor:
    """input to the power of exponent."""
    result = call(op_table.POW, input, exponent)
    return result if out is None else dispatch.store(result, out)


def pow_(input: Tensor, exponent: Tensor | Number) -> Tensor:
    """In-place `pow`."""
    return call(op_table.POW_, input, exponent)


def square(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The square."""
    result = call(op_table.SQUARE, input)
    return result if out is None else dispatch.store(result, out)


def square_(input: Tensor) -> Tensor:
    """In-place `square`."""
    return call(op_table.SQUARE_, input)


def sqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The square root."""
    result = call(op_table.SQRT, input)
    return result if out is None else dispatch.store(result, out)


def sqrt_(input: Tensor) -> Tensor:
    """In-place `sqrt`."""
    return call(op_table.SQRT_, input)


def rsqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1 / sqrt(input)."""
    result = call(op_table.RSQRT, input)
    return result if out is None else dispatch.store(result, out)


def rsqrt_(input: Tensor) -> Tensor:
    """In-place `rsqrt`."""
    return call(op_table.RSQRT_, input)


def hypot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """sqrt(input^2 + other^2), without overflow."""
    result = call(op_table.HYPOT, input, other)
    return result if out is None else dispatch.store(result, out)


def hypot_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `hypot`."""
    return call(op_table.HYPOT_, input, other)


def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The exponential."""
    result = call(op_table.EXP, input)
    return result if out is None else dispatch.store(result, out)


def exp_(input: Tensor) -> Tensor:
    """In-place `exp`."""
    return call(op_table.EXP_, input)


def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """2 to the power of input."""
    result = call(op_table.EXP2, input)
    return result if out is None else dispatch.store(result, out)


def exp2_(input: Tensor) -> Tensor:
    """In-place `exp2`."""
    return call(op_table.EXP2_, input)


def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """exp(input) - 1, accurate near zero."""
    result = call(op_table.EXPM1, input)
    return result if out is None else dispatch.store(result, out)


def expm1_(input: Tensor) -> Tensor:
    """In-place `expm1`."""
    return call(op_table.EXPM1_, input)


def ldexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """input * 2^other."""
    result = call(op_table.LDEXP, input, other)
    return result if out is None else dispatch.store(result, out)


def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""
    result = call(op_table.LOG, input)
    return result if out is None else dispatch.store(result, out)


def log_(input: Tensor) -> Tensor:
    """In-place `log`."""
    return call(op_table.LOG_, input)


def log2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    result = call(op_table.LOG2, input)
    return result if out is None else dispatch.store(result, out)


def log2_(input: Tensor) -> Tensor:
    """In-place `log2`."""
    return call(op_table.LOG2_, input)


def log10(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    result = call(op_table.LOG10, input)
    return result if out is None else dispatch.store(result, out)


def log10_(input: Tensor) -> Tensor:
    """In-place `log10`."""
    return call(op_table.LOG10_, input)


def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """log(1 + input), accurate near zero."""
    result = call(op_table.LOG1P, input)
    return result if out is None else dispatch.store(result, out)


def log1p_(input: Tensor) -> Tensor:
    """In-place `log1p`."""
    return call(op_table.LOG1P_, input)


def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""
    result = call(op_table.LOGADDEXP, input, other)
    return result if out is None else dispatch.store(result, out)


def xlogy(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """input * log(other), or 0 where input is 0."""
    result = call(op_table.XLOGY, input, other)
    return result if out is None else dispatch.store(result, out)


def xlogy_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `xlogy`."""
    return call(op_table.XLOGY_, input, other)


def sin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sine."""
    result = call(op_table.SIN, input)
    return result if out is None else dispatch.store(result, out)


def sin_(input: Tensor) -> Tensor:
    """In-place `sin`."""
    return call(op_table.SIN_, input)


def cos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The cosine."""
    result = call(op_table.COS, input)
    return result if out is None else dispatch.store(result, out)


def cos_(input: Tensor) -> Tensor:
    """In-place `cos`."""
    return call(op_table.COS_, input)


def tan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The tangent."""
    result = call(op_table.TAN, input)
    return result if out is None else dispatch.store(result, out)


def tan_(input: Tensor) -> Tensor:
    """In-place `tan`."""
    return call(op_table.TAN_, input)


def asin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse sine."""
    result = call(op_table.ASIN, input)
    return result if out is None else dispatch.store(result, out)


def asin_(input: Tensor) -> Tensor:
    """In-place `asin`."""
    return call(op_table.ASIN_, input)


def acos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse cosine."""
    result = call(op_table.ACOS, input)
    return result if out is None else dispatch.store(result, out)


def acos_(input: Tensor) -> Tensor:
    """In-place `acos`."""
    return call(op_table.ACOS_, input)


def atan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse tangent."""
    result = call(op_table.ATAN, input)
    return result if out is None else dispatch.store(result, out)


def atan_(input: Tensor) -> Tensor:
    """In-place `atan`."""
    return call(op_table.ATAN_, input)


def atan2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle of the point (other, input)."""
    result = call(op_table.ATAN2, input, other)
    return result if out is None else dispatch.store(result, out)


def atan2_(input: Tensor, other: Tensor) -> Tensor:
    """In-place `atan2`."""
    return call(op_table.ATAN2_, input, other)


def sinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine."""
    result = call(op_table.SINH, input)
    return result if out is None else dispatch.store(result, out)


def sinh_(input: Tensor) -> Tensor:
    """In-place `sinh`."""
    return call(op_table.SINH_, input)


def cosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine."""
    result = call(op_table.COSH, input)
    return result if out is None else dispatch.store(result, out)


def cosh_(input: Tensor) -> Tensor:
    """In-place `cosh`."""
    return call(op_table.COSH_, input)


def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent."""
    result = call(op_table.TANH, input)
    return result if out is None else dispatch.store(result, out)


def tanh_(input: Tensor) -> Tensor:
    """In-place `tanh`."""
    return call(op_table.TANH_, input)


def asinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic sine."""
    result = call(op_table.ASINH, input)
    return result if out is None else dispatch.store(result, out)


def asinh_(input: Tensor) -> Tensor:
    """In-place `asinh`."""
    return call(op_table.ASINH_, input)


def acosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic cosine."""
    result = call(op_table.ACOSH, input)
    return result if out is None else dispatch.store(result, out)


def acosh_(input: Tensor) -> Tensor:
    """In-place `acosh`."""
    return call(op_table.ACOSH_, input)


def atanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic tangent."""
    result = call(op_table.ATANH, input)
    return result if out is None else dispatch.store(result, out)


def atanh_(input: Tensor) -> Tensor:
    """In-place `atanh`."""
    return call(op_table.ATANH_, input)


def sinc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """sin(pi * input) / (pi * input)."""
    result = call(op_table.SINC, input)
    return result if out is None else dispatch.store(result, out)


def sinc_(input: Tensor) -> Tensor:
    """In-place `sinc`."""
    return call(op_table.SINC_, input)


def deg2rad(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Degrees as radians."""
    result = call(op_table.DEG2RAD, input)
    return result if out is None else dispatch.store(result, out)


def deg2rad_(input: Tensor) -> Tensor:
    """In-place `deg2rad`."""
    return call(op_table.DEG2RAD_, input)


def rad2deg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Radians as degrees."""
    result = call(op_table.RAD2DEG, input)
    return result if out is None else dispatch.store(result, out)


def rad2deg_(input: Tensor) -> Tensor:
    """In-place `rad2deg`."""
    return call(op_table.RAD2DEG_, input)


def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1 / (1 + exp(-input))."""
    result = call(op_table.SIGMOID, input)
    return result if out is None else dispatch.store(result, out)


def sigmoid_(input: Tensor) -> Tensor:
    """In-place `sigmoid`."""
    return call(op_table.SIGMOID_, input)


def logit(input: Tensor, eps: Number | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of sigmoid, of the input kept eps away from 0 and 1."""
    result = call(op_table.LOGIT, input, eps)
    return result if out is None else dispatch.store(result, out)


def logit_(input: Tensor, eps: Number | None = None) -> Tensor:
    """In-place `logit`."""
    return call(op_table.LOGIT_, input, eps)


def erf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The error function."""
    result = call(op_table.ERF, input)
    return result if out is None else dispatch.store(result, out)


def erf_(input: Tensor) -> Tensor:
    """In-place `erf`."""
    return call(op_table.ERF_, input)


def erfc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1 - erf(input), accurate in the tail."""
    result = call(op_table.ERFC, input)
    return result if out is None else dispatch.store(result, out)


def erfc_(input: Tensor) -> Tensor:
    """In-place `erfc`."""
    return call(op_table.ERFC_, input)


def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse error function."""
    result = call(op_table.ERFINV, input)
    return result if out is None else dispatch.store(result, out)


def erfinv_(input: Tensor) -> Tensor:
    """In-place `erfinv`."""
    return call(op_table.ERFINV_, input)


def lgamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the gamma function's magnitude."""
    result = call(op_table.LGAMMA, input)
    return result if out is None else dispatch.store(result, out)


def lgamma_(input: Tensor) -> Tensor:
    """In-place `lgamma`."""
    return call(op_table.LGAMMA_, input)


def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The derivative of lgamma."""
    result = call(op_table.DIGAMMA, input)
    return result if out is None else dispatch.store(result, out)


def digamma_(input: Tensor) -> Tensor:
    """In-place `digamma`."""
    return call(op_table.DIGAMMA_, input)


def polygamma_(input: Tensor, n: int) -> Tensor:
    """In-place `polygamma`."""
    return call(op_table.POLYGAMMA_, input, n)


def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their parts."""
    result = call(op_table.COMPLEX, real, imag)
    return result if out is None else dispatch.store(result, out)


def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their magnitudes and angles."""
    result = call(op_table.POLAR, abs, angle)
    return result if out is None else dispatch.store(result, out)


def real(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A view of the real parts."""
    result = call(op_table.REAL, input)
    return result if out is None else dispatch.store(result, out)


def imag(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A view of the imaginary parts."""
    result = call(op_table.IMAG, input)
    return result if out is None else dispatch.store(result, out)


def view_as_real(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A view with the two parts along a new last dimension."""
    result = call(op_table.VIEW_AS_REAL, input)
    return result if out is None else dispatch.store(result, out)


def view_as_complex(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A view of pairs along the last dimension as complex numbers."""
    result = call(op_table.VIEW_AS_COMPLEX, input)
    return result if out is None else dispatch.store(result, out)


def conj(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The conjugate: a copy of a complex tensor, or a real one itself."""
    result = call(op_table.CONJ, input)
    return result if out is None else dispatch.store(result, out)


def adjoint(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The conjugate transpose of the last two dimensions."""
    result = call(op_table.ADJOINT, input)
    return result if out is None else dispatch.store(result, out)


def angle(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle from the positive real axis."""
    result = call(op_table.ANGLE, input)
    return result if out is None else dispatch.store(result, out)


def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """input / abs(input), or 0."""
    result = call(op_table.SGN, input)
    return result if out is None else dispatch.store(result, out)


def sgn_(input: Tensor) -> Tensor:
    """In-place `sgn`."""
    return call(op_table.SGN_, input)


def isreal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Whether each element has no imaginary part."""
    result = call(op_table.ISREAL, input)
    return result if out is None else dispatch.store(result, out)


def sum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The sum, added up pairwise."""
    result = call(
        op_table.SUM,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def prod(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The product."""
    result = call(
        op_table.PROD,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The arithmetic mean."""
    result = call(
        op_table.MEAN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def amax(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The largest values. Ties share the gradient."""
    result = call(
        op_table.AMAX,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def amin(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The smallest values. Ties share the gradient."""
    result = call(
        op_table.AMIN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def aminmax(
    input: Tensor,
    *,
    dim: int | None = None,
    keepdim: bool = False,
    axis: int | None = None,
    keepdims: bool | None = None,
) -> results.MinMax:
    """The smallest and the largest values."""
    return results.MinMax(
        *call(
            op_table.AMINMAX,
            input,
            dim if axis is None else axis,
            keepdim if keepdims is None else keepdims,
        )
    )


def argmax(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The index of the first largest value."""
    result = call(
        op_table.ARGMAX,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def argmin(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The index of the first smallest value."""
    result = call(
        op_table.ARGMIN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def count_nonzero(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """How many elements are not zero."""
    result = call(op_table.COUNT_NONZERO, input, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def any(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Whether some element is nonzero."""
    result = call(
        op_table.ANY,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def all(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Whether every element is nonzero."""
    result = call(
        op_table.ALL,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
    )
    return result if out is None else dispatch.store(result, out)


def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The variance."""
    result = call(
        op_table.VAR,
        input,
        dim if axis is None else axis,
        unbiased,
        keepdim if keepdims is None else keepdims,
        correction,
    )
    return result if out is None else dispatch.store(result, out)


def std(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The standard deviation."""
    result = call(
        op_table.STD,
        input,
        dim if axis is None else axis,
        unbiased,
        keepdim if keepdims is None else keepdims,
        correction,
    )
    return result if out is None else dispatch.store(result, out)


def var_mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> results.VarMean:
    """The variance and the mean."""
    return results.VarMean(
        *call(
            op_table.VAR_MEAN,
            input,
            dim if axis is None else axis,
            unbiased,
            keepdim if keepdims is None else keepdims,
            correction,
        )
    )


def std_mean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
) -> results.StdMean:
    """The standard deviation and the mean."""
    return results.StdMean(
        *call(
            op_table.STD_MEAN,
            input,
            dim if axis is None else axis,
            unbiased,
            keepdim if keepdims is None else keepdims,
            correction,
        )
    )


def logsumexp(
    input: Tensor,
    dim: int | Sequence[int],
    keepdim: bool = False,
    *,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """log(sum(exp(input))), without overflow."""
    result = call(op_table.LOGSUMEXP, input, dim, keepdim if keepdims is None else keepdims)
    return result if out is None else dispatch.store(result, out)


def nansum(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The sum, passing over NaN."""
    result = call(
        op_table.NANSUM,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def nanmean(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The mean, passing over NaN."""
    result = call(
        op_table.NANMEAN,
        input,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def mode(
    input: Tensor,
    dim: int = -1,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
) -> results.ValuesIndices:
    """The most frequent value."""
    return results.ValuesIndices(
        *call(
            op_table.MODE,
            input,
            dim if axis is None else axis,
            keepdim if keepdims is None else keepdims,
        )
    )


def quantile(
    input: Tensor,
    q: Tensor | Number,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    axis: int | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The values below which the fractions q of the elements lie."""
    result = call(
        op_table.QUANTILE,
        input,
        q,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        interpolation,
    )
    return result if out is None else dispatch.store(result, out)


def nanquantile(
    input: Tensor,
    q: Tensor | Number,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    axis: int | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Quantiles, passing over NaN."""
    result = call(
        op_table.NANQUANTILE,
        input,
        q,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        interpolation,
    )
    return result if out is None else dispatch.store(result, out)


def cov(input: Tensor, *, correction: int = 1, out: Tensor | None = None) -> Tensor:
    """The covariances of the rows."""
    result = call(op_table.COV, input, correction)
    return result if out is None else dispatch.store(result, out)


def corrcoef(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The correlations of the rows."""
    result = call(op_table.CORRCOEF, input)
    return result if out is None else dispatch.store(result, out)


def bincount(
    input: Tensor, weights: Tensor | None = None, minlength: int = 0, *, out: Tensor | None = None
) -> Tensor:
    """How often each integer occurs."""
    result = call(op_table.BINCOUNT, input, weights, minlength, ask=True)
    return result if out is None else dispatch.store(result, out)


def histc(
    input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0, *, out: Tensor | None = None
) -> Tensor:
    """Counts the elements in bins of equal width, by default over their whole range."""
    result = call(op_table.HISTC, input, bins, min, max)
    return result if out is None else dispatch.store(result, out)


def cumsum(
    input: Tensor, dim: int, *, dtype: types.dtype | None = None, out: Tensor | None = None
) -> Tensor:
    """The running sum."""
    result = call(op_table.CUMSUM, input, dim, dtype)
    return result if out is None else dispatch.store(result, out)


def cumsum_(input: Tensor, dim: int, *, dtype: types.dtype | None = None) -> Tensor:
    """In-place `cumsum`."""
    return call(op_table.CUMSUM_, input, dim, dtype)


def cumprod(
    input: Tensor, dim: int, *, dtype: types.dtype | None = None, out: Tensor | None = None
) -> Tensor:
    """The running product."""
    result = call(op_table.CUMPROD, input, dim, dtype)
    return result if out is None else dispatch.store(result, out)


def cumprod_(input: Tensor, dim: int, *, dtype: types.dtype | None = None) -> Tensor:
    """In-place `cumprod`."""
    return call(op_table.CUMPROD_, input, dim, dtype)


def cummax(input: Tensor, dim: int) -> results.ValuesIndices:
    """The running maximum, and where it was."""
    return results.ValuesIndices(*call(op_table.CUMMAX, input, dim))


def cummin(input: Tensor, dim: int) -> results.ValuesIndices:
    """The running minimum, and where it was."""
    return results.ValuesIndices(*call(op_table.CUMMIN, input, dim))


def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """log(cumsum(exp(input))), without overflow."""
    result = call(op_table.LOGCUMSUMEXP, input, dim)
    return result if out is None else dispatch.store(result, out)


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The differences of neighbours, taken n times."""
    result = call(op_table.DIFF, input, n, dim if axis is None else axis, prepend, append)
    return result if out is None else dispatch.store(result, out)


def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    *,
    dx: Number = 1.0,
    dim: int = -1,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The integral by the trapezoidal rule."""
    result = call(op_table.TRAPEZOID, y, x, dx, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    axis: int | None = None,
) -> results.ValuesIndices:
    """The sorted elements, and where they were. It is always stable, and NaN is the largest."""
    return results.ValuesIndices(
        *call(op_table.SORT, input, dim if axis is None else axis, descending, stable)
    )


def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The indices that sort a dimension."""
    result = call(op_table.ARGSORT, input, dim if axis is None else axis, descending, stable)
    return result if out is None else dispatch.store(result, out)


def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: int | None = None,
) -> results.ValuesIndices:
    """The k largest or smallest elements, in order."""
    return results.ValuesIndices(
        *call(op_table.TOPK, input, k, dim if axis is None else axis, largest, sorted)
    )


def kthvalue(
    input: Tensor,
    k: int,
    dim: int = -1,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool | None = None,
) -> results.ValuesIndices:
    """The kth smallest element."""
    return results.ValuesIndices(
        *call(
            op_table.KTHVALUE,
            input,
            k,
            dim if axis is None else axis,
            keepdim if keepdims is None else keepdims,
        )
    )


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor | Number,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Where each value would go in its sorted row."""
    result = call(op_table.SEARCHSORTED, sorted_sequence, values, out_int32, right, side, sorter)
    return result if out is None else dispatch.store(result, out)


def bucketize(
    input: Tensor | Number,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Which of the intervals between sorted boundaries each element is in."""
    result = call(op_table.BUCKETIZE, input, boundaries, out_int32, right)
    return result if out is None else dispatch.store(result, out)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """The distinct elements or slices in order and, if asked, where each of the input's went and
    how often each occurs."""
    return call(
        op_table.UNIQUE,
        input,
        sorted,
        return_inverse,
        return_counts,
        dim if axis is None else axis,
        ask=True,
    )


def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """Like unique, but only for runs of equal neighbours."""
    return call(
        op_table.UNIQUE_CONSECUTIVE,
        input,
        return_inverse,
        return_counts,
        dim if axis is None else axis,
        ask=True,
    )


def isin(
    elements: Tensor | Number,
    test_elements: Tensor | Number,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Whether each element is among the test elements."""
    result = call(op_table.ISIN, elements, test_elements, assume_unique, invert)
    return result if out is None else dispatch.store(result, out)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, of vectors and batches too."""
    result = call(op_table.MATMUL, input, other)
    return result if out is None else dispatch.store(result, out)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    result = call(op_table.MM, input, mat2)
    return result if out is None else dispatch.store(result, out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices."""
    result = call(op_table.BMM, input, mat2)
    return result if out is None else dispatch.store(result, out)


def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    result = call(op_table.MV, input, vec)
    return result if out is None else dispatch.store(result, out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inner product of two vectors."""
    result = call(op_table.DOT, input, tensor)
    return result if out is None else dispatch.store(result, out)


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The outer product of two vectors."""
    result = call(op_table.OUTER, input, vec2)
    return result if out is None else dispatch.store(result, out)


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2)."""
    result = call(op_table.ADDMM, input, mat1, mat2, beta, alpha)
    return result if out is None else dispatch.store(result, out)


def addmm_(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """In-place `addmm`."""
    return call(op_table.ADDMM_, input, mat1, mat2, beta, alpha)


def addmv(
    input: Tensor,
    mat: Tensor,
    vec: Tensor,
    *,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """beta * input + alpha * (mat @ vec)."""
    result = call(op_table.ADDMV, input, mat, vec, beta, alpha)
    return result if out is None else dispatch.store(result, out)


def addmv_(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """In-place `addmv`."""
    return call(op_table.ADDMV_, input, mat, vec, beta, alpha)


def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """beta * input + alpha * (batch1 @ batch2)."""
    result = call(op_table.BADDBMM, input, batch1, batch2, beta, alpha)
    return result if out is None else dispatch.store(result, out)


def baddbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """In-place `baddbmm`."""
    return call(op_table.BADDBMM_, input, batch1, batch2, beta, alpha)


def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inner product, with the first vector conjugated."""
    result = call(op_table.VDOT, input, other)
    return result if out is None else dispatch.store(result, out)


def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sums the products over the last dimensions."""
    result = call(op_table.INNER, input, other)
    return result if out is None else dispatch.store(result, out)


def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Kronecker product."""
    result = call(op_table.KRON, input, other)
    return result if out is None else dispatch.store(result, out)


def trace(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sum of a matrix's diagonal."""
    result = call(op_table.TRACE, input)
    return result if out is None else dispatch.store(result, out)


def reshape(
    input: Tensor,
    *items: int | Sequence[int],
    shape: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Like view, but copies where no view has that shape."""
    result = call(op_table.RESHAPE, input, gathered(items, shape))
    return result if out is None else dispatch.store(result, out)


def flatten(
    input: Tensor, start_dim: int = 0, end_dim: int = -1, *, out: Tensor | None = None
) -> Tensor:
    """Merges a range of dimensions into one."""
    result = call(op_table.FLATTEN, input, start_dim, end_dim)
    return result if out is None else dispatch.store(result, out)


def squeeze(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Drops dimensions of size 1."""
    result = call(op_table.SQUEEZE, input, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def unsqueeze(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """Inserts a dimension of size 1."""
    result = call(op_table.UNSQUEEZE, input, dim)
    return result if out is None else dispatch.store(result, out)


def unflatten(
    input: Tensor,
    dim: int,
    *items: int | Sequence[int],
    sizes: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Splits one dimension into several."""
    result = call(op_table.UNFLATTEN, input, dim, gathered(items, sizes))
    return result if out is None else dispatch.store(result, out)


def expand(
    input: Tensor,
    *items: int | Sequence[int],
    size: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Repeats dimensions of size 1 without copying."""
    result = call(op_table.EXPAND, input, gathered(items, size))
    return result if out is None else dispatch.store(result, out)


def permute(
    input: Tensor,
    *items: int | Sequence[int],
    dims: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Reorders the dimensions."""
    result = call(op_table.PERMUTE, input, gathered(items, dims))
    return result if out is None else dispatch.store(result, out)


def transpose(input: Tensor, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """Swaps two dimensions."""
    result = call(op_table.TRANSPOSE, input, dim0, dim1)
    return result if out is None else dispatch.store(result, out)


def movedim(
    input: Tensor,
    source: int | Sequence[int],
    *items: int | Sequence[int],
    destination: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Moves dimensions to new places."""
    result = call(op_table.MOVEDIM, input, source, gathered(items, destination))
    return result if out is None else dispatch.store(result, out)


def t(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Transposes a matrix."""
    result = call(op_table.T, input)
    return result if out is None else dispatch.store(result, out)


def diagonal(
    input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Tensor | None = None
) -> Tensor:
    """The diagonal of two dimensions, as the last."""
    result = call(op_table.DIAGONAL, input, offset, dim1, dim2)
    return result if out is None else dispatch.store(result, out)


def unfold(
    input: Tensor, dimension: int, size: int, step: int, *, out: Tensor | None = None
) -> Tensor:
    """Sliding windows, along a new last dimension."""
    result = call(op_table.UNFOLD, input, dimension, size, step)
    return result if out is None else dispatch.store(result, out)


def split_with_sizes(
    input: Tensor, split_sizes: int | Sequence[int], dim: int = 0, *, axis: int | None = None
) -> tuple[Tensor, ...]:
    """Views of the given lengths."""
    return dispatch.as_tuple(
        call(op_table.SPLIT_WITH_SIZES, input, split_sizes, dim if axis is None else axis)
    )


def chunk(
    input: Tensor, chunks: int, dim: int = 0, *, axis: int | None = None
) -> tuple[Tensor, ...]:
    """At most that many views of equal length. The last may be shorter."""
    return dispatch.as_tuple(call(op_table.CHUNK, input, chunks, dim if axis is None else axis))


def unbind(input: Tensor, dim: int = 0, *, axis: int | None = None) -> tuple[Tensor, ...]:
    """The slices along a dimension."""
    return dispatch.as_tuple(call(op_table.UNBIND, input, dim if axis is None else axis))


def cat(
    tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """Joins tensors along a dimension."""
    result = call(op_table.CAT, tensors, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def stack(
    tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """Joins tensors of one shape along a new dimension."""
    result = call(op_table.STACK, tensors, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Joins tensors side by side."""
    result = call(op_table.HSTACK, tensors)
    return result if out is None else dispatch.store(result, out)


def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Joins tensors as rows."""
    result = call(op_table.VSTACK, tensors)
    return result if out is None else dispatch.store(result, out)


def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Joins tensors along the third dimension."""
    result = call(op_table.DSTACK, tensors)
    return result if out is None else dispatch.store(result, out)


def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Joins tensors as columns."""
    result = call(op_table.COLUMN_STACK, tensors)
    return result if out is None else dispatch.store(result, out)


def tile(
    input: Tensor,
    *items: int | Sequence[int],
    dims: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Like repeat, and leading dimensions may be left out."""
    result = call(op_table.TILE, input, gathered(items, dims))
    return result if out is None else dispatch.store(result, out)


def flip(
    input: Tensor,
    *items: int | Sequence[int],
    dims: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """A copy, reversed along some dimensions."""
    result = call(op_table.FLIP, input, gathered(items, dims))
    return result if out is None else dispatch.store(result, out)


def rot90(
    input: Tensor, k: int = 1, dims: int | Sequence[int] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Rotates by k quarter turns."""
    result = call(op_table.ROT90, input, k, dims)
    return result if out is None else dispatch.store(result, out)


def roll(
    input: Tensor,
    shifts: int | Sequence[int],
    dims: int | Sequence[int] | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Shifts elements, and wraps around those that fall off the end."""
    result = call(op_table.ROLL, input, shifts, dims)
    return result if out is None else dispatch.store(result, out)


def pad(
    input: Tensor, pad: int | Sequence[int], mode: str = "constant", value: Number | None = None
) -> Tensor:
    """Extends or crops the last dimensions, by a pair of counts each, the last first."""
    return call(op_table.PAD, input, pad, mode, value)


def tril(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The lower triangle, with zeros above."""
    result = call(op_table.TRIL, input, diagonal)
    return result if out is None else dispatch.store(result, out)


def tril_(input: Tensor, diagonal: int = 0) -> Tensor:
    """In-place `tril`."""
    return call(op_table.TRIL_, input, diagonal)


def triu(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The upper triangle, with zeros below."""
    result = call(op_table.TRIU, input, diagonal)
    return result if out is None else dispatch.store(result, out)


def triu_(input: Tensor, diagonal: int = 0) -> Tensor:
    """In-place `triu`."""
    return call(op_table.TRIU_, input, diagonal)


def diag_embed(
    input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1, *, out: Tensor | None = None
) -> Tensor:
    """Matrices with the last dimension on their diagonals."""
    result = call(op_table.DIAG_EMBED, input, offset, dim1, dim2)
    return result if out is None else dispatch.store(result, out)


def repeat(
    input: Tensor,
    *items: int | Sequence[int],
    repeats: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Tiles copies of the tensor along each dimension."""
    result = call(op_table.REPEAT, input, gathered(items, repeats))
    return result if out is None else dispatch.store(result, out)


def diag(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """A matrix with a vector on its diagonal, or a copy of a matrix's diagonal."""
    result = call(op_table.DIAG, input, diagonal)
    return result if out is None else dispatch.store(result, out)


def gather(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Picks one element along a dimension for each index."""
    result = call(op_table.GATHER, input, dim, index)
    return result if out is None else dispatch.store(result, out)


def take_along_dim(
    input: Tensor,
    indices: Tensor,
    dim: int | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Like gather, with broadcasting and negative indices."""
    result = call(op_table.TAKE_ALONG_DIM, input, indices, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Picks elements by their row-major positions."""
    result = call(op_table.TAKE, input, index)
    return result if out is None else dispatch.store(result, out)


def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Picks whole slices along a dimension."""
    result = call(op_table.INDEX_SELECT, input, dim, index)
    return result if out is None else dispatch.store(result, out)


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Number,
    *,
    reduce: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Puts each element of src at its index along a dimension."""
    result = call(op_table.SCATTER, input, dim, index, src, reduce)
    return result if out is None else dispatch.store(result, out)


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Tensor | Number, *, reduce: str | None = None
) -> Tensor:
    """In-place `scatter`."""
    return call(op_table.SCATTER_, input, dim, index, src, reduce)


def scatter_add(
    input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Adds each element of src at its index along a dimension."""
    result = call(op_table.SCATTER_ADD, input, dim, index, src)
    return result if out is None else dispatch.store(result, out)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """In-place `scatter_add`."""
    return call(op_table.SCATTER_ADD_, input, dim, index, src)


def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Combines the elements at each index by 'sum', 'prod', 'mean', 'amax' or 'amin'."""
    result = call(op_table.SCATTER_REDUCE, input, dim, index, src, reduce, include_self)
    return result if out is None else dispatch.store(result, out)


def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """In-place `scatter_reduce`."""
    return call(op_table.SCATTER_REDUCE_, input, dim, index, src, reduce, include_self)


def index_add(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    *,
    alpha: Number | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Adds whole slices at their indices."""
    result = call(op_table.INDEX_ADD, input, dim, index, source, alpha)
    return result if out is None else dispatch.store(result, out)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number | None = None
) -> Tensor:
    """In-place `index_add`."""
    return call(op_table.INDEX_ADD_, input, dim, index, source, alpha)


def index_copy(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Puts whole slices at their indices."""
    result = call(op_table.INDEX_COPY, input, dim, index, source)
    return result if out is None else dispatch.store(result, out)


def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """In-place `index_copy`."""
    return call(op_table.INDEX_COPY_, input, dim, index, source)


def index_fill(
    input: Tensor, dim: int, index: Tensor, value: Tensor | Number, *, out: Tensor | None = None
) -> Tensor:
    """Sets the slices at some indices to a value."""
    result = call(op_table.INDEX_FILL, input, dim, index, value)
    return result if out is None else dispatch.store(result, out)


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """In-place `index_fill`."""
    return call(op_table.INDEX_FILL_, input, dim, index, value)


def index_put(
    input: Tensor,
    indices: Sequence[Tensor],
    values: Tensor | Number,
    accumulate: bool = False,
    *,
    dims: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Writes or adds values to the elements that index would pick."""
    result = call(op_table.INDEX_PUT, input, indices, values, accumulate, dims)
    return result if out is None else dispatch.store(result, out)


def index_put_(
    input: Tensor,
    indices: Sequence[Tensor],
    values: Tensor | Number,
    accumulate: bool = False,
    *,
    dims: int | Sequence[int] | None = None,
) -> Tensor:
    """In-place `index_put`."""
    return call(op_table.INDEX_PUT_, input, indices, values, accumulate, dims)


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements where the mask is true, as a vector."""
    result = call(op_table.MASKED_SELECT, input, mask, ask=True)
    return result if out is None else dispatch.store(result, out)


def masked_scatter(
    input: Tensor, mask: Tensor, source: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Puts the elements of source, in order, where the mask is true."""
    result = call(op_table.MASKED_SCATTER, input, mask, source)
    return result if out is None else dispatch.store(result, out)


def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """In-place `masked_scatter`."""
    return call(op_table.MASKED_SCATTER_, input, mask, source)


def clone(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A copy, with its dimensions in the same order in memory."""
    result = call(op_table.CLONE, input)
    return result if out is None else dispatch.store(result, out)


def contiguous(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The tensor itself if it is contiguous, or else a copy that is."""
    result = call(op_table.CONTIGUOUS, input)
    return result if out is None else dispatch.store(result, out)


def copy_(input: Tensor, src: Tensor | Number) -> Tensor:
    """Overwrites the tensor with src, broadcast and cast, from any device."""
    return call(op_table.COPY_, input, src)


def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    """Sets every element to a value."""
    return call(op_table.FILL_, input, value)


def zero_(input: Tensor) -> Tensor:
    """Sets every element to zero."""
    return call(op_table.ZERO_, input)


def softmax(
    input: Tensor, dim: int, dtype: types.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """exp(input), scaled to add up to 1 along a dimension."""
    result = call(op_table.SOFTMAX, input, dim, dtype)
    return result if out is None else dispatch.store(result, out)


def log_softmax(
    input: Tensor, dim: int, dtype: types.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The logarithm of softmax, without overflow."""
    result = call(op_table.LOG_SOFTMAX, input, dim, dtype)
    return result if out is None else dispatch.store(result, out)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    return call(op_table.LINEAR, input, weight, bias)


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The row of the weight for each index. One row may be kept from learning."""
    return call(op_table.EMBEDDING, input, weight, padding_idx)


def dropout(input: Tensor, p: Number = 0.5, train: bool = True) -> Tensor:
    """Zeroes elements with probability p, and scales the rest up to keep the mean."""
    return call(op_table.DROPOUT, input, p, train)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """The input times the normal distribution function of it, exactly or by 'tanh'."""
    return call(op_table.GELU, input, approximate)


def silu(input: Tensor) -> Tensor:
    """input * sigmoid(input)."""
    return call(op_table.SILU, input)


def mish(input: Tensor) -> Tensor:
    """input * tanh(softplus(input))."""
    return call(op_table.MISH, input)


def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(input)), without overflow."""
    return call(op_table.LOGSIGMOID, input)


def softplus(input: Tensor, beta: Number = 1.0, threshold: Number = 20.0) -> Tensor:
    """log(1 + exp(beta * input)) / beta, or the input above a threshold."""
    return call(op_table.SOFTPLUS, input, beta, threshold)


def elu(input: Tensor, alpha: Number = 1.0) -> Tensor:
    """The input if it is positive, or else alpha * expm1(input)."""
    return call(op_table.ELU, input, alpha)


def leaky_relu(input: Tensor, negative_slope: Number = 0.01) -> Tensor:
    """The input, scaled down where it is negative."""
    return call(op_table.LEAKY_RELU, input, negative_slope)


def hardtanh(input: Tensor, min_val: Number = -1.0, max_val: Number = 1.0) -> Tensor:
    """The input clamped, with no slope at the bounds."""
    return call(op_table.HARDTANH, input, min_val, max_val)


def hardsigmoid(input: Tensor) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return call(op_table.HARDSIGMOID, input)


def hardswish(input: Tensor) -> Tensor:
    """input * hardsigmoid(input)."""
    return call(op_table.HARDSWISH, input)


def glu(input: Tensor, dim: int = -1, *, axis: int | None = None) -> Tensor:
    """The first half along a dimension, times the sigmoid of the second."""
    return call(op_table.GLU, input, dim if axis is None else axis)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of sequences with a bank of filters."""
    return call(op_table.CONV1D, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of images with a bank of filters."""
    return call(op_table.CONV2D, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of volumes with a bank of filters."""
    return call(op_table.CONV3D, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """The adjoint of conv1d."""
    return call(
        op_table.CONV_TRANSPOSE1D,
        input,
        weight,
        bias,
        stride,
        padding,
        output_padding,
        groups,
        dilation,
    )


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """The adjoint of conv2d."""
    return call(
        op_table.CONV_TRANSPOSE2D,
        input,
        weight,
        bias,
        stride,
        padding,
        output_padding,
        groups,
        dilation,
    )


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """The adjoint of conv3d."""
    return call(
        op_table.CONV_TRANSPOSE3D,
        input,
        weight,
        bias,
        stride,
        padding,
        output_padding,
        groups,
        dilation,
    )


def max_pool1d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of a sequence."""
    return call(
        op_table.MAX_POOL1D,
        input,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
        return_indices,
    )


def max_pool2d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of an image."""
    return call(
        op_table.MAX_POOL2D,
        input,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
        return_indices,
    )


def max_pool3d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of a volume."""
    return call(
        op_table.MAX_POOL3D,
        input,
        kernel_size,
        stride,
        padding,
        dilation,
        ceil_mode,
        return_indices,
    )


def avg_pool1d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of a sequence."""
    return call(
        op_table.AVG_POOL1D,
        input,
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
    )


def avg_pool2d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of an image."""
    return call(
        op_table.AVG_POOL2D,
        input,
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
    )


def avg_pool3d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of a volume."""
    return call(
        op_table.AVG_POOL3D,
        input,
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
    )


def adaptive_avg_pool1d(
    input: Tensor, *items: int | Sequence[int], output_size: int | Sequence[int] | None = None
) -> Tensor:
    """Averages a sequence down, or up, to a length."""
    return call(op_table.ADAPTIVE_AVG_POOL1D, input, gathered(items, output_size))


def adaptive_avg_pool2d(
    input: Tensor, *items: int | Sequence[int], output_size: int | Sequence[int] | None = None
) -> Tensor:
    """Averages an image down, or up, to a size."""
    return call(op_table.ADAPTIVE_AVG_POOL2D, input, gathered(items, output_size))


def adaptive_avg_pool3d(
    input: Tensor, *items: int | Sequence[int], output_size: int | Sequence[int] | None = None
) -> Tensor:
    """Averages a volume down, or up, to a size."""
    return call(op_table.ADAPTIVE_AVG_POOL3D, input, gathered(items, output_size))


def adaptive_max_pool1d(
    input: Tensor, output_size: int | Sequence[int], return_indices: bool = False
) -> Any:
    """The maxima of 1-d windows that give the output a size."""
    return call(op_table.ADAPTIVE_MAX_POOL1D, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: int | Sequence[int], return_indices: bool = False
) -> Any:
    """The maxima of 2-d windows that give the output a size."""
    return call(op_table.ADAPTIVE_MAX_POOL2D, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: int | Sequence[int], return_indices: bool = False
) -> Any:
    """The maxima of 3-d windows that give the output a size."""
    return call(op_table.ADAPTIVE_MAX_POOL3D, input, output_size, return_indices)


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-05,
) -> Tensor:
    """Standardizes over the last dimensions, and then scales and shifts."""
    return call(op_table.LAYER_NORM, input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: Number | None = None,
) -> Tensor:
    """Divides by the root mean square over the last dimensions, and then scales."""
    return call(op_table.RMS_NORM, input, normalized_shape, weight, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-05,
) -> Tensor:
    """Standardizes each group of channels of each example."""
    return call(op_table.GROUP_NORM, input, num_groups, weight, bias, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: Number = 0.1,
    eps: Number = 1e-05,
) -> Tensor:
    """Standardizes each channel. In training, it updates the running statistics."""
    return call(
        op_table.BATCH_NORM, input, running_mean, running_var, weight, bias, training, momentum, eps
    )


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: Number = 0.0,
    is_causal: bool = False,
    *,
    scale: Number | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(query @ key.mT * scale + mask) @ value, without storing all the scores."""
    return call(
        op_table.SCALED_DOT_PRODUCT_ATTENTION,
        query,
        key,
        value,
        attn_mask,
        dropout_p,
        is_causal,
        scale,
        enable_gqa,
    )


def quantize_weight(weight: Tensor, bits: int = 8, group_size: int = 32) -> results.PackedScales:
    """Rounds each group of a row's weights to whole multiples of a scale. They become int8, or
    with 4 bits pairs in a uint8."""
    return results.PackedScales(*call(op_table.QUANTIZE_WEIGHT, weight, bits, group_size))


def dequantize_weight(packed: Tensor, scales: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The weights that the results of quantize_weight stand for."""
    result = call(op_table.DEQUANTIZE_WEIGHT, packed, scales)
    return result if out is None else dispatch.store(result, out)


def quantized_linear(
    input: Tensor,
    packed: Tensor,
    scales: Tensor,
    bias: Tensor | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """linear, with a weight that quantize_weight has made."""
    result = call(op_table.QUANTIZED_LINEAR, input, packed, scales, bias)
    return result if out is None else dispatch.store(result, out)


def lstm_layer(
    input: Tensor,
    hx: Tensor,
    cx: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> results.OutputCells:
    """One LSTM layer over an input of shape [steps, batch, features]. Returns each step's two
    states."""
    return results.OutputCells(*call(op_table.LSTM_LAYER, input, hx, cx, w_ih, w_hh, b_ih, b_hh))


def gru_layer(
    input: Tensor,
    hx: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Tensor:
    """One GRU layer over an input of shape [steps, batch, features]. Returns each step's state."""
    return call(op_table.GRU_LAYER, input, hx, w_ih, w_hh, b_ih, b_hh)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Interpolates images or volumes at a grid's points, whose coordinates run from -1 to 1."""
    return call(op_table.GRID_SAMPLE, input, grid, mode, padding_mode, align_corners)


def nms(boxes: Tensor, scores: Tensor, iou_threshold: Number) -> Tensor:
    """Non-maximum suppression: the indices of the boxes that no kept box of a higher score
    overlaps by more than the threshold."""
    return call(op_table.NMS, boxes, scores, iou_threshold, ask=True)


def roi_align(
    input: Tensor,
    rois: Tensor,
    output_size: int | Sequence[int],
    spatial_scale: Number = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """The mean of bilinear samples in each bin of each region, which is an image's index and a
    box."""
    return call(
        op_table.ROI_ALIGN, input, rois, output_size, spatial_scale, sampling_ratio, aligned
    )


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The squared error."""
    return call(op_table.MSE_LOSS, input, target, reduction)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """The negative of each target class's log-probability."""
    return call(op_table.NLL_LOSS, input, target, weight, ignore_index, reduction)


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
        op_table.CROSS_ENTROPY, input, target, weight, ignore_index, reduction, label_smoothing
    )


def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The absolute error."""
    return call(op_table.L1_LOSS, input, target, reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: Number = 1.0
) -> Tensor:
    """Half the squared error, going on as a straight line beyond delta."""
    return call(op_table.HUBER_LOSS, input, target, reduction, delta)


def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: Number = 1.0
) -> Tensor:
    """The Huber loss, divided by its threshold."""
    return call(op_table.SMOOTH_L1_LOSS, input, target, reduction, beta)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of probabilities of one class."""
    return call(op_table.BINARY_CROSS_ENTROPY, input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross-entropy of logits of one class."""
    return call(
        op_table.BINARY_CROSS_ENTROPY_WITH_LOGITS, input, target, weight, reduction, pos_weight
    )


def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """The Kullback-Leibler divergence of log-probabilities from the target. The reduction may
    also be 'batchmean'."""
    return call(op_table.KL_DIV, input, target, reduction, log_target)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The negative log-probability of each target, over all its alignments with the steps."""
    return call(
        op_table.CTC_LOSS,
        log_probs,
        targets,
        input_lengths,
        target_lengths,
        blank,
        reduction,
        zero_infinity,
    )


def cholesky_solve(
    input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Solves A @ X = input, given the Cholesky factor of A."""
    result = call(op_table.CHOLESKY_SOLVE, input, input2, upper)
    return result if out is None else dispatch.store(result, out)


def logdet(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the determinant."""
    result = call(op_table.LOGDET, input)
    return result if out is None else dispatch.store(result, out)


def norm(
    input: Tensor,
    p: str | float | None = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The p-norm of the elements, or with 'nuc' the nuclear norm."""
    result = call(
        op_table.NORM,
        input,
        p if p is None else str(p),
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def dist(input: Tensor, other: Tensor, p: Number = 2, *, out: Tensor | None = None) -> Tensor:
    """The p-norm of the difference."""
    result = call(op_table.DIST, input, other, p)
    return result if out is None else dispatch.store(result, out)


def cdist(x1: Tensor, x2: Tensor, p: Number = 2.0, *, out: Tensor | None = None) -> Tensor:
    """The distance from each row of x1 to each row of x2."""
    result = call(op_table.CDIST, x1, x2, p)
    return result if out is None else dispatch.store(result, out)


def detach(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The same elements, cut off from autograd."""
    result = call(op_table.DETACH, input)
    return result if out is None else dispatch.store(result, out)


absolute = abs
absolute_ = abs_
arccos = acos
arccos_ = acos_
arccosh = acosh
arccosh_ = acosh_
arcsin = asin
arcsin_ = asin_
arcsinh = asinh
arcsinh_ = asinh_
arctan = atan
arctan_ = atan_
arctan2 = atan2
arctan2_ = atan2_
arctanh = atanh
arctanh_ = atanh_
broadcast_to = expand
clip = clamp
clip_ = clamp_
concat = cat
concatenate = cat
divide = div
divide_ = div_
fix = trunc
fix_ = trunc_
greater = gt
greater_ = gt_
greater_equal = ge
greater_equal_ = ge_
less = lt
less_ = lt_
less_equal = le
less_equal_ = le_
moveaxis = movedim
multiply = mul
multiply_ = mul_
negative = neg
negative_ = neg_
not_equal = ne
not_equal_ = ne_
row_stack = vstack
subtract = sub
subtract_ = sub_
swapaxes = transpose
swapdims = transpose
true_divide = div
true_divide_ = div_
conj_physical = conj
