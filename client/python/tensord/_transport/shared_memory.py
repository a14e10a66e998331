"""Maps a daemon's storages into this process, over a Unix socket."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import logging
import mmap
import os
import socket
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tensord._base import errors
from tensord._base.interrupts import Finalizer
from tensord._transport import wire

if TYPE_CHECKING:
    from tensord._transport.sessions import ClientSession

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
    """A storage in this process's memory. It lasts while a tensor or an array uses it."""

    def __init__(self, descriptor: int, size: int) -> None:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address: int = _libc().mmap(None, size, access, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), "cannot map the tensor's memory")
        self.size = size
        self.live_arrays: set[int] = set()  # The ids of the NumPy arrays that use it.
        self.entry: Finalizer | None = None  # Takes it off the list of mappings.
        self._unmap = Finalizer(_libc().munmap, self.address, size)


class SharedMemory:
    """One session's mappings. `address` is the daemon's, or empty if that shares nothing."""

    def __init__(self, address: str) -> None:
        self.live_arrays: set[int] = set()  # Those of all its mappings.
        self._lock = threading.Lock()  # Two threads must not each move one storage.
        self._mappings: dict[int, weakref.ref[Mapping]] = {}  # By the daemon's storage number.
        self._path = address.removeprefix("unix:").removeprefix("//") + ".memory"
        # A container may have been given the daemon's socket, and not the one beside it.
        self.available = address.startswith("unix:") and os.path.exists(self._path)

    def map(self, session: ClientSession, handle: int) -> Mapping:
        """Waits for all work on a CPU tensor that has elements."""
        with self._lock:
            shared = session.wait(wire.share(), handle).shared
            known = self._mappings.get(shared.storage)
            mapping = None if known is None else known()
            if mapping is not None and shared.ticket:  # The session has slept since.
                del mapping.entry.__del__  # type: ignore[union-attr]
                mapping = None
            if mapping is None:
                if not shared.ticket:
                    shared = session.wait(wire.share(renew=True), handle).shared
                with self._claim(shared.ticket) as descriptor:
                    mapping = self._add(descriptor, shared)
        return mapping

    def note_waking(self) -> None:
        if self.live_arrays:
            logging.getLogger("tensord").warning(
                "tensord: the session has slept, so its %d NumPy arrays no longer share memory "
                "with their tensors; call numpy() again",
                len(self.live_arrays),
            )

    def create(
        self,
        session: ClientSession,
        handle: int,
        dtype: int,
        shape: Sequence[int],
        pieces: Iterable[Any],
    ) -> Mapping | None:
        """Creates the tensor for a new handle. Returns None, with no piece taken, if it cannot."""
        if not self.available:
            return None
        request = wire.share(dtype=dtype, shape=shape)
        reply = session.exchange(request, handle)
        if reply.HasField("error"):
            return None
        with self._claim(reply.shared.ticket) as descriptor:
            # Writing to the file spares a page fault for each page.
            with open(descriptor, "wb", closefd=False) as file:
                file.writelines(pieces)
            return self._add(descriptor, reply.shared)

    def _add(self, descriptor: int, shared: Any) -> Mapping:
        mapping = Mapping(descriptor, shared.size)
        self._mappings[shared.storage] = weakref.ref(mapping)
        mapping.entry = Finalizer(self._mappings.pop, shared.storage, None)
        return mapping

    @contextlib.contextmanager
    def _claim(self, ticket: bytes) -> Iterator[int]:
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
                channel.settimeout(HANDOVER_SECONDS)
                channel.connect(self._path)
                channel.send(ticket)
                (descriptor,) = socket.recv_fds(channel, 1, 1)[1]
        except (OSError, ValueError) as error:
            raise errors.SessionError(f"got no shared memory from {self._path}: {error}") from None
        try:
            yield descriptor
        finally:
            os.close(descriptor)
