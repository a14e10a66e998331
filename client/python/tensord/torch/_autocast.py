"""`torch.autocast("tensord")`, with the ops that PyTorch casts on CUDA."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from tensord import _autocast
from tensord.torch._device import NAME

_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
_ALSO_NARROWED = {"convolution", "addbmm", "addr", "prelu"}
_ALSO_WIDENED = {"cross_entropy_loss", "native_layer_norm", "cosine_similarity"}


def _cast(op: Any, narrows: bool, *args: Any, **kwargs: Any) -> Any:
    dtype = torch.get_autocast_dtype(NAME) if narrows else torch.float32

    def cast(x: Any) -> Any:
        is_eligible = x.device.type == NAME and x.is_floating_point() and x.itemsize < 8
        return x.to(dtype) if is_eligible else x

    with torch._C._ExcludeDispatchKeyGuard(_KEY):
        args, kwargs = tree_map_only(torch.Tensor, cast, (args, kwargs))
        return op(*args, **kwargs)


def register() -> Any:
    everything, aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    narrowed = _autocast.NARROWED | _ALSO_NARROWED
    for name in narrowed | _autocast.WIDENED | _ALSO_WIDENED:
        packet = getattr(torch.ops.aten, name, None)
        for op in (
            getattr(packet, overload) for overload in (packet.overloads() if packet else ())
        ):
            if torch._C._dispatch_has_kernel(op.name()) and not op._schema.is_mutable:
                aten.impl(op, functools.partial(_cast, op, name in narrowed), "AutocastPrivateUse1")
    return everything, aten
