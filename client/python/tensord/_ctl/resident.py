"""The commands on resident tensors."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensord as td
from tensord import _resident
from tensord._ctl import checkpoints
from tensord._ctl.inspection import call
from tensord._ctl.report import Exit, Failure, Report, size, table
from tensord._interop.files import load_with_metadata
from tensord._transport import sessions
from tensord._transport.channel import Channel


@contextlib.contextmanager
def session_on(channel: Channel) -> Iterator[None]:
    call(channel, "ListDevices")  # Its failure tells a refusal from an absent daemon.
    with td.Session(channel) as session, session.use():
        yield


def _entries() -> dict[str, dict[str, Any]]:
    listed = _resident.catalog(all_users=True)
    return {name: {"name": name, **each._asdict()} for name, each in listed.items()}


def ls(channel: Channel, args: Namespace) -> Iterator[Report]:
    """list the resident tensors that you can use, or as an administrator all"""
    with session_on(channel):
        entries = list(_entries().values())
    rows = [
        (
            each["name"],
            each["owner"] or "-",
            "public" if each["public"] else "private",
            each["tensors"],
            f"damaged: {each['problem']}" if each["problem"] else size(each["nbytes"]),
        )
        for each in entries
    ]
    yield Report(entries, table(["NAME OWNER ACCESS TENSORS SIZE".split(), *rows]))


def put(channel: Channel, args: Namespace) -> Iterator[Report]:
    """publish a file's tensors, or a model's weights and configuration, under a name"""
    with session_on(channel):
        checkpoint = checkpoints.locate(args.file)
        first_gpu = list(sessions.current().devices)[1:2] if checkpoint.is_model else []
        device = args.device or next(iter(first_gpu), "cpu")
        value, metadata = load_with_metadata(checkpoint.weights, device)
        metadata.update(checkpoint.configurations)
        td.publish(args.name, value, public=args.public, metadata=metadata)
        yield Report(_entries().get(args.name), [])


def get(channel: Channel, args: Namespace) -> Iterator[Report]:
    """write what is published under a name to a file"""
    with session_on(channel):
        value, metadata = _resident.find(args.name)
        if args.file.endswith(".npy"):
            if isinstance(value, dict):
                raise Failure(Exit.FAILED, "that is a dict; write it to .safetensors or .npz")
        elif not isinstance(value, dict):
            value = {"tensor": value}
        td.save(value, args.file, metadata=metadata if args.file.endswith(".safetensors") else None)
    yield Report({"name": args.name, "file": args.file, "bytes": os.path.getsize(args.file)}, [])


def rm(channel: Channel, args: Namespace) -> Iterator[Report]:
    """remove a name of yours, or as an administrator anyone's"""
    with session_on(channel):
        td.unpublish(args.name)
    yield Report({"removed": args.name}, [])
