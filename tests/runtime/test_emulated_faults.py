"""What the daemon does when a GPU misbehaves, which only the emulator can be told to do."""

import os
import subprocess

import pytest
from support.daemon_process import DaemonProcess
from support.hazards import shuffle_between_devices
from support.processes import eventually

import tensord as td

pytestmark = [pytest.mark.cuda, pytest.mark.emulator]


def emulated(*flags, **settings):
    variables = {f"TENSORD_EMULATE_{name}": str(value) for name, value in settings.items()}
    return DaemonProcess(*flags, env={**os.environ, **variables})


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"DRIVER": 12080}, "CUDA 13 needs driver 580"),
        ({"GPUS": 0}, "NO_DEVICE"),
    ],
)
def test_without_a_usable_driver_the_cpu_is_served(settings, reason):
    with emulated(**settings) as daemon, td.connect(daemon.address):
        assert reason in daemon.log and not td.cuda.is_available()
        assert td.ones(3, device="cpu").sum().item() == 3
        with pytest.raises(RuntimeError, match=r"no device 'cuda'; this daemon has cpu$"):
            td.ones(3, device="cuda")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_ordering_test_passes_whichever_stream_goes_first(seed):
    with emulated(SEED=seed) as daemon, td.connect(daemon.address):
        assert shuffle_between_devices(seed, ["cpu", "cuda:0", "cuda:1"])


def test_the_ordering_test_fails_without_its_event_waits():
    with emulated(IGNORE_WAITS=1) as daemon, td.connect(daemon.address):
        with pytest.raises(td.SessionError):
            shuffle_between_devices(0, ["cpu", "cuda:0", "cuda:1"])
        assert "is not ordered after an earlier" in daemon.log


def test_a_sticky_error_is_announced_and_ends_the_daemon():
    with emulated("--nofusion", FAULT_AT_LAUNCH=3) as daemon, td.connect(daemon.address) as idle:
        with td.connect(daemon.address), pytest.raises(td.SessionError, match="LAUNCH_FAILED"):
            (td.ones(3) + 1 + 1).tolist()

        def health():
            command = ["grpcurl", "-plaintext", daemon.address, "grpc.health.v1.Health/Check"]
            return subprocess.run(command, capture_output=True, text=True).stdout

        eventually(lambda: "NOT_SERVING" in health())
        assert daemon.process.wait(20) == 3 and "LAUNCH_FAILED" in daemon.log
        with pytest.raises(td.SessionError, match=r"cuda:0: .* CUDA_ERROR_LAUNCH_FAILED"):
            idle.synchronize()


def test_a_failed_allocation_is_retried_after_the_cache_is_trimmed():
    with emulated(OUT_OF_MEMORY_EVERY=3) as daemon, td.connect(daemon.address):
        kept = [td.ones(100 * n) for n in range(1, 30)]
        assert [x.sum().item() for x in kept] == [100 * n for n in range(1, 30)]


def test_a_full_gpu_refuses_a_tensor_and_the_session_goes_on():
    with emulated(MIB=32) as daemon, td.connect(daemon.address):
        for size in (5, 6, 4, 6):  # Each fits only once the cached one before it is given up.
            assert td.ones(size * 10**6).max().item() == 1
        kept = td.ones(5 * 10**6)
        doomed = kept + 1
        with pytest.raises(td.OutOfMemoryError, match="add: out of memory"):
            doomed.max().item()
        assert kept.min().item() == 1


def test_compiled_kernels_are_kept_on_disk(tmp_path):
    def files():
        with emulated("--nofusion", f"--kernels={tmp_path}") as daemon, td.connect(daemon.address):
            assert [(td.full((n,), n) + n).max().item() for n in (2, 3)] == [4, 6]
        return {path.stat().st_ino for path in tmp_path.iterdir()}

    first = files()
    assert len(first) == 3  # One each for full, add and max, whatever the sizes and numbers.
    assert files() == first


def jitted_descent(noise):
    """Twenty steps, with a product and so a call of cuBLAS. Returns the weights and the truth."""
    x, w = td.eye(4) * 2, td.ones(4, 4, requires_grad=True)

    @td.jit
    def step():
        (x @ w).square().sum().backward()
        w.data -= w.grad / 16 + (td.rand(4) * 0 if noise else 0)
        w.grad = None

    for _ in range(20):
        step()
    return w.tolist(), [[2.0**-20] * 4] * 4


def test_a_steady_program_is_replayed_as_a_graph():
    with emulated(LOG_GRAPHS=1) as daemon, td.connect(daemon.address):
        got, want = jitted_descent(noise=False)
        assert got == want
        assert daemon.log.count("graph launched") >= 17 and daemon.log.count("graph captured") <= 3


def test_a_graph_is_updated_for_fresh_random_numbers():
    with emulated(LOG_GRAPHS=1) as daemon, td.connect(daemon.address):
        got, want = jitted_descent(noise=True)
        assert got == want and daemon.log.count("graph updated") >= 10


def test_a_failed_capture_loses_no_work():
    with emulated(SPOIL_CAPTURES=1, LOG_GRAPHS=1) as daemon, td.connect(daemon.address):
        got, want = jitted_descent(noise=False)
        assert got == want
        assert "graph captured" in daemon.log and "graph launched" not in daemon.log
