"""NumPy's functions, with NumPy's parameters, in terms of the Array API."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensord as td
from tensord import array_api as xp
from tensord.array_api._array import Array


def _positional(function: Callable[..., Any], **renamed: str) -> Callable[..., Any]:
    """NumPy takes by position what the standard takes only by keyword, in the same order."""
    names = list(inspect.signature(function).parameters)
    fixed = function.__code__.co_posonlyargcount

    def call(*args: Any, **options: Any) -> Any:
        options = {renamed.get(name, name): value for name, value in options.items()}
        if unknown := options.keys() - names:
            raise TypeError(f"numpy.{function.__name__} has no {unknown.pop()}= in the daemon")
        return function(*args[:fixed], **dict(zip(names[fixed:], args[fixed:])), **options)

    return call


def _inexact(x: Array, dtype: Any = None) -> Array:
    return xp.astype(x, dtype or (x.dtype if x.dtype._kind > 1 else xp.float64), copy=False)


def _array(x: Any, like: Array) -> Array:
    return x if isinstance(x, Array) else Array(td.tensor(x, device=like.device))


def _common(*operands: Any) -> list[Any]:
    """Tensors of one dtype."""
    first = next(x for x in operands if isinstance(x, Array))
    arrays = [
        x if isinstance(x, (Array, int, float, complex)) else _array(x, first) for x in operands
    ]
    dtype = xp.result_type(*arrays)
    return [
        x._t.to(dtype) if isinstance(x, Array) else first._t.new_full((), x, dtype=dtype)
        for x in arrays
    ]


def _spread(function: Callable[..., Array]) -> Callable[..., Array]:
    def call(
        a: Array, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Array:
        return function(_inexact(a, dtype), axis=axis, correction=ddof, keepdims=keepdims)

    return call


def _scan(function: Callable[..., Array]) -> Callable[..., Array]:
    def call(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
        return function(xp.reshape(a, (-1,)) if axis is None else a, axis=axis or 0, dtype=dtype)

    return call


def _quantile(
    a: Array,
    q: Any,
    axis: int | None = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    scale: int = 1,
) -> Any:
    fractions = (
        q._t.double() if isinstance(q, Array) else a._t.new_tensor(q, dtype=td.float64)
    ) / scale
    return _inexact(a)._t.quantile(fractions, axis, keepdims, interpolation=method)


def _dot(a: Any, b: Any) -> Any:
    x, y = _common(a, b)
    return x * y if 0 in (x.ndim, y.ndim) else td.tensordot(x, y, ([-1], [-min(y.ndim, 2)]))


def _isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    x, y = _common(a, b)
    return x.isclose(y, rtol, atol, equal_nan)


def _unique(
    ar: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    values, *others = xp.unique_all(ar)
    asked = [
        x for x, wanted in zip(others, (return_index, return_inverse, return_counts)) if wanted
    ]
    return (values, *asked) if asked else values


def _take(a: Array, indices: Any, axis: int | None = None) -> Array:
    x = xp.reshape(a, (-1,)) if axis is None else a
    return x[(slice(None),) * range(x.ndim)[axis or 0] + (_array(indices, a),)]


def _split(
    ary: Array, indices_or_sections: Any, axis: int = 0, *, even: bool = False
) -> list[td.Tensor]:
    if even and isinstance(indices_or_sections, int) and ary.shape[axis] % indices_or_sections:
        raise ValueError("numpy.split: the array does not divide evenly")
    return list(ary._t.tensor_split(indices_or_sections, axis))


def _flat(x: Array, axis: int | None) -> Array:
    return xp.reshape(x, (-1,)) if axis is None else x


def _listed(value: Any) -> tuple[int, ...]:
    return tuple(value) if isinstance(value, (list, tuple)) else (value,)


_SAME = """any all argmax argmin max min sum prod count_nonzero broadcast_to expand_dims flip
moveaxis roll repeat stack tril triu real imag nonzero take_along_axis searchsorted tensordot
zeros_like ones_like empty_like full_like matrix_transpose unique_all unique_counts
unique_inverse unique_values"""

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _positional(getattr(xp, name)) for name in _SAME.split()},
    **{f"fft.{name}": _positional(getattr(xp.fft, name)) for name in xp.fft.__all__},
    **{
        f"linalg.{name}": _positional(getattr(xp.linalg, name), rcond="rtol")
        for name in xp.linalg.__all__
    },
    "fft.fft2": lambda a, s=None, axes=None, norm=None: td.fft.fft2(a._t, s, axes, norm),
    "fft.ifft2": lambda a, s=None, axes=None, norm=None: td.fft.ifft2(a._t, s, axes, norm),
    "linalg.norm": lambda x, ord=None, axis=None, keepdims=False: td.linalg.norm(
        _inexact(x)._t, ord, axis, keepdims
    ),
    "amax": _positional(xp.max),
    "amin": _positional(xp.min),
    "mean": lambda a, axis=None, dtype=None, *, keepdims=False: xp.mean(
        _inexact(a, dtype), axis=axis, keepdims=keepdims
    ),
    "var": _spread(xp.var),
    "std": _spread(xp.std),
    "nansum": lambda a, axis=None, *, keepdims=False: a._t.nansum(axis, keepdims),
    "nanmean": lambda a, axis=None, *, keepdims=False: _inexact(a)._t.nanmean(axis, keepdims),
    "median": lambda a, axis=None, *, keepdims=False: _quantile(a, 0.5, axis, keepdims=keepdims),
    "quantile": _quantile,
    "percentile": functools.partial(_quantile, scale=100),
    "cumsum": _scan(xp.cumulative_sum),
    "cumprod": _scan(xp.cumulative_prod),
    "diff": lambda a, n=1, axis=-1: xp.diff(a, axis=axis, n=n),
    "sort": lambda a, axis=-1, kind=None, *, stable=None: xp.sort(_flat(a, axis), axis=axis or 0),
    "argsort": lambda a, axis=-1, kind=None, *, stable=None: xp.argsort(
        _flat(a, axis), axis=axis or 0
    ),
    "unique": _unique,
    "isin": lambda element, test_elements, *, invert=False: xp.isin(
        element, _array(test_elements, element), invert=invert
    ),
    "bincount": lambda x, weights=None, minlength=0: x._t.bincount(
        None if weights is None else weights._t.double(), minlength
    ),
    "argwhere": lambda a: a._t.argwhere(),
    "where": lambda condition, *choices: td.where(
        condition._t.bool(), *(x._t if isinstance(x, Array) else x for x in choices)
    ),
    "take": _take,
    "clip": lambda a, a_min=None, a_max=None: a._t.clamp(
        *(getattr(x, "_t", x) for x in (a_min, a_max))
    ),
    "round": lambda a, decimals=0: a._t.round(decimals=decimals),
    "around": lambda a, decimals=0: a._t.round(decimals=decimals),
    "nan_to_num": lambda x, *, nan=0.0, posinf=None, neginf=None: x._t.nan_to_num(
        nan, posinf, neginf
    ),
    "angle": lambda z: _inexact(z)._t.angle(),
    "isclose": _isclose,
    "allclose": lambda *args, **options: bool(_isclose(*args, **options).all()),
    "array_equal": lambda a1, a2: td.equal(*_common(a1, a2)),
    "dot": _dot,
    "vdot": lambda a, b: td.vdot(*(x.flatten() for x in _common(a, b))),
    "outer": lambda a, b: td.outer(*(x.flatten() for x in _common(a, b))),
    "inner": lambda a, b: td.inner(*_common(a, b)),
    "kron": lambda a, b: td.kron(*_common(a, b)),
    "einsum": lambda subscripts, *operands, optimize=False: td.einsum(
        subscripts, *_common(*operands)
    ),
    "trace": lambda a, offset=0, axis1=0, axis2=1: a._t.diagonal(offset, axis1, axis2).sum(-1),
    "diagonal": lambda a, offset=0, axis1=0, axis2=1: a._t.diagonal(offset, axis1, axis2),
    "diag": lambda v, k=0: v._t.diag(k),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "copy": lambda a: a._t.clone(),
    "reshape": lambda a, shape: a._t.reshape(shape),
    "ravel": lambda a: a._t.ravel(),
    "squeeze": lambda a, axis=None: a._t.squeeze() if axis is None else xp.squeeze(a, axis),
    "transpose": lambda a, axes=None: a._t.T if axes is None else a._t.permute(axes),
    "swapaxes": lambda a, axis1, axis2: a._t.transpose(axis1, axis2),
    "tile": lambda A, reps: xp.tile(A, _listed(reps)),
    "concatenate": lambda arrays, axis=0: xp.concat(arrays, axis=axis),
    "hstack": lambda tup: td.hstack(_common(*tup)),
    "vstack": lambda tup: td.vstack(_common(*tup)),
    "column_stack": lambda tup: td.column_stack(_common(*tup)),
    "split": functools.partial(_split, even=True),
    "array_split": _split,
    "broadcast_arrays": xp.broadcast_arrays,
    "meshgrid": xp.meshgrid,
}
