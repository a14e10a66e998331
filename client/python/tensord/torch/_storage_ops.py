"""The ATen ops that make, view, move and save storages."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tensord.torch import _device, _memory
from tensord.torch._device import NAME
from tensord.torch._memory import CPU, allocate, buffer_of, download, form_of, upload, value_of
from tensord.torch._remote import send

aten = torch.ops.aten

# The CPU's kernels for these touch no element.
_METADATA = """view as_strided _reshape_alias unfold view_as_real view_as_complex is_set_to
    set_.source_Storage_storage_offset set_.source_Storage set_.source_Tensor""".split()


def _is_ours(tensor: Any) -> bool:
    return bool(tensor.device.type == NAME)


def _empty(size: Sequence[int], *, device: Any = None, **options: Any) -> Any:
    options.pop("pin_memory", None)
    model = aten.empty.memory_format(size, device="meta", **options)
    return allocate(form_of(model), _device.index_for(device))


def _empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: Any = None, device: Any = None, **_: Any
) -> Any:
    return allocate(
        (dtype or torch.get_default_dtype(), tuple(size), tuple(stride), 0),
        _device.index_for(device),
    )


def _resize(self: Any, size: Sequence[int], *, memory_format: Any = None) -> Any:
    """A storage cannot grow, so a tensor that outgrows its own leaves its aliases behind."""
    if self.shape == tuple(size) and memory_format is None:
        return self
    strides = torch.empty(size, device="meta", memory_format=memory_format).stride()
    storage, offset = self.untyped_storage(), self.storage_offset()
    count = _memory.span_of((self.dtype, size, strides, offset))
    if count * self.itemsize > storage.nbytes():
        grown, kept = self.new_empty(count), storage.nbytes() // self.itemsize
        grown[:kept] = self.as_strided((kept,), (1,), 0)
        storage = grown.untyped_storage()
    return aten.set_.source_Storage_storage_offset.redispatch(
        CPU, self, storage, offset, size, strides
    )


def _copy(self: Any, src: Any, non_blocking: bool = False) -> Any:
    if not _is_ours(self):
        return self.copy_(download(src))
    if src.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    if src.shape != self.shape and torch.broadcast_shapes(self.shape, src.shape) != self.shape:
        raise RuntimeError(f"cannot copy shape {tuple(src.shape)} into shape {tuple(self.shape)}")
    source = _memory.read(src) if _is_ours(src) else upload(src.cpu(), buffer_of(self).index)
    send("copy_", value_of(self), _memory.with_signs_of(self, source), results=0)
    return self


@functools.lru_cache(maxsize=4096)
def _form_of_copy(shape: Any, strides: Any, dtype: Any, memory_format: Any) -> _memory.Form:
    model = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
    return form_of(torch.empty_like(model, memory_format=memory_format or torch.preserve_format))


def _to_copy(
    self: Any, *, dtype: Any = None, device: Any = None, memory_format: Any = None, **_: Any
) -> Any:
    device = device or self.device
    form = dtype, shape, strides, _offset = _form_of_copy(
        self.shape, self.stride(), dtype or self.dtype, memory_format
    )
    if device.type != NAME:
        if device.type == "meta":
            return torch.empty_strided(shape, strides, dtype=dtype, device=device)
        host = download(self).to(device, dtype)
        return (
            host if host.stride() == strides else host.new_empty_strided(shape, strides).copy_(host)
        )
    index = _device.index_for(device)
    if _is_ours(self):
        source = _memory.read(self)
        moved = (
            source if index == buffer_of(self).index else source.to(_device.daemon_device(index))
        )
        value = moved.conform(shape, strides, dtype, [source])
    else:
        value = upload(self.to("cpu", dtype), index).conform(shape, strides, dtype)
    return _memory.wrap(value, form, self.numel() * dtype.itemsize, index)


def _restore(storage: Any, location: str) -> Any:
    """For `torch.load`, whose own way needs an allocator in C++."""
    if not location.startswith(NAME):
        return None
    host = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
    return host.to(location).untyped_storage()


def register() -> Any:
    library = torch.library.Library("aten", "IMPL")
    for name in _METADATA:
        packet, _, overload = name.partition(".")
        op = getattr(getattr(aten, packet), overload or "default")
        library.impl(op, functools.partial(op._handle.redispatch_boxed, CPU), "PrivateUse1")
    for name, kernel in {
        "empty.memory_format": _empty,
        "empty_strided": _empty_strided,
        "resize_": _resize,
        "set_": lambda self: self.set_(self.new_empty(0)),
        "copy_": _copy,
        "_to_copy": _to_copy,
        "_local_scalar_dense": lambda self: download(self).item(),
        "_efficientzerotensor": _empty,  # The daemon fills that with zeros.
        "record_stream": lambda self, stream: None,
    }.items():
        library.impl(name, kernel, "PrivateUse1")
    # With this, `Module.to` keeps each parameter object, and so keeps tied weights tied.
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl(
            "_has_compatible_shallow_copy_type", lambda a, b: not (a.is_meta or b.is_meta), key
        )
    # PyTorch pins memory for the accelerator, which this device now is. Uploads gain nothing by it.
    library.impl("_pin_memory", lambda self, device=None: self.clone(), "CPU")
    library.impl("is_pinned", lambda self, device=None: False, "CPU")
    torch.serialization.register_package(15, lambda storage: None, _restore)
    return library
