"""Sessions sleep on the disk when their clients are away, and while their daemon restarts."""

import contextlib
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import time

import numpy as np
import pytest
from support import trainee
from support.daemon_process import DaemonProcess
from support.processes import eventually, output_of, start, start_client, start_cpp_client
from support.proxy import Proxy
from support.raw_client import RawClient

import tensord as td
from tensord._transport import outages

MIB = 1 << 20
METRICS = "--metrics=127.0.0.1:0"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


def asleep(daemon):
    return daemon.metrics()["sessions_asleep"]


def live_bytes(daemon):
    return sum(count for name, count in daemon.metrics().items() if "memory_live" in name)


class Restartable(contextlib.ExitStack):
    """Daemons that follow each other at one address, with one data folder."""

    def __init__(self, folder, *flags):
        super().__init__()
        self._flags = f"--data_dir={folder}", "--drain=0", METRICS, *flags
        self.saved = folder / "sessions"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.start()

    def start(self):
        self.daemon = self.enter_context(DaemonProcess(*self._flags, address=self.address))

    def end(self, how=signal.SIGTERM):
        self.daemon.process.send_signal(how)
        assert self.daemon.process.wait(30) == (-how if how == signal.SIGKILL else 0)

    def restart(self):
        self.end()
        self.start()


@contextlib.contextmanager
def sleeping(daemon, proxy):
    before = asleep(daemon)
    with proxy.outage():
        eventually(lambda: asleep(daemon) > before)
        yield


@pytest.mark.parametrize("name", ["td", "torch"])
def test_a_run_that_is_suspended_past_its_lease_ends_bit_for_bit_the_same(name, device):
    place = device if name == "td" else "tensord"
    expected = trainee.train(trainee.library(name), place, lambda: None)
    with DaemonProcess("--lease=0.2", METRICS) as daemon:
        client = start(sys.executable, "-u", trainee.__file__, name, place, address=daemon.address)
        try:
            assert client.stdout.readline() == "paused\n"
            client.send_signal(signal.SIGSTOP)
            eventually(lambda: asleep(daemon) == 1)
            eventually(lambda: daemon.metrics()["spill_bytes"] > 3 * 128 * 256 * 4)
            client.send_signal(signal.SIGCONT)
            assert client.communicate("\n", timeout=60)[0].strip() == expected
        finally:
            client.kill()
        eventually(lambda: daemon.metrics()["spill_bytes"] == 0)


def test_a_restart_between_the_passes_of_a_pytorch_step_changes_no_bit(tmp_path, device):
    torch = trainee.library("torch")
    expected = trainee.train(torch, "tensord", lambda: None)
    with Restartable(tmp_path) as node, td.connect(node.address):
        assert trainee.train(torch, "tensord", node.restart) == expected
        assert node.daemon.metrics()["sessions_woken_total"] == 1


def test_a_tape_that_is_lost_in_a_restart_says_so_and_its_tensors_live_on(tmp_path):
    with Restartable(tmp_path) as node, td.connect(node.address):
        weight, double = td.ones(3, requires_grad=True), td.jit(lambda x: x * 2)
        (weight * 3).sum().backward()
        loss = double(double(weight)).square().sum()
        td.synchronize()
        node.restart()
        with pytest.raises(RuntimeError, match="restart"):
            loss.backward()
            td.synchronize()
        assert loss.item() == 48 and weight.grad.tolist() == [3, 3, 3]
        double(weight).sum().backward()
        assert weight.grad.tolist() == [5, 5, 5]


def test_each_command_takes_effect_once_across_restarts_in_both_clients(tmp_path):
    code = """
        count = td.zeros(4096)
        for step in range(1, 60_001):
            count += 1
            assert step % 50 or count[-1].item() == step
        print(count.amin().item())
    """
    with Restartable(tmp_path) as node:
        clients = start_client(code, node.address), start_cpp_client(60_000, node.address)
        eventually(lambda: node.daemon.metrics()["sessions"] == 2)
        for _ in range(3):
            time.sleep(0.1)
            node.restart()
            eventually(lambda: asleep(node.daemon) == 0)
        assert [output_of(each) for each in clients] == ["60000.0\n", "60000 60000\n"]
        eventually(lambda: not list(node.saved.iterdir()))


def test_a_sleeper_holds_no_memory_and_no_place_and_only_its_daemon_may_read_it(tmp_path):
    with (
        Restartable(tmp_path, "--lease=0.1", "--max_sessions=1") as node,
        Proxy(node.address) as proxy,
        td.connect(proxy.address),
    ):
        x = td.arange(MIB)
        td.synchronize()
        with sleeping(node.daemon, proxy):
            eventually(lambda: live_bytes(node.daemon) == 0)
            assert {stat.S_IMODE(file.stat().st_mode) for file in node.saved.iterdir()} == {0o600}
            with td.connect(node.address):
                assert td.ones(2).sum().item() == 2
        assert x.sum().item() == MIB * (MIB - 1) // 2


def test_a_client_that_has_given_up_goes_on_when_its_daemon_is_back(monkeypatch):
    monkeypatch.setattr(outages, "QUIET_SECONDS", 0.1)
    with (
        DaemonProcess("--lease=0.1") as daemon,
        Proxy(daemon.address) as proxy,
        td.connect(proxy.address),
    ):
        count = td.zeros(())
        count += 1
        with proxy.outage(), pytest.raises(td.SessionError, match="next call will try again"):
            count.item()
        count += 1
        assert count.item() == 2


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--keep=0.0001", "--keep"), ("--keep=0", "--lease"), ("--spill=1", "--spill")],
)
def test_a_session_that_is_not_kept_names_the_flag(flag, cause):
    with (
        DaemonProcess("--lease=0.1", METRICS, flag) as daemon,
        Proxy(daemon.address) as proxy,
        td.connect(proxy.address),
    ):
        x = td.rand(MIB)
        td.synchronize()
        with proxy.outage():
            eventually(lambda: daemon.metrics()["sessions"] == 0)
            eventually(lambda: asleep(daemon) == daemon.metrics()["spill_bytes"] == 0)
        with pytest.raises(td.SessionError, match=cause):
            x.sum().item()


def test_the_oldest_sleeper_makes_room_for_the_next():
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(DaemonProcess("--lease=0.1", "--spill=10", METRICS))
        tensors = []
        with contextlib.ExitStack() as away:
            for count in range(1, 4):
                proxy = stack.enter_context(Proxy(daemon.address))
                stack.enter_context(td.connect(proxy.address))
                tensors.append(td.full((MIB,), float(count)))
                td.synchronize()
                away.enter_context(proxy.outage())
                eventually(lambda count=count: daemon.metrics()["sessions_slept_total"] == count)
        with pytest.raises(td.SessionError, match="oldest asleep"):
            tensors[0].amax().item()
        assert [each.amax().item() for each in tensors[1:]] == [2, 3]


def test_killing_a_sleeper_frees_its_disk(tmp_path):
    with (
        Restartable(tmp_path, "--lease=0.1") as node,
        Proxy(node.address) as proxy,
        td.connect(proxy.address),
        RawClient(node.address) as raw,
    ):
        x = td.rand(MIB)
        td.synchronize()
        with sleeping(node.daemon, proxy):
            (summary,) = raw.unary("Inspect").sessions
            command = "tensorctl", "--address", node.address, "kill", summary.label
            subprocess.run(command, check=True, capture_output=True)
            eventually(lambda: not list(node.saved.iterdir()))
        with pytest.raises(td.SessionError, match="killed"):
            x.sum().item()


def flip_a_byte(file):
    with file.open("r+b") as stream:
        first = stream.read(20)
        stream.seek(19)
        stream.write(bytes([first[19] ^ 1]))


@pytest.mark.parametrize(
    ("suffix", "harm"),
    [(".spill", flip_a_byte), (".session", flip_a_byte), (".spill", os.remove)],
    ids=["data", "header", "missing"],
)
def test_a_damaged_sleeper_gets_a_clear_error_and_harms_nobody(tmp_path, suffix, harm):
    with Restartable(tmp_path) as node, td.connect(node.address):
        td.publish("kept", td.ones(5))
        spared = td.ones(MIB // 4)
        td.synchronize()
        with td.connect(node.address):
            doomed = td.rand(4 * MIB)
            td.synchronize()
            node.end()
            largest = max(node.saved.glob("*.spill"), key=lambda file: file.stat().st_blocks)
            harm(largest.with_suffix(suffix))
            node.start()
            with pytest.raises((td.SessionError, OSError), match=r"damaged|checksum is wrong"):
                doomed.sum().item()
        assert (spared.sum().item(), td.lookup("kept").sum().item()) == (MIB // 4, 5)


def test_a_kill_during_the_save_costs_only_the_sessions_that_were_not_saved(tmp_path):
    with Restartable(tmp_path) as node, td.connect(node.address):
        td.publish("kept", td.ones(5))
        small = td.ones(7)
        td.synchronize()
        with td.connect(node.address):
            large = td.ones(192 * MIB)
            td.synchronize()
            node.daemon.process.terminate()
            while not list(node.saved.glob("*.session")):
                assert node.daemon.process.poll() is None
            node.daemon.process.kill()
            node.daemon.process.wait()
            is_saved = len(list(node.saved.glob("*.session"))) == 2  # Only on a very slow test.
            node.start()
            with (
                contextlib.nullcontext()
                if is_saved
                else pytest.raises(td.SessionError, match="no saved copy")
            ):
                assert large.amin().item() == 1
        assert (small.sum().item(), td.lookup("kept").sum().item()) == (7, 5)
        assert len(list(node.saved.glob("*.spill"))) <= 1 + is_saved


def test_a_full_disk_ends_the_session_that_it_has_no_room_for_and_no_other(tmp_path):
    """A bound on the size of files stands in for the disk's."""
    with Restartable(tmp_path) as node, td.connect(node.address):
        small = td.ones(7)
        td.synchronize()
        with td.connect(node.address):
            large = td.rand(4 * MIB)
            td.synchronize()
            resource.prlimit(node.daemon.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
            node.end()
            assert "could not be saved" in node.daemon.log
            node.start()
            with pytest.raises(td.SessionError, match="no saved copy"):
                large.sum().item()
        assert small.sum().item() == 7


def test_what_a_sleeper_has_looked_up_survives_its_removal_and_a_restart(tmp_path):
    with (
        Restartable(tmp_path, "--lease=0.1") as node,
        Proxy(node.address) as proxy,
        td.connect(proxy.address),
    ):
        td.publish("stays", td.arange(5000)), td.publish("goes", td.arange(5000) * 2)
        stays, goes = td.lookup("stays"), td.lookup("goes")[1:]
        with sleeping(node.daemon, proxy):
            with td.connect(node.address):
                td.unpublish("goes")
            node.restart()
        np.testing.assert_array_equal((goes - stays[1:]).numpy(), np.arange(1, 5000))
