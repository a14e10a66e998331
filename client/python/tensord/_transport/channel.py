"""The gRPC channel to a daemon, with the credentials that go with each call."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import grpc

from tensord._transport import wire

Pem = str | os.PathLike[str] | bytes | None  # A file's path, or its contents.

MAX_RETRIES = 20  # How often in a row a call is made again, if it gets nowhere.

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # Another session's failed attempt must not delay ours.
    # A connection that falls silent counts as lost within 15 seconds.
    ("grpc.keepalive_time_ms", 7_000),
    ("grpc.keepalive_timeout_ms", 8_000),
    ("grpc.http2.ping_timeout_ms", 8_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Left to itself, gRPC may hold hundreds of MiB of a download that is being read slowly.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16 << 20),
    ("grpc.http2.max_frame_size", 4 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
_OUTAGES = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
}


def is_outage(error: grpc.RpcError) -> bool:
    """Whether a lost connection could be the cause, so that another attempt may succeed."""
    return error.code() in _OUTAGES


def _read(pem: Pem) -> bytes | None:
    if not pem:
        return None
    text = pem if isinstance(pem, bytes) else Path(pem).read_bytes()
    if b"-----BEGIN " not in text:
        raise ValueError(f"{'the data' if isinstance(pem, bytes) else pem} is not in PEM format")
    return text


class Channel:
    def __init__(
        self,
        address: str,
        token: str | None = None,
        ca: Pem = None,
        cert: Pem = None,
        key: Pem = None,
    ) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("a token may hold only printable ASCII characters")
        if bool(cert) != bool(key):
            raise ValueError("a client's certificate and its key go together")
        self.address = address
        self.is_encrypted = bool(ca or cert) or address.startswith("tls://")
        self.authority = _read(ca)
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        if self.is_encrypted:
            credentials = grpc.ssl_channel_credentials(self.authority, _read(key), _read(cert))
            target = address.removeprefix("tls://")
            self._channel = grpc.secure_channel(target, credentials, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, _OPTIONS)

    @classmethod
    def with_defaults(
        cls, address: str, token: str | None, ca: Pem, cert: Pem, key: Pem
    ) -> Channel:
        """Takes what is None from the environment."""

        def given(value: Any, name: str) -> Any:
            return os.environ.get(f"TENSORD_{name}") if value is None else value

        pems = given(ca, "CA"), given(cert, "CERT"), given(key, "KEY")
        return cls(address, given(token, "TOKEN"), *pems)

    def session(self, requests: Any, deserializer: Any, wait_for_ready: bool) -> Any:
        method: Any = self._channel.stream_stream(wire.SERVICE + "Session", None, deserializer)
        return method(requests, metadata=self._metadata, wait_for_ready=wait_for_ready)

    def upload(self, requests: Any) -> Any:
        method: Any = self._channel.stream_unary(wire.SERVICE + "Upload")
        return method.future(requests, metadata=self._metadata)

    def download(self, **fields: Any) -> Any:
        method: Any = self._channel.unary_stream(wire.SERVICE + "Download")
        return method(wire.encode("DownloadRequest", **fields), metadata=self._metadata)

    def call(self, name: str, timeout: float, **fields: Any) -> Any:
        """Makes a unary call, and returns its response."""
        method: Any = self._channel.unary_unary(wire.SERVICE + name)
        request = wire.encode(f"{name}Request", **fields)
        response = method(request, timeout=timeout, metadata=self._metadata)
        return wire.message_class(f"{name}Response").FromString(response)

    def close(self) -> None:
        self._channel.close()
