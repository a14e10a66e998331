"""Discrete Fourier transforms."""

from tensord._generated import fft as _generated
from tensord._generated.fft import *

__all__ = []
__all__ += _generated.__all__
