"""Registers the device, and the module that PyTorch knows as `torch.tensord`."""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from tensord._transport import sessions
from tensord.torch import _callbacks, _device, _guard, _memory, _random, _streams, _untraced
from tensord.torch._device import NAME
from tensord.torch._native import core

_EXPORTS = {
    _device: "current_device device_count get_device_name set_device synchronize",
    _memory: """get_device_properties max_memory_allocated mem_get_info memory_allocated
        memory_stats memory_stats_as_nested_dict memory_summary reset_peak_memory_stats""",
    _random: """get_rng_state get_rng_state_all initial_seed manual_seed manual_seed_all seed
        seed_all set_rng_state set_rng_state_all""",
    _streams: "Event Stream StreamContext current_stream default_stream set_stream",
}


def _nothing(device: Any = None) -> None:
    """The daemon's cache serves all sessions, and gives way when one of them needs the memory."""


class _Module(ModuleType):
    @property
    def default_generators(self) -> tuple[Any, ...]:
        return tuple(map(_random.default_generator, range(_device.device_count())))


def _module() -> ModuleType:
    module = _Module(f"torch.{NAME}")
    for source, names in _EXPORTS.items():
        vars(module).update({name: getattr(source, name) for name in names.split()})
    vars(module).update(
        _initialized=True,
        _lazy_init=lambda: None,  # Without it, PyTorch 2.10 takes the device for unused.
        _is_in_bad_fork=lambda: False,
        OutOfMemoryError=torch.OutOfMemoryError,
        device=_device.Using,
        empty_cache=_nothing,
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
        is_available=lambda: True,
        is_bf16_supported=lambda including_emulation=True: True,
        is_current_stream_capturing=lambda: False,
        is_initialized=lambda: True,
        max_memory_reserved=_memory.max_memory_allocated,
        memory_reserved=_memory.memory_allocated,
        reset_accumulated_memory_stats=_nothing,
        reset_max_memory_allocated=_memory.reset_peak_memory_stats,
        stream=_streams.StreamContext,
    )
    return module


def _stand_in_for_the_core() -> None:
    """`torch.accelerator` calls these functions, which need a guard and an allocator in C++."""
    for name, function in {
        "emptyCache": _nothing,
        "exchangeDevice": _device.exchange_device,
        "getDefaultGenerator": _random.default_generator,
        "getDeviceIndex": _device.current_device,
        "getDeviceStats": _memory.memory_stats_as_nested_dict,
        "getMemoryInfo": _memory.mem_get_info,
        "getStream": _streams.current_stream,
        "isAllocatorInitialized": sessions.is_open,
        "maybeExchangeDevice": _device.exchange_device,
        "resetAccumulatedStats": _nothing,
        "resetPeakStats": _memory.reset_peak_memory_stats,
        "setDeviceIndex": _device.set_device,
        "setStream": _streams.set_stream,
        "synchronizeDevice": _device.synchronize,
    }.items():
        setattr(torch._C, f"_accelerator_{name}", function)


def register() -> None:
    if core:
        torch.utils.rename_privateuse1_backend(NAME)
        torch.utils.generate_methods_for_privateuse1_backend()
        torch._register_device_module(NAME, _module())
        for callback in filter(inspect.isfunction, vars(_callbacks).values()):
            _untraced.mark(callback)
        core.install(_callbacks)
    else:
        _setup_privateuseone_for_python_backend(NAME, _module(), device_guard=_guard.DeviceGuard())
        _guard.register()
        _stand_in_for_the_core()
