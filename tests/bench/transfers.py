"""The workloads that move data, and the bare gRPC calls that they are measured against."""

import ctypes
import mmap
import os
import queue
import subprocess
from pathlib import Path

import numpy as np

BINARIES = Path(__file__).resolve().parents[2] / "bazel-bin/tests/bench"
SERVICE = "/tensord.v1.TensorService/"
MIB = 2**20
COUNT = 2**28  # 1 GiB of float32.


def bare_channel():
    """Python's gRPC client against a C++ server, which is faster than a Python one."""
    import grpc

    server = subprocess.Popen(
        [BINARIES / "echo_server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    address = f"127.0.0.1:{int(server.stdout.readline())}"
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    channel.server = server  # It stops when this is dropped.
    return channel


def echo(_):
    channel, requests = bare_channel(), queue.SimpleQueue()
    responses = channel.stream_stream(SERVICE + "Session")(iter(requests.get, None))

    def run(keep_alive=channel):
        requests.put(b"")
        next(responses)

    return run


def bare_upload(_):
    """One generated message for each MiB of an array. The server drops them."""
    from tensord._transport.wire import message_class

    UploadRequest = message_class("UploadRequest")
    channel, pieces = bare_channel(), np.ones(COUNT, np.float32).view(np.uint8).reshape(-1, MIB)
    return lambda: channel.stream_unary(SERVICE + "Upload", UploadRequest.SerializeToString)(
        UploadRequest(data=piece.tobytes()) for piece in pieces
    )


def bare_download(_):
    """The server sends one MiB again and again, and the client collects them in a new array."""
    from tensord._transport.wire import message_class

    DownloadRequest = message_class("DownloadRequest")
    channel, parse = bare_channel(), message_class("DownloadResponse").FromString

    def run():
        pieces = np.empty((4 * COUNT // MIB, MIB), np.uint8)
        method = channel.unary_stream(
            SERVICE + "Download", DownloadRequest.SerializeToString, parse
        )
        for piece, response in zip(pieces, method(DownloadRequest(tensor=len(pieces)))):
            piece[:] = np.frombuffer(response.data, np.uint8)
        return pieces

    return run


def fill_memfd(_):
    array = np.ones(COUNT, np.float32)

    def run():
        with open(ctypes.CDLL(None).memfd_create(b"bench", 0), "r+b") as file:
            file.truncate(array.nbytes)
            mapped = np.frombuffer(mmap.mmap(file.fileno(), array.nbytes), array.dtype)
        mapped[:] = array
        return mapped

    return run


def upload_again(t):
    array = np.ones(COUNT, np.float32)
    return lambda: t.tensor(array)


def upload_and_cache(t):
    array = np.ones(COUNT, np.float32)

    def run():
        array[0] += 1
        return t.tensor(array)

    return run


def upload_with_no_cache(t):
    return InSession(t, os.environ["TENSORD_UNCACHED_ADDRESS"], lambda: upload_again(t))


def download(t):
    return t.ones(COUNT).numpy


class InSession:
    """Work with a session of its own, which closes when the work is dropped."""

    def __init__(self, t, address, prepare):
        self.session = t.connect(address)
        self.run = prepare()

    def __call__(self):
        return self.run()

    def __del__(self):
        self.session.close()


def over_unix_socket(t, prepare):
    return InSession(t, os.environ["TENSORD_LOCAL_ADDRESS"], prepare)


def shared_upload(t):
    return over_unix_socket(t, lambda: upload_again(t))


def shared_download(t):
    """A storage moves only once, so the time includes making a new one."""
    return over_unix_socket(t, lambda: lambda: t.ones(COUNT).numpy())


def alias_again(t):
    def prepare():
        x = t.ones(COUNT)
        return lambda: t.from_numpy(x.numpy())

    return over_unix_socket(t, prepare)
