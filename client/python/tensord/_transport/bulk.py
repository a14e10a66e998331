"""Moves large tensors in calls of their own, which go on from where a lost connection left them."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from tensord._base import errors, types
from tensord._base.interrupts import ShieldedIterator, in_background, shielded
from tensord._transport import channel, wire
from tensord._transport.pace import Pace
from tensord._transport.sessions import ClientSession
from tensord._transport.shared_memory import Mapping

HINT_BYTES = 64 << 10
RETRY_SECONDS = 0.05

# Yields a tensor's bytes from an offset on, in buffers of up to PIECE_BYTES. Each may be reused
# once the next is taken.
Source = Callable[[int], Iterable[Any]]


class _Call:
    """A call of gRPC's, which Ctrl-C would break. So it lives and dies outside the main thread."""

    def __init__(self, start: Callable[[], Any]) -> None:
        self._start = start
        self._started: list[Any] = []

    def result(self) -> None:
        shielded(lambda: self._begin().result())

    def responses(self) -> Iterator[bytes]:
        return ShieldedIterator(self._begin)

    def cancel(self) -> None:
        in_background(lambda: self._started and self._started.pop().cancel())

    def _begin(self) -> Any:
        self._started.append(call := self._start())
        return call


class _Retries:
    def __init__(self, session: ClientSession, pace: Pace) -> None:
        self._session, self._pace = session, pace
        self._offset = self._failures = 0

    def recover(self, error: grpc.RpcError) -> None:
        """Returns once the session is connected, if another attempt is worth making."""
        self._session.usage()  # Its error says more, if the session has gone.
        if not channel.is_outage(error) or self._failures == channel.MAX_RETRIES:
            raise errors.from_rpc(error) from None
        time.sleep(RETRY_SECONDS * min(self._failures, 1))
        self._failures += 1
        self._pace.note_outage()

    def reached(self, offset: int) -> None:
        if offset > self._offset:
            self._offset, self._failures = offset, 0


def upload(
    session: ClientSession,
    handle: int,
    source: Source,
    dtype: types.dtype,
    shape: tuple[int, ...],
    device: str,
) -> Mapping | None:
    """Creates the tensor for a new handle. Returns its mapping, if it was put in shared memory."""
    start, mapping = time.perf_counter_ns(), None
    if device == "cpu":
        mapping = session.shared_memory.create(session, handle, dtype._code, shape, source(0))
    if mapping is None:
        size = math.prod(shape) * dtype.itemsize
        _stream(session, handle, source, size, dtype=dtype._code, shape=shape, device=device)
    session.pipeline.note("upload", start)
    return mapping


def _stream(
    session: ClientSession, handle: int, source: Source, size: int, **description: Any
) -> None:
    def stage(**fields: Any) -> Any:
        return session.request(wire.command(stage={"result": handle, **fields})).staged

    pieces, hint = iter(source(0)), b""
    if not session.address.startswith("unix:"):  # There, hashing takes as long as sending.
        first = memoryview(next(pieces)).tobytes()
        pieces, hint = itertools.chain([first], pieces), hashlib.sha256(first[:HINT_BYTES]).digest()
    staged = stage(**description, hint=hint)
    if staged.may_be_cached:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        staged = stage(digest=digest.digest())
        pieces = iter(source(staged.received))
    retries = _Retries(session, session.upload_pace)
    while (offset := staged.received) < size:
        try:
            while offset is not None:
                offset = _send(session, handle, offset, size, pieces)
            return
        except grpc.RpcError as error:
            retries.recover(error)
        staged = stage()
        retries.reached(staged.received)
        pieces = iter(source(staged.received))


def _send(
    session: ClientSession, handle: int, offset: int, size: int, pieces: Iterator[Any]
) -> int | None:
    """Makes one call. Returns where the next must begin, or None if the tensor is complete."""
    start, sent, allowed = time.monotonic(), 0, session.upload_pace.bytes
    more = offset + allowed < size
    header = {"session": session.id, "result": handle, "offset": offset, "more": more}
    failures: list[Exception] = []
    # gRPC's thread outlives a failed call, and must not touch the source after that.
    reading = threading.Lock()
    remaining = pieces

    def requests() -> Iterator[bytes]:
        nonlocal sent
        yield wire.encode("UploadRequest", header=header)
        try:
            while sent < allowed or not more:
                with reading:
                    if (piece := next(remaining, None)) is None:
                        return
                    sent += (count := memoryview(piece).nbytes)
                    request = b"".join((wire.header(2, count), piece))
                yield request
        except Exception as error:  # gRPC would only log it.
            failures.append(error)

    session.round_trips += 1
    rpc = _Call(functools.partial(session.channel.upload, requests()))
    try:
        rpc.result()
    except grpc.RpcError:
        if not failures:
            raise
    finally:
        with reading:
            remaining = iter(())
        rpc.cancel()
    if failures:
        raise failures[0]
    session.upload_pace.note(sent, time.monotonic() - start)
    if more and sent < allowed:
        raise ValueError(f"the data has ended after {offset + sent} of its {size} bytes")
    return offset + sent if more else None


def fetch(session: ClientSession, handle: int, size: int) -> Iterator[bytes | memoryview]:
    """Waits for a tensor of `size` bytes, and yields those in row-major order."""
    if size <= wire.PIECE_BYTES:
        yield session.wait(wire.READ, handle).tensor.data
        return
    session.synchronize()
    start = time.perf_counter_ns()
    try:
        yield from _download(session, handle, size)
    finally:
        session.pipeline.note("download", start)


def fetch_into(session: ClientSession, handle: int, destination: memoryview) -> None:
    for piece in fetch(session, handle, len(destination)):
        destination[: len(piece)] = piece
        destination = destination[len(piece) :]


def _download(session: ClientSession, handle: int, size: int) -> Iterator[memoryview]:
    pace, offset = session.download_pace, 0
    retries = _Retries(session, pace)
    while offset < size:
        session.round_trips += 1
        start, first = time.monotonic(), offset
        request = {"session": session.id, "tensor": handle, "offset": offset, "limit": pace.bytes}
        rpc = _Call(functools.partial(session.channel.download, **request))
        try:
            for response in rpc.responses():
                offset += len(piece := wire.data_in(response))
                yield piece
            if offset == first:
                return
            pace.note(offset - first, time.monotonic() - start)
        except grpc.RpcError as error:
            retries.reached(offset)
            retries.recover(error)
        finally:
            rpc.cancel()
