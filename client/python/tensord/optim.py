"""Optimizers. Step counts and learning rates are tensors in the daemon, so a step can be jitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from tensord._base import release
from tensord._base.types import DTYPES
from tensord._core.dispatch import call
from tensord._generated import ops
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord.autograd import no_grad
from tensord.nn._module import clear_grads

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

FIRST_WITH_CONDITIONS = "0.2.0"

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]


class _Group(dict[str, Any]):
    """The learning rate is a tensor, so that a jitted step sees it change. Like a number, it is
    changed by assignment alone: a read gives a copy."""

    @property
    def rate(self) -> Any:
        return super().__getitem__("lr")

    def __getitem__(self, key: str) -> Any:
        return self.rate.clone() if key == "lr" else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "lr" else super().get(key, default)

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "lr" and key in self:
            self.rate.copy_(value)
        else:
            super().__setitem__(key, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value


def _check_supported(group: Mapping[str, Any]) -> None:
    for name in ("amsgrad", "maximize"):
        if group.get(name):
            raise ValueError(f"tensord's optimizers have no {name}")


def _conditions(grads: list[Tensor]) -> dict[tuple[Any, Any], Tensor]:
    """For each session and device, a 1 that depends on all the gradients in that session."""
    places = {(grad._spec.session, grad.device) for grad in grads}
    return {
        (session, device): call(
            op_table.DEPEND_ON, [g for g in grads if g._spec.session is session]
        ).to(device)
        for session, device in places
        if not release.is_older(session.pipeline.opened.release, FIRST_WITH_CONDITIONS)
    }


class Optimizer:
    """The base of optimizers. `params` are tensors, or dicts with "params" and their own
    settings."""

    _conditions: Mapping[tuple[Any, Any], Tensor] = MappingProxyType({})  # During a step.

    def __init__(self, params: Parameters, defaults: Mapping[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes a list of tensors, and not one tensor")
        self.defaults = dict(defaults)
        self.param_groups: list[_Group] = []
        self.state: dict[Tensor, dict[str, Tensor]] = {}
        listed: list[Any] = list(params)
        for group in listed if listed and isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        group = {**self.defaults, **param_group}
        params = [group["params"]] if isinstance(group["params"], Tensor) else [*group["params"]]
        if not params or not all(isinstance(p, Tensor) and p.is_leaf for p in params):
            raise ValueError("an optimizer needs some tensors, and each must be a leaf")
        if len({*params, *self._parameters()}) < len(params) + len(self._parameters()):
            raise ValueError("a tensor is given to the optimizer twice")
        _check_supported(group)
        for name, value in group.items():
            if isinstance(value, (int, float)) and value < 0:
                raise ValueError(f"{name} must not be negative, and it is {value}")
        rate = params[0].new_zeros((), dtype=DTYPES["float64"]).copy_(group["lr"])
        self.param_groups.append(_Group(group, params=params, lr=rate))

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_grads(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient. Returns what `closure` does."""
        loss = None if closure is None else closure()
        self._update_all()
        return loss

    @no_grad
    def _update_all(self) -> None:
        found = [(p, p.grad, group) for group in self.param_groups for p in group["params"]]
        updates = [(p, grad, group) for p, grad, group in found if grad is not None]
        self._conditions = _conditions([grad for _, grad, _ in updates])
        try:
            for p, grad, group in updates:
                self._update(p, grad, self.state.setdefault(p, {}), group)
        finally:
            self._conditions = {}

    def _condition(self, p: Tensor) -> list[Tensor]:
        """The last argument of an op that is left out if any gradient of this step has failed."""
        found = self._conditions.get((p._spec.session, p.device))
        return [] if found is None else [found]

    def _update(self, p: Tensor, grad: Tensor, state: dict[str, Tensor], group: _Group) -> None:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, with parameters by number, as PyTorch lays them out."""
        numbers = {p: i for i, p in enumerate(self._parameters())}
        return {
            "state": {numbers[p]: dict(state) for p, state in self.state.items() if state},
            "param_groups": [
                {**group, "lr": group.rate.item(), "params": [numbers[p] for p in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copies the state in, into the tensors that there are already."""
        groups = state_dict["param_groups"]
        if [len(g["params"]) for g in groups] != [len(g["params"]) for g in self.param_groups]:
            raise ValueError("the state is for other numbers of groups or parameters")
        for group in groups:
            _check_supported(group)
        for own, group in zip(self.param_groups, groups):
            own.update({key: value for key, value in group.items() if key != "params"})
            for p, number in zip(own["params"], group["params"]):
                old, new = self.state.get(p, {}), state_dict["state"].get(number, {})
                # Zeros are a fresh start, in the tensors that a jitted step holds. Only a first
                # step with dampening is special.
                if not new and not own.get("dampening"):
                    new = dict.fromkeys(old, 0)
                self.state[p] = {
                    name: old[name].copy_(value) if name in old else value.to(p.device, copy=True)
                    for name, value in new.items()
                }


def _like(p: Tensor) -> Tensor:
    """Averages of a 16-bit weight are float32, in which small squares do not vanish."""
    return ops.zeros_like(p, dtype=DTYPES["float32"] if p.itemsize == 2 else None)


class SGD(Optimizer):
    """Gradient descent, with momentum and weight decay if asked."""

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError("Nesterov's method needs momentum and no dampening")
        settings = {"momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        super().__init__(params, {"lr": lr, **settings, "nesterov": nesterov})

    def _update(self, p: Tensor, grad: Tensor, state: dict[str, Tensor], group: _Group) -> None:
        dampening = group["dampening"] if state else 0
        if group["momentum"] and not state:
            state["momentum_buffer"] = _like(p)
        velocity = state["momentum_buffer"] if group["momentum"] else None
        settings = group["momentum"], dampening, group["weight_decay"], group["nesterov"]
        call(op_table.SGD_STEP_, p, grad, velocity, group.rate, *settings, *self._condition(p))


class AdamW(Optimizer):
    """Adam, with a weight decay that is apart from the gradient."""

    _decoupled = True

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float | None = None,
    ) -> None:
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"each beta must be at least 0 and less than 1, and they are {betas}")
        decay = 0.01 * self._decoupled if weight_decay is None else weight_decay
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": decay})

    def _update(self, p: Tensor, grad: Tensor, state: dict[str, Tensor], group: _Group) -> None:
        if not state:
            step = p.new_zeros((), dtype=DTYPES["int64"])
            state.update(step=step, exp_avg=_like(p), exp_avg_sq=_like(p))
        decay = group["weight_decay"]
        if decay and not self._decoupled:
            grad, decay = grad.add(p, alpha=decay), 0.0
        condition = self._condition(p)
        count = state["step"].add_(condition[0] if condition else 1)
        tensors = state["exp_avg"], state["exp_avg_sq"], count, group.rate
        call(
            op_table.ADAMW_STEP_,
            p,
            grad,
            *tensors,
            *group["betas"],
            group["eps"],
            decay,
            *condition,
        )


class Adam(AdamW):
    """Adam, with a weight decay that is added to the gradient, and none by default."""

    _decoupled = False
