"""Makes one program for all the sizes of a dynamic graph.

The graph runs on fake tensors with symbolic sizes. Each op takes the way that it would on the
device, down to a lowering, whose commands get a placeholder for each number that is symbolic.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch._C import DispatchKey
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tensord._transport import call_sites
from tensord.torch import _device, _fallback, _random, _script, _storages
from tensord.torch._compile import host_scalars, symbolic_kernels
from tensord.torch._compile.arguments import STORAGE_WORDS, Arguments, is_integer
from tensord.torch._compile.program import Program, Run, Sizes
from tensord.torch._compile.symbols import SYMBOLIC, Symbols
from tensord.torch._kernels import KERNELS, Kernel
from tensord.torch._plan import Plan, Result
from tensord.torch._results import BUILT_BY_WRITES
from tensord.torch._signature import OFFSET, SITE
from tensord.torch._storages import Form, is_ours

aten = torch.ops.aten

_ALLOCATIONS = aten.empty.memory_format, aten.empty_strided.default
# Beside views, these have nothing to do with elements.
_METADATA = aten._unsafe_view, aten._assert_scalar, aten._assert_tensor_metadata
_COMPOSITES = (
    DispatchKey.CompositeExplicitAutograd,
    DispatchKey.CompositeExplicitAutogradNonFunctional,
)


class DynamicProgram(NamedTuple):
    program: Program
    evaluate: Callable[[list[int]], Any]

    def sizes_for(self, words: list[int]) -> Sizes | None:
        """None if the program does not suit a call with these words."""
        values = self.evaluate(words)
        return values and Sizes(*values)


def trace(graph: Any, args: list[Any], arguments: Arguments) -> DynamicProgram:
    """Runs nothing. It raises if an op needs a value, or cannot take a symbolic size."""
    models = [node.meta.get("val") for node in graph.graph.find_nodes(op="placeholder")]
    symbols = Symbols(arguments.numbers(), [w for x in zip(args, models) for w in _words(*x)])
    tracer = _Tracer(arguments, symbols)
    with enable_python_dispatcher():
        words = iter(symbols.words)
        fakes = [tracer.stand_in(arg, words) for arg in args]
        with tracer:
            results = tree_map_only(torch.Tensor, tracer.captured_fake, list(graph(*fakes)))
    if any(isinstance(x, torch.Tensor) and host_scalars.depends_on_size(x) for x in results):
        raise NotImplementedError("a result on the CPU depends on a size")
    run = Run(fakes, results, tracer.commands, tracer.locate, tracer.captured, range(tracer.offset))
    program = Program(arguments, run, symbols.numbers)
    return DynamicProgram(program, symbols.evaluator(*program.sizes))


def _is_remote(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and is_ours(x)


def _words(arg: Any, model: Any) -> list[Any]:
    """The models for `Symbols`. Dynamo has no guard on an offset, so a tensor may be any slice."""
    if _is_remote(arg):
        return [*[0] * STORAGE_WORDS, None, *model.shape, *model.stride()]
    return [model] if is_integer(arg) else []


def _has_kernel(op: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


class _Tracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, arguments: Arguments, symbols: Symbols) -> None:
        super().__init__()
        self.commands: list[bytes] = []
        self.captured: dict[int, Any] = {}
        self.offset = 0  # From the generator's, at each call.
        self._session, self._symbols = arguments.session, symbols
        self._given = set(arguments.distinct_handles())
        self._fake_mode = FakeTensorMode(shape_env=symbols.env)

    def locate(self, storage: Any) -> Any:
        return getattr(storage, "_tensord_place", None)

    def stand_in(self, arg: Any, words: Iterator[Any]) -> Any:
        """For an argument of the graph, whose words come next."""
        if not _is_remote(arg):
            return next(words) if is_integer(arg) else arg
        offset, *layout = itertools.islice(words, STORAGE_WORDS, STORAGE_WORDS + 1 + 2 * arg.ndim)
        form = Form(arg.dtype, layout[: arg.ndim], layout[arg.ndim :], offset)
        return self._fake(form, arg.device, _storages.locate(arg.untyped_storage()))

    def captured_fake(self, x: Any) -> Any:
        """For a tensor that the graph holds, and which the program must then be given too."""
        if isinstance(x, FakeTensor) or not is_ours(x):
            return x
        place = _storages.locate(x.untyped_storage())
        if place is None or place[0] is not self._session or place[1] in self._given:
            raise NotImplementedError("a constant is of another session, or is an argument too")
        self.captured[place[1]] = x.untyped_storage()
        return self._fake(Form.of(x), x.device, place)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace == "prim":
            return op(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        is_factory = not any(isinstance(x, torch.Tensor) for x in leaves)
        is_for_device = getattr(kwargs.get("device"), "type", None) == _device.NAME
        if not any(map(_is_remote, leaves)) and not (is_factory and is_for_device):
            result = host_scalars.compute(op, args, kwargs)
            with self:  # An upload is a constant, of which each call needs its own copy.
                return result.clone() if _is_remote(result) else result
        args, kwargs = tree_map_only(torch.Tensor, host_scalars.number_in, (args, kwargs))
        args, kwargs = tree_map_only(torch.Tensor, self.captured_fake, (args, kwargs))
        if op in KERNELS:
            return self._lower(KERNELS[op], args, kwargs)
        if op in _ALLOCATIONS:
            return self._allocate(op, args, kwargs)
        if op is aten.resize_.default and list(args[0].shape) == list(args[1]):
            return args[0]
        if op.overloadpacket in (aten.resize_, aten.set_, aten._local_scalar_dense):
            raise NotImplementedError(f"{op} needs a real tensor")
        is_implicit = _has_kernel(op, DispatchKey.CompositeImplicitAutograd)
        is_view = (op.is_view and not is_implicit) or torch.Tag.inplace_view in op.tags
        if is_view or op.overloadpacket in _METADATA:
            return op(*args, **kwargs)
        with self:
            return self._decompose(op, args, kwargs, is_implicit)

    def _decompose(self, op: Any, args: Any, kwargs: Any, is_implicit: bool) -> Any:
        if _has_kernel(op, DispatchKey.PrivateUse1) and op not in BUILT_BY_WRITES:
            return op._op_dk(DispatchKey.PrivateUse1, *args, **kwargs)
        if op in symbolic_kernels.STEPS:
            return symbolic_kernels.STEPS[op](*args, **kwargs)
        if is_implicit:
            return op.decompose(*args, **kwargs)
        # A C++ kernel that is given a symbolic number may fix its value.
        has_symbols = any(isinstance(x, SYMBOLIC) for x in tree_leaves((args, kwargs)))
        for key in () if has_symbols and op in decomposition_table else _COMPOSITES:
            count = len(self.commands)
            try:
                if _has_kernel(op, key):
                    return op._op_dk(key, *args, **kwargs)
            except RuntimeError:  # Many of PyTorch's C++ kernels take no symbolic sizes.
                del self.commands[count:]
        return _fallback.compute(op, args, kwargs)

    def _lower(self, kernel: Kernel, args: Any, kwargs: Any) -> Any:
        if kernel.lowering.waits:
            raise NotImplementedError(f"the shapes of the results of {kernel.op} depend on values")
        if detour := kernel.lowering.detour:
            with self:
                if (result := detour(kernel.op, *args, **kwargs)) is not NotImplemented:
                    return result
        with self._fake_mode:
            models = kernel.models(args, kwargs)
        steps = _script.start()
        call = kernel.signature(args, kwargs, any_size=False, locate=self.locate)
        index = call.index if call.session else _device.index_for(kwargs.get("device"))
        results = kernel.lower(call, models, None if call.session else _device.daemon_device(index))
        call.words[SITE] = call_sites.current(kernel.site_name, 1)
        if kernel.is_random:
            call.words[OFFSET], self.offset = self.offset, self.offset + _random.OFFSET_STEP
        tensors = self._send(steps, results, call.words, index, kernel.is_random)
        values = [x if r.argument is None else args[r.argument] for x, r in zip(tensors, results)]
        return values[0] if len(values) == 1 else tuple(values) or None

    def _allocate(self, op: Any, args: Any, kwargs: Any) -> Any:
        with self._fake_mode:
            model = op(*args, **kwargs)
        form, index = Form.of(model), model.device.index
        steps, place = _script.start(), _device.daemon_device(index)
        value = _script.send("empty", [form.span()], dtype=form.dtype, device=place)
        result = Result(None, value, form.dtype, [(form.span(), [])], [0])
        (flat,) = self._send(steps, [result], [call_sites.current()], index, is_random=False)
        return self._fake(form, model.device, self.locate(flat.untyped_storage()))

    def _send(
        self, steps: list[Any], results: list[Result], words: list[Any], index: int, is_random: bool
    ) -> list[Any]:
        """Adds a script's commands, and returns a fake tensor or None for each result."""
        encoded = self._symbols.encoded
        for step in steps:
            step.args, step.named = (
                encoded(step.args),
                {k: encoded(x) for k, x in step.named.items()},
            )
        plan = Plan(steps, results, len(words), is_random)
        forms = [result.form(words) if result.dtype else None for result in results]
        words += [n for form in forms if form for n in (*form.shape, *form.strides)]
        first = next(self._session.handles)
        self.commands.append(plan.fill([*encoded(words), *range(first, first + plan.handles)]))
        device = _device.torch_device(index)
        return [
            form and self._fake(form, device, (self._session, first + (result.handle or 0), 0))
            for result, form in zip(results, forms)
        ]

    def _fake(self, form: Form, device: Any, place: Any) -> Any:
        with self._fake_mode:
            fake = torch.empty(form.span(), dtype=form.dtype, device=device)
            fake = fake.as_strided(form.shape, form.strides, form.offset)
        fake.untyped_storage()._tensord_place = place
        return fake
