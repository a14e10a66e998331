"""The state of a tensor, apart from its methods.

Ops make and recognize tensors, and the methods of `Tensor` call ops. Ops need only this base
class, so the two do not import each other.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from tensord._core.grad_state import LEAF, PLAIN, SHARED_PLAIN, GradSlot, GradState, Leaf
from tensord._core.storage import StorageRecord
from tensord._transport.wire import RELEASE, release

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from tensord._core.dispatch import Spec
    from tensord._tensor import Tensor


# `__del__` holds a built-in function that releases the handle. See `interrupts.Finalizer`.
_FIELDS = ("__del__", "_handle", "_offset", "_slot", "_spec", "_state", "_storage")


class TensorBase:
    __slots__ = (*_FIELDS, "__weakref__")

    _tensor_class: ClassVar[type[Tensor]]  # Set where that class is defined.

    __del__: Callable[[], None]
    _handle: int
    _spec: Spec
    _offset: int
    _state: GradState
    _slot: GradSlot | None
    _storage: StorageRecord | None

    def _own_state(self) -> GradState:
        fresh = GradState()  # Made first, so that no other thread can run between test and store.
        if self._state is SHARED_PLAIN:
            self._state = fresh
        return self._state

    def _own_storage(self) -> StorageRecord:
        fresh = StorageRecord()
        if self._storage is None:
            self._storage = fresh
        return self._storage

    def _own_slot(self) -> GradSlot:
        if self._slot is None:
            self._slot = GradSlot(self._spec.session.epoch)
        return self._slot

    def _swap(self, other: Tensor) -> None:
        """Makes each object stand for the other's tensor."""
        for name in _FIELDS:
            ours, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, theirs)
            setattr(other, name, ours)

    def _become_leaf(self, requires_grad: bool) -> None:
        if self._spec.is_view:
            self._spec, self._state = self._spec.as_base(), SHARED_PLAIN
        state = self._own_state()
        if state.leaf is not None:
            state.leaf.slot = None
        state.leaf = Leaf(self._own_slot()) if requires_grad else None
        state.kind, state.history = (LEAF, state.leaf) if state.leaf else (PLAIN, ())


def is_tensor(obj: object) -> TypeIs[Tensor]:
    """Whether `obj` is a tensord tensor."""
    return isinstance(obj, TensorBase)


def new_tensor(handle: int, spec: Spec) -> Tensor:
    tensor = object.__new__(TensorBase._tensor_class)
    tensor.__del__ = partial(spec.pipeline.pending.append, release(RELEASE, handle))
    tensor._handle = handle
    tensor._spec = spec
    tensor._state = SHARED_PLAIN
    tensor._offset = 0
    tensor._slot = tensor._storage = None
    return tensor
