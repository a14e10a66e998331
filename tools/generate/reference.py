"""Generates the op reference."""

from __future__ import annotations

from table import NOTICE, Op

STAR = r"\*"
INTRODUCTION = f"""<!-- {NOTICE} -->
# Ops

These are the names and parameters on the wire. [Python](python.md) has them as functions and
methods, and [C++](cpp.md) as functions. An op with a mark under "In place" also has a form such as
`add_`, which writes its result into the first argument.

| Op | In place | Result |
|---|---|---|
"""


def signature(op: Op) -> str:
    parts: list[str] = []
    for p in op.parameters:
        if p.keyword_only and "*" not in parts:
            parts.append("*")
        parts.append(f"{p.name}={p.default}" if p.default else p.name)
    return f"{op.name}({', '.join(parts)})"


def page(ops: list[Op]) -> str:
    names = {op.name for op in ops}
    return INTRODUCTION + "".join(
        f"| `{signature(op)}` | {'yes' * (op.name + '_' in names)} "
        f"| {op.summary.replace('*', STAR)} |\n"
        for op in ops
        if not (op.in_place and op.name[:-1] in names)
    )
