"""The process group "tensord".

To PyTorch it is Gloo under another name, so CPU tensors need nothing of ours. Each collective is an
op of PyTorch's dispatcher, and those on the device's tensors have kernels here.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from tensord.torch._device import NAME
from tensord.torch._patching import Patch, apply_all


def _create(store: Any, rank: int, size: int, timeout: timedelta) -> Any:
    return dist.ProcessGroupGloo(store, rank, size, timeout)


def _with_the_cpu(original: Callable[..., None]) -> Callable[..., None]:
    """Left to choose, PyTorch makes a group for the accelerator alone."""

    @functools.wraps(original)
    def configure(self: Any, backend: Any) -> None:
        original(self, backend)
        if NAME in self.device_backend_map:
            self.device_backend_map.setdefault("cpu", self.device_backend_map[NAME])

    return configure


def _never_split(original: Callable[..., Any]) -> Callable[..., Any]:
    """With a `device_id`, PyTorch would make a subgroup by a method that only NCCL's class has."""

    @functools.wraps(original)
    def find(process_group: Any, *args: Any) -> Any:
        is_ours = getattr(process_group.bound_device_id, "type", None) == NAME
        return None if is_ours else original(process_group, *args)

    return find


def _after(step: Callable[[Any], None]) -> Callable[[Any], Any]:
    def patch(original: Callable[[Any], None]) -> Callable[[Any], None]:
        def end(process_group: Any) -> None:
            try:
                step(process_group)
            finally:
                original(process_group)

        return end

    return patch


def register() -> Any:
    if not (dist.is_available() and dist.is_gloo_available()):
        return None
    from tensord.torch._distributed import groups, kernels

    dist.Backend.register_backend(NAME, _create, devices=["cpu", NAME])
    dist.Backend.backend_capability["gloo"].append(NAME)
    apply_all(
        [
            Patch("torch.distributed:BackendConfig", "__init__", _with_the_cpu),
            Patch("torch.distributed.distributed_c10d", "_get_split_source", _never_split),
            Patch("torch.distributed:ProcessGroup", "shutdown", _after(groups.close)),
            Patch("torch.distributed:ProcessGroup", "abort", _after(groups.forget)),
        ]
    )
    return kernels.register()
