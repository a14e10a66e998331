"""The parts of `nn.SyncBatchNorm`, which PyTorch has only for CUDA. Channels are dimension 1."""

from __future__ import annotations

from typing import Any

import torch


def _wide(x: Any) -> Any:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _but_channels(x: Any) -> list[int]:
    return [0, *range(2, x.ndim)]


def _spread(per_channel: Any, x: Any) -> Any:
    return per_channel.view(-1, *[1] * (x.ndim - 2))


def _stats(x: Any, eps: float) -> Any:
    variance, mean = torch.var_mean(_wide(x), _but_channels(x), correction=0)
    return mean, (variance + eps).rsqrt()


def _gather_stats(
    x: Any,
    means: Any,
    inverse_deviations: Any,
    running_mean: Any,
    running_variance: Any,
    momentum: float,
    eps: float,
    counts: Any,
) -> Any:
    """The first dimension of each list is the rank."""
    total = _wide(counts).sum()
    shares = _wide(counts).view(-1, 1) / total
    mean = (shares * means).sum(0)
    variance = (shares * (inverse_deviations**-2 - eps + (means - mean).square())).sum(0)
    for running, new in (running_mean, mean), (running_variance, variance * total / (total - 1)):
        if running is not None:
            running.copy_(torch.lerp(running.to(new.dtype), new, momentum))
    return mean, (variance + eps).rsqrt()


def _normalize(x: Any, weight: Any, bias: Any, mean: Any, inverse: Any, eps: float) -> Any:
    y = (x - _spread(mean, x)) * _spread(inverse if weight is None else inverse * weight, x)
    return (y if bias is None else y + _spread(bias, x)).to(x.dtype)


def _backward_sums(grad: Any, x: Any, mean: Any, inverse: Any, weight: Any, *wanted: bool) -> Any:
    total = _wide(grad).sum(_but_channels(x))
    centred = (_wide(grad) * (x - _spread(mean, x))).sum(_but_channels(x))
    dtype = (mean if weight is None else weight).dtype
    return total, centred, (centred * inverse).to(dtype), total.to(dtype, copy=True)


def _backward(
    grad: Any, x: Any, mean: Any, inverse: Any, weight: Any, total: Any, centred: Any, counts: Any
) -> Any:
    count = counts.sum()
    along_x = (x - _spread(mean, x)) * _spread(inverse.square() * centred / count, x)
    scale = _spread(inverse if weight is None else inverse * weight, x)
    return ((grad - _spread(total / count, x) - along_x) * scale).to(x.dtype)


KERNELS = {
    "batch_norm_stats": _stats,
    "batch_norm_gather_stats_with_counts": _gather_stats,
    "batch_norm_elemt": _normalize,
    "batch_norm_backward_reduce": _backward_sums,
    "batch_norm_backward_elemt": _backward,
}
