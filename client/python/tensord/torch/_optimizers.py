"""What PyTorch's optimizers need to be told about the device."""

from __future__ import annotations

import importlib
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tensord.torch._device import NAME


def _prefer_steps_by_parameter() -> None:
    """They give an accelerator each op for all parameters in turn. One parameter's ops then lie too
    far apart to be fused, and each is a pass over memory of its own."""
    module = importlib.import_module("torch.optim.optimizer")
    name = "_get_foreach_kernels_supported_devices"
    if supported := getattr(module, name, None):
        setattr(module, name, lambda: [device for device in supported() if device != NAME])


def _start_momentum_at_zero(optimizer: Any, args: Any, kwargs: Any) -> None:
    """SGD takes a copy of the first gradient for its buffer, which would hold that step's error for
    good. Without dampening, a buffer of zeros gives the same values."""
    if type(optimizer) is not torch.optim.SGD or optimizer.state or torch.compiler.is_compiling():
        return
    groups = optimizer.param_groups
    if any(group["dampening"] or group["differentiable"] for group in groups):
        return
    for p in (p for group in groups if group["momentum"] for p in group["params"]):
        if p.grad is not None and p.device.type == NAME:
            optimizer.state[p]["momentum_buffer"] = torch.zeros_like(p)


def register() -> None:
    _prefer_steps_by_parameter()
    register_optimizer_step_pre_hook(_start_momentum_at_zero)
