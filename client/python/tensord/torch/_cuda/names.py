"""Translates devices between the program, which says `cuda`, and PyTorch, which says `tensord`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from tensord.torch._device import NAME

Function = Callable[..., Any]

_INSIDERS = ("torch.", "tensord.")
_DEVICE_KEYWORDS = ("device", "device_type")
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
_RELAYS = ("device", "is_cuda", "__torch_function__")  # A subclass asks these for its own caller.


def inward(value: Any) -> Any:
    """Anything but a CUDA device, or the name of one, stays as it is."""
    if isinstance(value, str):
        return NAME + value[4:] if value == "cuda" or value.startswith("cuda:") else value
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device(NAME, value.index)
    return value


@functools.cache
def outward(device: Any) -> Any:
    is_ours = device is not None and device.type == NAME
    return torch.device("cuda", device.index) if is_ours else device


def is_program(frame: FrameType) -> bool:
    """Whether the code is neither PyTorch's nor tensord's."""
    return not f"{frame.f_globals.get('__name__')}.".startswith(_INSIDERS)


def program_asks(tensor: Any = None) -> bool:
    """Whether the program has called the function that calls this one."""
    if torch.compiler.is_dynamo_compiling():
        return False
    frame = sys._getframe(2)
    if tensor is not None and type(tensor) not in _PLAIN_TENSORS:
        while frame.f_back and frame.f_code.co_name in _RELAYS:
            frame = frame.f_back
    return is_program(frame)


def takes_keyword(function: Function) -> Function:
    """For a function whose device can only be given as `device=`."""

    @functools.wraps(function)
    def translating(*args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = inward(kwargs["device"])
        return function(*args, **kwargs)

    return translating


def takes_device(function: Function) -> Function:
    """For a function whose device may be in any position."""

    @functools.wraps(function)
    def translating(*args: Any, **kwargs: Any) -> Any:
        for keyword in _DEVICE_KEYWORDS:
            if keyword in kwargs:
                kwargs[keyword] = inward(kwargs[keyword])
        return function(*[inward(arg) for arg in args], **kwargs)

    return translating


def gives_device(function: Function) -> Function:
    @functools.wraps(function)
    def translating(*args: Any, **kwargs: Any) -> Any:
        device = function(*args, **kwargs)
        return outward(device) if program_asks() else device

    return translating


def tells_program(answer: Function) -> Callable[[Function], Function]:
    """Answers the program. PyTorch is told no, or it would reach for CUDA's libraries."""

    def patch(function: Function) -> Function:
        @functools.wraps(function)
        def answering(*args: Any, **kwargs: Any) -> Any:
            # Dynamo traces this function, or else calls it, for the code that it compiles.
            is_compiled = (
                torch.compiler.is_dynamo_compiling()
                or sys._getframe(1).f_globals.get("__name__") == "torch._dynamo.variables.torch"
            )
            return (is_compiled or program_asks()) and answer()

        return answering

    return patch
