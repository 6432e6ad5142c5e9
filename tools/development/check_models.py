"""Converts and runs the models in a folder, and compares their outputs with the recorded ones.

Each model is FOLDER/NAME/model.onnx, with test_data_set_N/{input,output}_K.pb beside it. Flags
after `--` go to `pith convert`.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from development import driver, litert
from development.comparison import Mismatch, relative_error
from development.data_sets import (
    Array,
    Value,
    Values,
    data_sets,
    fed_inputs,
    read_values,
    write_inputs,
)


def graph_of(folder: Path) -> onnx.GraphProto:
    return onnx.load(folder / "model.onnx", load_external_data=False).graph


def scaled_ports(report: Any, side: str) -> dict[str, Any]:
    """Returns by name the inputs or outputs that `--ports` has made bytes."""
    return {
        port["name"]: port
        for port in report[f"{side}s"]
        if f"pith.scale.{side}.{port['name']}" in report["metadata"]
    }


def quantized(x: Value, port: Any) -> Array:
    limits = np.iinfo(np.int8 if port["type"].startswith("i8") else np.uint8)
    numbers = np.rint(np.asarray(x) / np.float32(port["scale"])) + port["zero_point"]
    return np.asarray(np.clip(numbers, limits.min, limits.max), limits.dtype)


def dequantized(y: Value, port: Any) -> Array:
    return np.asarray((np.asarray(y, np.float32) - port["zero_point"]) * port["scale"], np.float32)


def raw_answers(folder: Path, converted: Path, ports: Any) -> Iterator[tuple[Path, Values]]:
    sets = data_sets(folder)
    if converted.suffix == ".pith" and not ports:
        yield from ((data_set, driver.run(converted, data_set)) for data_set in sets)
        return
    feeds = [read_values(each, "input", fed_inputs(graph_of(folder), each)) for each in sets]
    for feed in feeds:
        feed.update({name: quantized(feed[name], port) for name, port in ports.items()})
    if converted.suffix == ".pith":
        for data_set, feed in zip(sets, feeds, strict=True):
            with tempfile.TemporaryDirectory() as scratch:
                inputs = write_inputs(Path(scratch, "inputs"), graph_of(folder), feed)
                yield data_set, driver.run(converted, inputs)
        return
    for delegate in (True, False):
        yield from zip(sets, litert.run(converted, feeds, delegate), strict=True)


def answers(folder: Path, converted: Path) -> Iterator[tuple[Path, Values]]:
    """Runs each data set. LiteRT answers twice: with its default delegate, and without."""
    report = driver.report("inspect", converted)
    outputs = scaled_ports(report, "output")
    for data_set, answer in raw_answers(folder, converted, scaled_ports(report, "input")):
        floats = {name: dequantized(answer[name], port) for name, port in outputs.items()}
        yield data_set, {**answer, **floats}


def worst_error(folder: Path, converted: Path) -> float:
    outputs = graph_of(folder).output
    errors = [
        relative_error(actual, read_values(data_set, "output", outputs))
        for data_set, actual in answers(folder, converted)
    ]
    if not errors:
        raise Mismatch("there is no data set to compare with")
    return max(errors)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/dev check-models", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument(
        "--tolerance", type=float, default=1e-3, help="of an output's largest magnitude"
    )
    parser.add_argument("--format", choices=["pith", "tflite"], default="pith")
    parser.add_argument("--keep", type=Path, help="leave the converted files in this folder")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:end])
    if not options.names:
        options.names = sorted(path.parent.name for path in options.folder.glob("*/model.onnx"))
    if not options.names:
        parser.error(f"{options.folder} holds no NAME/model.onnx")
    return options, words[end + 1 :]


def main() -> None:
    options, flags = parse_arguments()
    width = max(map(len, ["model", *options.names])) + 2
    print(f"{'model':{width}}{'error':>8}{'operators':>11}{'convert s':>11}")
    right = 0
    for name in options.names:
        folder = options.folder / name
        with tempfile.TemporaryDirectory() as scratch:
            converted = (options.keep or Path(scratch)) / f"{name}.{options.format}"
            converted.parent.mkdir(parents=True, exist_ok=True)
            try:
                report = driver.convert(folder / "model.onnx", converted, *flags)
                error = worst_error(folder, converted)
            except (driver.PithError, litert.LiteRtError, Mismatch) as failure:
                print(f"{name:{width}}FAILED: {failure}", flush=True)
                continue
        line = f"{error:8.1e}{sum(report['operators'].values()):11}{report['seconds']:11.2f}"
        within = error <= options.tolerance
        right += within
        print(f"{name:{width}}{line}{'' if within else '  WRONG'}", flush=True)
    print(f"{right} of {len(options.names)} within {options.tolerance:g}")
    sys.exit(right != len(options.names))


if __name__ == "__main__":
    main()
