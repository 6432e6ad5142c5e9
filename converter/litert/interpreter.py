"""Runs a .tflite file in LiteRT's own interpreter. `pith verify` carries this script within it."""

from __future__ import annotations

import faulthandler
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

NOT_INSTALLED = 3

try:
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError:
    sys.exit(NOT_INSTALLED)


class Runner:
    def __init__(self, model: str | Path, delegate: bool = True, threads: int = 1) -> None:
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.interpreter = Interpreter(
            str(model),
            num_threads=threads,
            experimental_op_resolver_type=OpResolverType.AUTO if delegate else plain,
        )
        self.inputs = self.interpreter.get_input_details()
        self.shapes: list[tuple[int, ...]] | None = None

    def run(self, arrays: Sequence[Any], strict: bool = True) -> list[tuple[str, Any]]:
        """Takes the inputs in order, and returns the outputs with their names."""
        ports = list(zip(self.inputs, arrays, strict=True))
        if self.shapes != (shapes := [array.shape for array in arrays]):
            for port, array in ports:
                self.interpreter.resize_tensor_input(port["index"], array.shape, strict=strict)
            self.interpreter.allocate_tensors()
            self.shapes = shapes
        for port, array in ports:
            self.interpreter.set_tensor(port["index"], array)
        self.interpreter.invoke()
        return [(port["name"], self.read(port)) for port in self.interpreter.get_output_details()]

    def read(self, port: dict[str, Any]) -> Any:
        # The interpreter refuses to fetch a tensor that has no elements.
        if 0 in port["shape"]:
            return np.zeros(port["shape"], port["dtype"])
        return np.asarray(self.interpreter.get_tensor(port["index"]))


def main(model: str, folder: str, delegate: str, seconds: str) -> None:
    print("the interpreter aborts", flush=True)  # This is the cause, unless a better one follows.
    faulthandler.dump_traceback_later(int(seconds), exit=True)
    runner = Runner(model, delegate == "on")
    arrays = [np.load(Path(folder, f"input_{k}.npy")) for k in range(len(runner.inputs))]
    for k, (_, array) in enumerate(runner.run(arrays)):
        np.save(Path(folder, f"output_{k}.npy"), array)


if __name__ == "__main__":
    main(*sys.argv[1:])
