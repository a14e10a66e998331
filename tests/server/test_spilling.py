"""Sessions may together hold more than a device has, and the daemon keeps to its limits."""

import contextlib
import os
import resource
import signal
import threading
import time

import pytest
from support import trainee
from support.credentials import ANN, BOB
from support.daemon_process import DaemonProcess
from support.processes import eventually, resident_bytes
from support.raw_client import RawClient

import tensord as td

MIB = 1 << 20
METRICS = "--metrics=127.0.0.1:0"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


def cramped(device, mib, *flags):
    limit = f"--{'memory' if device == 'cpu' else 'gpu_memory'}={mib}"
    return DaemonProcess(limit, METRICS, *flags)


def blocks(mib, device="cpu"):
    """Tensors of 1 MiB, each filled with its number."""
    made = [td.full((MIB // 4,), float(number), device=device) for number in range(mib)]
    td.synchronize()
    return made


def are_intact(made):
    ends = [(each.amin().item(), each.amax().item()) for each in made]
    return ends == [(number, number) for number in range(len(made))]


def spilled(daemon):
    return daemon.metrics()["spilled_bytes_total"]


@pytest.mark.parametrize("name", ["td", "torch"])
def test_a_neighbour_that_fills_the_device_changes_no_bit_of_a_run(name, device):
    library, place = trainee.library(name), device if name == "td" else "tensord"
    expected = trainee.train(library, place, lambda: None)
    with cramped(device, 40, "--session_memory=40") as daemon, td.connect(daemon.address) as ours:

        def intrude():
            with td.connect(daemon.address), contextlib.suppress(td.OutOfMemoryError):
                held = []
                for _ in range(400):
                    held.append(td.ones(MIB // 32, device=device))
                    td.synchronize()
            assert sum(each.spilled_bytes for each in ours._client.usage().devices) > 0

        assert trainee.train(library, place, intrude) == expected


def test_sessions_that_each_hold_most_of_the_device_work_at_once(device):
    results = []

    def work(session):
        with session.use():
            held = blocks(24, device)
            for _ in range(3):
                for each in held:
                    each.mul_(2).div_(2)
                results.append(are_intact(held))

    with cramped(device, 40) as daemon, contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(td.connect(daemon.address)) for _ in range(4)]
        threads = [threading.Thread(target=work, args=(each,)) for each in sessions]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert results == [True] * 12 and spilled(daemon) > 0
        stack.close()
        eventually(lambda: daemon.metrics()["spill_bytes"] == 0)


@pytest.mark.cuda
def test_a_gpu_spills_to_the_host_and_then_to_the_disk():
    with cramped("cuda", 40, "--memory=48") as daemon, contextlib.ExitStack() as stack:
        held = []
        for _ in range(4):
            stack.enter_context(td.connect(daemon.address))
            held.append(blocks(30, "cuda"))
        figures = daemon.metrics()
        assert 0 < figures["spill_host_bytes"] < figures["spill_bytes"]
        assert all(map(are_intact, held))


def test_with_nowhere_left_to_spill_a_request_fails_and_nothing_is_lost(device):
    with cramped(device, 40, "--spill=4") as daemon, td.connect(daemon.address):
        first = blocks(30, device)
        with td.connect(daemon.address), pytest.raises(td.OutOfMemoryError, match="--spill"):
            blocks(30, device)
        assert are_intact(first)


def test_a_disk_that_refuses_a_spill_fails_only_the_request():
    with cramped("cpu", 40) as daemon, td.connect(daemon.address):
        first = blocks(30)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2 * MIB, 2 * MIB))
        with td.connect(daemon.address), pytest.raises(td.OutOfMemoryError, match="too large"):
            blocks(30)
        assert are_intact(first)


def test_a_damaged_spill_fails_the_tensor_that_was_in_it_and_no_other(tmp_path):
    with cramped("cpu", 40, f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        first = blocks(30)
        with td.connect(daemon.address):
            second = blocks(20)
            file = max(tmp_path.glob("sessions/*.spill"), key=lambda file: file.stat().st_size)
            with file.open("r+b") as stream:
                stream.write(b"damage")
            assert are_intact(second)
        damaged = 0
        for number, each in enumerate(first):
            try:
                assert each.amax().item() == number
            except OSError as error:
                damaged += "checksum is wrong" in str(error)
        assert damaged == 1


def test_a_users_sessions_share_one_quota(secrets):
    flags = f"--tokens={secrets}/tokens", "--user_memory=20"
    with DaemonProcess(*flags) as daemon, td.connect(daemon.address, token=ANN):
        first = blocks(12)
        with (
            td.connect(daemon.address, token=ANN),
            pytest.raises(td.OutOfMemoryError, match="--user_memory"),
        ):
            blocks(12)
        with td.connect(daemon.address, token=BOB):
            assert are_intact(blocks(12))
        assert are_intact(first)


def test_under_pressure_the_user_who_holds_most_gives_way(secrets):
    with (
        cramped("cpu", 64, f"--tokens={secrets}/tokens") as daemon,
        contextlib.ExitStack() as stack,
    ):
        ann = stack.enter_context(td.connect(daemon.address, token=ANN))
        held = [blocks(20)]
        for _ in range(8):
            stack.enter_context(td.connect(daemon.address, token=BOB))
            held.append(blocks(10))
        assert spilled(daemon) > 30 * MIB
        assert ann._client.usage().devices[0].spilled_bytes == 0


def small_tensors_and_then_a_large_one():
    samples = [td.ones(16384) for _ in range(2400)]
    kept = samples[::100]
    td.synchronize()
    del samples
    return kept, td.ones(150 * MIB // 4)


def refused_ops():
    one = td.ones(1)
    return td.ones(170 * MIB // 4), [one + 1 for _ in range(150_000)]


@pytest.mark.parametrize(
    "work",
    [
        small_tensors_and_then_a_large_one,
        refused_ops,
        lambda: td.fft.fft(td.randn(2**23, dtype=td.complex64)),
        lambda: (td.ones(150 * MIB // 4), td.linalg.svd(td.randn(900, 900, dtype=td.float64))),
    ],
    ids=["heap", "handles", "fft", "svd"],
)
def test_the_resident_size_stays_within_a_tenth_of_the_limit(work):
    with DaemonProcess("--memory=200") as daemon, td.connect(daemon.address):
        td.ones(8, 8).sum().item()
        idle = resident_bytes(daemon.process.pid)
        with contextlib.suppress(td.OutOfMemoryError):
            _held = work()
            td.synchronize()
        assert daemon.peak_bytes() - idle < 220 * MIB


def test_work_that_cannot_be_cut_short_stays_listed_and_does_not_hold_up_a_stop():
    with DaemonProcess("--drain=0") as daemon, RawClient(daemon.address) as raw:
        with td.connect(daemon.address):
            matrix = td.randn(4000, 4000)
            td.synchronize()
            _values = td.linalg.eigvals(matrix)
            time.sleep(0.5)
        eventually(
            lambda: [each.usage.live_bytes > 0 for each in raw.unary("Inspect").sessions] == [True]
        )
        os.kill(daemon.process.pid, signal.SIGTERM)
        assert daemon.process.wait(10) == 0


def test_a_long_convolution_stops_when_it_is_cancelled():
    image, kernel = td.rand(1, 1, 3000, 3000), td.ones(1, 1, 101, 101)
    td.synchronize()
    _result = td.nn.functional.conv2d(image, kernel, padding=50)
    time.sleep(0.3)
    start = time.monotonic()
    td.cancel()
    assert kernel.sum().item() == 101**2 and time.monotonic() - start < 10


def test_many_factorizations_leave_room_for_a_small_product():
    with DaemonProcess("--drain=0") as daemon, contextlib.ExitStack() as stack:
        inputs = []
        for _ in range(66):
            stack.enter_context(td.connect(daemon.address))
            inputs.append(td.randn(800, 800, dtype=td.float64))
            td.synchronize()
        small = stack.enter_context(td.connect(daemon.address))
        _values = [td.linalg.eigvals(each) for each in inputs]
        time.sleep(0.5)
        assert (
            td.ones(8, 8, dtype=td.float64) @ td.ones(8, 8, dtype=td.float64)
        ).sum().item() == 512
        assert small.stats()["daemon_live_bytes"] > 66 * 800 * 800 * 8
        assert not any(each._spec.session.is_idle(0) for each in inputs[:3])
        daemon.process.kill()
