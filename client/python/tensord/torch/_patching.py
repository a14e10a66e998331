"""Replaces parts of other packages, now or when they come to be imported."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import wrapt

_CAN_BE_A_BASE = 1 << 10  # Py_TPFLAGS_BASETYPE


class Patch(NamedTuple):
    owner: str  # "module", or "module:Class".
    names: str  # Its attributes, with spaces between them.
    replace: Callable[[Any], Any]  # Makes an attribute's new value from its old one.


def _apply(patch: Patch, module: ModuleType) -> None:
    """Skips what this version of the package does not have."""
    cls = patch.owner.partition(":")[2]
    owner = getattr(module, cls, None) if cls else module
    for name in patch.names.split():
        if owner is not None and hasattr(owner, name):
            setattr(owner, name, patch.replace(getattr(owner, name)))


def apply_all(patches: Iterable[Patch]) -> None:
    for patch in patches:
        module = patch.owner.partition(":")[0]
        wrapt.register_post_import_hook(functools.partial(_apply, patch), module)


def stand_in(original: type, construct: Callable[..., Any]) -> type:
    """A class like `original`, whose instances `construct` makes.

    A function would not do for `isinstance` or in an annotation, nor a subclass for the methods of
    PyTorch's C++ that refuse one.
    """

    class Kind(type(original)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (construct if cls is made else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return cls.__subclasscheck__(type(value))

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, original) if cls is made else cls in other.__mro__

    bases = (original,) if original.__flags__ & _CAN_BE_A_BASE else ()
    made = Kind(original.__name__, bases, {"__module__": original.__module__})
    return made
