"""Tells a write that builds a result from one that updates a tensor of the user's.

If an input has failed, the daemon leaves a write out, so that weights keep their values. But
PyTorch also builds results by writing into zeros: in backward formulas, and in decompositions.
Those must hold the error instead.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._C import DispatchKey

from tensord.torch._native import core
from tensord.torch._untraced import Library

# PyTorch's C++ makes these by writing into zeros, or into a copy.
_NAMES = """_chunk_cat _trilinear as_strided_scatter block_diag diag_embed diagonal_scatter one_hot
    put select_scatter slice_scatter soft_margin_loss"""
BUILT_BY_WRITES = frozenset(getattr(torch.ops.aten, name).default for name in _NAMES.split())
_COMPOSITE_KEYS = (
    DispatchKey.CompositeExplicitAutogradNonFunctional,
    DispatchKey.CompositeExplicitAutograd,
    DispatchKey.CompositeImplicitAutograd,
)


class _Local(threading.local):
    is_building = False


_local = _Local()


def are_being_built() -> bool:
    """`csrc/signature.cc` asks the same."""
    in_backward = torch._C._current_graph_task_id() >= 0 and not torch.is_grad_enabled()
    return _local.is_building or in_backward


def _set(is_building: bool) -> None:
    _local.is_building = is_building
    if core:
        core.set_building(is_building)


def building(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that writes only to tensors that it has made."""

    @functools.wraps(function)
    def build(*args: Any, **kwargs: Any) -> Any:
        outer = _local.is_building
        try:
            _set(True)
            return function(*args, **kwargs)
        finally:
            _set(outer)

    return build


def register() -> Any:
    library = Library("aten", "IMPL")
    for op in BUILT_BY_WRITES:
        key = next(filter(op.has_kernel_for_dispatch_key, _COMPOSITE_KEYS))
        kernel = building(functools.partial(op._op_dk, key))
        library.impl(op, kernel, "PrivateUse1")
        if key == DispatchKey.CompositeImplicitAutograd:  # It has no formula of its own.
            library.impl(op, kernel, "AutogradPrivateUse1")
    return library
