"""What an overflow of half floats means for a session's next run, and under its memory cap."""

import numpy as np
import pytest

import pith
from development import driver
from support import converted, with_weights
from support.halves import HARMLESS, IDENTITY, MASKED, WIDTH, masked


def test_the_next_run_is_judged_by_itself() -> None:
    with converted(masked(HARMLESS)) as path:
        session = pith.Session(path)
        session.run(None, MASKED)
        unknown = np.full_like(MASKED["x"], np.nan)
        assert np.isnan(session.run(None, {"x": unknown, "mask": unknown})[0]).all()


def test_a_product_without_room_to_run_again_fails() -> None:
    weights = np.repeat([1, -0.625, -0.625], 2048)[:, None] * np.ones(WIDTH)
    model = with_weights(
        f"""g (float16[256,{len(weights)}] x) => (float16[256,{WIDTH}] y) {{
            a = MatMul(x, w)  t = Tanh(a)  y = MatMul(t, B)
        }}""",
        w=weights.astype(np.float16),
        B=IDENTITY.astype(np.float16),
    )
    inputs = {"x": np.full((256, len(weights)), 36, np.float16)}
    with converted(model) as path:
        np.testing.assert_array_equal(pith.Session(path).run(None, inputs)[0], -1)
        cap = driver.report("inspect", path)["working_memory"]["bytes"]
        with pytest.raises(pith.HalfOverflowError, match='"a"'):
            pith.Session(path, memory_cap=cap).run(None, inputs)
