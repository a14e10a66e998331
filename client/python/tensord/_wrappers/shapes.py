"""The functions on shapes that choose among ops, or make a view of each of several tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._core.dispatch import as_tuple, call
from tensord._core.tensor_base import is_tensor
from tensord._generated import ops
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def view(
    self: Tensor, *items: Any, size: Sequence[int] | None = None, dtype: types.dtype | None = None
) -> Tensor:
    """A view with another shape, in which one size may be -1, or of the same bytes as another
    dtype."""
    if len(items) == 1 and isinstance(items[0], types.dtype):
        dtype = items[0]
    op = op_table.VIEW if dtype is None else op_table.VIEW_DTYPE
    result: Tensor = call(op, self, dtype or types.gathered(items, size))
    return result


def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return ops.flatten(ops.contiguous(input))


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views of one length, of which the last may be shorter, or of the given lengths."""
    op = (
        op_table.SPLIT_WITH_SIZES
        if isinstance(split_size_or_sections, Sequence)
        else op_table.SPLIT
    )
    return as_tuple(call(op, tensor, split_size_or_sections, dim))


def tensor_split(
    input: Tensor, indices_or_sections: int | Sequence[int] | Tensor, dim: int = 0
) -> tuple[Tensor, ...]:
    """So many views, whose lengths differ by one at most, or the views between some indices."""
    cuts: Any = indices_or_sections
    cuts = cuts.tolist() if is_tensor(cuts) else cuts
    if not isinstance(cuts, Sequence):
        return as_tuple(call(op_table.TENSOR_SPLIT, input, cuts, dim))
    spans = (range(input.size(dim))[a:b] for a, b in itertools.pairwise([0, *cuts, None]))
    return tuple(input.narrow(dim, span.start, len(span)) for span in spans)


def broadcast_shapes(*shapes: int | Sequence[int]) -> types.Size:
    """The shape that these broadcast to."""
    try:
        return types.Size(np.broadcast_shapes(*shapes))
    except ValueError as error:
        raise RuntimeError(f"broadcast_shapes: {error}") from None


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """A view of each, expanded to their common shape."""
    shape = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(tensor.expand(shape) for tensor in tensors)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str = "ij") -> tuple[Tensor, ...]:
    """Each vector, expanded along the others. With "xy", the first two dimensions are swapped."""
    vectors = types.gathered(tensors, None)
    if indexing not in ("ij", "xy") or any(vector.ndim > 1 for vector in vectors):
        raise RuntimeError("meshgrid: takes vectors, and 'ij' or 'xy' for indexing")
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = dims[:2][::-1]
    shapes = (
        [vector.numel() if d == own else 1 for d in range(len(dims))]
        for vector, own in zip(vectors, dims)
    )
    return broadcast_tensors(*(vector.reshape(shape) for vector, shape in zip(vectors, shapes)))


def _at_least(rank: int, tensors: tuple[Any, ...]) -> Any:
    results = []
    for tensor in types.gathered(tensors, None):
        while tensor.ndim < rank:
            tensor = tensor.unsqueeze(2 if tensor.ndim == 2 else 0)
        results.append(tensor)
    return results[0] if len(tensors) == 1 and is_tensor(tensors[0]) else tuple(results)


def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each with at least one dimension."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each with at least two dimensions."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each with at least three dimensions."""
    return _at_least(3, tensors)
