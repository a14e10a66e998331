"""Names the user's source line in 64 bits, cheaply enough to do it for every op.

From the top, a site has the number of an op's name, that of a code object, and a bytecode offset.
The name is the one that the user called, where that differs from the daemon's op.
"""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType

_NAME_SHIFT, _CODE_SHIFT = 44, 24
_CODE_NUMBERS = (1 << _NAME_SHIFT - _CODE_SHIFT) - 1
_MAX_CODES = 1 << 16

# For each prefix of file names that are not the user's: the op that a function there is, if any.
_libraries: dict[str, Callable[[CodeType], str | None]] = {
    os.path.dirname(os.path.dirname(__file__)) + os.sep: lambda code: None
}
_names = [""]
_numbers = itertools.count()
_class_by_id: dict[int, int] = {}
_classified: list[CodeType] = []  # This keeps those ids from being reused.
_code_by_base: dict[int, CodeType] = {}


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
    if len(_classified) >= _MAX_CODES:
        _class_by_id.clear()
        _classified.clear()
        _code_by_base.clear()
    op_of = next((f for path, f in _libraries.items() if code.co_filename.startswith(path)), None)
    if op_of is None:
        number = next(_numbers) % _CODE_NUMBERS + 1 << _CODE_SHIFT
        _code_by_base[number] = code
    else:
        number = -named(op_of(code) or "")
    _classified.append(code)
    _class_by_id[id(code)] = number
    return number


def op_name(site: int) -> str:
    number = site >> _NAME_SHIFT
    return _names[number] if number < len(_names) else ""


def source_line(site: int) -> str | None:
    offset = site % (1 << _CODE_SHIFT)
    code = _code_by_base.get(site % (1 << _NAME_SHIFT) - offset)
    if code is None:
        return None
    line = next((n for start, end, n in code.co_lines() if start <= offset < end), None)
    return f"{code.co_filename}:{line}"
