"""Shows where time goes, in the client and in the daemon."""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from types import TracebackType
from typing import NamedTuple

from tensord._transport import sessions, wire

CLIENT = "client"


class Span(NamedTuple):
    """One launch, wait or transfer. Times are nanoseconds since the profile began."""

    name: str  # Ops that were fused have " + " between them.
    track: str  # "client", or a stream of the daemon such as "cuda:0 compute".
    start: int
    end: int


class profile:
    """Times the current session's work, as a context manager. Leaving it waits for that work."""

    __module__ = "tensord"

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.missed = 0  # The launches beyond what the daemon keeps of one profile.

    def __enter__(self) -> profile:
        self._session = sessions.current()
        if self._session.pipeline.waits is not None:
            raise RuntimeError("profile: this session is being profiled already")
        # The first waits for earlier work, so that the second finds the daemon's clock quickly.
        self._session.request(wire.command(profile={}))
        before = time.perf_counter_ns()
        self._session.request(wire.command(profile={"on": True}))
        self._origin = (before + time.perf_counter_ns()) // 2
        self._session.pipeline.waits = []
        return self

    def __exit__(
        self, cls: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        pipeline = self._session.pipeline
        waits, pipeline.waits = pipeline.waits or [], None
        timeline = self._session.request(wire.command(profile={})).timeline
        self.missed = timeline.missed
        self.spans = [
            Span(name, CLIENT, a - self._origin, b - self._origin) for name, a, b in waits
        ]
        self.spans += [
            Span(s.ops.replace(" ", " + "), s.stream, s.start, s.end) for s in timeline.spans
        ]
        self.spans.sort(key=lambda span: span.start)

    def table(self, limit: int | None = 30) -> str:
        """The total time of each op, fused group and kind of wait, the longest first."""
        times: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for span in self.spans:
            times[span.track, span.name].append(span.end - span.start)
        lines = [f"{'total ms':>10} {'count':>7} {'mean us':>10}  {'where':16} what"]
        for (track, name), each in sorted(times.items(), key=lambda row: -sum(row[1]))[:limit]:
            total, count = sum(each), len(each)
            lines.append(
                f"{total / 1e6:10.3f} {count:7} {total / count / 1e3:10.1f}  {track:16} {name}"
            )
        if self.missed:
            lines.append(f"{self.missed} later launches were not timed; profile fewer steps")
        return "\n".join(lines)

    __str__ = table

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for Perfetto or chrome://tracing, with a row for each track."""
        rows = {track: i for i, track in enumerate(sorted({span.track for span in self.spans}))}
        events = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": row, "args": {"name": track}}
            for track, row in rows.items()
        ]
        for name, track, start, end in self.spans:
            when = {"ts": start / 1e3, "dur": (end - start) / 1e3}
            events.append({"ph": "X", "name": name, "pid": 0, "tid": rows[track], **when})
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)
