"""Which outputs and inputs `--state auto` pairs, which it leaves, and where it asks."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import pith
from support import f32, floats, parse, with_weights


def pairs(model: str | onnx.ModelProto, state: object = "auto") -> dict[str, str]:
    report = pith.convert(parse(model), Path("g.pith"), state=state)
    return {each["output"]: each["input"] for each in report["states"]}


def beside_a_state(given: str, result: str, shape: str = "1, 8") -> str:
    """`result` is computed from `given` as a filter would, and `h` surely is state."""
    return f"""g (float[{shape}] "{given}", float gain, float h)
      => (float[{shape}] "{result}", float hn) {{
      "{result}" = Mul("{given}", gain)
      sum = ReduceSum <keepdims = 0> ("{given}")
      hn = Add(h, sum)
    }}"""


def test_a_picture_is_no_state() -> None:
    model = """g (float[1, 3, 8, 8] image_in, float[1, 1, 8, 8] mask_in)
      => (float[1, 3, 8, 8] image_out) { image_out = Mul(image_in, mask_in) }"""
    with pytest.raises(pith.UsageError, match="--state OUTPUT=INPUT"):
        pairs(model)
    assert not pith.inspect(parse(model))["likely_states"]


@pytest.mark.parametrize(
    ("given", "result", "shape"),
    [
        ("tile_in", "tile_out", "1, 3, 8, 8"),
        ("audio_in", "audio_out", "1, 8"),
        ("input_1", "output_1", "1, 8"),
        ("input_lengths", "output_lengths", "1"),
        ("input_hidden_states", "output_hidden_states", "1, 2, 8"),
    ],
)
def test_data_beside_a_state_is_left(given: str, result: str, shape: str) -> None:
    assert pairs(beside_a_state(given, result, shape)) == {"hn": "h"}


@pytest.mark.parametrize(
    ("given", "result"),
    [
        ("cached_key_0", "new_cached_key_0"),
        ("processed_lens", "new_processed_lens"),
        ("cache_last_channel_len", "cache_last_channel_next_len"),
        ("input_states_1", "output_states_1"),
        ("rolling_spec_buf_x", "new_rolling_spec_buf_x"),
        ("erb_h0", "erb_h1"),
        ("r1i", "r1o"),
        ("past_ssm.0", "present_ssm.0"),
        ("convStateIn", "convStateOut"),
        ("state", "stateN"),
        ("att_cache", "r_att_cache"),
        ("conv_state", "conv_state_o"),
        ("state_i", "state_i_out"),
        ("cx", "cy"),
        ("c0", "ct"),
    ],
)
def test_names_that_exporters_give_to_state(given: str, result: str) -> None:
    assert pairs(beside_a_state(given, result)) == {result: given, "hn": "h"}


@pytest.mark.parametrize(
    ("given", "result"),
    [
        ("z_in", "z_out"),
        ("prev_frame", "next_frame"),
        ("input_buffer", "output_buffer"),
        ("rnn_state", "hidden"),
    ],
)
def test_a_doubtful_pair_is_for_the_user_to_name(given: str, result: str) -> None:
    model = beside_a_state(given, result)
    with pytest.raises(pith.UsageError, match=f"--state {result}={given}.*--state hn=h"):
        pairs(model)
    assert pairs(model, ["auto", f"{result}={given}"]) == {result: given, "hn": "h"}


def test_the_only_input_to_feed_is_no_state() -> None:
    model = """g (float[4] z_in, float[4] h_in) => (float[4] z_out, float[4] h_out) {
      h_out = Add(h_in, z_in)
      z_out = Tanh(h_out)
    }"""
    assert pairs(model) == {"h_out": "h_in"}


def test_a_buffer_that_is_concatenated_onto() -> None:
    model = """g (float[2] x, float[4] input_buffer) => (float[6] y, float[4] output_buffer)
      <int64[1] start = {2}, int64[1] end = {6}> {
      whole = Concat <axis = 0> (input_buffer, x)
      output_buffer = Slice(whole, start, end)
      y = Neg(whole)
    }"""
    assert pairs(model) == {"output_buffer": "input_buffer"}


def test_a_cache_whose_output_has_another_name() -> None:
    model = """g (float[1, 2] x, float[n, 2] k_cache, float[n, 2] v_cache)
      => (float[m, 2] y, float[m, 2] k, float[m, 2] v) {
      k = Concat <axis = 0> (k_cache, x)
      negated = Neg(x)
      v = Concat <axis = 0> (v_cache, negated)
      y = Mul(k, v)
    }"""
    assert pairs(model) == {"k": "k_cache", "v": "v_cache"}


def test_a_decoder_reads_a_memory_that_is_no_state() -> None:
    model = """g (float[1, 8] x, float[s, 8] memory, float[1, 8] h)
      => (float[1, 8] hidden, float[1, 8] hn) {
      scores = Gemm <transB = 1> (x, memory)
      hidden = MatMul(scores, memory)
      hn = Add(h, hidden)
    }"""
    assert pairs(model) == {"hn": "h"}


def test_a_counter() -> None:
    model = """g (float[n] x, int64[1] seen_in) => (float[n] y, int64[1] seen_out) {
      y = Neg(x)
      n = Shape(x)
      seen_out = Add(seen_in, n)
    }"""
    assert pairs(model) == {"seen_out": "seen_in"}


def layers(first: str, second: str, extra: str = "") -> str:
    return f"""g (float[2] x, float[2] state_1, float[2] state_2)
      => (float[2] {first}, float[2] {second}{extra and f", float[2] {extra}"}) {{
      {first} = Add(state_1, x)
      {second} = Add(state_2, {first})
      {extra and f"{extra} = Neg({second})"}
    }}"""


def test_outputs_that_count_from_0_and_inputs_from_1() -> None:
    found = pairs(layers("out_state_0", "out_state_1"))
    assert found == {"out_state_0": "state_1", "out_state_1": "state_2"}
    session = pith.Session("g.pith")
    for total in 1, 3, 6:
        assert session.run(["out_state_1"], {"x": f32([1, 1])})[0].tolist() == [total, total]


@pytest.mark.parametrize(
    "names", [("out_state_1", "out_state_0"), ("out_state_0", "out_state_1", "out_state_2")]
)
def test_numbers_that_the_graph_does_not_bear_out(names: tuple[str, ...]) -> None:
    with pytest.raises(pith.UsageError, match="cannot tell"):
        pairs(layers(*names))


@pytest.mark.parametrize(
    "names", [("a", "b", "p", "q"), ("state_0", "state_1", "new_state_1", "new_state_0")]
)
def test_a_recurrent_cell_pairs_its_states_whatever_their_names(names: tuple[str, ...]) -> None:
    h, c, last_h, last_c = names
    text = f"""g (float[t, 1, 4] x, float[1, 1, 3] {h}, float[1, 1, 3] {c})
      => (float[t, 1, 1, 3] y, float[1, 1, 3] {last_h}, float[1, 1, 3] {last_c}) {{
      y, {last_h}, {last_c} = LSTM <hidden_size = 3> (x, w, r, , , {h}, {c})
    }}"""
    model = with_weights(text, w=floats(1, 12, 4), r=floats(1, 12, 3))
    assert pairs(model) == {last_h: h, last_c: c}


@pytest.mark.parametrize("first", [0, 1])
def test_a_layer_that_joins_its_state_to_the_last_layers(first: int) -> None:
    a, b = f"out_state_{first}", f"out_state_{first + 1}"
    text = f"""g (float[2] x, float[2] state_1, float[2] state_2) => (float[2] {a}, float[2] {b}) {{
      lower = Concat <axis = 0> (x, state_1)
      {a} = MatMul(lower, w)
      upper = Concat <axis = 0> ({a}, state_2)
      {b} = MatMul(upper, w)
    }}"""
    assert pairs(with_weights(text, w=floats(4, 2))) == {a: "state_1", b: "state_2"}


def test_a_skip_connection_is_no_delay() -> None:
    model = """g (float[2] z_in, float gain) => (float[2] z_out, float[4] y) {
      z_out = Mul(z_in, gain)
      y = Concat <axis = 0> (z_in, z_out)
    }"""
    with pytest.raises(pith.UsageError, match="cannot tell"):
        pairs(model)


def test_a_cache_is_preferred_to_the_input_that_it_is_named_after() -> None:
    model = """g (float[n] x, float[p] past_x) => (float[a] present_x) {
      present_x = Concat <axis = 0> (past_x, x)
    }"""
    assert pairs(model) == {"present_x": "past_x"}
    session = pith.Session("g.pith")
    session.run(None, {"x": f32([1])})
    np.testing.assert_array_equal(session.run(["present_x"], {"x": f32([2])})[0], [1, 2])


@pytest.mark.parametrize(
    ("given", "result"), [("cell_image_in", "cell_image_out"), ("past_frame", "present_frame")]
)
def test_a_picture_that_is_named_as_state_too_is_doubtful(given: str, result: str) -> None:
    with pytest.raises(pith.UsageError, match=f"--state {result}={given}"):
        pairs(beside_a_state(given, result, "1, 3, 8, 8"))


def test_an_encoders_last_hidden_state_is_data() -> None:
    assert pairs(beside_a_state("hidden_state", "last_hidden_state")) == {"hn": "h"}


def test_numbers_that_the_graph_crosses() -> None:
    with pytest.raises(pith.UsageError, match="cannot tell"):
        pairs("""g (float x, float state_1, float state_2)
          => (float out_state_1, float out_state_2) {
          out_state_2 = Add(x, state_1)
          out_state_1 = Mul(x, state_2)
        }""")
