"""The lowerings of layers. ATen has an op for each backward pass, and the daemon's autograd is
that."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from tensord.torch._remote import Value, gradients, send

aten = torch.ops.aten
Lowering = Callable[..., Any]


def _backward_of(forward: Lowering) -> Lowering:
    """For an op that takes a gradient, and then the arguments of its forward op."""
    return lambda grad, x, *args, **kwargs: gradients(
        lambda leaf: forward(leaf, *args, **kwargs), [x], grad
    )[0]


def _stand_in(grad: Value, shape: Sequence[int]) -> Any:
    """An input of a linear op, whose values the derivative never reads."""
    return grad.sum().zeros_like().expand(shape)


def _convolve(rank: int, x: Value, w: Value, bias: Any, *settings: Any) -> Any:
    stride, padding, dilation, transposed, extra, groups = settings
    if transposed:
        return send(f"conv_transpose{rank}d", x, w, bias, stride, padding, extra, groups, dilation)
    return send(f"conv{rank}d", x, w, bias, stride, padding, dilation, groups)


def _convolve_backward(grad: Value, x: Value, w: Value, bias_sizes: Any, *rest: Any) -> Any:
    *settings, wanted = rest
    rank = len(w.shape) - 2

    def convolve(input: Value, weight: Value) -> Any:
        return _convolve(rank, input, weight, None, *settings)

    return (
        gradients(lambda leaf: convolve(leaf, w), [x], grad)[0] if wanted[0] else None,
        gradients(lambda leaf: convolve(x, leaf), [w], grad)[0] if wanted[1] else None,
        grad.sum((0, *range(2, rank + 2))) if wanted[2] else None,
    )


def _moments(x: Value, dims: Sequence[int], eps: float) -> tuple[Value, Value]:
    """Nothing reads these but PyTorch's own higher derivatives, so inference never computes
    them."""
    wide = x if x.dtype.itemsize > 2 else x.to(None, torch.float32)
    variance, mean = wide.var_mean(dims, False, results=2)
    return mean, variance.add(eps).rsqrt()


def _layer_norm(x: Value, shape: list[int], weight: Any, bias: Any, eps: float) -> Any:
    return x.layer_norm(shape, weight, bias, eps), *_moments(x, range(-len(shape), 0), eps)


def _standardized_backward(
    grad: Any, x: Any, mean: Any, scale: Any, dims: Sequence[int]
) -> tuple[Value, Value]:
    """Returns the standardized input, and the input's gradient given that of the standardized."""
    unit = x.sub(mean).mul(scale)
    slope = grad.sub(grad.mean(dims, True)).sub(unit.mul(grad.mul(unit).mean(dims, True)))
    return unit, slope.mul(scale)


def _layer_norm_backward(
    grad: Value,
    x: Value,
    shape: Any,
    mean: Value,
    scale: Value,
    weight: Any,
    bias: Any,
    wanted: Any,
) -> Any:
    rows = range(len(x.shape) - len(shape))
    unit, slope = _standardized_backward(
        grad if weight is None else grad.mul(weight), x, mean, scale, range(-len(shape), 0)
    )
    terms = grad.mul(unit), grad
    return slope, *[
        (term.sum(rows) if rows else term) if want else None
        for term, want in zip(terms, wanted[1:])
    ]


def _batch_norm(
    x: Value,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    y = x.batch_norm(mean, var, weight, bias, training, momentum, eps)
    if training:
        return y, *_moments(x, (0, *range(2, len(x.shape))), eps)
    return y, mean, var.add(eps).rsqrt()


def _batch_norm_backward(
    grad: Value,
    x: Value,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    mean: Any,
    scale: Any,
    training: bool,
    eps: float,
    wanted: Any,
) -> Any:
    dims, channels = (0, *range(2, len(x.shape))), (-1, *[1] * (len(x.shape) - 2))
    if not training:
        mean, scale = running_mean, running_var.add(eps).rsqrt()
    scale = scale.reshape(channels)
    unit, slope = _standardized_backward(grad, x, mean.reshape(channels), scale, dims)
    slope = slope if training else grad.mul(scale)
    slope = slope if weight is None else slope.mul(weight.reshape(channels))
    return slope, *[
        term.sum(dims) if want else None for term, want in zip((grad.mul(unit), grad), wanted[1:])
    ]


def _group_norm(
    x: Value, weight: Any, bias: Any, count: int, channels: int, size: int, groups: int, eps: float
) -> Any:
    grouped = x.reshape((count, groups, channels // groups * size))
    grouped.dtype = x.dtype
    return x.group_norm(groups, weight, bias, eps), *_moments(grouped, (2,), eps)


def _dropout(x: Value, p: float, train: bool | None) -> Any:
    p = 0.0 if train is False else p
    kept = x.rand_like(dtype=torch.float32).ge(p)
    return x.mul(kept).mul(1 / (1 - p) if p < 1 else 0), kept


def _max_pool_backward(rank: int, grad: Value, x: Value, *settings: Any) -> Any:
    zeros, places = x.zeros_like().flatten(-rank), settings[-1].flatten(-rank)
    return zeros.scatter_add(-1, places, grad.flatten(-rank))


def _resample(mode: str, x: Value, size: Sequence[int], *settings: Any) -> Any:
    align, *scales = settings if mode in ("linear", "cubic") else (False, *settings)
    for dim, length in reversed(list(enumerate(size))):
        x = x.resample(dim + 2, length, mode, align, scales[dim] if dim < len(scales) else None)
    return x


def _resample_backward(mode: str, grad: Value, size: Any, input_size: Any, *settings: Any) -> Any:
    return _backward_of(functools.partial(_resample, mode))(
        grad, _stand_in(grad, input_size), size, *settings
    )


def _spatial() -> Iterator[tuple[str, Lowering]]:
    for rank, linear in enumerate(("linear", "bilinear", "trilinear"), 1):
        modes = {
            "upsample_nearest": "nearest",
            "_upsample_nearest_exact": "nearest-exact",
            f"upsample_{linear}": "linear",
        }
        for name, mode in {**modes, **({"upsample_bicubic": "cubic"} if rank == 2 else {})}.items():
            yield f"{name}{rank}d", functools.partial(_resample, mode)
            yield f"{name}{rank}d_backward", functools.partial(_resample_backward, mode)
        linear_ops: dict[str, Lowering] = {
            f"reflection_pad{rank}d": lambda x, padding: x.pad(padding, "reflect"),
            f"replication_pad{rank}d": lambda x, padding: x.pad(padding, "replicate"),
        }
        if rank > 1:
            linear_ops[f"avg_pool{rank}d"] = functools.partial(send, f"avg_pool{rank}d")
            adaptive = functools.partial(send, f"adaptive_avg_pool{rank}d")
            yield f"_adaptive_avg_pool{rank}d", adaptive
            yield (
                f"_adaptive_avg_pool{rank}d_backward",
                lambda grad, x, pool=adaptive, rank=rank: _backward_of(pool)(
                    grad, x, grad.shape[-rank:]
                ),
            )
            pool = functools.partial(send, f"max_pool{rank}d", results=2, return_indices=True)
            yield f"max_pool{rank}d_with_indices", pool
            yield (
                f"max_pool{rank}d_with_indices_backward",
                functools.partial(_max_pool_backward, rank),
            )
        for name, lower in linear_ops.items():
            yield name, lower
            yield f"{name}_backward", _backward_of(lower)


def table() -> dict[Any, Lowering]:
    lowerings: dict[str, Lowering] = {
        **dict(_spatial()),
        **{
            f"{name}_backward": _backward_of(functools.partial(send, name))
            for name in "gelu silu mish softplus hardtanh hardsigmoid hardswish glu".split()
        },
        "threshold_backward": lambda grad, x, threshold: send("where", x.le(threshold), 0, grad),
        "_softmax": lambda x, dim, widen: x.softmax(dim, torch.float32 if widen else None),
        "_log_softmax": lambda x, dim, widen: x.log_softmax(dim, torch.float32 if widen else None),
        "_softmax_backward_data": lambda g, y, dim, dtype: y.mul(g.sub(g.mul(y).sum(dim, True))),
        "_log_softmax_backward_data": lambda g, y, dim, dtype: g.sub(y.exp().mul(g.sum(dim, True))),
        "embedding": lambda weight, indices, *options: indices.embedding(weight),
        "native_dropout": _dropout,
        "convolution": lambda x, w, *rest: _convolve(len(w.shape) - 2, x, w, *rest),
        "convolution_backward": _convolve_backward,
        "native_layer_norm": _layer_norm,
        "native_layer_norm_backward": _layer_norm_backward,
        "native_batch_norm": _batch_norm,
        "_native_batch_norm_legit": _batch_norm,
        "native_batch_norm_backward": _batch_norm_backward,
        "native_group_norm": _group_norm,
    }
    return {getattr(aten, name).default: lower for name, lower in lowerings.items()}
