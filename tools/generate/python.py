"""Generates the Python client's wrappers."""

from __future__ import annotations

import base64
import textwrap

from table import NOTICE, Op, Parameter

# The client wraps these by hand, as it does every variadic op.
BY_HAND = {"tensor", "clock", "to", "select", "slice", "as_strided", "randint", "requires_grad_"}
# As in PyTorch, these are only in nn.functional, and those only methods.
FUNCTIONAL = {"linear", "mse_loss", "nll_loss", "cross_entropy"}
METHODS = {"view", "expand", "repeat", "contiguous"}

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
    "dtype": "_types.dtype",
    "device": "Device",
}
# PyTorch also takes NumPy's names for these.
SYNONYMS = {"dim": "axis", "keepdim": "keepdims"}


def wrapped(ops: list[Op]) -> list[Op]:
    return [op for op in ops if not op.variadic and op.name not in BY_HAND]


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

    rows = "".join(f'{op.name.upper()} = Op("{op.name}", "{operands(op)}")\n' for op in ops)
    return f'"""The daemon\'s ops. {NOTICE}"""\n\nfrom tensord._op import Op\n\n{rows}'


def declaration(parameter: Parameter) -> str:
    text = f"{parameter.name}: {TYPES[parameter.type]}{' | None' * parameter.optional}"
    return f"{text} = {parameter.default}" if parameter.default else text


def function(op: Op) -> str:
    positional = [p for p in op.parameters if not p.keyword_only]
    declared = [declaration(p) for p in positional]
    keywords = [declaration(p) for p in op.parameters if p.keyword_only]
    values = {p.name: p.name for p in op.parameters}
    star = "*"

    last = positional[-1]
    if last.type == "integers" and not last.default:  # zeros(2, 3) as well as zeros((2, 3))
        declared.pop()
        star = f"*sizes: {TYPES['integers']}"
        keywords.insert(0, f"{last.name}: Sequence[int] | None = None")
        values[last.name] = f"gathered(sizes, {last.name})"
    for p in op.parameters:
        if p.name in SYNONYMS and p.default:
            synonym = SYNONYMS[p.name]
            keywords.append(f"{synonym}: {TYPES[p.type]} | None = None")
            values[p.name] = f"{p.name} if {synonym} is None else {synonym}"
        if p.type == "device" and op.parameters[0].type != "tensor":
            values[p.name] = f"placed({p.name})"

    signature = ", ".join(declared + ([star, *keywords] if keywords else []))
    return (
        f'def {op.name}({signature}) -> Tensor:\n    """{op.summary}"""\n'
        f"    return call(_table.{op.name.upper()}, {', '.join(values.values())})\n"
    )


def functions(ops: list[Op]) -> str:
    public = sorted(
        op.name for op in wrapped(ops) if not op.in_place and op.name not in FUNCTIONAL | METHODS
    )
    return f'''"""A function for each plain op. {NOTICE}"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensord import _table, _types
from tensord._dispatch import call
from tensord._types import Device, Number, gathered, placed

if TYPE_CHECKING:
    from tensord._tensor import Tensor

__all__ = {public!r}

''' + "\n".join(map(function, wrapped(ops)))


def methods(ops: list[Op]) -> str:
    rows = "".join(
        f"    {op.name} = _ops.{op.name}\n"
        for op in wrapped(ops)
        if op.parameters[0].name == "input"
        and op.name not in FUNCTIONAL
        and not op.name.endswith("_like")
    )
    return (
        f'"""The plain ops, as methods. {NOTICE}"""\n\nfrom tensord import _ops\n\n'
        f"class Methods:\n    __slots__ = ()\n\n{rows}"
    )
