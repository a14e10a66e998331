"""Ties PyTorch's storages to the daemon's.

A storage's data pointer is a number that no memory has. Its Python object holds a Buffer, and so
views, which PyTorch makes by itself, cost no traffic until an op uses them.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tensord._transport import bulk, wire
from tensord._transport.arguments import Literal
from tensord.torch import _device
from tensord.torch._remote import TORCH_DTYPES, Value, dtype_of, local, send

Form = tuple[Any, Sequence[int], Sequence[int], int]  # A dtype, a shape, strides and an offset.

CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
MAX_VIEWS = 32  # Of one storage, that are kept for reuse.

_set_storage = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_turns = itertools.count()


class Buffer:
    """A storage in the daemon. `base` is any view of it."""

    __slots__ = ("base", "form", "index", "nbytes", "views")

    def __init__(self, base: Value, form: Form, nbytes: int, index: int) -> None:
        base.dtype, base.shape = form[:2]
        self.base, self.form, self.nbytes, self.index = base, form, nbytes, index
        self.views = {form: base}

    def view(self, form: Form) -> Value:
        dtype, shape, strides, offset = form
        whole = self.base
        if dtype is not whole.dtype:
            width = max(dtype.itemsize, whole.dtype.itemsize)
            count = self.nbytes // whole.dtype.itemsize
            whole = whole.as_strided((count,), (1,), 0).view_dtype(torch.uint8)
            whole = whole.slice(0, 0, self.nbytes // width * width).view_dtype(dtype)
        value: Value = whole.as_strided(shape, strides, offset)
        value.dtype, value.shape = dtype, shape
        if len(self.views) >= MAX_VIEWS:
            self.views = {self.form: self.base}
        self.views[form] = value
        return value

    def clone(self) -> Any:
        """Stands in for the storage's own method, which needs an allocator in C++."""
        whole = self.view((torch.uint8, (self.nbytes,), (1,), 0))
        form = torch.uint8, (self.nbytes,), (1,), 0
        return new_storage(Buffer(whole.clone(), form, self.nbytes, self.index))


def form_of(tensor: Any) -> Form:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()


def buffer_of(tensor: Any) -> Buffer:
    buffer: Buffer = tensor.untyped_storage()._tensord
    return buffer


def value_of(tensor: Any) -> Value:
    buffer, form = buffer_of(tensor), form_of(tensor)
    return buffer.views.get(form) or buffer.view(form)


def read(tensor: Any) -> Value:
    """Like `value_of`, with the conjugation or negation that PyTorch has put off."""
    return with_signs_of(tensor, value_of(tensor))


def with_signs_of(tensor: Any, value: Value) -> Value:
    for op, is_due in (("conj", tensor.is_conj()), ("neg", tensor.is_neg())):
        if is_due:
            value = send(op, value)
            value.dtype, value.shape = tensor.dtype, tensor.shape
    return value


def new_storage(buffer: Buffer) -> Any:
    # Each has 64 GiB of addresses, in a half of the address space that no process can have.
    address = (1 << 62) + (next(_turns) % (1 << 26) << 36)
    device = _device.torch_device(buffer.index)
    storage = torch._C._construct_storage_from_data_pointer(address, device, buffer.nbytes)
    storage._tensord, storage.clone = buffer, buffer.clone
    return storage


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


def span_of(form: Form) -> int:
    """How many elements a storage needs."""
    _, shape, strides, offset = form
    return offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides)) if all(shape) else 0


def wrap(value: Value, form: Form, nbytes: int, index: int) -> Any:
    """The tensor for a value that has this form, and a storage of its own."""
    return tensor_on(new_storage(Buffer(value, form, nbytes, index)), form, index)


def allocate(form: Form, index: int) -> Any:
    dtype, count = form[0], span_of(form)
    flat = send("empty", (count,), dtype=dtype, device=_device.daemon_device(index))
    buffer = Buffer(flat, (dtype, (count,), (1,), 0), count * dtype.itemsize, index)
    return tensor_on(new_storage(buffer), form, index)


def forbid_replay() -> None:
    if local.recording is not None:
        local.recording.is_repeatable = False


def describe(value: Value) -> tuple[Value, Any]:
    """A second handle for a value, and its tensord.v1.Description. This costs one round trip."""
    forbid_replay()
    alias = Value(value.session, next(value.session.handles))
    return alias, value.session.request(
        wire.DESCRIBE, value.handle, alias.handle, 0
    ).results.tensors[0]


def wrap_described(value: Value, index: int) -> Any:
    """The tensor for a value whose form only the daemon knows."""
    alias, found = describe(value)
    dtype = TORCH_DTYPES[found.dtype]
    form = dtype, tuple(found.shape), tuple(found.strides), found.storage_offset
    return wrap(alias, form, found.storage_size * dtype.itemsize, index)


def _pieces(data: memoryview, offset: int) -> Iterator[memoryview]:
    return (data[at : at + wire.PIECE_BYTES] for at in range(offset, len(data), wire.PIECE_BYTES))


def upload(tensor: Any, index: int) -> Value:
    """A contiguous copy of a CPU tensor."""
    dtype, device, shape = dtype_of(tensor.dtype), _device.daemon_device(index), tuple(tensor.shape)
    flat = (
        tensor.detach()
        .resolve_conj()
        .resolve_neg()
        .contiguous()
        .as_strided((tensor.numel(),), (1,))
    )
    data = memoryview(flat.view(torch.uint8).numpy())
    value: Value
    if len(data) <= wire.PIECE_BYTES:
        value = send("tensor", Literal(dtype, shape, device, bytes(data)))
    else:
        forbid_replay()
        session = _device.session()
        value = Value(session, next(session.handles))
        bulk.upload(session, value.handle, functools.partial(_pieces, data), dtype, shape, device)
    value.dtype, value.shape = tensor.dtype, tensor.shape
    return value


def download(tensor: Any) -> Any:
    """A contiguous copy on the CPU."""
    forbid_replay()
    value = read(tensor)
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
    bulk.fetch_into(value.session, value.handle, memoryview(flat.view(torch.uint8).numpy()))
    return flat.view(tensor.shape)
