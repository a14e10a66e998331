"""transformers' `Trainer`, which would take the CPU, and forget the device's random state."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tensord.torch import _device, _random


def setup_devices(original: Any) -> Any:
    """It is a cached property."""

    def choose(arguments: Any) -> Any:
        device = original.func(arguments)
        is_last_resort = not arguments.use_cpu and "ACCELERATE_TORCH_DEVICE" not in os.environ
        if device.type in ("cpu", "mps") and is_last_resort:
            arguments._n_gpu = 1
            return _device.torch_device(_device.current_device())
        return device

    if not isinstance(original, functools.cached_property):
        return original
    chosen = functools.cached_property(choose)
    chosen.attrname = original.attrname
    return chosen


def _state_file(trainer: Any, folder: str) -> Path:
    return Path(folder, f"rng_state_{_device.NAME}_{trainer.args.process_index}.pth")


def save_rng_state(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def save(self: Any, output_dir: str) -> None:
        original(self, output_dir)
        if self.args.device.type == _device.NAME:
            torch.save(_random.get_rng_state(), _state_file(self, output_dir))

    return save


def load_rng_state(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def load(self: Any, checkpoint: str | None) -> None:
        original(self, checkpoint)
        if checkpoint is not None and (file := _state_file(self, checkpoint)).is_file():
            _random.set_rng_state(torch.load(file, weights_only=True))

    return load
