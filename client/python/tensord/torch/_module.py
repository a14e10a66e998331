"""Registers the device, and the module that PyTorch knows as `torch.tensord`."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from tensord._transport import sessions
from tensord.torch import _device, _guard, _memory
from tensord.torch._device import NAME
from tensord.torch._remote import send


def get_rng_state(device: Any = None) -> Any:
    """The state stays in the daemon, so that checkpointing does not wait."""
    index = _device.index_for(device)
    name = _device.daemon_device(index)
    return _memory.wrap(send("get_rng_state").to(name), (torch.int64, (2,), (1,), 0), 16, index)


def set_rng_state(new_state: Any, device: Any = None) -> None:
    send(
        "set_rng_state",
        _memory.value_of(new_state.to(_device.torch_device(_device.index_for(device)))),
        results=0,
    )


def _prefer_steps_by_parameter() -> None:
    """PyTorch's optimizers give an accelerator each op for all parameters in turn. One parameter's
    ops then lie too far apart to be fused, and each is a pass over memory of its own."""
    module = importlib.import_module("torch.optim.optimizer")
    name = "_get_foreach_kernels_supported_devices"
    if supported := getattr(module, name, None):
        setattr(module, name, lambda: [device for device in supported() if device != NAME])


def register() -> None:
    module = ModuleType(f"torch.{NAME}")
    vars(module).update(
        _initialized=True,
        _is_in_bad_fork=lambda: False,
        current_device=_device.current_device,
        device=_device.using,
        device_count=lambda: len(_device.names()),
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
        get_device_name=_device.get_device_name,
        get_rng_state=get_rng_state,
        is_available=lambda: True,
        is_initialized=lambda: True,
        manual_seed=_device.manual_seed_all,
        manual_seed_all=_device.manual_seed_all,
        set_device=_device.set_device,
        set_rng_state=set_rng_state,
        synchronize=lambda device=None: sessions.current().synchronize(),
    )
    _setup_privateuseone_for_python_backend(NAME, module, device_guard=_guard.DeviceGuard())
    _guard.register()
    _prefer_steps_by_parameter()
