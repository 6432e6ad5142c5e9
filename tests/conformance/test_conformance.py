"""Every case that the onnx package ships, in every mode."""

import pytest

from conformance import MODES, RANDOM, REFUSED, Case, all_cases, failure

CASES = all_cases()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case: Case) -> None:
    failures = [f"[{mode}] {problem}" for mode in MODES if (problem := failure(case, mode))]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


def test_the_package_has_all_its_cases() -> None:
    assert sum(case.name.startswith("node/") for case in CASES) == 1765
    assert len(CASES) == 1765 + 140 + 9


def test_exceptions_name_real_cases() -> None:
    assert not (REFUSED | RANDOM) - {case.name for case in CASES}
