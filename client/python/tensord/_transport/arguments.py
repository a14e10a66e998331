"""Encodes a call's arguments from their signature, with blanks for what may change between calls.

Each front end splits its own kind of tensor into a part of a signature and a handle.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tensord._base import types
from tensord._transport import wire

MAX_SIGNATURES = 16384  # A cache of templates is emptied when it has this many.


class Literal(NamedTuple):
    """A small tensor that travels in its command."""

    dtype: types.dtype
    shape: tuple[int, ...]
    device: str
    data: bytes

    def signature(self) -> tuple[Any, ...]:
        return Literal, self.dtype._code, self.shape, self.device, len(self.data)


def encode(part: Any) -> wire.Parts:
    """The Argument for a part of a signature, which is one of these:

    None, a string or a dtype           that constant
    bool, int, float or complex         a blank for such a number
    (bool, int or float, value)         that constant
    (tuple, *integers)                  that constant
    (list, *one item for each tensor)   blanks for their handles
    Literal.signature()                 a blank for the data
    any other tuple                     a blank for a handle
    """
    if part is None:
        return []
    if isinstance(part, type):
        return wire.COMPLEX if part is complex else wire.NUMBERS[part]
    if isinstance(part, str):
        return wire.constant(text=part)
    if isinstance(part, types.dtype):
        return wire.constant(dtype=part._code)
    kind, *rest = part
    if kind is Literal:
        return wire.literal(*rest)
    if kind is list:
        return wire.tensor_list(len(rest))
    if kind is tuple:
        return wire.constant(integers={"values": rest})
    if kind in wire.NUMBERS:
        return wire.constant(**{{bool: "flag", int: "integer", float: "real"}[kind]: rest[0]})
    return wire.TENSOR
