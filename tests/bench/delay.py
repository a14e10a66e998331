"""A loopback proxy that holds all data for some seconds each way: `delay.py HOST:PORT SECONDS`.

A third argument limits each way to that many bits a second. It prints its own address, and serves
one connection. To each line of its input it answers with the bytes that the client has sent, and it
ends with that input.
"""

import math
import queue
import socket
import sys
import threading
import time


def start(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def relay(source, sink, seconds, rate, carried):
    held = queue.SimpleQueue()

    def deliver():
        for due, data in iter(held.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    start(deliver)
    try:
        sent = 0  # When the link will have taken all the data so far.
        while data := source.recv(1 << 20):
            sent = max(sent, time.monotonic()) + 8 * len(data) / rate
            carried.append(len(data))
            held.put((sent + seconds, data))
            time.sleep(max(sent - time.monotonic() - seconds, 0))  # A link's queue is short.
    except ConnectionResetError:
        pass
    held.put(None)


def serve(listener, address, carried, seconds, rate=math.inf):
    host, _, port = address.rpartition(":")
    near, far = listener.accept()[0], socket.create_connection((host, int(port)))
    start(relay, near, far, seconds, rate, carried)
    start(relay, far, near, seconds, rate, [])


if __name__ == "__main__":
    threading.excepthook = lambda error: None  # One end has gone, so there is nobody to tell.
    server, uploaded = socket.create_server(("127.0.0.1", 0)), []
    print(f"127.0.0.1:{server.getsockname()[1]}", flush=True)
    start(serve, server, sys.argv[1], uploaded, *map(float, sys.argv[2:]))
    for _ in sys.stdin:
        print(sum(uploaded), flush=True)
