"""Keeps a composite from overflowing or underflowing between its steps."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

_NARROW = ({torch.float16}, {torch.bfloat16})


def rounding_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Computes in float32, if all the real operands have one 16-bit dtype."""

    @functools.wraps(function)
    def compute(*args: Any, **kwargs: Any) -> Any:
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        dtypes = {x.dtype for x in tensors if x.is_floating_point()}
        if dtypes not in _NARROW:
            return function(*args, **kwargs)
        (narrow,) = dtypes
        args, kwargs = _cast((args, kwargs), narrow, torch.float32)
        return _cast(function(*args, **kwargs), torch.float32, narrow)

    return compute


def _cast(tree: Any, old: Any, new: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, tree)
