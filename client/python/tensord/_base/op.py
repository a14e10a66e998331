"""What the client knows of an op before it has called it."""

from __future__ import annotations


class Op:
    """A row of the daemon's op table.

    `operands` has a flag for each parameter. It is set if only the kind of a number matters to the
    shape of the result, so that its value stays out of the signature.
    """

    __slots__ = ("in_place", "name", "operands")

    def __init__(self, name: str, operands: str) -> None:
        self.name = name
        self.operands = tuple(flag == "1" for flag in operands)
        self.in_place = name.endswith("_")
