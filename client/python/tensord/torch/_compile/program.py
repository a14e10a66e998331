"""A graph's commands as a program in the daemon, and the one command that runs it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from tensord._transport import call_sites, programs, wire
from tensord.torch import _commands, _random, _storages
from tensord.torch._commands import Handle
from tensord.torch._compile.arguments import Arguments
from tensord.torch._storages import Form, is_ours


class Run(NamedTuple):
    """What a graph did, when it ran on real tensors or on stand-ins."""

    args: list[Any]
    results: list[Any]
    commands: list[bytes]
    locate: Callable[[Any], Any]  # As `_storages.locate`.
    captured: dict[int, Any]  # The storages that it used and was not given, by their handles.
    offsets: range  # Those that it took from the device's generator.


class Sizes(NamedTuple):
    """What may differ between the calls of a program."""

    numbers: Sequence[Any]  # For its placeholders.
    nbytes: Sequence[Any]  # Of each new storage.
    results: Sequence[Any]  # A tensor's sizes, strides and offset, or a number's value.


# Each makes a result from the arguments, the program's own storages and its part of `Sizes`.
_Maker = Callable[[list[Any], list[Any], Any], Any]


def _tensor_on(storage: Any, dtype: Any, layout: Any) -> Any:
    return _storages.tensor_on(storage, Form(dtype, *layout), storage.device.index)


class Program:
    def __init__(self, arguments: Arguments, run: Run, numbers: Sequence[Any] = ()) -> None:
        """The commands have a placeholder for each of `numbers`."""
        self._offsets = run.offsets
        self._captured = list(run.captured.values())
        self._captured_handles = b"".join(handle.to_bytes(8, "little") for handle in run.captured)
        self._devices: list[int] = []  # Of each new storage.
        self._makers: list[_Maker] = []
        nbytes: list[Any] = []
        layouts: list[Any] = []
        positions = {id(arg): position for position, arg in enumerate(run.args)}
        given = {
            run.locate(arg.untyped_storage())[1:]: position
            for position, arg in enumerate(run.args)
            if isinstance(arg, torch.Tensor) and is_ours(arg)
        }
        own = {handle: place for place, handle in enumerate(run.captured)}

        def maker(x: Any) -> tuple[_Maker, Any]:
            if not isinstance(x, torch.Tensor):
                return lambda args, storages, value: value, x
            if (at := positions.get(id(x))) is not None:
                return lambda args, *_: args[at], None
            if not is_ours(x):
                constant = x.clone()
                return lambda *_: constant.clone(), None
            dtype, *layout = Form.of(x)
            _, handle, start = run.locate(x.untyped_storage())
            if (at := given.get((handle, start))) is not None:
                return lambda args, _, y: _tensor_on(args[at].untyped_storage(), dtype, y), layout
            if handle not in own:
                own[handle] = len(own)
                self._devices.append(x.device.index)
                nbytes.append(x.untyped_storage().nbytes())
            place = own[handle]
            return lambda _, storages, y: _tensor_on(storages[place], dtype, y), layout

        for make, layout in map(maker, run.results):
            self._makers.append(make)
            layouts.append(layout)
        self.sizes = Sizes(numbers, nbytes, layouts)  # Those of `run`.
        inputs = [*arguments.distinct_handles(), *run.captured]
        outputs = list(own)[len(run.captured) :]
        number, self._releaser = programs.register(
            arguments.session, run.commands, inputs, outputs, len(numbers)
        )
        self._template = functools.cache(
            functools.partial(_call_template, number, len(inputs), len(outputs))
        )

    def run(self, args: list[Any], arguments: Arguments, sizes: Sizes) -> list[Any]:
        session = arguments.session
        seed, offset = _random.draw(None, arguments.device, len(self._offsets))
        first = next(session.handles) if self._devices else 0
        numbers = _argument_for(sizes.numbers) if sizes.numbers else b""
        blanks = (
            *(arguments.handles + self._captured_handles, numbers),
            *(seed, (offset - self._offsets.start) % 2**64, first, call_sites.current()),
        )
        _commands.submit(session, self._template(len(numbers)).fill(blanks))
        storages = self._captured.copy()
        for handle, output in enumerate(zip(sizes.nbytes, self._devices), first):
            storages.append(_storages.adopt(Handle(session, handle), *output))
        return [make(args, storages, x) for make, x in zip(self._makers, sizes.results)]


def _argument_for(numbers: Sequence[int]) -> bytes:
    """As a field of a Call."""
    encoded = wire.encode("Argument", name="numbers", integers={"values": numbers})
    return wire.header(2, len(encoded)) + encoded


def _call_template(program: int, inputs: int, outputs: int, number_bytes: int) -> wire.Template:
    handles = wire.nested(3, wire.nested(1, [wire.Blank(f"{8 * inputs}s")]))
    state = wire.nested(10, [*wire.fixed(1), *wire.fixed(2)])
    return wire.call(
        (wire.constant(integer=program), handles),
        extra=[wire.Blank(f"{number_bytes}s"), *state],
        op="call_program",
        result_count=outputs,
    )
