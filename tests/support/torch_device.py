"""Runs a case on the PyTorch device, beside the CPU."""

import torch

import tensord.torch  # noqa: F401
from support.compare import flatten


def assert_close(got, want):
    for ours, theirs in zip(flatten(got), flatten(want), strict=True):
        if isinstance(theirs, torch.Tensor):
            torch.testing.assert_close(ours.cpu(), theirs, equal_nan=True, rtol=2e-5, atol=2e-5)
        else:
            assert ours == theirs


def on_both(case):
    torch.manual_seed(0)
    want = case("cpu")
    torch.manual_seed(0)
    assert_close(case("tensord"), want)
