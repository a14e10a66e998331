"""Weights of 8 or 4 bits, for a model's linear layers."""

from __future__ import annotations

import collections
import fnmatch
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import nn

from tensord.torch._composites import custom_ops
from tensord.torch._device import NAME

_Model = TypeVar("_Model")


def _width(packed: Any) -> Any:
    return packed.shape[-1] * (2 if packed.dtype == torch.uint8 else 1)


def _quantized(weight: Any, bits: int, group_size: int) -> tuple[Any, Any]:
    *rows, width = weight.shape
    packed = weight.new_empty(
        *rows, width * bits // 8, dtype=torch.int8 if bits == 8 else torch.uint8
    )
    return packed, weight.new_empty(*rows, width // group_size)


_quantize = custom_ops.define(
    "quantize_weight(Tensor weight, int bits, int group_size) -> (Tensor, Tensor)", _quantized
)
_dequantize = custom_ops.define(
    "dequantize_weight(Tensor packed, Tensor scales) -> Tensor",
    lambda packed, scales: scales.new_empty(*packed.shape[:-1], _width(packed)),
)
_linear = custom_ops.define(
    "quantized_linear(Tensor input, Tensor packed, Tensor scales, Tensor? bias) -> Tensor",
    lambda x, packed, scales, bias: x.new_empty(*x.shape[:-1], packed.shape[0]),
)
_linear_backward = custom_ops.define(
    "quantized_linear_backward(Tensor grad, Tensor packed, Tensor scales) -> Tensor",
    lambda grad, packed, scales: grad.new_empty(*grad.shape[:-1], _width(packed)),
)


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """Saves the weights as they are stored, and nothing else."""

    @staticmethod
    def forward(ctx: Any, x: Any, packed: Any, scales: Any, bias: Any) -> Any:
        ctx.save_for_backward(packed, scales)
        return _linear(x, packed, scales, bias)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        by_input = by_bias = None
        if ctx.needs_input_grad[0] and torch.is_grad_enabled():
            by_input = grad @ _dequantize(*ctx.saved_tensors).to(grad.dtype)
        elif ctx.needs_input_grad[0]:
            by_input = _linear_backward(grad, *ctx.saved_tensors)
        if ctx.needs_input_grad[3]:
            by_bias = grad.reshape(-1, grad.shape[-1]).sum(0)
        return by_input, None, None, by_bias


class _Quantized(nn.Module):  # type: ignore[misc]
    """Its `weight` is int8, or pairs of 4 bits in uint8, and `scales` has one for each group.

    In a state dict the groups have a dimension of their own. So the integers cannot be loaded by
    mistake as a layer's floats, nor the other way round.
    """

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._save_to_state_dict(destination, prefix, *rest)
        destination[f"{prefix}weight"] = self.weight.view(*self.scales.shape, -1)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        *_, errors = rest
        if (given := state.get(key := f"{prefix}weight")) is not None:
            shape = self.weight.view(*self.scales.shape, -1).shape
            if (given.dtype, given.shape) != (self.weight.dtype, shape):
                errors.append(
                    f"{key} is quantized to {self.weight.dtype} of shape {list(shape)}, and the"
                    f" state dict has {given.dtype} of shape {list(given.shape)}; load floats"
                    " before quantizing, and quantized weights after it, with the same arguments"
                )
                return
            state[key] = given.flatten(1)
        super()._load_from_state_dict(state, prefix, *rest)


class QuantizedLinear(_Quantized, nn.Linear):  # type: ignore[misc]
    """Gradients pass through it to its input and its bias."""

    def forward(self, input: Any) -> Any:
        x = input.to(torch.get_autocast_dtype(NAME)) if torch.is_autocast_enabled(NAME) else input
        if not custom_ops.can_run_whole():
            return nn.functional.linear(
                x, _dequantize(self.weight, self.scales).to(x.dtype), self.bias
            )
        linear = _Linear.apply if custom_ops.is_recorded(x, self.bias) else _linear
        return linear(x, self.weight, self.scales, self.bias)


class QuantizedEmbedding(_Quantized, nn.Embedding):  # type: ignore[misc]
    """One that is tied to a QuantizedLinear."""

    def forward(self, input: Any) -> Any:
        rows = (nn.functional.embedding(input, x) for x in (self.weight, self.scales))
        return _dequantize(*rows)


def _is_transposed(layer: Any) -> bool:
    """transformers' Conv1D is a linear layer that stores its weight the other way round."""
    return type(layer).__name__ == "Conv1D" and layer.weight.ndim == 2


def _can_quantize(users: list[Any]) -> bool:
    """A subclass may use its weight in any way, so only these very classes are changed."""
    embeddings = [x for x in users if type(x) is nn.Embedding and x.max_norm is None]
    linears = [x for x in users if type(x) is nn.Linear]
    is_plain = bool(linears) and len(linears + embeddings) == len(users)
    return is_plain or all(map(_is_transposed, users))


def _choose(model: Any, group_size: int, skip: list[str]) -> list[list[Any]]:
    """For each weight to quantize, the layers that share it."""
    layers = list(model.named_modules(remove_duplicate=False))
    for pattern in skip:
        if not fnmatch.filter([name for name, _ in layers], pattern):
            raise ValueError(
                f"quantize: no layer has a name like {pattern!r}, which is to be skipped"
            )
    users: dict[Any, dict[str, Any]] = collections.defaultdict(dict)
    for name, layer in layers:
        for parameter in layer.parameters(recurse=False):
            users[parameter][name] = layer

    chosen, uneven = [], []
    for weight, named in users.items():
        sharers = list(dict.fromkeys(named.values()))
        is_skipped = any(fnmatch.filter(named, pattern) for pattern in skip)
        if is_skipped or not _can_quantize(sharers) or weight is not sharers[0].weight:
            continue
        name = next(iter(named)) or "the model"
        if weight.device.type != NAME:
            raise ValueError(
                f"quantize: {name} is on {weight.device}; call model.to({NAME!r}) first"
            )
        if not weight.is_floating_point() or weight.itemsize == 1:
            raise TypeError(f"quantize: {name} is {weight.dtype}, not a float of 16 bits or more")
        width = weight.shape[0 if _is_transposed(sharers[0]) else 1]
        if width > 0 and width % group_size == 0:
            chosen.append(sharers)
        else:
            uneven.append(f"{name} ({width})")
    cause = f"group_size {group_size} does not divide the input features of {', '.join(uneven[:5])}"
    cause += f" and {len(uneven) - 5} more" * (len(uneven) > 5)
    if not chosen:
        raise ValueError(f"quantize: {cause if uneven else 'no linear layer is left to quantize'}")
    if uneven:
        warnings.warn(f"quantize: {cause}, so those stay as they are", stacklevel=3)
    return chosen


def quantize(
    model: _Model, bits: int = 8, *, group_size: int = 32, skip: Iterable[str] = ()
) -> _Model:
    """Rounds the weights of a model's linear layers to 8 or 4 bits, in place, and returns it.

    The model must be on the device. Each `group_size` weights of a row share a scale. Those weights
    no longer learn, but gradients pass through them. An embedding that is tied to such a layer is
    quantized with it. `skip` has names of layers to leave alone, such as "lm_head" or "*.q_proj".
    """
    module: Any = model
    if not isinstance(module, nn.Module):
        raise TypeError(f"quantize: takes a torch.nn.Module, not {type(model).__name__}")
    if type(bits) is not int or bits not in (8, 4):
        raise ValueError(f"quantize: bits must be 8 or 4, not {bits!r}")
    if type(group_size) is not int or group_size < 1 or group_size * bits % 8:
        raise ValueError(
            "quantize: group_size must be a positive integer, and even for 4 bits,"
            f" not {group_size!r}"
        )
    for layers in _choose(module, group_size, [skip] if isinstance(skip, str) else list(skip)):
        weight = layers[0].weight.detach()
        packed, scales = _quantize(
            weight.t() if _is_transposed(layers[0]) else weight, bits, group_size
        )
        shared = nn.Parameter(packed, requires_grad=False)
        for layer in layers:
            is_embedding = isinstance(layer, nn.Embedding)
            layer.__class__ = QuantizedEmbedding if is_embedding else QuantizedLinear
            layer.weight = shared
            # Savers refuse shared tensors that a model does not declare, so each has its own.
            layer.register_buffer("scales", scales if layer is layers[0] else scales.clone())
            if not is_embedding:
                layer.out_features, layer.in_features = packed.shape[0], _width(packed)
    for layer in module.modules():
        if isinstance(layer, nn.TransformerEncoderLayer):
            layer.activation_relu_or_gelu = 0  # Its fast path would read the weights itself.
    return model
