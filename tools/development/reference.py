"""ONNX Runtime, as the outside judge of answers and the yardstick of speed."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Mapping
from pathlib import Path

from development import driver
from development.data_sets import Value, Values

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402


class Reference:
    """Runs on one thread. Its optimizations change some answers, so they are only for timing."""

    def __init__(self, model: Path | bytes, optimized: bool = False) -> None:
        levels = onnxruntime.GraphOptimizationLevel
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if optimized else levels.ORT_DISABLE_ALL
        )
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Its errors are raised as well.
        self.session = onnxruntime.InferenceSession(model, options)

    def run(self, inputs: Mapping[str, Value]) -> Values:
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, inputs), strict=True))

    def run_ms(self, inputs: Mapping[str, Value], seconds: float) -> float:
        """Measured as `pith bench` does: the median of at least five runs after the first."""
        self.session.run(None, inputs)
        times: list[float] = []
        total = 0.0
        while len(times) < 5 or total < seconds:
            start = time.perf_counter()
            self.session.run(None, inputs)
            times.append(time.perf_counter() - start)
            total += times[-1]
        return statistics.median(times) * 1e3


def race(
    converted: Path, data_set: Path, reference: Reference, inputs: Mapping[str, Value]
) -> tuple[float, float]:
    """Pith's and ONNX Runtime's latency in ms: each one's best of rounds that alternate."""
    rounds, seconds = 3, 0.3
    ours, theirs = [], []
    for _ in range(rounds):
        figures = driver.report("bench", converted, "--inputs", data_set, f"--seconds={seconds}")
        ours.append(figures["run_ms"])
        theirs.append(reference.run_ms(inputs, seconds))
    return min(ours), min(theirs)
