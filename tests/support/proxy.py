"""A loopback proxy that loses connections on request, or after seeded amounts of traffic."""

import contextlib
import socket
import struct
import threading


class Proxy:
    """`allowances` yields, for each connection in turn, how many bytes it carries before it is cut.

    When that runs out, connections last.
    """

    def __init__(self, address, allowances=()):
        self.target = address
        self.cuts = 0
        self.sent = self.received = 0  # The client's bytes.
        self.is_down = False
        self._allowances = iter(allowances)
        self._lock = threading.Lock()
        self._links = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for link in list(self._links):
            link.cut()

    @contextlib.contextmanager
    def outage(self):
        self.is_down = True
        self.cut()
        try:
            yield
        finally:
            self.is_down = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                host, _, port = self.target.rpartition(":")
                try:
                    if self.is_down:
                        raise ConnectionRefusedError
                    far = socket.create_connection((host, int(port)))
                except OSError:
                    near.close()
                    continue
                link = _Link(near, far, next(self._allowances, float("inf")))
                self._links.add(link)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._relay, args=(link, *ends), daemon=True).start()

    def _relay(self, link, source, sink):
        with contextlib.suppress(OSError):
            while link.allowance > 0 and (data := source.recv(1 << 16)):
                with self._lock:
                    data = data[: min(len(data), link.allowance)]
                    link.allowance -= len(data)
                    self.cuts += bool(data) and link.allowance == 0
                    self.sent += len(data) * (source is link.ends[0])
                    self.received += len(data) * (source is link.ends[1])
                sink.sendall(data)
        link.cut()
        self._links.discard(link)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class _Link:
    def __init__(self, near, far, allowance):
        self.ends, self.allowance = (near, far), allowance
        for end in self.ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Closing resets the connection, and so drops whatever is still under way.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def cut(self):
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __del__(self):
        for end in self.ends:
            end.close()
