"""Moves elements between NumPy and the daemon. Small tensors travel in the command stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import grpc
import numpy as np
from numpy.typing import NDArray

from tensord import _dispatch, _errors, _session, _table, _tensor, _types, _wire
from tensord._signature import Inline

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def tensor(
    data: Any,
    *,
    dtype: _types.dtype | None = None,
    device: _types.Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Copies a number, nested lists, an array or a tensor. The source may change afterwards."""
    if isinstance(data, _tensor.Tensor):
        return data.detach().to(device, dtype, copy=True).requires_grad_(requires_grad)
    return create(_session.current(), data, dtype, device, requires_grad)


def create(
    session: _session.Session,
    data: Any,
    dtype: _types.dtype | None,
    device: _types.Device | None,
    requires_grad: bool = False,
) -> Tensor:
    if dtype is not None and not isinstance(dtype, _types.dtype):
        raise TypeError(f"tensor: dtype must be a tensord.dtype, not {dtype!r}")
    array = np.asarray(data)
    if array.dtype.name not in _types.DTYPES:
        raise TypeError(f"tensor: the data must be numbers of at most 64 bits, not {array.dtype}")
    if dtype is None:
        python_floats = array.dtype == np.float64 and not _is_typed(data)
        dtype = _types.Defaults.dtype if python_floats else _types.DTYPES[array.dtype.name]
    if dtype is _types.DTYPES["bfloat16"]:  # NumPy has none, so the daemon rounds.
        single = create(session, array, _types.DTYPES["float32"], device)
        return single.to(dtype).requires_grad_(requires_grad)
    place = _types.full_name(_types.placed(device))
    if array.size * dtype.itemsize > _wire.PIECE_BYTES:
        uploaded = _upload(session, array, dtype, place)
        return uploaded.requires_grad_() if requires_grad else uploaded
    inline = Inline(
        dtype, array.shape, place, array.astype(_types.numpy_dtype(dtype), copy=False).tobytes()
    )
    result: Tensor = _dispatch.call(_table.TENSOR, inline, requires_grad, session=session)
    return result


def as_tensor(
    data: Any, dtype: _types.dtype | None = None, device: _types.Device | None = None
) -> Tensor:
    """Like `tensor`, but a tensor is copied only if it has to be, and keeps its history."""
    if isinstance(data, _tensor.Tensor):
        return data.to(device, dtype)
    return tensor(data, dtype=dtype, device=device)


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """Copies an array to the daemon's CPU. Unlike in PyTorch, the two share no memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(ndarray).__name__}")
    return tensor(ndarray, device="cpu")


def _is_typed(data: Any) -> bool:
    while isinstance(data, (list, tuple)) and data:
        data = data[0]
    return not isinstance(data, (list, tuple)) and type(data) not in _wire.NUMBERS


def _upload(
    session: _session.Session, array: NDArray[Any], dtype: _types.dtype, device: str
) -> Tensor:
    handle = next(session._handles)
    header = {
        "session": session._pipeline.opened.session,
        "result": handle,
        "dtype": dtype._code,
        "shape": array.shape,
        "device": device,
    }
    # Casts and reorders one piece at a time, so that no second copy of the array is made.
    iterate: Any = np.nditer  # Its type stubs lack the flag "contig".
    pieces = iterate(
        array,
        flags=["external_loop", "buffered"],
        op_flags=[["readonly", "contig"]],
        op_dtypes=[_types.numpy_dtype(dtype)],
        order="C",
        casting="unsafe",
        buffersize=_wire.PIECE_BYTES // dtype.itemsize,
    )

    def requests() -> Iterator[bytes]:
        yield _wire.UploadRequest(header=header).SerializeToString()
        piece: Any
        for piece in pieces:
            yield b"".join((_wire.header(2, piece.nbytes), piece))

    session.stats()  # Earlier releases may be what makes room for this tensor.
    session._round_trips += 2
    method: Any = session._channel.stream_unary(_wire.SERVICE + "Upload")
    upload = method.future(requests())
    try:
        upload.result()
    except grpc.RpcError as error:
        raise _errors.from_rpc(error) from None
    except KeyboardInterrupt:
        upload.cancel()
        session._pipeline.release(handle)
        raise
    strides = tuple(int(np.prod(array.shape[d + 1 :])) for d in range(array.ndim))
    spec = _dispatch.shared_spec(
        session, dtype._code, array.shape, strides, array.size, device, False
    )
    return _dispatch.new_tensor(handle, spec)


def download(source: Tensor) -> NDArray[Any]:
    """Waits for a tensor, and returns a read-only copy, in which bfloat16 is widened."""
    if source.dtype is _types.DTYPES["bfloat16"]:
        source = source.detach().float()
    spec = source._spec
    session, dtype = spec.session, _types.numpy_dtype(spec.dtype)
    if spec.shape.numel() * dtype.itemsize <= _wire.PIECE_BYTES:
        reply = session._wait(_wire.READ, source._handle)
        return np.ndarray(spec.shape, dtype, reply.tensor.data)

    array = np.empty(spec.shape, dtype)
    room = memoryview(array.reshape(-1).view(np.uint8).data)
    session.synchronize()
    session._round_trips += 1
    request = _wire.DownloadRequest(session=session._pipeline.opened.session, tensor=source._handle)
    responses: Any = session._channel.unary_stream(
        _wire.SERVICE + "Download", response_deserializer=_wire.DownloadResponse.FromString
    )(request.SerializeToString())
    try:
        for response in responses:
            piece = response.data
            room[: len(piece)] = piece
            room = room[len(piece) :]
    except grpc.RpcError as error:
        raise _errors.from_rpc(error) from None
    finally:
        responses.cancel()
    array.flags.writeable = False
    return array
