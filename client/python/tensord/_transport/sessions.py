"""The client's end of a session, and which session new tensors belong to."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import grpc

from tensord._base import errors, release
from tensord._base.interrupts import Mailbox
from tensord._transport import call_sites, placement, wire
from tensord._transport.channel import MAX_RETRIES, Channel, Pem, is_outage
from tensord._transport.pace import Pace
from tensord._transport.pipeline import Pipeline
from tensord._transport.private_daemon import PrivateDaemon
from tensord._transport.shared_memory import SharedMemory

# A call's results take consecutive handles, so each call reserves this many.
HANDLE_STEP = 1 << 16
CLOSE_SECONDS = 2
CANCEL_SECONDS = 20
FIRST_WITH_PARTS = "0.2.0"  # Its daemon takes a transfer in several calls.

_FORKED = "a session does not survive fork; start the process with 'spawn', and connect there"


class _Local(threading.local):
    session: ClientSession | None = None  # Inside ClientSession.use.


_local = _Local()
_lock = threading.RLock()
_stack: list[ClientSession] = []  # Those that `connect` has opened, the current one last.
_all: weakref.WeakSet[ClientSession] = weakref.WeakSet()


class ClientSession:
    """What the front ends use of a session. Users see it through `tensord.Session`.

    Without a channel, it starts a private daemon. Threads may share it.
    """

    def __init__(self, channel: Channel | None) -> None:
        self.private_daemon = None
        if channel is None:
            self.private_daemon = PrivateDaemon()
            channel = Channel(self.private_daemon.address)
        self.channel = channel
        self.address = channel.address
        try:
            self.pipeline = Pipeline(channel, resumable=self.private_daemon is None)
        except BaseException:
            _shut(None, channel, self.private_daemon)
            raise
        opened = self.pipeline.opened
        self.id: str = opened.session
        self.devices: dict[str, str] = {each.name: each.description for each in opened.devices}
        self.seats: list[placement.Seat] = []  # If its daemon was chosen from a list.
        self.handles = itertools.count(HANDLE_STEP, HANDLE_STEP)
        self.shared_memory = SharedMemory(self.address if opened.shares_memory else "")
        self.live_arrays = self.shared_memory.live_arrays  # Every call looks at this.
        self.pipeline.on_waking = self.shared_memory.note_waking
        is_paced = not (
            self.address.startswith("unix:") or release.is_older(opened.release, FIRST_WITH_PARTS)
        )
        self.upload_pace, self.download_pace = Pace(is_paced), Pace(is_paced)
        self.round_trips = 0
        # Grows when the daemon's state may no longer be what the client has predicted: after a late
        # error or a cancellation.
        self.epoch = 0
        # A front end keeps here what it has learned of this session's results.
        self.plans: dict[tuple[Any, ...], Any] = {}
        self.specs: dict[tuple[Any, ...], Any] = {}

        self._outer = _local.session  # If it is opened inside `use`.
        # For the replies that nobody waits for, each of which may carry a late error.
        self._unseen: list[Mailbox] = []
        self._finalizer = weakref.finalize(self, _shut, self.pipeline, channel, self.private_daemon)
        _all.add(self)

    @contextlib.contextmanager
    def use(self) -> Iterator[None]:
        outer, _local.session = _local.session, self
        try:
            yield
        finally:
            _local.session = outer

    def close(self) -> None:
        with _lock:
            if self in _stack:
                _stack.remove(self)
        if _local.session is self:
            _local.session = self._outer
        self._finalizer()

    def synchronize(self) -> None:
        self.wait(wire.SYNCHRONIZE)

    def cancel(self) -> None:
        self.pipeline.check()
        for attempts_left in reversed(range(MAX_RETRIES)):
            try:
                self.channel.call("Cancel", CANCEL_SECONDS, session=self.id)
                break
            except grpc.RpcError as error:
                self.pipeline.await_connection()
                if not (is_outage(error) and attempts_left):
                    raise errors.from_rpc(error) from None
        self.request(wire.command(recover={}))
        self._unseen = []
        self.epoch += 1

    def usage(self) -> Any:
        """A tensord.v1.Usage. It does not count as a round trip."""
        return self.pipeline.answer(self.pipeline.ask(wire.STATS)).usage

    def exchange(self, template: wire.Template, *blanks: int) -> Any:
        """Sends a command, and returns its reply, even if that is an error."""
        self.round_trips += 1
        return self.pipeline.answer(self.pipeline.ask(template, *blanks))

    def request(self, template: wire.Template, *blanks: int) -> Any:
        """Like `exchange`, but raises the command's own error. Late errors stay in the daemon."""
        reply = self.exchange(template, *blanks)
        if reply.HasField("error"):
            raise self.exception_for(reply.error)
        return reply

    def wait(self, template: wire.Template, *blanks: int) -> Any:
        """Sends a `read`, `share`, `publish` or `synchronize`, where late errors are raised."""
        self.round_trips += 1
        mailboxes: list[Mailbox] = []
        try:
            mailboxes, self._unseen = self._unseen, []
            mailboxes.append(self.pipeline.ask(template, *blanks))
            while True:
                reply = self.pipeline.answer(mailboxes[0])
                del mailboxes[0]
                if reply.HasField("error"):
                    raise self.exception_for(reply.error)
                if not mailboxes:
                    return reply
        finally:
            self._unseen += mailboxes

    def post(self, template: wire.Template, *blanks: int, into: Mailbox) -> None:
        """Like `wait`, but leaves the waiting and any error to the next `wait` or `collect`."""
        with contextlib.suppress(IndexError):
            while (oldest := self._unseen[0].value) and not oldest.HasField("error"):
                del self._unseen[0]
        self._unseen.append(self.pipeline.ask(template, *blanks, into=into))

    def collect(self, mailbox: Mailbox) -> Any:
        """Waits for the reply to a `post`, and for those posted before it."""
        while mailbox in self._unseen:
            reply = self.pipeline.answer(oldest := self._unseen[0])
            with contextlib.suppress(ValueError):  # Another thread was quicker.
                self._unseen.remove(oldest)
            if reply.HasField("error"):
                raise self.exception_for(reply.error)
        return self.pipeline.answer(mailbox)

    def is_idle(self, seconds: float) -> bool:
        """Whether all the work so far is done, or is within so long. It raises no late error."""
        self.post(wire.SYNCHRONIZE, into=(reply := Mailbox()))
        return reply.wait(seconds)

    def exception_for(self, error: Any, site: int = 0) -> Exception:
        """`site` is that of the call being waited for, whose own errors are not late."""
        error.message = release.explained(error.message, self.pipeline.opened.release)
        if error.site == site:
            return errors.from_reply(error)
        self.epoch += 1
        if name := call_sites.op_name(error.site):
            error.message = f"{name}: {error.message.partition(': ')[2] or error.message}"
        return errors.from_reply(error, call_sites.source_line(error.site))

    def _disown(self) -> None:
        self._finalizer.detach()
        self.pipeline.disown(_FORKED)
        if self.private_daemon is not None:
            self.private_daemon.close_lifeline()


def _shut(pipeline: Pipeline | None, channel: Channel, daemon: PrivateDaemon | None) -> None:
    if pipeline is not None:
        pipeline.close("the session is closed, and its tensors are gone")
        if pipeline.opened.lease_seconds:
            with contextlib.suppress(grpc.RpcError):  # Then the lease will end it.
                channel.call("Close", CLOSE_SECONDS, session=pipeline.opened.session)
    channel.close()
    if daemon is not None:
        daemon.stop()


def _after_fork() -> None:
    for session in _all:
        session._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def connect(
    address: str | None = None,
    token: str | None = None,
    ca: Pem = None,
    cert: Pem = None,
    key: Pem = None,
) -> ClientSession:
    """Opens a session, and makes it the current one. See `tensord.connect`."""
    address = address or os.environ.get("TENSORD_ADDRESS")
    open_channel = functools.partial(Channel.with_defaults, token=token, ca=ca, cert=cert, key=key)
    seats: list[placement.Seat] = []
    if address and len(addresses := placement.addresses_in(address)) > 1:
        address, seats = placement.choose(placement.survey(addresses, open_channel))
    session = ClientSession(open_channel(address) if address else None)
    session.seats = seats
    with _lock:
        _stack.append(session)
    if _local.session is not None:
        _local.session = session
    return session


def current() -> ClientSession:
    """Connects if no session is open."""
    try:
        return _local.session or _stack[-1]
    except IndexError:
        with _lock:
            return _stack[-1] if _stack else connect()


def is_open() -> bool:
    """Whether `current` would return a session without connecting."""
    return bool(_local.session or _stack)
