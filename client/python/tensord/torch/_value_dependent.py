"""The kernels whose results have a shape that no meta kernel can know. Each waits for the
daemon."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tensord.torch import _lowerings, _memory
from tensord.torch._memory import buffer_of, value_of
from tensord.torch._remote import Value, send

aten = torch.ops.aten
Kernel = Callable[..., Any]


def _tensor(value: Value, beside: Any) -> Any:
    return _memory.wrap_described(value.contiguous(), buffer_of(beside).index)


def _same(name: str) -> Kernel:
    def kernel(*args: Any) -> Any:
        values = [value_of(arg) if isinstance(arg, torch.Tensor) else arg for arg in args]
        return _tensor(send(name, *values), args[0])

    return kernel


def _unique(name: str, x: Any, dim: int | None) -> tuple[Any, ...]:
    """The inverse and the counts cost nothing if they are dropped."""
    results = send(name, value_of(x), results=3, return_inverse=True, return_counts=True, dim=dim)
    return tuple(_tensor(value, x) for value in results)


def _repeat_indices(repeats: Any, output_size: int | None = None) -> Any:
    indices = value_of(torch.arange(repeats.numel(), device=repeats.device, dtype=repeats.dtype))
    return _tensor(indices.repeat_interleave(value_of(repeats), None, output_size), repeats)


def kernels(static: dict[Any, Kernel]) -> dict[Any, Kernel]:
    by_integers = static[aten.index.Tensor]

    def index(x: Any, indices: list[Any]) -> Any:
        if x.is_cpu:
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
            )
        if not any(i is not None and i.dtype in (torch.bool, torch.uint8) for i in indices):
            return by_integers(x, indices)
        values = [None if i is None else value_of(i.to(x.device)) for i in indices]
        return _tensor(value_of(x).index(*_lowerings.spread(values)), x)

    return {
        aten.index.Tensor: index,
        aten.nonzero.default: _same("nonzero"),
        aten.masked_select.default: _same("masked_select"),
        aten.bincount.default: _same("bincount"),
        aten.repeat_interleave.Tensor: _repeat_indices,
        aten.equal.default: lambda a, b: a.shape == b.shape and bool((a == b).all()),
        aten._unique2.default: lambda x, *flags: _unique("unique", x, None),
        aten.unique_dim.default: lambda x, dim, *flags: _unique("unique", x, dim),
        aten.unique_consecutive.default: lambda x, inverse=False, counts=False, dim=None: _unique(
            "unique_consecutive", x, dim
        ),
    }
