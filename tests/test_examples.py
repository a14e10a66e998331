"""The examples and the README work as written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
README = (ROOT / "README.md").read_text()


def run(*command, address="", **options):
    environment = {**os.environ, "TENSORD_ADDRESS": address}
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=100, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_digits_are_learned():
    last_line = run(sys.executable, ROOT / "examples/digits.py").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 95


def test_the_convolutional_network_learns_them_better():
    last_line = run(sys.executable, ROOT / "examples/cnn.py").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 97


@pytest.mark.parametrize("page", ["nn.md", "pytorch.md"])
def test_the_examples_of_a_page_print_what_it_says(daemon, page):
    code = "".join(blocks((ROOT / "docs" / page).read_text(), "python"))
    printed = run(sys.executable, "-c", code, address=daemon.address).splitlines()
    assert printed == re.findall(r"print.*  # (.*)", code)


@pytest.mark.cuda
def test_the_digits_are_learned_on_a_gpu():
    last_line = run(sys.executable, ROOT / "examples/digits.py", "--device=cuda").splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (.*)%", last_line)[1]) >= 95


def test_the_cpp_example_learns_its_spirals(daemon):
    last_line = run(ROOT / "bazel-bin/examples/spiral", daemon.address).splitlines()[-1]
    assert float(re.fullmatch(r"training accuracy: (.*)%", last_line)[1]) >= 95


@pytest.mark.parametrize(
    ("page", "values"), [("README.md", [19, 22, 43, 50]), ("docs/daemon.md", [2, 6, 12])]
)
def test_the_grpcurl_command_gives_what_its_page_says(daemon, page, values):
    (command,) = [b for b in blocks((ROOT / page).read_text(), "sh") if "/Execute" in b]
    command = command.replace("./dev exec ", "").replace("127.0.0.1:7460", daemon.address)
    assert json.loads(run("bash", "-c", command))["replies"][-1]["tensor"]["values"] == values


def test_the_examples_of_the_transforms_run(daemon):
    code = "".join(blocks((ROOT / "docs/transforms.md").read_text(), "python"))
    printed = run(sys.executable, "-c", code, address=daemon.address).splitlines()
    assert printed[:3] == re.findall(r"print.*  # (.*)", code) and "matmul" in "".join(printed)


def test_grpcurl_finds_the_services_and_their_health(daemon):
    grpcurl = ("grpcurl", "-plaintext")
    assert "tensord.v1.TensorService" in run(*grpcurl, daemon.address, "list")
    for request in ("{}", '{"service": "tensord.v1.TensorService"}'):
        reply = run(*grpcurl, "-d", request, daemon.address, "grpc.health.v1.Health/Check")
        assert json.loads(reply) == {"status": "SERVING"}


def test_the_readme_python_example_fits_its_line(daemon):
    (code,) = blocks(README, "python")
    assert (
        run(sys.executable, "-c", code, address=daemon.address).strip()
        == code.rpartition("# ")[2].strip()
    )
