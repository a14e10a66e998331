"""The `torch.compile` backend. Each forward and backward graph becomes a program in the daemon."""

from __future__ import annotations

from typing import Any

from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd

from tensord.torch._compile.graph import CompiledGraph
from tensord.torch._device import NAME


def _backend(module: Any, example_inputs: Any, mode: str | None = None, **options: Any) -> Any:
    """The modes choose among Inductor's ways, and libraries name one for whichever backend."""
    compile_graphs = aot_autograd(
        fw_compiler=lambda graph, example_inputs: CompiledGraph(graph),
        keep_inference_input_mutations=True,  # So that a program writes to its inputs itself.
    )
    return compile_graphs(module, example_inputs, **options)


def register() -> None:
    register_backend(_backend, name=NAME)
