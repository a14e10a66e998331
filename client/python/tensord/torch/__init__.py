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
    _cuda,
    _distributed,
    _errors,
    _fallback,
    _kernels,
    _libraries,
    _lowerings,
    _module,
    _optimizers,
    _profiler,
    _random,
    _results,
    _storage_ops,
)
from tensord.torch._cuda import alias_cuda
from tensord.torch._device import get_device_name, set_devices
from tensord.torch._fallback import allow_client_fallback
from tensord.torch._interop import from_tensord, to_tensord
from tensord.torch._published import from_published
from tensord.torch._quantize import quantize

__all__ = [
    "alias_cuda",
    "allow_client_fallback",
    "from_published",
    "from_tensord",
    "get_device_name",
    "quantize",
    "set_devices",
    "to_tensord",
]

_errors.register()
_module.register()
# A torch.library.Library's kernels last as long as it does.
_registered = [module.register() for module in (_storage_ops, _composites, _fallback, _autocast)]
_registered.append(_kernels.register(_lowerings.table()))
_registered += _results.register(), _distributed.register()
_compile.register()
_optimizers.register()
_profiler.register()
_random.register()
_libraries.register()
_cuda.register()
