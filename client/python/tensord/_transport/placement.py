"""Spreads the ranks of a job over a list of daemons."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import grpc

from tensord._base.errors import SessionError
from tensord._transport.channel import Channel

LIST_SECONDS = 10


class Seat(NamedTuple):
    """Where a rank computes."""

    address: str
    device: str


def addresses_in(text: str) -> list[str]:
    """gRPC's own `ipv4:` and `ipv6:` lists name one daemon."""
    if text.startswith(("ipv4:", "ipv6:")):
        return [text]
    return [address.strip() for address in re.split(",(?=[^,]*:)", text)]


def _number(variable: str, default: int) -> int:
    """One of the variables that torchrun sets."""
    return int(os.environ.get(variable, default))


def local_ranks() -> int:
    return _number("LOCAL_WORLD_SIZE", 1)


def survey(
    addresses: Sequence[str], open_channel: Callable[[str], Channel]
) -> dict[str, dict[str, str]]:
    """Each daemon's devices, with their descriptions."""
    found = {}
    for address in addresses:
        with contextlib.closing(open_channel(address)) as channel:
            try:
                devices = channel.call("ListDevices", LIST_SECONDS).devices
            except grpc.RpcError as error:
                raise SessionError(
                    f"cannot use the daemon at {address}: {error.details()}"
                ) from None
        found[address] = {each.name: each.description for each in devices}
    return found


def seats(daemons: Mapping[str, Mapping[str, str]]) -> list[Seat]:
    """One for each rank: the GPUs in order, or if there are none, even shares of the CPUs."""
    gpus = [
        Seat(address, name) for address, devices in daemons.items() for name in list(devices)[1:]
    ]
    ranks, addresses = _number("WORLD_SIZE", 1), list(daemons)
    if gpus and ranks > len(gpus):
        raise RuntimeError(f"the job has {ranks} ranks, and its daemons have {len(gpus)} GPUs")
    return gpus or [Seat(addresses[rank * len(addresses) // ranks], "cpu") for rank in range(ranks)]


def choose(daemons: Mapping[str, Mapping[str, str]]) -> tuple[str, list[Seat]]:
    """This process's daemon, and the seats that the indices of its devices stand for.

    A launcher's ranks count their devices from 0, so they see only their own seats.
    """
    every, rank = seats(daemons), _number("RANK", 0)
    address = every[rank].address
    if "LOCAL_WORLD_SIZE" not in os.environ:
        return address, [seat for seat in every if seat.address == address]
    first = rank - _number("LOCAL_RANK", 0)
    return address, every[first : first + local_ranks()]
