"""Reductions, scans, sorts and Fourier transforms."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch._lowerings.lowering import Steps, Table, any_size, same
from tensord.torch._script import Value, send

_SAME = """all.default all.dim amax amin any.default any.dim argmax argmin cumprod cumsum
logcumsumexp logsumexp max.default mean median.default min.default nanmedian.default nansum prod
sum"""
_PAIRS = "aminmax cummax cummin kthvalue max.dim median.dim min.dim mode nanmedian.dim sort.default"
_NORMS = ("backward", "ortho", "forward")  # By what divides the result: 1, a root, or the length.


def _variance(op: str, results: int = 1) -> Steps:
    return lambda x, dim=None, *, correction=None, keepdim=False: send(
        op, x, dim, True, keepdim, correction=correction, results=results
    )


def _norm_model(
    x: Any, order: Any = 2, dim: Any = None, keepdim: bool = False, **options: Any
) -> Any:
    """PyTorch's meta kernel may keep a dimension of size 1, so a sum gives the shape."""
    dtype = torch.ops.aten.linalg_vector_norm(x, order, dim, keepdim, **options).dtype
    return x.new_empty(x.sum(dim, keepdim).shape, dtype=dtype)


def _complex_transform(x: Value, dims: list[int], norm: int, is_forward: bool) -> Any:
    if is_forward:
        return x.fft_fftn(None, dims, _NORMS[norm])
    return x.fft_ifftn(None, dims, _NORMS[2 - norm])


def _from_real(x: Value, dims: list[int], norm: int, is_onesided: bool) -> Any:
    return send("fft_rfftn" if is_onesided else "fft_fftn", x, None, dims, _NORMS[norm])


def _to_real(x: Value, dims: list[int], norm: int, last_size: int) -> Any:
    return x.fft_irfftn([*(x.shape[d] for d in dims[:-1]), last_size], dims, _NORMS[2 - norm])


def table() -> Table:
    return {
        **{name: any_size(same(name.partition(".")[0])) for name in _SAME.split()},
        **{name: any_size(same(name.partition(".")[0], 2)) for name in _PAIRS.split()},
        "any.dims": any_size(
            lambda x, dim=None, keepdim=False: x.ne(0) if dim == [] else x.any(dim)
        ),
        "all.dims": any_size(
            lambda x, dim=None, keepdim=False: x.ne(0) if dim == [] else x.all(dim)
        ),
        "count_nonzero.dim_IntList": any_size(lambda x, dim: x.count_nonzero(dim or None)),
        "histc": lambda x, *bins: (
            x if x.dtype.is_floating_point else x.to(None, torch.float64)
        ).histc(*bins),
        "linalg_vector_norm": any_size(
            same("linalg_vector_norm"), reads_numbers=True, infer=_norm_model
        ),
        "sort.stable": any_size(
            lambda x, stable, dim=-1, descending=False: x.sort(dim, descending, results=2)
        ),
        "topk": same("topk", 2),
        "std.correction": any_size(_variance("std")),
        "var.correction": any_size(_variance("var")),
        "std_mean.correction": any_size(_variance("std_mean", 2)),
        "var_mean.correction": any_size(_variance("var_mean", 2)),
        "_fft_c2c": _complex_transform,
        "_fft_r2c": _from_real,
        "_fft_c2r": _to_real,
    }
