"""Both clients behind a real nginx, and on a slow link."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.daemon_process import DaemonProcess
from support.processes import ROOT, eventually, output_of, start_client, start_cpp_client

import tensord as td

MANUAL = (ROOT / "docs/deployment.md").read_text()
COUNTER = """
    import numpy as np
    large, count = td.tensor(np.zeros(1 << 20, np.float32)), td.zeros(())
    for _ in range(200):
        count += td.tensor(np.ones(1 << 16, np.float32)).mean()
    print((large + count).numpy().min())
"""


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(folder, upstream, **settings):
    """With the manual's configuration, but for `settings`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    settings |= {"listen": f"127.0.0.1:{port}", "grpc_pass": f"grpc://{upstream}"}
    for name, value in settings.items():
        server, count = re.subn(rf"\b{name} [^;]*;", f"{name} {value};", server)
        assert count == 1
    server = re.sub(r"\w*ssl_\w+ [^;]*;", "", server)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/log; events {{}}"
    main += " user root;" * (os.geteuid() == 0)
    (folder / "conf").write_text(f"{main} http {{ access_log off; {paths}\n{server} }}")
    program = next(Path(os.environ["TENSORD_DEPLOY_PREFIX"]).glob("sbin/nginx"))
    with subprocess.Popen([program, "-e", folder / "log", "-c", folder / "conf"]) as process:
        try:
            eventually(lambda: process.poll() is not None or accepts(port))
            assert process.poll() is None
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def test_both_clients_work_through_nginx_as_the_manual_sets_it_up(tmp_path):
    with DaemonProcess("--cache=0") as daemon, nginx(tmp_path, daemon.address) as address:
        clients = start_client(COUNTER, address), start_cpp_client(200, address)
        assert [output_of(each) for each in clients] == ["200.0\n", "200 200\n"]


def test_behind_a_proxy_that_refuses_the_stream_both_stop_with_the_cause(tmp_path):
    with (
        DaemonProcess() as daemon,
        nginx(tmp_path, daemon.address, client_max_body_size="100k") as address,
    ):
        for client in (start_client(COUNTER, address), start_cpp_client(200, address)):
            try:
                error = client.communicate(timeout=60)[1]
            finally:
                client.kill()
            assert client.returncode == 1 and re.search("413|RST_STREAM|proxy", error), error


def test_a_proxy_that_cuts_idle_streams_goes_unnoticed(daemon, tmp_path):
    code = "import time; x = td.ones(3); x.sum().item(); time.sleep(1); print(x.sum().item())"
    with nginx(tmp_path, daemon.address, grpc_read_timeout="200ms") as address:
        assert output_of(start_client(code, address)) == "3.0\n"


@pytest.mark.parametrize("mib", [1.5, pytest.param(8, marks=pytest.mark.full)])
def test_a_transfer_at_2_mbit_is_not_cut_by_pings(mib):
    """With this lease the daemon pings every two seconds. The proxy serves only one connection."""
    values = np.random.default_rng(0).integers(256, size=int(mib * 2**20), dtype=np.uint8)
    with DaemonProcess("--lease=12") as daemon:
        command = sys.executable, ROOT / "tests/bench/delay.py", daemon.address, "0.01", "2e6"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as link, td.connect(link.stdout.readline().strip()):
            np.testing.assert_array_equal(td.tensor(values).numpy(), values)
