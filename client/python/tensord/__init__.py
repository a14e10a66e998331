"""Tensors and autograd in a daemon, with PyTorch's names."""

from tensord import _moved, aten, autograd, backends, cuda, fft, linalg, nn, optim, special
from tensord._base.errors import OutOfMemoryError, OutOfRangeError, SessionError
from tensord._base.promotion import can_cast, finfo, iinfo, promote_types, result_type
from tensord._base.release import RELEASE as _RELEASE
from tensord._base.types import DTYPES as _DTYPES
from tensord._base.types import (
    Size,
    device,
    dtype,
    get_default_device,
    get_default_dtype,
    set_default_device,
    set_default_dtype,
)
from tensord._core.autocast import autocast
from tensord._core.storage import UntypedStorage
from tensord._core.tensor_base import is_tensor
from tensord._core.transfer import tensor
from tensord._explain import explain
from tensord._generated import ops as _ops
from tensord._generated.ops import *
from tensord._interop.dlpack import from_dlpack
from tensord._interop.files import load, save
from tensord._interop.ndarrays import as_tensor, from_numpy
from tensord._profile import profile
from tensord._resident import lookup, publish, published, unpublish
from tensord._session import Session, cancel, connect, stats, synchronize
from tensord._tensor import Tensor
from tensord._transforms.derivatives import grad, hessian, jacfwd, jacrev, jvp, value_and_grad, vjp
from tensord._transforms.jit import jit
from tensord._transforms.vmap import vmap
from tensord._wrappers.functions import (
    allclose,
    argwhere,
    clamp_max,
    clamp_min,
    cross,
    einsum,
    equal,
    get_rng_state,
    is_complex,
    is_floating_point,
    manual_seed,
    max,
    median,
    min,
    nanmedian,
    nonzero,
    normal,
    numel,
    polygamma,
    randint,
    randint_like,
    repeat_interleave,
    set_float32_matmul_precision,
    set_rng_state,
    tensordot,
    where,
)
from tensord._wrappers.indexing import as_strided, narrow, select
from tensord._wrappers.shapes import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_shapes,
    broadcast_tensors,
    meshgrid,
    ravel,
    split,
    tensor_split,
)
from tensord.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from tensord.linalg import det, matrix_exp, matrix_power, slogdet
from tensord.linalg import inv as inverse
from tensord.linalg import pinv as pinverse

from math import e, inf, nan, pi  # isort: skip

__version__ = _RELEASE

newaxis = None

bool = _DTYPES["bool"]
int8 = _DTYPES["int8"]
int16 = short = _DTYPES["int16"]
int32 = int = _DTYPES["int32"]
int64 = long = _DTYPES["int64"]
uint8 = _DTYPES["uint8"]
uint16 = _DTYPES["uint16"]
uint32 = _DTYPES["uint32"]
uint64 = _DTYPES["uint64"]
float8_e4m3fn = _DTYPES["float8_e4m3fn"]
float8_e5m2 = _DTYPES["float8_e5m2"]
float16 = half = _DTYPES["float16"]
bfloat16 = _DTYPES["bfloat16"]
float32 = float = _DTYPES["float32"]
float64 = double = _DTYPES["float64"]
complex64 = cfloat = _DTYPES["complex64"]
complex128 = cdouble = _DTYPES["complex128"]

# fmt: off
__all__ = [
    "OutOfMemoryError", "OutOfRangeError", "Session", "SessionError", "Size", "Tensor",
    "UntypedStorage", "aten", "autograd", "backends", "cuda", "fft", "linalg", "nn", "optim",
    "special", "autocast",
    "cancel", "connect", "stats", "synchronize", "explain", "load", "save",
    "lookup", "publish", "published", "unpublish",
    "as_tensor", "from_dlpack", "from_numpy", "tensor",
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "bfloat16", "float32", "float64", "complex64", "complex128", "float8_e4m3fn", "float8_e5m2",
    "short", "int", "long", "half", "float", "double", "cfloat", "cdouble",
    "can_cast", "device", "dtype", "finfo", "iinfo", "promote_types", "result_type",
    "get_default_device", "get_default_dtype", "set_default_device", "set_default_dtype",
    "set_float32_matmul_precision", "manual_seed", "normal", "randint", "randint_like",
    "get_rng_state", "set_rng_state",
    "enable_grad", "is_grad_enabled", "no_grad", "set_grad_enabled",
    "grad", "hessian", "jacfwd", "jacrev", "jit", "jvp", "value_and_grad", "vjp", "vmap", "profile",
    "is_complex", "is_floating_point", "is_tensor", "numel",
    "as_strided", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_shapes", "broadcast_tensors",
    "meshgrid", "narrow", "ravel", "select", "split", "tensor_split",
    "allclose", "argwhere", "clamp_max", "clamp_min", "cross", "einsum", "equal", "max", "median",
    "min", "nanmedian", "nonzero", "polygamma", "repeat_interleave", "tensordot", "where",
    "det", "inverse", "matrix_exp", "matrix_power", "pinverse", "slogdet",
    "e", "inf", "nan", "newaxis", "pi",
]
# fmt: on
__all__ += _ops.__all__

_moved.register()
