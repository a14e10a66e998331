"""tensorctl's output and exit status."""

import json
import os
import socket
import subprocess

import numpy as np
import pytest
import safetensors.numpy
from support.credentials import ANN, BOB, certify, tls
from support.daemon_process import DaemonProcess
from support.processes import ENDLESS, eventually, is_busy, start_client
from support.proxy import Proxy

import tensord as td
from tensord import _ctl


@pytest.fixture
def ctl(capsys):
    def run(*arguments, status=0):
        assert _ctl.main([*map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return run


@pytest.fixture
def team(secrets, monkeypatch):
    with DaemonProcess(*tls(secrets), f"--tokens={secrets}/tokens", "--admins=ann") as daemon:
        monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
        monkeypatch.setenv("TENSORD_CA", str(secrets / "tls.crt"))
        monkeypatch.setenv("TENSORD_TOKEN", BOB)
        yield daemon


def test_status_describes_the_daemon_until_it_drains(team, ctl):
    with td.connect():
        x = td.ones(1000)
        td.synchronize()
        status = ctl("--json", "status")
        assert (status["healthy"], status["user"], status["live_bytes"]) == (True, "bob", x.nbytes)
        assert status["version"] == td.__version__ and "serving" in ctl("status")
        team.process.terminate()
        eventually(lambda: "draining" in team.log)
        assert "stopping" in ctl("status", status=1)


def test_top_shows_sessions_and_kill_ends_one(team, ctl):
    code = f"x = td.ones(10**6); y = {ENDLESS}; td.stats(); print(); y.item()"
    hog = start_client(code, team.address)
    busy = start_client(
        "print(td.stats())\nwhile True: td.ones(1).item()", team.address, TENSORD_TOKEN=ANN
    )
    try:
        hog.stdout.readline(), busy.stdout.readline()
        bobs, anns = ctl("top", "--json", "--interval=0.5", "--token", ANN)["sessions"]
        assert (bobs["user"], bobs["ops_per_second"]) == ("bob", 0) and bobs["live_bytes"] > 4e6
        assert anns["user"] == "ann" and anns["ops_per_second"] > 1
        seen = ctl("top", "--interval=0.01", "-n", 2)
        assert seen.count(bobs["session"]) == 2 and anns["session"] not in seen
        assert "no session" in ctl("kill", anns["session"], status=5)
        for each in (bobs, anns):
            ctl("--token", ANN, "kill", each["session"])
        assert "killed by 'ann'" in hog.communicate(timeout=30)[1]
        eventually(lambda: not is_busy(team.process.pid))
    finally:
        for client in (hog, busy):
            client.kill()
            client.communicate()


def test_files_become_resident_tensors_and_come_back(team, ctl, tmp_path):
    weights = {"a": np.arange(10**6, dtype=np.float32), "b": np.eye(2, dtype=np.int8)}
    safetensors.numpy.save_file(weights, tmp_path / "in.safetensors")
    np.save(tmp_path / "in.npy", weights["b"])
    ctl("put", "model", tmp_path / "in.safetensors", "--public")
    ctl("put", "\x1b[2J", tmp_path / "in.npy")
    assert "\x1b" not in ctl("ls")
    assert {e["name"]: e["nbytes"] for e in ctl("ls", "--json")}["model"] == 4000004
    ctl("get", "model", tmp_path / "out.npz")
    np.testing.assert_equal(dict(np.load(tmp_path / "out.npz")), weights)
    ctl("get", "\x1b[2J", tmp_path / "out.npy")
    np.testing.assert_equal(np.load(tmp_path / "out.npy"), weights["b"])

    ctl("rm", "model")
    assert "model" in ctl("get", "model", tmp_path / "x.npz", "--json", status=5)["error"]
    assert "absent.npy" in ctl("put", "x", tmp_path / "absent.npy", status=5)
    assert "not a safetensors" in ctl("put", "x", tmp_path / "tokens", status=1)


def test_only_an_administrator_lists_and_removes_the_residents_of_others(team, ctl):
    for token, name in ((ANN, "anns"), (BOB, "bobs")):
        with td.connect(token=token):
            td.publish(name, td.ones(1))
    assert [each["name"] for each in ctl("ls", "--json")] == ["bobs"]
    assert "another user" in ctl("rm", "anns", status=4)
    assert [each["name"] for each in ctl("ls", "--json", "--token", ANN)] == ["anns", "bobs"]
    ctl("rm", "bobs", "--token", ANN)
    assert ctl("ls", "--json") == []


def test_top_shows_who_holds_what_even_when_all_sessions_are_taken(secrets, ctl):
    flags = f"--tokens={secrets}/tokens", "--max_sessions=1", "--lease=0.1"
    with (
        DaemonProcess(*flags) as daemon,
        Proxy(daemon.address) as proxy,
        td.connect(proxy.address, token=ANN),
    ):

        def top(token):
            return ctl(
                "top", "--json", "--interval=0.01", "--address", daemon.address, "--token", token
            )

        x = td.ones(10**6)
        td.synchronize()
        (own,), seen = top(ANN)["sessions"], top(BOB)
        assert (own["host"], own["process"]) == (socket.gethostname(), os.getpid())
        assert (own["state"], own["device_bytes"]) == ("idle", {"cpu": x.nbytes}) and own["program"]
        totals = [(each["user"], each["device_bytes"]) for each in seen["users"]]
        assert seen["sessions"] == [] and totals == [("ann", {"cpu": x.nbytes})]
        with proxy.outage():
            eventually(lambda: top(ANN)["sessions"][0]["state"] == "asleep")
            (own,) = top(ANN)["sessions"]
            assert (own["device_bytes"], own["spilled_bytes"]) == ({"cpu": 0}, x.nbytes)


def test_doctor_passes_a_good_setup(team, ctl):
    report = ctl("doctor", "--json")
    names = "address tls token versions driver latency bandwidth pytorch".split()
    assert report["ok"] and [each["check"] for each in report["checks"]] == names


def test_doctor_names_the_first_thing_that_is_wrong(team, daemon, ctl, secrets):
    stranger = certify(secrets, "stranger")["cert"]
    with (
        socket.socket() as closed,
        DaemonProcess(*tls(secrets), f"--tls_client_ca={stranger}") as mutual,
    ):
        closed.bind(("127.0.0.1", 0))
        absent = f"--address=127.0.0.1:{closed.getsockname()[1]}"
        for option, check, words, status in [
            (absent, "address", "refused", 3),
            ("--address=nonsense", "address", "HOST:PORT", 2),
            (f"--address={daemon.address}", "tls", "does not use TLS", 3),
            ("--ca=", "tls", "uses TLS", 3),
            (f"--ca={stranger}", "tls", "certificate is refused", 3),
            ("--token=wrong", "token", "does not know", 4),
            (f"--address={mutual.address}", "token", "--cert", 4),
        ]:
            checks = ctl("doctor", "--json", option, status=status)["checks"]
            (failed,) = [each for each in checks if each["result"] == "failed"]
            assert failed["check"] == check and words in failed["detail"]
        ctl("ls", absent, status=3)
        ctl("ls", "--token=wrong", status=4)


def test_bad_usage_exits_with_2():
    assert subprocess.run(["tensorctl", "frobnicate"], capture_output=True).returncode == 2
