"""tensord.array_api beside NumPy, and under scikit-learn. docs/array-api.md has the public
suite."""

import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from support.compare import flatten

import tensord as td
from tensord import array_api

# Each is where the standard differs from PyTorch. `a` is float32, and `n` uint8.
CALLS = """
a * xp.asarray(2, dtype=xp.float64); n + xp.asarray(-3, dtype=xp.int8); 2 ** n; n // 3; 1j * a
xp.sum(n); xp.sum(a, axis=()); xp.std(a, axis=0); xp.max(a, axis=1, keepdims=True)
xp.any(n, axis=0); xp.cumulative_sum(n, axis=0, include_initial=True); xp.sign(a / 0 * 0)
xp.clip(n, min=2, max=900); xp.full(2, 2**64 - 1, dtype=xp.uint64)
xp.arange(2**63, 2**63 + 4, 2, dtype=xp.uint64); xp.arange(3, 1)
xp.linspace(0, 1, 4, endpoint=False, dtype=xp.float64); xp.eye(2, 3, k=1, dtype=xp.bool)
xp.expand_dims(a, (0, -1)); xp.roll(a, 1, axis=(0, 1)); xp.flip(a); xp.concat([a, a], axis=None)
xp.take(a, xp.asarray([-1, 0]), axis=1); a[n > 2]; a[::-1, None]; xp.unique_all(n); xp.isin(n, 3)
xp.where(n > 2, a, 1); xp.sort(a, axis=0); xp.nonzero(n); xp.meshgrid(a[0, :], a[:, 0])
xp.unstack(a); xp.linalg.solve(xp.stack([a, a.T])[..., :3], a[:2, :].T); xp.linalg.trace(n)
xp.vecdot(a, a[0, :]); xp.linalg.vector_norm(a, axis=()); xp.fft.rfftn(a, s=(4,), axes=(0,))
xp.diff(a, prepend=a)
"""


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_results_are_numpys(call):
    def run(xp):
        a = xp.asarray([[1.5, -2, 3], [0, 4, -1], [2, 2, 7]], dtype=xp.float32)
        return flatten(eval(call, {"xp": xp, "a": a, "n": xp.astype(xp.abs(a), xp.uint8)}))

    for ours, theirs in zip(run(array_api), run(np), strict=True):
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-5, atol=1e-6, strict=True)


def test_an_array_is_a_handle_to_the_same_tensor():
    tensor = td.ones(3, requires_grad=True)
    x = array_api.asarray(tensor, copy=False)
    assert x.tensor is tensor and x.__array_namespace__() is array_api
    array_api.sum(x * x).tensor.backward()
    assert tensor.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("make", "load", "method"),
    [
        (lambda: PCA(5, svd_solver="full"), load_digits, "transform"),
        (lambda: PCA(5, svd_solver="covariance_eigh"), load_digits, "transform"),
        (lambda: Ridge(solver="svd"), load_digits, "predict"),
        (LinearDiscriminantAnalysis, load_iris, "predict_proba"),
        (LinearDiscriminantAnalysis, load_digits, "predict"),
    ],
)
def test_scikit_learn_gives_numpys_results_on_remote_arrays(make, load, method):
    x, y = load(return_X_y=True)
    want = getattr(make().fit(x, y), method)(x)
    remote = array_api.asarray(x)
    with sklearn.config_context(array_api_dispatch=True):
        got = getattr(make().fit(remote, array_api.asarray(y)), method)(remote)
    assert isinstance(got, array_api.Array)
    np.testing.assert_allclose(np.asarray(got), want, atol=1e-8)


def test_operators_take_numpy_scalars_and_refuse_numpy_arrays():
    x = array_api.asarray([1, 2])
    assert (x == np.int64(2)).tensor.tolist() == [False, True]
    with pytest.raises(TypeError, match="asarray"):
        _ = x == np.array([1, 2])


def test_a_divisor_may_be_as_large_as_its_dtype():
    x = array_api.asarray([2**63], dtype=array_api.uint64)
    assert (x / 2**63).tensor.tolist() == [1]
