"""Constants, ranges and random draws."""

from __future__ import annotations

from typing import Any

import torch

from tensord.torch import _device
from tensord.torch._lowerings.lowering import Lowering, Table, any_size, same
from tensord.torch._script import Value, send

_FACTORIES = "eye full linspace.default logspace.default ones randperm zeros"
_CONSTANTS = ("empty", "full", "ones", "zeros")
_DRAWS = "bernoulli_ cauchy_ exponential_ geometric_ log_normal_ normal_ uniform_"


def _elsewhere(op: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    """A tensor like another, but on another device, is made there and then filled."""
    device = kwargs.get("device") or x.device
    if device.type == _device.NAME and _device.index_for(device) == x.get_device():
        return NotImplemented
    return op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, x, *args, **kwargs)


def _random_from(x: Value, low: int, to: int | None) -> Any:
    """With no end, the range reaches the last whole number that the dtype holds exactly."""
    if to is None and x.dtype.is_floating_point:
        to = int(2 / torch.finfo(x.dtype).eps) + 1
    elif to is None:
        to = 2 if x.dtype == torch.bool else min(torch.iinfo(x.dtype).max + 1, 2**63 - 1)
    return send("random_", x, low, to, results=0)


def _like_first(x: Any, *rest: Any, **options: Any) -> Any:
    return torch.empty_like(x)


def table() -> Table:
    return {
        **{name: same(name.partition(".")[0]) for name in _FACTORIES.split()},
        "arange": Lowering(same("arange"), reads_numbers=True),
        "scalar_tensor": lambda value, **options: send("full", (), value, **options),
        **{
            f"{name}_like": any_size(same(f"{name}_like"), detour=_elsewhere) for name in _CONSTANTS
        },
        **{name: any_size(same(name, 0)) for name in _DRAWS.split()},
        "random_.default random_.to": same("random_", 0),
        "random_.from": _random_from,
        "bernoulli.default": any_size(same("bernoulli")),
        "multinomial": same("multinomial"),
        "poisson": any_size(same("poisson"), infer=_like_first),
        "_standard_gamma": any_size(same("standard_gamma"), infer=_like_first),
        "binomial": any_size(
            same("binomial"), infer=lambda count, prob, *rest, **options: count * prob
        ),
    }
