"""Turns the daemon's errors into the exception classes that PyTorch raises."""

from __future__ import annotations

from typing import Any

import grpc


class OutOfMemoryError(RuntimeError):
    """A device has no room for a tensor. The session goes on."""

    __module__ = "tensord"


class SessionError(ConnectionError, RuntimeError):
    """The daemon cannot be reached, or the session has ended and its tensors with it."""

    __module__ = "tensord"


class OutOfRangeError(IndexError, RuntimeError):
    """A bad index or dimension, for which PyTorch raises one class or the other, by op."""

    __module__ = "tensord"


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive-definite, or its factorization did not converge."""

    __module__ = "tensord.linalg"


NOT_FOUND = grpc.StatusCode.NOT_FOUND.value[0]

_BY_CODE: dict[int, type[Exception]] = {
    grpc.StatusCode.OUT_OF_RANGE.value[0]: OutOfRangeError,
    grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]: OutOfMemoryError,
    grpc.StatusCode.UNIMPLEMENTED.value[0]: NotImplementedError,
    grpc.StatusCode.PERMISSION_DENIED.value[0]: PermissionError,
    grpc.StatusCode.UNAUTHENTICATED.value[0]: SessionError,
    grpc.StatusCode.CANCELLED.value[0]: SessionError,
    grpc.StatusCode.UNAVAILABLE.value[0]: SessionError,
}
_BY_KIND: dict[int, type[Exception]] = {1: TypeError, 2: ValueError, 3: LinAlgError, 4: OSError}


def from_reply(error: Any, source_line: str | None = None) -> Exception:
    """The exception for a tensord.v1.Error. A late one also says which line caused it."""
    cls = _BY_KIND.get(error.kind) or _BY_CODE.get(error.code, RuntimeError)
    return cls(f"{error.message} (called at {source_line})" if source_line else error.message)


def from_rpc(error: grpc.RpcError) -> Exception:
    return _BY_CODE.get(error.code().value[0], RuntimeError)(error.details())


def untraceable(what: str) -> TypeError:
    return TypeError(
        f"jit: {what}, which later calls could not repeat. Use tensord.where in place of a branch "
        "or a mask, return the tensor and read it outside, or name the argument in static_argnums"
    )
