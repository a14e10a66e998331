"""A loopback proxy that holds all data for some seconds each way: `delay.py HOST:PORT SECONDS`.

It prints its own address, serves one connection, and ends with its standard input.
"""

import queue
import socket
import sys
import threading
import time


def start(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def relay(source, sink, seconds):
    held = queue.SimpleQueue()

    def deliver():
        for due, data in iter(held.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    start(deliver)
    try:
        while data := source.recv(1 << 20):
            held.put((time.monotonic() + seconds, data))
    except ConnectionResetError:
        pass
    held.put(None)


def serve(listener, address, seconds):
    host, _, port = address.rpartition(":")
    near, far = listener.accept()[0], socket.create_connection((host, int(port)))
    start(relay, near, far, seconds)
    start(relay, far, near, seconds)


if __name__ == "__main__":
    threading.excepthook = lambda error: None  # One end has gone, so there is nobody to tell.
    server = socket.create_server(("127.0.0.1", 0))
    print(f"127.0.0.1:{server.getsockname()[1]}", flush=True)
    start(serve, server, sys.argv[1], float(sys.argv[2]))
    sys.stdin.read()
