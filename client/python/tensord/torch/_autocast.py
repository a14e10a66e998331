"""`torch.autocast("tensord")`, with the ops that PyTorch casts on CUDA."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from tensord._base import autocast_lists
from tensord.torch._device import NAME
from tensord.torch._untraced import Library

_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
_NARROWED = autocast_lists.NARROWED | set(
    """_convolution _scaled_dot_product_flash_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell
    addbmm addr chain_matmul conv_tbc convolution gru_cell lstm_cell prelu rnn_relu_cell
    rnn_tanh_cell""".split()
)
_WIDENED = autocast_lists.WIDENED | set(
    """_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d cosine_embedding_loss cosine_similarity
    cross_entropy_loss frobenius_norm hinge_embedding_loss margin_ranking_loss multi_margin_loss
    multilabel_margin_loss native_layer_norm nll_loss2d nuclear_norm pdist poisson_nll_loss renorm
    linalg_matrix_sqrth rms_norm soft_margin_loss triplet_margin_loss upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d""".split()
)
_PROMOTED = autocast_lists.PROMOTED | {"bilinear", "grid_sampler"}


def _cast(op: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    narrows = name in _NARROWED or (
        name in _PROMOTED and all(getattr(x, "dtype", None) != torch.float32 for x in args)
    )
    dtype = torch.get_autocast_dtype(NAME) if narrows else torch.float32

    def cast(x: Any) -> Any:
        is_eligible = x.device.type == NAME and x.is_floating_point() and x.itemsize < 8
        return x.to(dtype) if is_eligible else x

    with torch._C._ExcludeDispatchKeyGuard(_KEY):
        args, kwargs = tree_map_only(torch.Tensor, cast, (args, kwargs))
        return op(*args, **kwargs)


def _is_cast_on_cuda(op: Any) -> bool:
    name = op.name()
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(torch._C._dispatch_has_kernel(name) and has_kernel(name, "AutocastCUDA"))


def register() -> Any:
    everything, aten = Library("_", "IMPL"), Library("aten", "IMPL")
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for name in _NARROWED | _WIDENED | _PROMOTED:
        packet = getattr(torch.ops.aten, name, None)
        for op in (
            getattr(packet, overload) for overload in (packet.overloads() if packet else ())
        ):
            if _is_cast_on_cuda(op):
                aten.impl(op, functools.partial(_cast, op, name), "AutocastPrivateUse1")
    return everything, aten
