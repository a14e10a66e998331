"""Importing this registers the PyTorch device `tensord`, and the `torch.compile` backend.

import tensord.torch
model.to("tensord")
"""

import torch as _torch

if tuple(map(int, _torch.__version__.split(".")[:2])) < (2, 10):
    raise ImportError(
        f"tensord.torch needs PyTorch 2.10 or later, and this is {_torch.__version__}"
    )

from tensord.torch import (
    _autocast,
    _compile,
    _composites,
    _errors,
    _fallback,
    _kernels,
    _lowerings,
    _module,
    _profiler,
    _random,
    _storage_ops,
)
from tensord.torch._device import get_device_name, set_devices
from tensord.torch._fallback import allow_client_fallback
from tensord.torch._interop import from_tensord, to_tensord
from tensord.torch._quantize import quantize

__all__ = [
    "allow_client_fallback",
    "from_tensord",
    "get_device_name",
    "quantize",
    "set_devices",
    "to_tensord",
]

_errors.register()
_module.register()
# A library's kernels last as long as it does.
_libraries = [module.register() for module in (_storage_ops, _composites, _fallback, _autocast)]
_libraries.append(_kernels.register(_lowerings.table()))
_compile.register()
_profiler.register()
_random.register()
