"""A sample of the cases that the onnx package ships, as .tflite files in LiteRT."""

import pytest

from conformance import all_cases
from litert_conformance import outcome

CASES = [case for case in all_cases() if not case.name.startswith("light/")]


@pytest.mark.parametrize(
    ("mode", "first", "step", "least"),
    [("plain", 0, 8, 180), ("weights", 3, 16, 90), ("symbolic", 5, 16, 80)],
)
def test_cases_pass_or_are_refused(mode: str, first: int, step: int, least: int) -> None:
    outcomes = {case.name: outcome(case, mode) for case in CASES[first::step]}
    assert {name: why for name, (kind, why) in outcomes.items() if kind == "fail"} == {}
    assert sum(kind == "pass" for kind, _ in outcomes.values()) >= least


@pytest.mark.parametrize("name", ["mish", "reduce_max_empty_set", "reduce_log_sum_exp_empty_set"])
def test_where_literts_own_kernels_would_be_wrong(name: str) -> None:
    (case,) = (case for case in CASES if case.name == f"node/{name}")
    assert outcome(case) == ("pass", "")
