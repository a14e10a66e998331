"""Modules: trees of parameters and buffers, with a function to call."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from tensord._base import types
from tensord._base.types import DTYPES
from tensord._tensor import Tensor
from tensord.autograd import no_grad

_Self = TypeVar("_Self", bound="Module")


class Parameter(Tensor):
    """A tensor that a module lists among its parameters. It shares the memory of `data`."""

    __module__ = "tensord.nn"
    __slots__ = ()

    def __new__(cls, data: Tensor, requires_grad: bool = True) -> Parameter:
        parameter: Any = data.detach().requires_grad_(requires_grad)
        parameter.__class__ = cls
        return parameter  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self.detach(), self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        return Parameter(self.detach().clone(), self.requires_grad)


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _once(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()
    for name, item in pairs:
        if id(item) not in seen:
            seen.add(id(item))
            yield name, item


class Module:
    """The base of layers and models. Attributes that are parameters or modules belong to it."""

    __module__ = "tensord.nn"
    training = True
    _buffers: Mapping[str, bool] = {}  # Whether each is part of the state dict.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that moves with the module, and is not trained."""
        self._buffers = {**self._buffers, name: persistent}
        setattr(self, name, tensor)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        setattr(self, name, param)

    def add_module(self, name: str, module: Module | None) -> None:
        setattr(self, name, module)

    def _members(self, cls: type) -> list[tuple[str, Any]]:
        return [(name, item) for name, item in vars(self).items() if isinstance(item, cls)]

    def _walk(self, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """Each module with the prefix of its members' names, as often as it occurs."""
        yield prefix, self
        for name, child in self._members(Module):
            yield from child._walk(f"{prefix}{name}.")

    def _tensors(self, wanted: Callable[[Module, str, Tensor], bool]) -> Iterator[tuple[str, Any]]:
        for prefix, module in self._walk():
            members = sorted(module._members(Tensor), key=lambda pair: pair[0] in module._buffers)
            yield from ((prefix + name, x) for name, x in members if wanted(module, name, x))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _once(self._members(Module))

    def named_modules(self) -> Iterator[tuple[str, Module]]:
        return _once((prefix[:-1], module) for prefix, module in self._walk())

    def named_parameters(self) -> Iterator[tuple[str, Parameter]]:
        return _once(self._tensors(lambda module, name, x: isinstance(x, Parameter)))

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        return _once(self._tensors(lambda module, name, x: name in module._buffers))

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers())

    def _state(self) -> dict[str, Tensor]:
        return dict(
            self._tensors(lambda m, name, x: m._buffers.get(name, isinstance(x, Parameter)))
        )

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and buffers, detached, under the names that PyTorch gives them."""
        return {name: tensor.detach() for name, tensor in self._state().items()}

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies the values in. If any does not fit, none is copied."""
        own = self._state()
        keys = IncompatibleKeys(
            [name for name in own if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        problems = [
            f"{kind}: {names}" for kind, names in keys._asdict().items() if names and strict
        ]
        pairs = {name: (own[name], value) for name, value in state_dict.items() if name in own}
        for name, (tensor, value) in pairs.items():
            if not isinstance(value, Tensor):
                problems.append(f"{name} is a {type(value).__name__}, and not a tensord tensor")
            elif value.shape != tensor.shape:
                problems.append(f"{name} has shape {tuple(value.shape)}, not {tuple(tensor.shape)}")
        if problems:
            raise RuntimeError(f"cannot load into {type(self).__name__}: {'; '.join(problems)}")
        with no_grad():
            for tensor, value in pairs.values():
                tensor.copy_(value)
        return keys

    def apply(self: _Self, fn: Callable[[Module], object]) -> _Self:
        """Calls `fn` on each module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self: _Self, mode: bool = True) -> _Self:
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: _Self) -> _Self:
        return self.train(False)

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_grads(self.parameters(), set_to_none)

    def to(self: _Self, *args: Any, **kwargs: Any) -> _Self:
        """Moves all tensors, and casts the floating-point ones. Each stays the same object, so tied
        weights stay tied and optimizers keep working."""
        for tensor in (*self.parameters(), *self.buffers()):
            source = tensor.detach()
            moved = source.to(*args, **kwargs)
            if not (tensor.is_floating_point() or tensor.is_complex()):
                moved = source.to(moved.device)
            if moved is not source:
                moved.requires_grad_(tensor.requires_grad)
                if tensor.grad is not None:
                    moved.grad = tensor.grad.to(moved)
                tensor._swap(moved)
        return self

    def cpu(self: _Self) -> _Self:
        return self.to("cpu")

    def cuda(self: _Self, device: types.Device | int | None = None) -> _Self:
        return self.to("cuda" if device is None else device)

    def half(self: _Self) -> _Self:
        return self.to(DTYPES["float16"])

    def bfloat16(self: _Self) -> _Self:
        return self.to(DTYPES["bfloat16"])

    def float(self: _Self) -> _Self:
        return self.to(DTYPES["float32"])

    def double(self: _Self) -> _Self:
        return self.to(DTYPES["float64"])

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, (int, float, str, tuple)) and name[0] != "_" and name != "training"
        )

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._members(Module)]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines]))
        return f"{type(self).__name__}(\n{textwrap.indent(body, '  ')}\n)"


def clear_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    for tensor in tensors:
        if set_to_none:
            tensor.grad = None
        elif (grad := tensor.grad) is not None:
            grad.detach().zero_()


class ModuleList(Module):
    """Modules by position."""

    __module__ = "tensord.nn"

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        self.extend(modules)

    def append(self: Any, module: Module) -> Any:
        if not isinstance(module, Module):
            raise TypeError(f"a {type(module).__name__} is not a Module")
        self.add_module(str(len(self)), module)
        return self

    def extend(self: Any, modules: Iterable[Module]) -> Any:
        for module in modules:
            self.append(module)
        return self

    def __iter__(self) -> Iterator[Module]:
        return (module for _, module in self._members(Module))

    def __len__(self) -> int:
        return len(self._members(Module))

    def __getitem__(self, index: int | slice) -> Any:
        found = [*self][index]
        return type(self)().extend(found) if isinstance(found, list) else found

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._members(Module)[index][0], module)


class Sequential(ModuleList):
    """Gives the result of each module to the next. Takes modules, or one dict of named ones."""

    __module__ = "tensord.nn"

    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            vars(self).update(modules[0])
        else:
            super().__init__(modules)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleDict(Module):
    """Modules by name."""

    __module__ = "tensord.nn"

    def __init__(self, modules: Mapping[str, Module] | None = None) -> None:
        for name, module in (modules or {}).items():
            self[name] = module

    def __setitem__(self, name: str, module: Module) -> None:
        if hasattr(type(self), name):
            raise KeyError(f"{name!r} is the name of a method")
        self.add_module(name, module)

    def __getitem__(self, name: str) -> Module:
        return dict(self.items())[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.items())

    def items(self) -> list[tuple[str, Module]]:
        return self._members(Module)

    def keys(self) -> list[str]:
        return [name for name, _ in self.items()]

    def values(self) -> list[Module]:
        return [module for _, module in self.items()]
