"""Where the PyTorch device's C++ core is built, and whether it can be. This imports no PyTorch."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shlex
import shutil
import sysconfig
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "torch" / "csrc"
COST = "each op costs about 20 times as much, and generators and pinned memory are missing"


def torch_folder() -> Path | None:
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).parent if spec and spec.origin else None


def compiler() -> list[str] | None:
    """The command in $CXX, or else the first of the usual ones that is installed."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for name, *flags in [chosen] if chosen else (["c++"], ["g++"], ["clang++"]):
        if path := shutil.which(name):
            return [path, *flags]
    return None


class NativeCore:
    """The library for these sources, this Python and the PyTorch in `torch`."""

    def __init__(self, torch: Path) -> None:
        digest = hashlib.sha256(sysconfig.get_config_var("EXT_SUFFIX").encode())
        for file in (torch / "version.py", *sorted(SOURCES.iterdir())):
            digest.update(file.read_bytes())
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        cache = Path(os.environ.get("TENSORD_CACHE") or Path(caches, "tensord"))
        self.folder = cache / "torch-core" / digest.hexdigest()[:16]
        self.library = self.folder / "tensord_core.so"
        # What a compiler said when it failed. That one is not tried again.
        self.log = self.folder / f"{hashlib.sha256(repr(compiler()).encode()).hexdigest()[:8]}.log"

    @staticmethod
    def is_declined() -> bool:
        return os.environ.get("TENSORD_TORCH_CORE") == "python"

    def obstacle(self) -> str | None:
        """Why the pure-Python path serves in its place, if that is so."""
        if self.is_declined():
            return "$TENSORD_TORCH_CORE asks for it"
        if os.path.exists(self.library):
            return None
        if compiler() is None:
            return "no C++ compiler was found; install g++ 10 or later, or set $CXX"
        if os.path.exists(self.log):
            return f"the C++ core failed to build; see {self.log}, and delete it to try again"
        return None
