"""Mixed precision: products in 16 bits, and what needs the range in 32."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tensord._base import types
from tensord._base.autocast_lists import NARROWED, PROMOTED, WIDENED
from tensord._base.op import Op
from tensord._base.types import DTYPES
from tensord._core.grad_state import mode
from tensord._core.tensor_base import is_tensor

_ALL = NARROWED | WIDENED | PROMOTED


def cast_arguments(op: Op, args: tuple[Any, ...]) -> tuple[Any, ...]:
    if op.name not in _ALL:
        return args
    if op.name in PROMOTED and not any(getattr(x, "dtype", 0) is DTYPES["float32"] for x in args):
        return args
    dtypes = dict(mode.autocast)

    def cast(x: Any) -> Any:
        if isinstance(x, (list, tuple)):
            return [cast(item) for item in x]
        if not is_tensor(x) or x.device.type not in dtypes:
            return x
        wanted = dtypes[x.device.type] if op.name in NARROWED else DTYPES["float32"]
        return x.to(wanted) if x.is_floating_point() and x.itemsize < 8 else x

    return tuple(map(cast, args))


@contextlib.contextmanager
def autocast(
    device_type: str, dtype: types.dtype | None = None, enabled: bool = True
) -> Iterator[None]:
    """Casts this thread's operands on a kind of device. Use it as a context or as a decorator.

    Products and convolutions get `dtype`, which is float16 on "cuda" and bfloat16 on "cpu" by
    default. Sums, norms, softmax and losses get float32. float64 is left as it is.
    """
    if device_type not in ("cpu", "cuda"):
        raise RuntimeError(f"autocast: device_type must be 'cpu' or 'cuda', not {device_type!r}")
    dtype = dtype or DTYPES["float16" if device_type == "cuda" else "bfloat16"]
    if not dtype.is_floating_point or dtype.itemsize != 2:
        raise TypeError(f"autocast: dtype must be float16 or bfloat16, not {dtype}")
    outer = mode.autocast
    others = tuple(pair for pair in outer if pair[0] != device_type)
    mode.autocast = (*others, (device_type, dtype)) if enabled else others
    try:
        yield
    finally:
        mode.autocast = outer
