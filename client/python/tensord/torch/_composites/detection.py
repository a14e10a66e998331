"""torchvision's ops. It may be imported later or never, so these forward to ops of our own."""

from __future__ import annotations

from typing import Any

from tensord.torch._composites import custom_ops

_SETTINGS = "float scale, int samples, bool aligned"

_nms = custom_ops.define(
    "nms(Tensor boxes, Tensor scores, float threshold) -> Tensor",
    None,
)
_align = custom_ops.define(
    f"roi_align(Tensor input, Tensor boxes, int[] size, {_SETTINGS}) -> Tensor",
    lambda x, boxes, size, *settings: x.new_empty(len(boxes), x.shape[1], *size),
)
_align_backward = custom_ops.define(
    f"roi_align_backward(Tensor grad, Tensor boxes, int[] shape, {_SETTINGS}) -> Tensor",
    lambda grad, boxes, shape, *settings: grad.new_empty(shape),
)


def _roi_align(x: Any, boxes: Any, scale: float, height: int, width: int, *rest: Any) -> Any:
    return _align(x, boxes, (height, width), scale, *rest)


def _roi_align_backward(
    grad: Any, boxes: Any, scale: float, height: int, width: int, *rest: Any
) -> Any:
    return _align_backward(grad, boxes, rest[:4], scale, *rest[4:])


KERNELS = {
    "torchvision::nms": lambda *args: _nms(*args),
    "torchvision::roi_align": _roi_align,
    "torchvision::_roi_align_backward": _roi_align_backward,
}
