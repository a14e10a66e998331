"""At least one row for each op of the daemon. test_ops.py runs each against PyTorch."""

from op_table import (
    aten,
    creation,
    elementwise,
    indexing,
    layers,
    linalg,
    neural,
    quantization,
    reductions,
    sequences,
    shapes,
    special,
    transforms,
)
from op_table.rows import ROWS

__all__ = [
    "ROWS",
    "aten",
    "creation",
    "elementwise",
    "indexing",
    "layers",
    "linalg",
    "neural",
    "quantization",
    "reductions",
    "sequences",
    "shapes",
    "special",
    "transforms",
]
