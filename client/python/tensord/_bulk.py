"""Moves large tensors in calls of their own, which go on from where a lost connection left them."""

from __future__ import annotations

import hashlib
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import grpc

from tensord import _errors, _link, _wire

if TYPE_CHECKING:
    from tensord._session import Session
    from tensord._tensor import Tensor

HINT_BYTES = 64 << 10
SETBACK_SECONDS = 0.05

# Yields a tensor's bytes from an offset on, in buffers of up to PIECE_BYTES. Each may be reused
# once the next is taken.
Source = Callable[[int], Iterable[Any]]


class _Retries:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._offset = self._setbacks = 0

    def recover(self, error: grpc.RpcError) -> None:
        """Returns once the session is connected, if another attempt is worth making."""
        self._session._usage()  # Its error says more, if the session has gone.
        if not _link.is_outage(error) or self._setbacks == _link.MAX_SETBACKS:
            raise _errors.from_rpc(error) from None
        time.sleep(SETBACK_SECONDS * min(self._setbacks, 1))
        self._setbacks += 1

    def reached(self, offset: int) -> None:
        if offset > self._offset:
            self._offset, self._setbacks = offset, 0


def upload(result: Tensor, source: Source) -> None:
    """Creates the tensor for a new handle."""
    session = result._spec.session

    def stage(**fields: Any) -> Any:
        return session._request(_wire.command(stage={"result": result._handle, **fields})).staged

    pieces, hint = iter(source(0)), b""
    if not session.address.startswith("unix:"):  # There, hashing takes as long as sending.
        first = memoryview(next(pieces)).tobytes()
        pieces, hint = itertools.chain([first], pieces), hashlib.sha256(first[:HINT_BYTES]).digest()
    staged = stage(
        dtype=result.dtype._code, shape=result.shape, device=str(result.device), hint=hint
    )
    if staged.may_be_cached:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        staged = stage(digest=digest.digest())
        pieces = iter(source(staged.received))
    retries = _Retries(session)
    while staged.received < result.nbytes:
        try:
            return _send(result, staged.received, pieces)
        except grpc.RpcError as error:
            retries.recover(error)
        staged = stage()
        retries.reached(staged.received)
        pieces = iter(source(staged.received))


def _send(result: Tensor, offset: int, pieces: Iterable[Any]) -> None:
    session = result._spec.session
    header = {"session": session._id, "result": result._handle, "offset": offset}
    failures: list[Exception] = []
    # gRPC's thread outlives a failed call, and must not touch the source after that.
    reading = threading.Lock()
    remaining = iter(pieces)

    def requests() -> Iterator[bytes]:
        yield _wire.encode("UploadRequest", header=header)
        try:
            while True:
                with reading:
                    if (piece := next(remaining, None)) is None:
                        return
                    request = b"".join((_wire.header(2, memoryview(piece).nbytes), piece))
                yield request
        except Exception as error:  # gRPC would only log it.
            failures.append(error)

    session._round_trips += 1
    rpc = session._link.upload(requests())
    try:
        rpc.result()
    except grpc.RpcError:
        if not failures:
            raise
    finally:
        rpc.cancel()
        with reading:
            remaining = iter(())
    if failures:
        raise failures[0]


def download(session: Session, handle: int, size: int) -> Iterator[memoryview]:
    """Yields the `size` bytes of a tensor."""
    retries, offset = _Retries(session), 0
    while offset < size:
        session._round_trips += 1
        responses = session._link.download(session=session._id, tensor=handle, offset=offset)
        try:
            for piece in map(_wire.data_in, responses):
                offset += len(piece)
                yield piece
            return
        except grpc.RpcError as error:
            retries.reached(offset)
            retries.recover(error)
        finally:
            responses.cancel()
