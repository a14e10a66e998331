"""Basic indexing: integers, slices, None and the ellipsis. All of it yields views.

The client checks indices and clamps slices itself. The daemon then sees the position only as an
operand, so `x[i : i + 32]` has one signature for every `i`.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord import _table, _tensor, _transfer
from tensord._dispatch import call
from tensord._errors import OutOfRangeError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tensord._tensor import Tensor


def _at(view: Tensor, source: Tensor, dim: int, start: int) -> Tensor:
    view._offset = source._offset + start * source._spec.strides[dim]
    return view


def _slice(input: Tensor, dim: int, start: int, length: int, step: int = 1) -> Tensor:
    return _at(call(_table.SLICE, input, dim, start, length, step), input, dim, start)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at one index, without that dimension."""
    size, index = input.size(dim), operator.index(index)
    if not -size <= index < size:
        raise OutOfRangeError(
            f"index {index} is out of bounds for dimension {dim} with size {size}"
        )
    return _at(call(_table.SELECT, input, dim, index % size), input, dim, index % size)


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` adjacent indices of one dimension."""
    size, start = input.size(dim), operator.index(start)
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise OutOfRangeError(
            f"narrow: {length} elements from {start} do not lie in dimension {dim} with size {size}"
        )
    return _slice(input, dim, first, length)


def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Any view that lies within the storage."""
    offset = input._offset if storage_offset is None else storage_offset
    view: Tensor = call(_table.AS_STRIDED, input, size, stride, offset)
    view._offset = offset
    return view


def _is_advanced(index: Any) -> bool:
    if isinstance(index, (_tensor.Tensor, np.ndarray)):
        return index.ndim > 0 or "bool" in str(index.dtype)
    return isinstance(index, (bool, np.bool_, list, tuple, range))


def get_item(self: Tensor, key: Any) -> Tensor:
    indices = key if isinstance(key, tuple) else (key,)
    skipped = self.ndim - sum(index is not None and index is not ... for index in indices)
    if skipped < 0:
        raise IndexError(f"too many indices for a tensor of shape {tuple(self.shape)}")
    if sum(index is ... for index in indices) > 1:
        raise IndexError("an index can have only one ellipsis")
    view, dim = self, 0
    for index in indices:
        if isinstance(index, slice):
            size = view._spec.shape[dim]
            start, stop, step = index.indices(size)
            if step < 0:
                raise ValueError("the step of a slice must be greater than zero")
            if (start, stop, step) != (0, size, 1):
                view = _slice(view, dim, start, len(range(start, stop, step)), step)
            dim += 1
        elif index is None:
            view = view.unsqueeze(dim)
            dim += 1
        elif index is ...:
            dim += skipped
        elif type(index) is not int and _is_advanced(index):
            raise NotImplementedError(
                "indexing by tensors, masks and lists is not supported; "
                "use index_select, gather or masked_fill"
            )
        elif hasattr(index, "__index__"):
            view = select(view, dim, index)
        else:
            raise IndexError(f"a {type(index).__name__} is not an index")
    return self.view(self.shape) if view is self else view


def set_item(self: Tensor, key: Any, value: Any) -> None:
    view = get_item(self, key)
    if isinstance(value, (list, tuple, np.ndarray)):
        value = _transfer.create(self._spec.session, value, self.dtype, self.device)
    while isinstance(value, _tensor.Tensor) and value.ndim > view.ndim and value.shape[0] == 1:
        value = value.squeeze(0)
    view.copy_(value)
