"""Has ./dev build the daemon, and adds that to the wheel."""

import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# From the daemon's folder.
NVIDIA_WHEELS = [f"../../nvidia/{name}/lib" for name in ("cu13", "cudnn", "nccl")]


class BuildHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise SystemExit("the daemon needs x86-64 Linux; the client alone runs anywhere")
        self._stage = tempfile.TemporaryDirectory()
        dev = Path(self.root).parent / "dev"
        subprocess.run([dev, "stage", "daemon", self._stage.name, *NVIDIA_WHEELS], check=True)
        build_data["force_include"][self._stage.name] = "tensord_server"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._stage.cleanup()
