"""Every case that the onnx package ships, in every mode."""

import pytest

from conformance import CORRECTED, RANDOM, REFUSED, Case, all_cases, failures

CASES = all_cases()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case: Case) -> None:
    if problems := [f"[{mode}] {problem}" for mode, problem in failures(case).items()]:
        pytest.fail("\n".join(problems), pytrace=False)


def test_the_package_has_all_its_cases() -> None:
    assert sum(case.name.startswith("node/") for case in CASES) == 1765
    assert len(CASES) == 1765 + 140 + 9


def test_exceptions_name_real_cases() -> None:
    assert not (REFUSED | RANDOM | CORRECTED) - {case.name for case in CASES}
