"""What the client knows of a storage."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tensord._base import types

if TYPE_CHECKING:
    from tensord._tensor import Tensor
    from tensord._transport.shared_memory import Mapping

_TOKEN_STEP = 1 << 64
_tokens = itertools.count(_TOKEN_STEP, _TOKEN_STEP)


class StorageRecord:
    """Shared by all the aliases of a tensor. One that has none needs no record."""

    __slots__ = ("mapping", "token")

    def __init__(self) -> None:
        self.token = next(_tokens)
        self.mapping: Mapping | None = None

    def has_live_arrays(self) -> bool:
        return self.mapping is not None and bool(self.mapping.live_arrays)


def bytes_of(tensor: Tensor) -> Tensor:
    """All of a tensor's storage, as uint8."""
    whole = tensor.detach().as_strided((tensor._spec.storage_size,), (1,), 0)
    return whole.view(types.DTYPES["uint8"])


class UntypedStorage:
    """The bytes that a tensor and its views share. Get one from `Tensor.untyped_storage`."""

    __module__ = "tensord"

    def __init__(self, tensor: Tensor) -> None:
        self._bytes = bytes_of(tensor)

    @property
    def device(self) -> types.device:
        return self._bytes.device

    def nbytes(self) -> int:
        return len(self._bytes)

    size = __len__ = nbytes

    def element_size(self) -> int:
        return 1

    def data_ptr(self) -> int:
        """Equal for equal storages. It is not an address in this process."""
        return self._bytes.data_ptr()

    def tolist(self) -> list[int]:
        return list(self._bytes.tolist())

    def fill_(self, value: int) -> UntypedStorage:
        self._bytes.fill_(value)
        return self

    def copy_(self, source: UntypedStorage) -> UntypedStorage:
        self._bytes.copy_(source._bytes)
        return self

    def __iter__(self) -> Iterator[int]:
        return iter(self.tolist())

    def __getitem__(self, index: int | slice) -> Any:
        return self._bytes[index].tolist()

    def __setitem__(self, index: int | slice, value: int) -> None:
        self._bytes[index] = value

    def __repr__(self) -> str:
        return f"<tensord.UntypedStorage of {self.nbytes()} bytes on {self.device}>"
