"""Sends the commands that are no ATen op's: those that allocate, transfer and time."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from typing import Any

from tensord._transport import call_sites, wire
from tensord._transport.arguments import MAX_SIGNATURES, Literal, encode
from tensord._transport.sessions import ClientSession
from tensord.torch._errors import translated


class Handle:
    """A tensor of the daemon, which is released when this object goes."""

    __slots__ = ("__del__", "number", "session")  # See `interrupts.Finalizer`.

    def __init__(self, session: ClientSession, number: int) -> None:
        release = wire.release(wire.RELEASE, number)
        self.__del__ = functools.partial(session.pipeline.pending.append, release)
        self.session, self.number = session, number

    def disown(self) -> int:
        """Leaves the release to the caller."""
        del self.__del__
        return self.number


class Recording:
    """The commands of one run of a compiled graph."""

    def __init__(self, session: ClientSession) -> None:
        self.commands: list[bytes] = []
        self.used: dict[int, Any] = {}  # The storages that were there before, by their handles.
        self.is_repeatable = True
        self._session, self._first = session, next(session.handles)

    def has_made(self, handle: int) -> bool:
        return self._first < handle < next(self._session.handles)


class _Local(threading.local):
    recording: Recording | None = None


local = _Local()


def forbid_replay() -> None:
    if local.recording is not None:
        local.recording.is_repeatable = False


def submit(session: ClientSession, commands: bytes) -> None:
    session.pipeline.submit(commands)
    if local.recording is not None:
        local.recording.commands.append(commands)
    if session.live_arrays:  # A NumPy array may be looking at what they write.
        with translated:
            session.synchronize()


@functools.lru_cache(MAX_SIGNATURES)
def _template(op: str, names: tuple[str, ...], *parts: Any) -> wire.Template:
    arguments = [encode(part) for part in parts]
    for i, name in enumerate(names, len(parts) - len(names)):
        arguments[i] = [*wire.constant(name=name), *arguments[i]]
    return wire.call(arguments, op=op)


def call(session: ClientSession, op: str, *args: Any, **named: Any) -> Handle:
    """For an op with one result, or none. It takes Handles, their lists, Literals and constants."""
    parts: list[Any] = []
    blanks: list[Any] = []
    for arg in (*args, *named.values()):
        if isinstance(arg, Handle):
            if arg.session is not session:
                raise RuntimeError(f"{op}: the tensors belong to different sessions")
            parts.append((Handle,))
            blanks.append(arg.number)
        elif isinstance(arg, list):
            parts.append((list, *[Handle] * len(arg)))
            blanks += (each.number for each in arg)
        elif isinstance(arg, int | float):
            parts.append((type(arg), arg))
        elif isinstance(arg, Literal):
            parts.append(arg.signature())
            blanks.append(arg.data)
        else:
            parts.append((tuple, *arg) if isinstance(arg, tuple) else arg)
    result = Handle(session, next(session.handles))
    blanks += result.number, call_sites.current()
    submit(session, _template(op, tuple(named), *parts).fill(blanks))
    return result


def layout(code: int, rank: int, sizes: int, offset: int | None = None) -> wire.Parts:
    """A Layout with blanks. `sizes` is the word where its sizes start, and its strides follow."""
    parts: list[bytes | wire.Blank] = [b"\x08" + wire.varint(code)]
    for field, first in ((2, sizes), (3, sizes + rank)) if rank else ():
        parts += wire.nested(field, [wire.Blank("q", first + d) for d in range(rank)])
    return parts if offset is None else [*parts, *wire.fixed(4, "q", offset)]


def view(code: int, rank: int, word: int) -> wire.Parts:
    """A View, whose words are a handle, an offset, the sizes and the strides."""
    return [*wire.fixed(1, "Q", word), *wire.nested(2, layout(code, rank, word + 2, word + 1))]


@functools.cache
def _view_template(code: int, rank: int) -> wire.Template:
    return wire.call([wire.nested(12, view(code, rank, 0))], op="detach")


def take_view(
    session: ClientSession,
    handle: int,
    code: int,
    shape: Sequence[int],
    strides: Sequence[int],
    offset: int,
) -> Handle:
    """A handle of its own for some elements of a handle's storage."""
    result = Handle(session, next(session.handles))
    blanks = (handle, *shape, *strides, offset, result.number, call_sites.current())
    submit(session, _view_template(code, len(shape)).fill(blanks))
    return result


def describe(value: Handle) -> tuple[Handle, Any]:
    """A second handle for a value, and its tensord.v1.Description. This costs one round trip."""
    forbid_replay()
    alias = Handle(value.session, next(value.session.handles))
    with translated:
        reply = value.session.request(wire.DESCRIBE, value.number, alias.number, 0)
    return alias, reply.results.tensors[0]
