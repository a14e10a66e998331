"""Norms, attention, cross-entropy and recurrent layers, each with its backward op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from tensord.torch._lowerings.lowering import Lowering, Table, any_size, same, wide
from tensord.torch._script import Value, send


def _wanted(gradients: Sequence[Value], mask: Sequence[bool]) -> list[Value | None]:
    """The daemon does not compute the others, as they are released unread."""
    return [gradient if is_wanted else None for gradient, is_wanted in zip(gradients, mask)]


def _layer_norm_backward(
    grad: Value, x: Value, shape: Any, mean: Value, rstd: Value, weight: Any, bias: Any, mask: Any
) -> Any:
    return _wanted(grad.aten_layer_norm_backward(x, shape, mean, rstd, weight, results=3), mask)


def _rms_norm_model(x: Any, shape: Any, weight: Any, eps: Any) -> Any:
    torch.layer_norm(x, shape, weight)  # For its checks.
    rows = x.shape[: x.ndim - len(shape)] + (1,) * len(shape)
    return x.new_empty(x.shape), x.new_empty(
        rows, dtype=torch.promote_types(x.dtype, torch.float32)
    )


def _rms_norm_backward(
    grad: Value, x: Value, shape: Any, rstd: Value, weight: Any, mask: Any
) -> Any:
    return _wanted(grad.aten_rms_norm_backward(x, shape, rstd, weight, results=2), mask)


def _rms_norm_backward_model(
    grad: Any, x: Any, shape: Any, rstd: Any, weight: Any, mask: Any
) -> Any:
    return x.new_empty(x.shape), None if weight is None else torch.empty_like(weight)


def _group_norm(
    x: Value, weight: Any, bias: Any, count: int, channels: int, size: int, groups: int, eps: Any
) -> Any:
    return x.aten_group_norm(groups, weight, bias, eps, results=3)


def _group_norm_backward(
    grad: Value, x: Value, mean: Value, rstd: Value, weight: Any, *rest: Any
) -> Any:
    *_, groups, mask = rest
    return _wanted(grad.aten_group_norm_backward(x, groups, mean, rstd, weight, results=3), mask)


def _group_norm_backward_model(
    grad: Any, x: Any, mean: Any, rstd: Any, weight: Any, *rest: Any
) -> Any:
    by_channel = (x if weight is None else weight).new_empty(x.shape[1])
    return torch.empty_like(x), by_channel, by_channel


def _batch_norm(x: Value, weight: Any, bias: Any, mean: Any, var: Any, *settings: Any) -> Any:
    return x.aten_batch_norm(mean, var, weight, bias, *settings, results=3)


def _batch_norm_backward(grad: Value, x: Value, weight: Any, *rest: Any) -> Any:
    running_mean, running_var, mean, rstd, training, eps, mask = rest
    if not training:
        mean, rstd = running_mean, wide(running_var).add(eps).rsqrt()
    return _wanted(grad.aten_batch_norm_backward(x, mean, rstd, weight, training, results=3), mask)


def _dropout(x: Value, p: Any, train: bool | None) -> Any:
    return x.aten_dropout(0.0 if train is False else p, results=2)


def _attend_backward(grad: Value, output: Value, statistics: Value, *operands: Any) -> Any:
    *tensors, causal, scale = operands
    return grad.aten_attention_backward(*tensors, output, statistics, causal, scale, results=3)


def table() -> Table:
    return {
        "_softmax": any_size(
            lambda x, dim, widen: x.softmax(dim, torch.float32 if widen else None)
        ),
        "_log_softmax": any_size(
            lambda x, dim, widen: x.log_softmax(dim, torch.float32 if widen else None)
        ),
        "_softmax_backward_data": any_size(
            lambda grad, y, dim, dtype: grad.aten_softmax_backward(y, dim)
        ),
        "_log_softmax_backward_data": any_size(
            lambda grad, y, dim, dtype: grad.aten_log_softmax_backward(y, dim)
        ),
        "native_dropout": any_size(_dropout),
        "native_dropout_backward": any_size(same("aten_dropout_backward")),
        "native_layer_norm": any_size(same("aten_layer_norm", 3)),
        "native_layer_norm_backward": _layer_norm_backward,
        "_fused_rms_norm.default": any_size(same("aten_rms_norm", 2), infer=_rms_norm_model),
        "_fused_rms_norm_backward": Lowering(_rms_norm_backward, infer=_rms_norm_backward_model),
        "native_group_norm": _group_norm,
        "native_group_norm_backward": Lowering(
            _group_norm_backward, infer=_group_norm_backward_model
        ),
        "native_batch_norm _native_batch_norm_legit.default": _batch_norm,
        "native_batch_norm_backward": _batch_norm_backward,
        "tensord::attention": any_size(lambda *args: send("aten_attention", *args, results=2)[0]),
        "tensord::attention_forward": same("aten_attention", 2),
        "tensord::cross_entropy": same("aten_cross_entropy", 2),
        "tensord::cross_entropy_backward": any_size(same("aten_cross_entropy_backward")),
        "tensord::attention_backward": any_size(_attend_backward),
        "tensord::lstm_layer": any_size(same("lstm_layer", 2)),
        "tensord::lstm_layer_backward": same("aten_lstm_layer_backward", 7),
        "tensord::gru_layer": any_size(same("gru_layer")),
        "tensord::gru_layer_backward": same("aten_gru_layer_backward", 6),
    }
