"""ONNX Runtime, as the outside judge of answers."""

import os
from collections.abc import Mapping
from pathlib import Path

from development.data_sets import Array, Value, Values

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Otherwise a QMoE with blocks of 8 bits rounds its inputs to bytes, whatever its accuracy_level.
os.environ["ORT_QMOE_CPU_QNBIT_GEMM"] = "0"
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

    def run_in_place(self, inputs: Mapping[str, Array], shared: Mapping[str, str]) -> Values:
        """`shared` maps outputs to the inputs whose buffers they take, as in onnxruntime-genai."""
        binding = self.session.io_binding()
        buffers = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in inputs.items()
        }
        for name, buffer in buffers.items():
            binding.bind_ortvalue_input(name, buffer)
        names = [output.name for output in self.session.get_outputs()]
        for name in names:
            if name in shared:
                binding.bind_ortvalue_output(name, buffers[shared[name]])
            else:
                binding.bind_output(name)
        self.session.run_with_iobinding(binding)
        return dict(zip(names, binding.copy_outputs_to_cpu(), strict=True))
