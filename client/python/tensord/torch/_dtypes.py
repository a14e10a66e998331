"""PyTorch's dtypes, and the daemon's."""

from __future__ import annotations

from typing import Any

import torch

from tensord._base import types

_OURS = {getattr(torch, name): dtype for name, dtype in types.DTYPES.items()}
TORCH_DTYPES = {ours._code: theirs for theirs, ours in _OURS.items()}  # By tensord.v1.DataType.


def dtype_of(dtype: Any) -> types.dtype:
    if dtype not in _OURS:
        raise NotImplementedError(f"tensord has no dtype {dtype}")
    return _OURS[dtype]
