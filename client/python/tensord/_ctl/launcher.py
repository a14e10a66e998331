"""`tensorctl run`: becomes Python, in an environment in which `cuda` means the daemon."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NoReturn

from tensord._ctl.inspection import call
from tensord._ctl.report import Exit, Failure
from tensord._transport import cuda_alias, placement
from tensord._transport.channel import Channel
from tensord._transport.private_daemon import PrivateDaemon

# It declares an entry point that PyTorch calls. So a process pays nothing until it imports PyTorch.
_AUTOLOAD = Path(__file__).resolve().with_name("autoload")


def _python_arguments(args: Namespace) -> list[str]:
    if args.module:  # argparse keeps what follows a `--` for the positional argument.
        return ["-m", *args.module, *args.script]
    words: list[str] = args.script[1:] if args.script[:1] == ["--"] else args.script
    if not words:
        raise Failure(Exit.USAGE, "run needs a script, or -m and a module")
    return words


def _export_credentials(args: Namespace) -> None:
    given = vars(args).get
    try:
        token = Path(args.token_file).read_text() if given("token_file") else given("token")
    except (OSError, ValueError) as error:
        raise Failure(Exit.USAGE, str(error)) from None
    if token is not None:
        os.environ["TENSORD_TOKEN"] = token.strip()
    for name in ("ca", "cert", "key"):
        variable = f"TENSORD_{name.upper()}"
        if path := given(name) or os.environ.get(variable):  # The program may change its folder.
            os.environ[variable] = os.path.abspath(path)


def _list_devices(address: str) -> dict[str, str]:
    with contextlib.closing(Channel.with_defaults(address, None, None, None, None)) as channel:
        return {each.name: each.description for each in call(channel, "ListDevices").devices}


def _announce(addresses: str, is_private: bool) -> None:
    # In another process, as gRPC's threads cannot be stopped, and `exec` would race with them.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as helper:
        listed = placement.addresses_in(addresses)
        for address, devices in zip(listed, helper.map(_list_devices, listed)):
            is_list = len(listed) > 1
            used = (
                cuda_alias.gpus_or_cpu(devices)
                if is_list
                else cuda_alias.visible(devices, is_private)
            )
            line = cuda_alias.announcement(devices, used, None if is_private else address)
            print(line, file=sys.stderr, flush=True)


def run(args: Namespace) -> NoReturn:
    """run a Python program, with cuda meaning the daemon's devices"""
    arguments = _python_arguments(args)
    address = vars(args).get("address") or os.environ.get("TENSORD_ADDRESS")
    if address:
        _export_credentials(args)
        _announce(address, is_private=False)
    else:
        for name in ("TOKEN", "CA", "CERT", "KEY"):  # These are for some other daemon.
            os.environ.pop(f"TENSORD_{name}", None)
        daemon = PrivateDaemon()
        daemon.outlive_exec()
        _announce(address := daemon.address, is_private=True)
        if not cuda_alias.hides_all():  # The daemon has applied it already.
            os.environ.pop(cuda_alias.VISIBLE, None)
    # gRPC cannot prepare for a fork while a session is open, and would say so at each one.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    paths = [os.environ.get("PYTHONPATH"), str(_AUTOLOAD)]
    os.environ.update(
        {cuda_alias.REQUEST: "1"},
        PYTHONPATH=os.pathsep.join(filter(None, paths)),
        TENSORD_ADDRESS=address,
        TORCH_DEVICE_BACKEND_AUTOLOAD="1",
    )
    os.execv(sys.executable, [sys.executable, *arguments])
