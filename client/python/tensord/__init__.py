"""Tensors and autograd in a daemon, with PyTorch's names."""

# The other modules refer back to this one, so it has to be the first to start loading.
from tensord._tensor import Tensor  # isort: skip

from tensord import _ops, _types, autograd, cuda, nn
from tensord._errors import OutOfMemoryError, OutOfRangeError, SessionError
from tensord._functions import (
    allclose,
    equal,
    is_tensor,
    manual_seed,
    max,
    min,
    randint,
    set_float32_matmul_precision,
)
from tensord._indexing import as_strided, narrow, select
from tensord._ops import *
from tensord._session import Session, connect, stats, synchronize
from tensord._transfer import as_tensor, from_numpy, tensor
from tensord._types import (
    Size,
    device,
    dtype,
    get_default_device,
    get_default_dtype,
    set_default_device,
    set_default_dtype,
)
from tensord.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__version__ = "0.1.0"

bool = _types.DTYPES["bool"]
int8 = _types.DTYPES["int8"]
int16 = _types.DTYPES["int16"]
int32 = _types.DTYPES["int32"]
int64 = long = _types.DTYPES["int64"]
uint8 = _types.DTYPES["uint8"]
uint16 = _types.DTYPES["uint16"]
uint32 = _types.DTYPES["uint32"]
uint64 = _types.DTYPES["uint64"]
float16 = half = _types.DTYPES["float16"]
bfloat16 = _types.DTYPES["bfloat16"]
float32 = float = _types.DTYPES["float32"]
float64 = double = _types.DTYPES["float64"]
complex64 = _types.DTYPES["complex64"]
complex128 = _types.DTYPES["complex128"]

# fmt: off
__all__ = [
    "OutOfMemoryError", "OutOfRangeError", "Session", "SessionError", "Size", "Tensor", "allclose",
    "as_strided", "as_tensor", "autograd", "bfloat16", "bool", "complex64", "complex128", "connect",
    "device", "double", "dtype", "enable_grad", "equal", "float", "float16", "float32", "float64",
    "from_numpy", "get_default_device", "get_default_dtype", "int8", "int16", "int32", "int64",
    "is_grad_enabled", "is_tensor", "long", "manual_seed", "max", "min", "narrow", "nn", "no_grad",
    "randint", "select", "set_default_device", "set_default_dtype", "set_grad_enabled", "stats",
    "synchronize", "tensor", "uint8", "uint16", "uint32", "uint64", "cuda", "half",
    "set_float32_matmul_precision",
]
# fmt: on
__all__ += _ops.__all__
