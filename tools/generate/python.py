"""Generates the Python client's wrappers."""

from __future__ import annotations

import base64
import re
import textwrap

from table import NOTICE, Op, Parameter

# The client wraps these by hand.
BY_HAND = set(
    """tensor clock to select slice as_strided view view_dtype requires_grad_ max min
    median nanmedian split tensor_split index nonzero repeat_interleave one_hot where
    einsum tensordot polygamma normal randint randint_like vmap_level vmap_batch
    vmap_unbatch pullback call_program get_rng_state set_rng_state conform resample
    sgd_step_ adamw_step_ depend_on new_group_id""".split()
)
# As in PyTorch, these are only in nn.functional, and those only methods.
FUNCTIONAL = set(
    """linear pad embedding dropout gelu silu mish logsigmoid softplus elu leaky_relu hardtanh
    hardsigmoid hardswish glu layer_norm rms_norm group_norm batch_norm scaled_dot_product_attention
    mse_loss nll_loss cross_entropy l1_loss huber_loss smooth_l1_loss binary_cross_entropy
    binary_cross_entropy_with_logits kl_div ctc_loss grid_sample lstm_layer gru_layer nms
    roi_align""".split()
) | {
    f"{name}{rank}d"
    for name in (
        "conv",
        "conv_transpose",
        "max_pool",
        "avg_pool",
        "adaptive_avg_pool",
        "adaptive_max_pool",
    )
    for rank in (1, 2, 3)
}
METHODS = {"expand", "repeat", "contiguous", "unfold"}
# PyTorch's other names for ops.
ALIASES = dict(
    pair.split("=")
    for pair in """absolute=abs arccos=acos arccosh=acosh arcsin=asin arcsinh=asinh arctan=atan
    arctan2=atan2 arctanh=atanh broadcast_to=expand clip=clamp concat=cat concatenate=cat divide=div
    fix=trunc greater=gt greater_equal=ge less=lt less_equal=le moveaxis=movedim multiply=mul
    negative=neg not_equal=ne row_stack=vstack subtract=sub swapaxes=transpose swapdims=transpose
    true_divide=div conj_physical=conj""".split()
)
NAMESPACES = ("aten", "fft", "linalg", "special")

TYPES = {
    "tensor": "Tensor",
    "tensors": "Sequence[Tensor]",
    "operand": "Tensor | Number",
    "scalar": "Number",
    "position": "int",
    "number": "Number",
    "flag": "bool",
    "integer": "int",
    "integers": "int | Sequence[int]",
    "text": "str",
    "dtype": "types.dtype",
    "device": "Device",
}
# PyTorch also takes NumPy's names for these.
SYNONYMS = {"dim": "axis", "keepdim": "keepdims"}


def namespace_of(op: Op) -> str:
    prefix = op.name.partition("_")[0]
    return prefix if prefix in NAMESPACES else ""


def wrapped(ops: list[Op], namespace: str = "") -> list[Op]:
    return [
        op
        for op in ops
        if (op.plain or namespace) and op.name not in BY_HAND and namespace_of(op) == namespace
    ]


def result_class(op: Op) -> str:
    return "".join(name.title().replace("_", "") for name in op.results)


def descriptor(serialized: bytes) -> str:
    lines = "\n".join(
        f'"{line}"' for line in textwrap.wrap(base64.b64encode(serialized).decode(), 92)
    )
    return (
        f'"""The compiled form of tensor_service.proto. {NOTICE}"""\n\n'
        f"import base64\n\nFILE_DESCRIPTOR = base64.b64decode({lines})\n"
    )


def table(ops: list[Op]) -> str:
    def operands(op: Op) -> str:
        return "".join(str(int(p.type in ("operand", "scalar", "position"))) for p in op.parameters)

    def flags(op: Op) -> str:
        return "".join(f", {f}=True" for f in ("in_place", "uses_other_tensors") if getattr(op, f))

    rows = "".join(
        f'{op.name.upper()} = Op("{op.name}", "{operands(op)}"{flags(op)})\n' for op in ops
    )
    return f'"""The daemon\'s ops. {NOTICE}"""\n\nfrom tensord._base.op import Op\n\n{rows}'


def results(ops: list[Op]) -> str:
    classes = {result_class(op): op.results for op in ops if op.named}
    return f'''"""The named tuples that ops return. {NOTICE}"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tensord._tensor import Tensor

''' + "".join(
        f"class {name}(NamedTuple):\n" + "".join(f"    {field}: Tensor\n" for field in fields)
        for name, fields in classes.items()
    )


def is_order(parameter: Parameter) -> bool:
    """The order of a norm is a name or a number, and travels as text."""
    return parameter.type == "text" and parameter.name in ("ord", "p")


def declaration(parameter: Parameter) -> str:
    kind = TYPES[parameter.type] + " | float" * is_order(parameter)
    text = f"{parameter.name}: {kind}{' | None' * parameter.optional}"
    return f"{text} = {parameter.default}" if parameter.default else text


def function(op: Op) -> str:
    positional = [p for p in op.parameters if not p.keyword_only]
    declared = [declaration(p) for p in positional]
    keywords = [declaration(p) for p in op.parameters if p.keyword_only]
    values = {p.name: p.name for p in op.parameters}
    star = "*"

    last = positional[-1] if positional else None
    if (
        last and last.type == "integers" and not last.default
    ):  # zeros(2, 3) as well as zeros((2, 3))
        declared.pop()
        star = f"*items: {TYPES['integers']}"
        keywords.insert(0, f"{last.name}: {TYPES['integers']} | None = None")
        values[last.name] = f"gathered(items, {last.name})"
    for p in op.parameters:
        if p.name in SYNONYMS and p.default:
            synonym = SYNONYMS[p.name]
            keywords.append(f"{synonym}: {TYPES[p.type]} | None = None")
            values[p.name] = f"{p.name} if {synonym} is None else {synonym}"
        if p.type == "device" and op.parameters[0].type != "tensor":
            values[p.name] = f"placed({p.name})"
        if is_order(p):
            values[p.name] = f"{p.name} if {p.name} is None else str({p.name})"

    arguments = [f"op_table.{op.name.upper()}", *values.values(), *["ask=True"] * op.data_dependent]
    called = f"call({', '.join(arguments)})"
    returns, body = "Tensor", f"return {called}"
    if op.named:
        returns = f"results.{result_class(op)}"
        body = f"return {returns}(*{called})"
    elif op.results == ["*"]:
        returns, body = "tuple[Tensor, ...]", f"return dispatch.as_tuple({called})"
    elif op.variadic:
        returns = "Any"
    elif not op.in_place and op.name not in FUNCTIONAL:
        keywords.append("out: Tensor | None = None")
        body = (
            f"result = {called}\n    return result if out is None else dispatch.store(result, out)"
        )

    name = op.name.removeprefix(namespace_of(op) + "_")
    signature = ", ".join(declared + ([star, *keywords] if keywords else []))
    summary = "\n    ".join(textwrap.wrap(op.summary, 90))
    return f'def {name}({signature}) -> {returns}:\n    """{summary}"""\n    {body}\n'


def aliases(ops: list[Op]) -> dict[str, str]:
    names = {op.name for op in wrapped(ops)}
    both = ((alias + end, name + end) for alias, name in ALIASES.items() for end in ("", "_"))
    return {alias: name for alias, name in both if name in names}


def functions(ops: list[Op], namespace: str = "") -> str:
    chosen = wrapped(ops, namespace)
    body = "\n".join(map(function, chosen))
    public = [op.name.removeprefix(namespace + "_") for op in chosen]
    if not namespace:
        body += "".join(f"{alias} = {name}\n" for alias, name in aliases(ops).items())
        in_place = {op.name for op in ops if op.in_place}
        spellings = {name: name for name in public} | aliases(ops)
        public = [
            spelling
            for spelling, name in spellings.items()
            if spelling not in FUNCTIONAL | METHODS and name not in in_place
        ]
    summary = f"The plain ops of tensord.{namespace}." if namespace else "The plain ops."

    results_import = "from tensord._generated import results\n" * any(op.named for op in chosen)

    def used(names: str) -> str:
        return ", ".join(name for name in names.split() if re.search(rf"\b{name}\b", body))

    return f'''"""{summary} {NOTICE}"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING{", Any" * bool(used("Any"))}

from tensord._base import types
from tensord._base.types import {used("Device Number gathered placed")}
from tensord._core import dispatch
from tensord._core.dispatch import call
{results_import}from tensord._schema import op_table

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = {sorted(public)!r}

{body}'''


def methods(ops: list[Op]) -> str:
    names = [
        op.name
        for op in wrapped(ops)
        if op.parameters
        and op.parameters[0].name == "input"
        and op.name not in FUNCTIONAL | {"real", "imag"}  # Those two are properties.
        and not op.name.endswith("_like")
    ]
    pairs = [*zip(names, names), *(pair for pair in aliases(ops).items() if pair[1] in names)]
    rows = "".join(f"    {alias} = ops.{name}\n" for alias, name in pairs)
    return (
        f'"""The plain ops, as methods. {NOTICE}"""\n\nfrom tensord._generated import ops\n\n'
        f"class Methods:\n    __slots__ = ()\n\n{rows}"
    )
