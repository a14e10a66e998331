"""The `torch.compile` backend. Each forward and backward graph becomes a program in the daemon.

A graph's first run goes op by op, and its commands are kept. Later runs are one command.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd

from tensord._transport import call_sites, programs, wire
from tensord._transport.sessions import ClientSession
from tensord.torch import _commands, _random, _storages
from tensord.torch._commands import Handle, Recording, local
from tensord.torch._device import NAME
from tensord.torch._native import core
from tensord.torch._storages import Form

MAX_PROGRAMS = 64  # For each graph, which with dynamic shapes needs one for each set of sizes.


def _handle_of(storage: Any) -> int:
    place = _storages.locate(storage)
    assert place is not None
    return place[1]


def _tensors_in(values: Iterable[Any]) -> list[Any]:
    return [x for x in values if isinstance(x, torch.Tensor)]


class _Inputs:
    """The distinct storages of a graph's arguments, and a key for the program that suits them."""

    def __init__(self, args: list[Any]) -> None:
        self.storages: dict[int, Any] = {}  # By handle.
        positions: dict[int, int] = {}
        key: list[Any] = []
        for arg in args:
            if isinstance(arg, torch.Tensor):
                place = _storages.locate(storage := arg.untyped_storage())
                assert place is not None
                self.session, handle, start = place
                self.storages[handle] = storage
                position = positions.setdefault(handle, len(positions))
                key += (self.session.pipeline, position, start, arg.dtype, arg.shape)
                key += (arg.stride(), arg.storage_offset())
            else:
                key.append(arg)
        self.key, self.index = tuple(key), storage.device.index


class _Program:
    def __init__(
        self, recording: Recording, inputs: _Inputs, results: list[Any], offsets: range
    ) -> None:
        """`offsets` are those that the recording took from the device's generator."""
        self._offsets = offsets
        self._captured = {h: s for h, s in recording.used.items() if h not in inputs.storages}
        handles = [*inputs.storages, *self._captured]
        count = len(handles)
        self._outputs: list[tuple[int, int]] = []  # Each new storage's size and device.
        # Each result is a constant, or a form on a storage: an input's or else an output's.
        self._results: list[tuple[int | None, Any]] = []
        for result in results:
            if not isinstance(result, torch.Tensor):
                self._results.append((None, result))
                continue
            if (handle := _handle_of(storage := result.untyped_storage())) not in handles:
                handles.append(handle)
                self._outputs.append((storage.nbytes(), storage.device.index))
            self._results.append((handles.index(handle), Form.of(result)))
        number, self._releaser = programs.register(
            inputs.session, recording.commands, handles[:count], handles[count:]
        )
        state = wire.nested(10, [*wire.fixed(1), *wire.fixed(2)])
        arguments = wire.constant(integer=number), wire.tensor_list(count)
        self._call = wire.call(
            arguments, extra=state, op="call_program", result_count=len(self._outputs)
        )

    def run(self, inputs: _Inputs) -> list[Any]:
        session: ClientSession = inputs.session
        seed, offset = _random.draw(None, inputs.index, len(self._offsets))
        first = next(session.handles) if self._outputs else 0
        state = seed, (offset - self._offsets.start) % 2**64
        blanks = (*inputs.storages, *self._captured, *state, first, call_sites.current())
        _commands.submit(session, self._call.fill(blanks))
        storages = [*inputs.storages.values(), *self._captured.values()]
        for handle, output in enumerate(self._outputs, first):
            storages.append(_storages.adopt(Handle(session, handle), *output))
        return [
            form
            if at is None
            else _storages.tensor_on(storages[at], form, storages[at].device.index)
            for at, form in self._results
        ]


def _record(graph: Any, args: list[Any], inputs: _Inputs) -> tuple[list[Any], _Program | None]:
    generator = _random.default_generator(inputs.index)
    start = generator.get_offset()
    try:
        local.recording = recording = Recording(inputs.session)
        if core:
            core.set_bypass(True)
        results = list(graph(*args))
        for tensor in _tensors_in(results):  # It may return a constant that no op has used.
            _storages.locate(tensor.untyped_storage())
    finally:
        local.recording = None
        if core:
            core.set_bypass(False)
    if not recording.is_repeatable:
        return results, None
    return results, _Program(recording, inputs, results, range(start, generator.get_offset()))


def _is_ours(x: Any) -> bool:
    return x.device.type == NAME and not (x.is_conj() or x.is_neg())


def _compiler(graph: Any, example_inputs: Any) -> Callable[[list[Any]], Any]:
    known: dict[tuple[Any, ...], _Program | None] = {}
    tensors = [
        x
        for node in graph.graph.nodes
        for x in _tensors_in(torch.utils._pytree.tree_leaves(node.meta.get("val")))
        if node.op != "get_attr" and "lift_fresh" not in str(node.target)
    ]
    # A replay would miss work on the client, and the draws of a second device.
    is_remote = all(map(_is_ours, tensors)) and (
        len({x.device for x in tensors}) == 1
        or not any(
            torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            for node in graph.graph.nodes
        )
    )

    def run(args: list[Any]) -> Any:
        if not is_remote or not _tensors_in(args):
            return graph(*args)
        inputs = _Inputs(args)
        if inputs.key in known:
            program = known[inputs.key]
            results = graph(*args) if program is None else program.run(inputs)
            args.clear()  # Saved tensors are then freed as the program finishes with them.
            return results
        if len(known) >= MAX_PROGRAMS:
            known.clear()
        results, known[inputs.key] = _record(graph, args, inputs)
        return results

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def register() -> None:
    register_backend(aot_autograd(fw_compiler=_compiler), name=NAME)
