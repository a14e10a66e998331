"""The functions whose Python form is more than a row of the op table."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tensord._base import types
from tensord._base.op import Op
from tensord._core.dispatch import call
from tensord._core.tensor_base import is_tensor
from tensord._generated import ops
from tensord._generated.results import ValuesIndices
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor


# A count decides the shape, so here it belongs to the signature.
_REPEAT_EVENLY = Op(op_table.REPEAT_INTERLEAVE.name, "0000")


def _along(
    op: Op, input: Tensor, dim: int | None, keepdim: bool, numpy_names: dict[str, Any]
) -> Any:
    dim, keepdim = numpy_names.pop("axis", dim), numpy_names.pop("keepdims", keepdim)
    if numpy_names:
        raise TypeError(f"{op.name}: there is no parameter {numpy_names.popitem()[0]!r}")
    result = call(op, input, dim, keepdim)
    return result if dim is None else ValuesIndices(*result)


def max(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, **numpy_names: Any
) -> Any:
    """The largest value; with a dim, the values and their indices; with a tensor, `maximum`."""
    if is_tensor(dim):
        return ops.maximum(input, dim)
    return _along(op_table.MAX, input, dim, keepdim, numpy_names)


def min(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, **numpy_names: Any
) -> Any:
    """The smallest value; with a dim, the values and their indices; with a tensor, `minimum`."""
    if is_tensor(dim):
        return ops.minimum(input, dim)
    return _along(op_table.MIN, input, dim, keepdim, numpy_names)


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    return input.shape == other.shape and bool(input.eq(other).all())


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |input - other| <= atol + rtol * |other| everywhere."""
    return bool(input.isclose(other, rtol, atol, equal_nan).all())


def median(input: Tensor, dim: int | None = None, keepdim: bool = False, **numpy_names: Any) -> Any:
    """The middle value, or the lower of two. With a dim, the values and their indices."""
    return _along(op_table.MEDIAN, input, dim, keepdim, numpy_names)


def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, **numpy_names: Any
) -> Any:
    """The median, passing over NaN."""
    return _along(op_table.NANMEDIAN, input, dim, keepdim, numpy_names)


def argwhere(input: Tensor) -> Tensor:
    """The coordinates of each element that is not zero, as a row."""
    result: Tensor = call(op_table.NONZERO, input, ask=True)
    return result


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Like `argwhere`. With `as_tuple`, a vector of indices for each dimension."""
    if not as_tuple:
        return argwhere(input)
    return argwhere(input if input.ndim else input.unsqueeze(0)).unbind(1)


def where(
    condition: Tensor,
    input: Tensor | types.Number | None = None,
    other: Tensor | types.Number | None = None,
) -> Any:
    """`input` where the condition holds, and `other` elsewhere. Without those, where it holds."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return call(op_table.WHERE, condition, input, other)


def repeat_interleave(
    input: Tensor,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeats each slice, by one count or by a count for each. Counts alone repeat their
    indices."""
    if repeats is None:
        input, repeats = ops.arange(input.numel(), device=input.device), input
    if is_tensor(repeats):
        result: Tensor = call(
            op_table.REPEAT_INTERLEAVE, input, repeats, dim, output_size, ask=output_size is None
        )
    else:
        result = call(_REPEAT_EVENLY, input, repeats, dim, output_size)
    return result


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A 1 at each label's index along a new last dimension."""
    result: Tensor = call(op_table.ONE_HOT, tensor, num_classes, ask=num_classes == -1)
    return result


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Einstein's summation. Operands are contracted from left to right."""
    result: Tensor = call(op_table.EINSUM, equation, types.gathered(operands, None))
    return result


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[int | Sequence[int]] = 2) -> Tensor:
    """Sums the products over the last `dims` of a and the first of b, or over two lists of them."""
    if isinstance(dims, int):
        if dims < 0:
            raise RuntimeError(f"tensordot: dims must not be negative, and it is {dims}")
        dims = range(-dims, 0), range(dims)
    result: Tensor = call(op_table.TENSORDOT, a, b, *dims)
    return result


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of several matrices, from left to right."""
    return functools.reduce(ops.matmul, tensors)


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product, by default along the first dimension of size 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    result: Tensor = call(op_table.LINALG_CROSS, input, other, dim)
    return result


def polygamma(n: int, input: Tensor) -> Tensor:
    """The nth derivative of digamma."""
    result: Tensor = call(op_table.POLYGAMMA, input, n)
    return result


def clamp_min(input: Tensor, min: Tensor | types.Number) -> Tensor:
    return input.clamp(min=min)


def clamp_min_(input: Tensor, min: Tensor | types.Number) -> Tensor:
    return input.clamp_(min=min)


def clamp_max(input: Tensor, max: Tensor | types.Number) -> Tensor:
    return input.clamp(max=max)


def clamp_max_(input: Tensor, max: Tensor | types.Number) -> Tensor:
    return input.clamp_(max=max)


def manual_seed(seed: int) -> None:
    """Restarts the current session's random stream."""
    if not -(2**63) <= seed < 2**64:
        raise ValueError(f"manual_seed: {seed} does not fit in 64 bits")
    call(op_table.MANUAL_SEED, (int(seed) + 2**63) % 2**64 - 2**63)


def get_rng_state() -> Tensor:
    """Where the current session's random stream stands."""
    state: Tensor = call(op_table.GET_RNG_STATE)
    return state


def set_rng_state(new_state: Tensor) -> None:
    """Returns the random stream to where `get_rng_state` found it."""
    call(op_table.SET_RNG_STATE, new_state)


def set_float32_matmul_precision(precision: str) -> None:
    """With "high" or "medium", the current session's GPUs may multiply float32 matrices in TF32."""
    call(op_table.SET_FLOAT32_MATMUL_PRECISION, precision)


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    dtype: types.dtype | None = None,
    device: types.Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform integers from [low, high). Also `randint(high, size)`."""
    bounds: Any = (
        (0, low, high) if size is None else (0, low, size) if high is None else (low, high, size)
    )
    result: Tensor = call(op_table.RANDINT, *bounds, dtype, types.placed(device), requires_grad)
    return result


def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    dtype: types.dtype | None = None,
    device: types.Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform integers, shaped like the input. A single bound is the end."""
    bounds = (0, low) if high is None else (low, high)
    result: Tensor = call(op_table.RANDINT_LIKE, input, *bounds, dtype, device, requires_grad)
    return result


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    **options: Any,
) -> Tensor:
    """Normal samples, for tensors of means or deviations, or for numbers and a size."""
    if size is None:
        result: Tensor = call(op_table.NORMAL, mean, std)
        return result
    requires_grad = options.pop("requires_grad", False)
    return ops.empty(size, **options).normal_(float(mean), float(std)).requires_grad_(requires_grad)


def numel(input: Tensor) -> int:
    return input.numel()


def is_floating_point(input: Tensor) -> bool:
    return input.is_floating_point()


def is_complex(input: Tensor) -> bool:
    return input.is_complex()
