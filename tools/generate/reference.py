"""Generates the op reference."""

from __future__ import annotations

from table import NOTICE, Op

STAR = r"\*"
INTRODUCTION = f"""<!-- {NOTICE} -->
# Ops

These are the names and parameters on the wire. [Python](python.md) has them as functions and
methods, and [C++](cpp.md) as functions. An op with a mark under "In place" also has a form such as
`add_`, which writes its result into the first argument. In Python, `linalg_svd` is `td.linalg.svd`,
and likewise for `fft`. A result marked † has a shape that may depend on elements, and then waits.

| Op | In place | Result |
|---|---|---|
"""


def signature(op: Op) -> str:
    parts: list[str] = []
    for p in op.parameters:
        if p.keyword_only and "*" not in parts:
            parts.append("*")
        parts.append(f"{p.name}={p.default}" if p.default else p.name)
    results = f" -> {', '.join(op.results)}" if op.named else ""
    return f"{op.name}({', '.join(parts)}){results}"


def page(ops: list[Op]) -> str:
    names = {op.name for op in ops}
    return INTRODUCTION + "".join(
        f"| `{signature(op)}`{' †' * op.data_dependent} | {'yes' * (op.name + '_' in names)} "
        f"| {op.summary.replace('*', STAR)} |\n"
        for op in ops
        if not (op.in_place and op.name[:-1] in names)
    )
