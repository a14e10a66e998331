"""The self-test, and the check before a route to cuDNN or cuBLASLt is first used."""

import re

import pytest
import torch
from support.emulator import Traffic, emulated, run_daemon, traffic_of
from support.processes import ROOT

import tensord as td

pytestmark = [pytest.mark.cuda, pytest.mark.emulator]


def rows_of(table):
    return [re.split(r"\s{2,}", line)[-1] for line in table.splitlines() if "  " in line][1:]


@pytest.mark.timeout(900)
def test_the_self_test_passes_and_reaches_every_kernel_form_and_library():
    result = run_daemon("--self_test", GPUS=1, TRACE=1)
    assert result.returncode == 0 and set(rows_of(result.stdout)) == {"ok"}, result.stdout
    assert re.search(
        r"^cuDNN attention +bfloat16 +\S+ +[\d.e-]+ +[\d.e-]+  ok", result.stdout, re.M
    )
    source = (ROOT / "core/cuda/codegen/source.cc").read_text()
    forms = set(re.findall(r'return \{"(\w+)", \{', source))
    libraries = {"gemm", "trsm", "fft", "cusolver", "cublaslt_product", "cudnn_convolution"}
    libraries |= {"cudnn_attention", "cudnn_attention_backward"}
    libraries |= {
        f"{name}Batched" for name in ("getrf", "geqrf", "trsm", "potrf", "syev", "gesvdj")
    }
    assert len(forms) > 20 and set(Traffic(result.stderr).kernels) == forms | libraries


@pytest.mark.timeout(900)
def test_the_self_test_fails_on_a_wrong_library_and_passes_over_a_missing_one():
    result = run_daemon("--self_test", GPUS=1, SPOIL_LIBRARIES=1, CUDNN=0)
    assert result.returncode == 3 and "slow without cuDNN" in result.stderr
    for line in result.stdout.splitlines():
        assert ("FAILED: its result differs" in line) == line.startswith("cuBLASLt")
        assert ("skipped: the composite" in line) == line.startswith("cuDNN")


def layer(t, x):
    """A product with a bias, attention and a convolution."""
    F = t.nn.functional
    y = F.linear(x, x[0, :16] / 4, x[0, 0])
    y = F.scaled_dot_product_attention(y, y, y, is_causal=True)
    return F.conv1d(y, x[0, :8, :, None].transpose(0, 1).repeat(1, 3, 1)[:, : y.shape[1]] / 4)


def assert_layer_is_right(length=20):
    x = torch.linspace(-9, 9, 2 * length * 16).square().sin().view(2, length, 16).bfloat16()
    got, want = layer(td, td.from_dlpack(x, device="cuda")), layer(torch, x.double())
    got = torch.from_dlpack(got.double().cpu())
    torch.testing.assert_close(got, want, rtol=0, atol=want.abs().max().item() / 32)


def test_a_route_that_disagrees_is_turned_off_logged_and_counted():
    with emulated("--metrics=127.0.0.1:0", SPOIL_LIBRARIES=1) as daemon, td.connect(daemon.address):
        for _ in range(2):
            assert_layer_is_right()
        assert re.findall(r"cuda:0: turned off (.*) in bfloat16, .* differs", daemon.log) == [
            "cuBLASLt product with a bias",
            "cuDNN attention, causal, padded",
            "cuDNN convolution",
        ]
        assert daemon.metrics()['routes_turned_off{device="cuda:0"}'] == 3


@pytest.mark.parametrize(
    ("flags", "settings", "used"),
    [
        ([], {}, {"cublaslt_product", "cudnn_attention", "cudnn_convolution"}),
        ([], {"CUDNN": 0}, {"cublaslt_product"}),
        (["--notuned_kernels"], {}, set()),
    ],
)
def test_libraries_are_used_where_they_can_be(flags, settings, used):
    with emulated(*flags, TRACE=1, **settings) as daemon, td.connect(daemon.address):
        assert_layer_is_right()
        assert {name for name in Traffic(daemon.log).kernels if name.startswith("cu")} == used
        assert "turned off" not in daemon.log


def attend(length, size=16):
    x = td.ones(1, 2, length, size).bfloat16()
    return td.nn.functional.scaled_dot_product_attention(x, x, x).float().mean().item()


def test_lengths_share_plans_and_what_cudnn_refuses_takes_the_composite():
    with emulated(TRACE=1) as daemon, td.connect(daemon.address):
        assert attend(3) == 1
        built = daemon.log.count("built cudnn")
        with traffic_of(daemon) as traffic:
            assert [attend(length) for length in (2, 50, 127, 129, 200)] == [1] * 5
            assert attend(9, size=256) == 1
        assert traffic.kernels["cudnn_attention"] == 5
        assert daemon.log.count("built cudnn") == built + 1


def test_a_plan_that_cannot_be_built_is_not_offered_again():
    with emulated(FAIL_BUILD=2) as daemon:  # The first is that of the route's check.
        with td.connect(daemon.address), pytest.raises(RuntimeError, match="not be built"):
            attend(5)
        with td.connect(daemon.address):
            assert attend(5) == 1
