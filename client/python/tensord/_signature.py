"""Splits a call's arguments into its signature and the values that may change under it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensord import _tensor, _types, _wire
from tensord._op import Op

if TYPE_CHECKING:
    from tensord._tensor import Tensor


class Inline(NamedTuple):
    """A small tensor that travels in its command."""

    dtype: _types.dtype
    shape: tuple[int, ...]
    device: str
    data: bytes


def _is_tensors(value: Sequence[Any]) -> bool:
    return bool(value) and all(isinstance(item, _tensor.Tensor) for item in value)


def split(op: Op, value: Any, is_operand: bool, blanks: list[Any], tensors: list[Tensor]) -> Any:
    """Returns an argument's part of the signature, and appends the rest to the two lists."""
    if isinstance(value, np.generic):
        value = value.item()
    for kind in _wire.NUMBERS:
        if isinstance(value, kind):
            if not is_operand:
                return kind, value  # Python would take 1, 1.0 and True for one key.
            blanks.append(value)
            return kind
    if isinstance(value, complex):
        if not is_operand:
            raise TypeError(f"{op.name}: this argument cannot be a complex number")
        blanks += (value.real, value.imag)
        return complex
    if isinstance(value, (str, _types.dtype)):
        return value
    if isinstance(value, _types.device):
        return str(value)
    if isinstance(value, Inline):
        blanks.append(value.data)
        return Inline, value.dtype._code, value.shape, value.device, len(value.data)
    if isinstance(value, (list, tuple, range)):
        value = list(value)
        if _is_tensors(value):
            tensors += value
            blanks += [item._handle for item in value]
            return list, *(item._spec.parts[item._state.kind] for item in value)
        try:
            return tuple, *map(operator.index, value)
        except TypeError:
            raise TypeError(f"{op.name}: a list must hold only integers or only tensors") from None
    hint = "; convert it with tensord.tensor" if isinstance(value, np.ndarray) else ""
    raise TypeError(f"{op.name}: cannot take an argument of type {type(value).__name__}{hint}")


def encode(part: Any) -> _wire.Parts:
    """The Argument for a part of a signature, with blanks for the values that were left out."""
    if part is None:
        return []
    if isinstance(part, type):
        return _wire.COMPLEX if part is complex else _wire.NUMBERS[part]
    if isinstance(part, str):
        return _wire.constant(text=part)
    if isinstance(part, _types.dtype):
        return _wire.constant(dtype=part._code)
    kind, *rest = part
    if kind is Inline:
        return _wire.literal(*rest)
    if kind is list:
        return _wire.tensor_list(len(rest))
    if kind is tuple:
        return _wire.constant(integers={"values": rest})
    if kind in _wire.NUMBERS:
        return _wire.constant(**{{bool: "flag", int: "integer", float: "real"}[kind]: rest[0]})
    return _wire.TENSOR
