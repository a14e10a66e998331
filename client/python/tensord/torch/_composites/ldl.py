"""The Bunch-Kaufman factorization, in the packed form of LAPACK's `sytrf` for a lower triangle.

The daemon does the arithmetic, but each choice of a pivot costs a round trip.
"""

from __future__ import annotations

import math
from typing import Any

import torch

_GROWTH = (1 + math.sqrt(17)) / 8  # The threshold that bounds the growth of elements best.


def _mirror(x: Any, hermitian: bool) -> Any:
    return x.mH if hermitian else x.mT


def _whole(lower: Any, hermitian: bool) -> Any:
    return lower.tril() + _mirror(lower.tril(-1), hermitian)


def _swapped(matrix: Any, i: int, j: int) -> Any:
    order = list(range(len(matrix)))
    order[i], order[j] = j, i
    return matrix[order][:, order]


def _pivot(rest: Any) -> tuple[int, int]:
    """The width of the next block, and the row to swap with its last. Width 0 means singular."""
    sizes = rest.real.abs() + rest.imag.abs() if rest.is_complex() else rest.abs()
    others = sizes.masked_fill(torch.eye(len(rest), dtype=torch.bool, device=rest.device), 0)
    row = others[:, :1].argmax(0)
    figures = sizes[0, :1], others[row, 0], others[row].amax(1), sizes[row, row], row
    corner, in_column, in_row, rival, place = torch.cat([x.double() for x in figures]).tolist()
    if not (corner > 0 or in_column > 0):
        return 0, 0
    if corner >= _GROWTH * in_column or corner * in_row >= _GROWTH * in_column**2:
        return 1, 0
    return 1 if rival >= _GROWTH * in_row else 2, int(place)


def _factor_one(a: Any, packed: Any, hermitian: bool) -> tuple[list[int], int]:
    rest, info = _whole(a, hermitian), 0
    pivots: list[int] = []
    while (k := len(pivots)) < len(a):
        width, row = _pivot(rest)
        if not width:
            rest, pivots, info = rest[1:, 1:], [*pivots, k + 1], info or k + 1
            continue
        rest = _swapped(rest, width - 1, row)
        block, below = rest[:width, :width], rest[width:, :width]
        lower = below @ torch.linalg.inv_ex(block).inverse
        packed[k:, k : k + width] = torch.cat([block.tril(), lower])
        rest = rest[width:, width:] - lower @ _mirror(below, hermitian)
        pivots += [k + row + 1] if width == 1 else [-(k + row + 1)] * 2
    return pivots, info


def _matrices(x: Any) -> Any:
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def factor(a: Any, hermitian: bool) -> Any:
    packed = a.new_zeros(a.shape)
    found = [_factor_one(*pair, hermitian) for pair in zip(_matrices(a), _matrices(packed))]
    pivots, info = (a.new_tensor([each[i] for each in found], dtype=torch.int32) for i in (0, 1))
    return packed, pivots.view(a.shape[:-1]), info.view(a.shape[:-2])


def _product_one(packed: Any, pivots: list[int], hermitian: bool) -> Any:
    rest, end = packed.new_empty(0, 0), len(packed)
    while end > 0:
        width = 1 if pivots[end - 1] > 0 else 2
        k, row = end - width, abs(pivots[end - 1]) - 1
        if not 0 <= k <= row < len(packed):
            raise RuntimeError("torch.linalg.ldl_solve: these pivots are not from ldl_factor")
        block = _whole(packed[k:end, k:end], hermitian)
        identity = torch.eye(width, dtype=packed.dtype, device=packed.device)
        lower = torch.cat([identity, packed[end:, k:end]])
        rest = lower @ block @ _mirror(lower, hermitian) + torch.nn.functional.pad(
            rest, (width, 0) * 2
        )
        rest, end = _swapped(rest, width - 1, row - k), k
    return rest


def product(packed: Any, pivots: Any, hermitian: bool) -> Any:
    """The matrices that have this factorization."""
    result = packed.new_empty(packed.shape)
    lists = pivots.reshape(len(_matrices(packed)), packed.shape[-1]).tolist()
    for matrix, factors, swaps in zip(_matrices(result), _matrices(packed), lists):
        matrix.copy_(_product_one(factors, swaps, hermitian))
    return result
