"""Splits a call's arguments into its signature and the values that may change under it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._base.op import Op
from tensord._core.tensor_base import is_tensor
from tensord._transport import wire
from tensord._transport.arguments import Literal

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def _is_tensors(value: Sequence[Any]) -> bool:
    return bool(value) and all(is_tensor(item) for item in value)


def split(op: Op, value: Any, is_operand: bool, blanks: list[Any], tensors: list[Tensor]) -> Any:
    """Returns an argument's part of the signature, and appends the rest to the two lists."""
    if isinstance(value, np.generic):
        value = value.item()
    for kind in wire.NUMBERS:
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
    if isinstance(value, (str, types.dtype)):
        return value
    if isinstance(value, types.device):
        return str(value)
    if isinstance(value, Literal):
        blanks.append(value.data)
        return value.signature()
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
