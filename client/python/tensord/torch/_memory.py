"""The daemon's figures for a device's memory, under the names that `torch.cuda` has for them."""

from __future__ import annotations

import dataclasses
from typing import Any

from tensord._transport import wire
from tensord.torch import _device

_KINDS = ("active", "allocated", "requested", "reserved")


@dataclasses.dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int


def _position(device: Any) -> int:
    name = _device.daemon_device(_device.index_for(device))
    return list(_device.session().devices).index(name)


def _usage(device: Any) -> Any:
    return _device.session().usage().devices[_position(device)]


def live_and_peak(device: Any = None) -> tuple[int, int]:
    usage = _usage(device)
    return usage.live_bytes, usage.peak_bytes


def memory_allocated(device: Any = None) -> int:
    """The bytes of this session's tensors. The daemon's cache of free blocks is no session's."""
    return live_and_peak(device)[0]


def max_memory_allocated(device: Any = None) -> int:
    return live_and_peak(device)[1]


def reset_peak_memory_stats(device: Any = None) -> None:
    name = _device.daemon_device(_device.index_for(device))
    _device.session().request(wire.command(stats={"reset_peak": name}))


def get_device_properties(device: Any = None) -> DeviceProperties:
    found = _device.session().pipeline.opened.devices[_position(device)]
    return DeviceProperties(found.description, found.memory_bytes)


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """How many more bytes this session's quota allows, and that quota."""
    usage = _usage(device)
    return max(usage.quota_bytes - usage.live_bytes, 0), usage.quota_bytes


def memory_stats_as_nested_dict(device: Any = None) -> dict[str, Any]:
    live, peak = live_and_peak(device)
    return {f"{kind}_bytes": {"all": {"current": live, "peak": peak}} for kind in _KINDS}


def memory_stats(device: Any = None) -> dict[str, int]:
    return {
        f"{kind}.all.{when}": value
        for kind, pools in memory_stats_as_nested_dict(device).items()
        for when, value in pools["all"].items()
    }


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    usage = _usage(device)
    rows = {
        "allocated": usage.live_bytes,
        "at the peak": usage.peak_bytes,
        "quota": usage.quota_bytes,
        "held for all sessions": usage.reserved_bytes,
    }
    lines = [f"{name:>22}  {size / 2**20:,.1f} MiB" for name, size in rows.items()]
    return "\n".join([_device.get_device_name(device), *lines])
