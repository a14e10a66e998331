"""Which of the daemon's devices each index stands for, and which index is current."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import MutableMapping, Sequence
from typing import Any

import torch

from tensord._base import errors, release, types
from tensord._transport import cuda_alias, placement, sessions
from tensord.torch._errors import translated
from tensord.torch._native import core

NAME = "tensord"
OLDEST_DAEMON = "0.2.0"  # The first that takes views and layouts in a call.

_ELSEWHERE = " of the daemon at "
_LOCAL_RANKS = placement.local_ranks()  # Each asks for an index of its own, even of a CPU.


class _State:
    chosen: list[str] | None = None
    visible: MutableMapping[sessions.ClientSession, list[str]] | None = None


class _Local(threading.local):
    index = 0  # The C++ core has its own.


_local = _Local()
_is_too_old = functools.cache(functools.partial(release.is_older, other=OLDEST_DAEMON))


def session() -> sessions.ClientSession:
    current = sessions.current()
    if _is_too_old(theirs := current.pipeline.opened.release):
        raise errors.SessionError(f"for the PyTorch device, {release.advice(theirs)}")
    return current


def synchronize(device: Any = None) -> None:
    """Waits for all of the session's work, and raises its late error, if it has one."""
    if sessions.is_open():
        with translated:
            sessions.current().synchronize()


def obey_visible_devices() -> None:
    """From now on CUDA_VISIBLE_DEVICES selects among the daemon's GPUs."""
    _State.visible = weakref.WeakKeyDictionary()


def _default_names() -> list[str]:
    current = session()
    if current.seats:
        return [
            device if address == current.address else f"{device}{_ELSEWHERE}{address}"
            for address, device in current.seats
        ]
    if _State.visible is None:
        found = cuda_alias.gpus_or_cpu(current.devices)
    elif (found := _State.visible.get(current, [])) == []:  # Like CUDA, it reads the variable once.
        found = cuda_alias.visible(current.devices, bool(current.private_daemon))
        _State.visible[current] = found
    return found * _LOCAL_RANKS if found == ["cpu"] else found


def names() -> list[str]:
    found = _State.chosen or _default_names()
    if core:
        core.set_device_count(len(found))
    return found


def device_count() -> int:
    return len(names())


def set_devices(devices: Sequence[str] | None) -> None:
    """Maps `tensord:0`, `tensord:1` and so on to these devices of the daemon.

    Existing tensors stay where they are. By default, and with None, the devices are the daemon's
    GPUs, or its CPU if it has none.
    """
    chosen = [
        types.full_name(name) for name in ([devices] if isinstance(devices, str) else devices or ())
    ]
    if unknown := [name for name in chosen if name not in session().devices]:
        raise RuntimeError(
            f"there is no device {unknown[0]!r}; this daemon has {', '.join(session().devices)}"
        )
    _State.chosen = chosen or None


def index_for(device: Any) -> int:
    """Takes what PyTorch takes for a device, or None for the current one."""
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return current_device() if index is None or index < 0 else int(index)


def is_meant_by(device: Any) -> bool:
    """Whether `Tensor.to` would take this for the device. It may be an index, or an alias."""
    return bool(torch._C._nn._parse_to(device)[0].type == NAME)


def daemon_device(index: int) -> str:
    if index >= len(known := names()):
        raise RuntimeError(f"there is no {NAME}:{index}; the {NAME} devices stand for {known}")
    if _ELSEWHERE in known[index]:
        raise RuntimeError(
            f"{NAME}:{index} is {known[index]}, and this rank uses the one at {session().address}; "
            "give each rank the device whose index is its LOCAL_RANK"
        )
    return known[index]


def index_of(name: str) -> int:
    if name not in names():
        raise RuntimeError(f"no {NAME} device stands for {name}; see tensord.torch.set_devices")
    is_current = names()[current_device() :][:1] == [name]
    return current_device() if is_current else names().index(name)


@functools.cache
def torch_device(index: int) -> Any:
    return torch.device(NAME, index)


def get_device_name(device: Any = None) -> str:
    """Says what a `tensord` device stands for, such as "cuda:0 (NVIDIA H100, sm_90) at
    box:7460"."""
    name = daemon_device(index_for(device))
    return f"{name} ({session().devices[name]}) at {session().address}"


def current_device() -> int:
    return int(core.current_device()) if core else _local.index


def set_device(device: Any) -> None:
    if core:
        torch._C._accelerator_setDeviceIndex(index_for(device))
    else:
        _local.index = index_for(device)


def exchange_device(device: Any) -> int:
    """Returns the index that was current."""
    outer = current_device()
    set_device(device)
    return outer


class Using:
    """Makes a device the current one, as a context manager."""

    def __init__(self, device: Any) -> None:
        self._device = device

    def __enter__(self) -> None:
        self._outer = exchange_device(self._device)

    def __exit__(self, *exception: object) -> None:
        set_device(self._outer)
