"""Runs NumPy's functions in the daemon when they are given tensors.

They keep NumPy's parameters and result dtypes, and return tensors. Most are the Array API's
function of the same meaning. One that has no counterpart is refused, and never downloads unasked.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import tensord as td
from tensord import array_api as xp
from tensord._base import types
from tensord._core import dispatch
from tensord._core.tensor_base import TensorBase, is_tensor
from tensord._interop import ndarrays
from tensord._numpy_api.functions import FUNCTIONS

if TYPE_CHECKING:
    from tensord._tensor import Tensor

# NumPy's names, where the Array API's or tensord's differ.
_UFUNCS = dict(
    pair.split("=")
    for pair in """absolute=abs fabs=abs arccos=acos arccosh=acosh arcsin=asin
    arcsinh=asinh arctan=atan arctan2=atan2 arctanh=atanh conjugate=conj
    invert=bitwise_invert left_shift=bitwise_left_shift right_shift=bitwise_right_shift
    power=pow rint=round radians=deg2rad degrees=rad2deg""".split()
)
_REDUCTIONS: dict[str, Any] = {
    "add": np.sum,
    "multiply": np.prod,
    "maximum": np.max,
    "minimum": np.min,
    "logical_and": np.all,
    "logical_or": np.any,
}
_SCANS: dict[str, Any] = {"add": np.cumsum, "multiply": np.cumprod}


def _refuse(name: str) -> TypeError:
    return TypeError(
        f"numpy.{name} cannot run in the daemon; to download the tensor, pass numpy.asarray(tensor)"
    )


def _finish(result: Any, out: Tensor | None) -> Any:
    """Turns the Array API's arrays back into tensors."""
    if out is not None:
        if not is_tensor(out):
            raise TypeError(
                "a result from the daemon cannot go into a NumPy array; use a tensor as out"
            )
        return dispatch.store(_finish(result, None), out)
    if isinstance(result, (list, tuple)):
        items = [_finish(item, None) for item in result]
        return type(result)(*items) if hasattr(result, "_fields") else type(result)(items)
    return getattr(result, "_t", result)


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    (out,) = options.pop("out", (None,))
    if whole := {"reduce": _REDUCTIONS, "accumulate": _SCANS}.get(method, {}).get(name):
        return _finish(whole(*inputs, **{"axis": 0, **options}), out)
    own = _UFUNCS.get(name, name)
    dtype = options.pop("dtype", None)
    if (
        method not in ("__call__", "outer")
        or options
        or ufunc.nout > 1
        or not (hasattr(xp, own) or hasattr(td, own))
    ):
        raise _refuse(" with ".join([f"{name}.{method}".removesuffix(".__call__"), *options]))

    # A NumPy scalar adapts like a number, so that `scalar * tensor` is `tensor * scalar`.
    operands = [x.item() if isinstance(x, np.generic) else x for x in inputs]
    operands = [
        x if isinstance(x, (TensorBase, types.Number)) else ndarrays.beside(self, x)
        for x in operands
    ]
    if method == "outer":
        operands[0] = operands[0][(..., *[None] * operands[1].ndim)]
    if all(x.dtype._in_numpy for x in operands if is_tensor(x)):
        given = (
            np.dtype(x.dtype._name)
            if is_tensor(x)
            else np.dtype(bool)
            if isinstance(x, bool)
            else type(x)
            for x in operands
        )
        chosen = ufunc.resolve_dtypes(
            (*given, None), signature=(*[None] * ufunc.nin, dtype and np.dtype(dtype))
        )
        dtypes = [types.DTYPES[each.name] for each in chosen]
        operands = [
            x.to(to) if is_tensor(x) else self.new_full((), x, dtype=to)
            for x, to in zip(operands, dtypes)
        ]
    if hasattr(xp, own):
        return _finish(
            getattr(xp, own)(*(xp.asarray(x) if is_tensor(x) else x for x in operands)),
            out,
        )
    return _finish(getattr(td, own)(*operands), out)


@functools.cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def array_function(self: Tensor, function: Any, args: Any, options: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    own = FUNCTIONS.get(name)
    if own is None:
        raise _refuse(name)

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            value = ndarrays.beside(self, value)
        if isinstance(value, (list, tuple)):
            return type(value)(map(convert, value))
        if isinstance(value, np.dtype) or (
            isinstance(value, type) and np.dtype(value).name in types.DTYPES
        ):
            return types.DTYPES[np.dtype(value).name]
        return xp.asarray(value) if is_tensor(value) else value

    options = dict(options)
    out = options.pop("out", None)
    if isinstance(options.get("dtype"), str):
        options["dtype"] = np.dtype(options["dtype"])
    try:
        bound = _signature(own).bind(
            *convert(args), **{key: convert(value) for key, value in options.items()}
        )
    except TypeError as error:
        raise TypeError(f"numpy.{name} in the daemon: {error}") from None
    return _finish(own(*bound.args, **bound.kwargs), out)
