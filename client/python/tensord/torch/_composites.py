"""Ops that PyTorch expects an accelerator to have, and has no decomposition of, in terms of others.

They are registered above autograd, which differentiates their steps.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F


def _gates(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm_cell(
    inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    gates = _gates(inputs, input_bias) + _gates(hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    a, b = _gates(inputs, input_bias).chunk(3, 1), _gates(hidden, hidden_bias).chunk(3, 1)
    candidate = (a[2] + (a[0] + b[0]).sigmoid() * b[2]).tanh()
    return candidate.lerp(state, (a[1] + b[1]).sigmoid()), candidate


def _embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    factors: Any = None,
    has_end: bool = False,
    padding: int = -1,
) -> Any:
    """The modes are sum, mean and max."""
    count = len(offsets) - has_end
    bags = (
        torch.searchsorted(offsets, torch.arange(len(indices), device=offsets.device), right=True)
        - 1
    )
    bags = bags.masked_fill(indices == padding, count)  # A spare bag takes what does not count.
    rows = F.embedding(indices, weight, scale_grad_by_freq=scale_by_frequency)
    rows = rows if factors is None else rows * factors[:, None]
    result = rows.new_zeros(count + 1, rows.shape[1]).scatter_reduce(
        0, bags[:, None].expand_as(rows), rows, ("sum", "mean", "amax")[mode], include_self=False
    )
    return result[:count], bags, bags.new_zeros(count), bags.new_zeros(count)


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
    """A mask is True, or not zero, where attention is barred. Type 1 has a row for each example."""
    q, k, v = (
        F.linear(x, w, b).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, w, b in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3))
    )
    allowed = None if mask is None else (mask[:, None, None] if mask_type == 1 else mask) == 0
    weights = None
    if need_weights:
        scores = q @ k.mT * (width // heads) ** -0.5
        weights = (scores if allowed is None else scores.where(allowed, -torch.inf)).softmax(-1)
    mixed = F.scaled_dot_product_attention(q, k, v, allowed) if weights is None else weights @ v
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


def _put(x: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).view(x.shape)


def _search_number(sequence: Any, number: Any, **options: Any) -> Any:
    return torch.searchsorted(sequence, torch.tensor(number, device=sequence.device), **options)


def _distances(a: Any, b: Any, p: float, mode: int | None) -> Any:
    return torch.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], p, dim=-1)


def _pair_distances(x: Any, p: float = 2.0) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1).to(x.device)
    return torch.linalg.vector_norm(x[first] - x[second], p, dim=-1)


_TABLE: dict[str, Callable[..., Any]] = {
    "_cdist_forward": _distances,
    "_embedding_bag": _embedding_bag,
    "_embedding_bag_forward_only": _embedding_bag,
    "_native_multi_head_attention": _multi_head_attention,
    # This keeps `TransformerEncoder` from making nested tensors.
    "_nested_tensor_from_mask_left_aligned": lambda tensor, mask: False,
    "_pdist_forward": _pair_distances,
    "_thnn_fused_gru_cell": _gru_cell,
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "put": _put,
    "searchsorted.Scalar": _search_number,
}


def register() -> Any:
    library = torch.library.Library("aten", "IMPL")
    for name, function in _TABLE.items():
        for key in ("PrivateUse1", "AutogradPrivateUse1"):
            library.impl(name, function, key)
    return library
