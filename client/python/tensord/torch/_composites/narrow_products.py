"""Products of 8-bit operands. The daemon stores no cast that only feeds a product, so these read
their operands as they are."""

from __future__ import annotations

from typing import Any

import torch


def _scaled_product(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    """Each operand has one scale, or `a` one for each row and `b` one for each column."""
    if not (scale_a.numel() == scale_b.numel() == 1) and (
        scale_a.shape != (a.shape[0], 1) or scale_b.shape != (1, b.shape[1])
    ):
        raise NotImplementedError(
            "_scaled_mm: the tensord device takes one scale for each operand, or for each row and"
            f" column, and not scales of shapes {list(scale_a.shape)} and {list(scale_b.shape)}"
        )
    product = a.float().mm(b.float()) * scale_a * scale_b
    if bias is not None:
        product = product + bias
    dtype = out_dtype or a.dtype
    if scale_result is not None and dtype.itemsize == 1:
        product = product / scale_result
    return product.to(dtype)


def _int8_weight_product(x: Any, weight: Any, scales: Any) -> Any:
    wide = torch.promote_types(x.dtype, torch.float32)
    return (x.to(wide).mm(weight.t().to(wide)) * scales).to(x.dtype)


KERNELS = {"_scaled_mm": _scaled_product, "_weight_int8pack_mm": _int8_weight_product}
