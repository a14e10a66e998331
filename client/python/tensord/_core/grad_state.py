"""What the client knows of autograd, so that it need not ask.

The daemon owns the tape. The client only tracks whether a tensor requires grad, and which leaves it
depends on, from which it can tell whether a `.grad` is None.
"""

from __future__ import annotations

import enum
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tensord._base import errors

if TYPE_CHECKING:
    from tensord._base.types import dtype
    from tensord._tensor import Tensor
    from tensord._transforms.trace import Trace

PLAIN, LEAF, COMPUTED = range(3)


class Mode(threading.local):
    enabled = True
    trace: Trace | None = None  # While jit records this thread's commands.
    autocast: tuple[tuple[str, dtype], ...] = ()  # For each kind of device that it is on for.
    transforms = 0  # How many calls of vmap and traces of jit it is inside.


mode = Mode()


def refuse_read_in_trace() -> None:
    if mode.trace is not None:
        raise errors.untraceable("the function reads the value of a tensor")


class Knowledge(enum.Enum):
    HELD = enum.auto()  # The slot's tensor, or its None, is the grad.
    FRESH = enum.auto()  # A plain backward pass has made one, laid out like its tensor.
    UNKNOWN = enum.auto()


class GradSlot:
    """The client's side of one tensor's `.grad`.

    Its knowledge holds for one epoch of the session. A new epoch starts whenever any `.grad` may
    have changed unseen: after a late error, or a backward pass through an opaque history.
    """

    __slots__ = ("epoch", "knowledge", "retained", "tensor")

    def __init__(self, epoch: int) -> None:
        self.retained = False  # Whether it is a computed tensor's, which the client cannot predict.
        self.hold(None, epoch)

    def hold(self, tensor: Tensor | None, epoch: int) -> None:
        self.knowledge, self.tensor, self.epoch = Knowledge.HELD, tensor, epoch

    def forget(self) -> None:
        self.knowledge, self.tensor = Knowledge.UNKNOWN, None

    def note_backward(self, predictable: bool, before: int, after: int) -> None:
        """Notes a pass that reached this slot. `before` and `after` are the epochs around it."""
        if not predictable or self.epoch != before:
            self.knowledge = Knowledge.UNKNOWN
        elif self.knowledge is Knowledge.HELD and self.tensor is None:
            self.knowledge = Knowledge.FRESH
        self.epoch = after


class Leaf:
    """Where a history ends. It loses its slot if the tensor stops requiring grad."""

    __slots__ = ("slot",)

    def __init__(self, slot: GradSlot | None) -> None:
        self.slot = slot


# Stands for a history that only the daemon knows, such as that of a gradient.
OPAQUE = Leaf(None)
# Says that a history may reach only some of its leaves.
PARTIAL = Leaf(None)

History = Leaf | tuple["History", ...]


class GradState:
    """Shared by a base and its views, since a write through any of them changes it for all."""

    __slots__ = ("history", "kind", "leaf")

    def __init__(self, kind: int = PLAIN, history: History = ()) -> None:
        self.kind = kind
        self.history = history
        self.leaf: Leaf | None = None  # The base's own, while it is one.


# Stands for the state of every plain tensor that has no views. It is never changed.
SHARED_PLAIN = GradState()


def history_of(tensors: Iterable[Tensor]) -> History:
    histories = [tensor._state.history for tensor in tensors if tensor._state.kind]
    return histories[0] if len(histories) == 1 else tuple(histories)


def leaves_of(history: History) -> set[Leaf]:
    leaves: set[Leaf] = set()
    seen: set[int] = set()
    stack = [history]
    while stack:
        node = stack.pop()
        if isinstance(node, Leaf):
            leaves.add(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack += node
    return leaves
