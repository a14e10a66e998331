"""A real daemon for a test or a benchmark. It ends with this process at the latest."""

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
        while " info listening on " not in self.log:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.01)
        self.address = self.log.partition(" info listening on ")[2].split()[0]

    @property
    def log(self):
        return Path(self._log.name).read_text()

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
