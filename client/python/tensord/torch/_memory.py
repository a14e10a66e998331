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

from tensord import _dispatch, _transfer, _wire
from tensord._signature import Inline
from tensord._tensor import Tensor
from tensord.torch import _device
from tensord.torch._remote import DTYPES, Value, dtype_of, local, send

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


def _unrepeatable() -> None:
    if local.recording is not None:
        local.recording.is_repeatable = False


def described(value: Value) -> Tensor:
    """The same elements as a tensord tensor. This waits for a description."""
    _unrepeatable()
    session = value.session
    handle = next(session._handles)
    reply = session._request(_wire.DESCRIBE, value.handle, handle, 0)
    result = _dispatch.interpret(session, reply.results.tensors[0], [])
    assert result is not None
    tensor = _dispatch.new_tensor(handle, result.spec)
    tensor._offset = result.offset
    return tensor


def adopt(tensor: Tensor) -> Value:
    """A handle of our own for a tensord tensor."""
    _unrepeatable()
    alias = tensor.detach()
    value = Value(alias._spec.session, alias._handle)
    alias._handle = 0
    return value


def _pieces(data: memoryview, offset: int) -> Iterator[memoryview]:
    return (data[at : at + _wire.PIECE_BYTES] for at in range(offset, len(data), _wire.PIECE_BYTES))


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
    if len(data) <= _wire.PIECE_BYTES:
        value = send("tensor", Inline(dtype, shape, device, bytes(data)))
    else:
        source = functools.partial(_pieces, data)
        value = adopt(_transfer.upload(_device.session(), source, dtype, shape, device))
    value.dtype, value.shape = tensor.dtype, tensor.shape
    return value


def download(tensor: Any) -> Any:
    """A contiguous copy on the CPU."""
    _unrepeatable()
    value = read(tensor)
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
    room = memoryview(flat.view(torch.uint8).numpy())
    for piece in _transfer.fetch_bytes(value.session, value.handle, len(room)):
        room[: len(piece)] = piece
        room = room[len(piece) :]
    return flat.view(tensor.shape)


def to_tensord(tensor: Any) -> Tensor:
    """The tensord tensor with the memory of a PyTorch tensor on the `tensord` device.

    Nothing is copied, and writes to either show in both. Autograd does not connect them.
    """
    if not isinstance(tensor, torch.Tensor) or tensor.device.type != _device.NAME:
        raise TypeError("to_tensord: takes a PyTorch tensor on the device 'tensord'")
    return described(value_of(tensor.resolve_conj().resolve_neg()))


def from_tensord(tensor: Tensor) -> Any:
    """The reverse of `to_tensord`."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"from_tensord: takes a tensord tensor, not a {type(tensor).__name__}")
    if min(tensor.stride(), default=0) < 0:
        raise ValueError("from_tensord: PyTorch has no negative strides; clone the tensor first")
    return from_described(tensor, _device.index_of(str(tensor.device)))


def from_described(tensor: Tensor, index: int) -> Any:
    dtype = next(theirs for theirs, ours in DTYPES.items() if ours is tensor.dtype)
    form = dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    nbytes = tensor._spec.storage_size * tensor.itemsize
    return wrap(adopt(tensor), form, nbytes, index)
