"""Streams and events. All of a session's work is in one queue, so a stream is only a name."""

from __future__ import annotations

import struct
from typing import Any

import torch

from tensord._base.interrupts import Mailbox
from tensord._transport import sessions, wire
from tensord.torch import _commands, _device
from tensord.torch._errors import translated
from tensord.torch._native import core
from tensord.torch._patching import stand_in

QUERY_SECONDS = 0.01  # How long `Stream.query` gives an idle daemon to say so.


class Marker:
    """A point in a device's work, and the time at which the device reached it."""

    def __init__(self, index: int, is_timed: bool) -> None:
        _commands.forbid_replay()
        self._session, self._is_timed, self._reply = _device.session(), is_timed, Mailbox()
        clock = _commands.call(self._session, "clock", _device.daemon_device(index))
        self._session.post(wire.READ, clock.number, into=self._reply)

    def query(self) -> bool:
        return self._reply.is_full

    def synchronize(self) -> int:
        """Returns that time, in nanoseconds."""
        with translated:
            reply = self._session.collect(self._reply)
        # Its error has been raised once already, if it has no time.
        return int(struct.unpack("<q", reply.tensor.data or bytes(8))[0])

    def milliseconds_until(self, end: Marker) -> float:
        if not (self._is_timed and end._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        return (end.synchronize() - self.synchronize()) / 1e6


def is_idle() -> bool:
    return not sessions.is_open() or sessions.current().is_idle(QUERY_SECONDS)


class Stream(torch.Stream):  # type: ignore[misc]
    """Like `torch.cuda.Stream`."""

    def __new__(cls, device: Any = None, priority: int = 0, **identity: int) -> Any:
        if identity:
            return super().__new__(cls, **identity)
        if core:
            return super().__new__(
                cls, _device.torch_device(_device.index_for(device)), priority=priority
            )
        return _stream(0, device)

    def query(self) -> bool:
        return is_idle()

    def synchronize(self) -> None:
        _device.synchronize()

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        """The one queue has that order already."""

    def wait_stream(self, stream: Any) -> None:
        """The one queue has that order already."""


class _Event:
    """What the pure-Python path needs of `torch.Event`, which only C++ can implement."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._is_timed = enable_timing
        self._marker: Marker | None = None

    def record(self, stream: Any = None) -> None:
        self._marker = Marker(_device.index_for(stream and stream.device), self._is_timed)

    def wait(self, stream: Any = None) -> None:
        """The one queue has that order already."""

    def query(self) -> bool:
        return self._marker is None or self._marker.query()

    def synchronize(self) -> None:
        if self._marker is not None:
            self._marker.synchronize()

    def elapsed_time(self, end_event: _Event) -> float:
        if self._marker is None or end_event._marker is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return self._marker.milliseconds_until(end_event._marker)


def _native_event(
    enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
) -> Any:
    options = {"enable_timing": enable_timing, "blocking": blocking, "interprocess": interprocess}
    return torch.Event(_device.NAME, **options)


Event: Any = stand_in(torch.Event, _native_event) if core else _Event


def _stream(number: int, device: Any) -> Any:
    kind = int(torch._C._autograd.DeviceType.PrivateUse1)
    return Stream(stream_id=number, device_index=_device.index_for(device), device_type=kind)


def default_stream(device: Any = None) -> Any:
    return _stream(0, device)


def current_stream(device: Any = None) -> Any:
    index = _device.index_for(device)
    return _stream(torch.accelerator.current_stream(index).stream_id if core else 0, index)


def set_stream(stream: Any) -> None:
    if core and stream is not None:
        torch.accelerator.set_stream(stream)


class StreamContext:
    """Makes a stream and its device the current ones, as a context manager."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._outer_device = _device.exchange_device(self.stream and self.stream.device)
        self._outer = current_stream()
        set_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        set_stream(self._outer)
        _device.set_device(self._outer_device)
