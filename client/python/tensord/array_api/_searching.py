"""Searching, sorting and sets."""

from __future__ import annotations

from typing import NamedTuple

import tensord as td
from tensord.array_api._array import Array, Scalar, promoted

# fmt: off
__all__ = [
    "argmax", "argmin", "argsort", "isin", "nonzero", "searchsorted", "sort", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "where",
]
# fmt: on


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _ordered(x: Array) -> td.Tensor:
    return x._t.byte() if x.dtype is td.bool else x._t


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return Array(_ordered(x).argmax(axis, keepdims))


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return Array(_ordered(x).argmin(axis, keepdims))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    if x.ndim == 0:
        raise ValueError("nonzero: a 0-d array has no indices")
    return tuple(map(Array, x._t.nonzero(as_tuple=True)))


def searchsorted(
    x1: Array, x2: Array | float, /, *, side: str = "left", sorter: Array | None = None
) -> Array:
    sequence, values = promoted(x1, x2)
    return Array(
        td.searchsorted(sequence, values, side=side, sorter=None if sorter is None else sorter._t)
    )


def where(condition: Array, x1: Array | Scalar, x2: Array | Scalar, /) -> Array:
    choices = promoted(x1, x2) if isinstance(x1, Array) or isinstance(x2, Array) else (x1, x2)
    return Array(td.where(condition._t.bool(), *choices))


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return Array(x._t.argsort(axis, descending))


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return Array(x._t.sort(axis, descending).values)


def isin(x1: Array | int, x2: Array | int, /, *, invert: bool = False) -> Array:
    elements, tests = promoted(x1, x2)
    return Array(td.isin(elements, tests, invert=invert))


def unique_all(x: Array, /) -> UniqueAll:
    values, inverse, counts = x._t.unique(return_inverse=True, return_counts=True)
    places = td.arange(x.size, device=x.device)
    firsts = counts.scatter_reduce(0, inverse.flatten(), places, "amin", include_self=False)
    return UniqueAll(*map(Array, (values, firsts, inverse, counts)))


def unique_counts(x: Array, /) -> UniqueCounts:
    return UniqueCounts(*map(Array, x._t.unique(return_counts=True)))


def unique_inverse(x: Array, /) -> UniqueInverse:
    return UniqueInverse(*map(Array, x._t.unique(return_inverse=True)))


def unique_values(x: Array, /) -> Array:
    return Array(x._t.unique())
