"""The `kernels` package, whose compiled layers would read a tensor's address."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensord.torch._device import NAME, is_meant_by


def kernelize(original: Callable[..., Any]) -> Callable[..., Any]:
    """Leaves a model on the device with its plain layers."""

    @functools.wraps(original)
    def replace_layers(model: Any, *, device: Any = None, **options: Any) -> Any:
        is_ours = device in (NAME, "cuda") and is_meant_by(device)
        return model if is_ours else original(model, device=device, **options)

    return replace_layers
