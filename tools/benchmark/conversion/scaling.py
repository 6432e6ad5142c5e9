"""Whether ten times the nodes cost about ten times as much."""

import tempfile
from pathlib import Path

import onnx.parser

from benchmark.conversion.graphs import GRAPHS
from benchmark.conversion.measure import Cost, measure
from benchmark.tables import markdown_header, markdown_row
from development.driver import PITH

MOST_GROWTH = 15
MOST_SECONDS = 3


def cost_of(graph: str, runs: int) -> Cost:
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.onnx").write_bytes(model.SerializeToString())
        return measure([PITH, "convert", "model.onnx", "-o", "out.pith"], Path(scratch), runs)


def scale(runs: int) -> bool:
    print("CPU seconds / peak anonymous MiB\n")
    print(markdown_header("Graph", "10,000 nodes", "100,000 nodes", "Growth"))
    passed = True
    for name, make in GRAPHS.items():
        small, large = cost_of(make(10_000), runs), cost_of(make(100_000), runs)
        time, memory = large.cpu_seconds / small.cpu_seconds, large.mib / small.mib
        cells = (f"{cost.cpu_seconds:.2f} / {cost.mib:.0f}" for cost in (small, large))
        print(markdown_row(name, *cells, f"{time:.1f} / {memory:.1f}"), flush=True)
        passed &= max(time, memory) <= MOST_GROWTH and large.cpu_seconds <= MOST_SECONDS
    return passed
