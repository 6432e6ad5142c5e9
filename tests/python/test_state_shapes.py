"""How large a state starts: a session answers as ONNX Runtime does from the right zeros."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import pith
from development.data_sets import Values
from support import f32, floats, i64, parse, reference_outputs, with_weights

SLICING = {
    "one": i64([1]),
    "two": i64([2]),
    "back1": i64([-1]),
    "back2": i64([-2]),
    "back3": i64([-3]),
    "zero": i64([0]),
    "end": i64([1000000]),
}


def check_stream(
    model: onnx.ModelProto, feed: Values, first: dict[str, tuple[int, ...]], **options: object
) -> None:
    report = pith.convert(model, Path("g.pith"), state="auto", **options)
    assert [each["input"] for each in report["states"]] == list(first)
    session = pith.Session("g.pith")
    states: Values = {name: np.zeros(shape, np.float32) for name, shape in first.items()}
    for _ in range(3):
        expected = reference_outputs(model, feed | states)
        actual = session.run(list(expected), feed)
        for got, wanted in zip(actual, expected.values(), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True)
        states = {each["input"]: expected[each["output"]] for each in report["states"]}


def streaming(body: str, time: str = "t") -> onnx.ModelProto:
    """`joined` is the cache and then the new frames."""
    text = f"""g (float[1, 2, {time}] x, float[1, 2, l] cache)
      => (float[?, ?, ?] y, float[?, ?, ?] new_cache) {{
      joined = Concat <axis = 2> (cache, x)
      frames = Shape <start = 2> (x)
      {body}
    }}"""
    return with_weights(text, w=floats(2, 2, 3, seed=1), **SLICING)


LAST_TWO = "new_cache = Slice(joined, back2, end, two)"
AS_LONG = "new_cache = Slice(joined, frames, end, two)"
ATTEND = """turned = Transpose <perm = [0, 2, 1]> (x)
  scores = MatMul(turned, joined)
  weights = Softmax(scores)
  values = Transpose <perm = [0, 2, 1]> (joined)
  y = MatMul(weights, values)"""


@pytest.mark.parametrize("time", ["t", "8"])
@pytest.mark.parametrize(
    ("body", "length"),
    [
        (f"y = Conv(joined, w) {LAST_TWO}", 2),
        (f"y = Conv <strides = [2]> (joined, w) {LAST_TWO}", 2),
        (f"y = Conv <dilations = [2]> (joined, w) {AS_LONG}", 4),
        (f"a = Conv(joined, w) y = Conv(a, w) {AS_LONG}", 4),
        (f"a = MaxPool <kernel_shape = [4]> (joined) y = Add(a, x) {AS_LONG}", 3),
        (f"y = Slice(joined, zero, frames, two) {LAST_TWO}", 2),
        (f"{ATTEND} {LAST_TWO}", 0),
    ],
    ids=["causal", "strided", "dilated", "stacked", "residual", "delay", "attention"],
)
def test_a_cache_of_frames(body: str, length: int, time: str) -> None:
    check_stream(streaming(body, time), {"x": floats(1, 2, 8)}, {"cache": (1, 2, length)})


def test_a_window_that_is_weighed_by_hand() -> None:
    """As in Mamba. One entry would broadcast against the weights, and so fail silently."""
    body = "new_cache = Slice(joined, back3, end, two) y = Mul(new_cache, w)"
    check_stream(streaming(body, "1"), {"x": floats(1, 2, 1)}, {"cache": (1, 2, 3)})


def test_a_state_that_is_packed_from_several() -> None:
    """As in DeepFilterNet."""
    text = """g (float[2] x, float[?] states) => (float[?] new_states) <int64[2] parts = {2, 3}> {
      last, older = Split(states, parts)
      kept = Slice(older, one, end)
      newest = ReduceSum(last)
      new_states = Concat <axis = 0> (x, kept, newest)
    }"""
    check_stream(with_weights(text, **SLICING), {"x": floats(2)}, {"states": (5,)})


def test_each_layer_has_its_own_context() -> None:
    text = """g (float[n, 2, t] x, float[?, 2, ?] cache_0, float[?, 2, ?] cache_1)
      => (float[n, 2, t] y, float[?, 2, ?] new_cache_0, float[?, 2, ?] new_cache_1) {
      a = Concat <axis = 2> (cache_0, x)
      new_cache_0 = Slice(a, back2, end, two)
      b = Conv(a, w)
      c = Concat <axis = 2> (cache_1, b)
      new_cache_1 = Slice(c, back1, end, two)
      y = Conv(c, v)
    }"""
    model = with_weights(text, w=floats(2, 2, 3), v=floats(2, 2, 2), **SLICING)
    check_stream(model, {"x": floats(3, 2, 5)}, {"cache_0": (3, 2, 2), "cache_1": (3, 2, 1)})


@pytest.mark.parametrize("batch", ["n", "2", "1"])
@pytest.mark.parametrize(("cell", "gates"), [("GRU", 3), ("RNN", 1)])
def test_the_batch_of_a_recurrent_cell(cell: str, gates: int, batch: str) -> None:
    text = f"""g (float[time, {batch}, 4] x, float[1, batch, 3] h0)
      => (float[time, 1, ?, 3] y, float[1, ?, 3] hn) {{
      y, hn = {cell} <hidden_size = 3> (x, w, r, , , h0)
    }}"""
    model = with_weights(text, w=floats(1, 3 * gates, 4), r=floats(1, 3 * gates, 3))
    size = 1 if batch == "1" else 2
    check_stream(model, {"x": floats(5, size, 4)}, {"h0": (1, size, 3)})


def test_the_batch_of_a_cell_behind_a_branch() -> None:
    """As in Silero VAD, where the branches differ in rank and so hide the sizes."""
    text = """g (float[?, 4] x, bool flat, float[1, ?, 3] h0) => (float[1, ?, 3] hn) {
      steps = If(flat) <
        then_branch = a () => (float[1, ?, 4] one) { one = Unsqueeze(x, zero) },
        else_branch = b () => (float[] same) { same = Identity(x) }>
      y, hn = GRU <hidden_size = 3> (steps, w, r, , , h0)
    }"""
    model = with_weights(text, w=floats(1, 9, 4), r=floats(1, 9, 3), zero=i64([0]))
    check_stream(model, {"x": floats(2, 4), "flat": np.array(True)}, {"h0": (1, 2, 3)})


def test_a_state_that_is_expanded_to_a_size_that_the_data_decide() -> None:
    """As in RobustVideoMatting, whose states' sizes are named like the picture's."""
    text = """g (float[batch, 2, height, width] src, float[4] scales,
                 float[batch, channels, height, width] r1i) => (float[?, ?, ?, ?] r1o) {
      small = Resize(src, , scales)
      shape = Shape(small)
      wide = Expand(r1i, shape)
      r1o = Add(wide, small)
    }"""
    feed = {"src": floats(1, 2, 8, 6), "scales": f32([1, 1, 0.5, 0.5])}
    check_stream(parse(text), feed, {"r1i": (1, 1, 1, 1)})


def test_the_shape_of_the_output_that_feeds_it() -> None:
    text = """g (float[n, 3] x, float[?, ?] state_in) => (float y, float[n, 3] state_out) {
      y = ReduceMax <keepdims = 0> (state_in)
      state_out = Neg(x)
    }"""
    check_stream(parse(text), {"x": floats(2, 3)}, {"state_in": (2, 3)})


def test_the_shape_of_another_states_default() -> None:
    text = """g (float x, float[?] state_a, float[?] state_b)
      => (float[?] new_state_a, float[?] new_state_b) {
      new_state_a = Add(state_a, x)
      new_state_b = Add(state_b, state_a)
    }"""
    report = pith.convert(with_weights(text, state_a=floats(3)), Path("g.pith"), state="auto")
    assert [each["start"] for each in report["states"]] == ["its default", "zeros [3]"]


def test_the_cache_of_group_query_attention() -> None:
    """As onnxruntime-genai writes it: a mask gives the length, and even the width is open."""
    text = """g (float[n, t, 16] q, int32[n] ends, int64[n, all] mask, float[?, 2, ?, ?] past_key,
                 float[?, 2, ?, ?] past_value)
      => (float[n, t, 16] y, float[?, 2, ?, 8] present_key, float[?, 2, ?, 8] present_value) {
      length = Shape <start = 1> (mask)
      scalar = Squeeze(length)
      total = Cast <to = 6> (scalar)
      y, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads = 2, kv_num_heads = 2> (q, q, q, past_key, past_value, ends, total)
    }"""
    feed = {"q": floats(1, 3, 16), "ends": np.array([2], np.int32), "mask": i64([[1, 1, 1]])}
    empty = dict.fromkeys(["past_key", "past_value"], (1, 2, 0, 8))
    check_stream(parse(text, domains={"com.microsoft": 1}), feed, empty)


UNSETTLED = [
    f"y = Slice(joined, zero, frames, two) {AS_LONG}",
    f"y = Conv <strides = [2]> (joined, w) {AS_LONG}",
    f"y = ReduceMean(joined, two) {LAST_TWO}",
    f"{ATTEND} {AS_LONG}",
]


@pytest.mark.parametrize("body", UNSETTLED, ids=["delay", "strided", "mean", "attention"])
def test_a_length_that_the_graph_leaves_open(body: str) -> None:
    with pytest.raises(pith.UsageError, match=r"axis 2 of the state 'cache'.*--dim l=N"):
        pith.convert(streaming(body), Path("g.pith"), state="auto")
    for length in 2, range(2, 9):
        feed = {"x": floats(1, 2, 8)}
        check_stream(streaming(body), feed, {"cache": (1, 2, 2)}, dim={"l": length})


def test_a_named_pair_leaves_an_open_length_to_the_app() -> None:
    pith.convert(streaming(UNSETTLED[0]), Path("g.pith"), state="new_cache=cache")
    session, x = pith.Session("g.pith"), floats(1, 2, 3)
    with pytest.raises(pith.InvalidInputError, match="'cache' must be set before the first run"):
        session.run(None, {"x": x})
    session.run(None, {"x": x, "cache": floats(1, 2, 3, seed=1)})
    np.testing.assert_array_equal(session.run(None, {"x": -x})[0], x)
