"""Runs a .tflite file in LiteRT's own interpreter. `pith verify` carries this script within it."""

from __future__ import annotations

import contextlib
import faulthandler
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

NOT_INSTALLED = 3

try:
    import ml_dtypes
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError:
    sys.exit(NOT_INSTALLED)

# The interpreter shows these types as plain bytes. They are keyed by their numbers in the file.
SMALL_INTEGERS = {17: ml_dtypes.int4, 19: ml_dtypes.int2, 20: ml_dtypes.uint4}
SMALL_FLOATS = {21: ml_dtypes.float8_e4m3fn, 22: ml_dtypes.float8_e5m2}


def small_types(model: str | Path, ports: Sequence[dict[str, Any]]) -> dict[int, Any]:
    """Returns the true types of the ports that only seem to be bytes, by their tensors' indices."""
    indices = [port["index"] for port in ports if port["dtype"] in (np.int8, np.uint8)]
    if not indices:
        return {}
    from ai_edge_litert.schema_py_generated import Model  # Slow to load, and seldom needed.

    graph = Model.GetRootAs(np.memmap(model, mode="r").data).Subgraphs(0)
    known = SMALL_INTEGERS | SMALL_FLOATS
    return {k: known[code] for k in indices if (code := graph.Tensors(k).Type()) in known}


def as_plain(array: Any) -> Any:
    """Gives a type that NumPy lacks as one that it has: integers by value, floats by their bits."""
    if array.dtype in SMALL_INTEGERS.values():
        return array.astype(np.uint8 if array.dtype == ml_dtypes.uint4 else np.int8)
    if array.dtype in (*SMALL_FLOATS.values(), ml_dtypes.bfloat16):
        return array.view(f"u{array.itemsize}")
    return array


def from_plain(array: Any, dtype: Any) -> Any:
    if dtype in SMALL_INTEGERS.values():
        return array.astype(dtype)
    return array.view(dtype) if dtype in (*SMALL_FLOATS.values(), ml_dtypes.bfloat16) else array


class Runner:
    def __init__(self, model: str | Path, delegate: bool = True, threads: int = 1) -> None:
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.interpreter = Interpreter(
            str(model),
            num_threads=threads,
            experimental_op_resolver_type=OpResolverType.AUTO if delegate else plain,
        )
        self.inputs = self.interpreter.get_input_details()
        self.small = small_types(model, self.inputs + self.interpreter.get_output_details())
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
            self.write(port, array)
        self.interpreter.invoke()
        return [(port["name"], self.read(port)) for port in self.interpreter.get_output_details()]

    def type_of(self, port: dict[str, Any]) -> Any:
        return self.small.get(port["index"], port["dtype"])

    def write(self, port: dict[str, Any], array: Any) -> None:
        index = port["index"]
        if array.dtype != self.type_of(port):
            raise ValueError(
                f"'{port['name']}' takes {np.dtype(self.type_of(port))}, not {array.dtype}"
            )
        if array.dtype != ml_dtypes.int2:
            self.interpreter.set_tensor(index, as_plain(array) if index in self.small else array)
        elif array.size:
            # set_tensor takes no int2. The view claims a byte for each, where four share one.
            bits = np.unpackbits(as_plain(array).reshape(-1, 1).view(np.uint8), 1, 2, "little")
            packed = np.packbits(bits, bitorder="little").view(np.int8)
            self.interpreter.tensor(index)().reshape(-1)[: packed.size] = packed

    def read(self, port: dict[str, Any]) -> Any:
        # The interpreter refuses to fetch a tensor that has no elements.
        if 0 in port["shape"]:
            return np.zeros(port["shape"], self.type_of(port))
        array = np.asarray(self.interpreter.get_tensor(port["index"]))
        return from_plain(array, self.type_of(port))

    # While a signature's runner lives, the interpreter refuses to run. So none is kept.

    def state_ports(self) -> dict[str, dict[str, Any]]:
        """Returns the states by name, in their order."""
        if "set_state" not in self.interpreter.get_signature_list():
            return {}
        ports = self.interpreter.get_signature_runner("set_state").get_input_details()
        return dict(sorted(ports.items(), key=lambda item: item[1]["index"]))

    def reset_state(self) -> None:
        self.interpreter.get_signature_runner("reset_state")()

    def get_state(self) -> dict[str, Any]:
        getter = self.interpreter.get_signature_runner("get_state")
        with contextlib.suppress(ValueError):
            return dict(getter())
        # It has run, but refuses to fetch a state that has no elements.
        return {
            name: np.zeros(port["shape"], port["dtype"])
            if 0 in port["shape"]
            else self.interpreter.get_tensor(port["index"], getter._subgraph_index)
            for name, port in getter.get_output_details().items()
        }

    def set_state(self, states: Mapping[str, Any]) -> None:
        """The states that are not given stay as they are."""
        others = self.get_state() if len(states) < len(self.state_ports()) else {}
        self.interpreter.get_signature_runner("set_state")(**{**others, **states})


def take_turn(runner: Runner, folder: Path) -> list[tuple[str, Any]]:
    if (folder / "reset").exists():
        runner.reset_state()
    states = {
        name: from_plain(np.load(file), port["dtype"])
        for k, (name, port) in enumerate(runner.state_ports().items())
        if (file := folder / f"state_{k}.npy").exists()
    }
    if states:
        runner.set_state(states)
    arrays = [
        from_plain(np.load(folder / f"input_{k}.npy"), runner.type_of(port))
        for k, port in enumerate(runner.inputs)
    ]
    return runner.run(arrays)


def main(model: str, folder: str, delegate: str, seconds: str) -> None:
    print("the interpreter aborts", flush=True)  # This is the cause, unless a better one follows.
    faulthandler.dump_traceback_later(int(seconds), exit=True)
    runner = Runner(model, delegate == "on")
    for earlier in sorted(Path(folder).glob("[0-9]*"), key=lambda path: int(path.name)):
        take_turn(runner, earlier)
    for k, (_, array) in enumerate(take_turn(runner, Path(folder))):
        np.save(Path(folder, f"output_{k}.npy"), as_plain(array))
    if ports := runner.state_ports():
        states = runner.get_state()
        for k, name in enumerate(ports):
            np.save(Path(folder, f"next_{k}.npy"), as_plain(states[name]))


if __name__ == "__main__":
    main(*sys.argv[1:])
