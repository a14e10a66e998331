"""The files of the daemon. The command `tensord` runs it, and the client finds it here."""

import os
import sys

_PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "tensord")


def _main() -> None:
    os.execv(_PROGRAM, ["tensord", *sys.argv[1:]])
