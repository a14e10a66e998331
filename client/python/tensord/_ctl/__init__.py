"""tensorctl: runs programs on a daemon, looks at it, and manages its residents and sessions."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import grpc

import tensord
from tensord._ctl import doctor, inspection, launcher, resident
from tensord._ctl.report import Exit, Failure, Report, show
from tensord._transport.channel import Channel

EPILOG = """exit status: 0 done, 1 failed or unhealthy, 2 bad usage, 3 cannot connect,
4 not allowed, 5 no such name, session or file"""


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    """They may come before the command or after it, so neither parser may give them a default."""
    for flag, metavar, meaning in [
        ("--address", "ADDRESS", "HOST:PORT or unix:PATH ($TENSORD_ADDRESS, or 127.0.0.1:7460)"),
        ("--token", "TOKEN", "a bearer token ($TENSORD_TOKEN); `ps` shows this flag to others"),
        ("--token-file", "FILE", "a file that holds only that token"),
        ("--ca", "FILE", "the authority of the daemon's certificate; turns TLS on ($TENSORD_CA)"),
        ("--cert", "FILE", "this client's certificate ($TENSORD_CERT)"),
        ("--key", "FILE", "its key ($TENSORD_KEY)"),
    ]:
        parser.add_argument(flag, metavar=metavar, help=meaning, default=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print JSON", default=argparse.SUPPRESS)


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ValueError(text)
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tensorctl", description=__doc__, epilog=EPILOG)
    parser.add_argument("--version", action="version", version=f"%(prog)s {tensord.__version__}")
    _add_common_options(parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: object) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=run.__doc__, description=run.__doc__, epilog=EPILOG)
        added.set_defaults(run=run)
        _add_common_options(added)
        return added

    run = command("run", launcher.run)
    run.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGS]"
    run.epilog = "With no address it starts a private daemon. The exit status is the program's."
    run.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module, as for python")
    run.add_argument("script", nargs=argparse.REMAINDER, help="a script, and its arguments")
    command("status", inspection.status)
    top = command("top", inspection.top)
    top.add_argument("-n", "--count", type=int, help="how many samples (1, unless on a terminal)")
    top.add_argument("--interval", type=_positive, default=1, help="seconds between samples (1)")
    command("kill", inspection.kill).add_argument("session", help="a label from `top`")
    command("ls", resident.ls)
    put, get = command("put", resident.put), command("get", resident.get)
    for each in (put, get):
        each.add_argument("name")
    put.add_argument(
        "file",
        metavar="source",
        help="a file as for get, a model's folder or index, or hf:ORG/MODEL",
    )
    get.add_argument("file", help=".safetensors, .npz or .npy")
    put.add_argument(
        "--device", help="where the tensors will lie (cpu; for a model, the first GPU)"
    )
    put.add_argument("--public", action="store_true", help="let other users look them up")
    command("rm", resident.rm).add_argument("name")
    command("doctor", doctor.doctor)
    return parser


def _channel_for(args: argparse.Namespace) -> Channel:
    given = vars(args).get
    address = given("address") or os.environ.get("TENSORD_ADDRESS") or "127.0.0.1:7460"
    try:
        token = Path(args.token_file).read_text() if given("token_file") else given("token")
        return Channel.with_defaults(address, token, given("ca"), given("cert"), given("key"))
    except (OSError, ValueError) as error:
        raise Failure(Exit.USAGE, str(error)) from None


def _as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, KeyError):
        return Failure(Exit.ABSENT, error.args[0])
    codes: dict[type, Exit] = {
        tensord.SessionError: Exit.UNREACHABLE,
        PermissionError: Exit.DENIED,
        FileNotFoundError: Exit.ABSENT,
    }
    return Failure(codes.get(type(error), Exit.FAILED), str(error))


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    as_json, report = "json" in args, Report(None, [])
    try:
        if args.run is launcher.run:
            launcher.run(args)
        with contextlib.closing(_channel_for(args)) as channel:
            for report in args.run(channel, args):
                show(report, as_json)
    except (KeyboardInterrupt, BrokenPipeError):
        return Exit.DONE if args.run is inspection.top else Exit.FAILED
    except (
        Failure,
        grpc.RpcError,
        KeyError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        failure = _as_failure(error)
        print(f"tensorctl: {failure}", file=sys.stderr)
        report = Report({"error": str(failure)}, [], failure.code)
        show(report, as_json)
    return report.code
