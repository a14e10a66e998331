"""The linear algebra extension."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensord as td
from tensord.array_api import _statistics
from tensord.array_api._array import Array, Axes, promoted

# fmt: off
__all__ = [
    "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr",
    "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]
# fmt: on


class Eigenpairs(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QR(NamedTuple):
    Q: Array
    R: Array


class SignAndLog(NamedTuple):
    sign: Array
    logabsdet: Array


class SVD(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _tolerance(rtol: Array | float | None) -> Any:
    return rtol._t if isinstance(rtol, Array) else rtol


def matmul(x1: Array, x2: Array, /) -> Array:
    return Array(td.matmul(*promoted(x1, x2)))


def matrix_transpose(x: Array, /) -> Array:
    return x.mT


def tensordot(
    x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    a, b = promoted(x1, x2)
    return Array(td.tensordot(a, b, axes))


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if x1.shape[axis] != x2.shape[axis]:
        raise ValueError(f"vecdot: shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    return Array(td.linalg.vecdot(*promoted(x1, x2), dim=axis))


def outer(x1: Array, x2: Array, /) -> Array:
    return Array(td.outer(*promoted(x1, x2)))


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return Array(td.linalg.cross(*td.broadcast_tensors(*promoted(x1, x2)), dim=axis))


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return Array(x._t.diagonal(offset, -2, -1))


def trace(x: Array, /, *, offset: int = 0, dtype: td.dtype | None = None) -> Array:
    return _statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    return Array(td.linalg.cholesky(x._t, upper=upper))


def qr(x: Array, /, *, mode: str = "reduced") -> QR:
    return QR(*map(Array, td.linalg.qr(x._t, mode)))


def eig(x: Array, /) -> Eigenpairs:
    return Eigenpairs(*map(Array, td.linalg.eig(x._t)))


def eigh(x: Array, /) -> Eigenpairs:
    return Eigenpairs(*map(Array, td.linalg.eigh(x._t)))


def eigvals(x: Array, /) -> Array:
    return Array(td.linalg.eigvals(x._t))


def eigvalsh(x: Array, /) -> Array:
    return Array(td.linalg.eigvalsh(x._t))


def svd(x: Array, /, *, full_matrices: bool = True) -> SVD:
    return SVD(*map(Array, td.linalg.svd(x._t, full_matrices)))


def svdvals(x: Array, /) -> Array:
    return Array(td.linalg.svdvals(x._t))


def det(x: Array, /) -> Array:
    return Array(td.linalg.det(x._t))


def slogdet(x: Array, /) -> SignAndLog:
    return SignAndLog(*map(Array, td.linalg.slogdet(x._t)))


def inv(x: Array, /) -> Array:
    return Array(td.linalg.inv(x._t))


def pinv(x: Array, /, *, rtol: Array | float | None = None) -> Array:
    return Array(td.linalg.pinv(x._t, rtol=_tolerance(rtol)))


def solve(x1: Array, x2: Array, /) -> Array:
    a, b = promoted(x1, x2)
    # PyTorch would take a `b` with one dimension fewer than `a` for a batch of vectors.
    return Array(td.linalg.solve(a, b[(None,) * (a.ndim - b.ndim)] if b.ndim > 1 else b))


def matrix_power(x: Array, n: int, /) -> Array:
    return Array(td.linalg.matrix_power(x._t, n))


def matrix_rank(x: Array, /, *, rtol: Array | float | None = None) -> Array:
    return Array(td.linalg.matrix_rank(x._t, rtol=_tolerance(rtol)))


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str | None = "fro") -> Array:
    return Array(td.linalg.matrix_norm(x._t, "fro" if ord is None else ord, keepdim=keepdims))


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    return _statistics.reduce(td.linalg.vector_norm, x._t, axis, keepdims, ord=ord)
