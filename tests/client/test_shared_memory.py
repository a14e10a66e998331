"""Zero copy between NumPy and a daemon on a Unix socket."""

import gc
import os
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from support.daemon_process import DaemonProcess

import tensord as td
from tensord._transport import wire


@pytest.fixture
def local(tmp_path):
    with (
        DaemonProcess("--memory=256", address=f"unix:{tmp_path}/s") as daemon,
        td.connect(daemon.address) as session,
    ):
        daemon.session = session
        yield daemon


def memory_files(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:tensord")


def test_each_side_sees_the_others_writes_in_program_order(local):
    x = td.zeros(1000, 1000)
    earlier_view, array = x.detach()[::-1].T, x.numpy()
    for step in range(1, 20):
        earlier_view.add_(1)
        assert array[-1, -1] == step
        array[0, 0] = -step
        total = x[0].sum()
        array[0, 0] = step
        assert total.item() == 998 * step


def test_ops_wait_only_on_that_storage_and_only_while_an_array_lives(local):
    x, other = td.zeros(4), td.zeros(4)
    x.add_(1), other.add_(1)
    tail = x.numpy()[2:]

    def waits(tensor):
        before = td.stats()["round_trips"]
        tensor.add_(1)
        return td.stats()["round_trips"] - before

    assert (waits(x), waits(other)) == (1, 0)
    del tail
    assert waits(x) == 0


def test_a_backward_pass_is_ordered_with_arrays_of_grads_and_saved_values(local):
    w, data = td.ones(10**6, requires_grad=True), td.ones(10**6)
    (w * data).sum().backward()
    grad, inputs = w.grad.numpy(), data.numpy()
    (w * data).sum().backward()
    inputs[:] = 5
    assert grad.min() == grad.max() == 2


def test_a_storage_moves_once_and_then_nothing_is_copied(local):
    x = td.arange(12.0).reshape(3, 4)
    whole, part = np.asarray(x), x[1:, ::-2].numpy()
    assert np.shares_memory(whole, part) and part.tolist() == [[7, 5], [11, 9]]
    assert np.asarray(x[1:, ::-2]).tolist() == part.tolist()
    assert memory_files(local.process.pid) == 1 and td.stats()["live_bytes"] == 48


def test_from_numpy_aliases_such_an_array_and_copies_any_other(local):
    array, private = td.zeros(3, 4).numpy(), np.zeros(3)
    td.from_numpy(array[1:, ::-2]).fill_(1)
    td.as_tensor(array.view(np.int32)[0]).add_(0x40000000)
    td.tensor(array).fill_(9)
    td.from_numpy(private).fill_(1)
    assert array.tolist() == [[2, 2, 2, 2], [0, 1, 0, 1], [0, 1, 0, 1]] and not private.any()


def test_an_array_outlives_the_tensor_the_session_and_the_daemon(local):
    array = td.arange(10**6).numpy()
    local.session.close()
    assert local.stop() == 0 and not os.path.exists(local.address[5:] + ".memory")
    array += 1
    assert array[-1] == 10**6 and td.from_numpy(array).sum().item() == array.sum()


def test_shared_memory_is_counted_freed_and_never_pooled(local):
    mapped = memory_files("self")
    x = td.tensor(np.ones(200 << 20, np.uint8))
    assert memory_files(local.process.pid) == 1 and td.stats()["live_bytes"] == 200 << 20
    with pytest.raises(td.OutOfMemoryError):
        td.tensor(np.ones(100 << 20, np.uint8))
    del x
    gc.collect()
    assert td.stats()["daemon_reserved_bytes"] == 0
    assert (memory_files(local.process.pid), memory_files("self")) == (0, mapped)


def test_many_arrays_take_no_descriptors(local):
    before = [len(os.listdir(f"/proc/{pid}/fd")) for pid in ("self", local.process.pid)]
    arrays = [td.full((), i).numpy() for i in range(1500)]
    assert sum(arrays) == 1499 * 750
    assert all(
        len(os.listdir(f"/proc/{pid}/fd")) < count + 5
        for pid, count in zip(("self", local.process.pid), before)
    )


def test_a_storage_whose_mapping_was_dropped_is_shared_again(local):
    w = td.ones(3, requires_grad=True)
    w.sum().backward()
    w.grad.numpy()[0] = 7
    w._slot.tensor._storage = None
    assert w.grad.numpy().tolist() == [7, 1, 1]


def test_the_file_is_sealed_and_a_ticket_works_once(local):
    x = td.ones(4)
    ticket = local.session._client.wait(wire.share(), x._handle).shared.ticket

    def claim(text):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
            channel.settimeout(10)
            channel.connect(local.address[5:] + ".memory")
            channel.send(text)
            return socket.recv_fds(channel, 1, 1)[1]

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
        silent.connect(local.address[5:] + ".memory")
        assert claim(b"/etc/hostname") == claim(b"0" * 32) == []
        (descriptor,) = claim(ticket)
    assert claim(ticket) == []
    with pytest.raises(PermissionError):
        os.ftruncate(descriptor, 0)
    os.close(descriptor)
    assert x.sum().item() == 4


def test_the_daemon_survives_writes_in_the_middle_of_ops(local):
    x, done = td.ones(200_000, dtype=td.int64), threading.Event()
    array = x.numpy()

    def scribble():
        while not done.is_set():
            for value in (0, -1, -(2**63), 2**62, 1):
                array[:] = value

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for op in [lambda: x // x, lambda: x[x], x.sort, x.unique, x.view(td.bool).nonzero] * 5:
            try:
                op()
                td.synchronize()
            except (RuntimeError, IndexError) as error:
                assert not isinstance(error, td.SessionError)
    finally:
        done.set()
        writer.join()
    assert td.ones(3).sum().item() == 3


def test_over_tcp_an_array_is_a_read_only_copy():
    x = td.zeros(3)
    assert not hasattr(x, "__array_interface__")
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0] = 1
