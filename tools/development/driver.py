"""Drives the `pith` command that this checkout built."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from development.data_sets import Values, read_value
from development.environment import ROOT

PITH = ROOT / "build" / "bin" / "pith"
FAILED, USAGE, INVALID, UNSUPPORTED, SYSTEM = 1, 2, 3, 4, 5
# This only makes an endless loop end as a failure.
TIMEOUT_SECONDS = 300


class PithError(Exception):
    def __init__(self, command: str, status: int, message: str) -> None:
        super().__init__(f"{command} ended with status {status}: {message}")
        self.status = status
        self.message = message


def call(*arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command, whatever comes of it. Options are those of `subprocess.run`."""
    return subprocess.run(
        [PITH, *arguments],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
        **options,
    )


def report(command: str, *arguments: str | Path) -> Any:
    """Returns a command's JSON report, or raises a PithError."""
    try:
        result = call(command, "--json", *arguments)
    except subprocess.TimeoutExpired:
        raise PithError(command, -1, f"still running after {TIMEOUT_SECONDS} s") from None
    if result.returncode != 0:
        raise PithError(command, result.returncode, result.stderr.strip())
    return json.loads(result.stdout)


def convert(source: Path, output: Path, *flags: str) -> Any:
    return report("convert", source, "-o", output, *flags)


def run(model: Path, inputs: Path, *flags: str) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        written = report("run", model, "--inputs", inputs, "-o", folder, "--format=pb", *flags)
        return {
            output["name"]: read_value(Path(output["file"]), output["container"])
            for output in written["outputs"]
        }
