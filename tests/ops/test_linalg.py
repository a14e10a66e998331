"""What the op table leaves out: single precision, size, degenerate matrices and failures."""

import numpy as np
import pytest

import tensord as td


def sample(dtype, *shape):
    rng = np.random.default_rng(0)
    return (
        rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if "complex" in dtype else 0)
    ).astype(dtype)


def assert_close(tensor, want, tolerance=2e-4):
    np.testing.assert_allclose(
        tensor.detach().cpu().numpy(), want, atol=tolerance * max(np.abs(want).max(), 1)
    )


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_factors_multiply_back_in_single_precision(dtype):
    array = sample(dtype, 2, 70, 70)
    a, linalg = td.tensor(array), td.linalg
    gram = array @ array.conj().swapaxes(1, 2) + 70 * np.eye(70, dtype=dtype)
    (q, r), (p, low, up), (u, s, vh) = linalg.qr(a), linalg.lu(a), linalg.svd(a)
    for product in (q @ r, p @ low @ up, u * s[:, None] @ vh):
        assert product.dtype is a.dtype
        assert_close(product, array)
    root, (w, v) = linalg.cholesky(td.tensor(gram)), linalg.eigh(td.tensor(gram))
    assert_close(root @ root.mH, gram)
    assert_close(v * w[:, None] @ v.mH, gram)
    assert_close(linalg.solve(td.tensor(gram), a), np.linalg.solve(gram, array))
    w, v = linalg.eig(a)
    assert_close(a.to(v.dtype) @ v - v * w[:, None], np.zeros(array.shape))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(17000, 3, 2), (2, 3, 5, 9)])
def test_batches_of_small_matrices_multiply_back(dtype, shape):
    array = sample(dtype, *shape)
    gram = array @ array.conj().swapaxes(-1, -2) + np.eye(shape[-2], dtype=dtype)
    a, square, linalg = td.tensor(array), td.tensor(gram), td.linalg
    (q, r), (u, s, vh) = linalg.qr(a, "complete"), linalg.svd(a, full_matrices=False)
    for product in (q @ r, u * s[..., None, :] @ vh, square @ linalg.solve(square, a)):
        assert_close(product, array)
    low, (values, vectors) = linalg.cholesky(square), linalg.eigh(square)
    for product in (low @ low.mH, vectors * values[..., None, :] @ vectors.mH):
        assert_close(product, gram)


@pytest.mark.parametrize(
    ("function", "matrix", "cause"),
    [
        (td.linalg.inv, [[1.0, 2], [2, 4]], "singular"),
        (td.linalg.cholesky, [[1.0, 2], [2, 1]], "not positive-definite"),
        (td.linalg.cholesky, [[td.nan, 0], [0, 1]], "not positive-definite"),
        (td.linalg.svdvals, [[td.nan, 0], [0, 1]], "NaN or infinity"),
        (td.linalg.eigvals, [[td.inf, 1], [1, 1]], "NaN or infinity"),
        (td.linalg.eigvalsh, [[1, 0], [td.nan, 1]], "NaN or infinity"),
    ],
)
def test_a_bad_matrix_fails_late_with_its_line(function, matrix, cause):
    result = function(td.stack([td.eye(2), td.tensor(matrix)]))
    with pytest.raises(td.linalg.LinAlgError, match=cause + r".*test_linalg\.py"):
        result.tolist()
    assert td.linalg.det(td.eye(2)).item() == 1


def test_the_gradient_of_a_singular_determinant_is_its_cofactors():
    a = td.tensor([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[1, 0], [0, 1]]], requires_grad=True)
    td.linalg.det(a).sum().backward()
    assert_close(a.grad, np.array([[[4, -2], [-2, 1]], [[0, 0], [0, 0]], [[1, 0], [0, 1]]]))


def test_equal_singular_values_leave_gradients_finite():
    a = td.eye(3, requires_grad=True)
    (td.linalg.pinv(a).sum() + td.linalg.svdvals(a).sum() + td.linalg.eigvalsh(a).sum()).backward()
    assert_close(a.grad, 2 * np.eye(3) - 1)


def test_an_absolute_tolerance_of_zero_leaves_the_relative_one():
    a = td.tensor([1, 1e-10]).diag()
    assert td.linalg.matrix_rank(a, atol=0).item() == 1
    assert td.linalg.matrix_rank(a.expand(2, 2, 2), atol=td.tensor([0, 1e-12])).tolist() == [1, 2]


def test_matrix_exp_of_a_large_rotation():
    turn = td.linalg.matrix_exp(td.tensor([[0.0, -100], [100, 0]], dtype=td.float64))
    assert_close(turn, np.array([[np.cos(100), -np.sin(100)], [np.sin(100), np.cos(100)]]), 1e-12)


@pytest.mark.parametrize("length", [1, 2, 61, 127, 1000, 1024, 2 * 1009])
@pytest.mark.parametrize(("dtype", "tolerance"), [("complex64", 1e-6), ("complex128", 1e-13)])
def test_transforms_of_any_length_agree_with_numpy(length, dtype, tolerance):
    array = sample(dtype, 2, length)
    assert_close(td.fft.fft(td.tensor(array)), np.fft.fft(array.astype(complex)), tolerance)
    assert_close(td.fft.irfft(td.fft.rfft(td.tensor(array.real)), length), array.real, tolerance)


def test_an_empty_batch_has_an_empty_transform():
    assert td.fft.rfft(td.zeros(0, 8)).tolist() == []


def test_a_matrix_too_large_for_lapack_is_refused():
    with pytest.raises(RuntimeError, match=r"2\^28 elements"):
        td.linalg.det(td.zeros(1, 1).expand(2**14 + 1, 2**14 + 1))
