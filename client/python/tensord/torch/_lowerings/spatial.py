"""Convolution, pooling, padding and resampling. A backward op is the daemon's own derivative."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tensord.torch._lowerings.lowering import Lowering, Steps, Table, backward_of, same, wide
from tensord.torch._script import Value, Varied, filled, send, vjp

_INTERPOLATIONS = ("bilinear", "nearest", "bicubic")
_BORDERS = ("zeros", "border", "reflection")


def _convolve_backward(grad: Value, x: Value, w: Value, bias_sizes: Any, *rest: Any) -> Any:
    *settings, wanted = rest
    rank = len(w.shape) - 2

    def gradient(input: Any, weight: Any) -> Any:
        return vjp("aten_convolution", grad, input, weight, None, *settings)

    return (
        gradient(Varied(x), w) if wanted[0] else None,
        gradient(x, Varied(w)) if wanted[1] else None,
        grad.sum((0, *range(2, rank + 2))) if wanted[2] else None,
    )


def _max_pool_backward(rank: int, grad: Value, x: Value, *settings: Any) -> Any:
    zeros, places = x.zeros_like().flatten(-rank), settings[-1].flatten(-rank)
    return zeros.scatter_add(-1, places, grad.flatten(-rank))


def _passes(
    mode: str, antialias: bool, size: Sequence[int], settings: Any
) -> Iterator[tuple[Any, ...]]:
    """The arguments of `resample` for each dimension, from the last."""
    align, *scales = (False, *settings) if "nearest" in mode else settings
    for dim, length in reversed(list(enumerate(size))):
        yield dim + 2, length, mode, align, scales[dim] if dim < len(scales) else None, antialias


def _resample(mode: str, antialias: bool, x: Value, size: Sequence[int], *settings: Any) -> Any:
    x = wide(x) if "nearest" not in mode else x
    for args in _passes(mode, antialias, size, settings):
        x = x.resample(*args)
    return x


def _resample_backward(
    mode: str, antialias: bool, grad: Value, size: Any, input_size: Any, *settings: Any
) -> Any:
    shape, dtype = list(grad.shape), torch.promote_types(grad.dtype, torch.float32)
    result = wide(grad)
    for args in _passes(mode, antialias, size, settings):
        shape[args[0]] = input_size[args[0]]
        result = vjp("resample", result, Varied(filled(grad, tuple(shape), dtype=dtype)), *args)
    return result


def _resamplers(rank: int) -> Iterator[tuple[str, Lowering]]:
    linear = ("linear", "bilinear", "trilinear")[rank - 1]
    for name, mode, antialias in (
        (f"upsample_nearest{rank}d", "nearest", False),
        (f"_upsample_nearest_exact{rank}d", "nearest-exact", False),
        (f"upsample_{linear}{rank}d", "linear", False),
        (f"upsample_bicubic{rank}d", "cubic", False),
        (f"_upsample_bilinear{rank}d_aa", "linear", True),
        (f"_upsample_bicubic{rank}d_aa", "cubic", True),
        (f"_upsample_lanczos{rank}d_aa", "lanczos", True),
    ):
        yield (
            f"{name}.default",
            Lowering(functools.partial(_resample, mode, antialias), reads_numbers=True),
        )
        steps = functools.partial(_resample_backward, mode, antialias)
        yield f"{name}_backward", Lowering(steps, reads_numbers=True, infer=_input_model)


def _input_model(grad: Any, size: Any, input_size: Any, *settings: Any) -> Any:
    return grad.new_empty(input_size)


def _pools(rank: int) -> Iterator[tuple[str, Lowering | Steps]]:
    mean = f"adaptive_avg_pool{rank}d"
    yield f"avg_pool{rank}d", same(f"avg_pool{rank}d")
    yield f"avg_pool{rank}d_backward", backward_of(f"avg_pool{rank}d")
    yield f"_{mean}", same(mean)
    yield f"_{mean}_backward", lambda grad, x: vjp(mean, grad, Varied(x), grad.shape[-rank:])
    for name, op in (
        (f"max_pool{rank}d_with_indices", f"max_pool{rank}d"),
        (f"adaptive_max_pool{rank}d", f"adaptive_max_pool{rank}d"),
    ):
        yield name, functools.partial(send, op, results=2, return_indices=True)
        yield f"{name}_backward", functools.partial(_max_pool_backward, rank)
    backward = functools.partial(_max_pool_backward, rank)
    model = Lowering(backward, infer=lambda grad, x, *settings: x.new_empty(x.shape))
    yield f"fractional_max_pool{rank}d_backward", model


def _pads(name: str, mode: str) -> Iterator[tuple[str, Steps]]:
    for op in (f"{name}_pad{rank}d" for rank in (1, 2, 3)):
        yield op, lambda x, padding: x.pad(padding, mode)
        yield f"{op}_backward", lambda grad, x, padding: vjp("pad", grad, Varied(x), padding, mode)


def _grid_sample(x: Value, grid: Value, mode: int, border: int, align: bool) -> Any:
    return x.grid_sample(grid, _INTERPOLATIONS[mode], _BORDERS[border], align)


def _grid_sample_backward(
    grad: Value, x: Value, grid: Value, mode: int, border: int, *rest: Any
) -> Any:
    settings = _INTERPOLATIONS[mode], _BORDERS[border], rest[0]
    return vjp("grid_sample", grad, Varied(x), Varied(grid), *settings)


def _roi_align_backward(grad: Value, boxes: Value, shape: Any, *settings: Any) -> Any:
    return vjp("roi_align", grad, Varied(filled(grad, shape)), boxes, grad.shape[-2:], *settings)


def table() -> Table:
    return {
        "convolution": same("aten_convolution"),
        "convolution_backward": _convolve_backward,
        **{name: entry for rank in (1, 2, 3) for name, entry in _resamplers(rank)},
        **{name: steps for rank in (2, 3) for name, steps in _pools(rank)},
        **dict(_pads("reflection", "reflect")),
        **dict(_pads("replication", "replicate")),
        "grid_sampler_2d grid_sampler_3d": _grid_sample,
        "grid_sampler_2d_backward grid_sampler_3d_backward": _grid_sample_backward,
        "tensord::roi_align": same("roi_align"),
        "tensord::roi_align_backward": _roi_align_backward,
    }
