"""Speaks the protocol directly, with none of the client's checks."""

import queue

import grpc

from tensord._transport import wire


def message(name, **fields):
    return wire.message_class(name)(**fields)


def call(op, *args, **fields):
    return {"call": {"op": op, "args": list(args), **fields}}


def integers(*values):
    return {"integers": {"values": values}}


class RawClient:
    def __init__(self, address):
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])

    def unary(self, method, timeout=30, **fields):
        request = message(f"{method}Request", **fields).SerializeToString()
        reply = self.channel.unary_unary(wire.SERVICE + method)(request, timeout=timeout)
        return wire.message_class(f"{method}Response").FromString(reply)

    def upload(self, *requests):
        encoded = [message("UploadRequest", **fields).SerializeToString() for fields in requests]
        self.channel.stream_unary(wire.SERVICE + "Upload")(iter(encoded), timeout=30)

    def stream(self):
        return RawStream(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()


class RawStream:
    def __init__(self, channel):
        self.requests = queue.SimpleQueue()
        self.responses = channel.stream_stream(
            wire.SERVICE + "Session", response_deserializer=wire.SessionResponse.FromString
        )(iter(self.requests.get, None))
        self.sequence = 0

    def send(self, **request):
        self.requests.put(message("SessionRequest", **request).SerializeToString())

    def exchange(self, **request):
        self.send(**request)
        return next(self.responses)

    def open(self, **fields):
        opening = {"min_version": 1, "max_version": 1, **fields}
        self.session = self.exchange(open=opening).opened.session
        return self

    def run(self, *commands):
        """Returns the replies."""
        self.sequence += 1
        response = self.exchange(batch={"sequence": self.sequence, "commands": commands})
        replies = list(response.acknowledgement.replies)
        while response.acknowledgement.more:
            response = next(self.responses)
            replies += response.acknowledgement.replies
        assert response.acknowledgement.sequence == self.sequence
        return replies
