"""Reductions and scans."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensord as td
from tensord.array_api._array import Array, Axes

# fmt: off
__all__ = [
    "all", "any", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]
# fmt: on


def reduce(
    function: Callable[..., td.Tensor], x: td.Tensor, axis: Axes, keepdims: bool, **options: Any
) -> Array:
    if axis == ():  # To the daemon, as to PyTorch, no dimensions would mean all.
        x, axis, keepdims = x.unsqueeze(0), 0, False
    return Array(function(x, dim=axis, keepdim=keepdims, **options))


def _total_type(x: Array, dtype: td.dtype | None) -> td.dtype | None:
    return td.uint64 if dtype is None and x.dtype._kind == 1 and not x.dtype.is_signed else dtype


def sum(
    x: Array, /, *, axis: Axes = None, dtype: td.dtype | None = None, keepdims: bool = False
) -> Array:
    return reduce(td.sum, x._t, axis, keepdims, dtype=_total_type(x, dtype))


def prod(
    x: Array, /, *, axis: Axes = None, dtype: td.dtype | None = None, keepdims: bool = False
) -> Array:
    return reduce(td.prod, x._t, axis, keepdims, dtype=_total_type(x, dtype))


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.amax, x._t, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.amin, x._t, axis, keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.mean, x._t, axis, keepdims)


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return reduce(td.var, x._t, axis, keepdims, correction=correction)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return reduce(td.std, x._t, axis, keepdims, correction=correction)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.all, x._t.bool(), axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.any, x._t.bool(), axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce(td.sum, x._t.bool(), axis, keepdims)


def _scan(
    function: Callable[..., td.Tensor],
    x: Array,
    axis: int | None,
    dtype: td.dtype | None,
    initial: int | None,
) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError("an array that is not a vector needs an axis")
    result = function(td.atleast_1d(x._t), axis or 0, dtype=_total_type(x, dtype))
    if initial is not None:
        result = td.nn.functional.pad(result.movedim(axis or 0, -1), (1, 0), value=initial).movedim(
            -1, axis or 0
        )
    return Array(result)


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: td.dtype | None = None,
    include_initial: bool = False,
) -> Array:
    return _scan(td.cumsum, x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: td.dtype | None = None,
    include_initial: bool = False,
) -> Array:
    return _scan(td.cumprod, x, axis, dtype, 1 if include_initial else None)


def diff(
    x: Array,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    return Array(
        td.cat([part._t for part in (prepend, x, append) if part is not None], axis).diff(n, axis)
    )
