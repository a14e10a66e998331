"""Layers that are too rare to have an op in the daemon."""

from __future__ import annotations

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch._decomp import decomposition_table

from tensord.torch._composites.precision import rounding_once

aten = torch.ops.aten


def _fractional_max_pool(x: Any, kernel: list[int], size: list[int], samples: Any) -> Any:
    """Pools one dimension at a time, from the last, so that the first maximum wins."""
    rank = len(kernel)
    values = x if x.ndim == rank + 2 else x[None]
    places = torch.arange(math.prod(x.shape[-rank:]), device=x.device).view(x.shape[-rank:])
    places = places.expand_as(values)
    for d in reversed(range(rank)):
        # In two dimensions, the first sample is the width's.
        sample = samples[: len(values), :, rank - 1 - d if rank == 2 else d, None]
        last = x.shape[d - rank] - kernel[d]
        if last < size[d] - 1:
            raise RuntimeError(
                f"fractional_max_pool{rank}d: {size} is too large for {list(x.shape)}"
            )
        step, counts = last / max(size[d] - 1, 1), torch.arange(size[d], device=x.device)
        starts = ((counts + sample) * step).long() - (sample * step).long()
        starts = starts.masked_fill(counts == size[d] - 1, last)
        picks = (starts[..., None] + torch.arange(kernel[d], device=x.device)).flatten(2)
        values, places = values.movedim(d + 2, -1), places.movedim(d + 2, -1)
        picks = picks.unflatten(2, (*[1] * (rank - 1), -1)).expand(*values.shape[:-1], -1)
        values, best = values.gather(-1, picks).unflatten(-1, (size[d], -1)).max(-1, True)
        places = places.gather(-1, picks).unflatten(-1, (size[d], -1)).gather(-1, best)
        values, places = values[..., 0].movedim(-1, d + 2), places[..., 0].movedim(-1, d + 2)
    shape = (*x.shape[:-rank], *size)
    return values.reshape(shape).contiguous(), places.reshape(shape).contiguous()


def _multilabel_margin_loss(x: Any, target: Any, reduction: int) -> Any:
    """The decomposition gives one example's loss a dimension that it should not have."""
    decomposition = decomposition_table[aten.multilabel_margin_loss_forward.default]
    loss, is_target = decomposition(x, target, reduction)
    return loss if x.ndim == 2 else loss.reshape(()), is_target


def _random_relu(
    x: Any,
    noise: Any,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Any = None,
) -> Any:
    if not training:
        return F.leaky_relu(x, (lower + upper) / 2)
    return x * noise.uniform_(lower, upper, generator=generator).masked_fill_(x > 0, 1)


def _weight_norm_backward(grad: Any, v: Any, g: Any, norms: Any, dim: int) -> Any:
    return aten._weight_norm_differentiable_backward(grad.contiguous(), v, g, norms, dim)


def _glu_jvp(output: Any, x: Any, tangent: Any, dim: int) -> Any:
    gate, (of_value, of_gate) = x.chunk(2, dim)[1].sigmoid(), tangent.chunk(2, dim)
    return of_value * gate + output * (1 - gate) * of_gate


def _assert(condition: Any, message: str = "Assertion is failed") -> None:
    if not condition:
        raise RuntimeError(message)


KERNELS = {
    "_assert_async": _assert,
    "_assert_async.msg": _assert,
    "_weight_norm_interface_backward": _weight_norm_backward,
    "fractional_max_pool2d": _fractional_max_pool,
    "fractional_max_pool3d": _fractional_max_pool,
    "glu_jvp": rounding_once(_glu_jvp),
    "hardshrink_backward": lambda grad, x, limit: grad.masked_fill(x.abs() <= limit, 0),
    "rrelu_with_noise": _random_relu,
    "rrelu_with_noise_": lambda x, *args: x.copy_(_random_relu(x, *args)),
}
DIFFERENTIATED = {
    # PyTorch decomposes these two, but not their backward ops.
    "multi_margin_loss": rounding_once(decomposition_table[aten.multi_margin_loss.default]),
    "multilabel_margin_loss_forward": rounding_once(_multilabel_margin_loss),
}
