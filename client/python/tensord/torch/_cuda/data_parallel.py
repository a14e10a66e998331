"""The copies of `nn.DataParallel`, which PyTorch has only in CUDA. They stay in the daemon."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from tensord.torch import _device


def _place(device: Any) -> Any:
    is_host = device == -1 or str(device) == "cpu"
    return "cpu" if is_host else _device.torch_device(_device.index_for(device))


def scatter(
    tensor: Any, devices: Sequence[Any], sizes: Any = None, dim: int = 0, streams: Any = None
) -> tuple[Any, ...]:
    parts = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
    return tuple(part.to(_place(device)) for part, device in zip(parts, devices))


def gather(tensors: Sequence[Any], dim: int = 0, destination: Any = None) -> Any:
    return torch.cat([tensor.to(_place(destination)) for tensor in tensors], dim)


def broadcast_coalesced(
    tensors: Sequence[Any], devices: Sequence[Any], buffer_size: int = 0
) -> list[list[Any]]:
    return [[tensor.to(_place(device)) for tensor in tensors] for device in devices]


def reduce_add_coalesced(
    inputs: Sequence[Sequence[Any]], destination: Any = None, buffer_size: int = 0
) -> tuple[Any, ...]:
    return tuple(sum(term.to(_place(destination)) for term in terms) for terms in zip(*inputs))
