"""ATen's ops in terms of the daemon's. What is not here goes through PyTorch's decompositions.

A lowering takes the op's arguments, with a Value for each tensor. It need not get the dtype or the
layout of its results right, nor dimensions of size 1.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tensord._schema import op_table
from tensord.torch import _layer_lowerings
from tensord.torch._remote import Value, send

aten = torch.ops.aten
Lowering = Callable[..., Any]

# The daemon has these under the same name, with the same arguments. Without a dot, a name stands
# for all the overloads that take and return tensors. In-place forms come along where both have
# them.
_SAME = """abs acos acosh add addcdiv addcmul addmm addmv angle asin asinh atan atan2 atanh
baddbmm bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor bmm
ceil clamp clone complex copysign cos cosh cumprod cumsum digamma div dot eq erf erfc erfinv exp
exp2 expm1 flip floor floor_divide fmax fmin fmod frac gcd ge gt heaviside hypot isinf isnan
isneginf isposinf lcm le lerp lgamma log log10 log1p log2 logaddexp logcumsumexp logical_and
logical_not logical_or logical_xor logit lt masked_fill masked_scatter maximum minimum mm mul mv
ne neg nextafter polar pow reciprocal relu remainder repeat round rsqrt sgn sigmoid sign signbit
sin sinc sinh sqrt sub tan tanh tril triu trunc vdot xlogy where.self amax amin argmax argmin sum
mean prod nansum logsumexp any.default any.dim all.default all.dim max.default min.default
median.default nanmedian.default scatter scatter_add scatter_reduce index_add index_copy
index_fill index_select take multinomial poisson bernoulli.default bucketize.Tensor
searchsorted.Tensor linalg_vector_norm linalg_cross linalg_solve_triangular linalg_matrix_exp
cholesky_solve fill_ zero_ uniform_ normal_ bernoulli_ exponential_ cauchy_ log_normal_
geometric_ random_.default random_.to arange linspace.default logspace.default eye
randperm.default gelu silu mish softplus leaky_relu hardtanh hardsigmoid hardswish glu"""
_PAIRS = (
    "max.dim min.dim median.dim nanmedian.dim sort.default topk kthvalue mode cummax cummin aminmax"
)

SIZED_BY_NUMBERS = {aten.arange.default, aten.arange.start, aten.arange.start_step}
TAKE_HOST_INDICES = {aten.index.Tensor, aten.index_put.default, aten._index_put_impl_.default}


def _overloads(name: str) -> Iterator[Any]:
    packet_name, _, chosen = name.partition(".")
    packet = getattr(aten, packet_name, None)
    for overload in [chosen] if chosen else packet.overloads() if packet else []:
        op = getattr(packet, overload)
        name, arguments = op.name(), op._schema.arguments
        if (
            torch._C._dispatch_has_kernel(name)
            and not torch._C._dispatch_has_kernel_for_dispatch_key(
                name, "CompositeImplicitAutograd"
            )
            and not any(a.is_out or ("str" in str(a.type) and "dim" in a.name) for a in arguments)
        ):
            yield op


def _same() -> Iterator[tuple[Any, Lowering]]:
    for name in _SAME.split():
        base = name.partition(".")[0]
        names = [name, base + "_"] if hasattr(op_table, base.upper() + "_") else [name]
        for each in names:
            base = each.partition(".")[0]
            in_place = getattr(op_table, base.upper()).in_place
            lower = functools.partial(send, base, results=0 if in_place else 1)
            yield from ((op, lower) for op in _overloads(each))
    for name in _PAIRS.split():
        lower = functools.partial(send, name.partition(".")[0], results=2)
        yield from ((op, lower) for op in _overloads(name))


def spread(indices: list[Value | None]) -> tuple[list[Value], list[int]]:
    """ATen's indices, as the daemon's: those that are there, and the dimension of each."""
    present, dims, dim = [], [], 0
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        if index is not None:
            present.append(index.to(None, torch.bool) if is_mask else index)
            dims.append(dim)
        dim += len(index.shape) if index is not None and is_mask else 1
    return present, dims


def _put(op: str, x: Value, indices: Any, values: Value, accumulate: bool = False, *_: Any) -> Any:
    present, dims = spread(indices)
    return send(op, x, present, values, accumulate, dims)


def _cat(tensors: list[Value], dim: int = 0) -> Any:
    return send(
        "cat",
        [x for x in tensors if x.shape != (0,)] or tensors[:1],
        dim if any(x.shape != (0,) for x in tensors) else 0,
    )


def _variance(op: str, results: int = 1) -> Lowering:
    return lambda x, dim=None, *, correction=None, keepdim=False: send(
        op, x, dim, True, keepdim, correction, results=results
    )


def _fourier(norms: tuple[str, ...], real: str) -> Lowering:
    """`normalization` is 0 for none, 1 for the root of the length, and 2 for the length."""

    def lower(x: Value, dims: list[int], normalization: int, last: Any) -> Any:
        if real == "input":
            return send("fft_rfftn" if last else "fft_fftn", x, None, dims, norms[normalization])
        if real == "output":
            sizes = [*(x.shape[d] for d in dims[:-1]), last]
            return x.fft_irfftn(sizes, dims, norms[2 - normalization])
        return send(
            "fft_fftn" if last else "fft_ifftn",
            x,
            None,
            dims,
            norms[normalization if last else 2 - normalization],
        )

    return lower


def _roll(x: Value, shifts: list[int], dims: Any = ()) -> Any:
    return x.roll(shifts, dims or None)


def _random_from(x: Value, low: int, to: int | None) -> Any:
    """With no end, the range reaches the last whole number that the dtype holds exactly."""
    if to is None and x.dtype.is_floating_point:
        to = int(2 / torch.finfo(x.dtype).eps) + 1
    elif to is None:
        to = 2 if x.dtype == torch.bool else min(torch.iinfo(x.dtype).max + 1, 2**63 - 1)
    return send("random_", x, low, to, results=0)


def table() -> dict[Any, Lowering]:
    norms = ("backward", "ortho", "forward")
    return {
        **dict(_same()),
        aten.clone.default: lambda x: x,
        aten.cat.default: _cat,
        aten.gather.default: lambda x, dim, index, sparse_grad=False: x.gather(dim, index),
        aten.index.Tensor: lambda x, indices: x.index(*spread(indices)),
        aten.index_put.default: functools.partial(_put, "index_put"),
        aten._index_put_impl_.default: functools.partial(_put, "index_put_"),
        aten.histc.default: lambda x, *bins: (
            x if x.dtype.is_floating_point else x.to(None, torch.float64)
        ).histc(*bins),
        getattr(aten.random_, "from"): _random_from,
        aten.roll.default: _roll,
        aten.rsub.Scalar: lambda x, other, alpha=None: send("sub", other, x, alpha),
        aten.clamp_min.default: lambda x, low: x.clamp(low),
        aten.clamp_min.Tensor: lambda x, low: x.clamp(low),
        aten.clamp_max.default: lambda x, high: x.clamp(None, high),
        aten.clamp_max.Tensor: lambda x, high: x.clamp(None, high),
        aten.any.dims: lambda x, dim=None, keepdim=False: x.ne(0) if dim == [] else x.any(dim),
        aten.all.dims: lambda x, dim=None, keepdim=False: x.ne(0) if dim == [] else x.all(dim),
        aten.nan_to_num.default: lambda x, nan=None, *ends: x.nan_to_num(nan or 0.0, *ends),
        aten.polygamma.default: lambda n, x: x.polygamma(n),
        aten.isin.Tensor_Tensor: functools.partial(send, "isin"),
        aten.sort.stable: lambda x, stable, dim=-1, descending=False: x.sort(
            dim, descending, results=2
        ),
        aten.var.correction: _variance("var"),
        aten.std.correction: _variance("std"),
        aten.var_mean.correction: _variance("var_mean", 2),
        aten.std_mean.correction: _variance("std_mean", 2),
        aten.constant_pad_nd.default: lambda x, pad, value=0: x.pad(pad, "constant", value),
        aten._fft_c2c.default: _fourier(norms, "neither"),
        aten._fft_r2c.default: _fourier(norms, "input"),
        aten._fft_c2r.default: _fourier(norms, "output"),
        aten.linalg_cholesky_ex.default: lambda x, upper=False, check_errors=False: (
            x.linalg_cholesky(upper=upper),
            x.sum((-2, -1)).zeros_like(dtype=torch.int32),
        ),
        aten.linalg_inv_ex.default: lambda x, check_errors=False: (
            x.linalg_inv(),
            x.sum((-2, -1)).zeros_like(dtype=torch.int32),
        ),
        aten._linalg_eigh.default: lambda x, uplo="L", vectors=True: (
            x.linalg_eigh(uplo, results=2) if vectors else (x.linalg_eigvalsh(uplo), None)
        ),
        aten._linalg_svd.default: lambda x, full=False, vectors=True, driver=None: (
            x.linalg_svd(full, results=3) if vectors else (None, x.linalg_svdvals(), None)
        ),
        aten.linalg_qr.default: lambda x, mode="reduced": x.linalg_qr(mode, results=2),
        **_layer_lowerings.table(),
    }
