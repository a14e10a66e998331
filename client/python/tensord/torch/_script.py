"""What lowerings are written with. A lowering runs once for a signature, on stand-ins for its
arguments, and the calls that it makes are kept as a script."""

from __future__ import annotations

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Number:
    """A number that differs between the calls that share a script. It can only be passed on."""

    def __init__(self, kind: type, word: int) -> None:
        self.kind, self.word = kind, word

    def __bool__(self) -> bool:
        raise TypeError("a lowering that looks at a number must say `reads_numbers`")


class Value:
    """A tensor. Each op of the daemon is a method. Only an argument has a dtype and a shape."""

    dtype: Any
    shape: tuple[Any, ...]

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op[0] == "_" or op in ("dtype", "shape"):
            raise AttributeError(op)
        return functools.partial(send, op, self)


class Operand(Value):
    """An argument on the device. Its words are a handle, an offset, sizes and strides."""

    def __init__(self, dtype: Any, shape: tuple[Any, ...], word: int) -> None:
        self.dtype, self.shape, self.word = dtype, shape, word


class HostScalar(Value):
    """A 0-d argument on the CPU. Its word is its bytes."""

    def __init__(self, dtype: Any, word: int) -> None:
        self.dtype, self.shape, self.word = dtype, (), word


class Varied(NamedTuple):
    """Marks an argument of `vjp` whose gradient is wanted."""

    value: Value


@dataclasses.dataclass
class Step:
    op: str
    args: list[Any]
    named: dict[str, Any]
    outputs: list[Value]
    cotangents: Sequence[Value] = ()

    def inputs(self) -> list[Value]:
        found = []
        for arg in (*self.args, *self.named.values(), self.cotangents):
            items = arg if isinstance(arg, list | tuple) else [arg]
            found += [item for item in items if isinstance(item, Value)]
        return found


class _Local(threading.local):
    steps: list[Step]


_local = _Local()


def start() -> list[Step]:
    """Returns the list that this thread's calls go into from now on."""
    _local.steps = []
    return _local.steps


def _listable(arg: Any) -> Any:
    """A list of tensors can hold no literal."""
    if isinstance(arg, list):
        return [send("tensor", item) if isinstance(item, HostScalar) else item for item in arg]
    return arg


def send(op: str, /, *args: Any, results: int = 1, **named: Any) -> Any:
    """Returns None, a Value or a list of them, for no result, one or several."""
    outputs = [Value() for _ in range(results)]
    step = Step(op, [_listable(arg) for arg in args], named, outputs)
    _local.steps.append(step)
    return outputs[0] if results == 1 else outputs or None


def vjp(op: str, cotangent: Value, /, *args: Any, **named: Any) -> Any:
    """The gradient of each `Varied` argument, by the daemon's own derivative of the op."""
    count = sum(isinstance(arg, Varied) for arg in args)
    gradients = send(op, *args, results=count, **named)
    _local.steps[-1].cotangents = [cotangent]
    return gradients


def filled(like: Value, shape: Sequence[int], value: Any = 0, dtype: Any = None) -> Any:
    """A constant on the device of `like`, whose elements are never computed for it."""
    return like.sum().full_like(value, dtype=dtype or like.dtype).expand(shape)
