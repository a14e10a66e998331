"""A session's command stream: batching, flow control, replies, and reconnecting."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import math
import os
import queue
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from tensord._base.errors import SessionError
from tensord._base.interrupts import POLL_SECONDS, Finalizer, Mailbox
from tensord._base.text import printable
from tensord._transport import wire
from tensord._transport.channel import Channel, is_outage
from tensord._transport.outages import Futility, Outage

BATCH_COMMANDS = 2048  # This many wake the sender.
MAX_BATCH_COMMANDS = 8192
MAX_COMMAND_BYTES = 3 << 20
# Unless the batch is one command. On a slow link, its answer is a sign of life.
MAX_BATCH_BYTES = 512 << 10
MAX_PENDING_COMMANDS = 16384  # This many make the caller wait, as do this many bytes.
MAX_PENDING_BYTES = 16 << 20
BULKY_BYTES = 4096  # A command of this size is sent at once.
MAX_UNACKNOWLEDGED = 8
IDLE_SECONDS = 0.002  # Fewer commands leave after this long.
IDLE_ROUNDS = 50  # After this many with nothing to send, the sender looks less often.
OPEN_SECONDS = 10
RETURN_SECONDS = 2  # How long a call waits for a daemon that has been given up.
RETRY_SECONDS = 0.02

_NO_HANDSHAKE = re.compile("Socket closed|reset by peer|End of TCP stream")
_WAITS = {"tensor": "wait for a value", "results": "wait for a shape"}


def _checked(command: bytes) -> bytes:
    if len(command) > MAX_COMMAND_BYTES:
        raise ValueError(
            f"the arguments of one op take {len(command)} bytes, "
            f"and the limit is {MAX_COMMAND_BYTES}"
        )
    return command


def _client() -> dict[str, Any]:
    """For `tensorctl top`. Arguments are left out, as they may hold secrets."""
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    script = os.path.basename(next(iter(sys.argv), ""))
    program = spec.name.removesuffix(".__main__") if spec else script
    texts = {
        "host": socket.gethostname(),
        "program": "python" if program in ("", "-", "-c") else program,
    }
    return {"process": os.getpid(), **{key: printable(text) for key, text in texts.items()}}


class Pipeline:
    """Sends commands in order, without making the caller wait for the daemon.

    Callers only append to `pending`, which needs no lock. So a finalizer can add a release at any
    moment, even in the middle of another call. gRPC's sending thread empties the list.

    A batch is kept until it is acknowledged. When the connection is lost, a new call resumes the
    session and sends those again. Callers notice only a longer wait. If that lasts too long they
    get an error, but the attempts go on, and so does the session if one succeeds.
    """

    def __init__(self, channel: Channel, resumable: bool) -> None:
        self.pending: list[bytes] = []
        self.alarm = 1  # The length of `pending` at which a caller must call `attend`.
        self.opened: Any = None  # The daemon's Opened.
        self.waits: list[tuple[str, int, int]] | None = None  # While they are profiled.
        self.latency = math.inf  # The fewest seconds in which a batch has been acknowledged.
        self.on_waking: Callable[[], None] = lambda: None  # When the session has been on disk.
        self._timed = 0, 0.0  # The batch that is being timed, and when it left.
        self._channel = channel
        self._resumable = resumable
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._watchers: list[Mailbox] = []  # Of the threads that wait for progress.
        self._starting = threading.Lock()  # So that no call starts after a failure.
        self._sending = threading.Lock()  # Held by the thread that makes batches.
        self._batches: dict[int, bytes] = {}  # The unacknowledged ones.
        self._sequence = self._acknowledged = 0
        self._tags = itertools.count(1)
        self._waiting: dict[int, Mailbox] = {}
        self._failure: str | None = None
        self._stream: Any = None
        self._calls = 0  # Only the latest may send.
        self._outage: Outage | None = None
        self._has_opened = threading.Event()  # Also set once the session has failed.

        threading.Thread(target=self._carry, name="tensord-receiver", daemon=True).start()
        if not self._has_opened.wait(OPEN_SECONDS):
            self.close(f"nothing at {channel.address} answered as tensord within {OPEN_SECONDS} s")
        self.check()

    def submit(self, command: bytes) -> None:
        if len(command) >= BULKY_BYTES:
            self.pending.append(_checked(command))
            self.attend_to_bulk()
            return
        self.pending.append(command)
        if len(self.pending) >= self.alarm:
            self.attend()

    def release(self, handle: int) -> None:
        self.pending.append(wire.release(wire.RELEASE, handle))

    def releaser(self, handle: int) -> Finalizer:
        """An object that releases the handle when it goes."""
        return Finalizer(self.pending.append, wire.release(wire.RELEASE, handle))

    def attend(self) -> None:
        self.check()
        self._wake()
        if len(self.pending) >= MAX_PENDING_COMMANDS:
            self._wait_until(lambda: len(self.pending) < MAX_PENDING_COMMANDS, self.check)

    def attend_to_bulk(self) -> None:
        self._wake()
        self._wait_until(lambda: sum(map(len, self.pending)) < MAX_PENDING_BYTES, self.check)

    def ask(self, template: wire.Template, *blanks: Any, into: Mailbox | None = None) -> Mailbox:
        """Sends a command whose last blank is its tag. Pass the result to `answer`."""
        tag = next(self._tags)
        command = _checked(template.fill((*blanks, tag)))
        mailbox = self._waiting[tag] = into or Mailbox()
        self.check()
        self.pending.append(command)
        self._bell.put(None)
        return mailbox

    def answer(self, mailbox: Mailbox) -> Any:
        """Waits for a Reply. Ctrl-C interrupts this, and leaves the stream as it was."""
        start = 0 if self.waits is None else time.perf_counter_ns()
        while not mailbox.wait(POLL_SECONDS):
            self.check()
        if (reply := mailbox.value) is None:
            self.check()
        if start:
            self.note(_WAITS.get(reply.WhichOneof("kind"), "wait for the daemon"), start)
        return reply

    def note(self, name: str, start: int) -> None:
        """Tells the profile, if there is one, what this thread has done since `start`."""
        if (waits := self.waits) is not None:
            waits.append((name, start, time.perf_counter_ns()))

    def await_connection(self) -> None:
        """For a caller that has met an outage, which this object may be about to notice."""
        time.sleep(RETRY_SECONDS)
        while self._outage is not None and not self.has_failed():
            self.check()
            time.sleep(RETRY_SECONDS)
        self.check()

    def has_failed(self) -> bool:
        return self._failure is not None

    def check(self) -> None:
        """Raises if the session has ended, or if its daemon has been given up and is not back."""
        if (outage := self._outage) is not None and outage.has_lasted:
            deadline = time.monotonic() + RETURN_SECONDS
            while self._outage is outage and not self.has_failed():
                if time.monotonic() > deadline:
                    raise SessionError(outage.message())
                time.sleep(RETRY_SECONDS)
        self._check_failure()

    def _check_failure(self) -> None:
        if self._failure is not None:
            self.pending.clear()
            raise SessionError(self._failure)

    def close(self, reason: str) -> None:
        with self._starting:
            self.disown(self._failure or reason)
        self._announce_progress()
        self._has_opened.set()
        self._end_outage()
        self._bell.put(None)
        for mailbox in list(self._waiting.values()):
            mailbox.put(None)
        if self._stream is not None:
            self._stream.cancel()

    def disown(self, reason: str) -> None:
        """For a forked child, which may touch neither the stream nor a lock."""
        self._failure = reason
        self.alarm = 0

    def _wake(self) -> None:
        self.alarm = len(self.pending) + BATCH_COMMANDS
        self._bell.put(None)

    def _wait_until(self, ready: Callable[[], bool], check: Callable[[], None]) -> None:
        while True:
            self._watchers.append(progress := Mailbox())
            check()
            if ready():
                return
            progress.get()

    def _announce_progress(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._watchers.pop().put(None)

    def _requests(self, call: int) -> Iterator[bytes]:
        version, sent = wire.PROTOCOL_VERSION, self._acknowledged
        opening = {"min_version": version, "max_version": version, "resumable": self._resumable}
        if self.opened is None:
            yield wire.encode("SessionRequest", open={**opening, "client": _client()})
        else:
            resume = {"resume": self.opened.session, "confirmed": sent}
            yield wire.encode("SessionRequest", open=opening | resume)
        try:
            for sequence in itertools.count(sent + 1):
                with self._sending:
                    if sequence > self._sequence and not self._make_batch(call):
                        return
                if batch := self._batches.get(sequence):
                    yield batch
        except SessionError:
            self.alarm = 0

    def _make_batch(self, call: int) -> bool:
        """Returns False if a later call has taken over."""
        self._await_commands(call)
        oldest = self._sequence + 1 - MAX_UNACKNOWLEDGED
        if self._acknowledged < oldest:
            self._wait_until(
                lambda: self._acknowledged >= oldest or self._calls != call, self._check_failure
            )
        if self._calls != call:
            return False
        if self._acknowledged == self._sequence:
            self._timed = self._sequence + 1, time.perf_counter()
        self._sequence += 1
        self._batches[self._sequence] = wire.batch(self._sequence, self._acknowledged, self._take())
        return True

    def _await_commands(self, call: int) -> None:
        rounds = 0
        while self._calls == call:
            asleep = rounds >= IDLE_ROUNDS
            self.alarm = 1 if asleep else BATCH_COMMANDS
            self._check_failure()
            if len(self.pending) < self.alarm:
                try:
                    self._bell.get(timeout=POLL_SECONDS if asleep else IDLE_SECONDS)
                except queue.Empty:
                    rounds += 1
            if self.pending:
                return

    def _take(self) -> bytes:
        while not self._bell.empty():
            self._bell.get()
        commands = self.pending[:MAX_BATCH_COMMANDS]
        if sum(map(len, commands)) > MAX_BATCH_BYTES:
            ends = list(itertools.accumulate(map(len, commands)))
            del commands[max(1, bisect.bisect(ends, MAX_BATCH_BYTES)) :]
        del self.pending[: len(commands)]
        if self.pending:
            self._bell.put(None)
        return b"".join(commands)

    def _carry(self) -> None:
        """Makes one call after another, and keeps a read open on it at all times."""
        address, futility = self._channel.address, Futility()
        while self._start_call():
            futility.note_start()
            cause, may_retry = "it ended the session", False
            try:
                for _ in self._stream:
                    pass
            except grpc.RpcError as error:
                cause, may_retry = error.details() or cause, is_outage(error)
            if self.opened is None:
                if may_retry and not self._channel.is_encrypted and _NO_HANDSHAKE.search(cause):
                    cause += " (if it uses TLS, pass ca= or begin the address with tls://)"
                self.close(f"cannot connect to tensord at {address}: {cause}")
            elif not (may_retry and self.opened.lease_seconds) or self.has_failed():
                self._give_up(cause)
            elif (outage := self._outage) is not None:
                outage.note(cause)
                time.sleep(POLL_SECONDS if outage.has_lasted else RETRY_SECONDS)
            elif futility.is_hopeless(self._acknowledged, self._sequence):
                self._give_up(
                    f"each attempt to go on is cut short, as by a proxy's limit ({cause})"
                )
            else:
                self._outage = Outage(
                    address, self.opened.lease_seconds, cause, self._alert_callers
                )
        self._end_outage()

    def _alert_callers(self) -> None:
        self.alarm = 0
        self._announce_progress()

    def _end_outage(self) -> None:
        outage, self._outage = self._outage, None
        if outage is not None:
            outage.is_over.set()

    def _start_call(self) -> bool:
        with self._starting:
            if self.has_failed():
                return False
            self._calls += 1
            self._announce_progress()
            self._bell.put(None)
            self._stream = self._channel.session(
                self._requests(self._calls), self._deliver, wait_for_ready=self.opened is not None
            )
        return True

    def _give_up(self, cause: str) -> None:
        self.close(f"lost the daemon at {self._channel.address}, and the tensors in it: {cause}")

    def _deliver(self, message: bytes) -> bool:
        """Serves as the stream's deserializer, which gRPC calls from the thread that a message
        arrives on. Waking the waiter from here, and not from `_carry`, saves a thread switch."""
        response = wire.SessionResponse.FromString(message)
        acknowledgement = response.acknowledgement
        if not acknowledgement.sequence:
            earlier, self.opened = self.opened, response.opened
            if earlier is not None and earlier.incarnation != self.opened.incarnation:
                self.on_waking()
            self._has_opened.set()
            self._end_outage()
        elif not acknowledgement.more:
            if acknowledgement.sequence == self._timed[0]:
                self.latency = min(self.latency, time.perf_counter() - self._timed[1])
            self._acknowledged = acknowledgement.sequence
            del self._batches[self._acknowledged]
            if self._watchers:
                self._announce_progress()
        for reply in acknowledgement.replies:
            # An acknowledgement that was cut short comes again in full.
            if mailbox := self._waiting.pop(reply.tag, None):
                mailbox.put(reply)
        return True
