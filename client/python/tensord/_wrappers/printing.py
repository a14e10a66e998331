"""Writes a tensor as text. Of a large one, only the edges are fetched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensord._base import types
from tensord._base.promotion import complex_of
from tensord._core import transfer
from tensord._core.grad_state import mode

if TYPE_CHECKING:
    from tensord._tensor import Tensor

THRESHOLD = 1000
EDGE = 3
PREFIX = "tensor("


def _edges(tensor: Tensor) -> NDArray[Any]:
    """The tensor with the middle of each long dimension cut out, but for enough to be elided."""
    kept = EDGE + 1
    shape: list[int] = []
    sizes: list[int] = []
    strides: list[int] = []
    for size, stride in zip(tensor.shape, tensor.stride()):
        long = size > 2 * kept
        shape.append(2 * kept if long else size)
        sizes += (2, kept) if long else (size,)
        strides += ((size - kept) * stride, stride) if long else (stride,)
    return transfer.download(tensor.detach().as_strided(sizes, strides)).reshape(shape)


def describe(tensor: Tensor) -> str:
    if mode.transforms:
        return f"{PREFIX}<traced>, size={tuple(tensor.shape)}, dtype={tensor.dtype})"
    large = tensor.numel() > THRESHOLD
    text = np.array2string(
        _edges(tensor) if large else transfer.download(tensor),
        max_line_width=80,
        precision=4,
        separator=", ",
        prefix=PREFIX,
        threshold=0 if large else THRESHOLD,
        edgeitems=EDGE,
        floatmode="maxprec_equal",
    )
    notes = [text]
    if tensor.numel() == 0 and tensor.ndim > 1:
        notes.append(f"size={tuple(tensor.shape)}")
    if tensor.device.type != "cpu":
        notes.append(f"device='{tensor.device}'")
    evident = (types.DTYPES["int64"], types.DTYPES["bool"], complex_of(types.Defaults.dtype))
    if tensor.dtype is not types.Defaults.dtype and not (
        tensor.numel() and tensor.dtype in evident
    ):
        notes.append(f"dtype={tensor.dtype}")
    if tensor.requires_grad:
        notes.append("requires_grad=True")
    return f"{PREFIX}{', '.join(notes)})"
