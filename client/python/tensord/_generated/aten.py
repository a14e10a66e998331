"""The plain ops of tensord.aten. Written by `./dev generate`. Do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tensord._base.types import Number
from tensord._core import dispatch
from tensord._core.dispatch import call
from tensord._generated import results
from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = [
    "amp_unscale_",
    "amp_update_scale_",
    "attention",
    "attention_backward",
    "batch_norm",
    "batch_norm_backward",
    "cholesky",
    "convolution",
    "cross_entropy",
    "cross_entropy_backward",
    "dropout",
    "dropout_backward",
    "fused_adagrad_",
    "fused_adam_",
    "fused_sgd_",
    "geqrf",
    "group_norm",
    "group_norm_backward",
    "gru_layer_backward",
    "householder_product",
    "int_mm",
    "layer_norm",
    "layer_norm_backward",
    "log_softmax_backward",
    "lstm_layer_backward",
    "lu_factor",
    "nll_loss",
    "pivoted_rows",
    "quantized_linear_backward",
    "rms_norm",
    "rms_norm_backward",
    "softmax_backward",
    "uncount_step_",
]


def int_mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The int32 product of two int8 matrices."""
    result = call(op_table.ATEN_INT_MM, input, mat2)
    return result if out is None else dispatch.store(result, out)


def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int | Sequence[int],
    padding: int | Sequence[int],
    dilation: int | Sequence[int],
    transposed: bool,
    output_padding: int | Sequence[int],
    groups: int,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Any of the convolutions. Its result may have its channels last, if an operand does."""
    result = call(
        op_table.ATEN_CONVOLUTION,
        input,
        weight,
        bias,
        stride,
        padding,
        dilation,
        transposed,
        output_padding,
        groups,
    )
    return result if out is None else dispatch.store(result, out)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    scale: Number | None,
) -> results.OutputStatistics:
    """Attention over grouped heads, with two numbers for each query that add up to its log-sum-
    exp."""
    return results.OutputStatistics(
        *call(op_table.ATEN_ATTENTION, query, key, value, attn_mask, is_causal, scale)
    )


def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    statistics: Tensor,
    is_causal: bool,
    scale: Number | None,
) -> results.QueryKeyValue:
    """The gradients of aten_attention."""
    return results.QueryKeyValue(
        *call(
            op_table.ATEN_ATTENTION_BACKWARD,
            grad,
            query,
            key,
            value,
            attn_mask,
            output,
            statistics,
            is_causal,
            scale,
        )
    )


def quantized_linear_backward(
    grad: Tensor, packed: Tensor, scales: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """The gradient of the input of quantized_linear."""
    result = call(op_table.ATEN_QUANTIZED_LINEAR_BACKWARD, grad, packed, scales)
    return result if out is None else dispatch.store(result, out)


def lstm_layer_backward(
    grad_output: Tensor,
    grad_cells: Tensor,
    output: Tensor,
    cells: Tensor,
    input: Tensor,
    hx: Tensor,
    cx: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The gradients of the seven arguments of lstm_layer."""
    return dispatch.as_tuple(
        call(
            op_table.ATEN_LSTM_LAYER_BACKWARD,
            grad_output,
            grad_cells,
            output,
            cells,
            input,
            hx,
            cx,
            w_ih,
            w_hh,
            b_ih,
            b_hh,
        )
    )


def gru_layer_backward(
    grad_output: Tensor,
    output: Tensor,
    input: Tensor,
    hx: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The gradients of the six arguments of gru_layer."""
    return dispatch.as_tuple(
        call(
            op_table.ATEN_GRU_LAYER_BACKWARD, grad_output, output, input, hx, w_ih, w_hh, b_ih, b_hh
        )
    )


def cross_entropy(input: Tensor, target: Tensor, ignore_index: int) -> results.LossesStatistics:
    """Each row's cross_entropy, with two numbers that add up to its log-sum-exp."""
    return results.LossesStatistics(*call(op_table.ATEN_CROSS_ENTROPY, input, target, ignore_index))


def cross_entropy_backward(
    grad: Tensor,
    input: Tensor,
    target: Tensor,
    statistics: Tensor,
    ignore_index: int,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The gradient of aten_cross_entropy."""
    result = call(
        op_table.ATEN_CROSS_ENTROPY_BACKWARD, grad, input, target, statistics, ignore_index
    )
    return result if out is None else dispatch.store(result, out)


def softmax_backward(
    grad: Tensor, output: Tensor, dim: int, *, out: Tensor | None = None
) -> Tensor:
    """The gradient of softmax, from its output."""
    result = call(op_table.ATEN_SOFTMAX_BACKWARD, grad, output, dim)
    return result if out is None else dispatch.store(result, out)


def log_softmax_backward(
    grad: Tensor, output: Tensor, dim: int, *, out: Tensor | None = None
) -> Tensor:
    """The gradient of log_softmax, from its output."""
    result = call(op_table.ATEN_LOG_SOFTMAX_BACKWARD, grad, output, dim)
    return result if out is None else dispatch.store(result, out)


def dropout(input: Tensor, p: Number) -> results.OutputMask:
    """dropout, with the mask of what it kept."""
    return results.OutputMask(*call(op_table.ATEN_DROPOUT, input, p))


def dropout_backward(
    grad: Tensor, mask: Tensor, scale: Number, *, out: Tensor | None = None
) -> Tensor:
    """The gradient of dropout, from its mask."""
    result = call(op_table.ATEN_DROPOUT_BACKWARD, grad, mask, scale)
    return result if out is None else dispatch.store(result, out)


def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> results.OutputTotalWeight:
    """nll_loss, with the weight of the targets that count."""
    return results.OutputTotalWeight(
        *call(op_table.ATEN_NLL_LOSS, input, target, weight, ignore_index, reduction)
    )


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: Number,
) -> results.OutputMeanRstd:
    """layer_norm, with the statistics for its backward op."""
    return results.OutputMeanRstd(
        *call(op_table.ATEN_LAYER_NORM, input, normalized_shape, weight, bias, eps)
    )


def layer_norm_backward(
    grad: Tensor,
    input: Tensor,
    normalized_shape: int | Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
) -> results.InputWeightBias:
    """The gradients of layer_norm."""
    return results.InputWeightBias(
        *call(op_table.ATEN_LAYER_NORM_BACKWARD, grad, input, normalized_shape, mean, rstd, weight)
    )


def rms_norm(
    input: Tensor, normalized_shape: int | Sequence[int], weight: Tensor | None, eps: Number | None
) -> results.OutputRstd:
    """rms_norm, with the statistic for its backward op."""
    return results.OutputRstd(*call(op_table.ATEN_RMS_NORM, input, normalized_shape, weight, eps))


def rms_norm_backward(
    grad: Tensor,
    input: Tensor,
    normalized_shape: int | Sequence[int],
    rstd: Tensor,
    weight: Tensor | None,
) -> results.InputWeight:
    """The gradients of rms_norm."""
    return results.InputWeight(
        *call(op_table.ATEN_RMS_NORM_BACKWARD, grad, input, normalized_shape, rstd, weight)
    )


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None, bias: Tensor | None, eps: Number
) -> results.OutputMeanRstd:
    """group_norm, with the statistics for its backward op."""
    return results.OutputMeanRstd(
        *call(op_table.ATEN_GROUP_NORM, input, num_groups, weight, bias, eps)
    )


def group_norm_backward(
    grad: Tensor, input: Tensor, num_groups: int, mean: Tensor, rstd: Tensor, weight: Tensor | None
) -> results.InputWeightBias:
    """The gradients of group_norm."""
    return results.InputWeightBias(
        *call(op_table.ATEN_GROUP_NORM_BACKWARD, grad, input, num_groups, mean, rstd, weight)
    )


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: Number,
    eps: Number,
) -> results.OutputMeanRstd:
    """batch_norm, with the statistics for its backward op."""
    return results.OutputMeanRstd(
        *call(
            op_table.ATEN_BATCH_NORM,
            input,
            running_mean,
            running_var,
            weight,
            bias,
            training,
            momentum,
            eps,
        )
    )


def batch_norm_backward(
    grad: Tensor, input: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor | None, training: bool
) -> results.InputWeightBias:
    """The gradients of batch_norm."""
    return results.InputWeightBias(
        *call(op_table.ATEN_BATCH_NORM_BACKWARD, grad, input, mean, rstd, weight, training)
    )


def fused_adam_(
    params: Sequence[Tensor],
    grads: Sequence[Tensor],
    exp_avgs: Sequence[Tensor],
    exp_avg_sqs: Sequence[Tensor],
    max_exp_avg_sqs: Sequence[Tensor] | None,
    state_steps: Sequence[Tensor],
    lr: Tensor | Number,
    beta1: Number,
    beta2: Number,
    weight_decay: Number,
    eps: Number,
    decoupled: bool,
    maximize: bool = False,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> Any:
    """One step of Adam or, if decoupled, of AdamW. Nothing changes if found_inf is 1."""
    return call(
        op_table.ATEN_FUSED_ADAM_,
        params,
        grads,
        exp_avgs,
        exp_avg_sqs,
        max_exp_avg_sqs,
        state_steps,
        lr,
        beta1,
        beta2,
        weight_decay,
        eps,
        decoupled,
        maximize,
        grad_scale,
        found_inf,
    )


def fused_sgd_(
    params: Sequence[Tensor],
    grads: Sequence[Tensor],
    momentum_buffers: Sequence[Tensor] | None,
    lr: Tensor | Number,
    momentum: Number,
    dampening: Number,
    weight_decay: Number,
    nesterov: bool,
    is_first_step: bool,
    maximize: bool = False,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> Any:
    """One step of gradient descent. Nothing changes if found_inf is 1."""
    return call(
        op_table.ATEN_FUSED_SGD_,
        params,
        grads,
        momentum_buffers,
        lr,
        momentum,
        dampening,
        weight_decay,
        nesterov,
        is_first_step,
        maximize,
        grad_scale,
        found_inf,
    )


def fused_adagrad_(
    params: Sequence[Tensor],
    grads: Sequence[Tensor],
    state_sums: Sequence[Tensor],
    state_steps: Sequence[Tensor],
    lr: Tensor | Number,
    lr_decay: Number,
    weight_decay: Number,
    eps: Number,
    maximize: bool = False,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> Any:
    """One step of Adagrad. Nothing changes if found_inf is 1."""
    return call(
        op_table.ATEN_FUSED_ADAGRAD_,
        params,
        grads,
        state_sums,
        state_steps,
        lr,
        lr_decay,
        weight_decay,
        eps,
        maximize,
        grad_scale,
        found_inf,
    )


def uncount_step_(state_steps: Sequence[Tensor], taken: Tensor) -> Any:
    """Takes 1 off each count if `taken` is 0, for a step that was counted and then left out."""
    return call(op_table.ATEN_UNCOUNT_STEP_, state_steps, taken)


def amp_unscale_(grads: Sequence[Tensor], found_inf: Tensor, inv_scale: Tensor) -> Any:
    """Multiplies the gradients by inv_scale, and sets found_inf to 1 if any is not finite."""
    return call(op_table.ATEN_AMP_UNSCALE_, grads, found_inf, inv_scale)


def amp_update_scale_(
    scale: Tensor,
    growth_tracker: Tensor,
    found_inf: Tensor,
    growth_factor: Number,
    backoff_factor: Number,
    growth_interval: int,
) -> Any:
    """Lowers a loss scale after an overflow, and raises it after enough steps with none."""
    return call(
        op_table.ATEN_AMP_UPDATE_SCALE_,
        scale,
        growth_tracker,
        found_inf,
        growth_factor,
        backoff_factor,
        growth_interval,
    )


def lu_factor(A: Tensor) -> results.LuPivotsInfo:
    """The packed LU factors, and the row swaps, counted from 1."""
    return results.LuPivotsInfo(*call(op_table.ATEN_LU_FACTOR, A))


def pivoted_rows(pivots: Tensor, rows: int, *, out: Tensor | None = None) -> Tensor:
    """Where the swaps of an LU factorization take each row."""
    result = call(op_table.ATEN_PIVOTED_ROWS, pivots, rows)
    return result if out is None else dispatch.store(result, out)


def cholesky(A: Tensor, upper: bool = False) -> results.LInfo:
    """The Cholesky factor, and the order of the first minor that is not positive, or 0."""
    return results.LInfo(*call(op_table.ATEN_CHOLESKY, A, upper))


def geqrf(A: Tensor) -> results.ReflectorsTau:
    """The QR factorization, as R above Householder reflectors."""
    return results.ReflectorsTau(*call(op_table.ATEN_GEQRF, A))


def householder_product(reflectors: Tensor, tau: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The first columns of the product of Householder reflectors."""
    result = call(op_table.ATEN_HOUSEHOLDER_PRODUCT, reflectors, tau)
    return result if out is None else dispatch.store(result, out)
