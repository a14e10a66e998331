"""Copies between the device and anywhere else."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch

from tensord._base.interrupts import Mailbox
from tensord._transport import bulk, wire
from tensord._transport.arguments import Literal
from tensord.torch import _commands, _device, _storages
from tensord.torch._commands import Handle
from tensord.torch._dtypes import dtype_of
from tensord.torch._errors import translated
from tensord.torch._native import core
from tensord.torch._storages import Form, handle_for, is_ours


def _plain(tensor: Any) -> Any:
    return tensor.resolve_conj().resolve_neg()


def _bytes_of(host: Any) -> memoryview:
    """The memory of a contiguous CPU tensor."""
    return memoryview(host.detach().as_strided((host.numel(),), (1,)).view(torch.uint8).numpy())


def _pieces(data: memoryview, offset: int) -> Iterator[memoryview]:
    return (data[at : at + wire.PIECE_BYTES] for at in range(offset, len(data), wire.PIECE_BYTES))


def _piece_of(whole: Handle, number: int, size: int) -> Handle:
    """The bytes of a contiguous tensor that are in one of its `_pieces`."""
    code, start = dtype_of(torch.uint8)._code, number * wire.PIECE_BYTES
    return _commands.take_view(whole.session, whole.number, code, (size,), (1,), start)


def _upload(host: Any, index: int, non_blocking: bool) -> Handle:
    """A contiguous copy of a CPU tensor, which may be changed as soon as this returns."""
    session, device = _device.session(), _device.daemon_device(index)
    dtype, shape, data = (
        dtype_of(host.dtype),
        tuple(host.shape),
        _bytes_of(_plain(host).contiguous()),
    )
    if len(data) <= wire.PIECE_BYTES:
        return _commands.call(session, "tensor", Literal(dtype, shape, device, bytes(data)))
    _commands.forbid_replay()
    if non_blocking:  # In the stream of commands, which is slower but needs no answer.
        handle = _commands.call(session, "empty", shape, dtype=dtype, device=device)
        for number, piece in enumerate(_pieces(data, 0)):
            literal = Literal(dtype_of(torch.uint8), (len(piece),), device, bytes(piece))
            _commands.call(session, "copy_", _piece_of(handle, number, len(piece)), literal)
        return handle
    handle = Handle(session, next(session.handles))
    with translated:
        bulk.upload(session, handle.number, functools.partial(_pieces, data), dtype, shape, device)
    return handle


class _Delivery(Mailbox):
    """Writes the reply to a read into memory, in the thread that receives it."""

    __slots__ = ("_destination",)

    def __init__(self, destination: memoryview) -> None:
        super().__init__()
        self._destination = destination

    def put(self, value: Any) -> None:
        if value is not None and value.HasField("tensor"):
            self._destination[:] = value.tensor.data
            value = type(value)()
        self._destination = memoryview(b"")
        super().put(value)


def _download(host: Any, tensor: Any, non_blocking: bool = False) -> Any:
    """Fills a contiguous CPU tensor of the same dtype and shape, and returns it."""
    _commands.forbid_replay()
    source, data = _plain(tensor), _bytes_of(host)
    if non_blocking:
        whole = handle_for(source.clone(memory_format=torch.contiguous_format))
        for number, piece in enumerate(_pieces(data, 0)):
            part = _piece_of(whole, number, len(piece))
            whole.session.post(wire.READ, part.number, into=_Delivery(piece))
    else:
        whole = handle_for(source)
        with translated:
            bulk.fetch_into(whole.session, whole.number, data)
    return host


def to_host(tensor: Any) -> Any:
    """A contiguous copy on the CPU."""
    return _download(torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu"), tensor)


def _in_order(tensor: Any, like: Any) -> Any:
    """Permutes a tensor in the way that would make `like` contiguous, if that is dense."""
    return tensor.permute(sorted(range(like.ndim), key=lambda d: -like.stride(d)))


def _copy_out(host: Any, tensor: Any, non_blocking: bool) -> Any:
    """As on CUDA, only a copy into pinned memory returns before it is done."""
    target = _in_order(host, host)
    if not (host.is_cpu and target.is_contiguous()) or host.is_conj() or host.is_neg():
        return host.copy_(to_host(tensor))
    source = _in_order(tensor.to(host.dtype).expand(host.shape), host)
    _download(target, source, non_blocking and host.is_pinned())
    return host


def _moved(tensor: Any, index: int, non_blocking: bool) -> Handle:
    """A handle on a device, for a tensor from anywhere else."""
    if tensor.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    if not is_ours(tensor):
        return _upload(tensor.cpu(), index, non_blocking)
    source = handle_for(_plain(tensor).contiguous())
    moved = _commands.call(source.session, "to", source, _device.daemon_device(index))
    return _commands.call(source.session, "clone", moved)


def _arrival(tensor: Any, model: Any, index: int, non_blocking: bool) -> Any:
    """A tensor from anywhere else, on a device and in the form of a dense meta tensor."""
    handle = _moved(_in_order(tensor.to(model.dtype), model), index, non_blocking)
    return _storages.wrap(handle, Form.of(model), model.nbytes, index)


def copy(op: Any, target: Any, source: Any, non_blocking: bool = False) -> Any:
    if target.device == source.device or (is_ours(target) and source.is_cpu and not source.ndim):
        return NotImplemented
    if torch.broadcast_shapes(target.shape, source.shape) != target.shape:
        raise RuntimeError(
            f"cannot copy shape {list(source.shape)} into shape {list(target.shape)}"
        )
    if not is_ours(target):
        return _copy_out(target, source, non_blocking)
    model = torch.empty(source.shape, dtype=source.dtype, device="meta")
    return target.copy_(_arrival(source, model, target.get_device(), non_blocking))


def to_copy(
    op: Any,
    tensor: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    memory_format: Any = None,
    pin_memory: bool | None = None,
    layout: Any = None,
) -> Any:
    # A lazy module's parameter hides its shape, and its detached form does not.
    tensor, device = tensor.detach(), device or tensor.device
    is_inbound = device.type == _device.NAME
    if is_inbound and _device.torch_device(_device.index_for(device)) == tensor.device:
        return NotImplemented
    model = torch.empty_strided(
        tensor.shape, tensor.stride(), dtype=dtype or tensor.dtype, device="meta"
    )
    model = torch.empty_like(model, memory_format=memory_format or torch.preserve_format)
    if is_inbound:
        return _arrival(tensor, model, _device.index_for(device), non_blocking)
    if device.type == "meta":
        return model
    is_pinned = bool(core and device.type == "cpu" and (non_blocking or pin_memory))
    options = {"dtype": model.dtype, "device": device, "pin_memory": is_pinned}
    return _copy_out(
        torch.empty_strided(model.shape, model.stride(), **options), tensor, non_blocking
    )
