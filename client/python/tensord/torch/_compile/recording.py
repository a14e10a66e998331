"""Makes a program for one set of sizes, from the commands that a run of the graph sends."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch import _random, _storages
from tensord.torch._commands import Recording, local
from tensord.torch._compile.arguments import Arguments
from tensord.torch._compile.program import Program, Run
from tensord.torch._native import core


def record(graph: Any, args: list[Any], arguments: Arguments) -> tuple[list[Any], Program | None]:
    """Runs the graph op by op. There is no program if the client had a part in the work."""
    generator = _random.default_generator(arguments.device)
    start = generator.get_offset()
    try:
        local.recording = recording = Recording(arguments.session)
        if core:
            core.set_bypass(True)
        results = list(graph(*args))
        for result in results:  # It may return a constant that no op has used.
            if isinstance(result, torch.Tensor):
                _storages.locate(result.untyped_storage())
    finally:
        local.recording = None
        if core:
            core.set_bypass(False)
    if not recording.is_repeatable:
        return results, None
    given = set(arguments.distinct_handles())
    captured = {handle: x for handle, x in recording.used.items() if handle not in given}
    offsets = range(start, generator.get_offset())
    run = Run(args, results, recording.commands, _storages.locate, captured, offsets)
    return results, Program(arguments, run)
