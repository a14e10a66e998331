"""What `cuda` stands for under `tensorctl run`, for those who must know it without PyTorch."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Mapping

from tensord._base.text import printable

REQUEST = "TENSORD_ALIAS_CUDA"  # With this variable, importing the device aliases `cuda`.
VISIBLE = "CUDA_VISIBLE_DEVICES"


def load_device() -> None:
    """PyTorch calls this at the end of its import, which the device's own may have caused."""
    importlib.import_module("tensord.torch")


def hides_all() -> bool:
    return os.environ.get(VISIBLE, "0").strip() in ("", "-1")


def gpus_or_cpu(devices: Iterable[str]) -> list[str]:
    """A daemon lists its CPU first."""
    return list(devices)[1:] or ["cpu"]


def visible(devices: Mapping[str, str], is_private: bool) -> list[str]:
    """The daemon's GPUs that the program may use, or its CPU if it has none.

    A private daemon has inherited CUDA_VISIBLE_DEVICES, and so has no other GPUs.
    """
    gpus = list(devices)[1:]
    if is_private or not gpus or VISIBLE not in os.environ or hides_all():
        return gpus_or_cpu(devices)
    chosen = [f"cuda:{number.strip()}" for number in os.environ[VISIBLE].split(",")]
    if not set(chosen) <= set(gpus):
        raise RuntimeError(
            f"{VISIBLE} is {os.environ[VISIBLE]!r}, and the daemon's GPUs are numbered from 0 to "
            f"{len(gpus) - 1}"
        )
    return chosen


def announcement(devices: Mapping[str, str], used: list[str], address: str | None) -> str:
    """One line on where the work runs. A private daemon has no address worth showing."""
    daemon = f"the daemon at {address}" if address else "a private daemon on this machine"
    if hides_all():
        return f"tensord: {VISIBLE} hides all GPUs, so the program will find no cuda"
    if used == ["cpu"]:
        reason = ", which has no GPU" if len(devices) == 1 else ""
        return printable(f"tensord: cuda is the CPU of {daemon}{reason}")
    kinds = "; ".join(dict.fromkeys(devices[name] for name in used))
    return printable(f"tensord: cuda is {', '.join(used)} ({kinds}) of {daemon}")
