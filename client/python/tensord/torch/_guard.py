"""Keeps an exception in a backward hook from aborting the process.

While such an exception is pending, PyTorch's engine leaves a stream guard, whose destructor asks
the device guard for its type. A Python method cannot return then, and a destructor may not fail. So
the method takes the exception out of the way, and it is raised again when the engine has returned.
"""

from __future__ import annotations

import threading
from typing import Any

import torch

_TYPE = torch._C._autograd.DeviceType.PrivateUse1
_local = threading.local()


class DeviceGuard(torch._C._acc.DeviceGuard):  # type: ignore[misc]
    def type_(self) -> Any:
        try:
            sum(*[()])  # Python notices a pending exception here.
        except BaseException as error:
            _local.error = error.__cause__ if isinstance(error, SystemError) else error
        return _TYPE


def register() -> None:
    run = torch.autograd._engine_run_backward

    def run_and_raise(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except Exception:
            if (error := vars(_local).pop("error", None)) is None:
                raise
        raise error

    torch.autograd._engine_run_backward = run_and_raise
