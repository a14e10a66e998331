"""The Python Array API standard, with its linalg and fft extensions, on a daemon's tensors."""

from tensord import (
    bfloat16,
    bool,
    complex64,
    complex128,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tensord.array_api import (
    _creation,
    _dtypes,
    _elementwise,
    _manipulation,
    _searching,
    _statistics,
    fft,
    linalg,
)
from tensord.array_api._array import API_VERSIONS as _API_VERSIONS
from tensord.array_api._array import Array, result_type
from tensord.array_api._creation import *
from tensord.array_api._dtypes import *
from tensord.array_api._elementwise import *
from tensord.array_api._manipulation import *
from tensord.array_api._searching import *
from tensord.array_api._statistics import *
from tensord.array_api.linalg import matmul, matrix_transpose, tensordot, vecdot

__array_api_version__ = _API_VERSIONS[-1]

# fmt: off
__all__ = [
    "Array", "fft", "linalg", "result_type", "matmul", "matrix_transpose", "tensordot", "vecdot",
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "bfloat16", "float32", "float64", "complex64", "complex128", "e", "inf", "nan", "newaxis", "pi",
]
# fmt: on
__all__ += _creation.__all__
__all__ += _dtypes.__all__
__all__ += _elementwise.__all__
__all__ += _manipulation.__all__
__all__ += _searching.__all__
__all__ += _statistics.__all__
