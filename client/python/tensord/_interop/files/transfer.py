"""Moves tensors' bytes between an open file and the daemon, and shows the progress."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._core import transfer
from tensord._transport import sessions, wire

if TYPE_CHECKING:
    from tensord._tensor import Tensor

QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.1

Progress = Callable[[int, int], object] | bool | None


def read_exactly(file: IO[bytes], count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise ValueError("the file is truncated")
    return data


class Transfer:
    place: tuple[sessions.ClientSession, str]  # Where loaded tensors go.

    def __init__(self, title: str, progress: Progress, total: int = 0) -> None:
        self.total = total
        self.metadata: dict[str, str] = {}  # That of the files that were read.
        self._title = title
        self._progress = (
            progress if progress is not None else sys.stderr is not None and sys.stderr.isatty()
        )
        self._done = 0
        self._due = time.monotonic() + QUIET_SECONDS
        self._shown = False

    def write(self, file: IO[bytes], tensor: Tensor) -> None:
        for piece in transfer.fetch(tensor):
            file.write(piece)
            self._advance(len(piece))

    def read(
        self, file: IO[bytes], dtype: types.dtype, shape: tuple[int, ...], swapped: bool = False
    ) -> Tensor:
        start, size, before = file.tell(), math.prod(shape) * dtype.itemsize, self._done

        def pieces(offset: int) -> Iterator[Any]:
            if file.tell() != start + offset:  # Any seek makes zipfile give up on its checksum.
                file.seek(start + offset)
            for at in range(offset, size, wire.PIECE_BYTES):
                piece = read_exactly(file, min(size - at, wire.PIECE_BYTES))
                yield np.frombuffer(piece, dtype._name).byteswap().tobytes() if swapped else piece
                if (ahead := before + at + len(piece) - self._done) > 0:
                    self._advance(ahead)

        session, device = self.place
        return transfer.upload(session, pieces, dtype, shape, device)

    def _advance(self, count: int) -> None:
        self._done += count
        if callable(self._progress):
            self._progress(self._done, self.total)
        elif self._progress and time.monotonic() >= self._due:
            self._show("")

    def _show(self, end: str) -> None:
        self._due, self._shown = time.monotonic() + REFRESH_SECONDS, True
        print(
            f"\r{self._title}: {self._done >> 20} of {self.total >> 20} MiB",
            end=end,
            file=sys.stderr,
            flush=True,
        )

    def __enter__(self) -> Transfer:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            self._show("\n")
