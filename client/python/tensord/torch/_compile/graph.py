"""A forward or backward graph, and the programs that serve its calls."""

from __future__ import annotations

import logging
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from tensord.torch._compile import recording, rewrites, tracing
from tensord.torch._compile.arguments import Arguments
from tensord.torch._compile.program import Program, Sizes
from tensord.torch._storages import is_ours

# For each graph. A dynamic program is for one way in which the arguments lie and share memory.
MAX_DYNAMIC_PROGRAMS = 8
MAX_STATIC_PROGRAMS = 64
MAX_MISSES = 1024

_log = logging.getLogger("tensord")


def _tensors_of(node: Any) -> list[Any]:
    return [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def _is_remote(graph: Any) -> bool:
    """A program would miss work on the client, and the draws of a second device. But Dynamo passes
    floats as 0-d tensors on the CPU, and what is computed from those alone is a constant of it."""
    devices, draws = set(), False
    for node in graph.nodes:
        if node.op == "get_attr" or "lift_fresh" in str(node.target):
            continue
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        draws |= is_random
        for x in _tensors_of(node):
            if is_ours(x) and not (x.is_conj() or x.is_neg()):
                devices.add(x.device)
            elif not x.is_cpu or x.ndim or is_random or not _is_plain(node):
                return False
    return len(devices) == 1 or not draws


def _is_plain(node: Any) -> bool:
    """Whether its result on the CPU depends on its arguments alone, and it changes none."""
    return node.op == "placeholder" or (
        getattr(node.target, "namespace", None) in ("aten", "prims")
        and not node.target._schema.is_mutable
    )


class CompiledGraph:
    def __init__(self, module: Any) -> None:
        self._boxed_call = True  # AOTAutograd's wrappers copy only an instance's attributes.
        self._module = module
        self._is_remote = _is_remote(module.graph)
        if self._is_remote:
            rewrites.apply(module)
        inputs = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        is_dynamic = any(
            free_symbols(x) for x in inputs if isinstance(x, torch.Tensor | torch.SymInt)
        )
        self._traces_left = MAX_DYNAMIC_PROGRAMS if is_dynamic else 0
        self._dynamic: dict[Any, list[tracing.DynamicProgram]] = {}  # By the context.
        self._static: dict[Any, Program | None] = {}  # By the context and the words.
        self._misses: set[int] = set()

    def __call__(self, args: list[Any]) -> Any:
        arguments = Arguments.of(args) if self._is_remote else None
        results = self._run(args, arguments) if arguments else self._module(*args)
        args.clear()  # Saved tensors are then freed as the program finishes with them.
        return results

    def _run(self, args: list[Any], arguments: Arguments) -> Any:
        context = arguments.context()
        key = context, arguments.words
        if program := self._static.get(key):
            return program.run(args, arguments, program.sizes)
        if found := self._find_dynamic(args, arguments, context):
            return found[0].run(args, arguments, found[1])
        if key in self._static or not self._make_room(key):
            return self._module(*args)
        results, self._static[key] = recording.record(self._module, args, arguments)
        return results

    def _find_dynamic(
        self, args: list[Any], arguments: Arguments, context: Any
    ) -> tuple[Program, Sizes] | None:
        words = arguments.numbers()
        for dynamic in self._dynamic.get(context, ()):
            if sizes := dynamic.sizes_for(words):
                return dynamic.program, sizes
        if not self._traces_left:
            return None
        self._traces_left -= 1
        try:
            dynamic = tracing.trace(self._module, args, arguments)
        except Exception:  # If the graph itself is at fault, its run will raise again.
            _log.debug("tensord: a graph needs a program for each set of sizes", exc_info=True)
            self._traces_left = 0
            return None
        self._dynamic.setdefault(context, []).append(dynamic)
        sizes = dynamic.sizes_for(words)
        return sizes and (dynamic.program, sizes)

    def _make_room(self, key: Any) -> bool:
        """Once there are many programs, only a key that recurs is worth the oldest one's place."""
        if len(self._static) < MAX_STATIC_PROGRAMS:
            return True
        if hash(key) in self._misses:
            self._static.pop(next(iter(self._static)), None)
            return True
        if len(self._misses) >= MAX_MISSES:
            self._misses.clear()
        self._misses.add(hash(key))
        return False
