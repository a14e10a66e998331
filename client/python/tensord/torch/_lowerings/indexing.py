"""Ops that pick, place and join elements."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from tensord.torch._lowerings.lowering import Lowering, Table, any_size, same, wide
from tensord.torch._script import Value, filled, send

MAX_JOINED = 1024  # More tensors than this are joined in several commands.

_SAME = """bucketize.Tensor flip index_add index_copy index_fill index_select isin.Tensor_Tensor
masked_scatter searchsorted.Tensor take tril triu"""
_MASKS = (torch.bool, torch.uint8)


def _spread(indices: list[Value | None]) -> tuple[list[Value], list[int]]:
    """ATen's indices, as the daemon's: those that are there, and the dimension of each."""
    present, dims, dim = [], [], 0
    for index in indices:
        is_mask = index is not None and index.dtype in _MASKS
        if index is not None:
            present.append(index.to(None, torch.bool) if is_mask else index)
            dims.append(dim)
        dim += len(index.shape) if index is not None and is_mask else 1
    return present, dims


def _put(op: str, x: Value, indices: Any, values: Value, accumulate: bool = False, *_: Any) -> Any:
    present, dims = _spread(indices)
    return send(op, x, present, values, accumulate, dims=dims)


def _upload_indices(op: Any, x: Any, indices: list[Any], *rest: Any) -> Any:
    if x.is_cpu:
        raise RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        )
    if not any(index is not None and index.is_cpu and index.ndim for index in indices):
        return NotImplemented
    return op(x, [index if index is None else index.to(x.device) for index in indices], *rest)


def _resolve_masks(op: Any, x: Any, indices: list[Any]) -> Any:
    """The shape of the result depends on a mask's values, so each mask costs a round trip."""
    if x.is_cpu or not any(index is not None and index.dtype in _MASKS for index in indices):
        return _upload_indices(op, x, indices)
    integers: list[Any] = []
    for index in indices:
        if index is None or index.dtype not in _MASKS:
            integers.append(index)
        elif index.shape != x.shape[len(integers) :][: index.ndim]:
            raise IndexError(
                f"The shape of the mask {list(index.shape)} does not match the shape of the "
                f"indexed tensor {list(x.shape)} at index {len(integers)}"
            )
        else:
            integers += index.nonzero().unbind(1)
    return op(x, integers)


def _gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Any:
    return None if 0 in index.shape else x.gather(dim, index)


def _scatter(op: str, x: Value, dim: int, index: Value, *args: Any, **named: Any) -> Any:
    """PyTorch lets an empty index have any rank."""
    return x if 0 in index.shape else send(op, x, dim, index, *args, **named)


def _joined(tensors: list[Value]) -> list[Value]:
    """A tensor of shape (0,) may be joined to any other."""
    return [x for x in tensors if x.shape != (0,)]


def _cat(tensors: list[Value], dim: int = 0) -> Any:
    return send("cat", _joined(tensors), dim) if _joined(tensors) else tensors[0]


def _cat_sizes(tensors: list[Value], dim: int = 0) -> dict[int, list[Any]]:
    joined = _joined(tensors)
    return {dim % len(joined[0].shape): [x.shape[dim] for x in joined]} if joined else {}


def _cat_in_parts(op: Any, tensors: list[Any], dim: int = 0) -> Any:
    if len(tensors) <= MAX_JOINED:
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, {x.dtype for x in tensors})
    starts = range(0, len(tensors), MAX_JOINED)
    return op([op([x.to(dtype) for x in tensors[i : i + MAX_JOINED]], dim) for i in starts], dim)


def _unique(op: str, x: Value, dim: int | None) -> Any:
    """The inverse and the counts cost nothing if they are dropped."""
    return send(op, x, results=3, return_inverse=True, return_counts=True, dim=dim)


def _repeat_indices(repeats: Value, output_size: int | None = None) -> Any:
    indices = repeats.ones_like().cumsum(0, dtype=repeats.dtype).sub(1)
    return indices.repeat_interleave(repeats, output_size=output_size)


def _embedding_backward(
    grad: Value, indices: Value, rows: int, padding: int, scales_by_frequency: bool
) -> Any:
    places, terms = (
        indices.flatten(),
        wide(grad).reshape((math.prod(indices.shape), grad.shape[-1])),
    )
    if padding >= 0:
        terms = terms.masked_fill(places.eq(padding).unsqueeze(1), 0)
    if scales_by_frequency:
        counts = filled(indices, (rows,)).index_add(0, places, places.ones_like())
        terms = terms.div(counts.index_select(0, places).unsqueeze(1))
    dtype = torch.promote_types(grad.dtype, torch.float32)
    return filled(grad, (rows, grad.shape[-1]), dtype=dtype).index_add(0, places, terms)


def table() -> Table:
    waits = functools.partial(Lowering, waits=True)
    return {
        **{name: any_size(same(name.partition(".")[0])) for name in _SAME.split()},
        **{
            name + suffix: any_size(functools.partial(_scatter, name + suffix))
            for name in ("scatter", "scatter_add", "scatter_reduce")
            for suffix in ("", "_")
        },
        "cat": any_size(_cat, sums=_cat_sizes, detour=_cat_in_parts),
        "constant_pad_nd": lambda x, pad, value=0: x.pad(pad, "constant", value),
        "embedding": any_size(lambda weight, indices, *options: indices.embedding(weight)),
        "embedding_dense_backward": _embedding_backward,
        "gather": any_size(_gather),
        "index.Tensor": any_size(
            lambda x, indices: x.index(*_spread(indices)), detour=_resolve_masks
        ),
        "index_put": any_size(functools.partial(_put, "index_put"), detour=_upload_indices),
        "index_put_ _index_put_impl_": any_size(
            functools.partial(_put, "index_put_"), detour=_upload_indices
        ),
        "repeat": same("repeat"),
        "roll": any_size(lambda x, shifts, dims=(): x.roll(shifts, dims or None)),
        **{name: waits(same(name)) for name in ("bincount", "masked_select", "nonzero")},
        "repeat_interleave.Tensor": waits(_repeat_indices),
        "_unique2": waits(lambda x, *flags: _unique("unique", x, None)),
        "unique_dim": waits(lambda x, dim, *flags: _unique("unique", x, dim)),
        "unique_consecutive": waits(
            lambda x, inverse=False, counts=False, dim=None: _unique("unique_consecutive", x, dim)
        ),
        "unique_dim_consecutive": waits(
            lambda x, dim, *flags: _unique("unique_consecutive", x, dim)
        ),
        "tensord::nms": waits(same("nms")),
    }
