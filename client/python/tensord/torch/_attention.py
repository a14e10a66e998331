"""Sends attention to the daemon whole. PyTorch would otherwise store all the scores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tensord.torch._remote import Value, gradients, send

_SETTINGS = "Tensor? mask, bool causal, float? scale, bool grouped"


def _result(query: Any, key: Any, value: Any, *settings: Any) -> Any:
    """In the order in which models go on to merge the heads."""
    *batch, heads, length, _ = query.shape
    return query.new_empty(*batch, length, heads, value.shape[-1]).transpose(-3, -2)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.settings = inputs[4:]


def _backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
    if torch.is_grad_enabled():  # A second derivative needs this one on the tape.
        *inputs, mask = ctx.saved_tensors
        inputs = [x.view_as(x) for x in inputs]  # One tensor may be all three.
        causal, scale, grouped = ctx.settings
        output = _in_steps(*inputs, mask, 0.0, causal, scale=scale, enable_gqa=grouped)
        found = iter(
            torch.autograd.grad(
                output, [x for x in inputs if x.requires_grad], grad, create_graph=True
            )
        )
        return *[next(found) if x.requires_grad else None for x in inputs], *[None] * 4
    return *torch.ops.tensord.attention_backward(grad, *ctx.saved_tensors, *ctx.settings), *[
        None
    ] * 4


def define() -> Any:
    library = torch.library.Library("tensord", "DEF")
    library.define(f"attention(Tensor query, Tensor key, Tensor value, {_SETTINGS}) -> Tensor")
    library.define(
        f"attention_backward(Tensor grad, Tensor query, Tensor key, Tensor value, {_SETTINGS})"
        " -> (Tensor, Tensor, Tensor)"
    )
    library.impl("attention", _result, "Meta")
    library.impl(
        "attention_backward", lambda grad, *inputs: tuple(map(torch.empty_like, inputs[:3])), "Meta"
    )
    torch.library.register_autograd(
        "tensord::attention", _backward, setup_context=_keep, lib=library
    )
    return library


def _attend(
    q: Value, k: Value, v: Value, mask: Any, causal: bool, scale: Any, grouped: bool
) -> Any:
    return send("scaled_dot_product_attention", q, k, v, mask, 0.0, causal, scale, grouped)


def lowerings() -> dict[Any, Callable[..., Any]]:
    def backward(grad: Value, q: Value, k: Value, v: Value, *settings: Any) -> list[Value]:
        return gradients(lambda *inputs: _attend(*inputs, *settings), [q, k, v], grad)

    return {
        torch.ops.tensord.attention.default: _attend,
        torch.ops.tensord.attention_backward.default: backward,
    }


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
    is_plain = (
        dropout_p == 0
        and query.ndim == key.ndim == value.ndim >= 3
        and query.dtype == key.dtype == value.dtype
        and query.shape[:-3] == key.shape[:-3]
        and key.shape[:-1] == value.shape[:-1]
        and query.shape[-1] == key.shape[-1]
        and (enable_gqa or query.shape[-3] == key.shape[-3])
        and (attn_mask is None or not (is_causal or attn_mask.requires_grad))
    )
    if is_plain:
        return torch.ops.tensord.attention(
            query, key, value, attn_mask, is_causal, scale, enable_gqa
        )
    return _in_steps(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )


def route(aten: Any) -> None:
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        aten.impl("scaled_dot_product_attention", _choose, key)
