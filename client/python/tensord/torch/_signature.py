"""Splits a call into a key, which selects a plan, and the words that fill the plan's blanks.

The words are the site, the seed and the offset, and then these for each argument of the schema:

    a tensor on the device    its handle, its offset, its sizes and its strides
    a 0-d tensor on the CPU   its bytes, in two words
    a number                  itself, or two for a complex one, unless the lowering reads numbers
    a list of tensors         those of each

`csrc/signature.cc` makes the same words.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tensord._transport.sessions import ClientSession
from tensord.torch import _results, _storages
from tensord.torch._script import HostScalar, Number, Operand, Value, send

SITE, SEED, OFFSET = range(3)

_NUMERIC = ("number", "Optional[number]", "float", "Optional[float]")


class Parameter(NamedTuple):
    name: str
    has_blanks: bool
    default_words: int  # How many it has when it is left out.
    is_written: bool


def parameters_of(op: Any, reads_numbers: bool) -> list[Parameter]:
    found = []
    for argument in op._schema.arguments:
        kind, alias = str(argument.type), argument.alias_info
        has_blanks = not reads_numbers and ("Tensor" in kind or kind in _NUMERIC)
        default_words = int(has_blanks and type(argument.default_value) in (int, float))
        found.append(
            Parameter(argument.name, has_blanks, default_words, bool(alias and alias.is_write))
        )
    return found


class TensorKey(NamedTuple):
    dtype: Any
    is_conj: bool
    is_neg: bool
    shape: Any
    strides: Any


def with_signs(value: Value, is_conj: bool, is_neg: bool) -> Value:
    """Applies the conjugation or negation that PyTorch has put off, or takes it back."""
    for op, is_due in (("conj", is_conj), ("neg", is_neg)):
        if is_due:
            value, original = send(op, value), value
            vars(value).update(dtype=original.dtype, shape=original.shape)
    return value


class Signature:
    """With `any_size` given, it also makes the stand-ins for a lowering, in `args` and `kwargs`."""

    def __init__(
        self,
        op: Any,
        parameters: list[Parameter],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        any_size: bool | None = None,
        locate: Callable[[Any], Any] = _storages.locate,
    ) -> None:
        self.builds_result = op._schema.is_mutable and _results.are_being_built()
        self.key: list[Any] = [torch.get_default_dtype(), self.builds_result, len(args), *kwargs]
        self.words: list[Any] = [0, 0, 0]
        self.session: ClientSession | None = None
        self.index = -1
        self.args: list[Any] = []
        self.kwargs: dict[str, Any] = {}
        self.size_words: dict[int, int] = {}  # For each size in a stand-in, a word that has it.
        self.copied: list[tuple[Operand, Value, TensorKey]] = []  # Written, but with signs.
        self._op, self.any_size, self._locate = op, any_size, locate
        for arg, parameter in zip(args, parameters):
            self.args.append(self._add(arg, parameter))
        for parameter in parameters[len(args) :]:
            if parameter.name in kwargs:
                self.kwargs[parameter.name] = self._add(kwargs[parameter.name], parameter)
            elif parameter.default_words:
                self.words.append(0)

    def general_key(self) -> tuple[Any, ...]:
        """Has only which sizes are equal to each other, or to 0 or 1, and the order of strides."""
        kinds = {0: 0, 1: 1}
        return tuple(
            part._replace(
                shape=tuple(kinds.setdefault(size, len(kinds)) for size in part.shape),
                strides=tuple((sorted(part.strides).index(s), s == 0) for s in part.strides),
            )
            if isinstance(part, TensorKey)
            else part
            for part in self.key
        )

    def _add(self, arg: Any, parameter: Parameter) -> Any:
        if isinstance(arg, torch.Tensor):
            return self._add_tensor(arg, parameter)
        kind = type(arg)
        if kind is list or kind is tuple:
            self.key.append(len(arg))
            return [self._add(item, parameter) for item in arg]
        if kind is int and not -(2**63) <= arg < 2**63:
            kind, arg = float, float(arg)
        if parameter.has_blanks and kind in (int, float, complex):
            self.key.append(kind)
            number = Number(kind, len(self.words))
            self.words += (arg.real, arg.imag) if kind is complex else (arg,)
            return number
        self.key.append(
            (kind, repr(arg) if kind is float else None if parameter.name == "generator" else arg)
        )
        return arg

    def _add_tensor(self, tensor: Any, parameter: Parameter) -> Value | None:
        place = self._locate(tensor.untyped_storage())
        if place is None:
            return self._add_host_tensor(tensor, parameter)
        session, handle, start = place
        if self.session is None:
            self.session, self.index = session, tensor.get_device()
        elif self.index != tensor.get_device():
            raise self._mixed_devices(tensor)
        elif self.session is not session:
            raise RuntimeError(f"{self._op}: the tensors belong to different sessions")
        key = TensorKey(
            tensor.dtype, tensor.is_conj(), tensor.is_neg(), tensor.size(), tensor.stride()
        )
        self.key.append(key)
        word, offset = len(self.words), tensor.storage_offset()
        self.words += (
            handle,
            offset + (start and start // tensor.itemsize),
            *key.shape,
            *key.strides,
        )
        return None if self.any_size is None else self._stand_in(key, word, parameter)

    def _stand_in(self, key: TensorKey, word: int, parameter: Parameter) -> Value:
        shape = []
        for at, size in enumerate(key.shape, word + 2):
            is_blank = self.any_size and size > 1
            shape.append(Number(int, at) if is_blank else size)
            if is_blank:
                self.size_words[size] = at
        operand = Operand(key.dtype, tuple(shape), word)
        value = with_signs(operand, key.is_conj, key.is_neg)
        if parameter.is_written and value is not operand:
            self.copied.append((operand, value, key))
        return value

    def _add_host_tensor(self, tensor: Any, parameter: Parameter) -> Value:
        if not tensor.is_cpu or tensor.ndim or parameter.is_written:
            raise self._mixed_devices(tensor)
        self.key.append((HostScalar, tensor.dtype))
        plain = tensor.detach().resolve_conj().resolve_neg().clone()
        self.words += (bytes(plain.view(1).view(torch.uint8).tolist()), 0)
        return HostScalar(tensor.dtype, len(self.words) - 2)

    def _mixed_devices(self, tensor: Any) -> RuntimeError:
        first = "tensord" if self.session is None else f"tensord:{self.index}"
        return RuntimeError(
            f"{self._op}: Expected all tensors to be on the same device, but found {first} and "
            f"{tensor.device}"
        )
