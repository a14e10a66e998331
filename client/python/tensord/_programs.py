"""Registers recorded commands as a program in the daemon."""

from __future__ import annotations

import weakref

from tensord import _session, _wire
from tensord._dispatch import MAX_COMMAND_BYTES


def register(
    owner: object,
    session: _session.Session,
    commands: list[bytes],
    inputs: list[int],
    outputs: list[int],
) -> int:
    """Returns the program's number. The program is released when `owner` goes."""
    number = next(session._handles)
    weakref.finalize(owner, session._pipeline.release, number).atexit = False
    pieces: list[list[bytes]] = [[]]
    size = 0
    for command in commands:
        if (size := size + len(command)) > MAX_COMMAND_BYTES:
            pieces.append([])
            size = len(command)
        pieces[-1].append(command)
    for piece in pieces:
        first, last = piece is pieces[0], piece is pieces[-1]
        ends = {"inputs": inputs * first, "outputs": outputs * last, "more": not last}
        session._request(_wire.define(piece, program=number, **ends))
    return number
