import os
import subprocess

os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn needs this before SciPy is imported.
os.environ["JAX_PLATFORMS"] = "cpu"

import pytest
import torch
from support.credentials import ANN, BOB
from support.daemon_process import DaemonProcess
from support.sampling import Sampler

import tensord as td

# PyTorch's idle threads would spin on the cores that the daemon needs.
torch.set_num_threads(1)

# These files test the engine on whichever device is chosen. The others do not depend on it.
DEVICE_TESTS = {
    "autograd",
    "dtypes",
    "failed_steps",
    "float8",
    "fusion",
    "half",
    "indexing",
    "jit",
    "kernels",
    "linalg",
    "math",
    "models",
    "nn",
    "ops",
    "parity",
    "profile",
    "published",
    "pytorch_tables",
    "quantization",
    "random_programs",
    "replay",
    "transforms",
    "tuned_kernels",
}


def pytest_addoption(parser):
    parser.addoption(
        "--device", default="cpu", help="with cuda, runs the tests of the GPU back end"
    )
    parser.addoption("--full", action="store_true", help="run every sweep whole, not a sample")
    parser.addoption("--seed", type=int, default=0, help="picks the samples")
    parser.addoption("--pretrained", action="store_true", help="also download and run real models")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: takes too much time or memory without --full")
    config.addinivalue_line("markers", "pretrained: downloads a model from Hugging Face")
    config.addinivalue_line("markers", "cuda: needs a GPU, real or emulated")
    config.addinivalue_line("markers", "emulator: needs the emulated GPUs")
    config.addinivalue_line("markers", "native: needs the C++ core of the PyTorch device")
    config.addinivalue_line("markers", "alias: is written for cuda, and needs `tensorctl run`")
    config.addinivalue_line("markers", "large: too much work for an emulated GPU without --full")


def belongs_in_run(item, config):
    sampler, has = Sampler(config), item.get_closest_marker
    if any(has(marker) and not config.getoption(marker) for marker in ("full", "pretrained")):
        return False
    if has("native") and os.environ.get("TENSORD_TORCH_CORE") == "python":
        return False
    if has("alias") and not os.environ.get("TENSORD_ALIAS_CUDA"):
        return False
    if config.getoption("--device") == "cpu":
        return not has("cuda")
    if has("emulator"):
        return sampler.is_emulated
    if has("large") and sampler.is_emulated and not sampler.is_full:
        return False
    return has("cuda") or item.path.stem.removeprefix("test_") in DEVICE_TESTS


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(
        items=[item for item in items if not belongs_in_run(item, config)]
    )
    items[:] = [item for item in items if belongs_in_run(item, config)]


@pytest.fixture(scope="session")
def sampler(pytestconfig):
    return Sampler(pytestconfig)


@pytest.fixture(scope="session")
def daemon(request):
    td.set_default_device(request.config.getoption("--device"))
    with DaemonProcess() as shared:
        yield shared
        assert shared.stop() == 0, shared.log


@pytest.fixture(autouse=True)
def session(daemon):
    """Each test has a session of its own, and must leave no error unseen."""
    with td.connect(daemon.address) as opened:
        yield opened
        opened.synchronize()


@pytest.fixture
def secrets(tmp_path):
    subprocess.run(["tensord", f"--make_secrets={tmp_path}"], check=True, capture_output=True)
    with (tmp_path / "tokens").open("a") as tokens:
        tokens.write(f"# The team\nann {ANN}\r\nbob {BOB}\n")
    return tmp_path
