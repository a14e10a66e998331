"""Passes memory between PyTorch's tensors on the device and tensord's own."""

from __future__ import annotations

from typing import Any

import torch

from tensord import _resident
from tensord._core import dispatch
from tensord._tensor import Tensor
from tensord.torch import _commands, _device, _storages
from tensord.torch._dtypes import TORCH_DTYPES


def to_tensord(tensor: Any) -> Tensor:
    """The tensord tensor with the memory of a PyTorch tensor on the `tensord` device.

    Nothing is copied, and writes to either show in both. Autograd does not connect them.
    """
    if not isinstance(tensor, torch.Tensor) or tensor.device.type != _device.NAME:
        raise TypeError("to_tensord: takes a PyTorch tensor on the device 'tensord'")
    handle = _storages.handle_for(tensor.resolve_conj().resolve_neg())
    alias, description = _commands.describe(handle)
    return dispatch.tensor_for(alias.session, alias.disown(), description)


def from_tensord(tensor: Tensor) -> Any:
    """The reverse of `to_tensord`."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"from_tensord: takes a tensord tensor, not a {type(tensor).__name__}")
    if min(tensor.stride(), default=0) < 0:
        raise ValueError("from_tensord: PyTorch has no negative strides; clone the tensor first")
    index = _device.index_of(str(tensor.device))
    dtype = TORCH_DTYPES[tensor.dtype._code]
    form = _storages.Form(dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
    nbytes = tensor._spec.storage_size * tensor.itemsize
    _commands.forbid_replay()
    return _storages.wrap(_commands.Handle(*dispatch.export_handle(tensor)), form, nbytes, index)


def borrow(name: str, index: int | None) -> tuple[dict[str, Any], dict[str, str]]:
    """A published dict as tensors that are copied on write, and its metadata.

    Without an index, they stay on the devices that they lie on.
    """
    _device.session()
    tensors, metadata = _resident.find(name, copy_on_write=True)
    if not isinstance(tensors, dict):
        raise TypeError(f"from_published: {name!r} is one tensor, and not a state dict")
    if index is not None:
        tensors = {key: x.to(_device.daemon_device(index)) for key, x in tensors.items()}
    elif away := {str(x.device) for x in tensors.values()} - set(_device.names()):
        raise RuntimeError(
            f"from_published: {name!r} lies on the daemon's {min(away)}, and this program uses "
            f"{', '.join(_device.names())}; pass device= for a copy, or `tensorctl put` it there"
        )
    return {key: from_tensord(x) for key, x in tensors.items()}, metadata
