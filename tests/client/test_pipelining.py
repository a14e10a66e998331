"""The client waits only for values, and errors that come late still point to their cause."""

import gc
import inspect
import math
import threading
import time

import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.processes import eventually

import tensord as td
from tensord._core import dispatch
from tensord._transport import sessions


def round_trips(action):
    before = td.stats()["round_trips"]
    action()
    return td.stats()["round_trips"] - before


def test_a_steady_training_loop_makes_no_round_trips():
    x, y = td.randn(640, 8), td.randint(3, (640,))
    w = td.zeros(8, 3, requires_grad=True)

    def steps(first, last):
        for i in range(first, last):
            fresh = td.tensor(np.full((32, 8), i / 100, np.float32))
            logits = (x[32 * i : 32 * i + 32] + fresh + x[i] * td.rand(8)) @ w
            td.nn.functional.cross_entropy(logits, y[32 * i : 32 * i + 32]).backward()
            with td.no_grad():
                w.sub_(w.grad * (0.1 / (i + 1)))
            w.grad = None

    steps(0, 2)
    assert round_trips(lambda: steps(2, 20)) == 0
    assert w.abs().sum().item() > 0


def test_a_long_chain_makes_one_round_trip_and_few_launches():
    x = td.zeros(16) + 0
    launches = td.stats()["kernel_launches"]

    def chain():
        nonlocal x
        for _ in range(50_000):
            x = x + 1
        assert x.tolist() == [50_000] * 16

    assert round_trips(chain) == 1
    assert td.stats()["kernel_launches"] < launches + 50_000 / 20


def test_an_in_place_op_is_one_launch_and_a_view_is_none():
    x = td.zeros(4, 4)
    launches = td.stats()["kernel_launches"]
    x.T[1:].add_(1)
    assert td.stats()["kernel_launches"] == launches + 1


def test_dropped_tensors_are_released_at_once():
    gc.disable()
    try:
        x = td.zeros(1000)
        view = x[10:]
        x.add_(1).add_(1).contiguous()
        del x
        assert (td.stats()["live_bytes"], td.stats()["live_handles"]) == (4000, 1)
        del view
        assert (td.stats()["live_bytes"], td.stats()["live_handles"]) == (0, 0)
    finally:
        gc.enable()


def test_commands_leave_without_a_wait():
    with (
        DaemonProcess() as daemon,
        td.connect(daemon.address) as observer,
        td.connect(daemon.address),
    ):
        td.zeros(250)
        time.sleep(0.5)  # Long enough for the sender to fall asleep.
        x = td.zeros(250)
        eventually(lambda: observer.stats()["daemon_live_bytes"] == 1000)
        time.sleep(0.5)
        del x
        eventually(lambda: observer.stats()["daemon_live_bytes"] == 0)


def test_a_description_does_not_wait_for_the_device(daemon):
    with td.connect(daemon.address):
        endless = td.ones(1).expand(2**50).sum()
        assert (endless * td.ones(2, 3)).shape == (2, 3)


def test_a_late_error_names_its_op_and_line_at_the_next_wait():
    x, unrelated = td.arange(4.0), td.ones(())
    line = inspect.currentframe().f_lineno + 1
    bad = x.gather(0, td.tensor([1, 7]))
    derived = bad * 2
    with pytest.raises(
        IndexError, match=rf"gather: index 7 .* size 4 .*test_pipelining.py:{line}\)"
    ):
        unrelated.item()
    assert unrelated.item() == 1
    for poisoned in (bad, derived, derived.sum(), x[:2] + bad):
        with pytest.raises(IndexError, match="index 7"):
            poisoned.tolist()
    assert x.tolist() == [0, 1, 2, 3]
    assert derived.fill_(3).tolist() == [3, 3]


def test_the_first_of_several_late_errors_is_raised():
    zero = td.tensor([0])
    zero // zero
    td.ones(1).gather(0, zero - 1)
    with pytest.raises(RuntimeError, match="division by zero"):
        td.synchronize()


def test_a_refusal_that_comes_late_spoils_only_what_depends_on_it():
    a = td.ones(2, requires_grad=True)
    loss, total = a.exp().sum(), td.zeros(2)
    total += td.autograd.grad(loss, a)[0]
    total += td.autograd.grad(loss, a)[0]
    with pytest.raises(RuntimeError, match="second time"):
        td.synchronize()
    assert total.tolist() == pytest.approx([math.e] * 2)
    assert a.tolist() == [1, 1]


def test_out_of_memory_spares_the_session():
    with DaemonProcess("--memory=64") as daemon, td.connect(daemon.address):
        with pytest.raises(td.OutOfMemoryError, match="cannot allocate 400000000 bytes"):
            td.zeros(10**8)
        kept = td.ones(10**7)
        doomed = kept + 1
        with pytest.raises(td.OutOfMemoryError, match="add: out of memory"):
            doomed.sum().item()
        with pytest.raises(td.OutOfMemoryError):
            td.tensor(np.zeros(10**7, np.float32))
        assert kept.add_(1).max().item() == 2
        del kept
        assert td.ones(12 * 10**6).min().item() == 1


def test_views_are_checked_against_their_own_storage():
    td.zeros(9)[:3].as_strided((3,), (4,))
    for view in (td.zeros(8)[:3], td.zeros(9)[1:4]):
        with pytest.raises(RuntimeError, match="outside its storage"):
            view.as_strided((3,), (4,))


def test_the_signature_cache_is_bounded(session, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_SIGNATURES", 20)
    old = td.ones(1)
    assert [(td.ones(n) + old).sum().item() for n in range(60)] == list(range(0, 120, 2))
    assert len(session._client.plans) <= 20


def test_threads_share_a_session_and_keep_their_own_grad_mode():
    total, weight, failures = td.zeros(()), td.ones(3, requires_grad=True), []

    def work(index):
        try:
            with td.set_grad_enabled(index % 2 == 0):
                for step in range(300):
                    y = (weight * index).sum()
                    total.add_(1)
                    assert y.requires_grad == (index % 2 == 0)
                    assert step % 10 or y.item() == 3 * index
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=(i,)) for i in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (failures, total.item()) == ([], 2400)


def test_many_inline_uploads_keep_within_the_message_limit():
    total = td.zeros(250_000)
    for i in range(60):
        total += td.tensor(np.full(250_000, i, np.float32))
    assert total.min().item() == sum(range(60))


def test_a_command_too_large_for_a_batch_is_refused():
    with pytest.raises(ValueError, match="bytes"):
        td.stack([td.ones(())] * 400_000)
    with pytest.raises(ValueError, match="the limit is"):
        sessions.current().pipeline.submit(bytes(4 << 20))
    assert td.ones(3).sum().item() == 3
