"""Converts and runs the models in a folder, and compares their outputs with the recorded ones.

Each model is FOLDER/NAME/model.onnx, with test_data_set_N/{input,output}_K.pb beside it. Flags
after `--` go to `pith convert`.
"""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx

from development import driver, litert
from development.comparison import Mismatch, relative_error
from development.data_sets import Values, data_sets, fed_inputs, read_values

# ONNX Runtime's optimizer makes an endless loop of some models.
RACE_PATIENCE_SECONDS = 120


@dataclass
class Result:
    error: float
    operators: int
    convert_seconds: float


def graph_of(folder: Path) -> onnx.GraphProto:
    return onnx.load(folder / "model.onnx", load_external_data=False).graph


def answers(folder: Path, converted: Path) -> Iterator[tuple[Path, Values]]:
    """For each data set. LiteRT answers twice: with its default delegate, and without."""
    sets = data_sets(folder)
    if converted.suffix == ".pith":
        yield from ((data_set, driver.run(converted, data_set)) for data_set in sets)
        return
    feeds = [read_values(each, "input", fed_inputs(graph_of(folder), each)) for each in sets]
    for delegate in (True, False):
        yield from zip(sets, litert.run(converted, feeds, delegate), strict=True)


def check(folder: Path, converted: Path, flags: list[str]) -> Result:
    report = driver.convert(folder / "model.onnx", converted, *flags)
    outputs = graph_of(folder).output
    errors = [
        relative_error(actual, read_values(data_set, "output", outputs))
        for data_set, actual in answers(folder, converted)
    ]
    if not errors:
        raise Mismatch("there is no data set to compare with")
    return Result(max(errors), sum(report["operators"].values()), report["seconds"])


def race_first_data_set(folder: Path, converted: Path) -> tuple[float, float]:
    from development.reference import Reference, race  # Only the racing process loads it.

    data_set = data_sets(folder)[0]
    inputs = read_values(data_set, "input", fed_inputs(graph_of(folder), data_set))
    return race(converted, data_set, Reference(folder / "model.onnx", optimized=True), inputs)


def latency_columns(folder: Path, converted: Path, ratios: list[float]) -> str:
    with multiprocessing.Pool(1) as pool:
        racing = pool.apply_async(race_first_data_set, (folder, converted))
        racing.wait(RACE_PATIENCE_SECONDS)
        if racing.ready() and racing.successful():
            ours, theirs = racing.get()
            ratios.append(ours / theirs)
            return f"{ours:10.3f}{theirs:10.3f}{ratios[-1]:7.2f}"
    alone = driver.report("bench", converted, "--inputs", data_sets(folder)[0])
    return f"{alone['run_ms']:10.3f}{'no answer':>10}"


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/dev check-models", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument(
        "--tolerance", type=float, default=1e-3, help="of an output's largest magnitude"
    )
    parser.add_argument("--time", action="store_true", help="show latency beside ONNX Runtime's")
    parser.add_argument("--format", choices=["pith", "tflite"], default="pith")
    parser.add_argument("--keep", type=Path, help="leave the converted files in this folder")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:end])
    if options.time and options.format != "pith":
        parser.error("--time is only for Pith's own runtime")
    if not options.names:
        options.names = sorted(path.parent.name for path in options.folder.glob("*/model.onnx"))
    if not options.names:
        parser.error(f"{options.folder} holds no NAME/model.onnx")
    return options, words[end + 1 :]


def main() -> None:
    options, flags = parse_arguments()
    width = max(map(len, ["model", *options.names])) + 2
    timing = f"{'Pith ms':>10}{'ORT ms':>10}{'ratio':>7}" if options.time else ""
    print(f"{'model':{width}}{'error':>8}{'operators':>11}{'convert s':>11}{timing}")
    right = 0
    ratios: list[float] = []
    for name in options.names:
        folder = options.folder / name
        with tempfile.TemporaryDirectory() as scratch:
            converted = (options.keep or Path(scratch)) / f"{name}.{options.format}"
            converted.parent.mkdir(parents=True, exist_ok=True)
            try:
                result = check(folder, converted, flags)
            except (driver.PithError, litert.LiteRtError, Mismatch) as failure:
                print(f"{name:{width}}FAILED: {failure}", flush=True)
                continue
            line = f"{result.error:8.1e}{result.operators:11}{result.convert_seconds:11.2f}"
            if options.time:
                line += latency_columns(folder, converted, ratios)
        within = result.error <= options.tolerance
        right += within
        print(f"{name:{width}}{line}{'' if within else '  WRONG'}", flush=True)
    print(f"{right} of {len(options.names)} within {options.tolerance:g}")
    if ratios:
        print(f"Pith takes {statistics.geometric_mean(ratios):.2f} of the time (geometric mean)")
    sys.exit(right != len(options.names))


if __name__ == "__main__":
    main()
