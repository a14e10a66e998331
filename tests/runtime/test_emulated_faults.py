"""What the daemon does when a GPU misbehaves, which only the emulator can be told to do."""

import contextlib
import subprocess

import pytest
from support.emulator import emulated, run_daemon
from support.hazards import shuffle_between_devices
from support.processes import eventually

import tensord as td

pytestmark = [pytest.mark.cuda, pytest.mark.emulator]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"DRIVER": 12080}, "CUDA 13 needs driver 580"),
        ({"GPUS": 0}, "NO_DEVICE"),
        ({"POOLS": 0}, "has no stream-ordered memory pools"),
    ],
)
def test_without_a_usable_driver_the_cpu_is_served(settings, reason):
    with emulated(**settings) as daemon, td.connect(daemon.address):
        assert reason in daemon.log and not td.cuda.is_available()
        assert td.ones(3, device="cpu").sum().item() == 3
        with pytest.raises(RuntimeError, match=r"no device 'cuda'; this daemon has cpu$"):
            td.ones(3, device="cuda")
    for flag in ("--require_gpu", "--self_test"):
        refused = run_daemon(flag, **settings)
        assert refused.returncode == 1 and reason in refused.stderr.splitlines()[-1]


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


@pytest.mark.parametrize("code", [226, 721, 810, 911])
def test_each_sticky_error_makes_the_daemon_unhealthy(code):
    with emulated("--metrics=127.0.0.1:0", FAULT_AT_LAUNCH=1, FAULT=code) as daemon:
        with td.connect(daemon.address), pytest.raises(td.SessionError, match="unusable"):
            td.ones(3).tolist()
        assert daemon.metrics()["healthy"] == 0
        daemon.process.kill()


def test_a_failed_query_of_an_event_ends_the_session_alone():
    def adds_up():
        with td.connect(daemon.address):
            return all(td.full((3,), n).sum().item() == 3 * n for n in range(20))

    with emulated(FAIL_QUERY=3) as daemon:
        with pytest.raises(RuntimeError, match="cuEventQuery gave CUDA_ERROR_INVALID_VALUE"):
            adds_up()
        assert adds_up()


def test_memory_that_another_process_holds_is_not_offered():
    with emulated(MIB=1000, TAKEN_MIB=600) as daemon:
        assert "cuda:0: Emulated GPU, sm_90, 350 MiB" in daemon.log


def test_many_sessions_multiply_on_a_gpu_that_tensors_have_filled():
    """The reserve of 200 MiB would hold the workspaces of only six."""
    with emulated(MIB=1600) as daemon, contextlib.ExitStack() as sessions:
        kept = []
        for mebibytes in [690] * 2 + [1] * 8:
            sessions.enter_context(td.connect(daemon.address))
            kept.append(td.empty(mebibytes << 18)[:64].fill_(1).view(8, 8))
            assert (kept[-1] @ kept[-1]).sum().item() == 512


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


def test_a_bad_index_in_one_replay_of_a_graph_fails_that_call_alone():
    with emulated(LOG_GRAPHS=1) as daemon, td.connect(daemon.address):
        table = td.arange(6.0)
        pick = td.jit(lambda i: (table.gather(0, i) + 1).cumsum(0).sum())
        results = [pick(td.tensor([6 if call == 17 else 2, 0])) for call in range(20)]
        with pytest.raises(IndexError, match="index 6"):
            results[17].item()
        assert [results[call].item() for call in (16, 18, 19)] == [7, 7, 7]
        assert "graph launched" in daemon.log


def test_kernels_share_events_and_events_are_reused():
    with emulated("--nofusion", TRACE=1) as daemon, td.connect(daemon.address):
        x = td.zeros(3)
        for _ in range(2000):
            x = x + 1
        assert x.tolist() == [2000] * 3
        assert daemon.log.count("ran tensord_map") == 2001
        assert daemon.log.count("event recorded") < 200 and daemon.log.count("event created") < 40
