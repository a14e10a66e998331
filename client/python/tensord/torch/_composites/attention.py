"""Sends attention to the daemon whole. PyTorch would otherwise store all the scores."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch._composites import custom_ops

_OPERANDS = "Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float? scale"


def _output(query: Any, key: Any, value: Any, *settings: Any) -> Any:
    """In the order in which models go on to merge the heads."""
    *batch, heads, length, _ = query.shape
    return query.new_empty(*batch, length, heads, value.shape[-1]).transpose(-3, -2)


def _results(query: Any, *rest: Any) -> tuple[Any, Any]:
    wide = torch.promote_types(query.dtype, torch.float32)
    return _output(query, *rest), query.new_empty(*query.shape[:-1], 2, dtype=wide)


# Heads of the query may share those of the key and the value. The first op is for inference.
_attention = custom_ops.define(f"attention({_OPERANDS}) -> Tensor", _output)
_attention_forward = custom_ops.define(
    f"attention_forward({_OPERANDS}) -> (Tensor, Tensor)", _results
)
_attention_backward = custom_ops.define(
    f"attention_backward(Tensor grad, Tensor output, Tensor statistics, {_OPERANDS})"
    " -> (Tensor, Tensor, Tensor)",
    lambda grad, output, statistics, *inputs: tuple(map(torch.empty_like, inputs[:3])),
)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, Any]) -> None:
    ctx.save_for_backward(*output, *inputs[:4])
    ctx.mark_non_differentiable(output[1])
    ctx.settings = inputs[4:]


def _backward(ctx: Any, grad: Any, _: Any) -> tuple[Any, ...]:
    output, statistics, *inputs, mask = ctx.saved_tensors
    causal, scale = ctx.settings

    def steps(query: Any, key: Any, value: Any) -> Any:
        return _in_steps(query, key, value, mask, 0.0, causal, scale=scale, enable_gqa=True)

    if torch.is_grad_enabled():
        gradients = custom_ops.differentiate(steps, inputs, grad)
    else:
        gradients = _attention_backward(grad, output, statistics, *inputs, mask, causal, scale)
    return *gradients, None, None, None


torch.library.register_autograd(
    _attention_forward, _backward, setup_context=_keep, lib=custom_ops.library
)


def _in_steps(query: Any, key: Any, value: Any, mask: Any, *settings: Any, **options: Any) -> Any:
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(~mask, -torch.inf)
    return torch.ops.aten._scaled_dot_product_attention_math(
        query, key, value, mask, *settings, **options
    )[0]


def _choose(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Dropout, a mask that learns, and whatever is odd or wrong, take PyTorch's own steps."""
    queries, keys, values = query.shape, key.shape, value.shape
    is_plain = (
        dropout_p == 0
        and len(queries) == len(keys) >= 3
        and query.dtype == key.dtype == value.dtype
        and queries[:-3] == keys[:-3]
        and keys[:-1] == values[:-1]
        and queries[-1] == keys[-1]
        and (enable_gqa or queries[-3] == keys[-3])
        and (attn_mask is None or not (is_causal or attn_mask.requires_grad))
        and custom_ops.can_run_whole()
    )
    if not is_plain:
        options = {"scale": scale, "enable_gqa": enable_gqa}
        return _in_steps(query, key, value, attn_mask, dropout_p, is_causal, **options)
    operands = query, key, value, attn_mask, is_causal, scale
    if custom_ops.is_recorded(query, key, value):
        return _attention_forward(*operands)[0]
    return _attention(*operands)


DIFFERENTIATED = {"scaled_dot_product_attention": _choose}
