"""The cases that the onnx package ships, as .tflite files in LiteRT.

Each passes, unless litert_refusals.txt names it. Then it must be refused.
"""

from pathlib import Path

import pytest

from conformance import all_cases
from litert_conformance import outcome

CASES = [case for case in all_cases() if not case.name.startswith("light/")]
LINES = Path(__file__).with_name("litert_refusals.txt").read_text().splitlines()
REFUSED = {name: modes for name, *modes in map(str.split, LINES) if not name.startswith("#")}
SHARDS = [("plain", first, 8) for first in range(8)] + [("weights", 3, 16), ("symbolic", 5, 16)]


@pytest.mark.parametrize(("mode", "first", "step"), SHARDS)
def test_cases_pass_unless_listed(mode: str, first: int, step: int) -> None:
    surprises = {}
    for case in CASES[first::step]:
        kind, why = outcome(case, mode)
        if kind != ("refused" if mode in REFUSED.get(case.name, []) else "pass"):
            surprises[case.name] = (kind, why)
    assert surprises == {}


def test_the_list_names_only_cases() -> None:
    assert set(REFUSED) <= {case.name for case in CASES}
