"""Tensors as NumPy arrays and back: the same memory over a Unix socket, and copies otherwise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensord._base import types
from tensord._base.interrupts import Finalizer
from tensord._core import storage, transfer
from tensord._core.grad_state import refuse_read_in_trace
from tensord._core.tensor_base import is_tensor
from tensord._transport import sessions

if TYPE_CHECKING:
    from tensord._tensor import Tensor


class ArrayOwner:
    """The `base` of the arrays that share a storage. It keeps the storage alive at both ends.

    While it lives, ops on that storage wait for their results.
    """

    def __init__(self, tensor: Tensor) -> None:
        refuse_read_in_trace()
        session = tensor._spec.session
        self.mapping = session.shared_memory.map(session, tensor._handle)
        tensor._own_storage().mapping = self.mapping
        self.tensor = tensor.detach()
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (self.mapping.size,),
            "data": (self.mapping.address, False),
        }
        registers = self.mapping.live_arrays, session.live_arrays
        self._entries = [Finalizer(register.discard, id(self)) for register in registers]
        for register in registers:
            register.add(id(self))


def can_alias(tensor: Tensor) -> bool:
    spec = tensor._spec
    return spec.session.shared_memory.available and not tensor.is_cuda and not spec.read_only


def to_numpy(self: Tensor, *, force: bool = False) -> NDArray[Any]:
    """The elements of a CPU tensor.

    Over a Unix socket the array is the tensor's own memory, and while it lives, ops on that memory
    wait for their results. Over TCP it is a copy, and read-only, so that a write meant for the
    tensor fails.
    """
    if self.requires_grad and not force:
        raise RuntimeError("the tensor requires grad; use tensor.detach().numpy()")
    if self.is_cuda and not force:
        raise TypeError(f"the tensor is on {self.device}; use tensor.cpu().numpy()")
    if not self.dtype._in_numpy:
        raise TypeError(f"NumPy has no {self.dtype._name}; use tensor.float().numpy()")
    if not can_alias(self):
        return transfer.download(self)
    dtype = types.numpy_dtype(self.dtype)
    if self.numel() == 0:
        return np.empty(self.shape, dtype)
    memory = np.asarray(ArrayOwner(self))
    strides = [stride * dtype.itemsize for stride in self.stride()]
    return np.ndarray(self.shape, dtype, memory, self._offset * dtype.itemsize, strides)


def to_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False and not can_alias(self):
        raise ValueError("the elements are in the daemon, and cannot be had without a copy")
    array = self.numpy()
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


def interface(self: Tensor) -> dict[str, Any]:
    if not can_alias(self) or self.requires_grad or not self.dtype._in_numpy or self.numel() == 0:
        raise AttributeError("only a tensor that can share its memory has __array_interface__")
    array = self.numpy()
    # A bare address would not keep the ArrayOwner alive.
    return {
        **array.__array_interface__,
        "data": array.base,
        "offset": self._offset * array.itemsize,
    }


def _alias(array: NDArray[Any]) -> Tensor | None:
    """A tensor over the same memory, if the array is a view of a tensor of the current session."""
    owner: Any = array
    while owner is not None and not isinstance(owner, ArrayOwner):
        owner = getattr(owner, "base", None)
    dtype = types.DTYPES.get(array.dtype.name)
    if (
        owner is None
        or dtype is None
        or not array.dtype.isnative
        or owner.tensor._spec.session is not sessions.current()
    ):
        return None
    places = [array.__array_interface__["data"][0] - owner.mapping.address, *array.strides]
    if array.size == 0 or any(place % array.itemsize for place in places):
        return None
    offset, *strides = (place // array.itemsize for place in places)
    whole = storage.bytes_of(owner.tensor)
    whole = whole[: len(whole) // array.itemsize * array.itemsize].view(dtype)
    return whole.as_strided(array.shape, strides, offset).detach()


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """A CPU tensor with an array's elements.

    It shares the memory of an array that came from `Tensor.numpy` over a Unix socket, or of a view
    of one. Unlike in PyTorch, any other array is copied.
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(ndarray).__name__}")
    alias = _alias(ndarray)
    return transfer.tensor(ndarray, device="cpu") if alias is None else alias


def as_tensor(
    data: Any, dtype: types.dtype | None = None, device: types.Device | None = None
) -> Tensor:
    """Like `tensor`, but the data is copied only if it has to be, and a tensor keeps its
    history."""
    if isinstance(data, np.ndarray) and (alias := _alias(data)) is not None:
        return alias.to(types.placed(device), dtype)
    if is_tensor(data):
        return data.to(device, dtype)
    return transfer.tensor(data, dtype=dtype, device=device)


def beside(tensor: Tensor, array: Any) -> Tensor:
    """An array that is an operand of an op on `tensor`."""
    if tensor.is_cuda and np.ndim(array) > 0:
        raise TypeError(
            f"an array cannot meet a tensor on {tensor.device}; move it with tensord.tensor"
        )
    return transfer.create(tensor._spec.session, np.asarray(array), None, tensor.device)
