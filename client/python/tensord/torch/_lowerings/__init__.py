"""ATen's ops in terms of the daemon's. What is not here is a composite, or is decomposed."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import torch

from tensord._schema import op_table
from tensord.torch._lowerings import (
    creation,
    indexing,
    layers,
    linalg,
    pointwise,
    reductions,
    spatial,
    training,
)
from tensord.torch._lowerings.lowering import Lowering, Steps, overloads, same
from tensord.torch._script import Value, send

_FAMILIES = creation, indexing, layers, linalg, pointwise, reductions, spatial, training


def _inputs(op: Any) -> list[str]:
    return [str(argument.type) for argument in op._schema.arguments]


def _in_place(steps: Steps) -> Steps:
    """The daemon's own form in place, if it has one. Otherwise a copy, which fusion removes."""
    op = steps.args[0] if isinstance(steps, functools.partial) and steps.func is send else None
    if op is not None and hasattr(op_table, f"{op}_".upper()):
        return same(f"{op}_", results=0)

    def overwrite(x: Value, *args: Any, **named: Any) -> None:
        x.copy_(steps(x, *args, **named), results=0)

    return overwrite


def table() -> dict[Any, Lowering]:
    found: dict[Any, Lowering] = {}
    for names, entry in (item for family in _FAMILIES for item in family.table().items()):
        lowering = entry if isinstance(entry, Lowering) else Lowering(entry)
        for op in (op for name in names.split() for op in overloads(name)):
            is_pointwise = torch.Tag.pointwise in op.tags
            found[op] = dataclasses.replace(lowering, any_size=lowering.any_size or is_pointwise)
    for op, lowering in list(found.items()):
        for other in overloads(f"{op.namespace}::{op.overloadpacket.__name__}_"):
            if other not in found and _inputs(other) == _inputs(op) and not lowering.infer:
                found[other] = dataclasses.replace(lowering, steps=_in_place(lowering.steps))
    return found
