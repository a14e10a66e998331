"""Clients and daemons as processes."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENDLESS = "td.ones(1).expand(2**50).sum()"


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(*command, address="", **variables):
    return subprocess.Popen(
        command,
        env={**os.environ, "TENSORD_ADDRESS": address, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def start_client(code, address="", python=sys.executable, **variables):
    code = "import tensord as td\n" + textwrap.dedent(code)
    return start(python, "-uc", code, address=address, **variables)


def start_cpp_client(steps, address, **variables):
    return start(ROOT / "bazel-bin/tests/support/counter", str(steps), address=address, **variables)


def output_of(client):
    try:
        out, err = client.communicate(timeout=60)
    finally:
        client.kill()
    assert (client.returncode, err) == (0, "")
    return out


def run(*command, address="", env=None, **options):
    """Returns the output of a command that must succeed."""
    env = env or {**os.environ, "TENSORD_ADDRESS": address}
    result = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def refusal(*flags):
    result = subprocess.run(["tensord", *flags], capture_output=True, text=True, timeout=30)
    assert result.returncode > 0
    return result.stderr


def proc_stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def resident_bytes(pid):
    return int(proc_stat(pid)[21]) * os.sysconf("SC_PAGESIZE")


def is_busy(pid):
    before = sum(map(int, proc_stat(pid)[11:13]))
    time.sleep(0.3)
    return sum(map(int, proc_stat(pid)[11:13])) - before > 3


def is_gone(pid):
    try:
        return proc_stat(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True
