"""Functions on dtypes, and what the namespace says of itself."""

from __future__ import annotations

from typing import Any

import tensord as td
from tensord._base import types
from tensord._base.promotion import complex_of
from tensord.array_api._array import Array

# fmt: off
__all__ = [
    "__array_namespace_info__", "astype", "can_cast", "finfo", "iinfo", "isdtype",
]
# fmt: on

Kind = td.dtype | str

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_STANDARD = {n: d for n, d in types.DTYPES.items() if not d.is_floating_point or d.itemsize >= 4}


def _dtype(of: Array | td.dtype) -> td.dtype:
    return of.dtype if isinstance(of, Array) else of


def astype(
    x: Array, dtype: td.dtype, /, *, copy: bool = True, device: td.device | str | None = None
) -> Array:
    result = x._t.to(device, dtype, copy=copy)
    return x if result is x._t else Array(result)


def can_cast(from_: Array | td.dtype, to: td.dtype, /) -> bool:
    """Whether promotion within a kind leads from the one to the other."""
    source = _dtype(from_)
    lossy = source is td.uint64 and to is td.int64
    return (
        min(source._kind, 2) == min(to._kind, 2)
        and td.promote_types(source, to) is to
        and not lossy
    )


def finfo(type: Array | td.dtype, /) -> td.finfo:
    return td.finfo(_dtype(type))


def iinfo(type: Array | td.dtype, /) -> td.iinfo:
    return td.iinfo(_dtype(type))


def isdtype(dtype: td.dtype, kind: Kind | tuple[Kind, ...]) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, td.dtype):
        return dtype is kind
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is not a kind of dtype")
    return ("f" if dtype.is_floating_point else dtype._name[0]) in _KINDS[kind]


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> td.device:
        return td.device(types.full_name(td.get_default_device()))

    def devices(self) -> tuple[td.device, ...]:
        return td.device("cpu"), *(td.device("cuda", i) for i in range(td.cuda.device_count()))

    def default_dtypes(self, *, device: td.device | None = None) -> dict[str, td.dtype]:
        real = td.get_default_dtype()
        return {
            "real floating": real,
            "complex floating": complex_of(real),
            "integral": td.int64,
            "indexing": td.int64,
        }

    def dtypes(
        self, *, device: td.device | None = None, kind: Kind | tuple[Kind, ...] | None = None
    ) -> dict[str, td.dtype]:
        return {
            name: dtype for name, dtype in _STANDARD.items() if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> Info:
    return Info()
