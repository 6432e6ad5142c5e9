"""Converts a model for one entrant, runs it under qemu, and scores the run."""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from benchmark import entrants, worker
from benchmark.arm import cycles, emulator, guest, guest_system
from benchmark.arm.scores import CALIBRATION, MODEL, Score
from benchmark.entrants import Failure
from benchmark.peers import LITERT_FILE, SOURCE, Array
from benchmark.results import PITH
from development import driver
from development.data_sets import Values, data_sets, fed_inputs, read_values
from development.environment import ROOT

LIBRARY = ROOT / "build" / "aarch64" / "libpith.so"


def centred_cosine(actual: Array, expected: Array) -> float:
    """Compares two whole tensors, each less its mean."""
    if (pair := worker.aligned(actual, expected)) is None:
        return 0.0
    found, expected = pair
    if expected.size == 0 or np.ptp(expected) == 0:
        return float(np.allclose(found, expected))  # A constant has no direction.
    found, expected = found - found.mean(), expected - expected.mean()
    lengths = np.linalg.norm(found) * np.linalg.norm(expected)
    return float(np.vdot(found, expected) / lengths) if 0 < lengths < np.inf else 0.0


def convert(runtime: str, flags: list[str], model: Path, work: Path) -> None:
    """Leaves in `work` what guest.py loads."""
    flags = [str(model) if flag == MODEL else flag for flag in flags]
    if runtime == PITH:
        driver.convert(model / SOURCE, work / guest.PITH_FILE, *flags)
        package = shutil.copytree(ROOT / "tools" / "python" / "pith", work / "pith")
        (package / "native" / "lib").mkdir(parents=True)
        shutil.copy(LIBRARY, package / "native" / "lib")
    elif runtime == "litert":
        (work / LITERT_FILE).parent.mkdir()
        driver.convert(model / SOURCE, work / LITERT_FILE, *flags)
    else:
        for file in model.glob(f"{SOURCE}*"):
            shutil.copy(file, work)
        if runtime != "ort":
            peer = entrants.Peer(runtime.removesuffix("16"), model, work)
            peer.step(peer.python, "convert")


def trace_run(runtime: str, cpu: str, work: Path) -> emulator.Trace:
    l2_kib = [core.l2_kib for core in cycles.CORES[cpu]]
    return guest_system.trace_module(["benchmark.arm.guest", runtime], cpu, work, l2_kib)


def run(
    score: Score, model: Path, feed: Values, outputs: list[str]
) -> tuple[emulator.Trace, list[Array]]:
    """Raises a Failure if the entrant cannot run the model."""
    runtime, *flags = score.entrant.replace("litert8", f"litert {CALIBRATION}").split()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / guest.QUESTION).write_bytes(pickle.dumps((feed, outputs)))
        try:
            convert(runtime, flags, model, work)
        except driver.PithError as error:
            print(error.message, file=sys.stderr)
            raise Failure("does not convert") from error
        try:
            trace = trace_run(runtime, score.cpu, work)
        except emulator.GuestError as error:
            print(error, file=sys.stderr)
            raise Failure("does not run") from error
        results = pickle.loads((work / guest.ANSWER).read_bytes())
    if len(results) != len(outputs):
        raise Failure("gives other outputs")
    return trace, results


def measure(score: Score, model: Path, blocks_to_show: int) -> None:
    """Fills in the score's figures, from the model's first data set."""
    graph = onnx.load(model / SOURCE, load_external_data=False).graph
    data_set = data_sets(model)[0]
    feed = read_values(data_set, "input", fed_inputs(graph, data_set))
    expected = read_values(data_set, "output", graph.output)
    try:
        trace, results = run(score, model, feed, list(expected))
    except Failure as failure:
        score.failed = str(failure)
        return
    pairs = list(zip(results, map(np.asarray, expected.values()), strict=True))
    score.error = float(np.max([worker.error(*pair) for pair in pairs]))
    score.cosine = min(centred_cosine(*pair) for pair in pairs)
    cores = cycles.CORES[score.cpu]
    estimate = cycles.estimate(trace, cores)
    score.instructions = trace.instructions
    score.cycles = {core.name: round(estimate.cycles(core)) for core in cores}
    score.l1_misses, *l2_misses = trace.misses
    score.l2_misses = dict(zip(score.cycles, l2_misses, strict=True))
    if blocks_to_show:
        print(estimate.costliest(blocks_to_show, cores[0]), file=sys.stderr)
