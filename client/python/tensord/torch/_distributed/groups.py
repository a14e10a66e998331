"""What is kept for each process group: its transports, and the messages that have not left."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import logging
import socket
import sys
from typing import Any

import torch
import torch.distributed as dist

from tensord.torch import _device
from tensord.torch._device import NAME
from tensord.torch._distributed import nccl, roll_call
from tensord.torch._distributed.relay import Relay
from tensord.torch._distributed.transport import Message, Transport

_THIS_HOST = ("unix:", "localhost:", "127.", "[::1]")
_NOT_YET = (
    "a group of more than two ranks has sent before its first collective on the device, such as "
    "barrier(device_ids=[...])"
)


@functools.cache
def _notice(reason: str) -> None:
    text = "tensord: the ranks' tensors are relayed through their processes, as %s"
    logging.getLogger("tensord").warning(text, reason)


class Group:
    def __init__(self, process_group: Any) -> None:
        self.rank: int = process_group.rank()
        self.size: int = process_group.size()
        self.process_group = process_group
        self._relay = Relay(process_group)
        self._transports: dict[int, Transport] = {}  # By the device's index.
        self._sent: list[Message] = []
        self._received: list[Message] = []
        self._works: list[Any] = []  # PyTorch's C++ would keep only their base class.

    def transport(self, tensor: Any) -> Transport:
        """For a collective that every rank calls."""
        self.flush()
        return self._transport(tensor.get_device())

    def post(self, message: Message, is_sent: bool, work: Any) -> None:
        """Messages leave together at the next `flush`, or two ranks that both send would block."""
        self._works.append(work)
        (self._sent if is_sent else self._received).append(message)

    def flush(self) -> None:
        sent, received, self._sent, self._received = self._sent, self._received, [], []
        self._works = []
        if messages := [*sent, *received]:
            index = messages[0].tensor.get_device()
            if index in self._transports or self.size <= 2:
                self._transport(index).exchange(sent, received)
            else:  # NCCL cannot start without the ranks that take no part.
                _notice(self._own_obstacle(index) or _NOT_YET)
                self._relay.exchange(sent, received)

    def close(self) -> None:
        self.flush()
        for transport in self._transports.values():
            transport.close()

    def _transport(self, index: int) -> Transport:
        if index not in self._transports:
            self._transports[index] = self._connect(index)
        return self._transports[index]

    def _own_obstacle(self, index: int) -> str:
        if _device.daemon_device(index) == "cpu":
            return "a rank's device is a CPU"
        if _device.session().private_daemon and self.size > 1:
            return "each rank has a private daemon; under `tensorctl run` they would share one"
        is_ours = f"{NAME}:{NAME}" in dist.get_backend_config(self.process_group)
        return "" if is_ours else f'the group is Gloo\'s; the backend "{NAME}" would use NCCL'

    def _connect(self, index: int) -> Transport:
        """The ranks agree on NCCL, or on why they cannot use it."""
        session, group_id = _device.session(), b""
        if not (obstacle := self._own_obstacle(index)) and self.rank == 0:
            try:
                group_id = nccl.new_group_id(index)
            except NotImplementedError:
                obstacle = "the daemon has no NCCL"
        host = socket.gethostname() if session.address.startswith(_THIS_HOST) else ""
        gpu = f"{host} {session.address} {_device.daemon_device(index)}"
        text = f"{hashlib.sha256(gpu.encode()).hexdigest()};{group_id.hex()};{obstacle}"
        texts = roll_call.gather(self.process_group, text)
        gpus, ids, obstacles = zip(*(each.split(";", 2) for each in texts))
        shared = "two ranks share a GPU" if len(set(gpus)) < self.size else ""
        if reason := next(filter(None, obstacles), shared):
            _notice(reason)
            return self._relay
        timeout = self.process_group._get_backend(torch.device("cpu")).options._timeout
        _close_at_exit()
        return nccl.Nccl(
            bytes.fromhex(ids[0]), self.rank, self.size, index, timeout.total_seconds()
        )


_groups: dict[Any, Group] = {}


def of(process_group: Any) -> Group:
    if process_group not in _groups:
        _groups[process_group] = Group(process_group)
    return _groups[process_group]


def close(process_group: Any) -> None:
    if group := _groups.pop(process_group, None):
        group.close()


def forget(process_group: Any) -> None:
    _groups.pop(process_group, None)


@functools.cache
def _close_at_exit() -> None:
    """A session that ends abandons its work, which a slower rank may still be waiting for."""

    @atexit.register  # Now, so that it runs before the session's own hook.
    def close_all() -> None:
        for process_group in [] if hasattr(sys, "last_value") else list(_groups):
            with contextlib.suppress(RuntimeError):
                close(process_group)
