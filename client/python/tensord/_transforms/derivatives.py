"""JAX's derivatives of functions. All are made of one op, `pullback`, and of `vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensord._core import transfer
from tensord._core.dispatch import as_tuple, call
from tensord._core.grad_state import OPAQUE, PARTIAL, history_of, leaves_of, mode
from tensord._generated import ops
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord._transforms import pytree
from tensord._transforms.vmap import vmap
from tensord.autograd import set_grad_enabled

Function = Callable[..., Any]
ArgNums = int | Sequence[int]


def _tensors(tree: Any) -> list[Tensor]:
    return [transfer.as_leaf(leaf) for leaf in pytree.flatten(tree)[0]]


def _pullback(
    outputs: list[Tensor], inputs: list[Tensor], cotangents: list[Tensor], create_graph: bool
) -> list[Tensor]:
    if not outputs or not inputs:
        return [ops.zeros_like(x) for x in inputs]
    results = list(as_tuple(call(op_table.PULLBACK, outputs, inputs, cotangents, create_graph)))
    for result in results * create_graph:
        result._state.history = (PARTIAL, result._state.history)
    return results


class _Recording:
    """One run of a function on the daemon's tape."""

    def __init__(self, name: str, function: Function, primals: Any, has_aux: bool) -> None:
        self.name = name
        self.in_structure = pytree.flatten(primals)[1]
        self.inputs = [self._watch(x) for x in _tensors(primals)]
        self._own = [x._state.leaf for x in self.inputs if x.is_leaf]
        try:
            with set_grad_enabled(True):
                result = function(pytree.unflatten(self.in_structure, self.inputs))
                if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
                    raise TypeError(f"{name}: with has_aux, the function must return a pair")
                result, aux = result if has_aux else (result, None)
                self.out_structure = pytree.flatten(result)[1]
                self.outputs = _tensors(result)
        finally:
            for leaf in filter(None, self._own):
                leaf.slot = None  # To the transforms around this one, they are constants.
        self._is_nested = _is_differentiated(self.outputs)
        self.value = pytree.unflatten(self.out_structure, map(_hand_out, self.outputs))
        self.aux = pytree.map_leaves(_hand_out, aux)

    def _watch(self, x: Tensor) -> Tensor:
        if x.dtype._kind < 2:
            raise TypeError(f"{self.name}: cannot differentiate by a tensor of {x.dtype}")
        # Either is a node of its own, apart from any other use of `x`.
        return x.view(x.shape) if x.requires_grad and mode.enabled else x.detach().requires_grad_()

    def _needs_graph(self, vectors: list[Tensor]) -> bool:
        return (mode.enabled and self._is_nested) or _is_differentiated(vectors)

    def pull(self, outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        # The daemon follows PyTorch, whose complex gradients are the conjugates of JAX's.
        seeds = [_conjugate(x) for x in cotangents]
        with set_grad_enabled(self._needs_graph(seeds)):
            return [_conjugate(x) for x in _pullback(outputs, self.inputs, seeds, mode.enabled)]

    def linearize(self) -> Callable[[Sequence[int], list[Tensor]], list[Tensor]]:
        """The function from the tangents of some inputs to those of the outputs.

        A pullback is linear in its cotangents, and so its own pullback is the forward derivative.
        """
        varying = [y for y in self.outputs if y.requires_grad]
        dummies = [ops.zeros_like(y, requires_grad=True) for y in varying]
        pulled = _pullback(varying, self.inputs, dummies, True)
        for leaf in filter(None, (dummy._state.leaf for dummy in dummies)):
            leaf.slot = None

        def push(which: Sequence[int], tangents: list[Tensor]) -> list[Tensor]:
            ends = [pulled[i] for i in which]
            found = iter(_pullback(ends, dummies, tangents, self._needs_graph(tangents)))
            return [next(found) if y.requires_grad else ops.zeros_like(y) for y in self.outputs]

        return push

    def matching(self, tree: Any, what: str, like: list[Tensor], structure: Any) -> list[Tensor]:
        """The leaves of `tree`, which must have the structure, shapes and dtypes of `like`."""
        leaves, given = pytree.flatten(tree)
        if given != structure:
            wanted = pytree.sketch(pytree.unflatten(structure, like))
            raise TypeError(f"{self.name}: the {what} are {pytree.sketch(tree)}, not {wanted}")
        vectors = [transfer.as_leaf(leaf, x) for leaf, x in zip(leaves, like)]
        for v, x in zip(vectors, like):
            if (v.shape, v.dtype) != (x.shape, x.dtype):
                raise (TypeError if v.shape == x.shape else ValueError)(
                    f"{self.name}: one of the {what} is a {v.dtype} of shape {tuple(v.shape)}, "
                    f"for a {x.dtype} of shape {tuple(x.shape)}"
                )
        return vectors

    def check_dtypes(self, real: list[Tensor], holomorphic: bool) -> None:
        if holomorphic and not all(x.is_complex() for x in self.inputs + self.outputs):
            raise TypeError(f"{self.name}: with holomorphic, inputs and outputs must be complex")
        for x in real:
            if not holomorphic and not x.is_floating_point():
                raise TypeError(
                    f"{self.name}: needs real floats, not {x.dtype}. For complex ones, pass "
                    "holomorphic=True, or use vjp or jvp"
                )


def _is_differentiated(tensors: list[Tensor]) -> bool:
    """Whether an outer transform, or a later backward pass, may go through them."""
    leaves = leaves_of(history_of(tensors)) if mode.enabled else ()
    return any(leaf.slot is not None or leaf is OPAQUE for leaf in leaves)


def _hand_out(x: Any) -> Any:
    is_recorded = isinstance(x, Tensor) and x.requires_grad
    return x.detach() if is_recorded and not _is_differentiated([x]) else x


def _conjugate(x: Tensor) -> Tensor:
    return x.conj() if x.is_complex() else x


def _of_arguments(
    name: str,
    fun: Function,
    argnums: ArgNums,
    has_aux: bool,
    finish: Callable[[_Recording], Any],
) -> Function:
    """The function that records `fun` by the chosen arguments, and lets `finish` do the rest."""
    if not callable(fun):
        raise TypeError(f"{name}: takes a function, not a {type(fun).__name__}")
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(fun, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= n < len(args) for n in numbers):
            raise TypeError(f"{name}: argnums is {argnums}, with {len(args)} positional arguments")
        if len({n % len(args) for n in numbers}) < len(numbers):
            raise ValueError(f"{name}: argnums {argnums} names an argument twice")

        def of_chosen(chosen: Any) -> Any:
            arguments = list(args)
            for n, value in zip(numbers, [chosen] if isinstance(argnums, int) else chosen):
                arguments[n] = value
            return fun(*arguments, **kwargs)

        chosen = args[argnums] if isinstance(argnums, int) else tuple(args[n] for n in numbers)
        return finish(_Recording(name, of_chosen, chosen, has_aux))

    return transformed


def _gradient(run: _Recording, holomorphic: bool) -> Any:
    if run.out_structure is not None or run.outputs[0].ndim:
        got = pytree.map_leaves(lambda y: tuple(y.shape), run.value)
        raise TypeError(f"{run.name}: the function must return one scalar, not shape {got}")
    run.check_dtypes(run.outputs, holomorphic)
    seed = ops.ones_like(run.outputs[0])
    return pytree.unflatten(run.in_structure, run.pull(run.outputs, [seed]))


def grad(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives the gradient of `fun`, which returns a scalar, by some arguments.

    With `has_aux`, `fun` returns a pair, and its second half comes back beside the gradient.
    """

    def finish(run: _Recording) -> Any:
        gradient = _gradient(run, holomorphic)
        return (gradient, run.aux) if has_aux else gradient

    return _of_arguments("grad", fun, argnums, has_aux, finish)


def value_and_grad(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """Like `grad`, and the function returns what `fun` does, and the gradient."""

    def finish(run: _Recording) -> Any:
        return (run.value, run.aux) if has_aux else run.value, _gradient(run, holomorphic)

    return _of_arguments("value_and_grad", fun, argnums, has_aux, finish)


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns `fun(*primals)`, and the function from its cotangents to those of the primals."""
    run = _Recording("vjp", lambda args: fun(*args), primals, has_aux)

    def pull(cotangents: Any) -> Any:
        seeds = run.matching(cotangents, "cotangents", run.outputs, run.out_structure)
        return pytree.unflatten(run.in_structure, run.pull(run.outputs, seeds))

    return (run.value, pull, run.aux) if has_aux else (run.value, pull)


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Returns `fun(*primals)`, and its derivative in the direction of the tangents."""
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError("jvp: the primals and the tangents must each be a tuple or a list")
    run = _Recording("jvp", lambda args: fun(*args), tuple(primals), has_aux)
    vectors = run.matching(tuple(tangents), "tangents", run.inputs, run.in_structure)
    pushed = pytree.unflatten(run.out_structure, run.linearize()(range(len(vectors)), vectors))
    return (run.value, pushed, run.aux) if has_aux else (run.value, pushed)


def _basis(x: Tensor) -> Tensor:
    """Each tensor that is like `x` and has a single 1."""
    count, session = x.numel(), x._spec.session
    identity: Tensor = call(op_table.EYE, count, None, x.dtype, x.device, False, session=session)
    return identity.view(count, *x.shape)


def _jacobian(run: _Recording, blocks: Sequence[Sequence[Tensor]], has_aux: bool) -> Any:
    """`blocks` has a row for each output, and a column for each input."""
    rows = (
        pytree.unflatten(
            run.in_structure, (b.reshape((*y.shape, *x.shape)) for b, x in zip(row, run.inputs))
        )
        for row, y in zip(blocks, run.outputs)
    )
    jacobian = pytree.unflatten(run.out_structure, rows)
    return (jacobian, run.aux) if has_aux else jacobian


def jacrev(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives the Jacobian of `fun`, by rows. It suits few outputs."""

    def finish(run: _Recording) -> Any:
        run.check_dtypes(run.outputs, holomorphic)
        rows = vmap(lambda y, seed: run.pull([y], [seed]), (None, 0))
        return _jacobian(run, [rows(y, _basis(y)) for y in run.outputs], has_aux)

    return _of_arguments("jacrev", fun, argnums, has_aux, finish)


def jacfwd(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives the Jacobian of `fun`, by columns. It suits few inputs."""

    def finish(run: _Recording) -> Any:
        run.check_dtypes(run.inputs, holomorphic)
        push = run.linearize()
        column = vmap(lambda i, tangent: push([i], [tangent]), (None, 0), -1)
        columns = [column(i, _basis(x)) for i, x in enumerate(run.inputs)]
        return _jacobian(run, [[c[o] for c in columns] for o in range(len(run.outputs))], has_aux)

    return _of_arguments("jacfwd", fun, argnums, has_aux, finish)


def hessian(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives the second derivatives of `fun`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
