"""Exports tiny random language models with onnxruntime-genai and optimum, and checks each.

Those that FOLDER/NAME/model.onnx holds already are not exported again. Each is compared with ONNX
Runtime over a prompt and some steps, and goes through `pith verify` as it is, with state, and
with only tokens.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.zoo import FROM_CONDA, exporters_python
from development import driver
from development.comparison import Mismatch
from development.environment import ROOT, install, virtual_environment
from development.exports.catalog import EXPORTS
from development.exports.decoding import Decoder

TOLERANCE = 1e-4
FOR_GENAI = [
    "onnxruntime-genai==0.18.0", "onnx==1.24.0", "onnx-ir==1.2.0", "onnxruntime==1.32.0",
    "transformers==5.8.1",
]  # fmt: skip


def genai_python() -> Path:
    """The builder needs a later transformers than optimum allows."""
    base = install(*FROM_CONDA) / "bin" / "python"
    return virtual_environment("genai", base, *FOR_GENAI, shared=True)


def export_missing(folder: Path, names: list[str]) -> None:
    missing = [name for name in names if not (folder / name / "model.onnx").exists()]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "tools"), "HF_HUB_OFFLINE": "1"}
    for exporter, python in (("genai", genai_python), ("optimum", exporters_python)):
        if own := [name for name in missing if EXPORTS[name].exporter == exporter]:
            module = f"development.exports.by_{exporter}"
            subprocess.run([python(), "-m", module, folder, *own], env=variables, check=True)


def check(source: Path, converted: Path) -> float:
    """Returns the logits' error."""
    if not source.exists():
        raise Mismatch(f"it was not exported; see {source.with_name('export.log')}")
    driver.convert(source, converted, "--math", "exact")
    error = Decoder(source).error(converted)
    if error > TOLERANCE:
        raise Mismatch(f"its logits are off by {error:.1e} of the largest")
    for flags in ([], ["--state", "auto"], ["--state", "auto", "--tokens-only", "--last-position"]):
        driver.convert(source, converted, *flags)
        driver.report("verify", source, converted)
    return error


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev check-exports", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(EXPORTS)}")
    options = parser.parse_args()
    names = options.names or list(EXPORTS)
    if unknown := [name for name in names if name not in EXPORTS]:
        parser.error(f"there is no export named {unknown[0]}")
    export_missing(options.folder, names)

    right = 0
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                error = check(options.folder / name / "model.onnx", Path(scratch, "model.pith"))
            except (driver.PithError, Mismatch) as failure:
                print(f"{name:28}FAILED: {failure}", flush=True)
                continue
        print(f"{name:28}{error:.1e}", flush=True)
        right += 1
    print(f"{right} of {len(names)} are right")
    sys.exit(right != len(names))


main()
