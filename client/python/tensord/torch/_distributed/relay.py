"""Collectives through the ranks' processes: down from the daemon, over Gloo, and up again."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from tensord.torch._distributed import roll_call
from tensord.torch._distributed.transport import Message

PIECE_BYTES = 16 << 20  # Of one tensor, in the process at a time.

_FAILED = "has failed: "
_TAG = 0x7E451
_SUM, _MIN, _MAX = dist.ReduceOp.SUM, dist.ReduceOp.MIN, dist.ReduceOp.MAX
_OPS = {"sum": _SUM, "mean": _SUM, "product": dist.ReduceOp.PRODUCT, "min": _MIN, "max": _MAX}
_BOOL_OPS = {"sum": _MAX, "product": _MIN, "min": _MIN, "max": _MAX}

T = TypeVar("T")


def _pieces(tensor: Any, rows: int = 1) -> tuple[Any, ...]:
    """Columns of the tensor as a matrix. An empty one has one piece."""
    width = max(1, PIECE_BYTES // (tensor.itemsize * rows))
    return tuple(tensor.view(rows, tensor.numel() // rows).split(width, 1))


def _host_like(piece: Any) -> Any:
    return torch.empty(piece.shape, dtype=piece.dtype, device="cpu")


def _download(piece: Any) -> Any:
    return _host_like(piece).copy_(piece)


def _upload(piece: Any, host: Any) -> None:
    """In the stream of commands, which costs no round trip and keeps it out of the upload cache."""
    piece.copy_(host, non_blocking=True)


def _bytes(host: Any) -> Any:
    """Gloo knows few dtypes."""
    return host.view(torch.uint8)


def _kind(tensor: Any) -> str:
    return f"{tensor.numel()} {str(tensor.dtype).removeprefix('torch.')}"


def _listed(messages: list[Message], peer: int) -> str:
    text = ", ".join(_kind(each.tensor) for each in messages if each.peer == peer) or "nothing"
    if len(text) > 150:
        return f"{text[:130]}... ({hashlib.sha256(text.encode()).hexdigest()[:12]})"
    return text


class Relay:
    """Every piece is preceded by a roll call. The first failure ends the group."""

    def __init__(self, process_group: Any) -> None:
        self._group = process_group
        self._rank, self._size = process_group.rank(), process_group.size()
        self._failure: str | None = None

    def _agreed(self, calls: Mapping[int, tuple[str, str]], fetch: Callable[[], T]) -> T:
        """Fetches this rank's data. `calls` has, for each peer, what to say and what to hear."""
        if self._failure:
            raise dist.DistBackendError(f"the group has ended, as {self._failure}")
        try:
            data = fetch()
        except Exception as error:
            self._failure = f"rank {self._rank} of the group {_FAILED}{error}"
            with contextlib.suppress(dist.DistBackendError):
                roll_call.swap(self._group, dict.fromkeys(calls, f"{_FAILED}{error}"))
            raise
        with self._ending_on_error():
            heard = roll_call.swap(self._group, {peer: said for peer, (said, _) in calls.items()})
            for peer, (said, expected) in calls.items():
                if heard[peer] != expected:
                    ours = "" if heard[peer].startswith(_FAILED) else f", and this one {said}"
                    raise dist.DistBackendError(f"rank {peer} of the group {heard[peer]}{ours}")
        return data

    def _all_agreed(self, call: str, fetch: Callable[[], T]) -> T:
        peers = roll_call.others(self._group)
        return self._agreed(dict.fromkeys(peers, (f"calls {call}", f"calls {call}")), fetch)

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            self._failure = str(error)
            raise

    def _await(self, work: Any) -> None:
        with self._ending_on_error():
            try:
                work.wait()
            except RuntimeError:
                roll_call.gather(self._group, f"{_FAILED}a transfer broke off")  # Who has gone?
                raise

    def _reduced(self, call: str, piece: Any, op: str) -> Any:
        host = self._all_agreed(call, lambda: _download(piece))
        is_bool = host.dtype == torch.bool
        numbers = (
            torch.view_as_real(host) if host.is_complex() else _bytes(host) if is_bool else host
        )
        self._await(self._group.allreduce(numbers, (_BOOL_OPS if is_bool else _OPS)[op]))
        if op == "mean":
            numbers.div_(self._size, rounding_mode=None if numbers.is_floating_point() else "trunc")
        return host

    def all_reduce(self, tensor: Any, op: str) -> None:
        for piece in _pieces(tensor):
            _upload(piece, self._reduced(f"all_reduce ({op}) of {_kind(tensor)}", piece, op))

    def reduce_scatter(self, part: Any, whole: Any, op: str) -> None:
        pieces = _pieces(whole, self._size)
        for piece, target in zip(pieces, part.view(-1).split([p.shape[1] for p in pieces])):
            call = f"reduce_scatter ({op}) of {_kind(whole)}"
            _upload(target, self._reduced(call, piece, op)[self._rank])

    def broadcast(self, tensor: Any, source: int) -> None:
        call = f"broadcast from rank {source} of {_kind(tensor)}"
        fetch = _download if source == self._rank else _host_like
        for piece in _pieces(tensor):
            host = self._all_agreed(call, functools.partial(fetch, piece))
            self._await(self._group.broadcast(_bytes(host), source))
            if source != self._rank:
                _upload(piece, host)

    def all_gather(self, whole: Any, part: Any) -> None:
        pieces = _pieces(whole, self._size)
        for piece, own in zip(pieces, part.view(-1).split([p.shape[1] for p in pieces])):
            host = self._all_agreed(
                f"all_gather of {_kind(part)}", functools.partial(_download, own)
            )
            gathered = _host_like(piece)
            self._await(self._group.allgather([list(_bytes(gathered))], [_bytes(host)]))
            _upload(piece, gathered)

    def exchange(self, sent: list[Message], received: list[Message]) -> None:
        peers = {each.peer for each in (*sent, *received)}
        with_self = ([m.tensor for m in side if m.peer == self._rank] for side in (sent, received))
        for source, target in zip(*with_self, strict=True):
            target.view(-1).copy_(source.view(-1))
        for peer in sorted(peers - {self._rank}):  # In order, so that no ranks wait in a circle.
            self._exchange_with(peer, sent, received)

    def _exchange_with(self, peer: int, sent: list[Message], received: list[Message]) -> None:
        out, back = _listed(sent, peer), _listed(received, peer)
        call = f"sends {out} and expects {back}", f"sends {back} and expects {out}"
        sides = (
            [piece for each in side if each.peer == peer for piece in _pieces(each.tensor)]
            for side in (sent, received)
        )
        for source, target in itertools.zip_longest(*sides):
            fetch = functools.partial(_download, source) if source is not None else lambda: None
            leaving = self._agreed({peer: call}, fetch)
            arriving = None if target is None else _host_like(target)
            with self._ending_on_error(), roll_call.talking_to(peer):
                posts = (self._group.send, leaving), (self._group.recv, arriving)
                for work in [post([_bytes(x)], peer, _TAG) for post, x in posts if x is not None]:
                    work.wait()
            if target is not None:
                _upload(target, arriving)

    def close(self) -> None:
        """Its collectives are done when they return."""
