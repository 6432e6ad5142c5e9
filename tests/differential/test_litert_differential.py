from differential.litert_differential import judge_all


def test_random_graphs_agree() -> None:
    failures, refusals = judge_all(0, 240)
    assert failures == []
    assert len(refusals) <= 2, refusals
