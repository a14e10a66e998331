"""The ATen ops that make, view, resize and load storages."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tensord.torch import _device, _storages, _transfers
from tensord.torch._device import NAME
from tensord.torch._native import core
from tensord.torch._storages import CPU, Form
from tensord.torch._untraced import Library

aten = torch.ops.aten

# The CPU's kernels for these touch no element.
_METADATA = """view as_strided _reshape_alias unfold view_as_real view_as_complex is_set_to
    set_.source_Storage set_.source_Tensor""".split()


def _empty(size: Sequence[int], *, device: Any = None, **options: Any) -> Any:
    options.pop("pin_memory", None)
    model = aten.empty.memory_format(size, device="meta", **options)
    return _storages.empty(Form.of(model), _device.index_for(device))


def _empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: Any = None, device: Any = None, **_: Any
) -> Any:
    model = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    return _storages.empty(Form.of(model), _device.index_for(device))


def _grown(storage: Any, nbytes: int) -> Any:
    """Without the C++ core a storage cannot grow, so its other tensors stay on the old one."""
    if core:
        return storage.resize_(nbytes)
    grown = torch.empty(nbytes, dtype=torch.uint8, device=storage.device)
    grown[: storage.nbytes()] = grown.new_empty(0).set_(storage)
    return grown.untyped_storage()


def _set(self: Any, storage: Any, offset: int, size: Sequence[int], stride: Any = ()) -> Any:
    stride = stride or torch.empty(size, device="meta").stride()
    nbytes = Form(self.dtype, size, stride, offset).span() * self.itemsize
    if nbytes > storage.nbytes() and storage.device.type == NAME:
        storage = _grown(storage, nbytes)
    return aten.set_.source_Storage_storage_offset.redispatch(
        CPU, self, storage, offset, size, stride
    )


def _resize(self: Any, size: Sequence[int], *, memory_format: Any = None) -> Any:
    if self.shape == tuple(size) and memory_format is None:
        strides = self.stride()
    else:
        strides = torch.empty(size, device="meta", memory_format=memory_format).stride()
    return _set(self, self.untyped_storage(), self.storage_offset(), size, strides)


def _can_share_object(a: Any, b: Any) -> bool:
    """With this, `Module.to` keeps each parameter object, and so keeps tied weights tied."""
    with torch._C.DisableTorchFunctionSubclass():  # A lazy module's parameters refuse to be read.
        return all(x.layout == torch.strided and not x.is_meta for x in (a, b))


def _move_storage(original: Any, storage: Any, device: Any, non_blocking: bool = False) -> Any:
    """For `Storage.to`, and so for `torch.load`. PyTorch's own way needs an allocator in C++."""
    if device.type != NAME:
        return original(storage, device, non_blocking)
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    return whole.to(device).untyped_storage()


def register() -> Any:
    library = Library("aten", "IMPL")
    for name in _METADATA:
        packet, _, overload = name.partition(".")
        op = getattr(getattr(aten, packet), overload or "default")
        if core:
            core.add_metadata_kernel(op.name())
        else:
            library.impl(op, functools.partial(op._handle.redispatch_boxed, CPU), "PrivateUse1")
    for name, kernel in {
        "empty.memory_format": _empty,
        "empty_strided": _empty_strided,
        "resize_": _resize,
        "set_": lambda self: self.set_(self.new_empty(0)),
        "set_.source_Storage_storage_offset": _set,
        "_local_scalar_dense": lambda self: _transfers.to_host(self).item(),
        "_efficientzerotensor": _empty,
        "record_stream": lambda self, stream: None,
    }.items():
        library.impl(name, kernel, "PrivateUse1")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl("_has_compatible_shallow_copy_type", _can_share_object, key)
    if not core:
        # PyTorch pins memory for the accelerator, which this device now is.
        library.impl("_pin_memory", lambda self, device=None: self.clone(), "CPU")
        library.impl("is_pinned", lambda self, device=None: False, "CPU")
        torch.storage._to = functools.partial(_move_storage, torch.storage._to)
    return library
