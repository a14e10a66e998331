"""What carries a group's tensors."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol


class Message(NamedTuple):
    tensor: Any
    peer: int  # A rank of the group.


class Transport(Protocol):
    """The tensors are contiguous. `op` is "sum", "product", "max", "min" or "mean"."""

    def all_reduce(self, tensor: Any, op: str) -> None: ...

    def broadcast(self, tensor: Any, source: int) -> None: ...

    def all_gather(self, whole: Any, part: Any) -> None: ...

    def reduce_scatter(self, part: Any, whole: Any, op: str) -> None: ...

    def exchange(self, sent: list[Message], received: list[Message]) -> None:
        """All at once. The messages between two ranks keep their order."""

    def close(self) -> None:
        """Returns when the other ranks need nothing more of this one."""
