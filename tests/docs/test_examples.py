"""The examples work as written."""

import json
import re
import sys

import pytest
from support.processes import ROOT, run


def test_the_digits_are_learned():
    last_line = run(sys.executable, ROOT / "examples/digits.py").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 95


def test_the_convolutional_network_learns_them_better():
    last_line = run(sys.executable, ROOT / "examples/cnn.py").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 97


@pytest.mark.cuda
def test_the_digits_are_learned_on_a_gpu():
    last_line = run(sys.executable, ROOT / "examples/digits.py", "--device=cuda").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 95


def test_the_cpp_example_learns_its_spirals(daemon):
    last_line = run(ROOT / "bazel-bin/examples/spiral", daemon.address).splitlines()[-1]
    assert float(re.fullmatch(r"training accuracy: (.*)%", last_line)[1]) >= 95


def test_grpcurl_finds_the_services_and_their_health(daemon):
    grpcurl = ("grpcurl", "-plaintext")
    assert "tensord.v1.TensorService" in run(*grpcurl, daemon.address, "list")
    for request in ("{}", '{"service": "tensord.v1.TensorService"}'):
        reply = run(*grpcurl, "-d", request, daemon.address, "grpc.health.v1.Health/Check")
        assert json.loads(reply) == {"status": "SERVING"}
