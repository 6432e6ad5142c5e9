"""`samples=`, given as feeds."""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import pith
from support import floats, with_weights

MODEL = with_weights(
    "g (float[n, 64] file, float[1] k) => (float[n, 64] y) { t = Mul(file, k)  y = MatMul(t, w) }",
    w=floats(64, 64),
)
ROWS = floats(4, 2, 64, seed=1)
ONE = np.ones(1, np.float32)


def cosine(samples: Any) -> float:
    report = pith.convert(MODEL, "m.pith", weights="auto", max_mb=0.004, samples=samples)
    return float(report["automatic_weights"]["cosine"])


def test_feeds_in_any_form() -> None:
    for i, rows in enumerate(ROWS):
        np.savez(f"{i}.npz", rows, ONE)
    expected = cosine([f"{i}.npz" for i in range(4)])
    assert cosine({"file": rows, "k": ONE} for rows in ROWS) == expected
    assert cosine([{"file": rows.tolist(), "k": [1.0]} for rows in ROWS]) == expected
    assert cosine(zip(ROWS, [ONE] * 4, strict=True)) == expected
    assert cosine([Path("0.npz"), *((rows, ONE) for rows in ROWS[1:])]) == expected
    assert cosine({"file": ROWS, "k": ONE}) == expected
    assert len({cosine(f"{i}.npz") for i in range(4)}) == 4


def test_a_generators_feeds_are_not_held() -> None:
    def feeds() -> Iterator[dict[str, Any]]:
        for seed in range(64):
            yield {"file": floats(1024, 64, seed=seed), "k": ONE}

    tracemalloc.start()
    cosine(feeds())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20  # Together they have 16 MiB.


def test_mistakes() -> None:
    with pytest.raises(pith.UsageError, match="empty"):
        cosine(iter([]))
    with pytest.raises(pith.UsageError, match="not int"):
        cosine(3)
    with pytest.raises(pith.InvalidInputError, match="'k' of sample 1 is no array"):
        cosine([{"file": ROWS[0], "k": ONE}, {"file": ROWS[0], "k": object()}])
    with pytest.raises(pith.InvalidInputError, match=r"^'samples\[1\]' has no array named 'k'"):
        cosine([{"file": ROWS[0], "k": ONE}, {"file": ROWS[0]}])
