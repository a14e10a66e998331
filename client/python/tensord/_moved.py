"""Keeps pickles loadable that name a function or a class by a module that has since moved.

A pickled model that holds `td.relu` records where that function was defined. Add a row here when
a module with public names moves.
"""

import sys

_MOVES = {
    "_autocast": "_core.autocast",
    "_differentiate": "_transforms.derivatives",
    "_dlpack": "_interop.dlpack",
    "_files": "_interop.files",
    "_functions": "_wrappers.functions",
    "_indexing": "_wrappers.indexing",
    "_jit": "_transforms.jit",
    "_numpy": "_interop.ndarrays",
    "_ops": "_generated.ops",
    "_promotion": "_base.promotion",
    "_results": "_generated.results",
    "_shapes": "_wrappers.shapes",
    "_transfer": "_core.transfer",
    "_types": "_base.types",
    "_vmap": "_transforms.vmap",
}


def register() -> None:
    for old, new in _MOVES.items():
        sys.modules[f"tensord.{old}"] = sys.modules[f"tensord.{new}"]
