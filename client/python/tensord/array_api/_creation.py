"""Functions that make arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensord as td
from tensord.array_api._array import Array, Scalar, number

# fmt: off
__all__ = [
    "arange", "asarray", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]
# fmt: on

Shape = int | Sequence[int]
DType = td.dtype | None
Device = td.device | str | None


def _plain(obj: Any) -> Any:
    """Nested lists with any 0-d arrays in them as tensors."""
    if isinstance(obj, (list, tuple)) and obj and isinstance(obj[0], (list, tuple, Array)):
        return [_plain(item) for item in obj]
    return obj._t if isinstance(obj, Array) else obj


def asarray(
    obj: Any, /, *, dtype: DType = None, device: Device = None, copy: bool | None = None
) -> Array:
    data = _plain(obj)
    if isinstance(data, td.Tensor):
        result = data.to(device, dtype, copy=bool(copy))
    else:
        result = (td.tensor if copy else td.as_tensor)(data, dtype=dtype, device=device)
    if copy is False and result is not data:
        raise ValueError("asarray: this needs a copy")
    return Array(result)


def from_dlpack(x: Any, /, *, device: Device = None, copy: bool | None = None) -> Array:
    return Array(td.from_dlpack(_plain(x), device=device, copy=copy))


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType = None,
    device: Device = None,
) -> Array:
    if stop is None:
        start, stop = 0, start
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        # The bounds may be beyond int64, though the count is not.
        steps = td.arange(len(range(start, stop, step)), device=device)
        if dtype is not None and dtype._kind > 1:
            return Array((steps.double() * float(step) + float(start)).to(dtype))
        by, first = ((n + 2**63) % 2**64 - 2**63 for n in (step, start))
        return Array((steps * by + first).to(dtype))
    stop = start if (stop - start) * step < 0 else stop
    return Array(td.arange(float(start), float(stop), float(step), dtype=dtype, device=device))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType = None,
    device: Device = None,
    endpoint: bool = True,
) -> Array:
    ends = (number(start, td.float64), number(stop, td.float64))
    return Array(td.linspace(*ends, num + (not endpoint), dtype=dtype, device=device)[:num])


def full(shape: Shape, fill_value: Scalar, *, dtype: DType = None, device: Device = None) -> Array:
    return Array(td.full(shape, number(fill_value, dtype or td.int64), dtype=dtype, device=device))


def full_like(
    x: Array, /, fill_value: Scalar, *, dtype: DType = None, device: Device = None
) -> Array:
    return full(x.shape, fill_value, dtype=dtype or x.dtype, device=device or x.device)


def zeros(shape: Shape, *, dtype: DType = None, device: Device = None) -> Array:
    return Array(td.zeros(shape, dtype=dtype, device=device))


def ones(shape: Shape, *, dtype: DType = None, device: Device = None) -> Array:
    return Array(td.ones(shape, dtype=dtype, device=device))


def zeros_like(x: Array, /, *, dtype: DType = None, device: Device = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType = None, device: Device = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType = None,
    device: Device = None,
) -> Array:
    result = td.zeros(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype, device=device)
    result.diagonal(k).fill_(1)
    return Array(result)


def meshgrid(*arrays: Array, indexing: str = "xy") -> tuple[Array, ...]:
    return tuple(
        Array(grid.contiguous()) for grid in td.meshgrid([x._t for x in arrays], indexing=indexing)
    )


def tril(x: Array, /, *, k: int = 0) -> Array:
    return Array(x._t.tril(k))


def triu(x: Array, /, *, k: int = 0) -> Array:
    return Array(x._t.triu(k))
