"""What a lowering is, and how a table of them names ATen's ops."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tensord.torch._script import Value, Varied, send, vjp

Steps = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Lowering:
    """An op of PyTorch in terms of the daemon's.

    `steps` takes the op's arguments, with a Value for each tensor and a Number for each number, and
    returns a Value or None for each result. It need not get their dtypes or strides right, nor
    their shapes, as long as the elements are in order.
    """

    steps: Steps
    # The steps read no size above 1, and each size of a result is 1 or a size of an argument. Then
    # calls share a plan if the same sizes are equal. All pointwise ops have this.
    any_size: bool = False
    # With `any_size`: for each dimension of the result that is a sum of sizes, those sizes.
    sums: Callable[..., dict[int, list[Any]]] | None = None
    reads_numbers: bool = False  # The steps get real numbers, and each value has its own plan.
    infer: Callable[..., Any] | None = None  # In place of a meta kernel that is missing or wrong.
    waits: bool = False  # The results' shapes depend on values, so the daemon is asked for them.
    # Gets the op and its real arguments first, and returns the results or NotImplemented. The
    # choice may rest only on the call's signature, as the C++ core does not ask again.
    detour: Callable[..., Any] | None = None


# A name stands for all the overloads that have kernels of their own, unless it has a dot. One
# with `::` is in another namespace. A key may be several names.
Table = dict[str, Lowering | Steps]


def any_size(steps: Steps, **options: Any) -> Lowering:
    return Lowering(steps, any_size=True, **options)


def same(op: str, results: int = 1) -> Steps:
    """For an op of the daemon that takes the same arguments."""
    return functools.partial(send, op, results=results)


def backward_of(op: str) -> Steps:
    """For an op that takes a gradient, and then the arguments of this op of the daemon."""

    def steps(grad: Value, x: Value, *args: Any, **named: Any) -> Any:
        return vjp(op, grad, Varied(x), *args, **named)

    return steps


def wide(x: Value) -> Any:
    """An argument in float32, if it has 16 bits. The result is then rounded only once."""
    return x.to(None, torch.float32) if x.dtype in (torch.float16, torch.bfloat16) else x


def overloads(name: str) -> Iterator[Any]:
    """Yields none for an op that this version of PyTorch lacks."""
    namespace, _, name = name.rpartition("::")
    base, _, chosen = name.partition(".")
    packet = getattr(getattr(torch.ops, namespace or "aten"), base, None)
    for overload in packet.overloads() if packet else ():
        op = getattr(packet, overload)
        if overload == chosen or (not chosen and _has_own_kernel(op)):
            yield op


def _has_own_kernel(op: Any) -> bool:
    """Not a form with `out=` or named dimensions, nor one that autograd sees through."""
    name = op.name()
    return (
        torch._C._dispatch_has_kernel(name)
        and not torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd")
        and not any(
            a.is_out or ("str" in str(a.type) and "dim" in a.name) for a in op._schema.arguments
        )
    )
