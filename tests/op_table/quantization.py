"""Quantized weights, beside the same arithmetic in PyTorch."""

from torch.nn import functional as F

from op_table.aten import CHANNELS, off_tape
from op_table.rows import CUBE, Operand, X, pair, shaped

PACKED, SCALES = Operand(dtype="int8"), shaped(3, 2)


def weights_of(packed, scales):
    return packed * scales.repeat_interleave(2, 1)


pair("dequantize_weight", lambda t, *x: t.dequantize_weight(*x), weights_of, PACKED, SCALES)
pair(
    "quantize_weight",
    lambda t, x: t.quantize_weight(x, 8, 2)[1],
    lambda x: x.abs().unflatten(1, (2, 2)).amax(2) / 127,
    X,
    grad=False,
)
pair(
    "quantized_linear",
    lambda t, x, packed, scales, bias: t.quantized_linear(x, packed, scales.detach(), bias),
    lambda x, packed, scales, bias: F.linear(x, weights_of(packed, scales.detach()), bias),
    *(CUBE, PACKED, SCALES, CHANNELS),
)
off_tape(
    "quantized_linear_backward",
    lambda op, *x: op(*x),
    lambda grad, *weight: grad @ weights_of(*weight),
    *(shaped(2, 3), PACKED, SCALES),
)
