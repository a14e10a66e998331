"""Saves and loads safetensors, .npy and .npz files, a piece at a time. Nothing is ever
unpickled."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from tensord._base import types
from tensord._core.tensor_base import is_tensor
from tensord._interop.files import npy, safetensors, shards
from tensord._interop.files.transfer import Progress, Transfer
from tensord._transport import sessions

if TYPE_CHECKING:
    from tensord._tensor import Tensor

_Path = str | os.PathLike[str]


def save(
    obj: Tensor | Mapping[str, Tensor],
    f: _Path,
    *,
    metadata: Mapping[str, str] | None = None,
    progress: Progress = None,
) -> None:
    """Writes a tensor to .npy, or a dict of tensors to .safetensors or .npz, by the file's suffix.

    The file is replaced only once the new one is whole, and keeps its mode. `metadata` is for
    safetensors. `progress` is as for `load`.
    """
    path = os.fspath(f)
    suffix = os.path.splitext(path)[1]
    if suffix not in (".safetensors", ".npy", ".npz"):
        raise ValueError(f"save: {path} must end in .safetensors, .npy or .npz")
    if metadata is not None and suffix != ".safetensors":
        raise ValueError("save: only a safetensors file has metadata")
    if isinstance(obj, Mapping) == (suffix == ".npy"):
        raise TypeError("save: a .npy file holds one tensor, and the others a dict of tensors")
    tensors = obj if isinstance(obj, Mapping) else {"": obj}
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not is_tensor(tensor):
            raise TypeError(
                f"save: {name!r} is a {type(tensor).__name__}; only tensors with string names "
                "are saved"
            )
    transfer = Transfer(
        f"saving {os.path.basename(path)}", progress, sum(t.nbytes for t in tensors.values())
    )
    path = os.path.realpath(path)
    draft = f"{path}.{secrets.token_hex(4)}.part"
    try:
        with transfer, open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            if suffix == ".safetensors":
                safetensors.write(file, tensors, metadata, transfer)
            elif suffix == ".npz":
                npy.write_archive(file, tensors, transfer)
            else:
                npy.write(file, tensors[""], transfer)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def load(f: _Path, map_location: types.Device | None = None, *, progress: Progress = None) -> Any:
    """Reads a tensor from .npy, or a dict of tensors from safetensors, an index of safetensors
    shards or .npz, by the file's content.

    `map_location` is the device, if not the default one. `progress` is a function of the bytes done
    and in all, or False. By default, a transfer that takes over a second shows on a terminal.
    """
    return load_with_metadata(f, map_location, progress)[0]


def load_with_metadata(
    f: _Path, map_location: types.Device | None, progress: Progress = None
) -> tuple[Any, dict[str, str]]:
    device = types.full_name(types.placed(map_location))
    with open(f, "rb") as file, Transfer(f"loading {os.path.basename(f)}", progress) as transfer:
        transfer.place = sessions.current(), device
        try:
            return _read(file, Path(f), transfer), transfer.metadata
        except ValueError as error:
            raise ValueError(f"load: {os.fspath(f)}: {error}") from None


def _read(file: IO[bytes], path: Path, transfer: Transfer) -> Any:
    start, size = file.read(9), os.fstat(file.fileno()).st_size
    file.seek(0)
    if start.startswith(npy.MAGIC):
        transfer.total = size
        return npy.read(file, size, transfer)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return npy.read_archive(file, transfer)
    has_length = start[4:8] == bytes(4)  # No text has these.
    if not has_length and (path.suffix == ".json" or start.lstrip().startswith(b"{")):
        return shards.read(path, transfer)
    if start[8:] == b"{" or (has_length and start[8:].isspace()):
        return safetensors.read(file, transfer)
    if start.startswith(b"version h"):
        raise ValueError("this is a Git LFS pointer, and not the file that it points to")
    if start.startswith(b"\x80"):
        raise ValueError("this is a pickle, which could run code, and is never loaded")
    raise ValueError(f"these {size} bytes are not a safetensors, .npy or .npz file")
