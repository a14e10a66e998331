"""A real daemon for a test or a benchmark. It ends with this process at the latest."""

import http.client
import re
import subprocess
import tempfile
import time
from pathlib import Path


class DaemonProcess:
    def __init__(self, *flags, address="127.0.0.1:0", env=None):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            ["tensord", "--listen", address, "--lifeline", *flags],
            stdin=subprocess.PIPE,
            stderr=self._log,
            env=env,
        )
        deadline = time.monotonic() + 30
        while not (listening := re.search(r'(?:info |")listening on ([^"\s]+)', self.log)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.005)
        self.address = listening[1]

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def metrics(self):
        """Needs --metrics. The names are without their prefix."""
        port = re.search(r"serving metrics on port (\d+)", self.log)[1]
        connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=10)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return {k: float(v) for k, v in re.findall(r"^tensord_(\S+) (\S+)$", text, re.MULTILINE)}

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    def stop(self):
        """Returns the exit status."""
        self.process.stdin.close()
        try:
            return self.process.wait(20)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
