"""Adds the daemon's launches to `torch.profiler`, as the kernels of a device.

PyTorch's way to add a source of events is a C++ plug-in for Kineto, whose interface changes with
each release. So this wraps four methods of the class that both of its profilers use.
"""

from __future__ import annotations

import functools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.autograd.profiler import profile
from torch.autograd.profiler_util import FunctionEvent

from tensord._transport import sessions, wire
from tensord.torch import _device
from tensord.torch._device import NAME

_TIMELINE = "_tensord_timeline"


class _Timeline:
    def __init__(self) -> None:
        self._session = _device.session()
        # The first waits for earlier work, so that the second finds the daemon's clock quickly.
        self._session.request(wire.command(profile={}))
        before = time.time_ns()
        self._session.request(wire.command(profile={"on": True}))
        self._origin = (before + time.time_ns()) // 2
        self._spans: list[Any] = []

    def stop(self) -> None:
        self._spans = list(self._session.request(wire.command(profile={})).timeline.spans)

    def launches(self, base_ns: int) -> list[tuple[str, str, float, float]]:
        """Each one's name and stream, and its start and end in microseconds from `base_ns`."""
        shift = self._origin - base_ns
        return [
            (s.ops.replace(" ", " + "), s.stream, (s.start + shift) / 1e3, (s.end + shift) / 1e3)
            for s in self._spans
        ]


def _start(original: Callable[..., Any], self: Any) -> None:
    is_wanted = self.use_device == NAME
    setattr(self, _TIMELINE, _Timeline() if is_wanted and sessions.is_open() else None)
    original(self)


def _stop(original: Callable[..., Any], self: Any, *exception: Any) -> Any:
    try:
        if timeline := getattr(self, _TIMELINE, None):
            timeline.stop()
    finally:
        result = original(self, *exception)
    return result


def _parse(original: Callable[..., Any], self: Any, result: Any, **options: Any) -> Any:
    events = original(self, result, **options)
    if timeline := getattr(self, _TIMELINE, None):
        first = max((event.id for event in events), default=0) + 1
        kind = {"device_type": torch.autograd.DeviceType.PrivateUse1, "use_device": NAME}
        for number, (name, _, start, end) in enumerate(
            timeline.launches(result.trace_start_ns()), first
        ):
            events.append(
                FunctionEvent(number, name, 0, start, end, stack=[], input_shapes=[], **kind)
            )
    return events


def _export(original: Callable[..., Any], self: Any, path: Any, *args: Any, **options: Any) -> None:
    original(self, path, *args, **options)
    if timeline := getattr(self, _TIMELINE, None):
        trace = json.loads(Path(path).read_bytes())
        trace["traceEvents"] += [
            {
                "ph": "X",
                "cat": "kernel",
                "name": name,
                "pid": NAME,
                "tid": stream,
                "ts": start,
                "dur": end - start,
            }
            for name, stream, start, end in timeline.launches(trace.get("baseTimeNanoseconds", 0))
        ]
        Path(path).write_text(json.dumps(trace))


def register() -> None:
    wrappers: dict[str, Callable[..., Any]] = {
        "_start_trace": _start,
        "__exit__": _stop,
        "_parse_kineto_results": _parse,
        "export_chrome_trace": _export,
    }
    for name, wrapper in wrappers.items():
        setattr(profile, name, _wrapped(getattr(profile, name), wrapper))


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))
