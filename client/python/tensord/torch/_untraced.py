"""Keeps Dynamo out of the Python that PyTorch's C++ calls.

While a compiled function runs, Dynamo traces each Python frame that starts beneath it. That would
include our kernels, for whatever the function does between its graphs.
"""

from __future__ import annotations

import functools
from types import FunctionType, MethodType
from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy

_SKIP_WITH_CALLEES = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)


def mark(entry: Any) -> Any:
    """Unlike `torch.compiler.disable`, this adds nothing to the cost of a call."""
    function = entry
    while isinstance(function, functools.partial):
        function = function.func
    if not isinstance(function, FunctionType | MethodType):
        function = type(function).__call__
    if getattr(function, "__module__", "").startswith("tensord."):
        set_code_exec_strategy(function.__code__, _SKIP_WITH_CALLEES)
    return entry


class Library(torch.library.Library):  # type: ignore[misc]
    def impl(self, op: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
        super().impl(op, mark(kernel), *args, **kwargs)

    def fallback(self, kernel: Any, *args: Any, **kwargs: Any) -> None:
        super().fallback(mark(kernel), *args, **kwargs)
