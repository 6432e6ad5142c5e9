"""Builds, tests and shows Pith, installing what that needs."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from development import environment, lint
from development.environment import ROOT


def run(*command: str) -> None:
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def build(*targets: str) -> None:
    """Builds build/bin/pith and the tests, or only the given CMake targets."""
    if not (ROOT / "build" / "build.ninja").exists():
        run("cmake", "--preset", "default")
    jobs = str(os.cpu_count())
    run("cmake", "--build", "--preset", "default", "-j", jobs, "--target", *(targets or ["all"]))


def test() -> None:
    """Builds, lints and runs every test."""
    build()
    lint.check()
    run("ctest", "--preset", "default")
    run("python", "-m", "pytest")


def execute(*command: str) -> None:
    """Runs any command inside the environment."""
    os.execvp(command[0], command)


COMMANDS = {
    "build": build,
    "test": test,
    "lint": lint.check,
    "format": lint.reformat,
    "exec": execute,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {name:8}{action.__doc__}" for name, action in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    environment.activate()
    COMMANDS[options.command](*options.arguments)
