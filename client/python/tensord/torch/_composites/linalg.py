"""Solvers, determinants and functions of matrices, from the daemon's factorizations."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import linalg

from tensord.torch._composites import custom_ops, ldl

aten = torch.ops.aten

_pivoted_rows = custom_ops.define(
    "pivoted_rows(Tensor pivots, int rows) -> Tensor",
    lambda pivots, rows: pivots.new_empty(*pivots.shape[:-1], rows, dtype=torch.int64),
)


def _validate(op: Any, *args: Any, **options: Any) -> None:
    """Raises what PyTorch would for these shapes and dtypes."""
    op(*[x.to("meta") if isinstance(x, torch.Tensor) else x for x in args], **options)


def _check(info: Any, name: str, is_asked: bool) -> None:
    if is_asked:
        aten._linalg_check_errors(info, f"linalg.{name}", is_matrix=info.ndim == 0)


def _identity(like: Any, rows: int, columns: int) -> Any:
    return torch.eye(rows, columns, dtype=like.dtype, device=like.device)


def _lu_unpack(lu: Any, pivots: Any, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    rows, columns = lu.shape[-2:]
    k = min(rows, columns)
    permutation, lower, upper = (lu.new_empty(0) for _ in range(3))
    if unpack_pivots:
        places = _pivoted_rows(pivots, rows)[..., None]
        permutation = (places == torch.arange(rows, device=lu.device)).to(lu.dtype)
    if unpack_data:
        lower, upper = lu[..., :k].tril(-1) + _identity(lu, rows, k), lu[..., :k, :].triu()
    return permutation, lower, upper


def _lu_solve(lu: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Any:
    _validate(linalg.lu_solve, lu, pivots, b, left=left)
    if not left:
        return _lu_solve(lu, pivots, b.mH, adjoint=not adjoint).mH.resolve_conj()
    b = b.expand(*torch.broadcast_shapes(lu.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    places = _pivoted_rows(pivots, lu.shape[-1])[..., None].expand_as(b)
    if adjoint:
        y = linalg.solve_triangular(lu.mH, b, upper=False)
        return linalg.solve_triangular(lu.mH, y, upper=True, unitriangular=True).gather(-2, places)
    swapped = b.new_empty(b.shape).scatter(-2, places, b)
    y = linalg.solve_triangular(lu, swapped, upper=False, unitriangular=True)
    return linalg.solve_triangular(lu, y, upper=True)


def _is_vectors(a: Any, b: Any) -> bool:
    return bool(b.ndim == 1 or b.shape == a.shape[:-1])


@functools.cache
def _saves_transpose(op: Any, operands: int) -> bool:
    """Whether an op keeps the LU factors of a contiguous real matrix's transpose, in place of its
    own. The formula for its gradient counts on that, and it differs between versions of PyTorch."""
    upper = torch.ones(2, 2, dtype=torch.float32, device="cpu").triu()
    return bool(op(*[upper] * operands)[1][0, 1] == 0)


def _factor_as(op: Any, operands: int, a: Any) -> tuple[Any, ...]:
    """Whether it has factored the transpose, and the factors, pivots and info."""
    is_transposed = a.is_contiguous() and not a.is_complex() and _saves_transpose(op, operands)
    return is_transposed, *linalg.lu_factor_ex(a.mT if is_transposed else a)


def _solve(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Any:
    _validate(aten._linalg_solve_ex, a, b, left=left)
    adjoint, lu, pivots, info = _factor_as(aten._linalg_solve_ex, 2, a)
    _check(info, "solve_ex", check_errors)
    if _is_vectors(a, b):
        return _lu_solve(lu, pivots, b[..., None], adjoint=adjoint)[..., 0], lu, pivots, info
    return _lu_solve(lu, pivots, b, left=left, adjoint=adjoint), lu, pivots, info


def _inverse(a: Any, *, check_errors: bool = False) -> Any:
    _validate(linalg.inv_ex, a)
    lu, pivots, info = linalg.lu_factor_ex(a)
    _check(info, "inv_ex", check_errors)
    return _lu_solve(lu, pivots, _identity(a, *a.shape[-2:])), info


def _factors_of_determinant(a: Any) -> Any:
    """The diagonal of U, with a minus for each swap, and the factorization."""
    _validate(linalg.inv_ex, a)
    _, lu, pivots, _ = _factor_as(aten._linalg_det, 1, a)
    diagonal, unswapped = lu.diagonal(0, -2, -1), torch.arange(1, a.shape[-1] + 1, device=a.device)
    return diagonal.where(pivots == unswapped, -diagonal), lu, pivots


def _det(a: Any) -> Any:
    factors, lu, pivots = _factors_of_determinant(a)
    return factors.prod(-1), lu, pivots


def _slogdet(a: Any) -> Any:
    factors, lu, pivots = _factors_of_determinant(a)
    return factors.sgn().prod(-1), factors.abs().log().sum(-1), lu, pivots


def _cholesky_inverse(factor: Any, upper: bool = False) -> Any:
    return torch.cholesky_solve(_identity(factor, *factor.shape[-2:]), factor, upper)


def _triangular_solve(
    b: Any, a: Any, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    options = {"upper": upper != transpose, "unitriangular": unitriangular}
    x = linalg.solve_triangular(a.mT if transpose else a, b, **options)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:]).clone()


def _ormqr(
    reflectors: Any, tau: Any, other: Any, left: bool = True, transpose: bool = False
) -> Any:
    _validate(torch.ormqr, reflectors, tau, other, left, transpose)
    spare = reflectors.shape[-2] - reflectors.shape[-1]
    q = linalg.householder_product(torch.nn.functional.pad(reflectors, (0, spare)), tau)
    q = q.mH if transpose else q
    return q @ other if left else other @ q


def _least_squares(a: Any, b: Any, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """Always by the SVD, which suits any rank. The driver says only which results are filled."""
    driver = (driver or "gelsy").lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"torch.linalg.lstsq: there is no driver {driver!r}")
    (rows, columns), is_vectors = a.shape[-2:], _is_vectors(a, b)
    b = b[..., None] if is_vectors else b
    u, values, vh = linalg.svd(a, full_matrices=False)
    if rcond is None or rcond < 0:
        rcond = torch.finfo(a.dtype).eps * (max(rows, columns) if rcond is None else 1)
    is_kept = values > (0 if driver == "gels" else rcond * values[..., :1])
    x = vh.mH @ (values.reciprocal().where(is_kept, 0)[..., None] * (u.mH @ b))
    rank = is_kept.sum(-1)
    has_residuals = rows > columns and driver != "gelsy"
    has_residuals = has_residuals and (driver == "gels" or bool((rank == columns).all()))
    return (
        x[..., 0] if is_vectors else x,
        (a @ x - b).abs().square().sum(-2) if has_residuals else values.new_empty(0),
        rank.new_empty(0) if driver == "gels" else rank,
        values if driver in ("gelsd", "gelss") else values.new_empty(0),
    )


def _square_root(a: Any) -> Any:
    values, vectors = linalg.eigh(a)
    noise = a.shape[-1] * torch.finfo(a.dtype).eps * values.abs().sum(-1, True)
    if (values < -noise).any():
        raise torch.linalg.LinAlgError("linalg.matrix_sqrth: the matrix has a negative eigenvalue")
    return vectors * values.clamp(min=0).sqrt()[..., None, :] @ vectors.mH


def _polar(a: Any) -> Any:
    if a.ndim < 2 or a.shape[-2] < a.shape[-1]:
        raise RuntimeError(f"linalg.polar: A needs at least as many rows as columns, not {a.shape}")
    u, values, vh = linalg.svd(a, full_matrices=False)
    return u @ vh, vh.mH * values[..., None, :] @ vh


def _add_batch(x: Any, a: Any, b: Any, **factors: Any) -> Any:
    """A sum of products is one product of the matrices side by side."""
    _validate(torch.bmm, a, b)
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


def _ldl_factor(a: Any, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    _validate(linalg.ldl_factor_ex, a, hermitian=hermitian)
    factors, pivots, info = ldl.factor(a, hermitian)
    _check(info, "ldl_factor_ex", check_errors)
    return factors, pivots, info


def _ldl_solve(factors: Any, pivots: Any, b: Any, *, hermitian: bool = False) -> Any:
    _validate(linalg.ldl_solve, factors, pivots, b, hermitian=hermitian)
    lu, swaps, _ = linalg.lu_factor_ex(ldl.product(factors, pivots, hermitian))
    return _lu_solve(lu, swaps, b)


KERNELS = {
    "_linalg_det": _det,
    "_linalg_slogdet": _slogdet,
    "_linalg_solve_ex": _solve,
    "addbmm": _add_batch,
    "cholesky": lambda a, upper=False: linalg.cholesky(a, upper=upper),
    "cholesky_inverse": _cholesky_inverse,
    "linalg_inv_ex": _inverse,
    "linalg_ldl_factor_ex": _ldl_factor,
    "linalg_ldl_solve": _ldl_solve,
    "linalg_lstsq": _least_squares,
    "linalg_lu_solve": _lu_solve,
    "linalg_matrix_sqrth": _square_root,
    "linalg_polar": _polar,
    "lu_unpack": _lu_unpack,
    "ormqr": _ormqr,
    "triangular_solve": _triangular_solve,
}
