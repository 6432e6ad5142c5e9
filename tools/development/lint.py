"""Formats and lints the C, C++ and Python in the checkout."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from development import tidy
from development.environment import ROOT

NATIVE = (".c", ".cpp", ".h", ".hpp")


def sources(paths: tuple[str, ...], suffixes: tuple[str, ...]) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return [name for name in names if name.endswith(suffixes) and Path(ROOT, name).exists()]


def succeeds(command: list[str], files: list[str]) -> bool:
    return not files or subprocess.call([*command, *files], cwd=ROOT) == 0


def reformat(*paths: str) -> None:
    """Formats the given files and folders, or all."""
    succeeds(["clang-format", "-i"], sources(paths, NATIVE))
    succeeds(["ruff", "format", "-q"], sources(paths, (".py",)))


def check(*paths: str) -> None:
    """Lints the given files and folders, or all. Needs a build."""
    python = sources(paths, (".py",))
    results = [
        succeeds(["clang-format", "--dry-run", "--Werror"], sources(paths, NATIVE)),
        succeeds(["ruff", "format", "--check"], python),
        succeeds(["ruff", "check"], python),
        succeeds(["mypy"], [name for name in python if not name.startswith("tests/")]),
        tidy.passes(sources(paths, (".c", ".cpp"))),
    ]
    if not all(results):
        sys.exit("Lint failed.")
