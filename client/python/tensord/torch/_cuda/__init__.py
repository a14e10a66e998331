"""Makes `cuda` mean the daemon's devices.

PyTorch's C++ cannot be taught another meaning of `cuda`. So the name is translated where a program
meets PyTorch: on the way in by each function that takes a device, and on the way out by each that
reports one. PyTorch's own Python code, and ours, go on seeing the device `tensord`.
"""

from __future__ import annotations

import functools
import os
import sys

from tensord._transport import cuda_alias
from tensord.torch import _device
from tensord.torch._cuda import patches


@functools.cache
def _apply_once() -> None:
    _device.obey_visible_devices()
    patches.apply()


def alias_cuda() -> None:
    """Makes `cuda` mean the daemon's devices for the rest of this process, as `tensorctl run` does.

    It connects, and says where the work will run. Call it before you import libraries that look
    for a GPU.
    """
    session = _device.session()
    _apply_once()
    address = None if session.private_daemon else session.address
    print(cuda_alias.announcement(session.devices, _device.names(), address), file=sys.stderr)


def register() -> None:
    if os.environ.get(cuda_alias.REQUEST):
        _apply_once()
