"""Runs a module in the peers' environment, with the wheel of this checkout installed for it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.entrants import install_peers
from development import packages

with tempfile.TemporaryDirectory() as scratch:
    stage = Path(scratch, "stage")
    packages.make_wheel(stage, Path(scratch))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(stage)]
    subprocess.run([*install, *Path(scratch).glob("*.whl")], check=True)
    variables = {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{stage}"}
    sys.exit(subprocess.call([install_peers(), "-m", *sys.argv[1:]], env=os.environ | variables))
