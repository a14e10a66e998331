"""The plain ops of tensord.linalg. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensord._base import types
from tensord._base.types import Number
from tensord._core import dispatch
from tensord._core.dispatch import call
from tensord._generated import results
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "cholesky",
    "cond",
    "cross",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "lu",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vecdot",
    "vector_norm",
]


def vecdot(
    x: Tensor, y: Tensor, *, dim: int = -1, axis: int | None = None, out: Tensor | None = None
) -> Tensor:
    """The inner products along a dimension, with x conjugated."""
    result = call(op_table.LINALG_VECDOT, x, y, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def cross(
    input: Tensor,
    other: Tensor,
    *,
    dim: int = -1,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The cross products of vectors of three."""
    result = call(op_table.LINALG_CROSS, input, other, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """The triangle L of a positive-definite matrix L @ L.mH."""
    result = call(op_table.LINALG_CHOLESKY, input, upper)
    return result if out is None else dispatch.store(result, out)


def qr(input: Tensor, mode: str = "reduced") -> results.QR:
    """Orthonormal columns and an upper triangle."""
    return results.QR(*call(op_table.LINALG_QR, input, mode))


def lu(input: Tensor) -> results.PLU:
    """A permutation and two triangles, by partial pivoting."""
    return results.PLU(*call(op_table.LINALG_LU, input))


def eigh(input: Tensor, UPLO: str = "L") -> results.EigenvaluesEigenvectors:
    """Of a Hermitian matrix, in rising order."""
    return results.EigenvaluesEigenvectors(*call(op_table.LINALG_EIGH, input, UPLO))


def eigvalsh(input: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of a Hermitian matrix."""
    result = call(op_table.LINALG_EIGVALSH, input, UPLO)
    return result if out is None else dispatch.store(result, out)


def eig(input: Tensor) -> results.EigenvaluesEigenvectors:
    """Of any square matrix. Both are complex."""
    return results.EigenvaluesEigenvectors(*call(op_table.LINALG_EIG, input))


def eigvals(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of any square matrix."""
    result = call(op_table.LINALG_EIGVALS, input)
    return result if out is None else dispatch.store(result, out)


def svd(input: Tensor, full_matrices: bool = True) -> results.USVh:
    """The singular value decomposition."""
    return results.USVh(*call(op_table.LINALG_SVD, input, full_matrices))


def svdvals(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The singular values, in falling order."""
    result = call(op_table.LINALG_SVDVALS, input)
    return result if out is None else dispatch.store(result, out)


def solve_triangular(
    input: Tensor,
    B: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Solves a triangular system."""
    result = call(op_table.LINALG_SOLVE_TRIANGULAR, input, B, upper, left, unitriangular)
    return result if out is None else dispatch.store(result, out)


def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """Solves A @ X = B."""
    result = call(op_table.LINALG_SOLVE, A, B, left)
    return result if out is None else dispatch.store(result, out)


def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse."""
    result = call(op_table.LINALG_INV, A)
    return result if out is None else dispatch.store(result, out)


def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The determinant."""
    result = call(op_table.LINALG_DET, A)
    return result if out is None else dispatch.store(result, out)


def slogdet(A: Tensor) -> results.SignLogabsdet:
    """The determinant's sign, and the logarithm of its magnitude."""
    return results.SignLogabsdet(*call(op_table.LINALG_SLOGDET, A))


def matrix_rank(
    A: Tensor,
    *,
    atol: Tensor | Number | None = None,
    rtol: Tensor | Number | None = None,
    hermitian: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """How many singular values are above the tolerance."""
    result = call(op_table.LINALG_MATRIX_RANK, A, atol, rtol, hermitian)
    return result if out is None else dispatch.store(result, out)


def pinv(
    A: Tensor,
    *,
    atol: Tensor | Number | None = None,
    rtol: Tensor | Number | None = None,
    hermitian: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The Moore-Penrose inverse."""
    result = call(op_table.LINALG_PINV, A, atol, rtol, hermitian)
    return result if out is None else dispatch.store(result, out)


def lstsq(
    A: Tensor, B: Tensor, rcond: Tensor | Number | None = None, *, driver: str | None = None
) -> results.SolutionResidualsRankSingularValues:
    """The least-squares solution of least norm, by the SVD."""
    return results.SolutionResidualsRankSingularValues(
        *call(op_table.LINALG_LSTSQ, A, B, rcond, driver)
    )


def matrix_power(A: Tensor, n: int, *, out: Tensor | None = None) -> Tensor:
    """A whole power of a square matrix."""
    result = call(op_table.LINALG_MATRIX_POWER, A, n)
    return result if out is None else dispatch.store(result, out)


def matrix_exp(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix exponential."""
    result = call(op_table.LINALG_MATRIX_EXP, A)
    return result if out is None else dispatch.store(result, out)


def cond(A: Tensor, p: str | float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The condition number in a matrix norm, by default 2."""
    result = call(op_table.LINALG_COND, A, p if p is None else str(p))
    return result if out is None else dispatch.store(result, out)


def vector_norm(
    x: Tensor,
    ord: Number = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The p-norm of the elements."""
    result = call(
        op_table.LINALG_VECTOR_NORM,
        x,
        ord,
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def matrix_norm(
    A: Tensor,
    ord: str | float = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """A matrix norm: 'fro', 'nuc', or plus or minus 1, 2 or inf."""
    result = call(
        op_table.LINALG_MATRIX_NORM,
        A,
        ord if ord is None else str(ord),
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)


def norm(
    A: Tensor,
    ord: str | float | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: types.dtype | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """A vector norm or a matrix norm, by the number of dimensions."""
    result = call(
        op_table.LINALG_NORM,
        A,
        ord if ord is None else str(ord),
        dim if axis is None else axis,
        keepdim if keepdims is None else keepdims,
        dtype,
    )
    return result if out is None else dispatch.store(result, out)
