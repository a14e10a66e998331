"""Lists what programs rely on: Python names, C++ declarations, ops, flags, metrics and commands.

A line has a kind and a name, and then the parameters. One with a default has it after "=". To
record a release, run this in its checkout, and keep the output as `RELEASE/surface.txt`:

    PYTHONPATH=tests ./dev python -m compat.surface
"""

import argparse
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import types
from pathlib import Path

from support.daemon_process import DaemonProcess

import tensord
from compat import cpp_surface
from tensord import _ctl


def _python_parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    tokens = []
    for i, p in enumerate(parameters):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            tokens.append("*=" if p.kind == p.VAR_POSITIONAL else "**=")
            continue
        is_plain = isinstance(p.default, (bool, int, float, str, tuple, type(None)))
        default = "" if p.default is p.empty else f"={p.default!r}" if is_plain else "=..."
        name = {p.KEYWORD_ONLY: p.name, p.POSITIONAL_ONLY: i}.get(p.kind, f"{i}:{p.name}")
        tokens.append(f"{name}{default}".replace(" ", ""))
    return tokens


def public_modules():
    names = [found.name for found in pkgutil.walk_packages(tensord.__path__, "tensord.")]
    return [tensord, *(importlib.import_module(name) for name in names if "._" not in name)]


def public_objects():
    """Yields each name that a public module exports, with its value."""
    for module in public_modules():
        for name in getattr(module, "__all__", ()):
            yield f"{module.__name__}.{name}", getattr(module, name)


def _members(cls):
    """Those that a class and its bases in the package define, and that a user may name."""
    internal = {"__del__", "__init__", "__new__", "__init_subclass__", "__getnewargs__"}
    for base in cls.__mro__:
        if base.__module__.startswith("tensord"):
            for name, member in vars(base).items():
                is_special = name.startswith("__") and callable(member) and name not in internal
                if not name.startswith("_") or (is_special and "annotate" not in name):
                    yield name


def _python():
    classes = {}
    device_module = sys.modules[importlib.import_module("tensord.torch") and "torch.tensord"]
    of_device = [(f"torch.tensord.{k}", v) for k, v in vars(device_module).items() if k[0] != "_"]
    for name, value in (*public_objects(), *of_device):
        is_function = callable(value) and not isinstance(value, types.ModuleType)
        yield f"python {name}", _python_parameters(value) if is_function else []
        if inspect.isclass(value):
            classes[name] = value
    for name, cls in classes.items():
        for member in set(_members(cls)):
            value = getattr(cls, member)
            yield f"python {name}.{member}", _python_parameters(value) if callable(value) else []


def _daemon():
    usage = subprocess.run(["tensord", "--help"], capture_output=True, text=True).stdout
    yield from ((f"flag --{flag}", []) for flag in re.findall(r"^ +--(\w+) \(", usage, re.M))
    with DaemonProcess("--metrics=127.0.0.1:0") as daemon:
        yield from ((f"metric tensord_{name}", []) for name in daemon.metrics())
        channel = _ctl._channel_for(argparse.Namespace(address=daemon.address))
        for op in channel.call("ListOps", 30).ops:
            yield (
                f"op {op.name}",
                [
                    f"{i}:{p.name}" + f"={p.default_value}" * bool(p.default_value)
                    for i, p in enumerate(op.parameters)
                ],
            )


def _tensorctl():
    (commands,) = _ctl._parser()._subparsers._group_actions
    for name, parser in commands.choices.items():
        options = [f"{flag}=" for action in parser._actions for flag in action.option_strings]
        positional = [action for action in parser._actions if not action.option_strings]
        yield (
            f"tensorctl {name}",
            [f"{i}:{a.dest}" + "=" * (not a.required) for i, a in enumerate(positional)] + options,
        )


def listing():
    headers = Path(tensord.__file__).parents[2] / "cpp/tensord"
    entries = *_python(), *cpp_surface.entries(headers), *_daemon(), *_tensorctl()
    return sorted({" ".join([name, *parameters]) for name, parameters in entries})


def still_holds(released, current):
    """Whether every use of one line's parameters means the same with another's."""

    def given_as(token):
        """A parameter may gain a default, and one that went by keyword may gain a position."""
        spellings = {token, token.partition("=")[0]}
        return spellings | {re.sub(r"^\d+:", "", spelling) for spelling in spellings}

    old, new = set(released.split()[2:]), current.split()[2:]
    kept = set().union(*map(given_as, new))
    return old <= kept and all("=" in token or old & given_as(token) for token in new)


def broken(released, current):
    """The released lines that no current line keeps."""
    by_name = {}
    for line in current:
        by_name.setdefault(tuple(line.split()[:2]), []).append(line)
    return [
        line
        for line in released
        if not any(still_holds(line, each) for each in by_name.get(tuple(line.split()[:2]), ()))
    ]


if __name__ == "__main__":
    print(*listing(), sep="\n")
