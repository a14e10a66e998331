"""The commands on resident tensors."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensord as td
from tensord._ctl.inspection import call
from tensord._ctl.report import Exit, Failure, Report, size, table
from tensord._transport.channel import Channel


@contextlib.contextmanager
def session_on(channel: Channel) -> Iterator[None]:
    call(channel, "ListDevices")  # Its failure tells a refusal from an absent daemon.
    with td.Session(channel) as session, session.use():
        yield


def _entries() -> dict[str, dict[str, Any]]:
    return {name: {"name": name, **each._asdict()} for name, each in td.published().items()}


def ls(channel: Channel, args: Namespace) -> Iterator[Report]:
    """list the resident tensors that you can use"""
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
    """publish the tensors of a file under a name"""
    with session_on(channel):
        td.publish(args.name, td.load(args.file, args.device), public=args.public)
        yield Report(_entries().get(args.name), [])


def get(channel: Channel, args: Namespace) -> Iterator[Report]:
    """write what is published under a name to a file"""
    with session_on(channel):
        value = td.lookup(args.name)
        if args.file.endswith(".npy"):
            if isinstance(value, dict):
                raise Failure(Exit.FAILED, "that is a dict; write it to .safetensors or .npz")
        elif not isinstance(value, dict):
            value = {"tensor": value}
        td.save(value, args.file)
    yield Report({"name": args.name, "file": args.file, "bytes": os.path.getsize(args.file)}, [])


def rm(channel: Channel, args: Namespace) -> Iterator[Report]:
    """remove a name of yours"""
    with session_on(channel):
        td.unpublish(args.name)
    yield Report({"removed": args.name}, [])
