"""Losses, fused optimizers and loss scaling."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch

from tensord.torch._lowerings.lowering import Lowering, Table, any_size, same
from tensord.torch._script import Value, Varied, send, vjp

MAX_UPDATED = 512  # More tensors than this are updated in several commands.

_REDUCTIONS = ("none", "mean", "sum")
_MEAN = 1


def _loss(op: str, *names: str) -> Iterator[tuple[str, Lowering]]:
    """`names` are those of ATen's arguments after the target."""

    def options(args: tuple[Any, ...]) -> dict[str, Any]:
        named = {"reduction": _MEAN, **dict(zip(names, args))}
        return {**named, "reduction": _REDUCTIONS[named["reduction"]]}

    def backward(grad: Value, x: Value, target: Value, *args: Any) -> Any:
        return vjp(op, grad, Varied(x), target, **options(args))

    yield op, any_size(lambda x, target, *args: send(op, x, target, **options(args)))
    yield (
        f"{op}_backward",
        any_size(backward, infer=lambda grad, x, target, *rest: x + target.to(x.dtype)),
    )


def _nll_loss(x: Value, target: Value, weight: Any, reduction: int, ignored: int) -> Any:
    return x.aten_nll_loss(target, weight, ignored, _REDUCTIONS[reduction], results=2)


def _nll_loss_backward(grad: Value, x: Value, target: Value, weight: Any, *rest: Any) -> Any:
    reduction, ignored, _total_weight = rest
    options = {"ignore_index": ignored, "reduction": _REDUCTIONS[reduction]}
    return vjp("nll_loss", grad, Varied(x), target, weight, **options)


def _upload_lengths(op: Any, *args: Any) -> Any:
    """Lengths may be lists, or be on the CPU, and so may the targets."""
    first = int("backward" in op.name())
    log_probs, integers = args[first], args[first + 1 : first + 4]
    if all(isinstance(x, torch.Tensor) and x.device == log_probs.device for x in integers):
        return NotImplemented
    moved = [torch.as_tensor(x, dtype=torch.int64).to(log_probs.device) for x in integers]
    return op.overloadpacket.Tensor(*args[: first + 1], *moved, *args[first + 4 :])


def _ctc_loss(
    log_probs: Value, targets: Value, steps: Any, lengths: Any, blank: int = 0, *_: Any
) -> Any:
    """The second result is a workspace that the daemon does not need."""
    return log_probs.ctc_loss(targets, steps, lengths, blank, "none"), None


def _ctc_loss_backward(grad: Value, log_probs: Value, *rest: Any) -> Any:
    targets, steps, lengths, _loss, _workspace, blank, *zero_infinity = rest
    return vjp(
        "ctc_loss", grad, Varied(log_probs), targets, steps, lengths, blank, "none", *zero_infinity
    )


def _in_parts(op: Any, *args: Any, **options: Any) -> Any:
    if 0 < len(args[0]) <= MAX_UPDATED:
        return NotImplemented
    for start in range(0, len(args[0]), MAX_UPDATED):
        op(*[x[start : start + MAX_UPDATED] if isinstance(x, list) else x for x in args], **options)
    return None


def _uncount_if_failed(grads: list[Value], steps: list[Value]) -> None:
    """PyTorch has counted the step already, and a failed gradient makes the daemon leave it out."""
    taken = steps[0].zeros_like()
    taken.copy_(send("depend_on", grads), results=0)
    send("aten_uncount_step_", steps, taken, results=0)


def _adam(decoupled: bool, *lists: Any, amsgrad: bool, **options: Any) -> None:
    *moments, peaks, steps = lists
    peaks = peaks if amsgrad else None
    send("aten_fused_adam_", *moments, peaks, steps, decoupled=decoupled, results=0, **options)
    _uncount_if_failed(moments[1], steps)


def _adagrad(params: Any, grads: Any, sums: Any, steps: Any, **options: Any) -> None:
    send("aten_fused_adagrad_", params, grads, sums, steps, results=0, **options)
    _uncount_if_failed(grads, steps)


def _sgd(params: Any, grads: Any, velocities: Any, **options: Any) -> None:
    send("aten_fused_sgd_", params, grads, velocities or None, results=0, **options)


def table() -> Table:
    update = functools.partial(Lowering, detour=_in_parts)
    return {
        **dict(_loss("mse_loss", "reduction")),
        **dict(_loss("huber_loss", "reduction", "delta")),
        **dict(_loss("smooth_l1_loss", "reduction", "beta")),
        **dict(_loss("binary_cross_entropy", "weight", "reduction")),
        **dict(_loss("binary_cross_entropy_with_logits", "weight", "pos_weight", "reduction")),
        "nll_loss_forward nll_loss2d_forward": any_size(_nll_loss),
        "nll_loss_backward nll_loss2d_backward": any_size(_nll_loss_backward),
        "_ctc_loss": Lowering(
            _ctc_loss,
            infer=lambda x, *rest: (x.new_empty(x.shape[1]), x.new_empty(0)),
            detour=_upload_lengths,
        ),
        "_ctc_loss_backward": Lowering(
            _ctc_loss_backward,
            infer=lambda grad, x, *rest: x.new_empty(x.shape),
            detour=_upload_lengths,
        ),
        "_fused_adam_": update(functools.partial(_adam, False)),
        "_fused_adamw_": update(functools.partial(_adam, True)),
        "_fused_sgd_": update(_sgd),
        "_fused_adagrad_": update(_adagrad),
        "_amp_foreach_non_finite_check_and_unscale_": update(same("aten_amp_unscale_", 0)),
        "_amp_update_scale_": Lowering(
            same("aten_amp_update_scale_", 0), infer=lambda scale, *rest: scale
        ),
    }
