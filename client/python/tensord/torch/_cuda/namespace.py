"""What `torch.cuda` has beyond `torch.tensord`."""

from __future__ import annotations

import dataclasses
import functools
import re
from typing import Any

import torch

from tensord.torch import _commands, _device, _memory
from tensord.torch._cuda.names import Function, inward, takes_device
from tensord.torch._device import NAME
from tensord.torch._patching import stand_in

# What a CPU claims. Libraries ask in order to learn whether bfloat16 works, and it does.
_CPU_CAPABILITY = (8, 0)


@dataclasses.dataclass(frozen=True)
class DeviceProperties(_memory.DeviceProperties):
    major: int
    minor: int


def get_device_properties(device: Any = None) -> DeviceProperties:
    found = _memory.get_device_properties(device)
    gpu = re.fullmatch(r"(.*), sm_(\d+)(\d)", found.name)
    name, (major, minor) = (gpu[1], gpu.groups()[1:]) if gpu else (found.name, _CPU_CAPABILITY)
    return DeviceProperties(name, found.total_memory, int(major), int(minor))


def get_device_name(device: Any = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: Any = None) -> tuple[int, int]:
    found = get_device_properties(device)
    return found.major, found.minor


class DeviceOf(_device.Using):
    def __init__(self, tensor: Any) -> None:
        super().__init__(tensor.device if tensor.device.type == NAME else None)


class DefaultGenerators:
    """`torch.cuda.default_generators`, which asks the daemon only when it is used."""

    def __len__(self) -> int:
        return _device.device_count()

    def __getitem__(self, index: int) -> Any:
        return getattr(torch, NAME).default_generators[index]


def class_taking_device(original: Any) -> type:
    return stand_in(original, takes_device(original))


def sets_precision(original: Function) -> Function:
    """Passes PyTorch's choice of TF32 for products on to the session."""

    def chosen() -> str:
        return "high" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "highest"

    def set_here_and_there(*args: Any, **kwargs: Any) -> None:
        before = chosen()
        original(*args, **kwargs)
        if chosen() != before:
            _commands.call(_device.session(), "set_float32_matmul_precision", chosen())

    return set_here_and_there


def compile_here(original: Function) -> Function:
    """Inductor would write Triton kernels, so its modes and options have no meaning here."""

    @functools.wraps(original)
    def compile(model: Any = None, **options: Any) -> Any:
        if options.get("backend") in (None, "inductor", "cudagraphs"):
            options.update(backend=NAME, mode=None, options=None)
        return original(model, **options)

    return compile


def profile_here(original: Function) -> Function:
    @functools.wraps(original)
    def start(self: Any, *, activities: Any = None, **options: Any) -> None:
        kinds = torch.profiler.ProfilerActivity
        ours = activities and [kinds.PrivateUse1 if x == kinds.CUDA else x for x in activities]
        original(self, activities=ours, **options)

    return start


def scaler_init(original: Function) -> Function:
    """Its device is `cuda` unless it is told otherwise."""

    @functools.wraps(original)
    def initialize(self: Any, device: Any = None, *args: Any, **kwargs: Any) -> None:
        original(self, inward(device or "cuda"), *args, **kwargs)

    return initialize
