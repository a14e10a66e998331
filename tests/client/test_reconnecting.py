"""Sessions outlive their connections, and no longer than their leases."""

import contextlib
import random
import signal
import time

import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.processes import (
    ENDLESS,
    eventually,
    is_busy,
    output_of,
    start_client,
    start_cpp_client,
)
from support.proxy import Proxy
from support.raw_client import RawClient, call, integers, message

import tensord as td

MIB = 1 << 20


def allowances(seed, count, most):
    """The first is enough to open a session. Later ones may end in the middle of resuming it."""
    rng = random.Random(seed)
    return [2000 + rng.randrange(most), *(int(most * rng.random() ** 2) + 1 for _ in range(count))]


def train():
    """Has in-place updates, random draws, reads and late errors, none of which may be repeated."""
    td.manual_seed(0)
    data = np.random.default_rng(0).standard_normal((40, 16, 32), np.float32)
    model = td.nn.Sequential(td.nn.Linear(32, 64), td.nn.Dropout(), td.nn.Linear(64, 1))
    optimizer, seen = td.optim.Adam(model.parameters()), []
    for step, batch in enumerate(data):
        x = td.tensor(batch)
        loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 3 == 0:
            seen.append(loss.item())
        if step % 10 == 0:
            with pytest.raises(IndexError):
                x[td.tensor([99])].tolist()
    return seen, [w.detach().numpy().tobytes() for w in model.parameters()]


@pytest.mark.parametrize("seed", range(3))
def test_training_over_a_failing_link_ends_bit_for_bit_the_same(daemon, seed):
    expected = train()
    with Proxy(daemon.address, allowances(seed, 25, 30_000)) as proxy, td.connect(proxy.address):
        assert train() == expected
        assert proxy.cuts >= 15


def test_the_cpp_client_counts_each_step_once_over_a_failing_link(daemon):
    cuts = [3 * MIB // 2, 3 * MIB // 2, 3 * MIB, *allowances(0, 15, 100_000), 2 * MIB, 2 * MIB]
    with Proxy(daemon.address, cuts) as proxy:
        assert output_of(start_cpp_client(1000, proxy.address)) == "1000 1000\n"
        assert proxy.cuts == len(cuts)


def test_transfers_go_on_from_where_they_were_cut(daemon, tmp_path):
    array = np.random.default_rng(1).standard_normal((1500, 2000))
    np.savez_compressed(tmp_path / "a.npz", first=array[:300], second=array[300:600].astype(">f4"))
    with Proxy(daemon.address, [5 * MIB // 2] * 100) as proxy, td.connect(proxy.address):
        np.testing.assert_array_equal(td.tensor(array.T).numpy(), array.T)
        assert proxy.cuts >= 18 and proxy.sent < 2 * array.nbytes
        loaded = td.load(tmp_path / "a.npz")
        np.testing.assert_array_equal(loaded["first"].numpy(), array[:300])
        np.testing.assert_array_equal(loaded["second"].numpy(), array[300:600].astype("f4"))


def test_replies_that_fill_several_messages_survive_a_cut(daemon):
    with RawClient(daemon.address) as raw:
        first = raw.stream().open(resumable=True)
        first.run(call("ones", integers(MIB // 4), result=1))
        reads = [{"read": {"tensor": 1, "raw": True}, "tag": tag} for tag in range(7)]
        assert first.exchange(batch={"sequence": 2, "commands": reads}).acknowledgement.more
        first.responses.cancel()
        second = raw.stream().open(resume=first.session, confirmed=1)
        second.sequence = 1
        assert [reply.tag for reply in second.run(*reads)] == list(range(7))
        raw.unary("Close", session=first.session)


def test_an_idle_client_keeps_its_lease_and_one_that_is_away_loses_it():
    with DaemonProcess("--lease=0.5", "--keep=0") as daemon, Proxy(daemon.address) as proxy:
        with td.connect(proxy.address):
            x = td.ones(3)
            time.sleep(1.5)
            assert x.tolist() == [1, 1, 1]
            with proxy.outage(), td.connect(daemon.address):
                eventually(lambda: td.stats()["daemon_live_bytes"] == 0)
            with pytest.raises(td.SessionError, match=r"has expired.*--lease"):
                x.tolist()
        assert "lease has run out" in daemon.log


def test_a_restart_is_told_from_an_expiry():
    with DaemonProcess() as first, DaemonProcess() as second, Proxy(first.address) as proxy:
        with td.connect(proxy.address):
            x = td.ones(3)
            cpp = start_cpp_client(10**9, proxy.address)
            eventually(lambda: td.stats()["daemon_sessions"] == 2 and proxy.sent > 5 * MIB)
            proxy.target = second.address
            first.process.kill()
            with pytest.raises(td.SessionError, match="has restarted"):
                x.tolist()
        assert "has restarted" in cpp.communicate(timeout=30)[1]


def test_a_clean_exit_frees_memory_without_waiting_for_the_lease():
    with DaemonProcess("--lease=1000") as daemon, td.connect(daemon.address):
        output_of(start_client(f"x = td.ones(10**6); y = {ENDLESS}; td.stats()", daemon.address))
        output_of(start_cpp_client(1, daemon.address))
        eventually(
            lambda: (td.stats()["daemon_live_bytes"], td.stats()["daemon_sessions"]) == (0, 1)
        )


def test_a_killed_client_loses_its_memory_and_its_work():
    with DaemonProcess("--lease=0.5") as daemon, td.connect(daemon.address):
        client = start_client(f"x = td.ones(10**6); y = {ENDLESS}; y.item()", daemon.address)
        eventually(lambda: td.stats()["daemon_live_bytes"] > 4 * 10**6)
        assert td.ones(10**6).sum().item() == 10**6  # Other sessions are served meanwhile.
        client.kill()
        client.communicate()
        eventually(lambda: td.stats()["daemon_live_bytes"] == 0)
        eventually(lambda: not is_busy(daemon.process.pid))


def test_clients_killed_in_the_middle_of_uploads_leave_nothing(tmp_path):
    code = """
        import os
        def progress(done, total):
            if done > 20 << 20:
                os.kill(os.getpid(), 9)
        td.load(os.environ["FILE"], progress=progress)
    """
    with DaemonProcess("--lease=0.5", "--metrics=127.0.0.1:0") as daemon:
        path = tmp_path / "x.npy"
        np.save(path, np.ones(16 * MIB, np.float32))
        for client in [start_client(code, daemon.address, FILE=str(path)) for _ in range(3)]:
            client.communicate(timeout=60)
            assert client.returncode == -signal.SIGKILL
        eventually(lambda: daemon.metrics()["sessions"] == 0)
        assert daemon.metrics()["uploaded_bytes_total"] > 0
        eventually(lambda: daemon.metrics()['memory_live_bytes{device="cpu"}'] == 0)
        eventually(lambda: daemon.metrics()["cache_bytes"] == 0)


def test_a_client_that_never_reads_holds_up_nobody_and_takes_bounded_memory():
    with DaemonProcess("--lease=0.5") as daemon, td.connect(daemon.address):
        with RawClient(daemon.address) as raw:
            deaf = raw.stream().open(resumable=True)
            deaf.run(call("ones", integers(MIB // 4), result=1))
            reads = [{"read": {"tensor": 1, "raw": True}}] * 100
            for sequence in range(2, 200):  # The replies would take 20 GB.
                batch = {"sequence": sequence, "commands": reads}
                deaf.requests.put(message("SessionRequest", batch=batch).SerializeToString())
            eventually(lambda: not is_busy(daemon.process.pid))
            assert td.ones(5).sum().item() == 5
            assert daemon.peak_bytes() < 400 * MIB
        eventually(lambda: td.stats()["daemon_sessions"] == 1)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_daemon_that_dies_or_freezes_fails_waits_and_later_ops(ending, caplog):
    with DaemonProcess("--lease=0.5") as daemon, td.connect(daemon.address):
        waiting = start_client(f"x = {ENDLESS}; print(); x.item()", daemon.address)
        waiting.stdout.readline()
        x = td.ones(2) + 1
        daemon.process.send_signal(ending)
        try:
            with pytest.raises(td.SessionError, match=r"lost the daemon.*out of reach"):
                while True:
                    x = x + 1
            assert "lost the daemon" in waiting.communicate(timeout=30)[1]
            assert "cannot reach" in caplog.text
        finally:
            with contextlib.suppress(ProcessLookupError):
                daemon.process.send_signal(signal.SIGCONT)
