"""How much a transfer moves in one call."""

from __future__ import annotations

MIN_BYTES, FIRST_BYTES = 256 << 10, 512 << 10
MAX_BYTES = 1 << 50
GROWTH = 16
SECONDS = 1.0


class Pace:
    """Keeps each call to about a second. gRPC's pings queue behind data, so on a slow link a longer
    call would make a healthy connection look silent."""

    def __init__(self, is_limited: bool) -> None:
        self._is_limited = is_limited
        self.bytes = FIRST_BYTES if is_limited else MAX_BYTES

    def note(self, moved: int, seconds: float) -> None:
        fitting = int(moved * SECONDS / max(seconds, 1e-6))
        if seconds > SECONDS and self._is_limited:
            self.bytes = max(MIN_BYTES, fitting)
        else:
            self.bytes = max(self.bytes, min(fitting, GROWTH * moved))

    def note_outage(self) -> None:
        if self._is_limited:
            self.bytes = MIN_BYTES
