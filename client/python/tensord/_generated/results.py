"""The named tuples that ops return. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tensord._tensor import Tensor


class MinMax(NamedTuple):
    min: Tensor
    max: Tensor


class VarMean(NamedTuple):
    var: Tensor
    mean: Tensor


class StdMean(NamedTuple):
    std: Tensor
    mean: Tensor


class ValuesIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class OutputStatistics(NamedTuple):
    output: Tensor
    statistics: Tensor


class QueryKeyValue(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor


class PackedScales(NamedTuple):
    packed: Tensor
    scales: Tensor


class OutputCells(NamedTuple):
    output: Tensor
    cells: Tensor


class LossesStatistics(NamedTuple):
    losses: Tensor
    statistics: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class PLU(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class EigenvaluesEigenvectors(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class USVh(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class SignLogabsdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SolutionResidualsRankSingularValues(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


class OutputMask(NamedTuple):
    output: Tensor
    mask: Tensor


class OutputTotalWeight(NamedTuple):
    output: Tensor
    total_weight: Tensor


class OutputMeanRstd(NamedTuple):
    output: Tensor
    mean: Tensor
    rstd: Tensor


class InputWeightBias(NamedTuple):
    input: Tensor
    weight: Tensor
    bias: Tensor


class OutputRstd(NamedTuple):
    output: Tensor
    rstd: Tensor


class InputWeight(NamedTuple):
    input: Tensor
    weight: Tensor


class LuPivotsInfo(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


class LInfo(NamedTuple):
    L: Tensor
    info: Tensor


class ReflectorsTau(NamedTuple):
    reflectors: Tensor
    tau: Tensor
