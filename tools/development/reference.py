"""ONNX Runtime, as the outside judge of answers."""

import os
from collections.abc import Mapping
from pathlib import Path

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
