"""The layers that have parameters. They start from PyTorch's distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from tensord._base import types
from tensord._generated import ops
from tensord._tensor import Tensor
from tensord.nn import functional as F
from tensord.nn._module import Module, Parameter


def _tuple(sizes: types.Sizes, rank: int = 1) -> tuple[int, ...]:
    return (sizes,) * rank if isinstance(sizes, int) else tuple(sizes)


class _Weighted(Module):
    """`factory`, here and below, may have a `device` and a `dtype`."""

    def _initialize(self, shape: Sequence[int], biases: int | None, factory: Any) -> None:
        bound = max(math.prod(shape[1:]), 1) ** -0.5

        def uniform(*size: int) -> Parameter:
            return Parameter(ops.empty(size, **factory).uniform_(-bound, bound))

        self.weight = uniform(*shape)
        self.bias = None if biases is None else uniform(biases)


class Linear(_Weighted):
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **factory: Any
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self._initialize((out_features, in_features), out_features if bias else None, factory)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class _Convolution(_Weighted):
    _rank: ClassVar[int]
    _is_transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: types.Sizes,
        stride: types.Sizes = 1,
        padding: types.Sizes | str = 0,
        dilation: types.Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        **factory: Any,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{in_channels} and {out_channels} channels do not make {groups} groups"
            )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = _tuple(kernel_size, self._rank), _tuple(stride, self._rank)
        self.padding = padding if isinstance(padding, str) else _tuple(padding, self._rank)
        self.dilation, self.groups = _tuple(dilation, self._rank), groups
        rows, cols = (in_channels, out_channels)[:: 1 if self._is_transposed else -1]
        shape = rows, cols // groups, *self.kernel_size
        self._initialize(shape, out_channels if bias else None, factory)

    def forward(self, input: Tensor) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.groups
        return (F.conv1d, F.conv2d, F.conv3d)[self._rank - 1](
            input, self.weight, self.bias, *settings
        )


class _TransposedConvolution(_Convolution):
    _is_transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: types.Sizes,
        stride: types.Sizes = 1,
        padding: types.Sizes = 0,
        output_padding: types.Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: types.Sizes = 1,
        **factory: Any,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            **factory,
        )
        self.output_padding = _tuple(output_padding, self._rank)

    def forward(self, input: Tensor) -> Tensor:
        op = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[self._rank - 1]
        settings: Any = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return op(input, self.weight, self.bias, *settings)


class Conv1d(_Convolution):
    _rank = 1


class Conv2d(_Convolution):
    _rank = 2


class Conv3d(_Convolution):
    _rank = 3


class ConvTranspose1d(_TransposedConvolution):
    _rank = 1


class ConvTranspose2d(_TransposedConvolution):
    _rank = 2


class ConvTranspose3d(_TransposedConvolution):
    _rank = 3


class Embedding(Module):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        **factory: Any,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        rows = ops.randn(num_embeddings, embedding_dim, **factory)
        if padding_idx is not None:
            rows[padding_idx] = 0
        self.weight = Parameter(rows)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)


class _Norm(Module):
    def _initialize(self, shape: types.Sizes, scales: bool, shifts: bool, factory: Any) -> None:
        self.weight = Parameter(ops.ones(shape, **factory)) if scales else None
        self.bias = Parameter(ops.zeros(shape, **factory)) if scales and shifts else None


class LayerNorm(_Norm):
    def __init__(
        self,
        normalized_shape: types.Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **factory: Any,
    ) -> None:
        self.normalized_shape, self.eps = _tuple(normalized_shape), eps
        self._initialize(normalized_shape, elementwise_affine, bias, factory)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    def __init__(
        self,
        normalized_shape: types.Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        **factory: Any,
    ) -> None:
        self.normalized_shape, self.eps = _tuple(normalized_shape), eps
        self._initialize(normalized_shape, elementwise_affine, False, factory)

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        **factory: Any,
    ) -> None:
        if num_channels % num_groups:
            raise ValueError(f"{num_channels} channels do not make {num_groups} groups")
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        self._initialize(num_channels, affine, True, factory)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
    _ranks: ClassVar[tuple[int, ...]]
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        **factory: Any,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self._initialize(num_features, affine, True, factory)
        for name, start in {
            "running_mean": ops.zeros(num_features, **factory),
            "running_var": ops.ones(num_features, **factory),
            "num_batches_tracked": ops.zeros((), **factory).to(types.DTYPES["int64"]),
        }.items():
            self.register_buffer(name, start if track_running_stats else None)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            raise ValueError(f"{type(self).__name__} cannot take shape {tuple(input.shape)}")
        count, momentum = self.num_batches_tracked, self.momentum or 0.0
        if self.training and count is not None:
            count.add_(1)
            if self.momentum is None:  # A plain average, which waits for the count.
                momentum = 1 / int(count)
        state = self.running_mean, self.running_var, self.weight, self.bias
        return F.batch_norm(input, *state, self.training or count is None, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    _ranks = (5,)
