"""Sends an op to the daemon, and makes handles for its results.

The client has no shape rules. The first time that it meets a signature, it waits for the daemon to
describe the results. From then on it knows them, and does not wait.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, NamedTuple

from tensord._base import types
from tensord._base.op import Op
from tensord._base.types import Defaults
from tensord._core import autocast
from tensord._core.grad_state import (
    COMPUTED,
    LEAF,
    PLAIN,
    GradState,
    history_of,
    mode,
)
from tensord._core.signature import split
from tensord._core.tensor_base import TensorBase, new_tensor
from tensord._transport import call_sites, sessions, wire
from tensord._transport.arguments import MAX_SIGNATURES, encode

if TYPE_CHECKING:
    from tensord._tensor import Tensor


class Spec:
    """What a tensor is, but for its offset and grad state. Equal ones are shared, so that a
    signature can compare them by identity."""

    __slots__ = (
        "device",
        "dtype",
        "is_view",
        "layout",
        "parts",
        "pipeline",
        "read_only",
        "session",
        "shape",
        "storage_size",
        "strides",
    )

    def __init__(
        self,
        session: sessions.ClientSession,
        code: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        storage_size: int,
        device: str,
        is_view: bool,
        read_only: bool,
    ) -> None:
        self.session = session
        self.pipeline = session.pipeline
        self.dtype = types.DTYPE_BY_CODE[code]
        self.shape = types.Size(shape)
        self.strides = strides
        self.storage_size = storage_size
        self.device = types.device(device)
        self.is_view = is_view
        self.read_only = read_only
        self.layout = f"{code} {shape} {strides} {device}"  # A string keeps its hash.
        self.parts = [(self, kind) for kind in (PLAIN, LEAF, COMPUTED)]  # Of a signature.

    def as_base(self) -> Spec:
        layout = tuple(self.shape), self.strides, self.storage_size, str(self.device)
        return shared_spec(self.session, self.dtype._code, *layout, False, self.read_only)


def shared_spec(session: sessions.ClientSession, *fields: Any) -> Spec:
    spec: Spec = session.specs.get(fields) or session.specs.setdefault(
        fields, Spec(session, *fields)
    )
    return spec


class Result(NamedTuple):
    spec: Spec
    aliasing: int
    kind: int
    offset: int  # From that of the first argument, if the result aliases that.


class Plan:
    """What the client remembers of a signature."""

    __slots__ = ("plain", "results", "returns_argument", "template")

    def __init__(self, template: wire.Template, results: list[Result | None]) -> None:
        self.template = template
        self.results = results
        # The spec of the one result, in the common case that it is new and needs no grad.
        only = results[0] if len(results) == 1 else None
        self.plain = only.spec if only and only[1:] == (wire.ALIASING_NONE, PLAIN, 0) else None
        self.returns_argument = only is not None and only.aliasing == wire.ALIASING_SAME


def call(
    op: Op, *args: Any, ask: bool = False, session: sessions.ClientSession | None = None
) -> Any:
    """Runs an op, given all its arguments. Returns None, its result, or a tuple of results.

    `ask` says that the signature is not enough to know the results. `session` is for a call that
    takes no tensor, and is the current one by default.
    """
    if mode.autocast:
        args = autocast.cast_arguments(op, args)
    cls = TensorBase._tensor_class
    signature: list[Any] = [op, mode.enabled, Defaults.dtype]
    blanks: list[Any] = []
    tensors: list[Tensor] = []
    for arg in args:
        if isinstance(arg, cls):
            signature.append(arg._spec.parts[arg._state.kind])
            blanks.append(arg._handle)
            tensors.append(arg)
        elif arg is None:
            signature.append(None)
        elif (is_operand := op.operands[len(signature) - 3]) and type(arg) in wire.NUMBERS:
            signature.append(type(arg))
            blanks.append(arg)
        else:
            signature.append(split(op, arg, is_operand, blanks, tensors))

    session = tensors[0]._spec.session if tensors else session or sessions.current()
    key = tuple(signature)
    plan = None if ask else session.plans.get(key)
    trace = mode.trace
    if trace is not None:
        trace.before_call(op, tensors, ask)
    handle = next(session.handles)
    blanks += (handle, call_sites.current())
    try:
        if plan is None:
            plan = _learn(session, key, blanks, tensors, remember=not ask)
        else:
            if plan.returns_argument:
                blanks[-2] = 0
            session.pipeline.submit(plan.template.fill(blanks))
    except struct.error:
        raise OverflowError(f"{op.name}: an integer does not fit in 64 bits") from None

    returned: Any
    if plan.plain is not None:
        returned = new_tensor(handle, plan.plain)
    else:
        results = [_realize(op, each, handle + i, tensors) for i, each in enumerate(plan.results)]
        returned = tuple(results) if len(results) > 1 else results[0] if results else None
    if trace is not None:
        blanks[-2] = 0 if plan.returns_argument else handle
        trace.after_call(plan.template.fill(blanks), returned)
    if session.live_arrays and _may_touch_an_array(op, tensors):
        session.synchronize()
    return returned


def twin_of(tensor: Tensor) -> Tensor:
    """The same tensor under another handle."""
    session = tensor._spec.session
    twin = new_tensor(next(session.handles), tensor._spec)
    twin._offset, twin._slot = tensor._offset, tensor._own_slot()
    twin._state, twin._storage = tensor._own_state(), tensor._own_storage()
    session.pipeline.submit(wire.SAME.fill((tensor._handle, twin._handle, call_sites.current())))
    return twin


def as_tuple(returned: Any) -> tuple[Tensor, ...]:
    return returned if isinstance(returned, tuple) else () if returned is None else (returned,)


def store(result: Tensor, out: Tensor) -> Tensor:
    """What `out=` does."""
    if result.requires_grad:
        raise RuntimeError("out= does not work with autograd")
    if (out.shape, out.device) != (
        result.shape,
        result.device,
    ) or out.dtype._kind < result.dtype._kind:
        raise RuntimeError(
            f"a {result.dtype} result of shape {tuple(result.shape)} on {result.device} does not "
            "fit out="
        )
    return out.copy_(result)


def _may_touch_an_array(op: Op, tensors: list[Tensor]) -> bool:
    return op.uses_other_tensors or any(
        t._storage and t._storage.has_live_arrays() for t in tensors
    )


def _learn(
    session: sessions.ClientSession,
    key: tuple[Any, ...],
    blanks: list[Any],
    tensors: list[Tensor],
    remember: bool,
) -> Plan:
    """Makes a call, and waits for the description of its results."""
    op, grad_enabled, default_dtype, *parts = key
    if any(tensor._spec.session is not session for tensor in tensors):
        raise RuntimeError(
            f"{op.name}: the tensors belong to different sessions; move one with .to(session)"
        )
    try:
        arguments = [encode(part) for part in parts]
    except ValueError as error:
        raise OverflowError(f"{op.name}: an argument cannot be encoded: {error}") from None
    fields = {"op": op.name, "no_grad": not grad_enabled, "default_dtype": default_dtype._code}

    describing = wire.call(arguments, describe=True, **fields)
    if describing.size > wire.MAX_COMMAND_BYTES:
        raise ValueError(f"{op.name}: the arguments take more than {wire.MAX_COMMAND_BYTES} bytes")

    handle, site = blanks[-2:]
    pipeline = session.pipeline
    mailbox = pipeline.ask(describing, *blanks)
    session.round_trips += 1
    try:
        reply = pipeline.answer(mailbox)
    except KeyboardInterrupt:
        pipeline.release(handle)
        raise
    if reply.HasField("error"):
        raise session.exception_for(reply.error, site)

    results = [_interpret(session, description, tensors) for description in reply.results.tensors]
    plan = Plan(
        wire.call(arguments, result_count=len(results) * (len(results) > 1), **fields), results
    )
    if plan.returns_argument:
        pipeline.release(handle)
    if remember:
        session.plans[key] = plan
    if max(len(session.plans), len(session.specs)) > MAX_SIGNATURES:
        session.plans.clear()
        session.specs.clear()
    return plan


def _interpret(
    session: sessions.ClientSession, description: Any, tensors: list[Tensor]
) -> Result | None:
    if not description.dtype:
        return None
    aliasing = description.aliasing
    spec = shared_spec(
        session,
        description.dtype,
        tuple(description.shape),
        tuple(description.strides),
        description.storage_size,
        description.device,
        aliasing == wire.ALIASING_VIEW,
        description.read_only,
    )
    kind = PLAIN if not description.requires_grad else LEAF if description.is_leaf else COMPUTED
    origin = _origin(tensors[0], spec) if aliasing and tensors else 0
    return Result(spec, aliasing, kind, description.storage_offset - origin)


def tensor_for(session: sessions.ClientSession, handle: int, description: Any) -> Tensor:
    """The tensor that takes over a handle, given its tensord.v1.Description."""
    result = _interpret(session, description, [])
    assert result is not None
    tensor = new_tensor(handle, result.spec)
    tensor._offset = result.offset
    return tensor


def export_handle(tensor: Tensor) -> tuple[sessions.ClientSession, int]:
    """A new handle for the same elements, which the caller must release."""
    alias = tensor.detach()
    del alias.__del__
    return alias._spec.session, alias._handle


def _origin(source: Tensor, view: Spec) -> int:
    """The source's offset, in the view's elements."""
    return source._offset * source._spec.dtype.itemsize // view.dtype.itemsize


def _realize(op: Op, result: Result | None, handle: int, tensors: list[Tensor]) -> Tensor | None:
    """Makes the tensor for a result, and brings the grad states up to date."""
    if result is None:
        return None
    spec, aliasing, kind, offset = result
    if aliasing == wire.ALIASING_SAME:
        if kind == COMPUTED and op.in_place and mode.enabled:
            state = tensors[0]._own_state()
            state.kind, state.history = COMPUTED, history_of(tensors)
        return tensors[0]
    tensor = new_tensor(handle, spec)
    tensor._offset = offset
    if aliasing:
        tensor._offset += _origin(tensors[0], spec)
        tensor._storage = tensors[0]._own_storage()
    if aliasing == wire.ALIASING_VIEW:
        tensor._state = tensors[0]._own_state()
    elif kind == COMPUTED:
        tensor._state = GradState(COMPUTED, history_of(tensors))
    elif kind == LEAF:
        tensor._become_leaf(True)
    return tensor
