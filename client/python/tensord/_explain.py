"""Pictures how a view's shape, strides and offset map onto its storage. It reads no elements."""

from __future__ import annotations

import html
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensord._tensor import Tensor

CELLS = 64  # How much of the storage is drawn.
PER_ROW = 8
MAX_ELEMENTS = 4096  # How many elements are traced to those cells.


class Explanation:
    """Text when printed, and a drawing in a notebook."""

    def __init__(self, tensor: Tensor) -> None:
        shape, strides, offset = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
        size = tensor._spec.storage_size
        self._axes = list(zip(shape, strides))
        terms = (f" {'-' if s < 0 else '+'} {abs(s)} * i{d}" for d, s in enumerate(strides))
        self._lines = [
            f"shape {shape}, strides {strides}, offset {offset}",
            f"storage: {size} elements of {tensor.dtype._name} on {tensor.device}",
            f"position = {offset}{''.join(terms)}",
            ", ".join(_traits(tensor)),
        ]
        lowest = offset + sum(min(s, 0) * (n - 1) for n, s in self._axes) if tensor.numel() else 0
        first = 0 if size <= CELLS else lowest // PER_ROW * PER_ROW
        self._cells: dict[int, list[tuple[int, ...]]] = {
            p: [] for p in range(first, min(first + CELLS, size))
        }
        if tensor.numel():
            for _, (position, index) in zip(
                range(MAX_ELEMENTS), self._trace(lowest, (), first + CELLS)
            ):
                self._cells[position].append(index)
        self._footer = f"... and {size - len(self._cells)} more positions" * (
            len(self._cells) < size
        )

    def _trace(
        self, position: int, index: tuple[int, ...], end: int
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The elements that lie before `end`. Each dimension is walked upward through the
        storage."""
        if len(index) == len(self._axes):
            yield position, index
            return
        size, stride = self._axes[len(index)]
        # Two repeats are enough to show that there are some.
        for step in range(min(size, CELLS if stride else 2)):
            if position + step * abs(stride) >= end:
                return
            yield from self._trace(
                position + step * abs(stride),
                (*index, size - 1 - step if stride < 0 else step),
                end,
            )

    def _labels(self) -> dict[int, str]:
        """The first index at each position, with a plus if there are others."""
        return {
            position: f"[{','.join(map(str, min(indices)))}]{'+' * (len(indices) > 1)}"
            if indices
            else "."
            for position, indices in self._cells.items()
        }

    def __repr__(self) -> str:
        labels = list(self._labels().items())
        width = max((len(label) for _, label in labels), default=0)
        margin = max((len(str(position)) for position, _ in labels[::PER_ROW]), default=0)
        rows = [
            f"{labels[i][0]:>{margin}} | "
            + " ".join(label.ljust(width) for _, label in labels[i : i + PER_ROW])
            for i in range(0, len(labels), PER_ROW)
        ]
        return "\n".join(line.rstrip() for line in (*self._lines, "", *rows, self._footer)).rstrip()

    def _repr_svg_(self) -> str:
        labels = self._labels()
        width, height, top = (
            16 + 8 * max([6, *map(len, labels.values())]),
            40,
            20 * len(self._lines) + 12,
        )
        parts = [
            f'<text x="4" y="{18 + 20 * i}">{html.escape(line)}</text>'
            for i, line in enumerate(self._lines)
        ]
        for i, (position, label) in enumerate(labels.items()):
            x, y = 4 + i % PER_ROW * width, top + i // PER_ROW * height
            indices = self._cells[position]
            # Each index of the first dimension has a hue of its own.
            fill = (
                f"hsl({(210 + 47 * sum(min(indices)[:1])) % 360},70%,82%)" if indices else "#f3f3f3"
            )
            parts += (
                f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}" '
                'stroke="#999"/>',
                f'<text x="{x + 3}" y="{y + 11}" font-size="9" fill="#555">{position}</text>',
                f'<text x="{x + width // 2}" y="{y + 29}" '
                f'text-anchor="middle">{label.strip(".")}</text>',
            )
        bottom = top + -(-len(labels) // PER_ROW) * height + 24
        parts.append(f'<text x="4" y="{bottom - 6}">{self._footer}</text>')
        total = 8 + max(PER_ROW * width, 8 * max(map(len, self._lines)))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{total}" height="{bottom}" '
            'font-family="monospace" '
            f'font-size="13" style="background:white">{"".join(parts)}</svg>'
        )


def _traits(tensor: Tensor) -> Iterator[str]:
    yield "contiguous" if tensor.is_contiguous() else "not contiguous"
    for d, (size, stride) in enumerate(zip(tensor.shape, tensor.stride())):
        if size > 1 and stride <= 0:
            yield f"dimension {d} {'runs backward' if stride else 'repeats one slice'}"


def explain(tensor: Tensor) -> Explanation:
    """A picture of where a tensor's elements lie in its storage. Each cell has its element's
    index."""
    return Explanation(tensor)
