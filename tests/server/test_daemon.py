"""The life of the daemon and of its clients, as processes."""

import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support.daemon_process import DaemonProcess
from support.processes import (
    ENDLESS,
    eventually,
    is_gone,
    output_of,
    refusal,
    resident_bytes,
    start_client,
)

import tensord as td
from tensord._transport import pipeline


def test_the_log_says_why_there_is_no_gpu(daemon):
    assert td.cuda.is_available() or "not using CUDA: " in daemon.log


def test_a_busy_port_is_an_error(daemon):
    assert "already in use" in refusal("--listen", daemon.address)


def test_a_socket_file_is_private_and_not_taken_over(tmp_path):
    path = tmp_path / "socket"
    with DaemonProcess(address=f"unix:{path}") as first:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        assert "already in use" in refusal("--listen", first.address)
        with td.connect(first.address):
            assert td.ones(2).sum().item() == 2
        first.process.kill()
    with DaemonProcess(address=f"unix:{path}") as second:
        assert second.stop() == 0


def test_bad_addresses_are_explained(tmp_path):
    (tmp_path / "file").write_text("precious")
    assert "not a socket" in refusal(f"--listen=unix:{tmp_path}/file")
    assert "does not exist" in refusal(f"--listen=unix:{tmp_path}/no/socket")
    assert "HOST:PORT" in refusal("--listen=7460")
    assert "--insecure" in refusal("--listen=0.0.0.0:0")
    assert "unexpected argument" in refusal("127.0.0.1:0")


def test_an_absent_or_silent_daemon_is_an_error(monkeypatch):
    monkeypatch.setattr(pipeline, "OPEN_SECONDS", 1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(td.SessionError, match=f"cannot connect to tensord at {address}"):
            td.connect(address)
        port.listen()
        with pytest.raises(td.SessionError, match="answered as tensord"):
            td.connect(address)


def test_idle_memory_goes_back_to_the_system():
    with DaemonProcess() as daemon, td.connect(daemon.address):
        start = resident_bytes(daemon.process.pid)
        tensors = [td.ones(2**25)] + [td.ones(2**14) for _ in range(2000)]
        td.synchronize()
        assert resident_bytes(daemon.process.pid) > start + 200e6
        del tensors
        assert td.stats()["daemon_reserved_bytes"] > 200e6
        eventually(lambda: resident_bytes(daemon.process.pid) < start + 40e6)


def test_ctrl_c_interrupts_a_wait_and_spares_the_session():
    client = start_client(f"""
        import os, signal, threading
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        slow = td.ones(1).expand(3 * 10**10).amax()
        threading.Timer(0.2, os.killpg, (0, signal.SIGINT)).start()
        try:
            slow.item()
        except KeyboardInterrupt:
            print("interrupted")
        print((slow + 1).item())
        endless = {ENDLESS}
    """)
    assert output_of(client) == "interrupted\n2.0\n"


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_private_daemon_ends_with_its_parent(ending):
    client = start_client(
        "print(td.connect()._client.private_daemon._process.pid, td.ones(3).sum().item()); input()"
    )
    pid, total = client.stdout.readline().split()
    assert total == "3.0"
    if ending == "kill":
        client.kill()
    client.communicate("\n", timeout=30)
    eventually(lambda: is_gone(pid))


def test_a_forked_child_gets_an_error_and_spares_its_parent(daemon):
    code = """
        import os, warnings
        warnings.simplefilter("ignore")
        x = td.ones(2)
        if os.fork() == 0:
            try:
                x.tolist()
            except td.SessionError as error:
                print("fork" in str(error))
            os._exit(0)
        os.wait()
        print(x.tolist())
    """
    assert start_client(code, daemon.address).communicate(timeout=60)[0] == "True\n[1.0, 1.0]\n"


def test_the_client_works_with_its_oldest_dependencies(daemon):
    code = """
        import numpy as np
        x = td.tensor(np.ones((600, 600)), requires_grad=True)
        (x * x).sum().backward()
        print(np.asarray(x.grad).sum(), x.grad[0, :2])
    """
    python = Path(os.environ["TENSORD_OLDEST_PREFIX"], "bin/python")
    expected = "720000.0 tensor([2., 2.], dtype=tensord.float64)\n"
    assert output_of(start_client(code, daemon.address, python)) == expected


TRANSFER = """
import sys, numpy as np, tensord as td
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
td.connect(sys.argv[1])
before = peak()
x = td.tensor(np.broadcast_to(np.arange(1024, dtype=">i4"), (400 * 256, 1024)))
td.save(x, sys.argv[2])
del x
x = td.load(sys.argv[2]).T.add_(1)
print(peak() - before)
del x
assert td.full((400 << 18,), 3.0).numpy()[::1024].min() == 3
print(peak() - before - 400)
"""


@pytest.mark.parametrize("address", ["127.0.0.1:0", "unix:{}/s"])
def test_a_transfer_needs_little_memory_beyond_the_tensor(address, tmp_path):
    with DaemonProcess(address=address.format(tmp_path)) as daemon:
        command = [sys.executable, "-c", TRANSFER, daemon.address, tmp_path / "x.npy"]
        extra = [int(line) for line in subprocess.check_output(command, text=True).split()]
        assert max(*extra, (daemon.peak_bytes() >> 20) - 400) < 128


@pytest.mark.parametrize("line", ["{}\r\n", "  {} \n", "{}  # models\n", "\ufeff{}"])
def test_a_flag_file_as_people_save_it_names_the_same_folder(tmp_path, line):
    (tmp_path / "flags").write_text(line.format(f"--data_dir={tmp_path}/data"))
    with DaemonProcess(f"--flagfile={tmp_path}/flags"):
        assert {path.name for path in tmp_path.iterdir()} == {"flags", "data"}
