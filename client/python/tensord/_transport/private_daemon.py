"""A daemon for one process, for when no address is given."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import tempfile

from tensord._base.errors import SessionError

STOP_SECONDS = 5


def _find_program() -> str | None:
    """A virtual environment's scripts need not be on PATH."""
    package = importlib.util.find_spec("tensord_server")
    if package is None or package.origin is None:
        return shutil.which("tensord")
    return os.path.join(os.path.dirname(package.origin), "bin", "tensord")


class PrivateDaemon:
    """Listens in a folder that only this user can enter, and ends when this process does."""

    def __init__(self) -> None:
        program = _find_program()
        if program is None:
            raise SessionError(
                "there is no daemon to use: call tensord.connect(address), set TENSORD_ADDRESS, "
                "or install tensord-server to have one started"
            )
        self._folder = tempfile.mkdtemp(prefix="tensord-")
        self.address = "unix:" + os.path.join(self._folder, "socket")
        # In a process group of its own, it is spared the Ctrl-C that only interrupts a wait.
        self._process = subprocess.Popen(
            [program, "--listen", self.address, "--lifeline", "--cache=0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stderr is not None
        log = b""
        with self._process.stderr as lines:
            for line in lines:
                if b" info listening on " in line:
                    return
                log += line
        self.stop()
        raise SessionError(f"{program} did not start:\n{log.decode(errors='replace')}")

    def close_lifeline(self) -> None:
        """Closes this process's end of the pipe whose closing stops the daemon."""
        assert self._process.stdin is not None
        self._process.stdin.close()

    def outlive_exec(self) -> None:
        """Leaves the daemon to the program that this process is about to become."""
        janitor = subprocess.Popen(
            ["sh", "-c", 'read -r line; rm -rf -- "$0"', self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for process in (self._process, janitor):
            assert process.stdin is not None
            os.set_inheritable(os.dup(process.stdin.fileno()), True)

    def stop(self) -> None:
        self.close_lifeline()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
