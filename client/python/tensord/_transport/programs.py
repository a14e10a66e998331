"""Registers recorded commands as a program in the daemon."""

from __future__ import annotations

import weakref

from tensord._transport import sessions, wire


def register(
    owner: object,
    session: sessions.ClientSession,
    commands: list[bytes],
    inputs: list[int],
    outputs: list[int],
) -> int:
    """Returns the program's number. The program is released when `owner` goes."""
    number = next(session.handles)
    weakref.finalize(owner, session.pipeline.release, number).atexit = False
    pieces: list[list[bytes]] = [[]]
    size = 0
    for command in commands:
        if (size := size + len(command)) > wire.MAX_COMMAND_BYTES:
            pieces.append([])
            size = len(command)
        pieces[-1].append(command)
    for piece in pieces:
        first, last = piece is pieces[0], piece is pieces[-1]
        ends = {"inputs": inputs * first, "outputs": outputs * last, "more": not last}
        session.request(wire.define(piece, program=number, **ends))
    return number
