"""`x.at[index].set(value)` and its kin, which leave `x` as it is."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tensord._base import types
from tensord._core import transfer
from tensord._core.dispatch import call
from tensord._core.tensor_base import is_tensor
from tensord._generated import ops
from tensord._schema import op_table
from tensord._wrappers import indexing

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def _arange(beside: Tensor, count: int, step: int = 1) -> Tensor:
    options = types.DTYPES["int64"], beside.device, False
    session = beside._spec.session
    result: Tensor = call(op_table.ARANGE, 0, count * step, step, *options, session=session)
    return result


class At:
    """A tensor and, once it is indexed, some of its elements.

    Each method returns a copy of the tensor with those updated. An index that occurs several times
    is updated as often. These are scatters and not writes to a clone, so that under vmap the
    values may be batched where the tensor is not.
    """

    def __init__(self, tensor: Tensor, key: Any = ...) -> None:
        self._tensor, self._key = tensor, key

    def __getitem__(self, key: Any) -> At:
        return At(self._tensor, key)

    def set(self, values: Any) -> Tensor:
        """Of several values for one element, the last wins."""
        places, source = self._spell_out(values)
        if indexing.may_repeat(self._key):
            order = _arange(places, len(places))
            winners = places.new_zeros(self._tensor.numel())
            winners = winners.scatter_reduce(0, places, order, "amax").gather(0, places)
            source = source.where(winners == order, source.detach().gather(0, winners))
        return self._tensor.reshape(-1).scatter(0, places, source).view(self._tensor.shape)

    def add(self, values: Any) -> Tensor:
        return self._combine(values, "sum")

    def multiply(self, values: Any) -> Tensor:
        return self._combine(values, "prod")

    def min(self, values: Any) -> Tensor:
        return self._combine(values, "amin")

    def max(self, values: Any) -> Tensor:
        return self._combine(values, "amax")

    def _combine(self, values: Any, reduce: str) -> Tensor:
        flat = self._tensor.reshape(-1).scatter_reduce(0, *self._spell_out(values), reduce)
        return flat.view(self._tensor.shape)

    def _spell_out(self, values: Any) -> tuple[Tensor, Tensor]:
        """The row-major position of each chosen element, and its value."""
        x = self._tensor
        places = x.new_zeros((), dtype=types.DTYPES["int64"]).expand(x.shape)[self._key]
        for dim, size in enumerate(x.shape):
            steps = _arange(x, size, math.prod(x.shape[dim + 1 :]) or 1)
            places = places + steps.view(size, *[1] * (x.ndim - dim - 1)).expand(x.shape)[self._key]
        if not is_tensor(values):
            values = transfer.create(x._spec.session, values, x.dtype, x.device)
        elif values.ndim == 0:
            values = values.to(x.device)
        while values.ndim > places.ndim and values.shape[0] == 1:
            values = values.squeeze(0)
        return places.reshape(-1), ops.expand(values.to(x.dtype), places.shape).reshape(-1)
