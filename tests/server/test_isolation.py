"""Quotas, limits and cancellation: what one session does is its own affair."""

import threading

import grpc
import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.processes import ENDLESS, eventually, is_busy
from support.raw_client import RawClient, call, integers

import tensord as td

FLOATS_PER_MIB = 1 << 18


def test_one_session_cannot_name_the_tensors_of_another(daemon):
    secret = td.ones(3)
    td.synchronize()
    with RawClient(daemon.address) as raw:
        (reply,) = raw.stream().open().run({"read": {"tensor": secret._handle}})
    assert "unknown handle" in reply.error.message


@pytest.mark.parametrize("count", [5, 1000, 10**6])
def test_memory_that_another_session_freed_shows_nothing_of_it(daemon, count):
    for make in (
        td.empty,
        lambda n: td.empty_like(td.ones(n)),
        lambda n: td.ones(2 * n)[::2].clone().as_strided((n,), (1,)),
    ):
        with td.connect(daemon.address):
            secrets = [td.full((count,), 7.0) for _ in range(20)]
            td.synchronize()
            del secrets
            td.synchronize()
        held = [make(count) for _ in range(20)]
        assert not any((each == 7).any() for each in held)


def test_a_session_past_its_quota_gets_the_figures_and_goes_on():
    with DaemonProcess("--memory=256", "--session_memory=64") as daemon, td.connect(daemon.address):
        kept = td.ones(40 * FLOATS_PER_MIB)
        with pytest.raises(td.OutOfMemoryError, match=rf"{40 << 20} .* {64 << 20} \(--session_m"):
            (kept + 1)[0].item()
        with pytest.raises(td.OutOfMemoryError, match="--session_memory"):
            td.tensor(np.ones(40 * FLOATS_PER_MIB, np.float32))
        with td.connect(daemon.address):
            assert td.ones(60 * FLOATS_PER_MIB).amax().item() == 1
        assert kept.amax().item() == 1


def test_the_daemons_quota_counts_all_sessions():
    with DaemonProcess("--memory=100", "--spill=0") as daemon, td.connect(daemon.address) as first:
        held = td.ones(70 * FLOATS_PER_MIB)
        first.synchronize()
        with td.connect(daemon.address):
            with pytest.raises(td.OutOfMemoryError, match=r"all sessions.*--memory"):
                td.tensor(np.ones(70 * FLOATS_PER_MIB, np.float32))
            del held
            first.synchronize()
            assert td.tensor(np.ones(70 * FLOATS_PER_MIB, np.float32))[-1].item() == 1


def test_a_graph_that_grows_for_ever_meets_the_quota():
    with DaemonProcess("--session_memory=16") as daemon, td.connect(daemon.address):
        x = td.ones(0, requires_grad=True)
        with pytest.raises(td.OutOfMemoryError, match="in graphs"):
            for _ in range(100):
                for _ in range(2000):
                    x = -x
                td.synchronize()
        del x
        assert td.ones(2).sum().item() == 2
        assert td.stats()["overhead_bytes"] < 1 << 20


def test_each_limit_names_its_flag():
    flags = "--max_sessions=2", "--max_handles=50", "--max_program=20"
    with DaemonProcess(*flags) as daemon, td.connect(daemon.address):
        with td.connect(daemon.address), pytest.raises(td.SessionError, match="--max_sessions"):
            td.connect(daemon.address)
        with pytest.raises(td.OutOfMemoryError, match="--max_handles"):
            held = [td.ones(1) for _ in range(60)]
            td.synchronize()
        del held
        with pytest.raises(td.OutOfMemoryError, match="--max_program"):
            td.jit(lambda x: sum(x * i for i in range(30)))(td.ones(1))
        with pytest.raises(RuntimeError, match="64"):
            td.ones((1,) * 65)
        assert td.ones(2).sum().item() == 2


def test_replies_that_are_never_confirmed_are_bounded():
    with DaemonProcess("--max_queued=4") as daemon, RawClient(daemon.address) as raw:
        first = raw.stream().open(resumable=True)
        first.run(call("ones", integers(FLOATS_PER_MIB), result=1))
        for _ in range(8):
            first.run({"read": {"tensor": 1, "raw": True}})
        second = raw.stream().open(resume=first.session)
        with pytest.raises(grpc.RpcError, match="--max_queued"):
            next(second.responses)


def test_cancelling_stops_the_work_and_spares_finished_tensors():
    with DaemonProcess() as daemon, td.connect(daemon.address):
        done, target = td.ones(3), td.zeros(())
        td.synchronize()
        endless = eval(ENDLESS)
        target += endless
        eventually(lambda: is_busy(daemon.process.pid))
        td.cancel()
        eventually(lambda: not is_busy(daemon.process.pid))
        for lost in (endless, target, endless + 1):
            with pytest.raises(RuntimeError, match="cancelled"):
                lost.item()
        assert (done + 1).tolist() == [2, 2, 2] and target.fill_(5).item() == 5


def test_another_thread_can_cancel_a_wait(session):
    endless = eval(ENDLESS)
    td.stats()  # The work has now arrived.
    timer = threading.Timer(0.2, session.cancel)
    timer.start()
    with pytest.raises(RuntimeError, match="cancelled"):
        endless.item()
    timer.join()
    assert td.ones(2).sum().item() == 2


def test_endless_work_of_many_sessions_starves_no_other():
    with DaemonProcess() as daemon:
        hogs = [(td.connect(daemon.address), eval(ENDLESS), td.stats()) for _ in range(4)]
        with td.connect(daemon.address):
            x = td.ones(300, 300)
            for _ in range(20):
                assert (x @ x).amax().item() == 300
        for session, *_ in hogs:
            session.close()
        eventually(lambda: not is_busy(daemon.process.pid))
