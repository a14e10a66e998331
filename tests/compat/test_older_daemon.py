"""A client that asks an older daemon for something new says which of the two to upgrade."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import torch
from support.processes import start_cpp_client

import tensord as td
import tensord.torch
from tensord._transport import wire

NOT_FOUND = grpc.StatusCode.NOT_FOUND.value[0]


@contextlib.contextmanager
def daemon_without_ops(release):
    """Refuses every command that awaits a reply, as a daemon refuses an op that it lacks."""

    def session(requests, context):
        for request in map(wire.message_class("SessionRequest").FromString, requests):
            if request.HasField("open"):
                opened = {"session": "1", "version": 1, "release": release}
                yield wire.encode("SessionResponse", opened=opened)
                continue
            error = {"code": NOT_FOUND, "message": "unknown op 'ones'; ListOps names them all"}
            replies = [{"tag": c.tag, "error": error} for c in request.batch.commands if c.tag]
            acknowledgement = {"sequence": request.batch.sequence, "replies": replies}
            yield wire.encode("SessionResponse", acknowledgement=acknowledgement)

    server = grpc.server(ThreadPoolExecutor(2))
    handlers = {"Session": grpc.stream_stream_rpc_method_handler(session)}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(wire.SERVICE.strip("/"), handlers)]
    )
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield address
    finally:
        server.stop(None).wait()


@pytest.mark.parametrize(
    ("release", "is_older"), [("", True), (td.__version__, False), ("10.0.0", False)]
)
def test_both_clients_say_to_upgrade_a_daemon_that_lacks_an_op(release, is_older):
    advice = f"the client is tensord {td.__version__} and the daemon is 0.1.0: upgrade the daemon"
    with daemon_without_ops(release) as address:
        with td.connect(address), pytest.raises(RuntimeError, match="unknown op") as refusal:
            td.ones(1)
        _, of_cpp = start_cpp_client(1, address).communicate(timeout=60)
    for message in (str(refusal.value), of_cpp):
        assert "unknown op" in message
        assert (advice in message, "upgrade" in message) == (is_older, is_older)


def test_the_pytorch_device_says_to_upgrade_a_daemon_that_would_ignore_its_views():
    with (
        daemon_without_ops("") as address,
        td.connect(address),
        pytest.raises(td.SessionError, match="upgrade the daemon"),
    ):
        torch.ones(1, device="tensord")
