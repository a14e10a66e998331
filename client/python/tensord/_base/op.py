"""What the client knows of an op before it has called it."""

from __future__ import annotations


class Op:
    """A row of the daemon's op table. The flags are those of tensord.v1.Op.

    `operands` has a digit for each parameter. It is 1 if only the kind of a number matters to the
    shape of the result, so that its value stays out of the signature.
    """

    __slots__ = ("in_place", "name", "operands", "uses_other_tensors")

    def __init__(
        self, name: str, operands: str, *, in_place: bool = False, uses_other_tensors: bool = False
    ) -> None:
        self.name = name
        self.operands = tuple(flag == "1" for flag in operands)
        self.in_place = in_place
        self.uses_other_tensors = uses_other_tensors
