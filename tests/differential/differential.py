"""Compares the optimized and unoptimized conversions of random graphs, and ONNX Runtime.

Under `--math exact` the bits must be the same. Every fourth graph is fed NaN, Inf, -0 or
subnormals, on which ONNX Runtime often departs from the specification, so it does not judge those.
Nor does it judge the few that it cannot run, which are counted. Every fifth graph is one of
`extremes`, whose true results are known.
"""

from __future__ import annotations

import argparse
import functools
import multiprocessing
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

import support
from development.comparison import Mismatch, assert_close, is_real, tensor_pairs
from development.data_sets import Values
from development.driver import PithError
from differential import extremes, steps
from differential.graphs import BOOL, FLOAT, INT, Case, Scope
from differential.layers import LAYERS

# Graphs go side by side in one model, since starting a process costs more than converting one.
BATCH = 50
# Of the largest magnitude that any value in the graph can have, or of an element's own terms.
TOLERANCE = 1e-5


@dataclass
class Trial:
    graph: onnx.GraphProto
    feeds: Values
    special: bool
    largest: float = 0
    truth: dict[str, extremes.Known] = field(default_factory=dict)

    def check(self, values: Values, plain: Values) -> None:
        """Holds its outputs among `values` to the truth, or else to the unoptimized graph's."""
        for name in (output.name for output in self.graph.output):
            if name in self.truth:
                self.truth[name].check(name, np.asarray(values[name]), TOLERANCE)
            else:
                actual, expected = {name: values[name]}, {name: plain[name]}
                assert_close(actual, expected, TOLERANCE, TOLERANCE * self.largest)


def control_flow(s: Scope) -> None:
    if s.depth < 3:
        s.choice(steps.branch, steps.loop)(s, ALL_STEPS)


ALL_STEPS = [*steps.STEPS, *LAYERS, control_flow, control_flow]


def generate(seed: int) -> Trial:
    case = Case(seed, special=seed % 4 == 0)
    scope = Scope(case)
    if seed % 5 == 0:
        result = extremes.draw(scope)
        graph = scope.graph(case.inputs, [result.value])
        return Trial(graph, dict(case.feeds), case.special, truth={graph.output[0].name: result})
    for _ in range(case.random.randint(1, 7)):
        case.random.choice(ALL_STEPS)(scope)
    values = [v for v in scope.values if v.type in (FLOAT, INT, BOOL)] or [scope.input(())]
    outputs = [values[-1], *case.random.sample(values, min(len(values), scope.choice(0, 0, 1, 2)))]
    largest = max([8, *(value.bound for value in values if value.type == FLOAT)])
    return Trial(scope.graph(case.inputs, outputs), dict(case.feeds), case.special, largest)


def joined(trials: Sequence[Trial]) -> tuple[onnx.ModelProto, Values]:
    graph = onnx.GraphProto()
    for trial in trials:
        graph.MergeFrom(trial.graph)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return model, {name: value for trial in trials for name, value in trial.feeds.items()}


def assert_same_bits(actual: Values, expected: Values) -> None:
    assert_close(actual, expected, rtol=0, atol=0)
    for name, got, wanted in tensor_pairs(actual, expected):
        if is_real(got) and np.any((np.signbit(got) != np.signbit(wanted)) & (got == 0)):
            raise Mismatch(f"{name} has a zero of the other sign")


def without_size_names(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime shares buffers by the names of sizes, and fails if those then differ."""
    for port in model.graph.input:
        for axis in port.type.tensor_type.shape.dim:
            axis.ClearField("dim_param")
    return model


def reference_outputs(trials: Sequence[Trial], unjudged: list[Trial]) -> Values:
    if not trials:
        return {}
    model, feeds = joined(trials)
    try:
        return support.reference_outputs(without_size_names(model), feeds)
    except reference_errors():
        if len(trials) == 1:
            unjudged.extend(trials)
            return {}
    halves = trials[: len(trials) // 2], trials[len(trials) // 2 :]
    return {**reference_outputs(halves[0], unjudged), **reference_outputs(halves[1], unjudged)}


def compare(trials: Sequence[Trial]) -> int:
    """Returns how many of the graphs ONNX Runtime could not run."""
    model, feeds = joined(trials)
    plain = support.outputs(model, feeds, ["--disable=all", "--math=exact"])
    unjudged: list[Trial] = []
    answers = {
        "--math=exact": support.outputs(model, feeds, ["--math=exact"]),
        "--math=safe": support.outputs(model, feeds),
        "ONNX Runtime": reference_outputs([t for t in trials if not t.special], unjudged),
    }
    judge = "--math=exact"
    try:
        assert_same_bits(answers[judge], plain)
        for judge, values in answers.items():  # noqa: B007
            for trial in trials:
                if trial.graph.output[0].name in values:
                    trial.check(values, plain)
    except Mismatch as mismatch:
        raise Mismatch(f"{judge}: {mismatch}") from None
    return len(unjudged)


@dataclass
class Verdict:
    failures: list[str]
    unjudged: int = 0


def judge_all(seeds: Sequence[int]) -> Verdict:
    """Has a line for each graph that fails, found by halving the batch."""
    try:
        return Verdict([], compare([generate(seed) for seed in seeds]))
    except (Mismatch, PithError) as error:
        middle = len(seeds) // 2
        halves = [judge_all(seeds[:middle]), judge_all(seeds[middle:])] if middle else []
        lines = [line for half in halves for line in half.failures]
        whole = f"seeds {seeds[0]} to {seeds[-1]}: {error}"
        return Verdict(lines or [whole], sum(half.unjudged for half in halves))


@functools.cache
def reference_errors() -> tuple[type[Exception], ...]:
    from development.reference import onnxruntime

    state = onnxruntime.capi.onnxruntime_pybind11_state
    return state.Fail, state.InvalidArgument, state.InvalidGraph, state.RuntimeException


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--save", metavar="FILE", help="only writes the graphs as one model")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    if arguments.save:
        onnx.save(joined([generate(seed) for seed in seeds])[0], arguments.save)
        return
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    failed = unjudged = 0
    with multiprocessing.Pool(arguments.jobs) as pool:
        for verdict in pool.imap(judge_all, batches):
            failed += len(verdict.failures)
            unjudged += verdict.unjudged
            print(*(f"{line}\n" for line in verdict.failures), sep="", end="", flush=True)
    print(f"{failed} of {len(seeds)} graphs failed; ONNX Runtime could not run {unjudged}")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
