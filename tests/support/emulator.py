"""Daemons whose emulated GPUs are told how to behave. docs/cuda.md lists the settings."""

import collections
import contextlib
import os
import re
import subprocess

import tensord as td
from support.daemon_process import DaemonProcess


def environment(settings):
    return os.environ | {f"TENSORD_EMULATE_{name}": str(value) for name, value in settings.items()}


def emulated(*flags, **settings):
    return DaemonProcess(*flags, env=environment(settings))


def run_daemon(*flags, **settings):
    command = ["tensord", "--listen=127.0.0.1:0", "--lifeline", *flags]
    return subprocess.run(
        command, input="", capture_output=True, text=True, env=environment(settings)
    )


class Traffic:
    """The launches in the log of a daemon that has TRACE set."""

    def __init__(self, log=""):
        self.read(log)

    def read(self, log):
        self._lines = re.findall(r"ran (?:tensord_)?(\w+), (\d+) bytes", log)
        self.kernels = collections.Counter(name for name, _ in self._lines)
        self.launches, self.bytes = len(self._lines), sum(int(n) for _, n in self._lines)

    def __repr__(self):
        return ", ".join(map(" ".join, self._lines))


@contextlib.contextmanager
def traffic_of(daemon):
    td.synchronize()
    start, traffic = len(daemon.log), Traffic()
    yield traffic
    td.synchronize()
    traffic.read(daemon.log[start:])
