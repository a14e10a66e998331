"""Gradient clipping. Neither function waits, so both can be jitted."""

from __future__ import annotations

from collections.abc import Iterable

from tensord import linalg
from tensord._generated import ops
from tensord._tensor import Tensor

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _grads(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [grad.detach() for p in listed if (grad := p.grad) is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0
) -> Tensor:
    """Scales the gradients down together to a norm of `max_norm`. Returns the norm that they
    had."""
    grads = _grads(parameters)
    if not grads:
        return ops.zeros(())
    norms = [linalg.vector_norm(grad, float(norm_type)).to(grads[0].device) for grad in grads]
    total = linalg.vector_norm(ops.stack(norms), float(norm_type))
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
    for grad in grads:
        grad.mul_(factor.to(grad.device))
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clamps each element of the gradients."""
    for grad in _grads(parameters):
        grad.clamp_(-clip_value, clip_value)
