"""Dtypes, devices and shapes, and the defaults for new tensors."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np


class dtype:
    """The type of a tensor's elements."""

    __module__ = "tensord"

    def __init__(self, name: str, code: int, itemsize: int) -> None:
        self._name = name
        self._code = code  # Its tensord.v1.DataType.
        self.itemsize = itemsize
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = name[0] != "u" and name != "bool"
        # Bool, integer, float or complex. Each can stand for those before it.
        self._kind = 3 if self.is_complex else 2 if self.is_floating_point else int(name != "bool")
        self._in_numpy = not name.startswith(("bfloat", "float8"))

    def __repr__(self) -> str:
        return f"tensord.{self._name}"

    def __reduce__(self) -> str:
        return self._name


DTYPES = {
    name: dtype(name, code, 1 if name == "bool" else int(re.findall(r"\d+", name)[0]) // 8)
    for code, name in enumerate(
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
        "float16 bfloat16 float32 float64 complex64 complex128 float8_e4m3fn float8_e5m2".split(),
        start=1,
    )
}
DTYPE_BY_CODE = {entry._code: entry for entry in DTYPES.values()}


@functools.cache
def numpy_dtype(of: dtype) -> np.dtype[Any]:
    """The little-endian dtype, which is what the wire carries."""
    return np.dtype(of._name).newbyteorder("<")


def bits_dtype(of: dtype) -> dtype:
    """The unsigned integers of the same size, as which a dtype that NumPy lacks can travel."""
    return DTYPES[f"uint{8 * of.itemsize}"]


class device:
    """A device of the daemon, such as `device("cpu")` or `device("cuda", 1)`."""

    __module__ = "tensord"

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        type = f"cuda:{type}" if isinstance(type, int) else type
        match = re.fullmatch(r"([a-z]+)(?::(\d+))?", str(type))
        if not match or (match[2] and index is not None):
            raise RuntimeError(f"{type!r} is not a device; write it like 'cpu' or 'cuda:0'")
        self.type = match[1]
        self.index = int(match[2]) if match[2] else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    __module__ = "tensord"

    def numel(self) -> int:
        return math.prod(self)

    def __repr__(self) -> str:
        return f"tensord.Size({list(self)})"


Number = bool | int | float | complex
Device = str | device
Sizes = int | Sequence[int]


class Defaults:
    dtype = DTYPES["float32"]
    device = "cpu"


def full_name(choice: Device | int) -> str:
    """A device's name as the daemon spells it. A number stands for that GPU."""
    name = f"cuda:{choice}" if isinstance(choice, int) else str(choice)
    return {"cuda": "cuda:0", "cpu:0": "cpu"}.get(name, name)


def placed(choice: Device | None) -> Device:
    return Defaults.device if choice is None else choice


def get_default_dtype() -> dtype:
    """The dtype of Python floats, and of quotients of integers."""
    return Defaults.dtype


def set_default_dtype(d: dtype) -> None:
    """Sets the dtype of Python floats, and of quotients of integers, for all threads."""
    if d not in (DTYPES["float32"], DTYPES["float64"]):
        raise TypeError(f"the default dtype must be float32 or float64, not {d!r}")
    Defaults.dtype = d


def get_default_device() -> device:
    """Where new tensors go when no device is given."""
    return device(Defaults.device)


_Device = device


def set_default_device(device: Device | None) -> None:
    """Sets where new tensors go when no device is given, for all threads."""
    Defaults.device = "cpu" if device is None else str(_Device(device))


def gathered(sizes: tuple[Any, ...], keyword: Any) -> Any:
    """A list of integers that was given as several arguments, as one, or by keyword."""
    if keyword is None:
        return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (list, tuple, range)) else sizes
    if sizes:
        raise TypeError("the sizes are given both by position and by keyword")
    return keyword
