"""The array type: a tensor under the standard's rules."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tensord as td
from tensord._base.promotion import complex_of

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

Scalar = bool | int | float | complex
Axes = int | tuple[int, ...] | None


def _operator(name: str, reflected: bool = False) -> Callable[[Array, Any], Any]:
    def apply(self: Array, other: Any, /) -> Any:
        if isinstance(other, np.generic):
            other = other.item()
        if isinstance(other, (np.ndarray, td.Tensor)):  # Or `==` would answer False.
            raise TypeError(f"{name}: pass the {type(other).__name__} through asarray first")
        if not isinstance(other, (Array, Scalar)):
            return NotImplemented
        function = getattr(self.__array_namespace__(), name)
        return function(other, self) if reflected else function(self, other)

    return apply


def _operators(name: str) -> tuple[Callable[[Array, Any], Any], ...]:
    plain = _operator(name)

    def in_place(self: Array, other: Any, /) -> Any:
        result = plain(self, other)
        if result is NotImplemented:
            return result
        if result.shape != self.shape or not td.can_cast(result.dtype, self.dtype):
            raise TypeError(
                f"a {result.dtype} result of shape {result.shape} does not fit in place"
            )
        self._t.copy_(result._t)
        return self

    return plain, _operator(name, reflected=True), in_place


class Array:
    """An array of the standard. `asarray` makes one from a tensor, and `.tensor` is that tensor."""

    __module__ = "tensord.array_api"
    __slots__ = ("_t",)
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to ours.

    def __init__(self, tensor: td.Tensor) -> None:
        self._t = tensor

    @property
    def tensor(self) -> td.Tensor:
        return self._t

    @property
    def dtype(self) -> td.dtype:
        return self._t.dtype

    @property
    def device(self) -> td.device:
        return self._t.device

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._t.shape)

    @property
    def ndim(self) -> int:
        return self._t.ndim

    @property
    def size(self) -> int:
        return self._t.numel()

    @property
    def T(self) -> Array:
        return Array(self._t.T)

    @property
    def mT(self) -> Array:
        return Array(self._t.mT)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version} of the Array API is not supported")
        return importlib.import_module("tensord.array_api")

    def to_device(self, device: td.device | str, /, *, stream: Any = None) -> Array:
        if stream is not None:
            raise ValueError("to_device: the daemon chooses the streams")
        return Array(self._t.to(device))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._t.__array__(dtype, copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return self._t.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return self._t.__dlpack_device__()

    def __getitem__(self, key: Any, /) -> Array:
        return Array(self._t[_unwrapped(key)])

    def __setitem__(self, key: Any, value: Array | Scalar, /) -> None:
        self._t[_unwrapped(key)] = (
            value._t if isinstance(value, Array) else number(value, self.dtype)
        )

    def __len__(self) -> int:
        return len(self._t)

    def __iter__(self) -> Iterator[Array]:
        return map(Array, self._t)

    def __bool__(self, /) -> bool:
        return bool(self._t)

    def __int__(self, /) -> int:
        return int(self._t)

    def __float__(self, /) -> float:
        return float(self._t)

    def __complex__(self, /) -> complex:
        return complex(self._t)

    def __index__(self, /) -> int:
        return self._t.__index__()

    def __repr__(self) -> str:
        return "Array(" + repr(self._t).removeprefix("tensor(").replace("\n ", "\n")

    def __abs__(self, /) -> Array:
        return Array(self._t.abs())

    def __neg__(self, /) -> Array:
        return Array(-self._t)

    def __pos__(self, /) -> Array:
        return Array(self._t.clone())

    def __invert__(self, /) -> Array:
        return Array(~self._t)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __eq__ = _operator("equal")
    __ne__ = _operator("not_equal")
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")


def _unwrapped(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_unwrapped, key))
    return key._t if isinstance(key, Array) else key


def number(value: Scalar, dtype: td.dtype) -> Scalar:
    """A scalar in a form that the wire carries, which has 64 signed bits for an integer."""
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        if dtype._kind > 1:
            return float(value)
        if dtype is td.uint64 and 0 <= value < 2**64:
            return value - 2**64
    return value


def result_type(*arrays_and_dtypes: Array | Scalar | td.dtype) -> td.dtype:
    """Unlike with tensors, a 0-d array counts as much as any other."""
    scalars = [x for x in arrays_and_dtypes if isinstance(x, Scalar)]
    dtypes = [
        x.dtype if isinstance(x, Array) else x
        for x in arrays_and_dtypes
        if not isinstance(x, Scalar)
    ]
    if not dtypes:
        raise TypeError("at least one operand must be an array or a dtype")
    result = dtypes[0]
    for dtype in dtypes:
        if not isinstance(dtype, td.dtype):
            raise TypeError(f"expected an array, a scalar or a dtype, not {type(dtype).__name__}")
        result = td.promote_types(result, dtype)
    for scalar in scalars:
        own = td.result_type(scalar, scalar)
        if own._kind > result._kind:
            result = complex_of(result) if result.is_floating_point else own
    return result


def promoted(*operands: Array | Scalar, numbers: bool = False) -> list[Any]:
    """The operands as tensors of their common dtype. With `numbers`, scalars stay as they are."""
    dtype = result_type(*operands)
    model = next(x._t for x in operands if isinstance(x, Array))
    return [
        x._t.to(dtype)
        if isinstance(x, Array)
        else number(x, dtype)
        if numbers
        else model.new_full((), number(x, dtype), dtype=dtype)
        for x in operands
    ]
