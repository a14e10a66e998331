"""Names the user's source line in 64 bits, cheaply enough to do it for every op."""

from __future__ import annotations

import itertools
import os
import sys
from types import CodeType, FrameType

_MAX_CODES = 1 << 16
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OURS = -1

# A site is the number of a code object in its upper half, and a bytecode offset in the lower.
_numbers = itertools.count(1)
_base_by_id: dict[int, int] = {}
_code_by_base: dict[int, CodeType] = {}  # This also keeps those ids from being reused.


def current() -> int:
    """The site of the innermost caller outside this package, which the nearest two never are."""
    try:
        frame: FrameType | None = sys._getframe(3)
    except ValueError:  # They were called from C.
        return 0
    while frame is not None:
        code = frame.f_code
        base = _base_by_id.get(id(code)) or _register(code)
        if base > 0:
            return base + frame.f_lasti
        frame = frame.f_back
    return 0


def _register(code: CodeType) -> int:
    if len(_code_by_base) >= _MAX_CODES:
        _base_by_id.clear()
        _code_by_base.clear()
    base = (next(_numbers) << 32) * (_OURS if code.co_filename.startswith(_PACKAGE) else 1)
    _code_by_base[base] = code
    _base_by_id[id(code)] = base
    return base


def source_line(site: int) -> str | None:
    offset = site & 0xFFFFFFFF
    code = _code_by_base.get(site - offset)
    if code is None:
        return None
    line = next((n for start, end, n in code.co_lines() if start <= offset < end), None)
    return f"{code.co_filename}:{line}"
