"""Lets pip build the wheel from a checkout, as `tools/dev package` does."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # With this, pip hides packages from every Python that the build starts.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, str(ROOT / "tools" / "dev"), "package", "wheel", "--output"]
    subprocess.run([*command, wheel_directory], env=environment, check=True)
    return max(Path(wheel_directory).glob("pith-*.whl"), key=os.path.getmtime).name
