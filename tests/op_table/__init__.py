"""At least one row for each op of the daemon. test_ops.py runs each against PyTorch."""

from op_table import (
    creation,
    elementwise,
    indexing,
    layers,
    linalg,
    neural,
    reductions,
    shapes,
    transforms,
)
from op_table.rows import ROWS

__all__ = [
    "ROWS",
    "creation",
    "elementwise",
    "indexing",
    "layers",
    "linalg",
    "neural",
    "reductions",
    "shapes",
    "transforms",
]
