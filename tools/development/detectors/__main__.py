"""Exports torchvision's SSDlite, Faster R-CNN and Mask R-CNN, and checks their .tflite files.

Those that FOLDER holds already are not exported again. Each must find what ONNX Runtime finds, with
XNNPACK and without. The times are processor time on one thread, and are not judged.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmark.zoo import exporters_python
from development import driver, litert
from development.comparison import Mismatch, relative_error
from development.data_sets import Array, Values
from development.reference import Reference

TOLERANCE = 1e-3


def in_order_of(found: Values, expected: Values) -> Values:
    """Pairs each expected detection with the nearest, since scores that nearly tie may swap."""

    def features(outputs: Values) -> Array:
        return np.column_stack([np.asarray(output) for output in outputs.values()][:3])

    own, wanted = features(found), features(expected)
    if len(own) != len(wanted) or len(own) == 0:
        return found
    order = np.abs(wanted[:, None] - own).sum(2).argmin(1)
    if np.abs(order - np.arange(len(order))).max() > 2:
        raise Mismatch("the detections are out of order")
    return {name: np.asarray(output)[order] for name, output in found.items()}


def milliseconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times) * 1e3


def check(source: Path, converted: Path, picture: Array) -> str:
    feed = {"images": picture}
    expected = Reference(source).run(feed)
    count = len(np.asarray(next(iter(expected.values()))))
    if (count == 0) != source.stem.endswith("-none"):
        raise Mismatch(f"the export finds {count} things")

    driver.convert(source, converted)
    answers = [litert.run(converted, [feed], delegate)[0] for delegate in (True, False)]
    error = max(relative_error(in_order_of(found, expected), expected) for found in answers)
    if error > TOLERANCE:
        raise Mismatch(f"an output is off by {error:.1e} of its largest value")
    runner = litert.runner_class()(converted)
    optimized = Reference(source, optimized=True)
    own = milliseconds(lambda: runner.run([picture]))
    peer = milliseconds(lambda: optimized.run(feed))
    return f"{count:3} found, error {error:.1e}, {own:.1f} ms against ONNX Runtime's {peer:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev check-detectors", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([exporters_python(), Path(__file__).with_name("export.py"), folder], check=True)
    picture = np.load(folder / "picture.npy")
    failures = 0
    for source in sorted(folder.glob("*.onnx")):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                verdict = check(source, Path(scratch, "model.tflite"), picture)
            except (driver.PithError, litert.LiteRtError, Mismatch) as failure:
                verdict = f"FAILED: {failure}"
                failures += 1
        print(f"{source.stem:20}{verdict}", flush=True)
    sys.exit(failures > 0)


main()
