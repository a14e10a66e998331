"""safetensors knows a fixed list of devices, and may write to a GPU's memory by its address."""

from __future__ import annotations

from typing import Any

from tensord.torch._device import is_meant_by
from tensord.torch._patching import stand_in


class _Slice:
    def __init__(self, part: Any, device: Any) -> None:
        self._part, self._device = part, device

    def __getitem__(self, key: Any) -> Any:
        return self._part[key].to(self._device)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)


class _File:
    """A file that is open for the CPU, and whose tensors go on to the device."""

    def __init__(self, file: Any, device: Any) -> None:
        self._file, self._device = file, device

    def __enter__(self) -> _File:
        self._file.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.__exit__(*exception)

    def get_tensor(self, name: str) -> Any:
        return self._file.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._file.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self._file.get_slice(name), self._device)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def safe_open(original: Any) -> Any:
    def open_file(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
        if framework in ("pt", "torch", "pytorch") and device is not None and is_meant_by(device):
            return _File(original(filename, framework, "cpu", **options), device)
        return original(filename, framework, device, **options)

    return stand_in(original, open_file)
