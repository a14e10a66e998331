"""AOTAutograd does arithmetic on Python floats with 0-d tensors on the CPU. In a trace, such a
tensor is real, and one that depends on a size also carries its value as a symbolic number."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tensord.torch._compile.symbols import SYMBOLIC

_FORMULAS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("scalar_tensor", "_to_copy", "convert_element_type"), lambda x, *dtype: x),
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")},
    **dict.fromkeys(("div", "true_divide"), operator.truediv),
    "sqrt": torch.sym_sqrt,
}


def number_in(x: Any) -> Any:
    """The symbolic number that a tensor carries, or else the argument."""
    return getattr(x, "_tensord_number", x)


def depends_on_size(x: Any) -> bool:
    return isinstance(number_in(x), SYMBOLIC)


def compute(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs an op none of whose tensors are on the device."""
    if not any(map(depends_on_size, tree_leaves((args, kwargs)))):
        return op(*args, **kwargs)
    formula = _FORMULAS.get(op.overloadpacket.__name__)
    result = op(*tree_map_only(SYMBOLIC, lambda x: x.node.hint, args), **kwargs)
    if formula is None or not result.is_cpu or kwargs.keys() & {"alpha", "rounding_mode"}:
        raise NotImplementedError(f"{op} computes from a size on the CPU")
    operands = [x.item() if isinstance(x, torch.Tensor) else x for x in map(number_in, args)]
    number = formula(*operands)
    if not result.is_floating_point() and not isinstance(number, int | torch.SymInt):
        raise NotImplementedError(f"{op} rounds a float that depends on a size")
    result._tensord_number = torch.sym_float(number) if result.is_floating_point() else number
    return result
