"""Nested tuples, lists and dicts, as flat lists of their leaves. None is an empty node, as in
JAX."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# None for a leaf. Otherwise the container's class, a defaultdict's factory, a dict's keys, and the
# children's structures.
Structure = tuple[Any, Any, tuple[Any, ...], tuple["Structure", ...]] | None


def _in_order(keys: Iterable[Any]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(keys))
    except TypeError:
        return tuple(sorted(keys, key=repr))


def _open(node: Any) -> tuple[tuple[Any, ...], Iterable[Any]] | None:
    """A container's keys and children. These dicts are equal in any order, so theirs are sorted."""
    if isinstance(node, (tuple, list)):
        return (), node
    if isinstance(node, dict):
        keys = _in_order(node) if type(node) in (dict, defaultdict) else tuple(node)
        return keys, [node[key] for key in keys]
    return ((), ()) if node is None else None


def _collect(node: Any, leaves: list[Any]) -> Structure:
    opened = _open(node)
    if opened is None:
        leaves.append(node)
        return None
    factory = node.default_factory if isinstance(node, defaultdict) else None
    return type(node), factory, opened[0], tuple([_collect(child, leaves) for child in opened[1]])


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    cls, factory, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if issubclass(cls, dict):
        mapping = cls()
        if factory is not None:
            mapping.default_factory = factory
        mapping.update(zip(keys, items))
        return mapping
    if cls is type(None):
        return None
    return cls(*items) if hasattr(cls, "_fields") else cls(items)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def sketch(tree: Any) -> str:
    """The structure, for an error message."""
    return repr(map_leaves(lambda leaf: ..., tree)).replace("Ellipsis", "*")


def spread(prefix: Any, tree: Any, name: str) -> list[Any]:
    """One value for each leaf of `tree`. A leaf of `prefix`, or a None, stands for a subtree."""
    ours, theirs = None if prefix is None else _open(prefix), _open(tree)
    if ours is None:
        return [prefix] * len(flatten(tree)[0])
    if theirs is None or ours[0] != theirs[0] or len(prefix) != len(tree or ()):
        raise ValueError(f"{name} has {prefix!r} where the structure is {sketch(tree)}")
    return [value for pair in zip(ours[1], theirs[1]) for value in spread(*pair, name)]
