"""The device guard of the pure-Python path.

PyTorch asks it for its type where an exception aborts the process, and there are two sources of
one. An exception from a backward hook may be pending, which keeps any Python function from
returning. And Ctrl-C may come, even between the lookup of the method and its call, where pybind11
runs signal handlers. So the lookup sets both aside, and the call lets Ctrl-C through again.
"""

from __future__ import annotations

import _signal  # `signal` wraps each handler in an enum, which is slow.
import _thread
import contextlib
import gc
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tensord._base.interrupts import in_background

_TYPE = torch._C._autograd.DeviceType.PrivateUse1


def _postpone(*signal: Any) -> None:
    in_background(_thread.interrupt_main)


def _answer() -> Any:
    try:
        if _local.handler is not None:
            handler, _local.handler = _local.handler, None
            _signal.signal(_signal.SIGINT, handler)
    except KeyboardInterrupt:
        _postpone()
    return _TYPE


def _lookups() -> Iterator[Callable[[], Any]]:
    """A generator, as it resumes inside its `try`. A function could be interrupted before that."""
    is_main = threading.current_thread() is threading.main_thread()
    while True:
        try:
            while True:
                sum(*[()])  # Python notices a pending exception here.
                handler = _signal.getsignal(_signal.SIGINT)
                if is_main and callable(handler) and handler is not _postpone:
                    _local.handler = handler
                    _signal.signal(_signal.SIGINT, _postpone)
                yield _answer
        except GeneratorExit:
            return
        except KeyboardInterrupt:
            _postpone()
        except BaseException as error:
            _local.error = error.__cause__ if isinstance(error, SystemError) else error


class _Local(threading.local):
    error: BaseException | None = None  # To be raised when the autograd engine has returned.
    handler: Any = None  # That of SIGINT, while it is set aside.

    def __init__(self) -> None:
        self.resume = _lookups().__next__

    method = property(operator.methodcaller("resume"))


_local = _Local()


class DeviceGuard(torch._C._acc.DeviceGuard):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.local = _local

    # No call may return, and no search may miss, on the way from here to the generator. Either
    # would notice a pending exception.
    type_ = property(operator.attrgetter("local.method"))


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A collection that starts during the lookup would drop the exception that is pending."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def register() -> None:
    run = torch.autograd._engine_run_backward

    def run_and_raise(*args: Any, **kwargs: Any) -> Any:
        # PyTorch's own threads for backward passes know only device 0, and abort on an exception.
        with torch.autograd.set_multithreading_enabled(False), _without_collection():
            try:
                return run(*args, **kwargs)
            except Exception:
                error, _local.error = _local.error, None
                if error is None:
                    raise
        raise error

    torch.autograd._engine_run_backward = run_and_raise
