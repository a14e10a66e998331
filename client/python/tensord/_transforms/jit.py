"""jit: a function's commands become a program in the daemon, and later calls are one command."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensord._base.types import Defaults
from tensord._core import transfer
from tensord._core.dispatch import as_tuple, call
from tensord._core.grad_state import COMPUTED, mode
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord._transforms import pytree
from tensord._transforms.trace import Trace
from tensord._transport import programs, sessions

MAX_SIGNATURES = 256  # For each function. The one that was traced first makes room.
MAX_VARIANTS = 8  # For each signature. They differ in the state of captured tensors and grads.


def _forms_of(tensors: list[Tensor]) -> list[tuple[str, int]]:
    return [(x._spec.layout, x._state.kind) for x in tensors]


class _Program:
    """A trace that the daemon has registered."""

    def __init__(
        self, trace: Trace, argument_count: int, leaves: list[Any], structure: pytree.Structure
    ) -> None:
        self._structure = structure
        self._captured = trace.inputs[argument_count:]
        self._forms = _forms_of(self._captured)
        self._guards, self._effects = trace.guards, trace.effects
        self._session = trace.session

        # A result is an input, an output or a constant. `_picks` indexes those, in that order.
        outputs = {
            leaf._handle: leaf
            for leaf in leaves
            if isinstance(leaf, Tensor) and leaf._handle not in trace.positions
        }
        self._constants = [leaf for leaf in leaves if not isinstance(leaf, Tensor)]
        places = {handle: i for i, handle in enumerate([*trace.positions, *outputs])}
        later = iter(range(len(places), len(places) + len(leaves)))
        self._picks = [places[x._handle] if isinstance(x, Tensor) else next(later) for x in leaves]
        self._histories = {
            i: trace.history_rule(output._state.history)
            for i, output in enumerate(outputs.values())
            if output._state.kind == COMPUTED
        }
        handles = list(trace.positions), [trace.outputs[handle] for handle in outputs]
        self._id, self._releaser = programs.register(self._session, trace.commands, *handles)

    def suits(self, arguments: list[Tensor]) -> bool:
        inputs = arguments + self._captured
        return self._forms == _forms_of(self._captured) and all(
            guard(inputs) for guard in self._guards
        )

    def run(self, arguments: list[Tensor]) -> Any:
        inputs = arguments + self._captured
        outputs = as_tuple(
            call(op_table.CALL_PROGRAM, self._id, inputs or None, session=self._session)
        )
        for i, rule in self._histories.items():
            outputs[i]._state.history = rule(inputs)
        for effect in self._effects:
            effect(inputs)
        values = [*inputs, *outputs, *self._constants]
        return pytree.unflatten(self._structure, [values[i] for i in self._picks])


def _as_arguments(leaves: list[Any]) -> list[Tensor]:
    """Numbers become 0-d tensors, so that a new value needs no new trace."""
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    if len(tensors) == len(leaves):
        return tensors
    session = tensors[0]._spec.session if tensors else sessions.current()
    wide = any(x.dtype._name in ("float64", "complex128") for x in tensors)

    def convert(leaf: Any) -> Tensor:
        if not isinstance(leaf, (int, float, complex, np.generic, np.ndarray)):
            raise TypeError(
                f"jit: an argument is a {type(leaf).__name__}, which is neither a tensor nor a "
                "number; name it in static_argnums or static_argnames"
            )
        leaf = np.asarray(leaf) if wide else leaf
        return transfer.create(session, leaf, None, tensors[0].device if tensors else None)

    return [leaf if isinstance(leaf, Tensor) else convert(leaf) for leaf in leaves]


def _set_apart(trace: Trace, result: Any) -> tuple[list[Any], pytree.Structure]:
    """Copies each result that shares memory with an input or an earlier one, as a replay will."""
    leaves, structure = pytree.flatten(result)
    tensors = {leaf._handle: leaf for leaf in leaves if isinstance(leaf, Tensor)}
    made = [handle for handle, tensor in tensors.items() if trace.position_of(tensor) is None]
    taken = {tensor._own_storage() for tensor in trace.inputs}
    for handle in made:
        if tensors[handle]._own_storage() in taken:
            tensors[handle] = tensors[handle].clone()
        taken.add(tensors[handle]._own_storage())
    return [tensors[x._handle] if isinstance(x, Tensor) else x for x in leaves], structure


class _Jitted:
    def __init__(
        self, fun: Callable[..., Any], numbers: Sequence[int], names: Sequence[str]
    ) -> None:
        self._fun = fun
        self._name = getattr(fun, "__name__", "the function")
        self._static: set[int | str] = {*numbers, *names}
        self._programs: dict[Any, list[_Program]] = {}
        self._failures = 0
        if self._static:  # A static argument is one whether it comes by position or by name.
            for i, parameter in enumerate(inspect.signature(fun).parameters.values()):
                pair: set[int | str] = {i, parameter.name}
                if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and pair & self._static:
                    self._static |= pair

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if mode.trace is not None:
            return self._fun(*args, **kwargs)
        given: dict[Any, Any] = dict(enumerate(args), **kwargs)
        static = self._take_static(given, len(args)) if self._static else {}
        leaves, structure = pytree.flatten(list(given.values()))
        arguments = _as_arguments(leaves)
        session = arguments[0]._spec.session if arguments else sessions.current()
        key = (
            (session.pipeline, mode.enabled, mode.autocast, Defaults.dtype, Defaults.device),
            (structure, *given, *[(at, type(value), value) for at, value in static.items()]),
            *_forms_of(arguments),
        )
        for program in self._programs.get(key, ()):
            if program.suits(arguments):
                return program.run(arguments)

        def run(twins: list[Tensor]) -> Any:
            values = dict(zip(given, pytree.unflatten(structure, twins))) | static
            return self._fun(*[values.pop(i) for i in range(len(args))], **values)

        return self._trace(key, Trace(session), arguments, run)

    def _take_static(self, given: dict[Any, Any], count: int) -> dict[Any, Any]:
        names = [
            at
            for at in given
            if at in self._static or (isinstance(at, int) and at - count in self._static)
        ]
        static = {at: given.pop(at) for at in names}
        for at, value in static.items():
            try:
                hash([] if isinstance(value, Tensor) else value)
            except TypeError:
                raise ValueError(
                    f"jit: static argument {at!r} is a {type(value).__name__}, which cannot be "
                    "hashed by its value"
                ) from None
        return static

    def _trace(
        self, key: Any, trace: Trace, arguments: list[Tensor], run: Callable[[list[Tensor]], Any]
    ) -> Any:
        try:
            twins = [trace.add_argument(x) for x in arguments]
            mode.trace = trace
            mode.transforms += 1
            try:
                leaves, structure = _set_apart(trace, run(twins))
            finally:
                mode.trace = None
                mode.transforms -= 1
        finally:
            is_repeatable = trace.end()
        leaves = trace.hand_over(leaves)
        if is_repeatable and not trace.has_leaked():
            self._keep(key, _Program(trace, len(arguments), leaves, structure))
        else:
            self._note_failure()
        originals = {id(twin): x for twin, x in zip(twins, arguments)}
        return pytree.unflatten(structure, [originals.get(id(leaf), leaf) for leaf in leaves])

    def _keep(self, key: Any, program: _Program) -> None:
        self._failures = 0
        self._programs[key] = [program, *self._programs.get(key, ())][:MAX_VARIANTS]
        for old in list(self._programs)[:-MAX_SIGNATURES]:
            self._programs.pop(old, None)

    def _note_failure(self) -> None:
        """Once is normal: a first call may create the state that later ones update."""
        self._failures += 1
        if self._failures == 2:
            warnings.warn(
                f"jit: {self._name} is traced anew for each call, because it keeps a tensor that "
                "it computes, or changes whether a tensor requires grad. Return that tensor "
                "without keeping it, or update it in place under no_grad",
                RuntimeWarning,
                stacklevel=5,
            )


def jit(
    fun: Callable[..., Any] | None = None,
    *,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    donate_argnums: int | Sequence[int] = (),
    donate_argnames: str | Sequence[str] = (),
) -> Callable[..., Any]:
    """A function like `fun` that runs as a program in the daemon. Use it as a decorator, too.

    `fun` itself runs once for each shape, dtype and layout of the arguments, and for each value of
    the static ones. The tensors that it captures, and their `.grad`, are held by reference. All
    other Python values that it uses are frozen.

    Donations are accepted for JAX's sake, and change nothing: the daemon reuses the memory of any
    argument that the caller has let go of.
    """
    if fun is None:
        return functools.partial(
            jit, static_argnums=static_argnums, static_argnames=static_argnames
        )
    if not callable(fun):
        raise TypeError(f"jit: takes a function, not a {type(fun).__name__}")
    jitted = _Jitted(
        fun,
        [static_argnums] if isinstance(static_argnums, int) else static_argnums,
        [static_argnames] if isinstance(static_argnames, str) else static_argnames,
    )

    @functools.wraps(fun, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        return jitted(args, kwargs)

    return run
