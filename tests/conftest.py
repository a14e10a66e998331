import pytest
import torch
from daemon_process import DaemonProcess

import tensord as td

# PyTorch's idle threads would spin on the cores that the daemon needs.
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--programs", type=int, default=300, help="how many random programs to run")


@pytest.fixture(scope="session")
def daemon():
    with DaemonProcess() as shared:
        yield shared
        assert shared.stop() == 0, shared.log


@pytest.fixture(autouse=True)
def session(daemon):
    """Each test has a session of its own, and must leave no error unseen."""
    with td.connect(daemon.address) as opened:
        yield opened
        opened.synchronize()
