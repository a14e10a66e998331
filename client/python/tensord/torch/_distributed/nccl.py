"""Collectives inside the daemons. Each is one command, and nothing waits for it."""

from __future__ import annotations

import itertools
from typing import Any

from tensord._transport import wire
from tensord.torch import _commands, _device
from tensord.torch._distributed.transport import Message
from tensord.torch._errors import translated
from tensord.torch._storages import handle_for

_MAX_SECONDS = 1e6  # The daemon's bound on a timeout.
_numbers = itertools.count(1)


def new_group_id(index: int) -> bytes:
    """Raises NotImplementedError if the device has no NCCL."""
    made = _commands.call(_device.session(), "new_group_id", _device.daemon_device(index))
    with translated:
        return bytes(made.session.wait(wire.READ, made.number).tensor.data)


class Nccl:
    def __init__(self, group_id: bytes, rank: int, size: int, index: int, seconds: float) -> None:
        self._session, self._number = _device.session(), next(_numbers)
        device, timeout = _device.daemon_device(index), min(seconds, _MAX_SECONDS)
        self._call("join_group", self._number, tuple(group_id), rank, size, device, timeout)

    def _call(self, op: str, *args: Any) -> None:
        _commands.forbid_replay()
        _commands.call(self._session, op, *args)

    def all_reduce(self, tensor: Any, op: str) -> None:
        self._call("all_reduce_", handle_for(tensor), self._number, op)

    def broadcast(self, tensor: Any, source: int) -> None:
        self._call("broadcast_", handle_for(tensor), self._number, source)

    def all_gather(self, whole: Any, part: Any) -> None:
        self._call("all_gather_", handle_for(whole), self._number, handle_for(part))

    def reduce_scatter(self, part: Any, whole: Any, op: str) -> None:
        self._call("reduce_scatter_", handle_for(part), self._number, handle_for(whole), op)

    def exchange(self, sent: list[Message], received: list[Message]) -> None:
        self._call(
            "exchange_",
            [handle_for(each.tensor) for each in received],
            self._number,
            [handle_for(each.tensor) for each in sent],
            tuple(each.peer for each in received),
            tuple(each.peer for each in sent),
        )

    def close(self) -> None:
        if not self._session.pipeline.has_failed():
            self._call("leave_group", self._number)
            with translated:
                self._session.synchronize()
