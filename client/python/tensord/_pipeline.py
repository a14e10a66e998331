"""A session's command stream: batching, flow control and the routing of replies."""

from __future__ import annotations

import bisect
import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from tensord import _wire
from tensord._errors import SessionError

BATCH_COMMANDS = 1024  # This many wake the sender.
MAX_BATCH_COMMANDS = 8192
MAX_BATCH_BYTES = 3 << 20
MAX_PENDING_COMMANDS = 16384  # This many make the caller wait, as do this many bytes.
MAX_PENDING_BYTES = 16 << 20
MAX_UNACKNOWLEDGED = 8
IDLE_SECONDS = 0.002  # Fewer commands leave after this long.
IDLE_ROUNDS = 50  # After this many with nothing to send, the sender sleeps until it is woken.
OPEN_SECONDS = 10

_WAITS = {"tensor": "wait for a value", "results": "wait for a shape"}

Mailbox = queue.SimpleQueue[Any]


class Pipeline:
    """Sends commands in order, without making the caller wait for the daemon.

    Callers only append to `pending`, which needs no lock. So a finalizer can add a release at any
    moment, even in the middle of another call. gRPC's sending thread empties the list.
    """

    def __init__(self, channel: grpc.Channel, address: str) -> None:
        self.pending: list[bytes] = []
        self.alarm = 1  # The length of `pending` at which a caller must call `attend`.
        self.opened: Any = None  # The daemon's Opened.
        self.waits: list[tuple[str, int, int]] | None = None  # While they are profiled.
        self._address = address
        self._bell: Mailbox = queue.SimpleQueue()
        self._progress = threading.Condition()
        self._blocked = 0  # How many threads wait for progress.
        self._acknowledged = 0
        self._tags = itertools.count(1)
        self._failure: str | None = None
        opening: Mailbox = queue.SimpleQueue()
        self._waiting = {0: opening}

        method: Any = channel.stream_stream(_wire.SERVICE + "Session", None, self._deliver)
        self._stream = method(self._requests())
        threading.Thread(target=self._receive, name="tensord-receiver", daemon=True).start()
        try:
            opening.get(timeout=OPEN_SECONDS)
        except queue.Empty:
            self.close(f"nothing at {address} answered as tensord within {OPEN_SECONDS} s")
        self.check()

    def submit(self, command: bytes) -> None:
        self.pending.append(command)
        if len(self.pending) >= self.alarm:
            self.attend()

    def submit_bulky(self, command: bytes) -> None:
        self.pending.append(command)
        self._wake()
        self._wait_until(lambda: sum(map(len, self.pending)) < MAX_PENDING_BYTES)

    def release(self, handle: int) -> None:
        """Never blocks or raises."""
        if self._failure is None:
            self.pending.append(_wire.release(_wire.RELEASE, handle))
            if self.alarm == 1:
                self._wake()

    def attend(self) -> None:
        self.check()
        self._wake()
        if len(self.pending) >= MAX_PENDING_COMMANDS:
            self._wait_until(lambda: len(self.pending) < MAX_PENDING_COMMANDS)

    def ask(self, template: _wire.Template, *blanks: Any) -> Mailbox:
        """Sends a command whose last blank is its tag. Pass the result to `answer`."""
        tag = next(self._tags)
        command = template.fill((*blanks, tag))
        mailbox = self._waiting[tag] = queue.SimpleQueue()
        self.check()
        self.pending.append(command)
        self._bell.put(None)
        return mailbox

    def answer(self, mailbox: Mailbox) -> Any:
        """Waits for a Reply. Ctrl-C interrupts this, and leaves the stream as it was."""
        start = 0 if self.waits is None else time.perf_counter_ns()
        reply = mailbox.get()
        if reply is None:
            self.check()
        if start:
            self.note(_WAITS.get(reply.WhichOneof("kind"), "wait for the daemon"), start)
        return reply

    def note(self, name: str, start: int) -> None:
        """Tells the profile, if there is one, what this thread has done since `start`."""
        if (waits := self.waits) is not None:
            waits.append((name, start, time.perf_counter_ns()))

    def has_failed(self) -> bool:
        return self._failure is not None

    def check(self) -> None:
        if self._failure is not None:
            self.pending.clear()
            raise SessionError(self._failure)

    def close(self, reason: str) -> None:
        self._fail(reason)
        self._stream.cancel()

    def disown(self, reason: str) -> None:
        """For a forked child, which may touch neither the stream nor a lock."""
        self._failure = reason
        self.alarm = 0

    def _wake(self) -> None:
        self.alarm = len(self.pending) + BATCH_COMMANDS
        self._bell.put(None)

    def _wait_until(self, ready: Callable[[], bool]) -> None:
        self.check()
        with self._progress:
            self._blocked += 1
            try:
                self._progress.wait_for(lambda: self._failure is not None or ready())
            finally:
                self._blocked -= 1
        self.check()

    def _fail(self, reason: str) -> None:
        with self._progress:
            self.disown(self._failure or reason)
            self._progress.notify_all()
        self._bell.put(None)
        for mailbox in list(self._waiting.values()):
            mailbox.put(None)

    def _requests(self) -> Iterator[bytes]:
        version = _wire.PROTOCOL_VERSION
        opening = _wire.SessionRequest(open={"min_version": version, "max_version": version})
        yield opening.SerializeToString()
        try:
            for sequence in itertools.count(1):
                self._await_commands()
                if sequence - self._acknowledged > MAX_UNACKNOWLEDGED:
                    oldest = sequence - MAX_UNACKNOWLEDGED
                    self._wait_until(lambda: self._acknowledged >= oldest)  # noqa: B023
                yield _wire.batch(sequence, self._take())
        except SessionError:
            self.alarm = 0

    def _await_commands(self) -> None:
        for rounds in itertools.count():
            asleep = rounds >= IDLE_ROUNDS
            self.alarm = 1 if asleep else BATCH_COMMANDS
            self.check()
            if len(self.pending) < self.alarm:
                try:
                    self._bell.get(timeout=None if asleep else IDLE_SECONDS)
                except queue.Empty:
                    pass
            if self.pending:
                return

    def _take(self) -> list[bytes]:
        while not self._bell.empty():
            self._bell.get()
        commands = self.pending[:MAX_BATCH_COMMANDS]
        if sum(map(len, commands)) > MAX_BATCH_BYTES:
            ends = list(itertools.accumulate(map(len, commands)))
            del commands[bisect.bisect(ends, MAX_BATCH_BYTES) :]
        del self.pending[: len(commands)]
        if self.pending:
            self._bell.put(None)
        return commands

    def _receive(self) -> None:
        """Keeps a read open at all times, and reports how the stream ends."""
        cause = "it ended the session"
        try:
            for _ in self._stream:
                pass
        except grpc.RpcError as error:
            cause = error.details() or cause
        if self.opened is None:
            self._fail(f"cannot connect to tensord at {self._address}: {cause}")
        else:
            self._fail(f"lost the daemon at {self._address}, and the tensors in it: {cause}")

    def _deliver(self, message: bytes) -> bool:
        """Serves as the stream's deserializer, which gRPC calls from the thread that a message
        arrives on. Waking the waiter from here, and not from `_receive`, saves a thread switch."""
        response = _wire.SessionResponse.FromString(message)
        if self.opened is None:
            self.opened = response.opened
            self._waiting.pop(0).put(None)
        elif response.HasField("farewell"):
            self._fail(f"the daemon at {self._address} is stopping: {response.farewell.message}")
        acknowledgement = response.acknowledgement
        if not acknowledgement.more:
            self._acknowledged = acknowledgement.sequence
            if self._blocked:
                with self._progress:
                    self._progress.notify_all()
        for reply in acknowledgement.replies:
            self._waiting.pop(reply.tag).put(reply)
        return True
