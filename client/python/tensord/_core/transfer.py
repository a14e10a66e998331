"""Moves elements between NumPy and the daemon. Small tensors travel in the command stream."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensord._base import types
from tensord._base.promotion import complex_of
from tensord._core import dispatch
from tensord._core.grad_state import mode, refuse_read_in_trace
from tensord._core.tensor_base import is_tensor, new_tensor
from tensord._schema import op_table
from tensord._transport import bulk, sessions, wire
from tensord._transport.arguments import Literal

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def tensor(
    data: Any,
    *,
    dtype: types.dtype | None = None,
    device: types.Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Copies a number, nested lists, an array or a tensor. The source may change afterwards."""
    session = data._spec.session if is_tensor(data) else sessions.current()
    return create(session, data, dtype, device, requires_grad)


def as_leaf(value: Any, like: Tensor | None = None) -> Tensor:
    """What a transform makes of a leaf of a tree. A Python number takes after `like`."""
    if is_tensor(value):
        return value
    if not isinstance(value, (int, float, complex, np.generic, np.ndarray)):
        raise TypeError(f"a transform needs tensors or numbers, and got a {type(value).__name__}")
    if like is None:
        return tensor(value)
    return create(like._spec.session, value, None if _is_typed(value) else like.dtype, like.device)


def create(
    session: sessions.ClientSession,
    data: Any,
    dtype: types.dtype | None,
    device: types.Device | None,
    requires_grad: bool = False,
) -> Tensor:
    if dtype is not None and not isinstance(dtype, types.dtype):
        raise TypeError(f"tensor: dtype must be a tensord.dtype, not {dtype!r}")
    if is_tensor(data):
        return data.detach().to(device, dtype, copy=True).requires_grad_(requires_grad)
    array = _as_array(data, dtype)
    if array.dtype.name not in types.DTYPES:
        raise TypeError(f"tensor: the data must be numbers of at most 64 bits, not {array.dtype}")
    if dtype is None:
        dtype = types.DTYPES[array.dtype.name]
        if array.dtype.kind in "fc" and not _is_typed(data):
            dtype = (
                types.Defaults.dtype
                if array.dtype.kind == "f"
                else complex_of(types.Defaults.dtype)
            )
    if array.dtype.kind == "c" and dtype._kind in (1, 2):
        raise TypeError(f"tensor: complex numbers cannot be stored as {dtype}")
    place = types.full_name(types.placed(device))
    if not dtype._in_numpy:
        if array.dtype.name == dtype._name:  # JAX adds these to NumPy.
            return (
                create(session, array.view(f"u{dtype.itemsize}"), None, device)
                .view(dtype)
                .requires_grad_(requires_grad)
            )
        return (
            create(session, array, types.DTYPES["float32"], device)
            .to(dtype)
            .requires_grad_(requires_grad)
        )
    wire_dtype = types.numpy_dtype(dtype)
    if array.size * dtype.itemsize > wire.PIECE_BYTES:
        source = functools.partial(_pieces, array, wire_dtype)
        return upload(session, source, dtype, array.shape, place).requires_grad_(requires_grad)
    inline = Literal(dtype, array.shape, place, array.astype(wire_dtype, copy=False).tobytes())
    result: Tensor = dispatch.call(op_table.TENSOR, inline, requires_grad, session=session)
    return result


def _as_array(data: Any, dtype: types.dtype | None) -> NDArray[Any]:
    if isinstance(data, (list, tuple)) and data and is_tensor(data[0]):
        data = [download(item) if is_tensor(item) else item for item in data]
    array = np.asarray(data)
    # Left to itself, NumPy may hold large Python integers as floats or objects.
    if dtype is not None and not _is_typed(data) and array.dtype.kind in "iufO":
        if dtype._kind == 1 and array.dtype.name != dtype._name:
            limits = np.iinfo(dtype._name)
            if (
                array.dtype.kind in "iu"
                and array.size
                and not limits.min <= int(array.min()) <= int(array.max()) <= limits.max
            ):
                raise RuntimeError(f"tensor: the data cannot be stored as {dtype} without overflow")
            return np.asarray(data, dtype._name)
        if dtype._kind > 1 and array.dtype.kind == "O":
            return np.asarray(data, complex if dtype.is_complex else float)
    return array


def _is_typed(data: Any) -> bool:
    while isinstance(data, (list, tuple)) and data:
        data = data[0]
    return not isinstance(data, (list, tuple)) and type(data) not in (*wire.NUMBERS, complex)


def _pieces(array: NDArray[Any], dtype: np.dtype[Any], offset: int) -> Iterator[Any]:
    """Casts and reorders one piece at a time, so that no second copy of the array is made."""
    iterate: Any = np.nditer  # Its type stubs lack the flag "contig".
    pieces = iterate(
        array,
        flags=["external_loop", "buffered", "ranged"],
        op_flags=[["readonly", "contig"]],
        op_dtypes=[dtype],
        order="C",
        casting="unsafe",
        buffersize=wire.PIECE_BYTES // dtype.itemsize,
    )
    pieces.iterrange = offset // dtype.itemsize, array.size
    yield from pieces


def upload(
    session: sessions.ClientSession,
    source: bulk.Source,
    dtype: types.dtype,
    shape: tuple[int, ...],
    device: str,
) -> Tensor:
    count = math.prod(shape)
    if count * dtype.itemsize <= wire.PIECE_BYTES:
        inline = Literal(dtype, shape, device, b"".join(map(bytes, source(0))))
        result: Tensor = dispatch.call(op_table.TENSOR, inline, False, session=session)
        return result
    strides = tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))
    spec = dispatch.shared_spec(session, dtype._code, shape, strides, count, device, False, False)
    result = new_tensor(next(session.handles), spec)
    if mapping := bulk.upload(session, result._handle, source, dtype, shape, device):
        result._own_storage().mapping = mapping
    # To a program it is a captured tensor, which no run may change for the next.
    return result if mode.trace is None else result.clone()


def move(source: Tensor, session: sessions.ClientSession, device: types.Device | None) -> Tensor:
    """Copies a tensor to another session, through this process and a piece at a time."""
    if source.requires_grad and mode.enabled:
        raise RuntimeError("to: gradients do not cross sessions; detach the tensor first")
    flat = source.detach().reshape(-1)
    place = types.full_name(source.device if device is None else device)
    return upload(
        session, lambda at: fetch(flat[at // flat.itemsize :]), flat.dtype, (*source.shape,), place
    )


def fetch(source: Tensor) -> Iterator[bytes | memoryview]:
    """Waits for a tensor, and yields its bytes in row-major order."""
    refuse_read_in_trace()
    yield from bulk.fetch(source._spec.session, source._handle, source.nbytes)


def download(source: Tensor) -> NDArray[Any]:
    """Waits for a tensor, and returns a read-only copy, widened if NumPy lacks its dtype."""
    refuse_read_in_trace()
    if not source.dtype._in_numpy:
        source = source.detach().float()
    spec = source._spec
    dtype = types.numpy_dtype(spec.dtype)
    if spec.shape.numel() * dtype.itemsize <= wire.PIECE_BYTES:
        reply = spec.session.wait(wire.READ, source._handle)
        return np.ndarray(spec.shape, dtype, reply.tensor.data)
    array = np.empty(spec.shape, dtype)
    bulk.fetch_into(spec.session, source._handle, memoryview(array.reshape(-1).view(np.uint8).data))
    array.flags.writeable = False
    return array
