"""Metrics, logs, health and draining."""

import json
import re
import subprocess

import grpc
import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.processes import ENDLESS, ROOT, eventually, refusal
from support.raw_client import RawClient

import tensord as td

MANUAL = (ROOT / "docs/daemon.md").read_text()


def test_the_metrics_follow_what_happens_and_are_in_the_manual():
    with DaemonProcess("--metrics=127.0.0.1:0") as daemon, td.connect(daemon.address):
        td.publish("w", td.tensor(np.ones(10**6)))
        with pytest.raises(RuntimeError):
            td.ones(2) + td.ones(3)
        td.lookup("w").numpy()
        metrics = daemon.metrics()
    counts = "healthy", "sessions", "residents", "failed_commands_total"
    sizes = "resident_bytes", "uploaded_bytes_total", "downloaded_bytes_total", "cache_bytes"
    assert [metrics[name] for name in counts + sizes] == [1] * 4 + [8e6] * 4
    assert all(f"`{name.partition('{')[0]}`" in MANUAL for name in metrics)


def test_the_manual_has_every_flag_and_the_daemon_has_the_clients_version():
    usage = subprocess.run(["tensord", "--help"], capture_output=True, text=True).stdout
    flags = re.findall(r"^ +--(\w+) \(", usage, re.MULTILINE)
    assert len(flags) > 20 and [f for f in flags if not re.search(f"`--(no)?{f}`", MANUAL)] == []
    assert subprocess.check_output(["tensord", "--version"], text=True).split()[1] == td.__version__


@pytest.mark.parametrize("as_json", [False, True])
def test_what_a_client_says_cannot_forge_a_line_of_the_log(tmp_path, as_json):
    name = 'x"}\n2030-01-01 error forged \x1b[2J'
    with DaemonProcess(f"--data_dir={tmp_path}") as daemon, td.connect(daemon.address):
        td.publish(name, td.ones(1))
    next(tmp_path.glob("*.safetensors")).unlink()
    with DaemonProcess(f"--data_dir={tmp_path}", "--verbose", f"--log_json={as_json}") as daemon:
        with td.connect(daemon.address) as session:
            td.synchronize()
        log = daemon.log
    assert (
        "forged" in log
        and "\n2030" not in log
        and "\x1b" not in log
        and session._client.id not in log
    )
    if as_json:
        records = [json.loads(line) for line in log.splitlines()]
        assert any(name in record["message"] and record["level"] == "error" for record in records)
        assert any(record.get("session") == session._client.id[-8:] for record in records)


def test_sigterm_lets_open_sessions_finish_and_takes_no_new_ones():
    with DaemonProcess("--drain=60", "--health=127.0.0.1:0") as daemon:
        port = re.search(r"answering probes on (\S+)", daemon.log)[1]
        subprocess.run(["tensord", f"--probe={port}"], check=True)
        with RawClient(port) as raw, pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            raw.unary("ListOps")
        with td.connect(daemon.address):
            daemon.process.terminate()
            eventually(lambda: "draining 1 sessions" in daemon.log)
            assert all("stopping" in refusal(f"--probe={each}") for each in (port, daemon.address))
            with pytest.raises(td.SessionError, match="no new sessions"):
                td.connect(daemon.address)
            assert td.ones(2).sum().item() == 2
        assert daemon.process.wait(10) == 0
        assert "cannot use the daemon" in refusal(f"--probe={port}")


def test_a_drain_ends_on_time_in_the_middle_of_work():
    with DaemonProcess("--drain=0.2") as daemon, td.connect(daemon.address):
        endless = eval(ENDLESS)
        daemon.process.terminate()
        with pytest.raises(td.SessionError, match="the daemon is stopping"):
            endless.item()
        assert daemon.process.wait(10) == 0
