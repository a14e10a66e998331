"""DLPack, by way of NumPy, which makes and takes the capsules. The floats that it lacks travel as
unsigned integers, and the capsule's type code is changed in passing."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord._base import types
from tensord._core import transfer
from tensord._core.tensor_base import is_tensor
from tensord._interop import ndarrays

if TYPE_CHECKING:
    from tensord._tensor import Tensor

CPU, CUDA = 1, 2  # Of DLDeviceType.
UINT = 1  # This and the next three are of DLDataTypeCode.
_TYPE_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
_DTYPES = {code: types.DTYPES[name] for name, code in _TYPE_CODES.items()}
# Where dl_tensor.dtype.code is in the struct of each kind of capsule.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: Any) -> ctypes.c_uint8:
    name = _capsule_name(capsule)
    if name not in _CODE_OFFSETS:
        raise BufferError("from_dlpack: this is not a DLPack capsule, or it has been used")
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


def device_of(self: Tensor) -> tuple[int, int]:
    return (CUDA, self.device.index or 0) if self.is_cuda else (CPU, 0)


def export(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule of what `numpy()` gives. A GPU tensor needs `dl_device` to ask for the CPU."""
    if self.requires_grad:
        raise BufferError("the tensor requires grad; use tensor.detach()")
    if tuple(dl_device or device_of(self)) != (CPU, 0):
        raise BufferError("only the CPU's memory can be exported; use tensor.cpu()")
    # PyTorch ends the process on a negative stride.
    shares = ndarrays.can_alias(self) and not copy and min(self.stride(), default=0) >= 0
    if copy is False and not shares:
        raise BufferError("the elements are in the daemon, and cannot be had without a copy")
    source = self if self.dtype._in_numpy else self.view(types.bits_dtype(self.dtype))
    array = source.numpy() if shares else transfer.download(source)
    versioned = (
        max_version is not None
        and max_version >= (1, 0)
        and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    )
    # The older kind of capsule cannot say that it is read-only.
    if not shares and (copy or not versioned):
        if array.flags.owndata:
            array.flags.writeable = True
        else:
            array = array.copy()
    capsule = array.__dlpack__(max_version=max_version) if versioned else array.__dlpack__()
    if not self.dtype._in_numpy:
        _type_code(capsule).value = _TYPE_CODES[self.dtype._name]
    return capsule


class _Capsule:
    """Offers a capsule to NumPy."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0


def from_dlpack(
    ext_tensor: Any, *, device: types.Device | None = None, copy: bool | None = None
) -> Tensor:
    """Copies another library's array to the daemon's CPU, or to `device`."""
    if is_tensor(ext_tensor):
        return ext_tensor.detach().to(device, copy=bool(copy))
    if copy is False:
        raise BufferError("from_dlpack: the elements cannot reach the daemon without a copy")
    capsule = ext_tensor
    if isinstance(ext_tensor, np.ndarray):
        return transfer.tensor(ext_tensor, device=device or "cpu")
    if hasattr(ext_tensor, "__dlpack__"):
        on_host = ext_tensor.__dlpack_device__()[0] == CPU
        capsule = ext_tensor.__dlpack__() if on_host else ext_tensor.__dlpack__(dl_device=(CPU, 0))
    elif type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"from_dlpack: a {type(capsule).__name__} has no __dlpack__")
    code = _type_code(capsule)
    if dtype := _DTYPES.get(code.value):
        code.value = UINT
    result = transfer.tensor(np.from_dlpack(_Capsule(capsule)), device=device or "cpu")
    return result.view(dtype) if dtype else result
