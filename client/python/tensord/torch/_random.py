"""Generators. As on CUDA, their state is a seed and an offset that the client keeps.

A random op carries that state in its command, so saving and restoring it costs no round trip.
"""

from __future__ import annotations

import functools
import secrets
import struct
import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._C import DispatchKey
from torch._prims import rng_prims

from tensord.torch import _device
from tensord.torch._commands import forbid_replay
from tensord.torch._device import NAME
from tensord.torch._native import core

OFFSET_STEP = 4  # For each op. CUDA's offsets are multiples of it too.

_STATE = struct.Struct("<QQ")
_lock = threading.Lock()


class _Generator:
    """What the pure-Python path needs of `torch.Generator`, which only C++ can implement."""

    def __init__(self) -> None:
        self._seed = self._offset = 0

    def manual_seed(self, seed: int) -> _Generator:
        self._seed, self._offset = seed % 2**64, 0
        return self

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> None:
        self._offset = offset


class _Defaults:
    generators: dict[int, Any] = {}  # noqa: RUF012
    seed: int | None = None  # For those that are yet to be made.


def _fresh_seed() -> int:
    return secrets.randbits(53)


def default_generator(device: Any = None) -> Any:
    index = _device.index_for(device)
    if index not in _Defaults.generators:
        made = torch.Generator(_device.torch_device(index)) if core else _Generator()
        made.manual_seed(_fresh_seed() if _Defaults.seed is None else _Defaults.seed)
        _Defaults.generators.setdefault(index, made)
    return _Defaults.generators[index]


def draw(generator: Any, index: int, step: int = OFFSET_STEP) -> tuple[int, int]:
    """The seed and the offset for one call. It moves the generator on."""
    if generator is None:
        generator = default_generator(index)
    elif generator.device.type != NAME:
        raise RuntimeError(
            f"Expected a '{NAME}' device type for generator but found '{generator.device.type}'"
        )
    else:
        forbid_replay()
    with _lock:
        offset = generator.get_offset()
        generator.set_offset((offset + step) % 2**64)
    return generator.initial_seed(), offset


def manual_seed(seed: int) -> None:
    default_generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """`torch.manual_seed` calls this, which must not start a daemon."""
    _Defaults.seed = int(seed)
    for generator in _Defaults.generators.values():
        generator.manual_seed(_Defaults.seed)


def seed() -> None:
    manual_seed(_fresh_seed())


def seed_all() -> None:
    manual_seed_all(_fresh_seed())


def initial_seed() -> int:
    return int(default_generator().initial_seed())


def get_rng_state(device: Any = None) -> Any:
    forbid_replay()
    generator = default_generator(device)
    state = _STATE.pack(generator.initial_seed(), generator.get_offset())
    return torch.tensor(list(state), dtype=torch.uint8, device="cpu")


def set_rng_state(new_state: Any, device: Any = None) -> None:
    """Also takes the two int64 numbers that release 0.1.0 returned."""
    forbid_replay()
    state = bytes(new_state.cpu().contiguous().view(torch.uint8).tolist())
    if len(state) != _STATE.size:
        raise RuntimeError(f"the state of a {NAME} generator has 16 bytes, not {len(state)}")
    first, offset = _STATE.unpack(state)
    default_generator(device).manual_seed(first).set_offset(offset)


def get_rng_state_all() -> list[Any]:
    return [get_rng_state(index) for index in range(_device.device_count())]


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def _run_and_save(op: Any, *args: Any, **kwargs: Any) -> Any:
    return get_rng_state(), op(*args, **kwargs)


def _run_with(state: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    outer = get_rng_state()
    set_rng_state(state)
    try:
        return op(*args, **kwargs)
    finally:
        set_rng_state(outer)


def _ours_or(
    ours: Callable[..., Any], theirs: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    leaves = [
        x for x in (kwargs.get("device"), *args) if isinstance(x, torch.Tensor | torch.device)
    ]
    for device in (getattr(x, "device", x) for x in leaves):
        if device.type == NAME:
            with _device.Using(device):
                return ours(*args, **kwargs)
    return theirs(*args, **kwargs)


def register() -> None:
    """A compiled graph repeats a draw in its backward pass with these ops, and DTensor draws a
    shard. They have a fixed list of devices. Their fake forms look at that list too, so they take
    the device for a CPU."""
    kernels: dict[Any, Callable[..., Any]] = {
        rng_prims.run_and_save_rng_state: _run_and_save,
        rng_prims.run_with_rng_state: _run_with,
    }
    if sharded := getattr(rng_prims, "run_dtensor_rng_op", None):  # CUDA's suits any device.
        kernels[sharded] = sharded.py_kernels[DispatchKey.CUDA]
    for op, ours in kernels.items():
        key = DispatchKey.BackendSelect
        op.py_kernels[key] = functools.partial(_ours_or, ours, op.py_kernels[key])
        op._dispatch_cache.clear()
    device_of = rng_prims.get_device
    rng_prims.get_device = lambda *call: "cpu" if device_of(*call) == NAME else device_of(*call)
