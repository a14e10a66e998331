"""The 8-bit floats: storage, casts and products."""

import math

import pytest
import safetensors.torch
import torch
from support.daemon_process import DaemonProcess

import tensord as td

pytestmark = pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])


def ours(x):
    return td.from_dlpack(x, device=td.get_default_device())


def theirs(x):
    return torch.from_dlpack(x.cpu())


def every_value(name):
    return torch.arange(256).to(torch.uint8).view(getattr(torch, name))


def assert_same_values(got, want):
    assert got.dtype == want.dtype
    torch.testing.assert_close(got.float(), want.float(), rtol=0, atol=0, equal_nan=True)
    finite = ~want.float().isnan()
    assert torch.equal(got.float().signbit()[finite], want.float().signbit()[finite])


def test_every_value_widens_exactly(name):
    assert_same_values(theirs(ours(every_value(name)).float()), every_value(name).float())


def test_casts_round_as_in_pytorch(name):
    # All ties, their neighbours, and both ends of the range.
    halves = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16).float()
    x = torch.cat([halves.nextafter(torch.tensor(end)) for end in (-math.inf, math.inf)] + [halves])
    assert_same_values(theirs(ours(x).to(getattr(td, name))), x.to(getattr(torch, name)))


def test_limits_are_those_of_pytorch(name):
    for field in ("bits", "eps", "max", "min", "tiny", "resolution"):
        want = getattr(torch.finfo(getattr(torch, name)), field)
        assert getattr(td.finfo(getattr(td, name)), field) == want


@pytest.mark.parametrize("rows", [1, 7])
def test_products_read_every_value(name, rows):
    """Each sum has one term that is not zero, and so is exact. An infinity meets zeros too."""
    weight = torch.zeros(256, 264, dtype=torch.uint8)
    weight[:, 77] = torch.arange(256)
    weight = weight.view(getattr(torch, name))
    x = torch.full((rows, 264), 0.5, dtype=torch.bfloat16)
    got = ours(x) @ ours(weight).T.bfloat16()
    assert_same_values(theirs(got) + 0, (x.float() @ weight.T.float()).bfloat16() + 0)


def test_a_product_of_two_rounds_once(name):
    a = (torch.arange(60.0).reshape(6, 10) % 7 - 3).to(getattr(torch, name))
    assert_same_values(theirs(ours(a) @ ours(a).T), (a.float() @ a.float().T).to(a.dtype))


def test_it_gives_way_to_any_wider_float(name):
    x = td.tensor([1.5, 2.0], dtype=getattr(td, name))
    other = td.float8_e5m2 if name == "float8_e4m3fn" else td.float8_e4m3fn
    for dtype, want in [(td.int32, x.dtype), (td.bfloat16, td.bfloat16), (other, td.float16)]:
        total = x + td.ones(2, dtype=dtype)
        assert total.dtype is want is td.promote_types(x.dtype, dtype)
        assert total.tolist() == [2.5, 3.0]


def test_files_are_exchanged_with_safetensors(name, tmp_path):
    safetensors.torch.save_file({"w": every_value(name)}, tmp_path / "a.safetensors")
    td.save(td.load(tmp_path / "a.safetensors"), tmp_path / "b.safetensors")
    assert_same_values(
        safetensors.torch.load_file(tmp_path / "b.safetensors")["w"], every_value(name)
    )
    with pytest.raises(TypeError, match=f"NumPy has no {name}"):
        td.save(ours(every_value(name)), tmp_path / "c.npy")


def test_a_published_tensor_survives_a_restart(name, tmp_path):
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        td.publish("w", ours(every_value(name)))
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        assert_same_values(theirs(td.lookup("w")), every_value(name))
