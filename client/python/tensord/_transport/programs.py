"""Registers recorded commands as a program in the daemon."""

from __future__ import annotations

from tensord._base.interrupts import Finalizer
from tensord._transport import sessions, wire

# It stands for a program's first number. Few constants are near it, as integers or as floats' bits.
FIRST_PLACEHOLDER = 0x5EED_5EED << 32


def register(
    session: sessions.ClientSession,
    commands: list[bytes],
    inputs: list[int],
    outputs: list[int],
    placeholders: int = 0,
) -> tuple[int, Finalizer]:
    """Returns the program's number, and an object that keeps it in the daemon."""
    number = next(session.handles)
    releaser = session.pipeline.releaser(number)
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
        if placeholders:
            ends.update(placeholders=placeholders, first_placeholder=FIRST_PLACEHOLDER)
        session.request(wire.define(piece, program=number, **ends))
    return number, releaser
