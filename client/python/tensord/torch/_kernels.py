"""Makes a kernel of each lowering.

For a new signature, PyTorch's meta kernel checks the call and gives the forms of its results, and
the lowering gives the commands. Together they are a plan. The C++ core keeps a copy, and serves
later calls by itself.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from tensord._transport import call_sites
from tensord._transport.arguments import MAX_SIGNATURES
from tensord.torch import _commands, _device, _random, _script, _storages
from tensord.torch._commands import Handle
from tensord.torch._lowerings.lowering import Lowering
from tensord.torch._native import core
from tensord.torch._plan import Plan, Result
from tensord.torch._script import Number, Operand, Value
from tensord.torch._signature import OFFSET, SEED, SITE, Signature, parameters_of, with_signs
from tensord.torch._storages import Form
from tensord.torch._untraced import Library

# These decide only where and how a result lies, which a lowering need not know.
_DROPPED = ("device", "generator", "layout", "memory_format", "non_blocking", "pin_memory")


def _on_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.size(), tensor.stride(), dtype=tensor.dtype, device="meta")


def _order_of(model: Any) -> list[int]:
    """The dimensions of a meta tensor, from the innermost."""
    dims = range(model.ndim - 1, -1, -1)
    if (model.is_contiguous() and 1 not in model.shape) or Form.of(model).span() < model.numel():
        return list(dims)
    return sorted(dims, key=lambda d: (model.stride(d), bool(model.shape[d] > 1)))


class _Binding:
    """A plan, with the forms of its results for exact sizes."""

    def __init__(self, plan: Plan, words: list[Any]) -> None:
        self.plan = plan
        self.forms = [each.form(words) if each.dtype else None for each in plan.results]
        self.words = [n for form in self.forms if form for n in (*form.shape, *form.strides)]


class Kernel:
    def __init__(self, op: Any, lowering: Lowering) -> None:
        self.op, self.lowering = op, lowering
        self._parameters = parameters_of(op, lowering.reads_numbers)
        self.is_random = torch.Tag.nondeterministic_seeded in op.tags
        self.site_name = call_sites.named(op.overloadpacket.__name__)
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._bindings: dict[tuple[Any, ...], _Binding] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():  # Subclasses and modes have had their say.
            return self._run(args, kwargs)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        detour = self.lowering.detour
        if detour and (result := detour(self.op, *args, **kwargs)) is not NotImplemented:
            return result
        call = Signature(self.op, self._parameters, args, kwargs)
        session, index, place = call.session, call.index, None
        if session is None:  # It makes a tensor from nothing.
            session, index = _device.session(), _device.index_for(kwargs.get("device"))
            call.key.append(place := _device.daemon_device(index))
        key = tuple(call.key)
        binding = self._bindings.get(key) or self._bind(call, args, kwargs, place)
        plan, words = binding.plan, call.words
        words[SITE] = call_sites.current(self.site_name, 1)
        if plan.is_random:
            words[SEED], words[OFFSET] = _random.draw(self._generator(args, kwargs), index)
        first = next(session.handles)
        words += binding.words
        words += range(first, first + plan.handles)
        _commands.submit(session, plan.fill(words))
        if core and not self.lowering.waits:
            core.remember(plan)

        results = []
        for result, form in zip(plan.results, binding.forms):
            if result.handle is None:
                results.append(None if result.argument is None else args[result.argument])
            elif form is None:
                results.append(
                    _storages.wrap_described(Handle(session, first + result.handle), index)
                )
            else:
                nbytes = math.prod(form.shape) * form.dtype.itemsize
                results.append(
                    _storages.wrap(Handle(session, first + result.handle), form, nbytes, index)
                )
        return results[0] if len(results) == 1 else tuple(results) or None

    def _generator(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return kwargs.get("generator") or next(
            (x for x in args if isinstance(x, torch.Generator)), None
        )

    def _bind(
        self, call: Signature, args: tuple[Any, ...], kwargs: dict[str, Any], place: str | None
    ) -> _Binding:
        if len(self._bindings) >= MAX_SIGNATURES:
            self._bindings.clear()
            self._plans.clear()
        key = call.general_key() if self.lowering.any_size else tuple(call.key)
        if (plan := self._plans.get(key)) is None:
            plan = self._plans[key] = self._plan(args, kwargs, place)
        binding = self._bindings[tuple(call.key)] = _Binding(plan, call.words)
        return binding

    def models(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """A meta tensor or None for each result."""
        count = len(self.op._schema.returns)
        if self.lowering.waits or not count:
            return [None] * count
        args, kwargs = tree_map_only(torch.Tensor, _on_meta, (args, kwargs))
        args, kwargs = tree_map_only(torch.Generator, lambda generator: None, (args, kwargs))
        if any(parameter.name == "device" for parameter in self._parameters):
            kwargs["device"] = torch.device("meta")
        models = (self.lowering.infer or self.op)(*args, **kwargs)
        return [models] if count == 1 else list(models)

    def _plan(self, args: tuple[Any, ...], kwargs: dict[str, Any], place: str | None) -> Plan:
        models = self.models(args, kwargs)
        steps = _script.start()
        call = self.signature(args, kwargs, any_size=self.lowering.any_size)
        results = self.lower(call, models, place)
        return Plan(steps, results, len(call.words), self.is_random, call.builds_result)

    def signature(self, args: tuple[Any, ...], kwargs: dict[str, Any], **options: Any) -> Signature:
        return Signature(self.op, self._parameters, args, kwargs, **options)

    def lower(self, call: Signature, models: list[Any], place: str | None) -> list[Result]:
        """Adds the op's steps to the script. `place` is the daemon's device, for a factory."""
        named = {name: arg for name, arg in call.kwargs.items() if name not in _DROPPED}
        if place is not None:
            named.update(dtype=models[0].dtype, device=place)
        positional = [x for x, p in zip(call.args, self._parameters) if p.name not in _DROPPED]
        values = self.lowering.steps(*positional, **named)
        for target, copy, key in call.copied:
            target.copy_(with_signs(copy, key.is_conj, key.is_neg), results=0)

        results = []
        values = [values] if len(models) == 1 else values or ()
        for returned, value, model in zip(self.op._schema.returns, values, models, strict=True):
            if returned.alias_info is not None:
                results.append(Result(argument=0))
            elif self.lowering.waits:
                results.append(Result(value=value.contiguous()))
            else:
                results.append(self._result(call, value, model))
        return results

    def _result(self, call: Signature, value: Value | None, model: Any) -> Result:
        if model is None or (value is None and model.numel()):
            return Result()
        if value is None:
            operand = next(x for x in call.args if isinstance(x, Operand))
            value = _script.filled(operand, (0,))
        sums = self.lowering.sums(*call.args) if self.lowering.sums else {}
        sizes = []
        for d, size in enumerate(model.shape):
            is_blank = call.any_size and size > 1 and d not in sums
            terms = sums.get(d, [Number(int, call.size_words[size]) if is_blank else size])
            words = [term.word for term in terms if isinstance(term, Number)]
            sizes.append((sum(term for term in terms if not isinstance(term, Number)), words))
        return Result(None, value, model.dtype, sizes, _order_of(model))


KERNELS: dict[Any, Kernel] = {}  # By op.


def register(lowerings: dict[Any, Lowering]) -> Any:
    libraries: dict[str, Any] = {}
    for op, lowering in lowerings.items():
        if op.namespace not in libraries:
            libraries[op.namespace] = Library(op.namespace, "IMPL")
        kernel = KERNELS[op] = Kernel(op, lowering)
        # The core takes the device's own key, and passes what it has no plan for to a spare one.
        libraries[op.namespace].impl(op, kernel, "PrivateUse2" if core else "PrivateUse1")
        if core:
            core.add_kernel(op.name(), lowering.any_size, lowering.reads_numbers, kernel.site_name)
    return libraries
