"""Lets transformers' `generate` run ahead of the answer to "has every sequence ended?".

It asks that after each token, which would cost a round trip. Here the answers come as many steps
late as a round trip lasts, and the steps that were taken after the end are undone.
"""

from __future__ import annotations

import collections
import functools
import inspect
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tensord._base.interrupts import Mailbox
from tensord._transport import wire
from tensord.torch import _device, _random, _storages
from tensord.torch._errors import translated

MAX_STEPS_AHEAD = 32

_ARGUMENTS = ["input_ids", "max_length", "cache", "cache_is_returned", "streamer"]


class _Step(NamedTuple):
    reply: Mailbox  # Whether any sequence goes on, and then each one's token.
    random_offset: int  # The generator's, after this step.


class _Local(threading.local):
    running: Callable[[], _RunAhead | None] | None = (
        None  # A weak reference, as `generate` may raise.
    )


_local = _Local()


class _RunAhead:
    """Stands in for transformers' `StopCheck`."""

    def __init__(
        self, input_ids: Any, max_length: int | None, cache: Any, is_returned: bool, streamer: Any
    ) -> None:
        self._max_length, self._streamer = max_length, streamer
        self._cache = cache if is_returned else None
        self._session = _device.session()
        self._generator = _random.default_generator(input_ids.device)
        self._unanswered: collections.deque[_Step] = collections.deque()
        self._has_ended = False
        self._steps, self._start = 0, 0.0
        _local.running = weakref.ref(self)

    def __call__(self, unfinished: Any, tokens: Any, length: int) -> bool:
        question = _storages.handle_for(torch.cat([unfinished.max()[None], tokens]).long())
        step = _Step(Mailbox(), self._generator.get_offset())
        question.session.post(wire.READ, question.number, into=step.reply)
        self._unanswered.append(step)
        self._await_answers(self._steps_ahead())
        return self._has_ended or (self._max_length is not None and length >= self._max_length)

    def finish(self) -> int:
        """Returns how many steps to undo."""
        _local.running = None
        self._await_answers(0)
        if self._cache is not None and self._unanswered:
            self._cache.crop(-len(self._unanswered))
        return len(self._unanswered)

    def _steps_ahead(self) -> int:
        """One for the daemon to work on, and as many as pass during a round trip."""
        now = time.perf_counter()
        if self._steps == 0:  # A reader is waiting for the first token.
            self._steps, self._start = 1, now
            return min(self._streamer is None, MAX_STEPS_AHEAD)
        period = (now - self._start) / self._steps
        self._steps += 1
        return round(min(1 + self._session.pipeline.latency / period, MAX_STEPS_AHEAD))

    def _await_answers(self, left: int) -> None:
        steps = self._unanswered
        while not self._has_ended and steps and (len(steps) > left or steps[0].reply.is_full):
            step = steps.popleft()
            with translated:
                data = self._session.collect(step.reply).tensor.data
            goes_on, *tokens = memoryview(data).cast("q")
            if self._streamer is not None:
                self._streamer.put(torch.tensor(tokens, device="cpu"))
            if not goes_on:  # How far it ran ahead must not show in later random numbers.
                self._has_ended = True
                self._generator.set_offset(step.random_offset)


def _can_be_rolled_back(cache: Any) -> bool:
    """Sliding windows and recurrent states forget what they would need."""
    layers = getattr(cache, "self_attention_cache", cache).layers
    return all(type(layer).__name__ == "DynamicLayer" for layer in layers)


def stop_check(original: Any) -> Any:
    if list(inspect.signature(original).parameters) != _ARGUMENTS:
        return original

    class DeferredStopCheck(original):  # type: ignore[misc]
        def __new__(cls, input_ids: Any, *args: Any) -> Any:
            is_ours = _storages.is_ours(input_ids)
            return _RunAhead(input_ids, *args) if is_ours else super().__new__(cls)

        @staticmethod
        def is_supported(device: Any, cache: Any, is_returned: bool, **context: Any) -> bool:
            if not _device.is_meant_by(device):
                return bool(original.is_supported(device, cache, is_returned, **context))
            is_kept = cache is not None and is_returned
            return not context.get("is_assistant") and (not is_kept or _can_be_rolled_back(cache))

    return DeferredStopCheck


def skip_while_ahead(original: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that reads a tensor at each step, only to warn or to find a shortcut.

    With None for its first argument, it has nothing to read.
    """

    @functools.wraps(original)
    def unless_ahead(*args: Any, **kwargs: Any) -> Any:
        is_ahead = not torch.compiler.is_compiling() and _local.running and _local.running()
        return False if is_ahead and args and args[0] is not None else original(*args, **kwargs)

    return unless_ahead
