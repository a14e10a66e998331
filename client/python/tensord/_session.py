"""Sessions, and which one new tensors belong to."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from typing import Any

import grpc

from tensord import _errors, _shared, _sites, _wire
from tensord._grad_state import mode
from tensord._pipeline import Mailbox, Pipeline
from tensord._private_daemon import PrivateDaemon

# A call's results take consecutive handles, so each call reserves this many.
HANDLE_STEP = 1 << 16

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # Another session's failed attempt must not delay ours.
    # A daemon that stops answering is given up within 15 seconds.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_FORKED = "a session does not survive fork; start the process with 'spawn', and connect there"


class Session:
    """A connection to a daemon, which holds this session's tensors until it closes.

    Get one from `connect`. Threads may share it.
    """

    __module__ = "tensord"

    def __init__(self, address: str | None) -> None:
        self._daemon = None
        if not address:
            self._daemon = PrivateDaemon()
            address = self._daemon.address
        self.address = address
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        try:
            self._pipeline = Pipeline(self._channel, address)
        except BaseException:
            _shut(None, self._channel, self._daemon)
            raise
        self._finalizer = weakref.finalize(self, _shut, self._pipeline, self._channel, self._daemon)
        self._handles = itertools.count(HANDLE_STEP, HANDLE_STEP)
        self._plans: dict[tuple[Any, ...], Any] = {}  # By signature.
        self._specs: dict[tuple[Any, ...], Any] = {}
        self._round_trips = 0
        self._grad_epoch = 0  # See GradSlot.
        self._abandoned: list[Mailbox] = []
        self._memory = _shared.SharedMemory(address if self._pipeline.opened.shares_memory else "")
        self._windows = self._memory.windows  # Every call looks at this.
        _sessions.add(self)

    def synchronize(self) -> None:
        """Returns once every tensor is computed, or raises the error that prevented it."""
        self._wait(_wire.SYNCHRONIZE)

    def stats(self) -> dict[str, int]:
        """Figures on this session and its daemon. The call itself is not counted in them."""
        usage = self._usage()
        figures = {
            name: getattr(usage, name)
            for name in usage.DESCRIPTOR.fields_by_name
            if name != "devices"
        }
        return {**figures, "round_trips": self._round_trips}

    def close(self) -> None:
        """Abandons unfinished work and frees the tensors. An earlier session becomes current."""
        with _lock:
            if self in _stack:
                _stack.remove(self)
        self._finalizer()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tensord.Session at {self.address}>"

    def _usage(self) -> Any:
        return self._pipeline.answer(self._pipeline.ask(_wire.STATS)).usage

    def _request(self, template: _wire.Template, *blanks: int) -> Any:
        """Sends a command that has a reply, and waits for no arithmetic to report an error."""
        self._round_trips += 1
        reply = self._pipeline.answer(self._pipeline.ask(template, *blanks))
        if reply.HasField("error"):
            raise self._exception(reply.error)
        return reply

    def _wait(self, template: _wire.Template, *blanks: int) -> Any:
        """Sends a `read`, a `share` or a `synchronize`, which are where late errors are raised."""
        if mode.trace is not None and blanks:
            raise _errors.untraceable("the function reads the value of a tensor")
        self._round_trips += 1
        # The reply to an interrupted wait may carry an error that nobody has seen.
        earlier, self._abandoned = self._abandoned, []
        mailboxes = [*earlier, self._pipeline.ask(template, *blanks)]
        try:
            while True:
                reply = self._pipeline.answer(mailboxes[0])
                del mailboxes[0]
                if reply.HasField("error"):
                    raise self._exception(reply.error)
                if not mailboxes:
                    return reply
        finally:
            self._abandoned += mailboxes

    def _exception(self, error: Any, site: int = 0) -> Exception:
        """`site` is that of the call being waited for, whose own errors are not late."""
        if error.site == site:
            return _errors.from_reply(error)
        self._grad_epoch += 1
        return _errors.from_reply(error, _sites.source_line(error.site))


def _shut(pipeline: Pipeline | None, channel: grpc.Channel, daemon: PrivateDaemon | None) -> None:
    if pipeline is not None:
        pipeline.close("the session is closed, and its tensors are gone")
    channel.close()
    if daemon is not None:
        daemon.stop()


_lock = threading.RLock()
_stack: list[Session] = []  # The open sessions, the current one last.
_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _after_fork() -> None:
    for session in _sessions:
        session._finalizer.detach()
        session._pipeline.disown(_FORKED)
        if session._daemon is not None:
            session._daemon.let_go()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def connect(address: str | None = None) -> Session:
    """Opens a session, in which all threads create their tensors until it is closed.

    `address` is HOST:PORT or unix:PATH. Without one, $TENSORD_ADDRESS is used. Without that, a
    private daemon is started. The first op connects in this way if nothing has.
    """
    session = Session(address or os.environ.get("TENSORD_ADDRESS"))
    with _lock:
        _stack.append(session)
    return session


def current() -> Session:
    try:
        return _stack[-1]
    except IndexError:
        with _lock:
            return _stack[-1] if _stack else connect()


def synchronize() -> None:
    """Returns once every tensor of the current session is computed."""
    current().synchronize()


def stats() -> dict[str, int]:
    """Figures on the current session and its daemon."""
    return current().stats()
