"""The forms of ops that PyTorch's dispatcher uses, such as backward ops and fused optimizers.

They serve the PyTorch device. None is recorded for autograd.
"""

from tensord._generated import aten as _generated
from tensord._generated.aten import *

__all__ = []
__all__ += _generated.__all__
