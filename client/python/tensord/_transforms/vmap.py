"""vmap. The daemon hides the mapped dimension, so the function runs once, on what looks like one
example."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensord._core import transfer
from tensord._core.dispatch import call
from tensord._core.grad_state import mode
from tensord._schema import op_table
from tensord._tensor import Tensor
from tensord._transforms import pytree


def _axes(axes: Any, tree: Any, name: str) -> list[int | None]:
    spread = pytree.spread(axes, tree, f"vmap: {name}")
    if not all(axis is None or type(axis) is int for axis in spread):
        raise TypeError(f"vmap: {name} may hold only integers and None, and it is {axes!r}")
    return spread


def _common_size(mapped: list[tuple[Tensor, int]], axis_size: int | None) -> int:
    for x, axis in mapped:
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"vmap: shape {tuple(x.shape)} has no axis {axis} to map over")
    sizes = [x.shape[axis] for x, axis in mapped] + ([] if axis_size is None else [axis_size])
    if not sizes:
        raise ValueError("vmap: no argument is mapped, and there is no axis_size")
    if len(set(sizes)) > 1:
        raise ValueError(f"vmap: the mapped axes must have one size, and they have {sizes}")
    return sizes[0]


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """The function that applies `fun` to each slice of its arguments, and stacks the results.

    `in_axes` and `out_axes` are an axis, None for a value that all slices share, or containers of
    those that are shaped like the arguments and the results. Keyword arguments are mapped on axis
    0.
    """
    if not callable(fun):
        raise TypeError(f"vmap: takes a function, not a {type(fun).__name__}")

    @functools.wraps(fun, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = pytree.flatten((args, kwargs))
        axes = _axes(in_axes, args, "in_axes") + _axes(0, kwargs, "in_axes")
        mapped = {
            i: (transfer.as_leaf(leaves[i]), axis)
            for i, axis in enumerate(axes)
            if axis is not None
        }
        size = _common_size(list(mapped.values()), axis_size)
        session = next((x._spec.session for x, _ in mapped.values()), None)
        # With no examples, one of zeros finds the shapes of the results.
        level = call(op_table.VMAP_LEVEL, size or 1, session=session)
        for i, (x, axis) in mapped.items():
            examples = x if size else x.sum(axis, keepdim=True, dtype=x.dtype)
            leaves[i] = call(op_table.VMAP_BATCH, examples, axis, level)
        args, kwargs = pytree.unflatten(structure, leaves)

        mode.transforms += 1
        try:
            result = fun(*args, **kwargs)
        finally:
            mode.transforms -= 1

        def stack(leaf: Any, axis: int | None) -> Any:
            if axis is None and not isinstance(leaf, Tensor):
                return leaf
            y = transfer.as_leaf(leaf)
            if axis is not None and not -y.ndim - 1 <= axis <= y.ndim:
                raise ValueError(f"vmap: cannot stack shape {tuple(y.shape)} along axis {axis}")
            stacked = call(op_table.VMAP_UNBATCH, y, axis, level)
            return stacked if size or axis is None else stacked.narrow(axis, 0, 0)

        leaves, structure = pytree.flatten(result)
        return pytree.unflatten(structure, map(stack, leaves, _axes(out_axes, result, "out_axes")))

    return batched
