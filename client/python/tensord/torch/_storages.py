"""Ties PyTorch's storages to the daemon's.

A storage's data pointer is a number that no memory has, and leads to a handle. Commands carry a
tensor's layout beside that handle. So views, which PyTorch makes by itself, cost no traffic.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from tensord._transport.sessions import ClientSession
from tensord.torch import _commands, _device
from tensord.torch._commands import Handle, local
from tensord.torch._dtypes import TORCH_DTYPES, dtype_of
from tensord.torch._native import core

CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
MAX_BYTES = 1 << 40  # Each storage has this many addresses.

_set_storage = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_turns = itertools.count()


class Form(NamedTuple):
    """How a tensor lies in its storage."""

    dtype: Any
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int = 0

    @staticmethod
    def of(tensor: Any) -> Form:
        return Form(tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset())

    def span(self) -> int:
        """How many elements a storage needs."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return self.offset + last + 1 if all(self.shape) else 0


def is_ours(tensor: Any) -> bool:
    return bool(tensor.device.type == _device.NAME)


def locate(storage: Any) -> tuple[ClientSession, int, int] | None:
    """The session and the handle of a storage on the device, and where it starts, in bytes."""
    place: tuple[ClientSession, int, int] | None
    if core:
        place = core.find(storage)
    else:
        handle = getattr(storage, "_tensord", None)
        place = handle and (handle.session, handle.number, 0)
    if local.recording and place and not local.recording.has_made(place[1]):
        local.recording.used[place[1]] = storage
    return place


def handle_for(tensor: Any) -> Handle:
    """A new handle for a tensor's elements, without the signs that PyTorch has put off."""
    place = locate(tensor.untyped_storage())
    if place is None:
        raise RuntimeError(f"the tensor is on {tensor.device}, but its storage is in no daemon")
    session, handle, start = place
    offset = tensor.storage_offset() + start // tensor.itemsize
    code = dtype_of(tensor.dtype)._code
    return _commands.take_view(session, handle, code, tensor.shape, tensor.stride(), offset)


def adopt(handle: Handle, nbytes: int, index: int) -> Any:
    """The storage that takes over a handle."""
    device = _device.torch_device(index)
    if core:
        storage = torch._C._construct_storage_from_data_pointer(0, device, 0)
        core.attach(storage, handle.session, handle.disown(), nbytes)
        return storage
    # These addresses are in a half of the address space that no process can have.
    address = (1 << 62) + next(_turns) % ((1 << 62) // MAX_BYTES) * MAX_BYTES
    storage = torch._C._construct_storage_from_data_pointer(address, device, nbytes)
    storage._tensord, storage.clone = handle, functools.partial(_clone, handle, nbytes, index)
    return storage


def _clone(handle: Handle, nbytes: int, index: int) -> Any:
    """Stands in for a storage's own method, which needs an allocator in C++."""
    code = dtype_of(torch.uint8)._code
    whole = _commands.take_view(handle.session, handle.number, code, (nbytes,), (1,), 0)
    return adopt(_commands.call(handle.session, "clone", whole), nbytes, index)


@functools.cache
def _prototype(index: int, dtype: Any) -> Any:
    """PyTorch makes an empty tensor only on device 0, except as a wrapper class."""

    class Wrapper(torch.Tensor):  # type: ignore[misc]
        __torch_dispatch__ = classmethod(lambda *args: NotImplemented)

    device = _device.torch_device(index)
    return torch.Tensor._make_wrapper_subclass(Wrapper, (0,), dtype=dtype, device=device)


def tensor_on(storage: Any, form: Form, index: int) -> Any:
    dtype, shape, strides, offset = form
    if index == 0:
        tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    else:
        tensor = torch.ops.aten.as_strided.default.redispatch(
            CPU, _prototype(index, dtype), (0,), (1,)
        )
    _set_storage(CPU, tensor, storage, offset, shape, strides)
    return tensor


def wrap(handle: Handle, form: Form, nbytes: int, index: int) -> Any:
    """The tensor for a handle that has this form."""
    return tensor_on(adopt(handle, nbytes, index), form, index)


def wrap_described(handle: Handle, index: int) -> Any:
    """The tensor for a handle whose form only the daemon knows."""
    alias, found = _commands.describe(handle)
    dtype = TORCH_DTYPES[found.dtype]
    form = Form(dtype, tuple(found.shape), tuple(found.strides), found.storage_offset)
    return wrap(alias, form, found.storage_size * dtype.itemsize, index)


def allocate(count: int, dtype: Any, index: int) -> Handle:
    """The daemon fills it with zeros, unless it is overwritten first."""
    options = {"dtype": dtype_of(dtype), "device": _device.daemon_device(index)}
    return _commands.call(_device.session(), "empty", (count,), **options)


def empty(form: Form, index: int) -> Any:
    count = form.span()
    return wrap(allocate(count, form.dtype, index), form, count * form.dtype.itemsize, index)
