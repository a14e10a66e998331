"""Linear algebra, on matrices or batches of them."""

from tensord._base.errors import LinAlgError
from tensord._generated import linalg as _generated
from tensord._generated.linalg import *
from tensord._generated.ops import matmul
from tensord._wrappers.functions import multi_dot

__all__ = ["LinAlgError", "matmul", "multi_dot"]
__all__ += _generated.__all__
