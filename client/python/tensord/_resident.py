"""Tensors that stay in the daemon under a name, when their session has ended."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tensord._base import errors, release
from tensord._core import dispatch, transfer
from tensord._core.grad_state import mode
from tensord._core.tensor_base import is_tensor
from tensord._transport import sessions, wire

if TYPE_CHECKING:
    from tensord._tensor import Tensor

FIRST_WITH_METADATA = "0.2.0"


class Publication(NamedTuple):
    """What `published` says of a name."""

    owner: str
    public: bool
    tensors: int
    nbytes: int
    problem: str | None  # Why the daemon could not load it.


def _checked(action: str, name: object) -> str:
    if mode.trace is not None:
        raise errors.untraceable(f"the function calls {action}")
    if not isinstance(name, str):
        raise TypeError(f"{action}: a name must be a str, not {type(name).__name__}")
    return name


def _in_daemon(value: Any) -> Tensor:
    if is_tensor(value):
        return value
    if getattr(getattr(value, "device", None), "type", None) == "tensord":
        result: Tensor = sys.modules["tensord.torch"].to_tensord(value)
        return result
    if not hasattr(value, "__array__"):
        raise TypeError(f"publish: takes a tensor or a dict of them, not {type(value).__name__}")
    return transfer.tensor(value)


def _ask_about_name(session: sessions.ClientSession, **command: Any) -> Any:
    reply = session.exchange(wire.command(**command))
    if not reply.HasField("error"):
        return reply
    if reply.error.code == errors.NOT_FOUND:
        raise KeyError(reply.error.message)
    raise session.exception_for(reply.error)


def _entries(metadata: Mapping[str, str], session: sessions.ClientSession) -> list[dict[str, str]]:
    if not all(isinstance(text, str) for pair in metadata.items() for text in pair):
        raise TypeError("publish: the keys and values of metadata must be strings")
    theirs = session.pipeline.opened.release
    if metadata and release.is_older(theirs, FIRST_WITH_METADATA):
        warnings.warn(f"publish: to keep metadata, {release.advice(theirs)}", stacklevel=3)
    return [{"key": key, "value": value} for key, value in metadata.items()]


def publish(
    name: str,
    value: Tensor | Mapping[str, Any],
    *,
    public: bool = False,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Keeps a copy of a tensor or a state dict in the daemon, in place of your earlier one.

    With `public`, other users may look it up too. `metadata` is text to keep with it, up to 1 MiB.
    If the daemon has a data folder, the copy is on its disk when this returns.
    """
    _checked("publish", name)
    keys = [_checked("publish", key) for key in value] if isinstance(value, Mapping) else []
    tensors = [*map(_in_daemon, value.values() if isinstance(value, Mapping) else [value])]
    if not tensors:
        raise ValueError("publish: the dict is empty")
    session = tensors[0]._spec.session
    if any(tensor._spec.session is not session for tensor in tensors):
        raise RuntimeError("publish: the tensors belong to different sessions")
    handles = [tensor._handle for tensor in tensors]
    fields = {"name": name, "tensors": handles, "keys": keys, "is_public": public}
    command = wire.command(publish={**fields, "metadata": _entries(metadata or {}, session)})
    if command.size > wire.MAX_COMMAND_BYTES:
        raise ValueError(
            f"publish: the keys and metadata take more than {wire.MAX_COMMAND_BYTES} bytes"
        )
    session.wait(command)


def find(name: str, copy_on_write: bool = False) -> tuple[Any, dict[str, str]]:
    """The tensor or the dict that was published, and its metadata."""
    session = sessions.current()
    first = next(session.handles)
    fields = {"name": _checked("lookup", name), "result": first, "copy_on_write": copy_on_write}
    found = _ask_about_name(session, lookup=fields).found
    tensors = [dispatch.tensor_for(session, *each) for each in enumerate(found.tensors, first)]
    value = dict(zip(found.keys, tensors)) if found.keys else tensors[0]
    return value, {entry.key: entry.value for entry in found.metadata}


def lookup(name: str) -> Any:
    """The tensor or the dict that was published. It is read-only, and nothing is copied."""
    return find(name)[0]


def published() -> dict[str, Publication]:
    """The names that you can look up, in order."""
    return catalog(all_users=False)


def catalog(all_users: bool) -> dict[str, Publication]:
    """With `all_users`, an administrator also gets the private names of others."""
    session = sessions.current()
    listing: dict[str, Publication] = {}
    while True:
        asked = {"after": next(reversed(listing), ""), "all_users": all_users}
        page = session.request(wire.command(list_published=asked)).catalog
        for each in page.publications:
            listing[each.name] = Publication(
                each.owner, each.is_public, each.tensors, each.bytes, each.problem or None
            )
        if not page.more:
            return listing


def unpublish(name: str) -> None:
    """Removes a name of yours, or as an administrator anyone's. Earlier lookups stay good."""
    _ask_about_name(sessions.current(), unpublish={"name": _checked("unpublish", name)})
