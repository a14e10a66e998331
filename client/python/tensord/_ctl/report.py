"""What a command has to say, as text and as JSON."""

from __future__ import annotations

import enum
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensord._base.text import printable


class Exit(enum.IntEnum):
    DONE, FAILED, USAGE, UNREACHABLE, DENIED, ABSENT = range(6)


class Failure(Exception):
    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.code, str(self))


class Report(NamedTuple):
    data: Any
    lines: list[str]
    code: Exit = Exit.DONE


def show(report: Report, as_json: bool) -> None:
    if as_json:
        print(json.dumps(report.data), flush=True)
    elif report.lines:
        print(*report.lines, sep="\n", flush=True)


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def span(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours // 24}d {hours % 24}h" if hours >= 48 else f"{hours}:{minutes:02}:{seconds:02}"
