"""Functions that rearrange or pick elements."""

from __future__ import annotations

from collections.abc import Sequence

import tensord as td
from tensord.array_api._array import Array, Axes, promoted

# fmt: off
__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip",
    "moveaxis", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack", "take",
    "take_along_axis", "tile", "unstack",
]
# fmt: on


def _listed(axis: int | Sequence[int]) -> Sequence[int]:
    return axis if isinstance(axis, Sequence) else (axis,)


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    return tuple(map(Array, td.broadcast_tensors(*(x._t for x in arrays))))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return tuple(td.broadcast_shapes(*shapes))
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def broadcast_to(x: Array, /, shape: Sequence[int]) -> Array:
    return Array(x._t.expand(shape))


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    tensors = promoted(*arrays)
    return Array(td.cat([x.flatten() for x in tensors]) if axis is None else td.cat(tensors, axis))


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    return Array(td.stack(promoted(*arrays), axis))


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(map(Array, x._t.unbind(axis)))


def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    places = range(x.ndim + len(_listed(axis)))
    added = {places[each] for each in _listed(axis)}
    if len(added) < len(_listed(axis)):
        raise IndexError(f"expand_dims: an axis is repeated in {axis}")
    return x[tuple(None if place in added else slice(None) for place in places)]


def squeeze(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    if any(x.shape[each] != 1 for each in _listed(axis)):
        raise ValueError(f"squeeze: shape {x.shape} does not have size 1 at {axis}")
    return Array(x._t.squeeze(axis))


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    return Array(x._t.flip(range(x.ndim) if axis is None else axis))


def moveaxis(
    x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /
) -> Array:
    return Array(x._t.movedim(source, destination))


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    return Array(x._t.permute(axes))


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    return Array(
        x._t.repeat_interleave(repeats._t if isinstance(repeats, Array) else repeats, axis)
    )


def reshape(x: Array, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    result = (x._t.clone() if copy else x._t).reshape(shape)
    if copy is False and result.data_ptr() != x._t.data_ptr():
        raise ValueError(f"reshape: shape {shape} needs a copy")
    return Array(result)


def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Array:
    if axis == ():
        return +x
    return Array(
        x._t.roll(
            (shift,) * len(axis) if isinstance(shift, int) and isinstance(axis, tuple) else shift,
            axis,
        )
    )


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    return Array(x._t.tile(repetitions))


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    if axis is None and x.ndim != 1:
        raise ValueError("take: an array that is not a vector needs an axis")
    return x[(slice(None),) * range(x.ndim)[axis or 0] + (indices,)]


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    return Array(x._t.take_along_dim(indices._t, axis))
