"""What tensors, generators and checkpoints say and do under the alias."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._dynamo.trace_rules import get_torch_obj_rule_map
from torch.jit._builtins import _find_builtin, _register_builtin
from torch.nn.parameter import UninitializedTensorMixin
from torch.utils._device import _device_constructors

from tensord.torch._cuda.names import (
    Function,
    inward,
    outward,
    program_asks,
    takes_device,
    takes_keyword,
)
from tensord.torch._device import NAME, index_for, torch_device

LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short".split()

_device_of = torch._C.TensorBase.device.__get__


def factory(original: Function) -> Function:
    """TorchScript, Dynamo and `torch.set_default_device` know such functions by their identity."""
    patched = takes_keyword(original)
    if op := _find_builtin(original):
        _register_builtin(patched, op)
    if rule := get_torch_obj_rule_map().get(original):
        get_torch_obj_rule_map()[patched] = rule
    if original in _device_constructors():
        _device_constructors().add(patched)
    return patched


def _allowed_when_lazy(method: Function) -> Function:
    UninitializedTensorMixin._allowed_methods.append(method)
    return method


def to(original: Function) -> Function:
    return _allowed_when_lazy(takes_device(original))


def cuda(original: Function) -> Function:
    @functools.wraps(original)
    def move(self: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
        target = torch.device(NAME if device is None else inward(device))
        if target.type != NAME:
            raise RuntimeError("Invalid device, must be cuda device")
        return self.to(torch_device(index_for(target)), non_blocking=non_blocking, **options)

    return move


def device(original: Any) -> property:
    def get(self: Any) -> Any:
        return outward(_device_of(self)) if program_asks(self) else _device_of(self)

    return property(get, doc=original.__doc__)


def is_cuda(original: Any) -> property:
    def get(self: Any) -> bool:
        return bool(program_asks(self) and self.device.type == NAME) or original.__get__(self)

    return property(get, doc=original.__doc__)


class _LegacyType(type):
    """Such as `torch.cuda.FloatTensor`."""

    dtype: Any

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        target = NAME if device is None else inward(device)
        if args and (isinstance(args[0], torch.Size) or all(isinstance(x, int) for x in args)):
            return torch.empty(*args, dtype=cls.dtype, device=target)
        return torch.as_tensor(*(args or [()]), dtype=cls.dtype, device=target)

    def __instancecheck__(cls, value: Any) -> bool:
        is_ours = isinstance(value, torch.Tensor) and value.device.type == NAME
        return bool(is_ours and value.dtype == cls.dtype)


def legacy_type(original: Any) -> type:
    fields = {"dtype": original.dtype, "is_cuda": True, "__module__": "torch.cuda"}
    return _LegacyType(original.__name__.rpartition(".")[2], (), fields)


def type_method(original: Function) -> Function:
    @functools.wraps(original)
    def convert(self: Any, dtype: Any = None, non_blocking: bool = False, **options: Any) -> Any:
        if dtype is None:
            name = original(self)
            return name.replace(f".{NAME}.", ".cuda.") if program_asks() else name
        if isinstance(dtype, str) and dtype.startswith("torch.cuda."):
            dtype = getattr(torch.cuda, dtype.removeprefix("torch.cuda."))
        if not isinstance(dtype, _LegacyType):
            return original(self, dtype, non_blocking, **options)
        target = self.device if self.device.type == NAME else NAME
        return self.to(target, dtype.dtype, non_blocking, **options)

    return convert


def generator_class(original: Any) -> type:
    class Kind(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return original in type(value).__mro__

    class Generator(original, metaclass=Kind):  # type: ignore[misc]
        __module__, __qualname__ = "torch", "Generator"

        def __new__(cls, device: Any = "cpu") -> Any:
            return super().__new__(cls, inward(device))

        @property
        def device(self) -> Any:
            return outward(super().device) if program_asks() else super().device

    return Generator


def location_tag(original: Function) -> Function:
    """So that a checkpoint loads on a machine that has CUDA and no tensord."""

    @functools.wraps(original)
    def tag(storage: Any) -> str:
        return str(original(storage).replace(NAME, "cuda"))

    return tag
