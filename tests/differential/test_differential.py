import pytest

from differential.differential import BATCH, failures


@pytest.mark.parametrize("first", range(0, 600, BATCH))
def test_random_graphs_agree(first: int) -> None:
    assert failures(range(first, first + BATCH)) == []
