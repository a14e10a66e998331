"""The device module, which PyTorch knows as `torch.tensord`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import threading
import types
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from tensord import _session, _types
from tensord.torch import _guard, _memory
from tensord.torch._remote import send

NAME = "tensord"


class _State:
    chosen: list[str] | None = None
    seed: int | None = None  # Until there is a session to give it to.


class _Local(threading.local):
    index = 0


_local = _Local()


def session() -> _session.Session:
    current = _session.current()
    if _State.seed is not None:
        seed, _State.seed = _State.seed, None
        send("manual_seed", (seed + 2**63) % 2**64 - 2**63, results=0)
    return current


def _daemon_devices() -> dict[str, str]:
    return {device.name: device.description for device in session()._pipeline.opened.devices}


def _names() -> list[str]:
    return _State.chosen or list(_daemon_devices())[1:] or ["cpu"]


def set_devices(devices: Sequence[str] | None) -> None:
    """Says which of the daemon's devices `tensord:0`, `tensord:1` and so on are, for new tensors.

    By default, and with None, they are its GPUs, or its CPU if it has none.
    """
    names = [
        _types.full_name(name)
        for name in ([devices] if isinstance(devices, str) else devices or ())
    ]
    if unknown := [name for name in names if name not in _daemon_devices()]:
        raise RuntimeError(
            f"there is no device {unknown[0]!r}; this daemon has {', '.join(_daemon_devices())}"
        )
    _State.chosen = names or None


def index_for(device: Any) -> int:
    """Takes what PyTorch takes for a device, or None for the current one."""
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return _local.index if index is None else int(index)


def daemon_device(index: int) -> str:
    session()
    # PyTorch's own threads for backward passes know only device 0, and abort on a Python error.
    torch._C._set_multithreading_enabled(False)
    if index >= len(names := _names()):
        raise RuntimeError(f"there is no {NAME}:{index}; the {NAME} devices stand for {names}")
    return names[index]


def index_of(name: str) -> int:
    if name not in _names():
        raise RuntimeError(f"no {NAME} device stands for {name}; see tensord.torch.set_devices")
    return _names().index(name)


@functools.cache
def torch_device(index: int) -> Any:
    return torch.device(NAME, index)


def get_device_name(device: Any = None) -> str:
    """Says what a `tensord` device stands for, such as "cuda:0 (NVIDIA H100, sm_90) at
    box:7460"."""
    name = daemon_device(index_for(device))
    return f"{name} ({_daemon_devices()[name]}) at {session().address}"


def manual_seed_all(seed: int) -> None:
    """`torch.manual_seed` calls this, and must not start a daemon by that."""
    _State.seed = seed
    if _session._stack and not _session._stack[-1]._pipeline.has_failed():
        session()


def get_rng_state(device: Any = None) -> Any:
    """The state stays in the daemon, so that checkpointing does not wait."""
    index = index_for(device)
    name = daemon_device(index)
    return _memory.wrap(send("get_rng_state").to(name), (torch.int64, (2,), (1,), 0), 16, index)


def set_rng_state(new_state: Any, device: Any = None) -> None:
    send(
        "set_rng_state", _memory.value_of(new_state.to(torch_device(index_for(device)))), results=0
    )


def set_device(device: Any) -> None:
    _local.index = index_for(device)


@contextlib.contextmanager
def _using(device: Any) -> Iterator[None]:
    outer = _local.index
    set_device(device)
    try:
        yield
    finally:
        set_device(outer)


def _prefer_steps_by_parameter() -> None:
    """PyTorch's optimizers give an accelerator each op for all parameters in turn. One parameter's
    ops then lie too far apart to be fused, and each is a pass over memory of its own."""
    module = importlib.import_module("torch.optim.optimizer")
    name = "_get_foreach_kernels_supported_devices"
    if supported := getattr(module, name, None):
        setattr(module, name, lambda: [device for device in supported() if device != NAME])


def register() -> None:
    module = types.ModuleType(f"torch.{NAME}")
    vars(module).update(
        _initialized=True,
        _is_in_bad_fork=lambda: False,
        current_device=lambda: _local.index,
        device=_using,
        device_count=lambda: len(_names()),
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
        get_device_name=get_device_name,
        get_rng_state=get_rng_state,
        is_available=lambda: True,
        is_initialized=lambda: True,
        manual_seed=manual_seed_all,
        manual_seed_all=manual_seed_all,
        set_device=set_device,
        set_rng_state=set_rng_state,
        synchronize=lambda device=None: _session.synchronize(),
    )
    _setup_privateuseone_for_python_backend(NAME, module, device_guard=_guard.DeviceGuard())
    _guard.register()
    _prefer_steps_by_parameter()
