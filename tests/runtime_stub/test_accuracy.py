"""Whole models on which a faster method would give a wrong number."""

import numpy as np
import pytest

from support import check, f32, floats, i64, litert_outputs, operators, outputs, parse, with_weights

PICTURE = "float[1,16,32,32]"
ONES = np.ones((16, 16, 3, 3), np.float32)
CONVOLUTION = f"g ({PICTURE} x) => ({PICTURE} y) {{ y = Conv <pads = [1,1,1,1]> (x, w) }}"

ATTENTION = """
g (float[1,1,n,4] q, float[1,1,4,6] k, float[1,1,6,4] v, bool[n,6] keep) => (float[1,1,n,4] y) {
    scores = MatMul(q, k)
    masked = Where(keep, scores, never)
    shares = Softmax <axis = -1> (masked)
    y = MatMul(shares, v)
}"""


def convolved(x, w):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.einsum("nchwij,mcij->nmhw", windows, w)


@pytest.mark.parametrize("math", ["exact", "safe"])
def test_a_mask_grows_by_one_pixel(math):
    model = with_weights(
        f"""g ({PICTURE} x) => (bool[1,16,32,32] y) {{
            count = Conv <pads = [1,1,1,1]> (x, w)
            y = Greater(count, zero)
        }}""",
        w=ONES,
        zero=f32(0),
    )
    x = f32(floats(1, 16, 32, 32) > 2.7)
    check(model, {"x": x}, {"y": convolved(x, ONES) > 0}, flags=["--math", math])


def test_integer_weights_hide_a_large_pixel_behind_their_zeros():
    integers = np.clip(floats(32, 32, 3, 3) * 40, -127, 127).astype(np.int8)
    integers[3, :16, 2] = 0
    model = with_weights(
        """g (float[1,32,32,32] x) => (float[1,32,32,32] y) {
            w = DequantizeLinear(integers, step)
            y = Conv <pads = [1,1,1,1]> (x, w)
        }""",
        integers=integers,
        step=f32(0.0013),
    )
    x = floats(1, 32, 32, 32)
    x[0, :16, 9, 10] = 1e6
    w = integers * f32(0.0013)
    error = np.abs(outputs(model, {"x": x})["y"] - convolved(x, w))
    assert (error / convolved(np.abs(x), np.abs(w))).max() < 32 * np.finfo(np.float32).eps


def test_a_partial_convolution_is_zero_within_a_hole():
    w = floats(16, 16, 3, 3)
    model = with_weights(
        f"""g ({PICTURE} x, {PICTURE} known) => ({PICTURE} y) {{
            masked = Mul(x, known)
            total = Conv <pads = [1,1,1,1]> (masked, w)
            count = Conv <pads = [1,1,1,1]> (known, ones)
            safe = Add(count, epsilon)
            y = Div(total, safe)
        }}""",
        w=w,
        ones=ONES,
        epsilon=f32(1e-8),
    )
    x, known = floats(1, 16, 32, 32), np.ones((1, 16, 32, 32), np.float32)
    known[..., 10:22, 10:22] = 0
    y = convolved(x * known, w) / (convolved(known, ONES) + 1e-8)
    check(model, {"x": x, "known": known}, {"y": f32(y)})


@pytest.mark.parametrize("weights", ["f32", "f16"])
@pytest.mark.parametrize("odd", [np.nan, 1e9])
def test_an_odd_pixel_reaches_only_its_own_windows(odd, weights):
    x, w = floats(1, 16, 32, 32), f32(floats(16, 16, 3, 3).astype(np.float16) / 8)
    x[0, 0, 19, 19] = odd
    expected = {"y": f32(convolved(x, w))}
    check(with_weights(CONVOLUTION, w=w), {"x": x}, expected, flags=["--weights", weights])


def test_exact_math_lets_no_pixel_touch_a_sum_that_it_is_no_part_of():
    model = with_weights(CONVOLUTION, w=floats(16, 16, 3, 3))
    x = floats(1, 16, 32, 32)
    other = x.copy()
    other[:, :, 3] *= -1

    def top_rows(math):
        return [outputs(model, {"x": each}, ["--math", math])["y"][:, :, :2] for each in (x, other)]

    assert np.array_equal(*top_rows("exact"))
    assert not np.array_equal(*top_rows("safe"))


@pytest.mark.parametrize("queries", [5, 8])
@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_attention_drops_a_masked_score_whatever_it_is(junk, queries):
    model = with_weights(ATTENTION, never=f32(-np.inf))
    q, k, v = floats(1, 1, queries, 4), floats(1, 1, 4, 6), floats(1, 1, 6, 4)
    terms = np.exp(q @ k[..., :4])
    y = terms / terms.sum(-1, keepdims=True) @ v[:, :, :4]
    k[..., 4:] = junk
    inputs = {"q": q, "k": k, "v": v, "keep": np.tile(np.arange(6) < 4, (queries, 1))}
    assert "attention" in operators(model)
    check(model, inputs, {"y": y})
    for result in litert_outputs(model, [inputs]):
        np.testing.assert_allclose(result["y"], y, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("math", ["exact", "safe"])
def test_subnormal_likelihoods_are_kept(math):
    model = with_weights(
        "g (float[2,32] x) => (float[2,16] y) { p = Exp(x)  mixed = MatMul(p, w)  y = Log(mixed) }",
        w=np.full((32, 16), 1 / 32, np.float32),
    )
    x = np.full((2, 32), -85, np.float32)
    check(model, {"x": x}, {"y": x[:, :16]}, flags=["--math", math])


def test_the_average_of_a_whole_picture():
    model = """g (float[1,1,1440,2560] x) => (float[1,1,1,1] y) {
        y = AveragePool <kernel_shape = [1440, 2560]> (x)
    }"""
    x = f32(200 + 20 * np.random.default_rng(0).random((1, 1, 1440, 2560)))
    mean = f32(x.mean((2, 3), np.float64, keepdims=True))
    check(model, {"x": x}, {"y": mean}, rtol=1e-6)
    for result in litert_outputs(model, [{"x": x}]):
        np.testing.assert_allclose(result["y"], mean, rtol=1e-5)


@pytest.mark.parametrize("operator", ["ReduceMean", "ReduceSum"])
@pytest.mark.parametrize(
    ("declared", "shape", "axes"),
    [
        ("1,1080,1920,3", (1, 1080, 1920, 3), (1, 2)),
        ("1,h,w,3", (1, 1080, 1920, 3), (1, 2)),
        ("1000003,2", (1000003, 2), (0,)),
        ("b,2,n,2", (1, 2, 500001, 2), (1, 2)),
        ("b,n", (2, 3), (1,)),
    ],
)
def test_long_sums_in_litert(operator, declared, shape, axes):
    text = f"g (float[{declared}] x) => (y) {{ y = {operator} <keepdims = 0> (x, axes) }}"
    x = f32(np.random.default_rng(0).integers(195, 205, shape) / 255)
    expected = (np.mean if operator == "ReduceMean" else np.sum)(x, axes, np.float64)
    for result in litert_outputs(with_weights(text, axes=i64(axes)), [{"x": x}]):
        np.testing.assert_allclose(result["y"], expected, rtol=5e-5)


@pytest.mark.parametrize("length", ["n", "70000"])
def test_a_long_mean_of_halves_in_litert(length):
    model = f"g (float16[2, {length}] x) => (y) {{ y = ReduceMean(x, axes) }}"
    x = np.full((2, 70000), 1.5, np.float16)
    for result in litert_outputs(with_weights(model, axes=i64([1])), [{"x": x}]):
        assert result["y"].tolist() == [[1.5], [1.5]]


def test_a_mask_erodes_where_its_count_is_full():
    model = with_weights(
        """g (float[1,1,9,9] x) => (float[1,1,3,3] y) {
            count = Conv(x, ones)  share = Div(count, size)  y = Floor(share)
        }""",
        ones=np.ones((1, 1, 7, 7), np.float32),
        size=f32(49),
    )
    x = np.ones((1, 1, 9, 9), np.float32)
    x[0, 0, 0, 0] = 0
    check(model, {"x": x}, {"y": f32([[[[0, 1, 1], [1, 1, 1], [1, 1, 1]]]])}, rtol=0, atol=0)


@pytest.mark.parametrize("queries", [2, 8])
def test_attention_drops_padding_beside_a_bias(queries):
    model = parse(
        """g (float[1,1,n,4] q, float[1,1,6,4] k, float[1,1,6,4] v, float[n,6] bias, int64[1] keys)
            => (float[1,1,n,4] y) { y = Attention <scale = 1.0> (q, k, v, bias, , , keys) }""",
        opset=24,
    )
    q, k, v = floats(1, 1, queries, 4), floats(1, 1, 6, 4), floats(1, 1, 6, 4, seed=1)
    bias = floats(queries, 6)
    terms = np.exp(q @ k[0, 0, :4].T + bias[:, :4])
    y = terms / terms.sum(-1, keepdims=True) @ v[:, :, :4]
    k[:, :, 4:] = np.nan
    inputs = {"q": q, "k": k, "v": v, "bias": bias, "keys": i64([4])}
    check(model, inputs, {"y": y})
    for result in litert_outputs(model, [inputs]):
        np.testing.assert_allclose(result["y"], y, rtol=1e-4, atol=1e-5)
