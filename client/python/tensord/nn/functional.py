"""Activations, layers and losses as functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tensord import linalg
from tensord._base import types
from tensord._core.dispatch import call
from tensord._generated import ops
from tensord._generated.ops import (
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    batch_norm,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
    cross_entropy,
    ctc_loss,
    dequantize_weight,
    embedding,
    gelu,
    glu,
    grid_sample,
    group_norm,
    gru_layer,
    huber_loss,
    kl_div,
    l1_loss,
    layer_norm,
    linear,
    log_softmax,
    logsigmoid,
    lstm_layer,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    mse_loss,
    nll_loss,
    nms,
    pad,
    quantize_weight,
    quantized_linear,
    rms_norm,
    roi_align,
    scaled_dot_product_attention,
    sigmoid,
    smooth_l1_loss,
    softmax,
    softplus,
    tanh,
)
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord._wrappers.functions import one_hot

# fmt: off
__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "cross_entropy",
    "ctc_loss",
    "dequantize_weight",
    "dropout",
    "dropout2d",
    "elu",
    "embedding",
    "gelu",
    "glu",
    "grid_sample",
    "group_norm",
    "gru_layer",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "huber_loss",
    "interpolate",
    "kl_div",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "lstm_layer",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "mish",
    "mse_loss",
    "nll_loss",
    "nms",
    "normalize",
    "one_hot",
    "pad",
    "quantize_weight",
    "quantized_linear",
    "relu",
    "relu6",
    "rms_norm",
    "roi_align",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "tanh",
]
# fmt: on


def _apply(function: Callable[..., Tensor], input: Tensor, inplace: bool, *options: Any) -> Tensor:
    if not inplace:
        return function(input, *options)
    return input.copy_(function(input.clone() if input.requires_grad else input, *options))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """The larger of each element and zero."""
    return ops.relu_(input) if inplace else ops.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """The input, clamped between 0 and 6."""
    return hardtanh(input, 0.0, 6.0, inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """The input clamped, with no slope at the bounds."""
    return _apply(ops.hardtanh, input, inplace, min_val, max_val)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The input, scaled down where it is negative."""
    return _apply(ops.leaky_relu, input, inplace, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input if it is positive, or else alpha * expm1(input)."""
    return _apply(ops.elu, input, inplace, alpha)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """input * sigmoid(input)."""
    return _apply(ops.silu, input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * tanh(softplus(input))."""
    return _apply(ops.mish, input, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return _apply(ops.hardsigmoid, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * hardsigmoid(input)."""
    return _apply(ops.hardswish, input, inplace)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zeroes elements with probability p, and scales the rest up to keep the mean."""
    return _apply(ops.dropout, input, inplace and training, p, training)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Like `dropout`, for whole channels of (N, C, ...)."""
    mask = ops.dropout(input.new_ones(*input.shape[:2], *[1] * (input.ndim - 2)), p, training)
    return input.mul_(mask) if inplace else input * mask


def normalize(input: Tensor, p: float = 2.0, dim: types.Sizes = 1, eps: float = 1e-12) -> Tensor:
    """The input divided by its norm along a dimension."""
    return input / linalg.vector_norm(input, p, dim, True).clamp(min=eps)


def _each(value: Any, count: int) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [value] * count


def _convolution(op: Callable[..., Tensor], rank: int) -> Callable[..., Tensor]:
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: types.Sizes = 1,
        padding: types.Sizes | str = 0,
        dilation: types.Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """Cross-correlates with a bank of filters. `padding` may be "valid" or "same"."""
        if isinstance(padding, str):
            if padding not in ("valid", "same") or (
                padding == "same" and set(_each(stride, rank)) != {1}
            ):
                raise RuntimeError("padding must be numbers, 'valid' or, with stride 1, 'same'")
            steps = _each(dilation, rank)
            totals = [
                (size - 1) * step * (padding == "same")
                for size, step in zip(weight.shape[2:], steps * rank if len(steps) == 1 else steps)
            ]
            if any(total % 2 for total in totals):
                input = pad(input, [n for total in totals[::-1] for n in (0, total % 2)])
            padding = [total // 2 for total in totals]
        return op(input, weight, bias, stride, padding, dilation, groups)

    convolve.__name__ = convolve.__qualname__ = op.__name__
    return convolve


conv1d = _convolution(ops.conv1d, 1)
conv2d = _convolution(ops.conv2d, 2)
conv3d = _convolution(ops.conv3d, 3)


def _adaptive(op: Callable[..., Tensor], rank: int) -> Callable[..., Tensor]:
    def pool(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
        """Averages down, or up, to a size, in which None keeps a dimension as it is."""
        sizes = _each(output_size, rank)
        return op(input, [input.size(d - rank) if n is None else n for d, n in enumerate(sizes)])

    pool.__name__ = pool.__qualname__ = op.__name__
    return pool


adaptive_avg_pool1d = _adaptive(ops.adaptive_avg_pool1d, 1)
adaptive_avg_pool2d = _adaptive(ops.adaptive_avg_pool2d, 2)
adaptive_avg_pool3d = _adaptive(ops.adaptive_avg_pool3d, 3)

# For each mode that interpolates, the daemon's name for it and how many dimensions it is for.
_MODES = {
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
}


def interpolate(
    input: Tensor,
    size: types.Sizes | None = None,
    scale_factor: types.Number | Sequence[types.Number] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes all dimensions of (N, C, ...) but the first two, to a size or by a factor."""
    rank = input.ndim - 2
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: takes either size or scale_factor")
    if align_corners is not None and mode not in _MODES:
        raise ValueError(f"interpolate: mode {mode!r} takes no align_corners")
    method, wanted = _MODES.get(mode, (mode, rank))
    if (
        rank != wanted
        or not 1 <= rank <= 3
        or mode not in (*_MODES, "nearest", "nearest-exact", "area")
    ):
        raise NotImplementedError(f"interpolate: no mode {mode!r} for shape {tuple(input.shape)}")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(f"interpolate: mode {mode!r} takes no antialias")
    scales = _each(scale_factor, rank)
    if len(_each(scales if size is None else size, rank)) != rank:
        raise ValueError(f"interpolate: shape {tuple(input.shape)} needs {rank} sizes or factors")
    if size is None:
        size = [math.floor(n * scale) for n, scale in zip(input.shape[2:], scales)]
    if mode == "area":
        return (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[rank - 1](
            input, size
        )
    for dim, length in reversed(list(enumerate(_each(size, rank)))):
        scale = None if recompute_scale_factor else scales[dim]
        input = call(
            op_table.RESAMPLE, input, dim + 2, length, method, bool(align_corners), scale, antialias
        )
    return input
