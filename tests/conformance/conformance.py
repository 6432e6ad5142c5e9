"""Runs the cases that the onnx package ships through `pith convert` and `pith run`.

Prints a line for each failure, and a total. Flags after `--` go to `pith convert`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from development import driver
from development.comparison import Mismatch, assert_close, tensor_pairs
from development.data_sets import (
    Value,
    Values,
    container_of,
    data_sets,
    fed_inputs,
    read_value,
    read_values,
    write_inputs,
)
from development.reference import Reference

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]


def listed(kind: str) -> set[str]:
    exceptions = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text())
    return {name for group in exceptions[kind] for name in group["cases"]}


REFUSED, RANDOM, CORRECTED = listed("refused"), listed("random"), listed("corrected")


@dataclass(frozen=True)
class Case:
    """A model in a folder of its own, with data sets beside it."""

    name: str
    model: Path
    # The defaults of onnx's own runner.
    rtol: float = 1e-3
    atol: float = 1e-7

    def data(self, graph: onnx.GraphProto) -> list[tuple[Values, Values]]:
        """The inputs and the expected outputs of each data set."""
        return [
            (
                read_values(data_set, "input", fed_inputs(graph, data_set)),
                read_values(data_set, "output", graph.output),
            )
            for data_set in data_sets(self.model.parent)
        ]


class LightCase(Case):
    """A whole network whose one output is recorded, for an input that is a ramp from 0 to 1."""

    def data(self, graph: onnx.GraphProto) -> list[tuple[Values, Values]]:
        [port] = fed_inputs(graph, self.model.parent)
        shape = [size.dim_value for size in port.type.tensor_type.shape.dim]
        ramp = (np.arange(np.prod(shape)).reshape(shape) / np.prod(shape)).astype(np.float32)
        output = read_value(self.model.with_name(f"{self.model.stem}_output_0.pb"), "tensor")
        return [({port.name: ramp}, {graph.output[0].name: output})]


class CorrectedCase(Case):
    """One whose recorded output is itself wrong."""

    def data(self, graph: onnx.GraphProto) -> list[tuple[Values, Values]]:
        [(inputs, _)] = super().data(graph)
        if graph.node[0].op_type == "DFT":
            signal = np.asarray(inputs["x"], np.float64) @ [1, 1j]
            y = np.fft.ifft(signal, axis=1)
            return [(inputs, {"y": np.stack([y.real, y.imag], -1).astype(np.float32)})]
        return [(inputs, Reference(self.model).run(inputs))]


def case_in(folder: Path) -> Case:
    name = f"{folder.parent.name}/{folder.name.removeprefix('test_')}"
    return (CorrectedCase if name in CORRECTED else Case)(name, folder / "model.onnx")


def all_cases() -> list[Case]:
    cases = [case_in(folder) for suite in SUITES for folder in sorted((DATA / suite).iterdir())]
    for path in sorted(DATA.glob("real/*/data.json")):
        facts = json.loads(path.read_text())
        model = DATA / "light" / Path(facts["url"]).name
        cases.append(LightCase(f"light/{facts['model_name']}", model, facts["rtol"], facts["atol"]))
    return cases


def define(
    name: str, value: Value, declared: onnx.TypeProto, graph: onnx.GraphProto
) -> list[onnx.NodeProto]:
    """Makes `name` a constant: adds initializers, and returns the nodes that wrap them."""
    if container_of(declared) == "optional":
        held = declared.optional_type.elem_type
        if value is None:
            return [helper.make_node("Optional", [], [name], type=held)]
        wrap = helper.make_node("Optional", [f"{name}/held"], [name])
        return [*define(f"{name}/held", value, held, graph), wrap]
    if not isinstance(value, list):
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return []
    if not value:
        element = declared.sequence_type.elem_type.tensor_type.elem_type
        return [helper.make_node("SequenceEmpty", [], [name], dtype=element)]
    items = [f"{name}/{index}" for index in range(len(value))]
    graph.initializer.extend(map(numpy_helper.from_array, value, items))
    return [helper.make_node("SequenceConstruct", items, [name])]


def freeze(model: onnx.ModelProto, inputs: Values, keep: int) -> None:
    """Turns all inputs but the first `keep` into constants, those with defaults included."""
    graph = model.graph
    kept = list(inputs)[:keep]
    nodes = []
    for port in list(graph.input):
        if port.name in kept:
            continue
        if port.name in inputs:
            nodes += define(port.name, inputs.pop(port.name), port.type, graph)
        graph.input.remove(port)
    for node in reversed(nodes):
        graph.node.insert(0, node)
    # Before version 4, every initializer had to be an input.
    model.ir_version = max(model.ir_version, 4)


def shape_in(declared: onnx.TypeProto) -> onnx.TensorShapeProto:
    if container_of(declared) == "tensor":
        return declared.tensor_type.shape
    return shape_in(getattr(declared, f"{container_of(declared)}_type").elem_type)


def make_symbolic(model: onnx.ModelProto, inputs: Values) -> None:
    """Gives each size of each input that is fed a name of its own, and forgets the outputs'."""
    for index, port in enumerate(model.graph.input):
        if port.name in inputs:
            for axis, size in enumerate(shape_in(port.type).dim):
                size.dim_param = f"size_{index}_{axis}"
    for port in model.graph.output:
        for size in shape_in(port.type).dim:
            size.Clear()
    del model.graph.value_info[:]


# Each changes a model, and drops the inputs that it no longer takes.
MODES: dict[str, Callable[[onnx.ModelProto, Values], None]] = {
    "plain": lambda model, inputs: None,
    "constant": lambda model, inputs: freeze(model, inputs, keep=0),
    "weights": lambda model, inputs: freeze(model, inputs, keep=1),
    "symbolic": make_symbolic,
}


def convert_and_compare(
    case: Case, model: onnx.ModelProto, inputs: Values, expected: Values, flags: Sequence[str]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source, converted = Path(scratch, "model.onnx"), Path(scratch, "model.pith")
        source.write_bytes(model.SerializeToString())
        driver.convert(source, converted, *flags)
        actual = driver.run(converted, write_inputs(Path(scratch), model.graph, inputs))
    if case.name in RANDOM:
        list(tensor_pairs(actual, expected))
    else:
        assert_close(actual, expected, case.rtol, case.atol)


def failure(
    case: Case, model: onnx.ModelProto, inputs: Values, expected: Values, flags: Sequence[str]
) -> str | None:
    """What is wrong, if the case neither passes nor is refused as listed."""
    try:
        convert_and_compare(case, model, inputs, expected, flags)
    except driver.PithError as error:
        as_listed = case.name in REFUSED and error.status == driver.UNSUPPORTED
        return None if as_listed else str(error)
    except Mismatch as mismatch:
        return f"WRONG: {mismatch}"
    return "passes, but is listed as refused" if case.name in REFUSED else None


def failures(case: Case, modes: Iterable[str] = MODES, flags: Sequence[str] = ()) -> dict[str, str]:
    """What is wrong in each mode. A model that an earlier mode made too is not tried again."""
    original = case.model.read_bytes()
    data = case.data(onnx.ModelProto.FromString(original).graph)
    assert data, f"{case.name} has no data set"
    problems = {}
    for given, expected in data:
        tried = set()
        for mode in modes:
            model, inputs = onnx.ModelProto.FromString(original), dict(given)
            MODES[mode](model, inputs)
            if (graph := model.graph.SerializeToString()) in tried:
                continue
            tried.add(graph)
            if problem := failure(case, model, inputs, expected, flags):
                problems[mode] = problem
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions, as node/conv or ^light")
    parser.add_argument("--mode", choices=MODES, action="append", help="default: all four")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:end])

    cases = [case for case in all_cases() if re.search("|".join(options.patterns), case.name)]
    if not cases:
        parser.error("no case matches")
    modes, flags = options.mode or list(MODES), words[end + 1 :]
    failed = set()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda case: failures(case, modes, flags), cases)
        for case, problems in zip(cases, results, strict=True):
            for mode, problem in problems.items():
                failed.add(case.name)
                print(f"{case.name} [{mode}]: {' '.join(problem.split())[:300]}", flush=True)
    others = {case.name for case in cases} - failed
    print(
        f"{len(cases)} cases: {len(others - REFUSED - RANDOM - CORRECTED)} pass,"
        f" {len(failed)} fail, {len(others & CORRECTED)} pass against corrected values,"
        f" {len(others & REFUSED)} are refused as listed, {len(others & RANDOM)} are random"
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
