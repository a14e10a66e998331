"""The functions whose Python form is more than a row of the op table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensord import _ops, _table, _tensor, _types
from tensord._dispatch import call

if TYPE_CHECKING:
    from tensord._tensor import Tensor


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False) -> Any:
    """The largest value; with a dim, the values and their indices; with a tensor, `maximum`."""
    if isinstance(dim, _tensor.Tensor):
        return _ops.maximum(input, dim)
    result = call(_table.MAX, input, dim, keepdim)
    return result if dim is None else ValuesAndIndices(*result)


def min(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False) -> Any:
    """The smallest value; with a dim, the values and their indices; with a tensor, `minimum`."""
    if isinstance(dim, _tensor.Tensor):
        return _ops.minimum(input, dim)
    result = call(_table.MIN, input, dim, keepdim)
    return result if dim is None else ValuesAndIndices(*result)


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    return input.shape == other.shape and bool(input.eq(other).all())


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |input - other| <= atol + rtol * |other| everywhere."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"allclose: dtypes {input.dtype} and {other.dtype} differ")
    a, b = input.detach(), other.detach()
    if not a.is_floating_point():
        a, b = a.double(), b.double()
    gap = (a - b).abs()
    close = (a == b) | ((gap <= atol + rtol * b.abs()) & (gap < math.inf))
    return bool((close | (a.isnan() & b.isnan()) if equal_nan else close).all())


def manual_seed(seed: int) -> None:
    """Restarts the current session's random stream."""
    if not -(2**63) <= seed < 2**64:
        raise ValueError(f"manual_seed: {seed} does not fit in 64 bits")
    call(_table.MANUAL_SEED, (int(seed) + 2**63) % 2**64 - 2**63)


def set_float32_matmul_precision(precision: str) -> None:
    """With "high" or "medium", the current session's GPUs may multiply float32 matrices in TF32."""
    call(_table.SET_FLOAT32_MATMUL_PRECISION, precision)


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    dtype: _types.dtype | None = None,
    device: _types.Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform integers from [low, high). Also `randint(high, size)`."""
    bounds: Any = (
        (0, low, high) if size is None else (0, low, size) if high is None else (low, high, size)
    )
    result: Tensor = call(_table.RANDINT, *bounds, dtype, _types.placed(device), requires_grad)
    return result


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensord tensor."""
    return isinstance(obj, _tensor.Tensor)
