"""The commands for every call with one signature: a script, encoded with blanks.

After the signature's words come each new result's sizes and strides, and then the new handles.
`csrc/plan.cc` runs a copy of a plan in the same way.
"""

from __future__ import annotations

import dataclasses
import math
import operator
import struct
from collections.abc import Sequence
from typing import Any

import torch

from tensord._transport import wire
from tensord.torch import _commands, _signature
from tensord.torch._dtypes import dtype_of
from tensord.torch._script import HostScalar, Number, Operand, Step, Value, Varied
from tensord.torch._storages import Form

_DIFFERENTIATED, _COTANGENT = wire.constant(role=1), wire.constant(role=2)


@dataclasses.dataclass
class Result:
    """With no `argument` or `value`, it is None. With no dtype, the daemon chooses the form."""

    argument: int | None = None  # That the op returns, having written to it.
    value: Value | None = None
    dtype: Any = None
    sizes: Sequence[tuple[int, list[int]]] = ()  # Each is a constant, plus some of the words.
    order: Sequence[int] = ()  # The dimensions, from the innermost.
    handle: int | None = None  # That of `value`, counted from the call's first.

    def form(self, words: list[Any]) -> Form:
        shape = [constant + sum(words[w] for w in terms) for constant, terms in self.sizes]
        strides, stride = [0] * len(shape), 1
        for d in self.order:
            strides[d], stride = stride, stride * max(shape[d], 1)
        if math.prod(shape) >= 2**63:
            raise RuntimeError("the result would have more than 2^63 elements")
        return Form(self.dtype, shape, strides)


class Plan:
    def __init__(
        self,
        steps: list[Step],
        results: list[Result],
        argument_words: int,
        is_random: bool,
        builds_result: bool = False,
    ) -> None:
        self._builds_result = builds_result
        self.results, self.argument_words, self.is_random = results, argument_words, is_random
        self._separate_results(steps)
        self._layouts: dict[Value, wire.Parts] = {}
        first_handle = argument_words
        for result in results:
            if result.value is not None and result.dtype is not None:
                code, rank = dtype_of(result.dtype)._code, len(result.sizes)
                self._layouts[result.value] = _commands.layout(code, rank, first_handle)
                first_handle += 2 * rank
        outputs = [value for step in steps for value in step.outputs]
        self.handles = len(outputs)
        self._words = {value: word for word, value in enumerate(outputs, first_handle)}
        for result in results:
            if result.value is not None:
                result.handle = self._words[result.value] - first_handle
        self._template = wire.Template(*self._commands(steps))
        places = [blank.word for blank in self._template.blanks]
        self._pick = operator.itemgetter(*places) if places else lambda words: ()

    def fill(self, words: list[Any]) -> bytes:
        return self._template.fill(self._pick(words))

    def blank_commands(self) -> bytes:
        gaps = [bytes(struct.calcsize(blank.format)) for blank in self._template.blanks]
        return b"".join(map(operator.add, self._template.constants(), [*gaps, b""]))

    def patches(self) -> list[tuple[int, int, int]]:
        """For each blank, where it is in the commands, its word, and its width."""
        found, offset = [], 0
        for constant, blank in zip(self._template.constants(), self._template.blanks):
            width = struct.calcsize(blank.format)
            found.append((offset + len(constant), blank.word, width))
            offset += len(constant) + width
        return found

    def _separate_results(self, steps: list[Step]) -> None:
        """A step lays out its own output, unless that is needed elsewhere as it is."""
        free = {value for step in steps for value in step.outputs}
        free -= {value for step in steps for value in step.inputs()}
        values = [result.value for result in self.results]
        for result in self.results:
            if result.value is not None and (
                result.value not in free or values.count(result.value) > 1
            ):
                steps.append(Step("detach", [result.value], {}, [Value()]))
                result.value = steps[-1].outputs[0]

    def _commands(self, steps: list[Step]) -> list[wire.Parts]:
        """Each call, and after it the releases of what no later one needs."""
        last_use = {value: step for step in steps for value in (*step.outputs, *step.inputs())}
        kept = {result.value for result in self.results}
        commands = []
        for step in steps:
            commands.append(wire.nested(1, self._call(step)))
            for value in dict.fromkeys((*step.inputs(), *step.outputs)):
                if value in self._words and value not in kept and last_use[value] is step:
                    commands.append(wire.fixed(2, "Q", self._words[value]))
        return commands

    def _call(self, step: Step) -> wire.Parts:
        default = dtype_of(torch.float64)._code if torch.get_default_dtype() is torch.float64 else 0
        call = wire.Call(op=step.op, result_count=len(step.outputs), default_dtype=default)
        call.builds_result = self._builds_result
        arguments = [
            *map(self._argument, step.args),
            *([*wire.constant(name=name), *self._argument(x)] for name, x in step.named.items()),
            *([*self._argument(cotangent), *_COTANGENT] for cotangent in step.cotangents),
        ]
        parts: list[bytes | wire.Blank] = [call.SerializeToString()]
        parts += [part for argument in arguments for part in wire.nested(2, argument)]
        if step.outputs:
            parts += wire.fixed(3, "Q", self._words[step.outputs[0]])
        parts += wire.fixed(8, "Q", _signature.SITE)
        if any(value in self._layouts for value in step.outputs):
            for value in step.outputs:
                parts += wire.nested(9, self._layouts.get(value, ()))
        if self.is_random:
            seed, offset = (
                wire.fixed(1, "Q", _signature.SEED),
                wire.fixed(2, "Q", _signature.OFFSET),
            )
            parts += wire.nested(10, [*seed, *offset])
        return parts

    def _view(self, value: Value) -> wire.Parts:
        if isinstance(value, Operand):
            return _commands.view(dtype_of(value.dtype)._code, len(value.shape), value.word)
        return wire.fixed(1, "Q", self._words[value])

    def _argument(self, arg: Any) -> wire.Parts:
        match arg:
            case None:
                return []
            case Varied():
                return [*self._argument(arg.value), *_DIFFERENTIATED]
            case Operand():
                return wire.nested(12, self._view(arg))
            case HostScalar():
                return wire.literal(
                    dtype_of(arg.dtype)._code, (), "cpu", arg.dtype.itemsize, arg.word
                )
            case Value():
                return wire.fixed(2, "Q", self._words[arg])
            case Number(kind=kind) if kind is complex:
                parts = wire.fixed(1, "d", arg.word), wire.fixed(2, "d", arg.word + 1)
                return wire.nested(11, [*parts[0], *parts[1]])
            case Number(kind=kind):
                return wire.fixed(6, "q", arg.word) if kind is int else wire.fixed(7, "d", arg.word)
            case [Value(), *_]:
                return wire.nested(
                    13, [p for item in arg for p in wire.nested(1, self._view(item))]
                )
        return _constant(arg)


def _constant(arg: Any) -> wire.Parts:
    match arg:
        case bool():
            return wire.constant(flag=arg)
        case int():
            return wire.constant(integer=arg)
        case float():
            return wire.constant(real=arg)
        case complex():
            return wire.constant(complex={"real": arg.real, "imag": arg.imag})
        case str():
            return wire.constant(text=arg)
        case torch.dtype():
            return wire.constant(dtype=dtype_of(arg)._code)
    return wire.constant(integers={"values": list(arg)})
