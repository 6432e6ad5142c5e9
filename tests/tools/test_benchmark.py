"""The benchmark's comparisons, and a run of it without peers."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from onnx import numpy_helper

from benchmark import chart, tables
from benchmark.results import Entry, Results
from support import f32


def entry(*times: float, error: float = 0) -> Entry:
    rounds = [
        {"run_ms": ms, "first_answer_ms": 2 * ms, "private_mb": ms, "mapped_mb": 0} for ms in times
    ]
    return Entry({"convert_s": 1, "error": error, "multiply_adds": 25e6}, {1: rounds})


def test_pith_is_compared_with_the_best_peer_that_answers_rightly() -> None:
    failed = Entry({"failed": "does not convert"})
    results = Results("a <chip>", {"gflops": 100, "gigabytes": 10}, [1])
    results.models = {
        "a&b": {"pith": entry(9, 1), "ort": entry(8), "mnn": entry(0.1, error=0.2)},
        "close": {"pith": entry(2), "ort": entry(3), "mnn": entry(1, 5)},
        "alone": {"pith": entry(1), "ort": failed, "mnn": entry(1, error=float("nan"))},
    }
    assert results.leads("run_ms", 1) == {"a&b": 8, "close": 0.5}
    assert results.mean_lead("run_ms", 1) == pytest.approx(2)
    results.models["brief"] = {"pith": entry(0.01), "ort": entry(0.1), "mnn": failed}
    assert results.mean_lead("run_ms", 1) == pytest.approx(2)
    markdown = tables.markdown(results)
    assert "| Steady run | **2.00×** (0.500× `close`) |" in markdown
    assert "| `a&b` | 1.00 | 8.00 | wrong answers | 8.00× | 50% arithmetic |" in markdown
    assert "| `alone` | 1.00 | does not convert | wrong answers |  |" in markdown
    words = [element.text for element in ElementTree.fromstring(chart.svg(results))]
    assert {"a&b", "8.00×", "Steady run: 2.00×"} <= set(words)


def test_answers_are_checked_before_anything_is_timed(affine_onnx: Path) -> None:
    data_set = Path("zoo/affine/test_data_set_0")
    data_set.mkdir(parents=True)
    affine_onnx.rename(data_set.with_name("model.onnx"))

    def record(file: str, name: str, values: list[float]) -> None:
        tensor = numpy_helper.from_array(f32([values]), name)
        (data_set / file).write_bytes(tensor.SerializeToString())

    def benchmark(*arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "benchmark", "zoo", *arguments, "--seconds=0", "--peers"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    record("input_0.pb", "x", [1, 1, 1])
    record("output_0.pb", "y", [0, 22])
    assert "| `affine` | " in benchmark("--keep=work", "--rounds=2", "--threads=1").stdout
    pith = json.loads(Path("work/figures.json").read_text())["models"]["affine"]["pith"]
    assert (pith["prepared"]["multiply_adds"], len(pith["rounds"]["1"])) == (6, 2)

    record("output_0.pb", "y", [0, 11])
    assert "Pith's answers are off by 1 of the largest" in benchmark().stderr
    assert "has no other/model.onnx" in benchmark("other").stderr
