"""What a long task says where standard error is no terminal."""

import json
import os
import re
import subprocess
from pathlib import Path

from development.driver import PITH, call, convert


def test_a_quick_run_says_nothing(affine_onnx: Path) -> None:
    assert call("convert", affine_onnx, "-o", "m.pith").stderr == ""


def test_a_long_run_gets_lines_that_leave_the_report_alone(affine_onnx: Path) -> None:
    """The interpreter that would run the file waits until a line has come."""
    convert(affine_onnx, Path("m.tflite"))
    python = Path("python").absolute()
    python.write_text("#!/bin/sh\nfor i in $(seq 600); do [ -e go ] || sleep 0.1; done; exit 1\n")
    python.chmod(0o755)
    with subprocess.Popen(
        [PITH, "verify", affine_onnx, "m.tflite", "--json"],
        env={**os.environ, "PITH_PYTHON": str(python)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr
        line = process.stderr.readline()
        Path("go").touch()
        output = process.communicate()[0]
    assert re.fullmatch(r"pith: \d+ s: [ -~]+\n", line)
    assert "error" in json.loads(output)
