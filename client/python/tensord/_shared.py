"""Maps a daemon's storages into this process, over a Unix socket.

A Mapping lasts while a tensor or an array uses it. A Window is what arrays hold, so that the client
knows when the last is gone and ops need no longer wait.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import socket
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from tensord import _errors, _wire

if TYPE_CHECKING:
    from tensord._tensor import Tensor

HANDOVER_SECONDS = 10


@functools.cache
def _libc() -> Any:
    """Python's own mmap keeps a descriptor for each mapping, and those soon run out."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


class Mapping:
    def __init__(self, descriptor: int, size: int) -> None:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address: int = _libc().mmap(None, size, access, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), "cannot map the tensor's memory")
        self.size = size
        self.windows: set[int] = set()  # The ids of those that are open.
        # Not at exit, when arrays may still be in use.
        weakref.finalize(self, _libc().munmap, self.address, size).atexit = False


class Window:
    """The base of arrays. It keeps the storage alive at both ends."""

    def __init__(self, tensor: Tensor, mapping: Mapping) -> None:
        self.tensor = tensor.detach()
        self.mapping = mapping
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (mapping.size,),
            "data": (mapping.address, False),
        }
        self._registers = mapping.windows, tensor._spec.session._windows
        for register in self._registers:
            register.add(id(self))

    def __del__(self) -> None:
        for register in getattr(self, "_registers", ()):
            register.discard(id(self))


class SharedMemory:
    """One session's mappings. `address` is the daemon's, or empty if that shares nothing."""

    def __init__(self, address: str) -> None:
        self.windows: set[int] = set()
        self._lock = threading.Lock()  # Two threads must not each move one storage.
        self._mappings: weakref.WeakValueDictionary[int, Mapping] = weakref.WeakValueDictionary()
        self._path = address.removeprefix("unix:").removeprefix("//") + ".memory"
        # A container may have been given the daemon's socket, and not the one beside it.
        self.available = address.startswith("unix:") and os.path.exists(self._path)

    def open(self, tensor: Tensor) -> Window:
        """Waits for all work on a CPU tensor that has elements."""
        wait = tensor._spec.session._wait
        with self._lock:
            shared = wait(_wire.share(), tensor._handle).shared
            mapping = self._mappings.get(shared.storage)
            if mapping is None:
                if not shared.ticket:
                    shared = wait(_wire.share(renew=True), tensor._handle).shared
                with self._claim(shared.ticket) as descriptor:
                    mapping = self._mappings[shared.storage] = Mapping(descriptor, shared.size)
        _attach(tensor, mapping)
        return Window(tensor, mapping)

    def fill(self, tensor: Tensor, pieces: Iterable[Any]) -> bool:
        """Creates the tensor for a new handle. Returns False, with no piece taken, if it cannot."""
        if not self.available:
            return False
        session = tensor._spec.session
        request = _wire.share(dtype=tensor.dtype._code, shape=tensor.shape)
        reply = session._exchange(request, tensor._handle)
        if reply.HasField("error"):
            return False
        with self._claim(reply.shared.ticket) as descriptor:
            # Writing to the file spares a page fault for each page.
            with open(descriptor, "wb", closefd=False) as file:
                file.writelines(pieces)
            mapping = self._mappings[reply.shared.storage] = Mapping(descriptor, reply.shared.size)
        _attach(tensor, mapping)
        return True

    @contextlib.contextmanager
    def _claim(self, ticket: bytes) -> Iterator[int]:
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
                channel.settimeout(HANDOVER_SECONDS)
                channel.connect(self._path)
                channel.send(ticket)
                (descriptor,) = socket.recv_fds(channel, 1, 1)[1]
        except (OSError, ValueError) as error:
            raise _errors.SessionError(f"got no shared memory from {self._path}: {error}") from None
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _attach(tensor: Tensor, mapping: Mapping) -> None:
    record = tensor._own_storage()
    record.mapping, record.windows = mapping, mapping.windows
