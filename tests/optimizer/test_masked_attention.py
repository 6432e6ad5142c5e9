"""Attention whose scores are replaced by a filling is fused, and keeps its answers."""

import numpy as np
import pytest

from support import check, f32, floats, litert_outputs, operators, reference_outputs, with_weights

MASKINGS = {
    "kept": "masked = Where(keep, scores, filling)",
    "hidden": "masked = Where(keep, filling, scores)",
    "after-a-bias": "sum = Add(scores, bias)  masked = Where(keep, sum, filling)",
    "before-a-bias": "some = Where(keep, scores, filling)  masked = Add(some, bias)",
    "twice": "some = Where(keep, scores, filling)  masked = Where(padding, filling, some)",
    "before-the-scale": "some = Where(keep, scores, filling)  masked = Div(some, three)",
}
LOWEST = np.finfo(np.float32).min


def attention(masking, filling):
    return with_weights(
        f"""g (float[1,2,n,8] q, float[1,2,8,t] k, float[1,2,t,8] v, bool[n,t] keep,
               float[n,t] bias, bool[t] padding) => (float[1,2,n,8] y) {{
          scores = MatMul(q, k)  {MASKINGS[masking]}
          shares = Softmax(masked)  y = MatMul(shares, v)
        }}""",
        filling=f32(filling),
        three=f32(3),
    )


def feed(queries, keys=110):
    keep = floats(queries, keys) > 0
    keep[0], keep[1] = False, True
    return {
        "q": floats(1, 2, queries, 8),
        "k": floats(1, 2, 8, keys),
        "v": floats(1, 2, keys, 8),
        "keep": keep,
        "bias": floats(queries, keys, seed=1),
        "padding": np.arange(keys) > 100,
    }


@pytest.mark.parametrize("filling", [LOWEST, -1e4, 0, -np.inf])
@pytest.mark.parametrize("masking", MASKINGS)
def test_whole_rows_and_odd_scores(masking, filling) -> None:
    model = attention(masking, filling)
    assert "softmax" not in operators(model)
    for queries in (4, 70):
        inputs = feed(queries)
        inputs["k"][0, 0, 0, 3] = np.nan
        inputs["k"][0, 0, 1, 99] = np.inf
        inputs["v"][0, 1, 7, 2] = np.inf
        check(model, inputs)


@pytest.mark.parametrize("masking", MASKINGS)
def test_whole_blocks_are_filled(masking) -> None:
    inputs = feed(200, 250)
    inputs["keep"] = np.tri(200, 250, -70, dtype=bool)
    check(attention(masking, LOWEST), inputs)


@pytest.mark.parametrize("masking", MASKINGS)
def test_litert_gets_the_plain_operators(masking) -> None:
    model, inputs = attention(masking, -1e4), feed(4)
    for found in litert_outputs(model, [inputs], ["--dim=n=4", "--dim=t=110"]):
        np.testing.assert_allclose(found["y"], reference_outputs(model, inputs)["y"], atol=2e-3)


@pytest.mark.parametrize("filling", [LOWEST, -1e4, -30, -np.inf])
@pytest.mark.parametrize("masking", ["kept", "after-a-bias", "before-a-bias"])
@pytest.mark.parametrize("odd", [None, "q", "k", "v"])
def test_skipping_the_keys_outside_a_band_changes_nothing(masking, filling, odd) -> None:
    inputs = feed(200, 250)
    inputs["keep"] = np.tri(200, 250, 50, dtype=bool)
    inputs["bias"] = np.where(np.tri(200, 250, -20, dtype=bool), f32(filling), f32(0))
    if odd is not None:
        inputs[odd][0, 1, -1, -1] = np.inf
    check(attention(masking, filling), inputs)
