"""Which of the daemon's devices each index stands for, and which index is current."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tensord._base import types
from tensord._transport import sessions
from tensord.torch._remote import send

NAME = "tensord"


class _State:
    chosen: list[str] | None = None
    seed: int | None = None  # Until there is a session to give it to.


class _Local(threading.local):
    index = 0


_local = _Local()


def session() -> sessions.ClientSession:
    current = sessions.current()
    if _State.seed is not None:
        seed, _State.seed = _State.seed, None
        send("manual_seed", (seed + 2**63) % 2**64 - 2**63, results=0)
    return current


def _daemon_devices() -> dict[str, str]:
    return session().devices


def names() -> list[str]:
    return _State.chosen or list(_daemon_devices())[1:] or ["cpu"]


def set_devices(devices: Sequence[str] | None) -> None:
    """Maps `tensord:0`, `tensord:1` and so on to these devices of the daemon.

    Existing tensors stay where they are. By default, and with None, the devices are the daemon's
    GPUs, or its CPU if it has none.
    """
    chosen = [
        types.full_name(name) for name in ([devices] if isinstance(devices, str) else devices or ())
    ]
    if unknown := [name for name in chosen if name not in _daemon_devices()]:
        raise RuntimeError(
            f"there is no device {unknown[0]!r}; this daemon has {', '.join(_daemon_devices())}"
        )
    _State.chosen = chosen or None


def index_for(device: Any) -> int:
    """Takes what PyTorch takes for a device, or None for the current one."""
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return _local.index if index is None else int(index)


def daemon_device(index: int) -> str:
    session()
    # PyTorch's own threads for backward passes know only device 0, and abort on a Python error.
    torch._C._set_multithreading_enabled(False)
    if index >= len(known := names()):
        raise RuntimeError(f"there is no {NAME}:{index}; the {NAME} devices stand for {known}")
    return known[index]


def index_of(name: str) -> int:
    if name not in names():
        raise RuntimeError(f"no {NAME} device stands for {name}; see tensord.torch.set_devices")
    return names().index(name)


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
    if sessions.is_connected():
        session()


def current_device() -> int:
    return _local.index


def set_device(device: Any) -> None:
    _local.index = index_for(device)


@contextlib.contextmanager
def using(device: Any) -> Iterator[None]:
    outer = _local.index
    set_device(device)
    try:
        yield
    finally:
        set_device(outer)
