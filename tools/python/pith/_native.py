"""Where the package keeps the command and the runtime's library."""

import os
import sys

_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "native")
COMMAND = os.path.join(_FOLDER, "bin", "pith")
LIBRARY = os.path.join(_FOLDER, "lib", "libpith.so")


def environment() -> dict[str, str]:
    """Lets the command find LiteRT through this interpreter."""
    return {"PITH_PYTHON": sys.executable, **os.environ}
