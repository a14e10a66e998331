"""Sessions, and which one new tensors belong to."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import grpc

from tensord import _errors, _shared, _sites, _wire
from tensord._grad_state import mode
from tensord._link import MAX_SETBACKS, Link, Pem, is_outage
from tensord._pipeline import Mailbox, Pipeline
from tensord._private_daemon import PrivateDaemon

# A call's results take consecutive handles, so each call reserves this many.
HANDLE_STEP = 1 << 16
CLOSE_SECONDS = 2
CANCEL_SECONDS = 20

_FORKED = "a session does not survive fork; start the process with 'spawn', and connect there"


class Session:
    """A connection to a daemon, which holds this session's tensors until it closes.

    Get one from `connect`. Threads may share it.
    """

    __module__ = "tensord"

    def __init__(self, link: Link | None) -> None:
        self._daemon = None
        if link is None:
            self._daemon = PrivateDaemon()
            link = Link(self._daemon.address)
        self.address = address = link.address
        self._link = link
        self._outer = mode.session  # If it is opened inside `use`.
        try:
            self._pipeline = Pipeline(link, resumable=self._daemon is None)
        except BaseException:
            _shut(None, link, self._daemon)
            raise
        self._id: str = self._pipeline.opened.session
        self._finalizer = weakref.finalize(self, _shut, self._pipeline, link, self._daemon)
        self._handles = itertools.count(HANDLE_STEP, HANDLE_STEP)
        self._plans: dict[tuple[Any, ...], Any] = {}  # By signature.
        self._specs: dict[tuple[Any, ...], Any] = {}
        self._round_trips = 0
        self._grad_epoch = 0  # See GradSlot.
        self._abandoned: list[Mailbox] = []
        self._memory = _shared.SharedMemory(address if self._pipeline.opened.shares_memory else "")
        self._windows = self._memory.windows  # Every call looks at this.
        _sessions.add(self)

    @contextlib.contextmanager
    def use(self) -> Iterator[Session]:
        """Makes this the calling thread's current session for a block, and leaves it open."""
        outer, mode.session = mode.session, self
        try:
            yield self
        finally:
            mode.session = outer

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

    def cancel(self) -> None:
        """Abandons unfinished work. Tensors that it was to write raise an error when they are
        read, and the others stay good. Any thread may call this."""
        self._pipeline.check()
        for attempts_left in reversed(range(MAX_SETBACKS)):
            try:
                self._link.call("Cancel", CANCEL_SECONDS, session=self._id)
                break
            except grpc.RpcError as error:
                self._pipeline.await_connection()
                if not (is_outage(error) and attempts_left):
                    raise _errors.from_rpc(error) from None
        self._request(_wire.command(recover={}))
        self._abandoned = []
        self._grad_epoch += 1

    def close(self) -> None:
        """Abandons unfinished work and frees the tensors. An earlier session becomes current."""
        with _lock:
            if self in _stack:
                _stack.remove(self)
        if mode.session is self:
            mode.session = self._outer
        self._finalizer()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tensord.Session at {self.address}>"

    def _usage(self) -> Any:
        return self._pipeline.answer(self._pipeline.ask(_wire.STATS)).usage

    def _exchange(self, template: _wire.Template, *blanks: int) -> Any:
        self._round_trips += 1
        return self._pipeline.answer(self._pipeline.ask(template, *blanks))

    def _request(self, template: _wire.Template, *blanks: int) -> Any:
        """Sends a command that has a reply, and waits for no arithmetic to report an error."""
        reply = self._exchange(template, *blanks)
        if reply.HasField("error"):
            raise self._exception(reply.error)
        return reply

    def _wait(self, template: _wire.Template, *blanks: int) -> Any:
        """Sends a `read`, `share`, `publish` or `synchronize`, where late errors are raised."""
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


def _shut(pipeline: Pipeline | None, link: Link, daemon: PrivateDaemon | None) -> None:
    if pipeline is not None:
        is_held = not pipeline.has_failed() and pipeline.opened.lease_seconds
        pipeline.close("the session is closed, and its tensors are gone")
        if is_held:
            with contextlib.suppress(grpc.RpcError):  # Then the lease will end it.
                link.call("Close", CLOSE_SECONDS, session=pipeline.opened.session)
    link.close()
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


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca: Pem = None,
    cert: Pem = None,
    key: Pem = None,
) -> Session:
    """Opens a session, in which all threads create their tensors until it is closed.

    `address` is HOST:PORT or unix:PATH. Without one, $TENSORD_ADDRESS is used. Without that, a
    private daemon is started. The first op connects in this way if nothing has.

    `ca` is the PEM file of the authority that signed the daemon's certificate, and turns TLS on.
    So does an address of tls://HOST:PORT, which trusts the public authorities. `cert` and `key` are
    this client's own. These four default to $TENSORD_TOKEN, $TENSORD_CA, and so on.
    """
    address = address or os.environ.get("TENSORD_ADDRESS")
    session = Session(Link.with_defaults(address, token, ca, cert, key) if address else None)
    with _lock:
        _stack.append(session)
    if mode.session is not None:
        mode.session = session
    return session


def current() -> Session:
    try:
        return mode.session or _stack[-1]
    except IndexError:
        with _lock:
            return _stack[-1] if _stack else connect()


def synchronize() -> None:
    """Returns once every tensor of the current session is computed."""
    current().synchronize()


def cancel() -> None:
    """Abandons the unfinished work of the current session."""
    current().cancel()


def stats() -> dict[str, int]:
    """Figures on the current session and its daemon."""
    return current().stats()
