"""Products and factorizations."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch._lowerings.lowering import Lowering, Table, any_size, same
from tensord.torch._script import Value, Varied, vjp

aten = torch.ops.aten


def _checked(op: Any, a: Any, **options: Any) -> Any:
    """An `_ex` op reads its `info`, and so waits for the daemon, only if it is asked to."""
    if not options.get("pivot", True):
        raise NotImplementedError(f"{op}: the tensord device has no LU without pivoting")
    if not options.pop("check_errors", False):
        return NotImplemented
    results = op(a, **options)
    name = op.overloadpacket.__name__.replace("_", ".", 1)
    aten._linalg_check_errors(results[-1], name, is_matrix=a.ndim == 2)
    return results


def _eigh(a: Value, triangle: str = "L", vectors: bool = True) -> Any:
    return a.linalg_eigh(triangle, results=2) if vectors else (a.linalg_eigvalsh(triangle), None)


def _svd(a: Value, full: bool = False, vectors: bool = True, driver: Any = None) -> Any:
    return a.linalg_svd(full, results=3) if vectors else (None, a.linalg_svdvals(), None)


def _geqrf_model(a: Any) -> Any:
    return a.new_empty(a.shape), a.new_empty(*a.shape[:-2], min(a.shape[-2:]))


def table() -> Table:
    return {
        **{
            f"{name}.default": any_size(same(name))
            for name in "addmm addmv baddbmm bmm dot mm mv vdot".split()
        },
        **{
            name: same(name)
            for name in ("linalg_cross", "linalg_matrix_exp", "linalg_solve_triangular")
        },
        "cholesky_solve _cholesky_solve_helper": same("cholesky_solve"),
        "geqrf": Lowering(same("aten_geqrf", 2), infer=_geqrf_model),
        "_int_mm.default": any_size(same("aten_int_mm")),
        "linalg_cholesky_ex": Lowering(same("aten_cholesky", 2), detour=_checked),
        "linalg_eig": same("linalg_eig", 2),
        "_linalg_eigh": _eigh,
        "_linalg_eigvals": same("linalg_eigvals"),
        "linalg_householder_product": same("aten_householder_product"),
        "linalg_lu": Lowering(same("linalg_lu", 3), detour=_checked),
        "linalg_lu_factor_ex": Lowering(same("aten_lu_factor", 3), detour=_checked),
        "linalg_qr": same("linalg_qr", 2),
        "_linalg_svd": _svd,
        "tensord::distances": same("cdist"),
        "tensord::distances_backward": lambda g, a, b, p: vjp("cdist", g, Varied(a), Varied(b), p),
        "tensord::quantize_weight": same("quantize_weight", 2),
        "tensord::dequantize_weight": same("dequantize_weight"),
        "tensord::quantized_linear": any_size(same("quantized_linear")),
        "tensord::quantized_linear_backward": same("aten_quantized_linear_backward"),
        "tensord::pivoted_rows": same("aten_pivoted_rows"),
    }
