"""Ops that PyTorch has no decomposition of, written with its other ops.

Each family may have two tables. `KERNELS` are under autograd, which has formulas for them.
`DIFFERENTIATED` are above it, so it differentiates their steps.
"""

from __future__ import annotations

from typing import Any

import torch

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
    transformer,
)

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
    transformer,
)
_KEYS = {"KERNELS": ["PrivateUse1"], "DIFFERENTIATED": ["PrivateUse1", "AutogradPrivateUse1"]}


def register() -> Any:
    libraries = {name: torch.library.Library(name, "IMPL") for name in ("aten", "torchvision")}
    for family in _FAMILIES:
        for table, keys in _KEYS.items():
            for name, function in getattr(family, table, {}).items():
                namespace, _, op = name.rpartition("::")
                for key in keys:
                    libraries[namespace or "aten"].impl(op, function, key)
    transformer.avoid_nested_tensors()
    return libraries
