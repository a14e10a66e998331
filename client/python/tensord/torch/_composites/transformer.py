"""The ops behind the inference fast paths of PyTorch's transformer layers."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from tensord.torch._device import NAME


def _multi_head_attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average: bool = True,
    mask_type: int | None = None,
) -> Any:
    """A mask is added to the scores, or is True where they are barred. Type 1 has a row for each
    example."""
    q, k, v = (
        F.linear(x, w, b).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, w, b in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3))
    )
    if mask is not None:
        mask = mask[:, None, None] if mask_type == 1 else mask
        mask = q.new_zeros(()).where(~mask, -torch.inf) if mask.dtype == torch.bool else mask.to(q)
    weights = None
    if need_weights:
        scores = q @ k.mT * (width // heads) ** -0.5
        weights = (scores if mask is None else scores + mask).softmax(-1)
    mixed = F.scaled_dot_product_attention(q, k, v, mask) if weights is None else weights @ v
    output = F.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)
    return output, weights.mean(1) if weights is not None and average else weights


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    projections, (gelu, norm_first, eps), norms, dense = (
        rest[:4],
        rest[4:7],
        rest[7:11],
        rest[11:15],
    )
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        return _multi_head_attention(
            y, y, y, width, heads, *projections, mask, False, False, mask_type
        )[0]  # type: ignore[call-arg]

    def feed(y: Any) -> Any:
        return F.linear((F.gelu if gelu else F.relu)(F.linear(y, *dense[:2])), *dense[2:])

    for block, scales in ((attend, norms[:2]), (feed, norms[2:])):
        if norm_first:
            x = x + block(F.layer_norm(x, (width,), *scales, eps))
        else:
            x = F.layer_norm(x + block(x), (width,), *scales, eps)
    return x


def avoid_nested_tensors() -> None:
    """An encoder makes a nested tensor if its mask passes a check, which on this device none does.
    So that check must not be skipped."""

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not getattr(self, "mask_check", True) and next(self.parameters()).device.type == NAME:
            self.mask_check = True
        return torch.nn.Module.__call__(self, *args, **kwargs)

    torch.nn.TransformerEncoder.__call__ = call


DIFFERENTIATED = {
    "_native_multi_head_attention": _multi_head_attention,
    "_nested_tensor_from_mask_left_aligned": lambda tensor, mask: False,
    "_transformer_encoder_layer_fwd": _encoder_layer,
}
