"""Building blocks that survive a KeyboardInterrupt between any two bytecodes.

Python's own do not. An interrupt inside `threading.Condition` can leave its lock held, and one
inside a `__del__` method or a `weakref` callback is printed and dropped.
"""

from __future__ import annotations

import _thread
import functools
import queue
import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

POLL_SECONDS = 0.1  # A wake-up that an interrupt has lost costs no more than this.

_T = TypeVar("_T")


class Finalizer:
    """Calls a built-in function when this object goes. No bytecode runs then."""

    __slots__ = ("__del__",)

    def __init__(self, function: Callable[..., object], *args: Any) -> None:
        self.__del__ = functools.partial(function, *args)


class Mailbox:
    """A value that one thread puts, and that others may get any number of times."""

    __slots__ = ("_bell", "is_full", "value")

    def __init__(self) -> None:
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.is_full = False
        self.value: Any = None

    def put(self, value: Any) -> None:
        self.value, self.is_full = value, True
        self._bell.put(None)

    def get(self) -> Any:
        while not self.wait(POLL_SECONDS):
            pass
        return self.value

    def wait(self, seconds: float) -> bool:
        """Returns whether the value has come."""
        if not self.is_full:
            try:
                self._bell.put(self._bell.get(timeout=seconds))  # For the next thread that waits.
            except queue.Empty:
                pass
        return self.is_full


def in_background(function: Callable[..., object], *args: Any) -> None:
    _thread.start_new_thread(function, args)  # `Thread.start` waits on a Condition.


def shielded(function: Callable[..., _T], *args: Any) -> _T:
    """Calls a function in a thread that gets no signals. An interrupt ends only the wait for it."""
    if threading.current_thread() is not threading.main_thread():
        return function(*args)
    mailbox = Mailbox()

    def run() -> None:
        try:
            mailbox.put((function(*args), None))
        except Exception as error:
            mailbox.put((None, error))

    in_background(run)
    result: _T = _outcome(mailbox)
    return result


class ShieldedIterator(Generic[_T]):
    """Iterates in one thread that gets no signals, an item ahead of the caller. None ends it."""

    def __init__(self, start: Callable[[], Iterable[_T]]) -> None:
        requests: queue.SimpleQueue[Mailbox | None] = queue.SimpleQueue()
        self._requests, self._stop = requests, Finalizer(requests.put, None)

        def run() -> None:
            failure = None
            try:
                for item in start():
                    if (mailbox := requests.get()) is None:
                        return
                    mailbox.put((item, None))
            except Exception as error:
                failure = error
            if (mailbox := requests.get()) is not None:
                mailbox.put((None, failure))

        in_background(run)

    def __iter__(self) -> ShieldedIterator[_T]:
        return self

    def __next__(self) -> _T:
        self._requests.put(mailbox := Mailbox())
        item: _T | None = _outcome(mailbox)
        if item is None:
            raise StopIteration
        return item


def _outcome(mailbox: Mailbox) -> Any:
    result, error = mailbox.get()
    if error is not None:
        raise error
    return result
