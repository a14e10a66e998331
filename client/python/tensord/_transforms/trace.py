"""Records the commands of one call of a function, and what else a replay must do.

The call really runs. So shapes and errors come from the daemon as always, and its results are good.
"""

from __future__ import annotations

import functools
import gc
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensord import autograd
from tensord._base import errors
from tensord._core import dispatch
from tensord._core.grad_state import OPAQUE, PARTIAL, GradSlot, GradState, History, Leaf, leaves_of
from tensord._core.tensor_base import is_tensor
from tensord._schema import op_table
from tensord._transport import sessions

if TYPE_CHECKING:
    from tensord._tensor import Tensor

# Both take the program's inputs.
Guard = Callable[[Sequence["Tensor"]], bool]
Effect = Callable[[Sequence["Tensor"]], None]
HistoryRule = Callable[[Sequence["Tensor"]], History]


class Trace:
    """The inputs are the arguments, and then each other tensor that the function turns out to
    use."""

    def __init__(self, session: sessions.ClientSession) -> None:
        self.session = session
        self.commands: list[bytes] = []
        self.inputs: list[Tensor] = []
        self.positions: dict[int, int] = {}  # Of the inputs, by handle.
        self.outputs: dict[int, int] = {}  # The handle in `commands` of each twin handed over.
        self.guards: list[Guard] = []
        self.effects: list[Effect] = []
        self._made: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        # Each input that requires grad gets a leaf in its history, to show what depends on it.
        self._markers: dict[Leaf, int] = {}
        self._before: dict[GradState, tuple[int, History, History]] = {}
        self._has_aliases = False
        self._grads_touched: set[int] = set()
        self._grads_set: list[GradSlot] = []

    def add_argument(self, tensor: Tensor) -> Tensor:
        """Returns a twin with a handle of its own, as the function may also capture `tensor`."""
        twin = dispatch.twin_of(tensor)
        self.position_of(twin)
        return twin

    def position_of(self, tensor: Tensor) -> int | None:
        """Makes a tensor an input, unless it was computed here."""
        if tensor._handle in self._made:
            return None
        if tensor._handle not in self.positions:
            if tensor._spec.session is not self.session:
                raise RuntimeError("jit: the tensors belong to different sessions")
            self.positions[tensor._handle] = len(self.inputs)
            self._mark(tensor._own_state(), len(self.inputs))
            self.inputs.append(tensor)
        return self.positions[tensor._handle]

    def _mark(self, state: GradState, position: int) -> None:
        kind, history, _ = self._before.get(state, (state.kind, state.history, ()))
        if state.kind:
            self._has_aliases |= state in self._before
            marker = Leaf(GradSlot(0))
            self._markers[marker] = position
            state.history = (state.history, marker)
        self._before[state] = kind, history, state.history

    def before_call(self, op: Any, tensors: list[Tensor], ask: bool) -> None:
        if ask and op not in (op_table.GRAD, op_table.GET_GRAD):
            raise errors.untraceable(f"the shape of {op.name}'s result depends on values")
        for tensor in tensors:
            self.position_of(tensor)

    def after_call(self, command: bytes, returned: Any) -> None:
        self.commands.append(command)
        for tensor in dispatch.as_tuple(returned):
            if tensor is not None and tensor._handle not in self.positions:
                self._made[tensor._handle] = tensor

    def history_rule(self, history: History) -> HistoryRule:
        """How to find the like of `history` for other inputs."""
        leaves = leaves_of(history)
        positions = [self._markers[leaf] for leaf in leaves if leaf in self._markers]
        doubts = tuple(leaves & {OPAQUE, PARTIAL} | ({PARTIAL} if self._has_aliases else set()))
        return lambda inputs: (*doubts, *[inputs[i]._state.history for i in positions])

    # The client predicts whether each `.grad` is None. These keep that true for replays.

    def note_backward(self, history: History, wanted: list[Tensor] | None, graph: bool) -> None:
        rule = self.history_rule(history)
        targets = [i for i in map(self.position_of, wanted or ()) if i is not None]
        reached = (self._markers.get(leaf, -1) for leaf in leaves_of(history))
        self._grads_touched.update(reached if wanted is None else targets)

        def effect(inputs: Sequence[Tensor]) -> None:
            chosen = None if wanted_all else [inputs[i] for i in targets]
            autograd._note_backward(session, rule(inputs), chosen, graph)

        wanted_all, session = wanted is None, self.session
        self.effects.append(effect)

    def note_grad_read(self, tensor: Tensor, is_none: bool) -> None:
        position = self.position_of(tensor)
        if position is not None and position not in self._grads_touched:
            self._grads_touched.add(position)
            self.guards.append(functools.partial(_grad_is, position, is_none))

    def note_grad_set(self, tensor: Tensor, is_none: bool) -> None:
        position = self.position_of(tensor)
        if position is not None:
            self._grads_touched.add(position)
            self._grads_set.append(tensor._own_slot())
            self.effects.append(functools.partial(_set_grad, position, is_none))

    def end(self) -> bool:
        """Takes the markers out. Returns whether the inputs' places in autograd are as they
        were."""
        for marker in self._markers:
            marker.slot = None
        for slot in self._grads_set:
            if slot.tensor is not None:
                slot.forget()
        unchanged = True
        for state, (kind, history, marked) in self._before.items():
            if state.kind == kind and state.history is marked:
                state.history = history
            else:
                unchanged = False
        return unchanged

    def hand_over(self, returned: list[Any]) -> list[Any]:
        """Swaps each result that was computed here for a twin, so that only a function that also
        keeps the result holds it still."""
        made = {
            leaf._handle: leaf
            for leaf in returned
            if is_tensor(leaf) and leaf._handle in self._made
        }
        twins = {id(tensor): dispatch.twin_of(tensor) for tensor in made.values()}
        self.outputs = {twins[id(tensor)]._handle: handle for handle, tensor in made.items()}
        return [twins.get(id(leaf), leaf) for leaf in returned]

    def has_leaked(self) -> bool:
        """Whether a tensor that was computed here is kept."""
        if self._made:
            gc.collect()
        return bool(self._made)


def _grad_is(position: int, none: bool, inputs: Sequence[Tensor]) -> bool:
    return autograd._has_grad(inputs[position]) != none


def _set_grad(position: int, is_none: bool, inputs: Sequence[Tensor]) -> None:
    tensor = inputs[position]
    tensor._own_slot().hold(None, tensor._spec.session.epoch)
    if not is_none:
        tensor._own_slot().forget()
