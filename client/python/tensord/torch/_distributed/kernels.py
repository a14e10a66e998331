"""PyTorch's `c10d` ops for tensors on the device, in terms of a transport's five collectives.

A session's work is in order, and an op that uses a collective's result waits for it in the daemon.
So each kernel returns a Work that is complete, and `async_op` makes no difference.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

from tensord.torch import _device
from tensord.torch._distributed import groups
from tensord.torch._distributed.groups import Group
from tensord.torch._distributed.transport import Message
from tensord.torch._untraced import Library

Tensors = Sequence[Any]

_Kind = dist.ReduceOp.RedOpType
_REDUCTIONS = {
    int(_Kind.SUM): "sum",
    int(_Kind.AVG): "mean",
    int(_Kind.PRODUCT): "product",
    int(_Kind.MIN): "min",
    int(_Kind.MAX): "max",
}


class Reduction(NamedTuple):
    name: str
    factor: Any = None  # Each rank multiplies by it first.

    @staticmethod
    def of(boxed: Any) -> Reduction:
        if boxed.op() == int(_Kind.PREMUL_SUM) and hasattr(dist.ReduceOp, "unbox"):
            return Reduction("sum", dist.ReduceOp.unbox(boxed).__getstate__()[1])
        if boxed.op() not in _REDUCTIONS:
            raise ValueError(f"the device has no ReduceOp.{_Kind(boxed.op()).name}")
        return Reduction(_REDUCTIONS[boxed.op()])


def _plain(tensor: Any) -> Any:
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


@contextlib.contextmanager
def _written(tensors: Tensors) -> Iterator[list[Any]]:
    """Contiguous forms of tensors, whose changes reach them."""
    forms = [_plain(tensor) for tensor in tensors]
    yield forms
    for tensor, form in zip(tensors, forms):
        if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
            tensor.detach().copy_(form)


def _check_parts(group: Group, part: Any, whole: Any) -> None:
    if part.dtype != whole.dtype or part.numel() * group.size != whole.numel():
        raise ValueError(
            f"{group.size} {part.dtype} tensors of shape {list(part.shape)} do not make a "
            f"{whole.dtype} one of shape {list(whole.shape)}"
        )


def _for_each_rank(group: Group, tensors: Tensors) -> Tensors:
    if len(tensors) != group.size:
        raise ValueError(f"the group has {group.size} ranks, and the list {len(tensors)} tensors")
    return tensors


def _all_reduce(group: Group, tensor: Any, reduction: Reduction) -> None:
    with _written([tensor]) as (form,):
        if reduction.factor is not None:
            form.mul_(reduction.factor)
        group.transport(form).all_reduce(form, reduction.name)


def _broadcast(group: Group, tensor: Any, source: int) -> None:
    with _written([tensor]) as (form,):
        group.transport(form).broadcast(form, source)


def _all_gather(group: Group, whole: Any, part: Any) -> None:
    _check_parts(group, part, whole)
    with _written([whole]) as (form,):
        group.transport(form).all_gather(form, _plain(part))


def _reduce_scatter(group: Group, part: Any, whole: Any, reduction: Reduction) -> None:
    _check_parts(group, part, whole)
    scaled = whole if reduction.factor is None else whole.detach() * reduction.factor
    with _written([part]) as (form,):
        group.transport(form).reduce_scatter(form, _plain(scaled), reduction.name)


def _exchange(group: Group, sent: Iterable[tuple[int, Any]], received: dict[int, Any]) -> None:
    leaving = [Message(_plain(tensor), peer) for peer, tensor in sent]
    with _written(list(received.values())) as forms:
        arriving = [Message(form, peer) for form, peer in zip(forms, received)]
        group.transport((leaving or arriving)[0].tensor).exchange(leaving, arriving)


def _are_alike(tensors: Tensors) -> bool:
    return len({tensor.numel() for tensor in tensors}) == 1


def _all_gather_list(group: Group, parts: Tensors, own: Any) -> None:
    if _are_alike([*_for_each_rank(group, parts), own]):
        whole = own.new_empty(group.size, own.numel())
        _all_gather(group, whole, own)
        for part, row in zip(parts, whole):
            part.detach().copy_(row.view(part.shape))
    else:
        _exchange(group, enumerate([own] * group.size), dict(enumerate(parts)))


def _reduce_scatter_list(group: Group, own: Any, parts: Tensors, reduction: Reduction) -> None:
    whole = torch.cat([part.detach().reshape(-1) for part in _for_each_rank(group, parts)])
    if _are_alike(parts):
        _reduce_scatter(group, own, whole, reduction)
    else:
        _all_reduce(group, whole, reduction)
        own.detach().copy_(whole.split([p.numel() for p in parts])[group.rank].view(own.shape))


def _rows(group: Group, tensor: Any, sizes: Sequence[int]) -> Tensors:
    if not sizes and len(tensor) % group.size:
        raise ValueError(f"{len(tensor)} rows do not divide among {group.size} ranks")
    return _for_each_rank(
        group, tensor.split(list(sizes or [len(tensor) // group.size] * group.size))
    )


# The kernels. Each takes its op's arguments up to the last that matters here.


def allreduce_(tensors: Tensors, group: Group, op: Any, *_: Any) -> None:
    for tensor in tensors:
        _all_reduce(group, tensor, Reduction.of(op))


def reduce_(tensors: Tensors, group: Group, op: Any, root: int, *_: Any) -> None:
    allreduce_(tensors if group.rank == root else [x.detach().clone() for x in tensors], group, op)


def broadcast_(tensors: Tensors, group: Group, root: int, *_: Any) -> None:
    for tensor in tensors:
        _broadcast(group, tensor, root)


def allgather_(lists: Sequence[Tensors], tensors: Tensors, group: Group, *_: Any) -> None:
    for parts, own in zip(lists, tensors, strict=True):
        _all_gather_list(group, parts, own)


def allgather_coalesced_(lists: Sequence[Tensors], tensors: Tensors, group: Group, *_: Any) -> None:
    allgather_(list(zip(*lists)), tensors, group)


def allgather_base_(whole: Any, part: Any, group: Group, *_: Any) -> None:
    _all_gather(group, whole, part)


def allgather_bases_(wholes: Tensors, parts: Tensors, group: Group, *_: Any) -> None:
    for whole, part in zip(wholes, parts, strict=True):
        _all_gather(group, whole, part)


def reduce_scatter_(
    owns: Tensors, lists: Sequence[Tensors], group: Group, op: Any, *_: Any
) -> None:
    for own, parts in zip(owns, lists, strict=True):
        _reduce_scatter_list(group, own, parts, Reduction.of(op))


def reduce_scatter_base_(part: Any, whole: Any, group: Group, op: Any, *_: Any) -> None:
    _reduce_scatter(group, part, whole, Reduction.of(op))


def reduce_scatter_bases_(parts: Tensors, wholes: Tensors, group: Group, op: Any, *_: Any) -> None:
    for part, whole in zip(parts, wholes, strict=True):
        reduce_scatter_base_(part, whole, group, op)


def gather_(lists: Sequence[Tensors], tensors: Tensors, group: Group, root: int, *_: Any) -> None:
    parts = _for_each_rank(group, lists[0]) if group.rank == root else []
    _exchange(group, [(root, tensors[0])], dict(enumerate(parts)))


def gather_base_(whole: Any, part: Any, group: Group, root: int, *_: Any) -> None:
    if group.rank != root:
        return gather_([], [part], group, root)
    _check_parts(group, part, whole)
    with _written([whole]) as (form,):
        return gather_([form.view(group.size, part.numel()).unbind()], [part], group, root)


def scatter_(tensors: Tensors, lists: Sequence[Tensors], group: Group, root: int, *_: Any) -> None:
    parts = _for_each_rank(group, lists[0]) if group.rank == root else []
    _exchange(group, enumerate(parts), {root: tensors[0]})


def alltoall_(outputs: Tensors, inputs: Tensors, group: Group, *_: Any) -> None:
    sent, received = (enumerate(_for_each_rank(group, side)) for side in (inputs, outputs))
    _exchange(group, sent, dict(received))


def alltoall_base_(
    output: Any, input: Any, group: Group, heard: list[int], told: list[int], *_: Any
) -> None:
    alltoall_(_rows(group, output.detach(), heard), _rows(group, input.detach(), told), group)


def barrier(tensor: Any, group: Group, *_: Any) -> None:
    group.transport(tensor).all_reduce(tensor.new_zeros(1, dtype=torch.float32), "sum")
    _device.synchronize()


class _Posted(c10d.PythonCallbackWork):  # type: ignore[misc]
    """The Work of a message, which leaves when someone asks after it."""

    def __init__(self, group: Group) -> None:
        def finish(timeout: Any) -> bool:
            group.flush()
            return True

        super().__init__(finish)

    def is_completed(self) -> bool:
        return bool(self.wait())


def _post(is_sent: bool, tensors: Tensors, boxed: Any, peer: int, tag: int) -> Any:
    """As in NCCL, tags are ignored."""
    group, (tensor,) = groups.of(dist.ProcessGroup.unbox(boxed)), tensors
    if not 0 <= peer < group.size:
        raise ValueError(f"a group of {group.size} has no rank {peer}")
    if not (is_sent or tensor.is_contiguous()):
        raise ValueError("a tensor to receive into must be contiguous")
    work = _Posted(group)
    group.post(Message(_plain(tensor) if is_sent else tensor.detach(), peer), is_sent, work)
    return work.boxed()


def _refuse_any_source(*_: Any) -> None:
    raise ValueError("to receive a tensor on the device, name the rank that sends it")


def _as_kernel(op: Any, function: Callable[..., None]) -> Callable[..., Any]:
    place = [argument.name for argument in op._schema.arguments].index("process_group")
    returns_outputs = len(op._schema.returns) == 2

    def kernel(*args: Any) -> Any:
        group = groups.of(dist.ProcessGroup.unbox(args[place]))
        function(*args[:place], group, *args[place + 1 :])
        outputs = [args[0]] if isinstance(args[0], torch.Tensor) else args[0]
        future: Any = torch.futures.Future()
        future.set_result(outputs[0] if outputs and isinstance(outputs[0], list) else outputs)
        work = c10d._create_work_from_future(future).boxed()
        return (args[0], work) if returns_outputs else work

    return kernel


_COLLECTIVES: dict[str, Callable[..., None]] = {
    "allreduce_": allreduce_,
    "allreduce_coalesced_": allreduce_,
    "reduce_": reduce_,
    "broadcast_": broadcast_,
    "allgather_": allgather_,
    "allgather_coalesced_": allgather_coalesced_,
    "_allgather_base_": allgather_base_,
    "allgather_into_tensor_coalesced_": allgather_bases_,
    "reduce_scatter_": reduce_scatter_,
    "_reduce_scatter_base_": reduce_scatter_base_,
    "reduce_scatter_tensor_coalesced_": reduce_scatter_bases_,
    "gather_": gather_,
    "gather_into_tensor_": gather_base_,
    "scatter_": scatter_,
    "alltoall_": alltoall_,
    "alltoall_base_": alltoall_base_,
    "barrier": barrier,
}


def register() -> Any:
    kernels = {
        name: _as_kernel(getattr(torch.ops.c10d, name).default, function)
        for name, function in _COLLECTIVES.items()
        if hasattr(torch.ops.c10d, name)
    }
    kernels["send"], kernels["recv_"] = (functools.partial(_post, x) for x in (True, False))
    kernels["recv_any_source_"] = _refuse_any_source
    library = Library("c10d", "IMPL")
    with warnings.catch_warnings():  # PyTorch's own kernels would pass the tensors to Gloo.
        warnings.simplefilter("ignore")
        for name, kernel in kernels.items():
            library.impl(name, kernel, "PrivateUse1")
    return library
