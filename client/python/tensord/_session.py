"""Sessions, as users see them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tensord._transport import sessions
from tensord._transport.channel import Channel, Pem
from tensord._transport.sessions import ClientSession


class Session:
    """A connection to a daemon, which holds this session's tensors until it closes.

    Get one from `connect`. Threads may share it.
    """

    __module__ = "tensord"

    def __init__(self, link: Channel | ClientSession | None) -> None:
        self._client = link if isinstance(link, ClientSession) else ClientSession(link)
        self.address = self._client.address

    @contextlib.contextmanager
    def use(self) -> Iterator[Session]:
        """Makes this the calling thread's current session for a block, and leaves it open."""
        with self._client.use():
            yield self

    def synchronize(self) -> None:
        """Returns once every tensor is computed, or raises the error that prevented it."""
        self._client.synchronize()

    def stats(self) -> dict[str, int]:
        """Figures on this session and its daemon. The call itself is not counted in them."""
        usage = self._client.usage()
        figures = {
            name: getattr(usage, name)
            for name in usage.DESCRIPTOR.fields_by_name
            if name != "devices"
        }
        return {**figures, "round_trips": self._client.round_trips}

    def cancel(self) -> None:
        """Abandons unfinished work. Tensors that it was to write raise an error when they are
        read, and the others stay good. Any thread may call this."""
        self._client.cancel()

    def close(self) -> None:
        """Abandons unfinished work and frees the tensors. An earlier session becomes current."""
        self._client.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tensord.Session at {self.address}>"


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca: Pem = None,
    cert: Pem = None,
    key: Pem = None,
) -> Session:
    """Opens a session, in which all threads create their tensors until it is closed.

    `address` is HOST:PORT or unix:PATH. Without one, $TENSORD_ADDRESS is used. Without that, a
    private daemon is started. The first op connects in this way if nothing has.

    `ca` is the PEM file of the authority that signed the daemon's certificate, and turns TLS on.
    So does an address of tls://HOST:PORT, which trusts the public authorities. `cert` and `key` are
    this client's own. These four default to $TENSORD_TOKEN, $TENSORD_CA, and so on.
    """
    return Session(sessions.connect(address, token, ca, cert, key))


def synchronize() -> None:
    """Returns once every tensor of the current session is computed."""
    sessions.current().synchronize()


def cancel() -> None:
    """Abandons the unfinished work of the current session."""
    sessions.current().cancel()


def stats() -> dict[str, int]:
    """Figures on the current session and its daemon."""
    return Session(sessions.current()).stats()
