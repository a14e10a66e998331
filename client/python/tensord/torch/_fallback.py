"""What happens to an op that has no kernel: its functional form, a decomposition, or an error."""

from __future__ import annotations

import functools
import threading
import warnings
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_leaves, tree_map_only

from tensord.torch._device import NAME

_FACTORY_OPTIONS = {"dtype", "layout", "device", "pin_memory"}


class _State(threading.local):
    decomposing: frozenset[Any] = frozenset()


class _Settings:
    computes_on_client = False


_state = _State()


def allow_client_fallback(allowed: bool = True) -> None:
    """Lets an op that the device lacks run on this machine's CPU, with a warning, instead of
    raising.

    Its operands are then downloaded, and its results uploaded.
    """
    _Settings.computes_on_client = allowed


def _is_written(argument: Any) -> bool:
    return argument.alias_info is not None and bool(argument.alias_info.is_write)


@functools.cache
def _functional_form(op: Any) -> Any:
    """Of an in-place op or one with `out=`, if there is one with the same arguments."""

    def inputs(each: Any, ignored: set[str]) -> list[tuple[str, str]]:
        arguments = each._schema.arguments
        return [(a.name, str(a.type)) for a in arguments if not a.is_out and a.name not in ignored]

    name = op.overloadpacket.__name__
    first = op._schema.arguments[0]
    is_in_place = _is_written(first) and not first.is_out
    if not op._schema.is_mutable or not (
        is_in_place or any(a.is_out for a in op._schema.arguments)
    ):
        return None
    packet = getattr(getattr(torch.ops, op.namespace), name.removesuffix("_"), None)
    candidates = [getattr(packet, each) for each in packet.overloads()] if packet else []
    for ignored in (set(), _FACTORY_OPTIONS | {"generator"}):
        for other in candidates:
            is_pure = not any(a.is_out for a in other._schema.arguments)
            if is_pure and inputs(other, ignored) == inputs(op, ignored):
                return other
    return None


def _through_functional(op: Any, functional: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    outs = [kwargs.pop(a.name) for a in op._schema.arguments if a.is_out]
    targets = outs or [args[0]]
    if kwargs.get("generator", False) is None:
        del kwargs["generator"]
    if any(a.name == "device" for a in functional._schema.arguments):
        kwargs.update(dtype=targets[0].dtype, device=targets[0].device)
    results = _compute(functional, args, kwargs)
    for target, result in zip(tree_leaves(targets), tree_leaves(results)):
        (target.resize_(result.shape) if outs else target).copy_(result)
    return None if not op._schema.returns else targets[0] if len(targets) == 1 else tuple(targets)


def _on_client(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if not _Settings.computes_on_client:
        raise NotImplementedError(
            f"{op} is not implemented for the {NAME} device. "
            "tensord.torch.allow_client_fallback() lets it run on this machine's CPU"
        )
    warnings.warn(f"{op} runs on the client, as the {NAME} device lacks it", stacklevel=4)
    leaves = tree_leaves((args, kwargs))
    device = kwargs.get("device") or next(
        x.device for x in leaves if isinstance(x, torch.Tensor) and not x.is_cpu
    )
    host_args, host_kwargs = tree_map_only(torch.Tensor, lambda x: x.cpu(), (args, kwargs))
    results = op(*host_args, **{**host_kwargs, **({"device": "cpu"} if "device" in kwargs else {})})
    names = [a.name for a in op._schema.arguments]
    ours, hosts = dict(zip(names, args), **kwargs), dict(zip(names, host_args), **host_kwargs)
    originals = {}
    for argument in filter(_is_written, op._schema.arguments):
        for tensor, host in zip(
            *(tree_leaves(each.get(argument.name, [])) for each in (ours, hosts))
        ):
            if tensor is not None:
                originals[id(host)] = tensor.resize_(host.shape).copy_(host)
    return tree_map_only(
        torch.Tensor, lambda x: originals[id(x)] if id(x) in originals else x.to(device), results
    )


def _compute(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "PrivateUse1"):
        return op(*args, **kwargs)
    functional = _functional_form(op)
    if functional is not None:
        return _through_functional(op, functional, args, kwargs)
    # A decomposition may lead back to its own op, by way of a primitive.
    if op in decomposition_table and op not in _state.decomposing:
        outer = _state.decomposing
        _state.decomposing = outer | {op}
        try:
            results = decomposition_table[op](*args, **kwargs)
        finally:
            _state.decomposing = outer
        if results is not NotImplemented:
            return results
    return _on_client(op, args, kwargs)


def register() -> Any:
    library = torch.library.Library("_", "IMPL")
    library.fallback(lambda op, *args, **kwargs: _compute(op, args, kwargs), "PrivateUse1")
    return library
