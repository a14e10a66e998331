"""Checks the way to a daemon one step at a time, and stops at the first that fails."""

from __future__ import annotations

import socket
import ssl
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import tensord as td
from tensord._base import native_core, release
from tensord._ctl.inspection import TIMEOUT_SECONDS, call
from tensord._ctl.report import Exit, Failure, Report, size, table
from tensord._ctl.resident import session_on
from tensord._transport import wire
from tensord._transport.channel import Channel

SAMPLE_BYTES = 16 << 20
ROUND_TRIPS = 21
WARNING_DAYS = 30
CHECKS = ("address", "tls", "token", "versions", "driver", "latency", "bandwidth", "pytorch")


class Advice(str):
    """A finding that is worth a look, and stops nothing."""


class Examination:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._target = channel.address.removeprefix("tls://")
        self._daemon: Any = None

    def _dial(self) -> socket.socket:
        if self._target.startswith("unix:"):
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(self._target.removeprefix("unix:").removeprefix("//"))
            return connection
        host, port = self._host_and_port()
        return socket.create_connection((host, int(port)), TIMEOUT_SECONDS)

    def _host_and_port(self) -> tuple[str, str]:
        host, _, port = self._target.rpartition(":")
        return host.strip("[]"), port

    def _handshake(self, context: ssl.SSLContext) -> dict[str, Any]:
        context.set_alpn_protocols(["h2"])
        host = "localhost" if self._target.startswith("unix:") else self._host_and_port()[0]
        with self._dial() as plain, context.wrap_socket(plain, server_hostname=host) as secured:
            return secured.getpeercert() or {}

    def _speaks_tls(self) -> bool:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            self._handshake(context)
        except OSError:
            return False
        return True

    def address(self) -> str:
        try:
            self._dial().close()
        except (ValueError, OverflowError):
            raise Failure(Exit.USAGE, f"{self._target} is not HOST:PORT or unix:PATH") from None
        except OSError as error:
            hint = "is the daemon running, with a --listen that this machine can reach?"
            raise Failure(Exit.UNREACHABLE, f"{self._target}: {error}; {hint}") from None
        return f"{self._target} takes connections"

    def tls(self) -> str:
        if self._speaks_tls() != self._channel.is_encrypted:
            raise Failure(
                Exit.UNREACHABLE,
                "the daemon does not use TLS; leave out --ca, $TENSORD_CA and tls://"
                if self._channel.is_encrypted
                else "the daemon uses TLS; give its authority in --ca or $TENSORD_CA",
            )
        if not self._channel.is_encrypted:
            return "off"
        authority = self._channel.authority
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if authority:
            context.load_verify_locations(cadata=authority.decode(errors="ignore"))
        else:
            context.load_default_certs()
        try:
            expiry = self._handshake(context)["notAfter"]
        except ssl.SSLCertVerificationError as error:
            cause = f"the daemon's certificate is refused: {error.verify_message}"
            raise Failure(Exit.UNREACHABLE, cause) from None
        is_soon = ssl.cert_time_to_seconds(expiry) < time.time() + WARNING_DAYS * 86400
        return (Advice if is_soon else str)(f"the certificate is good until {expiry}")

    def token(self) -> str:
        try:
            self._daemon = call(self._channel, "Inspect")
        except Failure as failure:
            if failure.code == Exit.UNREACHABLE and self._channel.is_encrypted:
                cause = "the daemon hung up; if it has --tls_client_ca, give --cert and --key"
                raise Failure(Exit.DENIED, cause) from None
            raise
        return f"you are '{self._daemon.user}'" if self._daemon.user else "none is needed"

    def versions(self) -> str:
        theirs = self._daemon.release
        if not self._daemon.min_version <= wire.PROTOCOL_VERSION <= self._daemon.max_version:
            raise Failure(Exit.FAILED, f"no protocol version in common; {release.advice(theirs)}")
        if theirs != release.RELEASE:
            return Advice(f"{release.advice(theirs)} to use all features")
        return f"client and daemon are both {theirs}"

    def driver(self) -> str:
        if self._daemon.problem:
            raise Failure(Exit.FAILED, self._daemon.problem)
        gpus = [f"{device.name} is {device.description}" for device in self._daemon.devices[1:]]
        return (str if gpus else Advice)("; ".join([*self._daemon.cuda, *gpus]))

    def latency(self) -> str:
        times = []
        for _ in range(ROUND_TRIPS):
            start = time.perf_counter()
            call(self._channel, "ListDevices")
            times.append(time.perf_counter() - start)
        return f"{statistics.median(times) * 1e3:.2f} ms a round trip"

    def bandwidth(self) -> str:
        sample = np.frombuffer(np.random.default_rng().bytes(SAMPLE_BYTES), np.uint8)
        with session_on(self._channel):
            start = time.perf_counter()
            tensor = td.tensor(sample)
            middle = time.perf_counter()
            returned = tensor.clone().numpy()
            up, down = middle - start, time.perf_counter() - middle
            if not np.array_equal(returned, sample):
                raise Failure(Exit.FAILED, "the data came back changed")
        return f"{size(SAMPLE_BYTES / up)}/s up, {size(SAMPLE_BYTES / down)}/s down"

    def pytorch(self) -> str:
        if (folder := native_core.torch_folder()) is None:
            return "not installed here"
        core = native_core.NativeCore(folder)
        if obstacle := core.obstacle():
            return Advice(f"the device is pure Python, so {native_core.COST}: {obstacle}")
        if core.library.exists():
            return f"the device uses its C++ core, {core.library}"
        return "the device will build its C++ core at the first `import tensord.torch`"


def doctor(channel: Channel, args: Namespace) -> Iterator[Report]:
    """check the address, TLS, token, versions, driver, latency, bandwidth and PyTorch device"""
    examination, code = Examination(channel), Exit.DONE
    rows = []
    for check in CHECKS:
        if code and check != "pytorch":  # It alone needs no daemon.
            rows.append((check, "skipped", ""))
            continue
        try:
            finding = getattr(examination, check)()
            rows.append((check, "warning" if isinstance(finding, Advice) else "ok", finding))
        except (Failure, OSError, RuntimeError) as error:
            code = error.code if isinstance(error, Failure) else Exit.FAILED
            rows.append((check, "failed", str(error)))
    checks = [dict(zip(("check", "result", "detail"), row)) for row in rows]
    yield Report({"ok": not code, "checks": checks}, table(rows), code)
