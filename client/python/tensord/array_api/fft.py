"""The Fourier transform extension."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensord as td
from tensord.array_api._array import Array

# fmt: off
__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfftn", "rfft", "rfftfreq", "rfftn",
]
# fmt: on


def _along(function: Callable[..., td.Tensor]) -> Callable[..., Array]:
    def apply(
        x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward"
    ) -> Array:
        return Array(function(x._t, n, axis, norm))

    apply.__doc__ = function.__doc__
    return apply


def _across(function: Callable[..., td.Tensor]) -> Callable[..., Array]:
    def apply(
        x: Array,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str = "backward",
    ) -> Array:
        return Array(function(x._t, s, axes, norm))

    apply.__doc__ = function.__doc__
    return apply


fft, ifft = _along(td.fft.fft), _along(td.fft.ifft)
rfft, irfft = _along(td.fft.rfft), _along(td.fft.irfft)
hfft, ihfft = _along(td.fft.hfft), _along(td.fft.ihfft)
fftn, ifftn = _across(td.fft.fftn), _across(td.fft.ifftn)
rfftn, irfftn = _across(td.fft.rfftn), _across(td.fft.irfftn)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: td.dtype | None = None, device: td.device | None = None
) -> Array:
    return Array(td.fft.fftfreq(n, d, dtype=dtype, device=device))


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: td.dtype | None = None, device: td.device | None = None
) -> Array:
    return Array(td.fft.rfftfreq(n, d, dtype=dtype, device=device))


def fftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    return Array(td.fft.fftshift(x._t, axes))


def ifftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    return Array(td.fft.ifftshift(x._t, axes))
