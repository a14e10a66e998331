"""Reverse-mode differentiation, which runs in the daemon."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tensord._core.dispatch import call
from tensord._core.grad_state import (
    OPAQUE,
    PARTIAL,
    GradSlot,
    History,
    Knowledge,
    history_of,
    leaves_of,
    mode,
)
from tensord._core.tensor_base import is_tensor
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor
    from tensord._transport.sessions import ClientSession

__all__ = ["backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether this thread's ops are recorded."""
    return mode.enabled


class _GradMode:
    """A context manager and a decorator."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._outer: list[bool] = []

    def __enter__(self) -> None:
        self._outer.append(mode.enabled)
        mode.enabled = self._enabled

    def __exit__(self, *exception: object) -> None:
        mode.enabled = self._outer.pop()

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def in_mode(*args: Any, **kwargs: Any) -> Any:
            outer = mode.enabled
            try:  # Unlike `with`, this leaves no instant at which Ctrl-C would keep the mode.
                mode.enabled = self._enabled
                return function(*args, **kwargs)
            finally:
                mode.enabled = outer

        return cast(_Function, in_mode)


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """Turns recording off for this thread, as a context manager or a decorator."""
    return _GradMode(False) if function is None else _GradMode(False)(function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """Turns recording on for this thread, as a context manager or a decorator."""
    return _GradMode(True) if function is None else _GradMode(True)(function)


class set_grad_enabled(_GradMode):
    """Sets at once whether this thread records. As a context manager, it undoes that on exit."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return super().__call__(function)


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if is_tensor(tensors) else list(tensors)


def _seeds(outputs: list[Tensor], given: Any) -> list[Tensor] | None:
    if given is None:
        return None
    seeds = _listed(given)
    for i, (output, seed) in enumerate(zip(outputs, seeds)):
        if seed is None:
            if output.numel() != 1:
                raise RuntimeError(f"output {i} is not a scalar, so its gradient must be given")
            seeds[i] = output.new_ones(output.shape)
    return seeds


def backward(
    tensors: Tensor | Iterable[Tensor],
    grad_tensors: Tensor | Iterable[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Adds the gradients of `tensors` to the `.grad` of each leaf, or of each of `inputs`."""
    outputs = _listed(tensors)
    wanted = None if inputs is None else _listed(inputs)
    seeds = _seeds(outputs, grad_tensors)
    call(op_table.BACKWARD, outputs, seeds, retain_graph, create_graph, wanted)
    _note_backward(outputs[0]._spec.session, history_of(outputs), wanted, create_graph)
    if mode.trace is not None:
        mode.trace.note_backward(history_of(outputs), wanted, create_graph)


def _note_backward(
    session: ClientSession, history: History, wanted: list[Tensor] | None, create_graph: bool
) -> None:
    leaves = leaves_of(history)
    epoch = session.epoch
    session.epoch += OPAQUE in leaves
    plain = not create_graph and PARTIAL not in leaves
    reached = {leaf.slot: plain for leaf in leaves if leaf.slot is not None}
    if wanted is not None:
        slots = [tensor._own_slot() for tensor in wanted]
        reached = {slot: reached.get(slot, False) for slot in slots}
    for slot, predictable in reached.items():
        slot.note_backward(predictable, epoch, session.epoch)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Tensor | Iterable[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
) -> tuple[Any, ...]:
    """Returns the gradient of `outputs` by each of `inputs`, and changes no `.grad`."""
    ends, unused = _listed(outputs), bool(allow_unused)
    arguments = (
        ends,
        _listed(inputs),
        _seeds(ends, grad_outputs),
        retain_graph,
        create_graph,
        unused,
    )
    # Whether a gradient is None, or requires grad itself, depends on the graph.
    results = call(op_table.GRAD, *arguments, ask=create_graph or unused)
    return tuple(map(_partial, results if isinstance(results, tuple) else (results,)))


def _partial(gradient: Tensor | None) -> Tensor | None:
    if gradient is not None and gradient.requires_grad:
        gradient._state.history = (PARTIAL, gradient._state.history)
    return gradient


def _is_known(slot: GradSlot, session: ClientSession) -> bool:
    is_current = slot.epoch == session.epoch and not slot.retained
    return is_current and slot.knowledge is not Knowledge.UNKNOWN


def _has_grad(self: Tensor) -> bool:
    slot = self._slot
    if slot is not None and _is_known(slot, self._spec.session):
        return slot.knowledge is Knowledge.FRESH or slot.tensor is not None
    return _get_grad(self) is not None


def _get_grad(self: Tensor) -> Tensor | None:
    """The gradient that backward passes have added up for this tensor, or None."""
    slot, trace = self._slot, mode.trace
    gradient = None if slot is None else slot.tensor
    if slot is not None:
        ask = not _is_known(slot, self._spec.session)
        # A program must fetch the grad for itself, as it may be another tensor by then.
        is_traced = trace is not None and gradient is not None
        if ask or is_traced or slot.knowledge is Knowledge.FRESH:
            gradient = call(op_table.GET_GRAD, self, ask=ask or is_traced)
            if gradient is not None and gradient.requires_grad:
                gradient._state.history = OPAQUE
            elif gradient is not None and slot.tensor is not None:
                gradient._storage = slot.tensor._own_storage()  # It was added to in place.
            if trace is None:
                slot.hold(gradient, self._spec.session.epoch)
    if trace is not None:
        trace.note_grad_read(self, gradient is None)
    return gradient


def _set_grad(self: Tensor, tensor: Tensor | None) -> None:
    call(op_table.SET_GRAD, self, tensor)
    self._own_slot().hold(tensor, self._spec.session.epoch)
    if mode.trace is not None:
        mode.trace.note_grad_set(self, tensor is None)
