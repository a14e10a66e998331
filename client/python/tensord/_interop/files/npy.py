"""NumPy's .npy format in its three versions, and .npz archives of it."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._interop.files.transfer import Transfer

if TYPE_CHECKING:
    from tensord._tensor import Tensor

MAGIC = b"\x93NUMPY"


def write(file: IO[bytes], tensor: Tensor, transfer: Transfer) -> None:
    if not tensor.dtype._in_numpy:
        raise TypeError(
            f"save: NumPy has no {tensor.dtype._name}; use .safetensors, or tensor.float()"
        )
    header = {
        "descr": types.numpy_dtype(tensor.dtype).str,
        "fortran_order": False,
        "shape": tuple(tensor.shape),
    }
    formats: Any = np.lib.format
    formats.write_array_header_1_0(file, header)
    transfer.write(file, tensor)


def _read_header(file: IO[bytes]) -> tuple[np.dtype[Any], bool, tuple[int, ...]]:
    formats: Any = np.lib.format
    # Version 3 differs from 2 only in how it encodes the names of fields.
    readers = {1: formats.read_array_header_1_0, 2: formats.read_array_header_2_0}
    readers[3] = readers[2]
    try:
        major, _ = formats.read_magic(file)
        if major not in readers:
            raise ValueError("this is not version 1, 2 or 3 of the .npy format")
        shape, fortran, dtype = readers[major](file)
        if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
            raise ValueError(f"the shape is {shape}")
    except (ValueError, SyntaxError, TypeError, TokenError, RecursionError, MemoryError) as error:
        cause = str(error).partition("\n")[0][:200]
        problem = "the file is truncated" if cause.startswith("EOF:") else "the header is damaged"
        raise ValueError(f"{problem}: {cause}") from None
    if dtype.hasobject:
        raise ValueError(
            "it holds Python objects, whose pickles could run code, and are never loaded"
        )
    if dtype.name not in types.DTYPES:
        raise ValueError(
            f"a tensor cannot hold the dtype {dtype.str if dtype.names is None else dtype}"
        )
    return dtype, bool(fortran), shape


def read(file: IO[bytes], size: int, transfer: Transfer) -> Tensor:
    dtype, fortran, shape = _read_header(file)
    needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
    if present < needed:
        raise ValueError(
            f"the file is truncated: shape {shape} needs {needed} bytes, and it has {present}"
        )
    transfer.total -= size - needed
    stored = shape[::-1] if fortran else shape
    tensor = transfer.read(file, types.DTYPES[dtype.name], stored, swapped=dtype.str[0] == ">")
    return tensor.T.detach() if fortran else tensor


def write_archive(file: IO[bytes], tensors: Mapping[str, Tensor], transfer: Transfer) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write(member, tensor, transfer)


def read_archive(file: IO[bytes], transfer: Transfer) -> dict[str, Tensor]:
    tensors = {}
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if any(entry.filename.endswith(".pkl") for entry in entries):
                raise ValueError(
                    "this is a pickle from torch.save, which could run code, and is never loaded"
                )
            transfer.total = sum(entry.file_size for entry in entries)
            for entry in entries:
                if not entry.filename.endswith(".npy") or entry.flag_bits & 1:
                    raise ValueError(f"{entry.filename} in the archive is not a plain .npy file")
                with archive.open(entry) as member:
                    tensors[entry.filename[:-4]] = read(member, entry.file_size, transfer)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"the archive is truncated or damaged: {error}") from None
    return tensors
