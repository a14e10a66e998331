"""Builds and loads the C++ core. Without it `core` is None, and Python does the same work."""

from __future__ import annotations

import importlib.util
import logging
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import filelock
import torch

from tensord._base import native_core

_log = logging.getLogger("tensord")
_TORCH = Path(torch.__file__).parent


def _build(target: native_core.NativeCore, compiler: list[str]) -> None:
    _log.warning("tensord: building the core of the PyTorch device; this takes a minute, once")
    # One translation unit, as PyTorch's headers take most of the time.
    source = "".join(
        f'#include "{each.name}"\n' for each in sorted(native_core.SOURCES.glob("*.cc"))
    )
    partial = target.library.with_suffix(".partial")
    headers = (_TORCH / "include", sysconfig.get_path("include"), Path(sys.prefix, "include"))
    command = [
        *compiler,
        *("-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *("-iquote", str(native_core.SOURCES), *(f"-isystem{folder}" for folder in headers)),
        *("-x", "c++", "-", "-o", str(partial), f"-L{_TORCH / 'lib'}", "-lc10", "-ltorch_cpu"),
        *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()),
    ]
    result = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
    if result.returncode == 0:
        partial.replace(target.library)
    else:
        target.log.write_bytes(result.stdout + result.stderr)


def _load(target: native_core.NativeCore) -> Any:
    if not (target.obstacle() or target.library.exists()):
        target.folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.folder / "lock"):  # Another process may be building it.
            if not (target.obstacle() or target.library.exists()):
                _build(target, native_core.compiler() or [])
    if obstacle := target.obstacle():
        raise ImportError(obstacle)
    spec = importlib.util.spec_from_file_location("tensord_core", target.library)
    assert spec is not None and spec.loader is not None
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:  # Such as when the compiler is newer than the C++ library.
        target.log.write_text(f"{error}\n")
        target.library.unlink(missing_ok=True)
        raise
    return module


def _choose() -> Any:
    if native_core.NativeCore.is_declined():
        return None
    try:
        return _load(native_core.NativeCore(_TORCH))
    except (ImportError, OSError) as error:
        _log.warning(
            "tensord: the PyTorch device is pure Python, so %s: %s", native_core.COST, error
        )
        return None


core: Any = _choose()
