"""Generates the C++ client's wrappers."""

from __future__ import annotations

from table import NOTICE, Op, Parameter

# These are members of Tensor or Session, as are the variadic ops.
BY_HAND = {"tensor", "requires_grad_"}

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
    return f"{text} = {default}" if default else text


def function(op: Op) -> str:
    name = op.name.title().replace("_", "") + "InPlace" * op.in_place
    declared = [declaration(p) for p in op.parameters]
    creates = op.parameters[0].type not in ("tensor", "tensors", "operand")
    if creates:
        declared.insert(0, "const Session& session")
    arguments = ", ".join(
        f"{p.name}.empty() ? Argument() : {p.name}"
        if p.optional and p.type == "integers"
        else p.name
        for p in op.parameters
    )
    return (
        f"// {op.summary}\n"
        f"inline Tensor {name}({', '.join(declared)}, Site site = Site::current()) {{\n"
        f'return {"session." * creates}Call("{op.name}", {{{arguments}}}, site);\n}}\n'
    )


def header(ops: list[Op]) -> str:
    functions = "\n".join(function(op) for op in ops if not op.variadic and op.name not in BY_HAND)
    return f"""// A function for each plain op. {NOTICE}
#ifndef CLIENT_CPP_TENSORD_OPS_H_
#define CLIENT_CPP_TENSORD_OPS_H_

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
