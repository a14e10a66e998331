"""Distances between rows, which the daemon finds without holding all their differences."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch._composites import custom_ops
from tensord.torch._composites.precision import rounding_once


def _result(a: Any, b: Any, p: float) -> Any:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty(*batch, a.shape[-2], b.shape[-2])


_whole = custom_ops.define("distances(Tensor a, Tensor b, float p) -> Tensor", _result)
_whole_backward = custom_ops.define(
    "distances_backward(Tensor grad, Tensor a, Tensor b, float p) -> (Tensor, Tensor)",
    lambda grad, a, b, p: (torch.empty_like(a), torch.empty_like(b)),
)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.p = inputs[2]


def _backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
    if not torch.is_grad_enabled():
        return *_whole_backward(grad, *ctx.saved_tensors, ctx.p), None
    return *custom_ops.differentiate(lambda *x: _in_steps(*x, ctx.p), ctx.saved_tensors, grad), None


torch.library.register_autograd(_whole, _backward, setup_context=_keep, lib=custom_ops.library)


@rounding_once
def _in_steps(a: Any, b: Any, p: float) -> Any:
    return torch.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], p, dim=-1)


def _distances(a: Any, b: Any, p: float, mode: int | None = None) -> Any:
    is_plain = a.dtype == b.dtype and a.is_floating_point() and a.numel() > 0 and b.numel() > 0
    return (_whole if is_plain and custom_ops.can_run_whole() else _in_steps)(a, b, p)


def _pair_distances(x: Any, p: float = 2.0) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1).to(x.device)
    return _distances(x, x, p)[first, second]


DIFFERENTIATED = {"_cdist_forward": _distances, "_pdist_forward": _pair_distances}
