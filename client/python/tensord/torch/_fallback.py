"""What happens to an op that has no kernel: its functional form, a decomposition, or an error."""

from __future__ import annotations

import functools
import threading
import warnings
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_leaves, tree_map_only

from tensord.torch import _results
from tensord.torch._composites.precision import rounding_once
from tensord.torch._device import NAME
from tensord.torch._untraced import Library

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
    written = [a for a in op._schema.arguments if _is_written(a)]
    # A functional form returns its other writes in an order of its own.
    is_in_place = [a.name for a in written] == [a.name for a in op._schema.arguments[:1]]
    if not written or not (is_in_place or all(a.is_out for a in written)):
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
    names = [a.name for a in functional._schema.arguments]
    if kwargs.get("generator", False) is None:
        del kwargs["generator"]
    if "device" in names:
        kwargs.update(dtype=targets[0].dtype, device=targets[0].device)
    elif "dtype" in names[len(args) :] and kwargs.get("dtype") is None and outs:
        is_norm = "norm" in op.name()  # Its `dtype` is that of a complex input, not of the result.
        kwargs["dtype"] = None if is_norm else outs[0].dtype
    results = compute(functional, args, kwargs)
    for target, result in zip(tree_leaves(targets), tree_leaves(results)):
        if target.device != result.device:
            raise RuntimeError(
                f"{op}: Expected out tensor to have device {result.device}, but got {target.device}"
            )
        if not torch.can_cast(result.dtype, target.dtype):
            raise RuntimeError(
                f"{op}: result type {result.dtype} can't be cast to the desired output type "
                f"{target.dtype}"
            )
        (target.resize_(result.shape) if outs else target).copy_(result)
    return None if not op._schema.returns else targets[0] if len(targets) == 1 else tuple(targets)


def _on_client(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if "_to_sparse" in op.name():
        _refuse_layout(op)
    if not _Settings.computes_on_client:
        raise NotImplementedError(
            f"{op} is not implemented for the {NAME} device. "
            "tensord.torch.allow_client_fallback() lets it run on this machine's CPU"
        )
    warnings.warn(f"{op} runs on the client, as the {NAME} device lacks it", stacklevel=4)
    tensors = {id(x): x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)}
    device = kwargs.get("device") or next(x.device for x in tensors.values() if not x.is_cpu)
    hosts = {key: x.to("cpu", copy=True) for key, x in tensors.items()}
    host_args, host_kwargs = tree_map_only(torch.Tensor, lambda x: hosts[id(x)], (args, kwargs))
    results = op(*host_args, **{**host_kwargs, **({"device": "cpu"} if "device" in kwargs else {})})
    # Some ops write to an argument that their schema does not mark, such as running statistics.
    for key, host in hosts.items():
        before = tensors[key].cpu()
        if host.shape != before.shape or not _same_bits(host, before):
            tensors[key].resize_(host.shape).copy_(host)
    originals = {id(host): tensors[key] for key, host in hosts.items()}
    return tree_map_only(
        torch.Tensor, lambda x: originals[id(x)] if id(x) in originals else x.to(device), results
    )


def _same_bits(a: Any, b: Any) -> bool:
    a, b = (x.resolve_conj().resolve_neg().flatten().clone().view(torch.uint8) for x in (a, b))
    return bool(torch.equal(a, b))


def compute(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "PrivateUse1"):
        return op(*args, **kwargs)
    functional = _functional_form(op)
    if functional is not None:
        return _through_functional(op, functional, args, kwargs)
    # A decomposition may lead back to its own op, by way of a primitive.
    if op in decomposition_table and op not in _state.decomposing:
        outer = _state.decomposing
        is_opaque = any(a.alias_info or a.name == "dtype" for a in op._schema.arguments)
        _state.decomposing = outer | {op}
        try:
            decomposition = decomposition_table[op]
            if not is_opaque:
                decomposition = rounding_once(decomposition)
            if (
                not op._schema.is_mutable and "batch_norm" not in op.name()
            ):  # That hides its writes.
                decomposition = _results.building(decomposition)
            results = decomposition(*args, **kwargs)
        finally:
            _state.decomposing = outer
        if results is not NotImplemented:
            return results
    return _on_client(op, args, kwargs)


def _refuse_layout(op: Any, *args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(
        f"{op}: the {NAME} device has no sparse or nested tensors; use dense ones, with padding "
        "and a mask"
    )


def register() -> Any:
    library = Library("_", "IMPL")
    library.fallback(lambda op, *args, **kwargs: compute(op, args, kwargs), "PrivateUse1")
    for key in ("SparsePrivateUse1", "SparseCsrPrivateUse1", "NestedTensorPrivateUse1"):
        library.fallback(_refuse_layout, key)
    return library
