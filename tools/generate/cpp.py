"""Generates the C++ client's wrappers."""

from __future__ import annotations

from table import NOTICE, Op, Parameter

# These are members of Tensor, Session, Program or Group, as are the ops that drive autograd.
BY_HAND = {"tensor", "requires_grad_", "call_program", "new_group_id", "depend_on"}
# So many parameters of these ops are newer than a release, and so follow `site`.
ADDED_LATER = {"sgd_step_": 1, "adamw_step_": 1}

TYPES = {
    "tensor": "Tensor",
    "tensors": "std::vector<Tensor>",
    "operand": "Operand",
    "scalar": "Number",
    "position": "int64_t",
    "number": "Number",
    "flag": "bool",
    "integer": "int64_t",
    "integers": "Dims",
    "text": "std::string",
    "dtype": "DType",
    "device": "std::string",
}
BY_VALUE = {"position", "flag", "integer", "dtype", "scalar", "number"}
DEFAULTS = {"None": "{}", "True": "true", "False": "false"}


def declaration(parameter: Parameter) -> str:
    name = TYPES[parameter.type]
    if parameter.optional and parameter.type != "integers":  # An empty list stands for None.
        name = f"std::optional<{name}>"
    text = f"{name if parameter.type in BY_VALUE else f'const {name}&'} {parameter.name}"
    default = DEFAULTS.get(parameter.default, parameter.default.replace("'", '"'))
    if parameter.type == "integers" and default.isdigit():
        default = f"{{{default}}}"
    return f"{text} = {default}" if default else text


def function(op: Op) -> str:
    name = op.name.title().replace("_", "") + "InPlace" * op.in_place
    declared = [declaration(p) for p in op.parameters]
    creates = not any(p.type in ("tensor", "tensors", "operand") for p in op.parameters)
    if creates:
        declared.insert(0, "const Session& session")
    arguments = ", ".join(
        f"{p.name}.empty() ? Argument() : {p.name}"
        if p.optional and p.type == "integers"
        else p.name
        for p in op.parameters
    )
    summary, result, caller = op.summary, "Tensor", "session." * creates + "Call"
    if op.named:
        summary += f" Returns {', '.join(op.results)}."
        result, caller = f"std::array<Tensor, {len(op.results)}>", f"CallMany<{len(op.results)}>"
    elif op.variadic:
        result, caller = "absl::StatusOr<std::vector<Tensor>>", "CallAndCount"
    has_site = caller != "CallAndCount"
    if has_site:
        declared.insert(len(declared) - ADDED_LATER.get(op.name, 0), "Site site = Site::current()")
    return (
        f"// {summary}\n"
        f"inline {result} {name}({', '.join(declared)}) {{\n"
        f'return {caller}("{op.name}", {{{arguments}}}{", site" * has_site});\n}}\n'
    )


def header(ops: list[Op]) -> str:
    functions = "\n".join(function(op) for op in ops if op.plain and op.name not in BY_HAND)
    return f"""// A function for each plain op. {NOTICE}
#ifndef CLIENT_CPP_TENSORD_OPS_H_
#define CLIENT_CPP_TENSORD_OPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensord/session.h"
#include "tensord/tensor.h"

namespace tensord {{

{functions}
}}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_OPS_H_
"""
