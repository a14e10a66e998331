"""Ops that compute each element from the same element of their operands, and copies."""

from __future__ import annotations

import math
from typing import Any

from tensord.torch import _transfers
from tensord.torch._lowerings.lowering import Table, any_size, backward_of, same, wide
from tensord.torch._script import Value, send

_SAME = """abs acos acosh add addcdiv addcmul angle asin asinh atan atan2 atanh bitwise_and
bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor ceil clamp complex
copysign cos cosh digamma div eq erf erfc erfinv exp exp2 expm1 floor floor_divide fmax fmin fmod
frac gcd ge gt heaviside hypot isinf isnan isneginf isposinf lcm le lerp lgamma log log10 log1p log2
logaddexp logical_and logical_not logical_or logical_xor logit lt masked_fill maximum minimum mul ne
neg nextafter polar pow reciprocal relu remainder round rsqrt sgn sigmoid sign signbit sin sinc sinh
sqrt sub tan tanh trunc xlogy where.self special_airy_ai special_bessel_j0 special_bessel_j1
special_bessel_y0 special_bessel_y1 special_erfcx special_i0e special_i1e special_log_ndtr
special_modified_bessel_k0 special_modified_bessel_k1 special_ndtri
special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 special_zeta"""
_ACTIVATIONS = "gelu hardsigmoid hardswish hardtanh mish silu softplus"


def _conjugate(x: Value, like: Value) -> Any:
    return x.conj() if like.dtype.is_complex else x


def table() -> Table:
    return {
        **{name: any_size(same(name.partition(".")[0])) for name in _SAME.split()},
        **{name: any_size(same(name)) for name in _ACTIVATIONS.split()},
        **{f"{name}_backward": any_size(backward_of(name)) for name in _ACTIVATIONS.split()},
        "glu": same("glu"),
        "glu_backward": backward_of("glu"),
        "leaky_relu": any_size(same("leaky_relu")),
        "threshold_backward": any_size(lambda grad, x, limit: send("where", x.le(limit), 0, grad)),
        "sigmoid_backward": any_size(
            lambda grad, y: _conjugate(send("sub", 1, wide(y)).mul(y), y).mul(grad)
        ),
        "tanh_backward": any_size(
            lambda grad, y: _conjugate(send("sub", 1, wide(y).square()), y).mul(grad)
        ),
        "i0 special_modified_bessel_i0": any_size(same("special_i0")),
        "special_i1 special_modified_bessel_i1": any_size(same("special_i1")),
        "igamma": any_size(same("special_gammainc")),
        "igammac": any_size(same("special_gammaincc")),
        "special_spherical_bessel_j0": any_size(
            lambda x: send("where", x.isinf(), 0, wide(x).div(math.pi).sinc())
        ),
        "__lshift__": any_size(same("bitwise_left_shift")),
        "__rshift__": any_size(same("bitwise_right_shift")),
        "__ilshift__": any_size(same("bitwise_left_shift_", 0)),
        "__irshift__": any_size(same("bitwise_right_shift_", 0)),
        "rsub.Scalar rsub.Tensor": any_size(
            lambda x, other, alpha=None: send("sub", other, x, alpha=alpha)
        ),
        "clamp_min": lambda x, low: x.clamp(low),
        "clamp_max": lambda x, high: x.clamp(None, high),
        "nan_to_num": lambda x, nan=None, *ends: x.nan_to_num(0.0 if nan is None else nan, *ends),
        "polygamma": lambda n, x: x.polygamma(n),
        "_conj_physical": any_size(same("conj")),
        "fill_": any_size(same("fill_", 0)),
        "zero_": any_size(same("zero_", 0)),
        "clone": any_size(lambda x: x),
        "_to_copy": any_size(lambda x, dtype=None: x, detour=_transfers.to_copy),
        "copy_": any_size(same("copy_", 0), detour=_transfers.copy),
    }
