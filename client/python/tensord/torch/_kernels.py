"""Makes a kernel of each lowering.

PyTorch's meta kernel checks a call and gives the forms of its results, once for each signature. The
daemon's `conform` then makes each result lie exactly so, which seldom takes a copy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from tensord._transport.arguments import MAX_SIGNATURES
from tensord.torch import _attention, _device, _lowerings, _memory, _value_dependent
from tensord.torch._remote import Value, conformer

_NUMBERS = (bool, int, float, complex)
# These only decide a result's form or place, which the lowering need not know.
_DROPPED = ("layout", "pin_memory", "memory_format")


class _Call:
    """Turns arguments into the daemon's, and collects their signature."""

    __slots__ = ("hosts", "index", "key", "values")

    def __init__(self) -> None:
        self.key: list[Any] = []
        self.values: list[Value] = []
        self.hosts: list[Any] = []
        self.index: int | None = None

    def convert(self, arg: Any, by_kind: bool) -> Any:
        if isinstance(arg, torch.Tensor):
            form = arg.dtype, arg.shape, arg.stride(), arg.storage_offset()
            self.key.append(form[:3])
            buffer = getattr(arg.untyped_storage(), "_tensord", None)
            if buffer is None:
                return self._from_host(arg)
            if self.index != buffer.index:
                if self.index is not None:
                    raise RuntimeError(
                        f"the tensors are on tensord:{self.index} and on {arg.device}"
                    )
                self.index = buffer.index
            value = buffer.views.get(form) or buffer.view(form)
            self.values.append(value)
            return _memory.with_signs_of(arg, value) if arg.is_conj() or arg.is_neg() else value
        if isinstance(arg, (list, tuple)):
            self.key.append(len(arg))
            return [self.convert(item, False) for item in arg]
        self.key.append(type(arg) if by_kind and type(arg) in _NUMBERS else (type(arg), arg))
        return arg

    def _from_host(self, tensor: Any) -> Value:
        """Its elements are sent once the device is known."""
        value = Value.__new__(Value)
        value.handle, value.session = 0, _device.session()
        self.hosts.append((tensor, value))
        return value

    def upload(self, op: Any, index: int) -> None:
        for tensor, value in self.hosts:
            if not tensor.is_cpu or (tensor.ndim and op not in _lowerings.TAKE_HOST_INDICES):
                raise RuntimeError(
                    f"{op}: Expected all tensors to be on the same device, but found "
                    f"tensord:{index} and {tensor.device}"
                )
            sent = _memory.upload(tensor, index)
            value.handle, sent.handle = sent.handle, 0
            value.dtype, value.shape = tensor.dtype, tensor.shape


def _on_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


class _Result(NamedTuple):
    form: _memory.Form
    nbytes: int
    conform: Callable[[list[Value]], Value]


def _plan(result: Any, operands: int) -> _Result:
    is_dense = result.numel() == _memory.span_of(_memory.form_of(result))
    form = _memory.form_of(result if is_dense else torch.empty_like(result))
    return _Result(form, result.numel() * result.itemsize, conformer(form, operands))


def _infer_outputs(
    op: Any, args: Any, kwargs: Any, operands: int
) -> tuple[bool, list[_Result | None]]:
    """Whether there are several results, and a plan for each."""
    args, kwargs = tree_map_only(torch.Tensor, _on_meta, (args, kwargs))
    if any(argument.name == "device" for argument in op._schema.arguments):
        kwargs["device"] = torch.device("meta")
    results = op(*args, **kwargs)
    is_several = isinstance(results, (tuple, list))
    return is_several, [
        None if each is None else _plan(each, operands)
        for each in (results if is_several else [results])
    ]


def _kernel(op: Any, lower: Callable[..., Any]) -> Callable[..., Any]:
    schema = op._schema
    # A number that is only an operand has no say in the form of a result.
    operands = {
        key
        for i, argument in enumerate(schema.arguments)
        if str(argument.type) in ("Tensor", "number", "Optional[number]", "float")
        and op not in _lowerings.SIZED_BY_NUMBERS
        for key in (i, argument.name)
    }
    in_place = bool(schema.returns) and schema.returns[0].alias_info is not None
    makes = not any("Tensor" in str(argument.type) for argument in schema.arguments)
    plans: dict[tuple[Any, ...], tuple[Any, ...]] = {}

    def kernel(*args: Any, **kwargs: Any) -> Any:
        call = _Call()
        lowered = [call.convert(arg, i in operands) for i, arg in enumerate(args)]
        named = {}
        for name, arg in kwargs.items():
            call.key.append(name)
            named[name] = call.convert(arg, name in operands)
        device = named.pop("device", None)
        if named.pop("generator", None) is not None:
            raise RuntimeError(
                f"{op}: the tensord device takes no generator; use torch.manual_seed"
            )
        for name in _DROPPED:
            named.pop(name, None)
        index = _device.index_for(device) if call.index is None else call.index
        if call.hosts:
            call.upload(op, index)
        key = (torch.get_default_dtype(), len(call.values), *call.key)
        plan = plans.get(key)
        if plan is None:
            if len(plans) >= MAX_SIGNATURES:
                plans.clear()
            plan = plans[key] = _infer_outputs(op, args, kwargs, len(call.values))
        is_several, forms = plan
        if makes:
            named.update(dtype=forms[0].form[0], device=_device.daemon_device(index))
        results = lower(*lowered, **named)
        if in_place:
            return args[0]
        tensors: list[Any] = []
        for value, planned in zip(results if is_several else [results], forms):
            if planned is None or (value is None and planned.nbytes):
                tensors.append(None)
            elif value is None:
                tensors.append(_memory.allocate(planned.form, index))
            else:
                exact = planned.conform([value, *call.values])
                tensors.append(_memory.wrap(exact, planned.form, planned.nbytes, index))
        return tuple(tensors) if is_several else tensors[0]

    return kernel


def register() -> Any:
    libraries = {"aten": torch.library.Library("aten", "IMPL"), "tensord": _attention.define()}
    lowerings = {**_lowerings.table(), **_attention.lowerings()}
    kernels = {op: _kernel(op, lower) for op, lower in lowerings.items()}
    for op, kernel in (kernels | _value_dependent.kernels(kernels)).items():
        libraries[op.namespace].impl(op, kernel, "PrivateUse1")
    _attention.route(libraries["aten"])
    return libraries
