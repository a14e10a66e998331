"""Makes the backend "nccl" mean the process group "tensord"."""

from __future__ import annotations

import functools
import re
from typing import Any

from tensord.torch._cuda.names import Function, inward, program_asks
from tensord.torch._device import NAME


def _inward(value: Any) -> Any:
    """A backend is a name, or a list such as "cpu:gloo,cuda:nccl"."""
    if isinstance(value, str) and re.fullmatch(r"\w+|\w+:[a-zA-Z]+(,\w+:[a-zA-Z]+)*", value):
        return re.sub(r"\b(nccl|cuda)\b", NAME, value, flags=re.IGNORECASE)
    return inward(value)


def takes_backend(original: Function) -> Function:
    @functools.wraps(original)
    def translating(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop("pg_options", None)  # They are NCCL's.
        for name in {"backend", "device_id"} & kwargs.keys():
            kwargs[name] = _inward(kwargs[name])
        return original(*map(_inward, args), **kwargs)

    return translating


def gives_backend(original: Function) -> Function:
    @functools.wraps(original)
    def translating(*args: Any, **kwargs: Any) -> Any:
        name = original(*args, **kwargs)
        if not program_asks():
            return name
        return name.replace(f"{NAME}:", "cuda:").replace(NAME, "nccl")

    return translating
