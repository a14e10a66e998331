"""When a client that has lost its connection warns, and when it gives up."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

QUIET_SECONDS = 2  # A longer outage is logged. Calls fail a lease later.
RESTART_SECONDS = 600  # Or this much later, if the daemon has said that it will be back.
RESTARTING = "the daemon is restarting"
# So many calls in a row that are accepted, and soon cut with nothing done, are a refusal.
MAX_FUTILE_CALLS, FUTILE_SECONDS = 30, 10

_log = logging.getLogger("tensord")


class Outage:
    """The time from the end of one call until the daemon accepts another."""

    def __init__(self, address: str, lease: float, cause: str, give_up: Callable[[], None]) -> None:
        self.cause = cause
        self.is_over = threading.Event()
        self.has_lasted = False  # Whether the client has given up waiting for its end.
        self._address, self._lease, self._give_up = address, lease, give_up
        self._is_restart = RESTARTING in cause
        threading.Thread(target=self._time, daemon=True).start()

    def note(self, cause: str) -> None:
        self.cause = cause
        self._is_restart |= RESTARTING in cause

    def message(self) -> str:
        return (
            f"lost the daemon at {self._address}: it was out of reach for longer than the "
            f"session's lease ({self.cause}); the next call will try again"
        )

    def _time(self) -> None:
        if self.is_over.wait(QUIET_SECONDS):
            return
        if not self._is_restart:
            text = "tensord: cannot reach %s (%s); trying for another %g s"
            _log.warning(text, self._address, self.cause, self._lease)
        if self.is_over.wait(self._lease):
            return
        if self._is_restart:
            _log.warning("tensord: waiting for the daemon at %s to restart", self._address)
            if self.is_over.wait(RESTART_SECONDS):
                return
        self.has_lasted = True
        self._give_up()


class Futility:
    """Notices a proxy that takes the session's call, and then refuses what is sent on it."""

    def __init__(self) -> None:
        self._count = self._acknowledged = 0
        self._started = 0.0

    def note_start(self) -> None:
        self._started = time.monotonic()

    def is_hopeless(self, acknowledged: int, sent: int) -> bool:
        """Ask this at the end of each call that the daemon has accepted."""
        is_futile = self._acknowledged == acknowledged < sent
        is_soon = time.monotonic() - self._started < FUTILE_SECONDS
        self._count = self._count + 1 if is_futile and is_soon else 0
        self._acknowledged = acknowledged
        return self._count >= MAX_FUTILE_CALLS
