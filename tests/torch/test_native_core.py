"""How the device's C++ core is built, and what happens when it cannot be."""

import os

import pytest
from support.processes import run, start_client

from tensord._base import native_core

TRAIN = """
import torch, tensord.torch
weight = torch.zeros(2, device="tensord", requires_grad=True)
(weight - 3).square().sum().backward()
print(weight.grad.tolist(), tensord.torch._native.core is not None)
"""


def compiler(folder, body):
    """A script that counts its runs."""
    path = folder / "a compiler"
    path.write_text(f'#!/bin/sh\necho run >> "{folder}/runs"\n{body}\n')
    path.chmod(0o755)
    return f"'{path}'"


def finish(client):
    out, err = client.communicate(timeout=100)
    assert client.returncode == 0, err
    return out.strip(), err


def doctors_finding(daemon, variables):
    lines = run(
        "tensorctl", "doctor", env={**os.environ, "TENSORD_ADDRESS": daemon.address, **variables}
    )
    return lines.splitlines()[-1]


@pytest.mark.native
def test_concurrent_processes_build_it_once(daemon, tmp_path):
    built = native_core.NativeCore(native_core.torch_folder()).library
    copy = f'while [ "$1" != -o ]; do shift; done; sleep 2; cp "{built}" "$2"'
    variables = {"TENSORD_CACHE": str(tmp_path), "CXX": compiler(tmp_path, copy)}
    assert "will build" in doctors_finding(daemon, variables)
    clients = [start_client(TRAIN, daemon.address, **variables) for _ in range(2)]
    outs, errs = zip(*map(finish, clients))
    assert set(outs) == {"[-6.0, -6.0] True"} and (tmp_path / "runs").read_text() == "run\n"
    assert "".join(errs).count("\n") == 1 and "building" in "".join(errs)
    assert "uses its C++ core" in doctors_finding(daemon, variables)


@pytest.mark.native
def test_a_failed_build_is_not_repeated_and_python_serves(daemon, tmp_path):
    variables = {
        "TENSORD_CACHE": str(tmp_path),
        "CXX": compiler(tmp_path, "echo no headers; exit 1"),
    }
    for _ in range(2):
        out, err = finish(start_client(TRAIN, daemon.address, **variables))
        assert out == "[-6.0, -6.0] False" and err.count("pure Python") == 1
    (log,) = tmp_path.glob("torch-core/*/*.log")
    assert log.read_text() == "no headers\n" and str(log) in err
    assert (tmp_path / "runs").read_text() == "run\n" and str(log) in doctors_finding(
        daemon, variables
    )


@pytest.mark.native
def test_with_no_compiler_python_serves_and_says_so_once(daemon, tmp_path):
    variables = {"TENSORD_CACHE": str(tmp_path), "CXX": "no-such-compiler"}
    out, err = finish(start_client(TRAIN, daemon.address, **variables))
    assert out == "[-6.0, -6.0] False" and err.count("\n") == 1 and "no C++ compiler" in err
    assert "no C++ compiler" in doctors_finding(daemon, variables)
