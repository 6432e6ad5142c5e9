"""Converts models to .tflite with Pith and with onnx2tf, and runs both files in LiteRT in turn."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmark import processor_seconds
from benchmark.entrants import Figures, Peer
from benchmark.tables import number
from development import driver

ROUNDS, SECONDS, TOLERANCE = 3, 0.4, 5e-2


class PithsFile(Peer):
    """Stands where onnx2tf's would."""

    def prepare(self) -> Figures:
        (self.work / "out").mkdir(exist_ok=True)
        start = processor_seconds()
        driver.convert(self.model / "model.onnx", self.work / "out" / "model_float32.tflite")
        return {"convert_s": processor_seconds() - start} | self.step(self.python, "check")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmark.litert_files", description=__doc__)
    parser.add_argument("python", type=Path, help="one that has onnx2tf")
    parser.add_argument("models", type=Path, nargs="+", help="folders, as for the benchmark")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for conversions to reuse")
    options = parser.parse_args()
    print("| Model | Conversion, s | Run, ms |\n|---|--:|--:|")
    leads = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in map(Path.resolve, options.models):
            folders = [
                (options.keep or Path(scratch)).resolve() / model.name / each
                for each in ("pith", "onnx2tf")
            ]
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
            pair = (
                PithsFile("litert", model, folders[0]),
                Peer("litert", model, folders[1], options.python.absolute()),
            )
            prepared = [each.prepare() for each in pair]
            if not all(each.get("error", 1) <= TOLERANCE for each in prepared):
                print(f"| `{model.name}` | not right in both | |")
                continue
            rounds = [[each.measure(1, SECONDS)["run_ms"] for each in pair] for _ in range(ROUNDS)]
            figures = (
                [each["convert_s"] for each in prepared],
                list(map(min, zip(*rounds, strict=True))),
            )
            cells = " | ".join(f"{number(ours)} / {number(theirs)}" for ours, theirs in figures)
            print(f"| `{model.name}` | {cells} |", flush=True)
            leads.append([theirs / ours for ours, theirs in figures])
    conversion, run = map(geometric_mean, zip(*leads, strict=True))
    print(f"| onnx2tf over Pith, geometric mean | {number(conversion)}× | {number(run)}× |")


if __name__ == "__main__":
    main()
