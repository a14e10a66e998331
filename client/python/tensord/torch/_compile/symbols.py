"""The sizes that a dynamic graph leaves open, and what a program computes from them.

The symbols are in a ShapeEnv of their own, so what a lowering assumes of them becomes a guard of
the program, and never makes Dynamo compile again.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._sympy.printers import PythonPrinter

from tensord._transport.programs import FIRST_PLACEHOLDER

SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
_SMALLEST = 2  # PyTorch takes a symbol to be neither 0 nor 1.
_PLACEHOLDERS = range(FIRST_PLACEHOLDER, FIRST_PLACEHOLDER + 2**32)


def _bits(real: float) -> int:
    return int(struct.unpack("<q", struct.pack("<d", real))[0])


def _real(bits: int) -> float:
    return float(struct.unpack("<d", struct.pack("<q", bits))[0])


class Symbols:
    def __init__(self, words: Sequence[int], models: Sequence[Any]) -> None:
        """`models` has, for each word of a call, the number or the SymInt that Dynamo traced with,
        or None for a word that is free to change."""
        self.env = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
        self.numbers: list[Any] = []  # What each placeholder stands for.
        self._places: dict[Any, int] = {}  # In `numbers`.
        self._sources: dict[Any, int] = {}  # For each symbol, the word that gives its value.
        formulas = [x.node.expr if isinstance(x, torch.SymInt) else x for x in models]
        ours, values = {}, {}
        for at, (word, formula) in enumerate(zip(words, formulas, strict=True)):
            if isinstance(formula, sympy.Symbol) and formula not in ours:
                ours[formula], values[formula] = self._symbol(at, word), sympy.Integer(word)

        def general(at: int, word: int, formula: Any) -> Any:
            if isinstance(formula, int):
                return word
            holds = isinstance(formula, sympy.Expr) and formula.xreplace(values) == word
            own = formula.xreplace(ours) if holds else self._symbol(at, word)
            return self.env.create_symintnode(own, hint=word) if own.free_symbols else word

        self.words = list(map(general, range(len(words)), words, formulas))

    def _symbol(self, at: int, word: int) -> Any:
        if word < _SMALLEST:
            return sympy.Integer(word)
        source = ConstantSource(f"word{at}")
        symbol = self.env.create_symbol(word, source, dynamic_dim=DimDynamic.DYNAMIC)
        self._sources[symbol] = at
        return symbol

    def encoded(self, value: Any) -> Any:
        """What a command holds for an argument or a word: a placeholder if it is symbolic, or is a
        constant that would be taken for one."""
        if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            return [self.encoded(item) for item in value]
        if isinstance(value, torch.SymBool):
            return bool(value)
        is_real = isinstance(value, float | torch.SymFloat)
        if isinstance(value, SYMBOLIC):
            if value.node.expr.is_number:
                return float(value) if is_real else int(value)
        elif not isinstance(value, int | float) or (
            (_bits(value) if is_real else value) not in _PLACEHOLDERS
        ):
            return value
        key = is_real, value.node.expr if isinstance(value, SYMBOLIC) else value
        if key not in self._places:
            self._places[key] = len(self.numbers)
            self.numbers.append(value)
        placeholder = _PLACEHOLDERS[self._places[key]]
        return _real(placeholder) if is_real else placeholder

    def evaluator(self, numbers: Sequence[Any], *rest: Any) -> Callable[[list[int]], Any]:
        """A function of a call's words. It returns None if they break an assumption that was made
        so far, and otherwise these lists with values for their symbols, and bits for `numbers`."""
        printer, constants = PythonPrinter(), list[Any]()

        def source(x: Any) -> str:
            if isinstance(x, list | tuple):
                return f"[{', '.join(map(source, x))}]"
            if isinstance(x, SYMBOLIC):
                return f"({printer.doprint(x.node.expr)})"
            if type(x) is int:
                return repr(x)
            constants.append(x)
            return f"constants[{len(constants) - 1}]"

        conditions = [
            *(f"({symbol} := words[{at}]) >= {_SMALLEST}" for symbol, at in self._sources.items()),
            *(f"({printer.doprint(guard.expr)})" for guard in self.env.guards),
            f"words == {source(self.words)}",
        ]
        bits = (
            f"bits({source(x)})" if isinstance(x, float | torch.SymFloat) else source(x)
            for x in numbers
        )
        values = f"[{', '.join(bits)}]", *map(source, rest)
        text = f"lambda words: ({', '.join(values)}) if {' and '.join(conditions)} else None"
        names = {"math": math, "torch": torch, "bits": _bits, "constants": constants}
        function: Callable[[list[int]], Any] = eval(text, names)
        return function
