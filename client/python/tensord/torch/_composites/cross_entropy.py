"""Sends cross-entropy to the daemon whole. PyTorch would otherwise store every log-probability, and
a gradient for each, which for a language model's vocabulary are the largest tensors of a step."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch._composites import custom_ops
from tensord.torch._device import NAME

_NONE, _MEAN = 0, 1  # Of at::Reduction.


def _results(logits: Any, target: Any, ignore_index: int) -> tuple[Any, Any]:
    rows, wide = logits.shape[0], torch.promote_types(logits.dtype, torch.float32)
    return logits.new_empty(rows, dtype=wide), logits.new_empty(rows, 2, dtype=wide)


_losses = custom_ops.define(
    "cross_entropy(Tensor logits, Tensor target, int ignore_index) -> (Tensor, Tensor)", _results
)
_losses_backward = custom_ops.define(
    "cross_entropy_backward(Tensor grad, Tensor logits, Tensor target, Tensor statistics,"
    " int ignore_index) -> Tensor",
    lambda grad, logits, *rest: logits.new_empty(logits.shape),
)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, Any]) -> None:
    ctx.save_for_backward(*inputs[:2], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.ignore_index = inputs[2]


def _backward(ctx: Any, grad: Any, _: Any) -> tuple[Any, ...]:
    logits, target, statistics = ctx.saved_tensors
    if not torch.is_grad_enabled():
        return _losses_backward(grad, logits, target, statistics, ctx.ignore_index), None, None

    def steps(logits: Any) -> Any:
        return _in_steps(logits.to(grad.dtype), target, None, _NONE, ctx.ignore_index, 0.0)

    return *custom_ops.differentiate(steps, [logits], grad), None, None


torch.library.register_autograd(_losses, _backward, setup_context=_keep, lib=custom_ops.library)


def _in_steps(*args: Any) -> Any:
    return torch.ops.aten.cross_entropy_loss.default.decompose(*args)


def _choose(
    logits: Any,
    target: Any,
    weight: Any = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Any:
    """Weights, smoothing, probabilities, and whatever is odd or wrong, take PyTorch's own steps."""
    is_plain = (
        logits.ndim == 2
        and logits.is_floating_point()
        and logits.shape[1] > 0
        and target.shape == logits.shape[:1]
        and target.dtype == torch.int64
        and target.device == logits.device
        and weight is None
        and label_smoothing == 0
        and custom_ops.can_run_whole()
    )
    if not is_plain:
        return _in_steps(logits, target, weight, reduction, ignore_index, label_smoothing)
    # PyTorch saves no logits, so a program may overwrite them before its backward pass.
    losses = _losses(
        logits.clone() if custom_ops.is_recorded(logits) else logits, target, ignore_index
    )[0]
    if reduction == _MEAN:
        losses = losses.sum() / (target != ignore_index).sum()
    elif reduction != _NONE:
        losses = losses.sum()
    return losses if torch.is_autocast_enabled(NAME) else losses.to(logits.dtype)


DIFFERENTIATED = {"cross_entropy_loss": _choose}
