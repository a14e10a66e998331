"""Checkpoints in several safetensors files, with a JSON index that says which has each tensor."""

from __future__ import annotations

import json
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from tensord._interop.files import safetensors
from tensord._interop.files.transfer import Transfer

if TYPE_CHECKING:
    from tensord._tensor import Tensor


def weight_map(index: Path) -> dict[str, str]:
    """The name of each tensor's file, which lies beside the index."""
    try:
        files: dict[str, str] = dict(json.loads(index.read_bytes())["weight_map"])
        paths = [PurePath(name) for name in files.values()]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(
            "this is not an index of shards, which is JSON with a weight_map"
        ) from None
    if outside := [path for path in paths if path.is_absolute() or ".." in path.parts]:
        raise ValueError(f"the shard {str(outside[0])!r} lies outside the index's folder")
    return files


def read(index: Path, transfer: Transfer) -> dict[str, Tensor]:
    """Checks all the shards before it sends any."""
    files = weight_map(index)
    headers = {}
    for name in dict.fromkeys(files.values()):
        with (index.parent / name).open("rb") as file:
            try:
                headers[name] = safetensors.read_header(file)
            except ValueError as error:
                raise ValueError(f"the shard {name!r}: {error}") from None
    for key, name in files.items():
        if key not in headers[name].entries:
            raise ValueError(f"the shard {name!r} lacks {key!r}")
    transfer.total = sum(header.data_bytes for header in headers.values())
    tensors = {}
    for name, header in headers.items():
        with (index.parent / name).open("rb") as file:
            found = safetensors.read_tensors(file, header, transfer)
        tensors.update({key: x for key, x in found.items() if files.get(key, name) == name})
    return {**dict.fromkeys(files), **tensors}  # type: ignore[dict-item]
