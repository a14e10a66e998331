"""The daemon's GPUs. The client's own machine needs none."""

from __future__ import annotations

from typing import Any

from tensord._base import types
from tensord._core.dispatch import call
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord._transport import sessions

__all__ = [
    "Event",
    "device_count",
    "get_device_name",
    "is_available",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]

_Choice = types.Device | int | None


def _names() -> list[str]:
    return list(sessions.current().devices)


def _position(device: _Choice) -> int:
    """Of a GPU among the daemon's devices."""
    name = types.full_name("cuda" if device is None else device)
    if name not in _names()[1:]:
        raise RuntimeError(f"there is no GPU {name!r}; this daemon has {', '.join(_names())}")
    return _names().index(name)


def _usage(device: _Choice) -> Any:
    return sessions.current().usage().devices[_position(device)]


def device_count() -> int:
    return len(_names()) - 1


def is_available() -> bool:
    return device_count() > 0


def get_device_name(device: _Choice = None) -> str:
    description = sessions.current().devices[_names()[_position(device)]]
    return description.rpartition(", ")[0]


def synchronize(device: _Choice = None) -> None:
    """Waits for this session's work, on that GPU and all other devices. Other sessions run on."""
    _position(device)
    sessions.current().synchronize()


def memory_allocated(device: _Choice = None) -> int:
    """The bytes of this session's tensors."""
    return int(_usage(device).live_bytes)


def max_memory_allocated(device: _Choice = None) -> int:
    """The most that `memory_allocated` has been."""
    return int(_usage(device).peak_bytes)


def memory_reserved(device: _Choice = None) -> int:
    """The bytes that the daemon holds for the tensors of all sessions, in use or cached."""
    return int(_usage(device).reserved_bytes)


class Event:
    """A point in the session's work on a GPU, timed by that GPU's own clock."""

    def __init__(self, enable_timing: bool = False, *, device: _Choice = None) -> None:
        self._timed = enable_timing
        self._device = types.full_name("cuda" if device is None else device)
        self._time: Tensor | None = None

    def record(self) -> None:
        """Marks the end of the work so far. It does not wait."""
        self._time = call(op_table.CLOCK, self._device)

    def synchronize(self) -> None:
        """Waits for the work before the mark."""
        if self._time is not None:
            self._time.item()

    def elapsed_time(self, end_event: Event) -> float:
        """Waits for both events, and returns the milliseconds between them."""
        if not (self._timed and end_event._timed):
            raise ValueError("both events must be created with enable_timing=True")
        if self._time is None or end_event._time is None:
            raise ValueError("both events must be recorded first")
        if self._device != end_event._device:
            raise ValueError(f"the events are on {self._device} and {end_event._device}")
        return float(end_event._time - self._time) / 1e6
