"""Whether ten times the layers make `--weights auto` take about ten times as long."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import numpy_helper

from benchmark.conversion.measure import run_once
from benchmark.conversion.scaling import MOST_GROWTH
from benchmark.tables import markdown_header, markdown_row
from development.driver import PITH

COUNTS = 20, 200, 2000
WIDTH = 128
SAMPLES = 12


def write_network(layers: int, folder: Path) -> None:
    """Writes residual layers, whose error is about the same at any depth, and their samples."""
    nodes = (
        f"p{i} = MatMul(v{i}, w{i})  t{i} = Tanh(p{i})  v{i + 1} = Add(v{i}, t{i})"
        for i in range(layers)
    )
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g (float[1, 16, {WIDTH}] v0)'
        f" => (float[1, 16, {WIDTH}] v{layers}) {{ {' '.join(nodes)} }}"
    )
    random = np.random.default_rng(0)
    for i in range(layers):
        scale = random.uniform(0.2, 2) / np.sqrt(WIDTH * layers)
        weights = random.normal(0, scale, (WIDTH, WIDTH)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, f"w{i}"))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    np.save(folder / "samples.npy", random.normal(size=(SAMPLES, 16, WIDTH)))


def seconds_of(layers: int, budget: str, runs: int) -> float:
    """A budget of size allows six bits for a weight."""
    value = layers * WIDTH**2 * 6 / 8e6 if budget == "--max-mb" else 0.9995
    flags = ["--weights=auto", "--samples=samples.npy", f"{budget}={value}"]
    command: list[str | Path] = [PITH, "convert", "model.onnx", "-o", "out.pith", *flags]
    with tempfile.TemporaryDirectory() as scratch:
        write_network(layers, Path(scratch))
        return min(run_once(command, Path(scratch), False).cpu_seconds for _ in range(runs))


def scale(runs: int) -> bool:
    print("CPU seconds\n")
    print(markdown_header("Budget", *(f"{count:,} layers" for count in COUNTS), "Growth"))
    passed = True
    for budget in "--max-mb", "--min-cosine":
        seconds = [seconds_of(count, budget, runs) for count in COUNTS]
        growths = [large / small for small, large in pairwise(seconds)]
        cells = [*(f"{each:.2f}" for each in seconds), ", ".join(f"{g:.1f}" for g in growths)]
        print(markdown_row(f"`{budget}`", *cells), flush=True)
        passed &= max(growths) <= MOST_GROWTH
    return passed
