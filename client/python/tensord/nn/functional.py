"""Activations, layers and losses as functions."""

from __future__ import annotations

from tensord import _ops
from tensord._functions import one_hot
from tensord._ops import (
    cross_entropy,
    linear,
    log_softmax,
    mse_loss,
    nll_loss,
    pad,
    sigmoid,
    softmax,
    tanh,
)
from tensord._tensor import Tensor

__all__ = [
    "cross_entropy",
    "linear",
    "log_softmax",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "pad",
    "relu",
    "sigmoid",
    "softmax",
    "tanh",
]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """The larger of each element and zero."""
    return _ops.relu_(input) if inplace else _ops.relu(input)
