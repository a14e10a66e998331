"""Names the user's source line in 64 bits, cheaply enough to do it for every op.

From the top, a site has the number of an op's name, that of a code object, and a bytecode offset.
The name is the one that the user called, where that differs from the daemon's op.
"""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from collections.abc import Callable
from functools import partial
from types import CodeType, FrameType
from typing import NamedTuple

_NAME_SHIFT, _CODE_SHIFT = 44, 24
_CODE_NUMBERS = (1 << _NAME_SHIFT - _CODE_SHIFT) - 1
_SWEEP_PERIOD = 1 << 16  # After so many new code objects, the dead ones are forgotten.


class _Source(NamedTuple):
    """It outlives the code, as an error may. To hold the code would keep its compiled graphs."""

    code: weakref.ref[CodeType]
    file: str
    lines: list[tuple[int, int, int | None]]


# For each prefix of file names that are not the user's: the op that a function there is, if any.
_libraries: dict[str, Callable[[CodeType], str | None]] = {
    os.path.dirname(os.path.dirname(__file__)) + os.sep: lambda code: None
}
_names = [""]
_numbers = itertools.count()
_class_by_id: dict[int, int] = {}
_sources: dict[int, _Source] = {}  # By the code's number.


def add_library(prefix: str, op_of: Callable[[CodeType], str | None] = lambda code: None) -> None:
    _libraries[prefix] = op_of
    _class_by_id.clear()


def named(op: str) -> int:
    """The part of a site that stands for this name."""
    if op not in _names:
        _names.append(op)
    return _names.index(op) << _NAME_SHIFT


def current(name: int = 0, skipped: int = 3) -> int:
    """The site of the innermost caller that is the user's. So many frames are known not to be."""
    try:
        frame: FrameType | None = sys._getframe(skipped)
    except ValueError:  # They were called from C.
        return name
    while frame is not None:
        number = _class_by_id.get(id(frame.f_code))
        if number is None:
            number = classify(frame.f_code)
        if number > 0:
            return name + number + frame.f_lasti
        if number < 0 and name:
            name = -number
        frame = frame.f_back
    return name


def classify(code: CodeType) -> int:
    """The user's code gets its part of a site. A library's gets minus that of its op, or 0."""
    number = next(_numbers) % _CODE_NUMBERS + 1
    if number % _SWEEP_PERIOD == 0:
        for known, source in list(_sources.items()):
            if source.code() is None:
                _sources.pop(known, None)
    op_of = next((f for path, f in _libraries.items() if code.co_filename.startswith(path)), None)
    # The callback is a built-in function, in which Ctrl-C cannot land.
    reference = weakref.ref(code, partial(_class_by_id.pop, id(code)))
    _sources[number] = _Source(reference, code.co_filename, [] if op_of else list(code.co_lines()))
    part = -named(op_of(code) or "") if op_of else number << _CODE_SHIFT
    _class_by_id[id(code)] = part
    return part


def op_name(site: int) -> str:
    number = site >> _NAME_SHIFT
    return _names[number] if number < len(_names) else ""


def source_line(site: int) -> str | None:
    number, offset = divmod(site % (1 << _NAME_SHIFT), 1 << _CODE_SHIFT)
    if (source := _sources.get(number)) is None:
        return None
    line = next((n for start, end, n in source.lines if start <= offset < end), None)
    return f"{source.file}:{line}"
