"""Keeps a program away from code that needs the address of a tensor on a GPU of this machine."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from tensord.torch._cuda.names import Function, program_asks

# Libraries look for these, and take their plain PyTorch paths if they find none.
PACKAGES = frozenset(
    """apex bitsandbytes causal_conv1d deepspeed fla flash_attn flash_attn_3 flash_attn_interface
    flashinfer liger_kernel mamba_ssm sageattention transformer_engine xformers""".split()
)
_WHY = "needs a GPU in this process, and here cuda is a device of the tensord daemon"


def refused(what: str, advice: str) -> Callable[[Any], Function]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"{what} {_WHY}; {advice}")

    return lambda original: refuse


def _is_installed_package(spec: Any) -> bool:
    """A program may have a module of its own that is called `apex`."""
    return spec is not None and "-packages" in (spec.origin or "")


def find_spec(original: Function) -> Function:
    """Triton may still be imported, as PyTorch and many programs do so without using it."""

    @functools.wraps(original)
    def find(name: str, package: str | None = None) -> Any:
        if name == "triton" and program_asks():
            return None
        try:
            return original(name, package)
        except _Hidden:
            return None

    return find


class _Hidden(ModuleNotFoundError):
    pass


def path_finder(original: Function) -> Any:
    def find(name: str, path: Any = None, target: Any = None) -> Any:
        spec = original(name, path, target)
        if name in PACKAGES and _is_installed_package(spec):
            raise _Hidden(f"{name} {_WHY}, so it cannot be imported", name=name)
        return spec

    return staticmethod(find)
