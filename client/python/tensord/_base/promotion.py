"""Questions about dtypes alone. Ops never use this: the daemon decides their result dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tensord._base.types import DTYPES, Defaults, Number, dtype

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def complex_of(real: dtype) -> dtype:
    return DTYPES["complex128" if real._name in ("float64", "complex128") else "complex64"]


def real_of(inexact: dtype) -> dtype:
    return DTYPES[f"float{4 * inexact.itemsize}"] if inexact.is_complex else inexact


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The dtype of arithmetic between tensors of these two."""
    low, high = sorted((type1, type2), key=lambda each: each._code)
    if low._kind == high._kind == 1:
        return DTYPES[np.promote_types(low._name, high._name).name.replace("float", "int")]
    if high.itemsize == 1 and high is not low and low._kind >= 2:  # An 8-bit float gives way.
        return low if low.itemsize > 1 else DTYPES["float16"]
    if (low._name, high._name) == ("float16", "bfloat16"):
        return DTYPES["float32"]
    return complex_of(low) if high._name == "complex64" else high


def result_type(tensor1: Tensor | Number, tensor2: Tensor | Number) -> dtype:
    """The dtype of their sum. A number or a 0-d tensor counts only if its kind is higher."""
    (weakness, weak), (strength, strong) = sorted(
        map(_strength, (tensor1, tensor2)), key=lambda pair: pair[0]
    )
    if weakness == strength:
        return promote_types(weak, strong)
    if weak._kind <= strong._kind:
        return strong
    return complex_of(strong) if strong.is_floating_point else weak


def _strength(operand: Tensor | Number) -> tuple[int, dtype]:
    if isinstance(operand, (bool, int)):
        return 0, DTYPES["bool" if isinstance(operand, bool) else "int64"]
    if isinstance(operand, (float, complex)):
        return 0, Defaults.dtype if isinstance(operand, float) else complex_of(Defaults.dtype)
    return 1 + (operand.ndim > 0), operand.dtype


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether an in-place op may store such a result in such a tensor."""
    return from_._kind <= to._kind


# The eps, max, tiny and resolution of the floats that NumPy lacks.
_LIMITS = {
    "bfloat16": (2.0**-7, 255 * 2.0**120, 2.0**-126, 0.01),
    "float8_e4m3fn": (2.0**-3, 448.0, 2.0**-6, 1.0),
    "float8_e5m2": (2.0**-2, 57344.0, 2.0**-14, 1.0),
}


class finfo:
    """The limits of a float dtype, or of the parts of a complex one."""

    __module__ = "tensord"

    def __init__(self, type: dtype | None = None) -> None:
        self.dtype = real_of(type or Defaults.dtype)
        if not self.dtype.is_floating_point:
            raise TypeError(f"finfo: {type} is not a floating-point dtype; use iinfo")
        name = self.dtype._name
        if name in _LIMITS:
            self.eps, self.max, self.tiny, self.resolution = _LIMITS[name]
        else:
            known = np.finfo(name)
            self.eps, self.max, self.tiny = map(float, (known.eps, known.max, known.tiny))
            self.resolution = 10.0 ** -int(known.precision)
        self.bits = 8 * self.dtype.itemsize
        self.min, self.smallest_normal = -self.max, self.tiny

    def __repr__(self) -> str:
        return f"finfo(eps={self.eps:g}, max={self.max:g}, tiny={self.tiny:g}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    __module__ = "tensord"

    def __init__(self, type: dtype) -> None:
        if type._kind != 1:
            raise TypeError(f"iinfo: {type} is not an integer dtype")
        known = np.iinfo(type._name)
        self.dtype, self.bits, self.min, self.max = type, known.bits, known.min, known.max

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
