"""Ops of the daemon that ATen has no op for. `_lowerings` gives each its kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

library = torch.library.Library("tensord", "DEF")


def define(schema: str, meta: Callable[..., Any] | None) -> Any:
    """`meta` is None if the shape of the result depends on values."""
    name = library.define(schema)
    if meta is not None:
        library.impl(name, meta, "Meta")
    return getattr(torch.ops.tensord, name).default


def can_run_whole() -> bool:
    """These ops have a backward formula, but no forward one and no rule for `torch.func`."""
    return forward_ad._current_level < 0 and not torch._C._are_functorch_transforms_active()


def is_recorded(*inputs: Any) -> bool:
    """Whether autograd needs a backward formula, which costs a pass through Python."""
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)


def differentiate(steps: Callable[..., Any], inputs: Sequence[Any], grads: Any) -> list[Any]:
    """A backward pass that is on the tape itself, for a second derivative."""
    inputs = [x if x is None else x.view_as(x) for x in inputs]  # One tensor may be several.
    wanted = [x is not None and x.requires_grad for x in inputs]
    varied = [x for x, is_wanted in zip(inputs, wanted) if is_wanted]
    found = iter(torch.autograd.grad(steps(*inputs), varied, grads, create_graph=True))
    return [next(found) if is_wanted else None for is_wanted in wanted]
