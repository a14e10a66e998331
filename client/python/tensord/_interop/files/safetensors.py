"""The safetensors format: the length of a JSON header, that header, and the tensors' bytes."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from tensord._base import types
from tensord._interop.files.transfer import Transfer, read_exactly

if TYPE_CHECKING:
    from tensord._tensor import Tensor

MAX_HEADER_BYTES = 100_000_000
METADATA = "__metadata__"
_NAMES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 C64 - F8_E4M3 F8_E5M2".split()
_CODES = {dtype: code for dtype, code in zip(types.DTYPES.values(), _NAMES) if code != "-"}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


class _Entry(NamedTuple):
    begin: int
    end: int
    name: str
    dtype: types.dtype
    shape: tuple[int, ...]


class Header(NamedTuple):
    entries: dict[str, _Entry]
    metadata: dict[str, str]
    start: int  # Of the tensors' bytes, in the file.
    data_bytes: int


def write(
    file: IO[bytes],
    tensors: Mapping[str, Tensor],
    metadata: Mapping[str, str] | None,
    transfer: Transfer,
) -> None:
    if METADATA in tensors or not all(
        isinstance(text, str) for pair in (metadata or {}).items() for text in pair
    ):
        raise TypeError(f"save: metadata must be strings, and no tensor may be named {METADATA}")
    header: dict[str, Any] = {METADATA: dict(metadata)} if metadata else {}
    header.update(dict.fromkeys(tensors))
    # Wider elements come first, so that each tensor is aligned.
    names = sorted(tensors, key=lambda name: -tensors[name].itemsize)
    end = 0
    for name in names:
        tensor = tensors[name]
        if tensor.dtype not in _CODES:
            raise TypeError(
                f"save: safetensors has no {tensor.dtype._name}, which {name!r} is; use .npz"
            )
        header[name] = {
            "dtype": _CODES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": [end, end + tensor.nbytes],
        }
        end += tensor.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        transfer.write(file, tensors[name])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _entry(name: str, fields: Any) -> _Entry:
    try:
        code, shape, (begin, end) = fields["dtype"], tuple(fields["shape"]), fields["data_offsets"]
        if not isinstance(code, str) or not all(
            type(n) is int and 0 <= n < 2**63 for n in (*shape, begin, end)
        ):
            raise TypeError
    except (TypeError, KeyError, ValueError):
        raise ValueError(f"the header's entry for {name!r} is damaged") from None
    if code not in _DTYPES:
        raise ValueError(f"a tensor cannot hold {code}, the dtype of {name!r}")
    if end - begin != math.prod(shape) * _DTYPES[code].itemsize:
        raise ValueError(
            f"{name!r} has {end - begin} bytes, which do not fit {code} of shape {shape}"
        )
    return _Entry(begin, end, name, _DTYPES[code], shape)


def read_header(file: IO[bytes]) -> Header:
    """Checks it against the size of the file."""
    length = int.from_bytes(read_exactly(file, 8), "little")
    if length > MAX_HEADER_BYTES:
        raise ValueError(f"the header would take {length} bytes, so this is not a safetensors file")
    text = read_exactly(file, length)
    try:
        header = json.loads(text, object_pairs_hook=_without_repeats)
        if not isinstance(header, dict):
            raise ValueError("it is not an object")
        metadata = header.pop(METADATA, None)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the header is damaged: {error}") from None
    entries = {name: _entry(name, fields) for name, fields in header.items()}
    end = 0
    for entry in sorted(entries.values()):
        if entry.begin != end:
            raise ValueError(f"{entry.name!r} overlaps another tensor, or follows a hole")
        end = entry.end
    present = os.fstat(file.fileno()).st_size - 8 - length
    if present != end:
        problem = "is truncated" if present < end else "has bytes left over"
        raise ValueError(f"the file {problem}: its tensors take {end} bytes, and it has {present}")
    pairs = metadata.items() if isinstance(metadata, dict) else ()
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in pairs}
    return Header(entries, texts, 8 + length, end)


def read_tensors(file: IO[bytes], header: Header, transfer: Transfer) -> dict[str, Tensor]:
    transfer.metadata.update(header.metadata)
    file.seek(header.start)
    tensors = {
        entry.name: transfer.read(file, entry.dtype, entry.shape)
        for entry in sorted(header.entries.values())
    }
    return {name: tensors[name] for name in header.entries}


def read(file: IO[bytes], transfer: Transfer) -> dict[str, Tensor]:
    header = read_header(file)
    transfer.total = header.data_bytes
    return read_tensors(file, header, transfer)
