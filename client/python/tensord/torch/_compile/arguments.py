"""Splits the arguments of a graph into the handles that a call sends, and what selects its program.

Dynamo's guards have settled their types, dtypes, ranks and devices. The rest is in 64-bit words:

    a tensor on the device    the first argument with its handle, where its storage starts in that
                              handle's, its offset, its sizes and its strides
    an integer                itself

`csrc/arguments.cc` does the same.
"""

from __future__ import annotations

from array import array
from typing import Any, NamedTuple

import torch

from tensord._transport.sessions import ClientSession
from tensord.torch import _storages
from tensord.torch._native import core

STORAGE_WORDS = 2  # A tensor's words begin with so many that are not of its layout.


class Arguments(NamedTuple):
    session: ClientSession
    device: int  # The index of the last tensor's.
    handles: bytes  # Each distinct one, in 8 bytes.
    words: bytes
    others: list[Any]  # The arguments that have no words.

    @staticmethod
    def of(args: list[Any]) -> Arguments | None:
        """None unless there are tensors on the device, and all of one session."""
        parts = core.split_arguments(args, torch.Tensor) if core else _split(args)
        return Arguments(*parts) if parts else None

    def context(self) -> tuple[Any, ...]:
        """What a program depends on beside the words. A number on the CPU is a constant of it."""
        others = (repr(x.item()) if isinstance(x, torch.Tensor) else x for x in self.others)
        return self.session.pipeline, *others

    def numbers(self) -> list[int]:
        return array("q", self.words).tolist()

    def distinct_handles(self) -> list[int]:
        return array("Q", self.handles).tolist()


def is_integer(arg: Any) -> bool:
    return type(arg) is int and -(2**63) <= arg < 2**63


def _split(args: list[Any]) -> tuple[Any, ...] | None:
    sessions, firsts, words, others = set(), dict[int, int](), array("q"), []
    for position, arg in enumerate(args):
        if isinstance(arg, torch.Tensor) and (place := _storages.locate(arg.untyped_storage())):
            session, handle, start = place
            sessions.add(session)
            index = arg.get_device()
            words.extend((firsts.setdefault(handle, position), start, arg.storage_offset()))
            words.extend((*arg.shape, *arg.stride()))
        elif is_integer(arg):
            words.append(arg)
        else:
            others.append(arg)
    if len(sessions) != 1:
        return None
    return session, index, array("Q", firsts).tobytes(), words.tobytes(), others
