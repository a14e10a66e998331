"""Calls that ask for no description, as PyTorch's meta kernels know the results already."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from tensord._base import types
from tensord._transport import call_sites, sessions, wire
from tensord._transport.arguments import MAX_SIGNATURES, Literal, encode

DTYPES = {getattr(torch, name): dtype for name, dtype in types.DTYPES.items()}
TORCH_DTYPES = {ours._code: theirs for theirs, ours in DTYPES.items()}  # By tensord.v1.DataType.


class Recording:
    """The commands of one run of a compiled graph."""

    def __init__(self) -> None:
        self.commands: list[bytes] = []
        self.known: set[int] = set()  # The inputs.
        self.made: set[int] = set()
        self.captured: list[Value] = []
        self.is_repeatable = True

    def add(self, command: bytes, used: list[Value], results: list[Value]) -> None:
        self.commands.append(command)
        for value in used:
            if value.handle not in self.known and value.handle not in self.made:
                self.known.add(value.handle)
                self.captured.append(value)
        self.made.update(value.handle for value in results)


class _Local(threading.local):
    recording: Recording | None = None


local = _Local()
_templates: dict[tuple[Any, ...], wire.Template] = {}


class Value:
    """A handle. Each op of the daemon is a method. That of a PyTorch tensor also has its form."""

    __slots__ = ("dtype", "handle", "session", "shape")

    dtype: Any
    shape: Any

    def __init__(self, session: sessions.ClientSession, handle: int) -> None:
        self.session, self.handle = session, handle

    def __del__(self) -> None:
        self.session.pipeline.release(self.handle)

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op[0] == "_" or op in Value.__slots__:
            raise AttributeError(op)
        return functools.partial(send, op, self)


def _split(value: Any, blanks: list[Any], used: list[Value]) -> Any:
    """Returns an argument's part of a template's key, and appends the rest to the two lists."""
    cls = type(value)
    if cls is Value:
        used.append(value)
        blanks.append(value.handle)
        return (Value,)
    if cls in wire.NUMBERS:
        blanks.append(value)
        return cls
    if cls is complex:
        blanks += value.real, value.imag
        return cls
    if cls is Literal:
        blanks.append(value.data)
        return value.signature()
    if cls is torch.dtype:
        return dtype_of(value)
    if value is None or cls is str:
        return value
    if value and type(value[0]) is Value:
        used += value
        blanks += [item.handle for item in value]
        return list, *[None] * len(value)
    return tuple, *value


def dtype_of(dtype: Any) -> types.dtype:
    if dtype not in DTYPES:
        raise NotImplementedError(f"tensord has no dtype {dtype}")
    return DTYPES[dtype]


def _template_for(key: tuple[Any, ...]) -> wire.Template:
    if (known := _templates.get(key)) is not None:
        return known
    op, count, default, names, *parts = key
    arguments = [encode(part) for part in parts]
    for i, name in enumerate(names, len(parts) - len(names)):
        arguments[i] = [*wire.constant(name=name), *arguments[i]]
    if len(_templates) >= MAX_SIGNATURES:
        _templates.clear()
    code = DTYPES[default]._code if default is torch.float64 else 0
    template = _templates[key] = wire.call(arguments, op=op, result_count=count, default_dtype=code)
    return template


def send(op: str, *args: Any, results: int = 1, **named: Any) -> Any:
    """Returns None, a Value or a list of them, for no result, one or several."""
    blanks: list[Any] = []
    used: list[Value] = []
    key: list[Any] = [op, results, torch.get_default_dtype(), tuple(named)]
    for arg in (*args, *named.values()):
        key.append(_split(arg, blanks, used))
    session = used[0].session if used else sessions.current()
    for value in used:
        if value.session is not session:
            raise RuntimeError(f"{op}: the tensors belong to different sessions")
    return _submit(session, _template_for(tuple(key)), blanks, used, results)


def conformer(form: tuple[Any, ...], others: int) -> Callable[[list[Value]], Value]:
    """Prepares a call of `conform`, on a value and then the others that it must lie apart from."""
    dtype, shape, strides, _ = form
    apart = (list, *[None] * others) if others else None
    parts = (Value,), (tuple, *shape), (tuple, *strides), dtype_of(dtype), apart
    template = _template_for(("conform", 1, None, (), *parts))

    def conform(used: list[Value]) -> Any:
        return _submit(used[0].session, template, [value.handle for value in used], used, 1)

    return conform


def _submit(
    session: sessions.ClientSession,
    template: wire.Template,
    blanks: list[Any],
    used: list[Value],
    results: int,
) -> Any:
    handle = next(session.handles) if results else 0
    blanks += handle, call_sites.current()
    command = template.fill(blanks)
    session.pipeline.submit(command)
    values = [Value(session, handle + i) for i in range(results)]
    if local.recording is not None:
        local.recording.add(command, used, values)
    if session.live_arrays:  # An array may be looking at what this writes.
        session.synchronize()
    return values[0] if results == 1 else values or None


def gradients(function: Callable[..., Value], inputs: list[Value], seed: Value) -> list[Value]:
    """By the daemon's own autograd. What the derivative does not need of `function` is not run."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    found = send("pullback", [function(*leaves)], leaves, [seed], results=len(leaves))
    return [found] if len(leaves) == 1 else list(found)
