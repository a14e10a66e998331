"""The special functions of statistics and physics."""

from tensord._generated import special as _generated
from tensord._generated.special import *

__all__ = []
__all__ += _generated.__all__
