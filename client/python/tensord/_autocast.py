"""Mixed precision: products in 16 bits, and what needs the range in 32."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tensord import _tensor, _types
from tensord._grad_state import mode
from tensord._op import Op
from tensord._types import DTYPES

# PyTorch's lists for CUDA, as far as the daemon has the ops.
NARROWED = frozenset(
    """addmm addmv baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d einsum linalg_multi_dot linalg_vecdot linear matmul mm mv
    scaled_dot_product_attention""".split()
)
WIDENED = frozenset(
    """acos asin binary_cross_entropy binary_cross_entropy_with_logits cdist cosh cross_entropy
    cumprod cumsum dist erfinv exp expm1 group_norm huber_loss kl_div l1_loss layer_norm
    linalg_matrix_norm linalg_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp
    mse_loss nll_loss norm pow prod reciprocal resample rsqrt sinh smooth_l1_loss softmax softplus
    sum tan""".split()
)
# These get float32 if any of their operands has it.
PROMOTED = frozenset("addcdiv addcmul atan2 cross dot index_put scatter_add tensordot vdot".split())
_ALL = NARROWED | WIDENED | PROMOTED


def cast_arguments(op: Op, args: tuple[Any, ...]) -> tuple[Any, ...]:
    if op.name not in _ALL:
        return args
    if op.name in PROMOTED and not any(getattr(x, "dtype", 0) is DTYPES["float32"] for x in args):
        return args
    dtypes = dict(mode.autocast)

    def cast(x: Any) -> Any:
        if isinstance(x, (list, tuple)):
            return [cast(item) for item in x]
        if not isinstance(x, _tensor.Tensor) or x.device.type not in dtypes:
            return x
        wanted = dtypes[x.device.type] if op.name in NARROWED else DTYPES["float32"]
        return x.to(wanted) if x.is_floating_point() and x.itemsize < 8 else x

    return tuple(map(cast, args))


@contextlib.contextmanager
def autocast(
    device_type: str, dtype: _types.dtype | None = None, enabled: bool = True
) -> Iterator[None]:
    """Casts this thread's operands on a kind of device. Use it as a context or as a decorator.

    Products and convolutions get `dtype`, which is float16 on "cuda" and bfloat16 on "cpu" by
    default. Sums, norms, softmax and losses get float32. float64 is left as it is.
    """
    if device_type not in ("cpu", "cuda"):
        raise RuntimeError(f"autocast: device_type must be 'cpu' or 'cuda', not {device_type!r}")
    dtype = dtype or DTYPES["float16" if device_type == "cuda" else "bfloat16"]
    if not dtype.is_floating_point or dtype.itemsize != 2:
        raise TypeError(f"autocast: dtype must be float16 or bfloat16, not {dtype}")
    outer = mode.autocast
    others = tuple(pair for pair in outer if pair[0] != device_type)
    mode.autocast = (*others, (device_type, dtype)) if enabled else others
    try:
        yield
    finally:
        mode.autocast = outer
