"""Indexing. Integers, slices, None and the ellipsis give views; tensors, masks and lists, copies.

The client checks indices and clamps slices itself. The daemon then sees the position only as an
operand, so `x[i : i + 32]` has one signature for every `i`.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._base.errors import OutOfRangeError
from tensord._core import transfer
from tensord._core.dispatch import call
from tensord._core.grad_state import mode
from tensord._core.tensor_base import TensorBase, is_tensor
from tensord._schema import op_table

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tensord._tensor import Tensor


def _at(view: Tensor, source: Tensor, dim: int, start: int) -> Tensor:
    view._offset = max(source._offset + start * source._spec.strides[dim], 0)
    return view


def _slice(input: Tensor, dim: int, start: int, length: int, step: int = 1) -> Tensor:
    return _at(call(op_table.SLICE, input, dim, start, length, step), input, dim, start)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at one index, without that dimension."""
    size, index = input.size(dim), operator.index(index)
    if not -size <= index < size:
        raise OutOfRangeError(
            f"index {index} is out of bounds for dimension {dim} with size {size}"
        )
    return _at(call(op_table.SELECT, input, dim, index % size), input, dim, index % size)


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
    # In the signature, the offset gets a bad view refused at once. A program's inputs bring their
    # own.
    view: Tensor = call(
        op_table.AS_STRIDED, input, size, stride, storage_offset if mode.trace else offset
    )
    view._offset = offset
    return view


def _advanced(self: Tensor, index: Any) -> Any:
    """A list, an array or a bool as a tensor. Other indices stay as they are."""
    if not isinstance(index, (bool, np.bool_, list, tuple, range, np.ndarray)):
        return index
    array = np.asarray(index)
    if array.dtype.kind not in "biu" and (array.size or isinstance(index, np.ndarray)):
        raise IndexError(f"indices must be integers or bools, not {array.dtype}")
    if array.dtype.kind != "b" and array.ndim == 0:
        return int(array)
    dtype = types.DTYPES["bool" if array.dtype.kind == "b" else "int64"]
    return transfer.create(self._spec.session, array, dtype, self.device)


def _is_mask(index: Any) -> bool:
    return is_tensor(index) and index.dtype._kind == 0


def may_repeat(key: Any) -> bool:
    """Whether an index can choose an element twice."""
    indices = key if isinstance(key, tuple) else (key,)
    return any(
        isinstance(i, (list, tuple, np.ndarray, TensorBase)) and not _is_mask(i) for i in indices
    )


def _resolve(self: Tensor, key: Any) -> tuple[Tensor, list[Tensor], list[int]]:
    """Takes the view that the basic indices make. Returns that, the others, and their
    dimensions."""
    indices = [
        i if type(i) in (int, slice) else _advanced(self, i)
        for i in (key if isinstance(key, tuple) else (key,))
    ]
    skipped = self.ndim - sum(
        i.ndim if _is_mask(i) else i is not None and i is not ... for i in indices
    )
    if skipped < 0:
        raise IndexError(f"too many indices for a tensor of shape {tuple(self.shape)}")
    if sum(index is ... for index in indices) > 1:
        raise IndexError("an index can have only one ellipsis")
    view, dim = self, 0
    tensors: list[Tensor] = []
    dims: list[int] = []
    for index in indices:
        if isinstance(index, slice):
            size = view._spec.shape[dim]
            start, stop, step = index.indices(size)
            if (start, stop, step) != (0, size, 1):
                length = len(range(start, stop, step))
                view = _slice(view, dim, max(start, 0), length, max(min(step, 2**62), -(2**62)))
            dim += 1
        elif index is None:
            view = view.unsqueeze(dim)
            dim += 1
        elif index is ...:
            dim += skipped
        # A 0-d integer is read and gives a view, except where it has no one value to read.
        elif is_tensor(index) and (index.ndim or index.dtype._kind != 1 or mode.transforms):
            if index.ndim == 0 and index.dtype._kind != 1:
                view, index = view.unsqueeze(dim), index.unsqueeze(0)
            tensors.append(index)
            dims.append(dim)
            dim += index.ndim if _is_mask(index) else 1
        elif hasattr(index, "__index__"):
            view = select(view, dim, index)
        else:
            raise IndexError(f"a {type(index).__name__} is not an index")
    return view, tensors, dims


def get_item(self: Tensor, key: Any) -> Tensor:
    view, tensors, dims = _resolve(self, key)
    if tensors:
        view = call(op_table.INDEX, view, tensors, dims, ask=any(map(_is_mask, tensors)))
    return self.view(self.shape) if view is self else view


def set_item(self: Tensor, key: Any, value: Any) -> None:
    view, tensors, dims = _resolve(self, key)
    if isinstance(value, (list, tuple, np.ndarray)):
        value = transfer.create(self._spec.session, value, self.dtype, self.device)
    if tensors:
        call(op_table.INDEX_PUT_, view, tensors, value, False, dims)
        return
    while is_tensor(value) and value.ndim > view.ndim and value.shape[0] == 1:
        value = value.squeeze(0)
    view.copy_(value)
