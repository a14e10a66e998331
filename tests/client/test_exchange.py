"""NumPy's protocols, DLPack, storages and explain."""

import xml.etree.ElementTree

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support.compare import flatten

import tensord as td

A = np.random.default_rng(0).standard_normal((3, 4))
N = np.array([[3, 1, 3, 2], [0, 5, 1, 1], [7, 7, 2, 4]], np.int32)

# Each takes a float64 and an int32 operand.
CALLS = """
np.add(a, n); np.sqrt(n); np.true_divide(n, n + 1); np.power(n, 2); np.maximum(a, 0)
np.arctan2(a, 1); np.invert(n); np.fmax(a, n); np.matmul(a, n.T)
np.multiply(n, 2, dtype=np.float32); np.add.reduce(n); np.maximum.reduce(a, axis=None)
np.add.accumulate(a, 1); np.subtract.outer(a[0], n[1]); A + a; A.T @ a; np.float64(2) * a; a * A
np.isnan(a); np.sign(a); np.rint(a); np.degrees(a); np.mean(n); np.mean(a, 0, keepdims=True)
np.sum(n, 1); np.sum(a, dtype="float32"); np.prod(a, axis=0); np.std(n); np.var(a, 1, ddof=1)
np.max(n, 0); np.amin(a); np.argmax(a, 1); np.any(n > 6); np.all(n, 1); np.median(n, 1)
np.percentile(a, [10, 50]); np.quantile(a, 0.3, 0); np.nansum(a); np.nanmean(a, 0); np.cumsum(n)
np.cumprod(a, 1); np.diff(a); np.count_nonzero(n); np.sort(a); np.argsort(a, 0); np.unique(n)
np.unique(n, True, True, True); np.isin(n, [1, 2]); np.bincount(n[0]); np.nonzero(n); np.argwhere(n)
np.where(n > 2, a, 0); np.where(n > 2); np.take(a, [0, 5]); np.take(a, [1], 1)
np.take_along_axis(a, np.argsort(a), 1); np.searchsorted(np.sort(a[0]), a, "right")
np.clip(a, -1, None); np.round(a, 1); np.around(a); np.nan_to_num(a); np.angle(a); np.real(a)
np.isclose(a, A); np.allclose(a, A); np.array_equal(n, N); np.dot(a, n.T); np.dot(a, n[0])
np.vdot(a, n); np.outer(a, n); np.inner(a, n); np.kron(a, n); np.einsum("ij,kj", a, n)
np.tensordot(a, n); np.trace(a); np.diagonal(a, 1); np.diag(a[0]); np.shape(a); np.ndim(a)
np.size(a); np.copy(a); np.reshape(a, (2, 6)); np.ravel(a); np.squeeze(a[:1]); np.expand_dims(a, 1)
np.transpose(a); np.swapaxes(a, 0, 1); np.moveaxis(a, 0, 1); np.tile(a, 2); np.repeat(a, 2, 1)
np.roll(a, 1, 0); np.flip(a); np.tril(a, 1); np.triu(n); np.concatenate([a, n], 1); np.stack([a, A])
np.hstack([a, n]); np.vstack([a, a]); np.column_stack([a, n]); np.split(a, 2, 1)
np.array_split(a, 2); np.broadcast_to(a, (2, 3, 4)); np.broadcast_arrays(a, n[0])
np.meshgrid(a[0], a[:, 0]); np.zeros_like(n); np.full_like(a, 2, np.float32); np.linalg.norm(a)
np.linalg.norm(n, 1, 0); np.linalg.inv(a[:, :3]); np.linalg.solve(a[:, :3], a); np.linalg.svd(a)[1]
np.linalg.pinv(a); np.linalg.det(a[:, 1:]); np.fft.rfft(a, 6, 0); np.fft.fft2(a); np.fft.fftshift(a)
"""


@pytest.fixture(params=["tcp", "unix"])
def transport(request):
    if request.param == "tcp":
        yield "tcp"
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TENSORD_ADDRESS", raising=False)
        with td.connect():
            yield "unix"


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_numpy_functions_run_in_the_daemon_with_numpys_results(call):
    want = flatten(eval(call, {**globals(), "a": A, "n": N}))
    got = flatten(eval(call, {**globals(), "a": td.tensor(A), "n": td.tensor(N)}))
    assert len(got) == len(want)
    for ours, theirs in zip(got, want):
        assert isinstance(ours, td.Tensor) or type(theirs) in (bool, int)
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-6, atol=1e-12, strict=True)


def test_numpy_functions_keep_gradients_and_fill_out():
    x, out = td.tensor([0.0, 1.0], requires_grad=True), td.zeros(2)
    np.sum(np.exp(x) * np.float32(2)).backward()
    assert np.negative(x.grad, out=out) is out and out.tolist() == pytest.approx([-2, -2 * np.e])


@pytest.mark.parametrize(
    "call",
    [np.histogram, np.spacing, lambda x: np.add(x, x, where=True), lambda x: np.sum(x, initial=1)],
)
def test_what_the_daemon_lacks_is_refused_and_not_downloaded(call):
    with pytest.raises(TypeError, match="daemon"):
        call(td.ones(3))


@pytest.mark.parametrize("size", [3, 700])
def test_any_layout_and_byte_order_uploads(transport, size):
    base = np.arange(2 * size * size).reshape(2 * size, size)
    unaligned = np.frombuffer(b"\0" + base.tobytes(), base.dtype, offset=1)
    for array in (
        base.T,
        base[::-2],
        base.astype(">i4"),
        base.astype(">c8").T,
        np.broadcast_to(base[0], base.shape),
        unaligned,
    ):
        np.testing.assert_array_equal(td.from_numpy(array).numpy(), array)


@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int32", "float16", "bfloat16", "float32", "complex64"]
)
def test_dlpack_goes_both_ways_with_pytorch_and_jax(transport, name):
    theirs = torch.arange(12).reshape(3, 4).to(getattr(torch, name)).T
    for x in (
        td.from_dlpack(theirs),
        td.from_dlpack(jnp.from_dlpack(theirs.contiguous())),
        td.from_dlpack(torch.to_dlpack(theirs)),
    ):
        assert x.dtype is getattr(td, name) and x.tolist() == theirs.tolist()
    assert torch.equal(torch.from_dlpack(x), theirs)
    assert torch.equal(torch.from_dlpack(x[::-1]), theirs.flip(0))
    assert jnp.from_dlpack(x).tolist() == theirs.tolist()
    assert td.tensor(np.asarray(jnp.from_dlpack(x))).dtype is x.dtype


def test_dlpack_shares_where_numpy_does(transport):
    x = td.zeros(3)
    array = np.from_dlpack(x)
    np.from_dlpack(x, copy=True)[1] = 2
    if transport == "unix":
        torch.from_dlpack(x)[0] = 1
        assert x.tolist() == array.tolist() == [1, 0, 0]
    else:
        assert not array.flags.writeable
        with pytest.raises(BufferError, match="without a copy"):
            np.from_dlpack(x, copy=False)


def test_views_have_one_storage():
    x = td.tensor([[1, 2], [3, 260]], dtype=td.int16)
    storage = x[1].untyped_storage()
    assert storage.nbytes() == 8 and storage.tolist() == [1, 0, 2, 0, 3, 0, 4, 1]
    assert storage.data_ptr() == x.T.detach().untyped_storage().data_ptr() != x.clone().data_ptr()
    assert x[1].data_ptr() - x.data_ptr() == 4
    storage[7] = 0
    assert x[1, 1].item() == 4


def test_device_picking_code_runs():
    device = td.device(
        "cuda" if td.cuda.is_available() else "mps" if td.backends.mps.is_available() else "cpu"
    )
    assert td.ones(2, device=device).shape == td.Size([2])


def test_explain_maps_indices_to_positions():
    assert repr(td.explain(td.zeros(3, 4)[1:, ::-2])).splitlines() == [
        "shape (2, 2), strides (4, -2), offset 7",
        "storage: 12 elements of float32 on cpu",
        "position = 7 + 4 * i0 - 2 * i1",
        "not contiguous, dimension 1 runs backward",
        "",
        "0 | .     .     .     .     .     [0,1] .     [0,0]",
        "8 | .     [1,1] .     [1,0]",
    ]
    assert "[0,1]+" in repr(td.explain(td.zeros(2).expand(10**12, 2)))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (1000, 1000)])
def test_explain_draws_an_svg_without_reading_elements(shape):
    x = td.zeros(shape).T
    before = td.stats()["round_trips"]
    drawing = xml.etree.ElementTree.fromstring(td.explain(x)._repr_svg_())
    assert (
        len(drawing.findall("{*}rect")) == min(x.numel(), 64)
        and td.stats()["round_trips"] == before
    )
