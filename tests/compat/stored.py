"""What a release's data folder holds. To write one, run this with that release's daemon on PATH:

PYTHONPATH=tests ./dev python -m compat.stored tests/compat/RELEASE/data
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from support.credentials import ANN, BOB
from support.daemon_process import DaemonProcess

import tensord as td

DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
complex64 complex128""".split()
COUNTS = np.arange(6).reshape(2, 3)


def array_of(dtype):
    """NumPy has no bfloat16, and float32 holds its values."""
    values = COUNTS * (1 - 2j) if "complex" in dtype else COUNTS
    return values.astype(dtype.replace("bfloat16", "float32"))


# Each name's owner, whether it is public, and its tensors, each as a dtype and an array.
RESIDENTS = {
    "every dtype": ("ann", False, {dtype: (dtype, array_of(dtype)) for dtype in DTYPES}),
    "lone": ("ann", True, ("float32", np.float32([0.5, -1]))),
    'naïve/../"name"': (
        "bob",
        True,
        {
            "scalar": ("float64", np.array(2.5)),
            "empty": ("int32", np.zeros((0, 3), np.int32)),
            "naïve/../key": ("int64", COUNTS.T),
        },
    ),
}
TOKENS = {"ann": ANN, "bob": BOB}


def daemon_on(folder, scratch):
    tokens = Path(scratch) / "tokens"
    tokens.write_text("".join(f"{user} {token}\n" for user, token in TOKENS.items()))
    return DaemonProcess(f"--data_dir={folder}", f"--tokens={tokens}")


def _tensors(value):
    if isinstance(value, dict):
        return {key: _tensors(each) for key, each in value.items()}
    return td.tensor(value[1], dtype=getattr(td, value[0]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, daemon_on(sys.argv[1], scratch) as daemon:
        for name, (owner, public, value) in RESIDENTS.items():
            with td.connect(daemon.address, token=TOKENS[owner]):
                td.publish(name, _tensors(value), public=public)
