"""The `torch.compile` backend. Each forward and backward graph becomes a program in the daemon.

A graph's first run goes op by op, and its commands are kept. Later runs are one command.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd

from tensord._transport.programs import register as register_program
from tensord.torch import _memory
from tensord.torch._device import NAME
from tensord.torch._memory import Buffer, buffer_of, form_of, value_of
from tensord.torch._remote import Recording, local, send

MAX_PROGRAMS = 64  # For each graph, which with dynamic shapes needs one for each set of sizes.


class _Program:
    def __init__(self, recording: Recording, twins: list[Any], results: list[Any]) -> None:
        self._captured = recording.captured
        # Each result is a constant, or a form on a storage: an input's or else an output's.
        buffers = {id(buffer_of(twin)): i for i, twin in enumerate(twins)}
        outputs: list[Buffer] = []
        self._results: list[Any] = []
        for result in results:
            if not isinstance(result, torch.Tensor):
                self._results.append((None, result))
                continue
            if id(buffer := buffer_of(result)) not in buffers:
                buffers[id(buffer)] = len(buffers)
                outputs.append(buffer)
            self._results.append((buffers[id(buffer)], form_of(result)))
        self._outputs = [(buffer.form, buffer.nbytes, buffer.index) for buffer in outputs]
        inputs = [*(buffer_of(twin).base for twin in twins), *self._captured]
        handles = [value.handle for value in inputs], [buffer.base.handle for buffer in outputs]
        self._id = register_program(self, inputs[0].session, recording.commands, *handles)

    def run(self, tensors: list[Any]) -> list[Any]:
        count = len(self._outputs)
        values = send(
            "call_program", self._id, [*map(value_of, tensors), *self._captured], results=count
        )
        storages = [tensor.untyped_storage() for tensor in tensors]
        for value, output in zip([values] if count == 1 else values or (), self._outputs):
            storages.append(_memory.new_storage(Buffer(value, *output)))
        return [
            form
            if at is None
            else _memory.tensor_on(storages[at], form, storages[at]._tensord.index)
            for at, form in self._results
        ]


def _twin(tensor: Any, recording: Recording) -> Any:
    """The same elements, with none of the views that were made before the recording."""
    buffer, value = buffer_of(tensor), value_of(tensor).detach()
    recording.known.add(value.handle)
    return _memory.wrap(value, form_of(tensor), buffer.nbytes, buffer.index)


def _is_ours(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.device.type == NAME and not (x.is_conj() or x.is_neg())


def _compiler(graph: Any, example_inputs: Any) -> Callable[[list[Any]], Any]:
    programs: dict[tuple[Any, ...], _Program | None] = {}
    # Work on the client, or on a tensor that the graph holds, would be missed by a replay.
    is_remote = all(
        _is_ours(x)
        for node in graph.graph.nodes
        for x in torch.utils._pytree.tree_leaves(node.meta.get("val"))
        if isinstance(x, torch.Tensor)
        and node.op != "get_attr"
        and "lift_fresh" not in str(node.target)
    )

    def run(args: list[Any]) -> Any:
        tensors = [x for x in args if isinstance(x, torch.Tensor)]
        if not is_remote or not tensors:
            return graph(*args)
        key = (
            buffer_of(tensors[0]).base.session.pipeline,
            *[form_of(x) if isinstance(x, torch.Tensor) else x for x in args],
        )
        if key in programs:
            program = programs[key]
            results = graph(*args) if program is None else program.run(tensors)
            args.clear()  # Saved tensors are then freed as the program finishes with them.
            return results

        recording = Recording()
        twins = [_twin(tensor, recording) for tensor in tensors]
        each = iter(twins)
        local.recording = recording
        try:
            results = list(graph(*[next(each) if isinstance(x, torch.Tensor) else x for x in args]))
        finally:
            local.recording = None
        if len(programs) >= MAX_PROGRAMS:
            programs.clear()
        inputs = {id(buffer_of(twin)) for twin in twins}
        is_closed = all(
            id(buffer_of(x)) in inputs or buffer_of(x).base.handle in recording.made
            for x in results
            if isinstance(x, torch.Tensor)
        )
        programs[key] = (
            _Program(recording, twins, results) if recording.is_repeatable and is_closed else None
        )
        return results

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def register() -> None:
    register_backend(aot_autograd(fw_compiler=_compiler), name=NAME)
