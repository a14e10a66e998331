"""The plain ops of tensord.fft. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensord._base import types
from tensord._base.types import Device, Number, placed
from tensord._core import dispatch
from tensord._core.dispatch import call
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


def fft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The discrete Fourier transform along a dimension."""
    result = call(op_table.FFT_FFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def ifft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of fft."""
    result = call(op_table.FFT_IFFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def rfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The transform of a real signal, without the negative frequencies."""
    result = call(op_table.FFT_RFFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def irfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of rfft."""
    result = call(op_table.FFT_IRFFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def hfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The real transform of a Hermitian signal, given its first half."""
    result = call(op_table.FFT_HFFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def ihfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of hfft."""
    result = call(op_table.FFT_IHFFT, input, n, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def fftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """fft along several dimensions, by default all."""
    result = call(op_table.FFT_FFTN, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def ifftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of fftn."""
    result = call(op_table.FFT_IFFTN, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def rfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """fftn of a real signal, halved along the last dimension."""
    result = call(op_table.FFT_RFFTN, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def irfftn(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of rfftn."""
    result = call(op_table.FFT_IRFFTN, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def fft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """fftn, by default along the last two dimensions."""
    result = call(op_table.FFT_FFT2, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def ifft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of fft2."""
    result = call(op_table.FFT_IFFT2, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def rfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """rfftn, by default along the last two dimensions."""
    result = call(op_table.FFT_RFFT2, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def irfft2(
    input: Tensor,
    s: int | Sequence[int] | None = None,
    dim: int | Sequence[int] | None = None,
    norm: str | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of rfft2."""
    result = call(op_table.FFT_IRFFT2, input, s, dim if axis is None else axis, norm)
    return result if out is None else dispatch.store(result, out)


def fftfreq(
    n: int,
    d: Number = 1.0,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The frequencies of fft, for samples d apart."""
    result = call(op_table.FFT_FFTFREQ, n, d, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def rfftfreq(
    n: int,
    d: Number = 1.0,
    *,
    dtype: types.dtype | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The frequencies of rfft."""
    result = call(op_table.FFT_RFFTFREQ, n, d, dtype, placed(device), requires_grad)
    return result if out is None else dispatch.store(result, out)


def fftshift(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Moves the zero frequency to the middle."""
    result = call(op_table.FFT_FFTSHIFT, input, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)


def ifftshift(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    *,
    axis: int | Sequence[int] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of fftshift."""
    result = call(op_table.FFT_IFFTSHIFT, input, dim if axis is None else axis)
    return result if out is None else dispatch.store(result, out)
