"""The `pith` command."""

import os
import sys

from pith._native import COMMAND, environment


def main() -> None:
    os.execve(COMMAND, ["pith", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
