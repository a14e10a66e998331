"""The steps of some of PyTorch's C++ kernels, which refuse a symbolic size or fix its value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten


def _scatter(view: Any) -> Callable[..., Any]:
    def steps(x: Any, source: Any, *where: Any) -> Any:
        result = x.clone()
        view(result, *where).copy_(source)
        return result

    return steps


def _backward(view: Any) -> Callable[..., Any]:
    return lambda grad, sizes, *where: _scatter(view)(grad.new_zeros(sizes), grad, *where)


def _new(fill: Callable[..., Any]) -> Callable[..., Any]:
    def steps(x: Any, *args: Any, dtype: Any = None, device: Any = None, **options: Any) -> Any:
        return fill(*args, dtype=dtype or x.dtype, device=device or x.device)

    return steps


STEPS: dict[Any, Callable[..., Any]] = {
    aten.rand.default: lambda size, **options: torch.empty(size, **options).uniform_(),
    aten.randn.default: lambda size, **options: torch.empty(size, **options).normal_(),
    aten.new_full.default: _new(torch.full),
    aten.new_ones.default: _new(torch.ones),
    aten.new_zeros.default: _new(torch.zeros),
    aten.copy.default: lambda x, source, *options: torch.empty_like(x).copy_(source),
    aten.select_scatter.default: _scatter(aten.select.int),
    aten.slice_scatter.default: _scatter(aten.slice.Tensor),
    aten.select_backward.default: _backward(aten.select.int),
    aten.slice_backward.default: _backward(aten.slice.Tensor),
}
