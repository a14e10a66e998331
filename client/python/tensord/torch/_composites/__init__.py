"""Ops that PyTorch has no decomposition of, written with its other ops.

Each family may have two tables. `KERNELS` are under autograd, which has formulas for them.
`DIFFERENTIATED` are above it, so it differentiates their steps.
"""

from __future__ import annotations

from typing import Any

from tensord.torch import _results
from tensord.torch._composites import (
    attention,
    cross_entropy,
    detection,
    distances,
    indexing,
    layers,
    linalg,
    narrow_products,
    recurrent,
    special,
    sync_batch_norm,
    transformer,
)
from tensord.torch._untraced import Library

_FAMILIES = (
    attention,
    cross_entropy,
    detection,
    distances,
    indexing,
    layers,
    linalg,
    narrow_products,
    recurrent,
    special,
    sync_batch_norm,
    transformer,
)
_KEYS = {"KERNELS": ["PrivateUse1"], "DIFFERENTIATED": ["PrivateUse1", "AutogradPrivateUse1"]}


def _writes_an_argument(op: str) -> bool:
    name, _, overload = op.partition(".")
    return name.endswith("_") or "out" in overload or "batch_norm_gather" in name


def register() -> Any:
    libraries = {name: Library(name, "IMPL") for name in ("aten", "torchvision")}
    for family in _FAMILIES:
        for table, keys in _KEYS.items():
            for name, function in getattr(family, table, {}).items():
                namespace, _, op = name.rpartition("::")
                kernel = function if _writes_an_argument(op) else _results.building(function)
                for key in keys:
                    libraries[namespace or "aten"].impl(op, kernel, key)
    transformer.avoid_nested_tensors()
    return libraries
