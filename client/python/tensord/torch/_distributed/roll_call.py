"""Short texts between the ranks' processes, by which they notice who has failed or gone.

Gloo names no rank in its errors, and ends the process if two disagree on a message's size.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.distributed as dist

from tensord._base.text import printable

_BYTES = 512
_TAG = 0x7E450  # Apart from the program's own messages.


@contextlib.contextmanager
def talking_to(peer: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        what = "has not come in time" if "Timed out" in str(error) else "has gone"
        raise dist.DistBackendError(f"rank {peer} of the group {what}") from error


def _packed(text: str) -> Any:
    data = bytearray(text.encode(errors="replace")[:_BYTES].ljust(_BYTES, b"\0"))
    return torch.frombuffer(data, dtype=torch.uint8)


def _unpacked(tensor: Any) -> str:
    return printable(tensor.numpy().tobytes().rstrip(b"\0").decode(errors="replace"))


def swap(process_group: Any, texts: Mapping[int, str]) -> dict[int, str]:
    """Tells each of these ranks its text, and returns what each has told this one."""
    heard, works = {peer: _packed("") for peer in texts}, []
    for peer, text in texts.items():
        with talking_to(peer):
            works.append((peer, process_group.recv([heard[peer]], peer, _TAG)))
            works.append((peer, process_group.send([_packed(text)], peer, _TAG)))
    for peer, work in works:
        with talking_to(peer):
            work.wait()
    return {peer: _unpacked(tensor) for peer, tensor in heard.items()}


def others(process_group: Any) -> list[int]:
    return [rank for rank in range(process_group.size()) if rank != process_group.rank()]


def gather(process_group: Any, text: str) -> list[str]:
    """Every rank's text, in their order."""
    heard = swap(process_group, dict.fromkeys(others(process_group), text))
    return [heard.get(rank, text) for rank in range(process_group.size())]
