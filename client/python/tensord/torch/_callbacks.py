"""What the C++ core calls in Python, by these names."""

from __future__ import annotations

from typing import Any

import torch

from tensord._transport import sessions
from tensord._transport.call_sites import classify
from tensord.torch import _device, _storages
from tensord.torch._device import synchronize
from tensord.torch._memory import live_and_peak, mem_get_info, reset_peak_memory_stats
from tensord.torch._native import core
from tensord.torch._random import default_generator
from tensord.torch._streams import Marker, is_idle

__all__ = ["Marker", "classify", "default_generator", "is_idle", "live_and_peak", "synchronize"]

free_and_total = mem_get_info
is_connected = sessions.is_open
reset_peak = reset_peak_memory_stats


def allocate(nbytes: int, index: int) -> tuple[sessions.ClientSession, int]:
    handle = _storages.allocate(nbytes, torch.uint8, index)
    return handle.session, handle.disown()


def place(index: int) -> tuple[sessions.ClientSession, str]:
    """The current session, and its name for a device."""
    return _device.session(), _device.daemon_device(index)


def scalar_type(dtype: Any) -> int:
    """The number that C++ has for a dtype."""
    return int(core.scalar_type(torch.empty(0, dtype=dtype, device="meta")))
