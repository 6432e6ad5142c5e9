"""Whether ten times the nodes cost about ten times as much."""

from __future__ import annotations

import tempfile
from pathlib import Path

import onnx.parser

from benchmark.conversion.graphs import GRAPHS
from benchmark.conversion.measure import Cost, measure, print_header, print_row
from development.driver import PITH

MOST_GROWTH = 15
MOST_SECONDS = 3


def cost_of(graph: str, runs: int) -> Cost:
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.onnx").write_bytes(model.SerializeToString())
        output = Path(scratch, "out.pith")
        command = [str(PITH), "convert", "model.onnx", "-o", output.name]
        return measure(command, Path(scratch), runs, lambda: output.unlink(missing_ok=True))


def scale(runs: int) -> bool:
    print("CPU seconds / peak anonymous MiB\n")
    print_header("Graph", "10,000 nodes", "100,000 nodes", "Growth")
    passed = True
    for name, make in GRAPHS.items():
        small, large = cost_of(make(10_000), runs), cost_of(make(100_000), runs)
        time, memory = large.cpu_seconds / small.cpu_seconds, large.mib / small.mib
        cells = (f"{cost.cpu_seconds:.2f} / {cost.mib:.0f}" for cost in (small, large))
        print_row(name, *cells, f"{time:.1f} / {memory:.1f}")
        passed &= max(time, memory) <= MOST_GROWTH and large.cpu_seconds <= MOST_SECONDS
    return passed
