"""Gives the daemon's errors the classes, names and lines that a user of PyTorch looks for."""

from __future__ import annotations

import os
from types import CodeType, TracebackType

import torch

from tensord._base import errors
from tensord._transport import call_sites

_TORCH = os.path.dirname(torch.__file__) + os.sep
_FUNCTIONS = {_TORCH + "functional.py", os.path.join(_TORCH, "nn", "functional.py")}


class OutOfMemoryError(torch.OutOfMemoryError, errors.OutOfMemoryError):  # type: ignore[misc]
    __module__ = "torch"


class LinAlgError(torch.linalg.LinAlgError, errors.LinAlgError):  # type: ignore[misc]
    __module__ = "torch.linalg"


class _Translation:
    def __enter__(self) -> None:
        pass

    def __exit__(
        self, cls: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if cls is errors.OutOfMemoryError:
            # Accelerate and Lightning retry with a smaller batch when they find these words.
            raise OutOfMemoryError(f"tensord out of memory. {error}") from None
        if cls is errors.LinAlgError:
            raise LinAlgError(str(error)) from None


translated = _Translation()  # A context manager, for each place that waits for the daemon.


def _op_of(code: CodeType) -> str | None:
    """The op that a function of PyTorch is, if users call it as one."""
    is_public = code.co_filename in _FUNCTIONS and code.co_name[0] not in "_<"
    return code.co_name if is_public or code.co_name == "backward" else None


def register() -> None:
    call_sites.add_library(_TORCH, _op_of)
    call_sites.add_library("<eval_with_key>")  # The code of a compiled graph.
