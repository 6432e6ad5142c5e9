import pytest

from differential.differential import BATCH, judge_all


@pytest.mark.parametrize("first", range(0, 600, BATCH))
def test_random_graphs_agree(first: int) -> None:
    verdict = judge_all(range(first, first + BATCH))
    assert verdict.failures == []
    assert verdict.unjudged <= 1
