"""Generates the op reference."""

from __future__ import annotations

from table import NOTICE, Op

STAR = r"\*"
INTRODUCTION = f"""<!-- {NOTICE} -->
# Ops

Look an op up here to see its parameters and what it returns. These are its names in
[the protocol](protocol.md). In [Python](python.md), an op is a function and a method, and
`linalg_svd` is `td.linalg.svd`, and likewise for `aten`, `fft` and `special`. In
[C++](cpp.md), it is a function.

| Note | Meaning |
|---|---|
| in place | The op writes to its first argument. |
| has `_` form | A form such as `add_` writes the result to its first argument. |
| view | The result shares the memory of the first argument. |
| random | The op draws from the session's random stream. |
| waits | The result's shape may depend on elements, so the call may wait for them. |

| Op | Notes | Result |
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


def notes(op: Op, names: set[str]) -> str:
    flags = {
        "in place": op.in_place,
        "has `_` form": op.name + "_" in names,
        "view": op.view,
        "random": op.random,
        "waits": op.data_dependent,
    }
    return ", ".join(note for note, applies in flags.items() if applies)


def page(ops: list[Op]) -> str:
    names = {op.name for op in ops}
    return INTRODUCTION + "".join(
        f"| `{signature(op)}` | {notes(op, names)} | {op.summary.replace('*', STAR)} |\n"
        for op in ops
        if not (op.in_place and op.name[:-1] in names)
    )
