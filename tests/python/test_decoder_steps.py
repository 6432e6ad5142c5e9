"""--tokens-only, --last-position and --piece give what ONNX Runtime does when it is fed by hand."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

import pith
from development.data_sets import Array
from development.environment import ROOT
from support import f32, floats, litert_outputs, parse, reference_outputs, save
from support.decoders import (
    CACHES,
    POSITIONS,
    WIDTH,
    WORDS,
    decoder,
    logits_after,
    tokens,
    whole_feed,
)
from support.verifying import record

STYLES = ["gathered", "added", "triangular", "grouped"]
BOTH: dict[str, Any] = {"state": "auto", "tokens_only": True, "last_position": True}

# The first run takes the encoder's keys from its states, and later ones from their cache.
MERGED = """
g (int64[b, source] attention_mask, float[b, n, 4] inputs_embeds, float[b, source, 4] encoded,
   int64[b, total] decoder_attention_mask, int64[n] cache_position, bool[1] use_cache_branch,
   float[b, past, 4] "past_key_values.0.decoder.key",
   float[b, kept, 4] "past_key_values.0.encoder.key")
=> (float[b, n, 4] logits, float[b, total, 4] "present.0.decoder.key",
    float[b, kept, 4] "present.0.encoder.key") {
  one = Constant <value = int64[1] {1}> ()
  places = Unsqueeze(cache_position, one)
  turns = Cast <to = 1> (places)
  x = Add(inputs_embeds, turns)
  own_row = Unsqueeze(decoder_attention_mask, one)
  own_bias = Cast <to = 1> (own_row)
  other_row = Unsqueeze(attention_mask, one)
  other_bias = Cast <to = 1> (other_row)
  logits, "present.0.decoder.key", "present.0.encoder.key" = If(use_cache_branch) <
    then_branch = later () => (float[b, n, 4] y1, float[b, total, 4] own1, float[0, 1, 4] none) {
      own1 = Concat <axis = 1> ("past_key_values.0.decoder.key", x)
      other1 = Identity("past_key_values.0.encoder.key")
      none = Constant <value = float[0, 1, 4] {}> ()
      FIRST
    },
    else_branch = first () => (float[b, n, 4] y2, float[b, n, 4] own2, float[b, source, 4] other2) {
      own2 = Identity(x)
      other2 = Sin(encoded)
      SECOND
    }>
}
"""
ATTENTIONS = """
      own_turned@ = Transpose <perm = [0, 2, 1]> (own@)
      own_scores@ = MatMul(x, own_turned@)
      own_masked@ = Add(own_scores@, own_bias)
      own_shares@ = Softmax(own_masked@)
      h@ = MatMul(own_shares@, own@)
      other_turned@ = Transpose <perm = [0, 2, 1]> (other@)
      other_scores@ = MatMul(h@, other_turned@)
      other_masked@ = Add(other_scores@, other_bias)
      other_shares@ = Softmax(other_masked@)
      y@ = MatMul(other_shares@, other@)
"""


def merged() -> onnx.ModelProto:
    text = MERGED.replace("FIRST", ATTENTIONS.replace("@", "1"))
    return parse(text.replace("SECOND", ATTENTIONS.replace("@", "2")))


def session_of(model: onnx.ModelProto, memory_cap: int = 0, **flags: Any) -> pith.Session:
    pith.convert(model, "m.pith", **flags)
    return pith.Session(Path("m.pith").read_bytes(), memory_cap=memory_cap)


def step(session: pith.Session, ids: Array) -> Array:
    return np.asarray(session.run(None, {"input_ids": ids})[0])


def assert_same(actual: Array, expected: Array) -> None:
    np.testing.assert_allclose(actual, expected, atol=2e-4, strict=True)


def given_inputs(session: pith.Session) -> list[str]:
    return [port.name for port in session.get_inputs() if not port.is_state]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("disable", [None, "all"])
def test_a_step_takes_only_tokens(style: str, disable: str | None) -> None:
    model = decoder(style)
    session = session_of(model, state="auto", tokens_only=True, disable=disable)
    assert given_inputs(session) == ["input_ids"]
    first, second, third = tokens(5), tokens(1), tokens(3)
    assert_same(step(session, first), logits_after(model, first))
    saved = session.save_state()
    assert_same(step(session, second), logits_after(model, first, second))
    session.restore_state(saved)
    assert_same(step(session, third), logits_after(model, first, third))
    session.truncate_state(2)
    assert_same(step(session, third), logits_after(model, first[:, :2], third))
    session.reset_state()
    assert_same(step(session, tokens(4, batch=3)), logits_after(model, tokens(4, batch=3)))


@pytest.mark.parametrize("style", STYLES)
def test_no_mask_is_left(style: str) -> None:
    report = pith.inspect(decoder(style), state="auto", tokens_only=True, ir=True)
    assert report["ir"].count("causal=true") == 2
    assert not {"select", "less", "less_equal", "gather_nd"} & set(report["converted_operators"])


@pytest.mark.parametrize("sight", ["window", "ahead", "within the run"])
def test_other_masks_stay(sight: str) -> None:
    model = decoder(sight=sight)
    session = session_of(model, state="auto", tokens_only=True)
    step(session, tokens(6))
    assert_same(step(session, tokens(4)), logits_after(model, tokens(6), tokens(4)))


def with_input(model: onnx.ModelProto, declaration: str) -> onnx.ModelProto:
    model.graph.input.extend(parse(f"g ({declaration}) => (float y) {{}}").graph.input)
    return model


def test_a_mask_with_a_row_for_each_query_stays_an_input() -> None:
    model = decoder("by query")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "queries"
    session = session_of(model, state="auto", tokens_only=True)
    feed = {"input_ids": tokens(5), "attention_mask": np.tri(5, dtype=np.int64)}
    assert_same(session.run(None, feed)[0], logits_after(decoder(), tokens(5)))


@pytest.mark.parametrize(
    ("length", "use"),
    [
        ("1", "own = Range(zero, new, one) at = Add(own, cache_position)"),
        ("known", "moved = Add(cache_position, keys) at = Gather(moved, new_keys)"),
    ],
    ids=["the first", "the keys'"],
)
def test_other_positions_than_the_new_tokens_stay_an_input(length: str, use: str) -> None:
    model = decoder(start=f"{use} more = Gather(position_table, at) x0 = Add(embedded, more)")
    with_input(model, f"int64[{length}] cache_position")
    session = session_of(model, state="auto", tokens_only=True)
    assert given_inputs(session) == ["input_ids", "cache_position"]


def test_a_mask_whose_ones_mark_padding_is_refused() -> None:
    with pytest.raises(pith.UsageError, match="an attention sees no token"):
        session_of(decoder("inverted"), state="auto", tokens_only=True)


def test_a_second_input_for_each_token() -> None:
    model = decoder(start="more = Gather(word_table, token_type_ids) x0 = Add(embedded, more)")
    session = session_of(with_input(model, "int64[b, n] token_type_ids"), piece=0, **BOTH)
    feed = {"input_ids": tokens(5), "token_type_ids": tokens(5, seed=1)}
    expected = np.asarray(reference_outputs(model, whole_feed(tokens(5)) | feed)["logits"])
    assert_same(session.run(None, feed)[0], expected[:, -1:])
    with pytest.raises(pith.InvalidInputError):
        session.run(None, feed | {"input_ids": tokens(1)})


def test_a_sink_does_not_hide_the_mask() -> None:
    model = decoder("grouped")
    for node in model.graph.node:
        if node.op_type == "GroupQueryAttention":
            node.attribute.append(onnx.helper.make_attribute("smooth_softmax", 1))
    session = session_of(model, state="auto", tokens_only=True)
    step(session, tokens(6))
    assert_same(step(session, tokens(1)), logits_after(model, tokens(6), tokens(1)))


def test_caches_of_two_lengths_are_refused() -> None:
    session = session_of(decoder(), state="auto", tokens_only=True)
    with pytest.raises(pith.InvalidInputError, match="expects both to be 'past_length'"):
        session.run(None, {"input_ids": tokens(1), "past_key_values.1.key": floats(1, 2, 3, 8)})


@pytest.mark.filterwarnings("ignore:.*goes through whole")
def test_a_merged_decoder_keeps_the_encoders_mask() -> None:
    model = merged()
    session = session_of(model, **BOTH)
    assert given_inputs(session) == ["attention_mask", "inputs_embeds", "encoded"]
    given = {"attention_mask": np.array([[1, 0, 1]]), "encoded": floats(1, 3, 4)}
    own, other = floats(1, 0, 4), floats(1, 0, 4)
    for kept, new in (0, 3), (3, 1), (2, 2), (0, 2):
        session.truncate_state(kept)
        feed = given | {"inputs_embeds": floats(1, new, 4, seed=kept)}
        by_hand = {
            "decoder_attention_mask": np.ones((1, kept + new), np.int64),
            "cache_position": np.arange(kept, kept + new),
            "use_cache_branch": np.array([kept > 0]),
            "past_key_values.0.decoder.key": own[:, :kept],
            "past_key_values.0.encoder.key": other,
        }
        logits, own, made = map(np.asarray, reference_outputs(model, feed | by_hand).values())
        other = other if kept else made
        assert_same(session.run(None, feed)[0], logits[:, -1:])
    assert pith.verify(model, "m.pith")["ok"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("flags", [{}, {"state": "auto"}])
def test_the_last_position_alone(style: str, flags: dict[str, str]) -> None:
    model, feed = decoder(style), whole_feed(tokens(5, batch=2))
    session = session_of(model, last_position=True, **flags)
    logits, keys = session.run(["logits", "present.1.key"], feed)
    assert_same(logits, logits_after(model, feed["input_ids"])[:, -1:])
    assert keys.shape == (2, 2, 5, 8)


@pytest.mark.parametrize("style", STYLES)
def test_the_last_layer_computes_one_query(style: str) -> None:
    ir = pith.inspect(decoder(style), ir=True, piece=0, **BOTH)["ir"]
    first, last = (line for line in ir.splitlines() if "attention(" in line)
    assert first.endswith("[b,n,2,8]") and last.endswith("[b,1,2,8]")


@pytest.mark.parametrize("activations", ["f16", "int8"])
def test_the_last_position_of_narrow_activations(activations: str) -> None:
    samples = [{"input_ids": tokens(300)}]
    narrow = {"activations": activations, "weights": activations, "samples": samples}
    every = step(session_of(decoder(), **narrow, state="auto", tokens_only=True), tokens(9))
    last = step(session_of(decoder(), **narrow, **BOTH, piece=4), tokens(9))
    np.testing.assert_allclose(last, every[:, -1:], atol=0.02, strict=True)


def test_the_last_position_in_litert() -> None:
    feed = whole_feed(tokens(5), {f"past_key_values.{n}": floats(1, 2, 3, 8) for n in CACHES})
    sizes = ["--dim=b=1", "--dim=n=5", "--dim=past_length=3", "--dim=total=8"]
    expected = np.asarray(reference_outputs(decoder(), feed)["logits"])[:, -1:]
    for answer in litert_outputs(decoder(), [feed], [*sizes, "--last-position"]):
        assert_same(np.asarray(answer["logits"]), expected)


def test_the_last_position_stops_at_what_mixes_tokens() -> None:
    text = """g (float[b, n, 4] x) => (float[b, n, 4] y) {
      shares = Softmax <axis = 1> (x)
      y = Add(shares, x)
    }"""
    feed = {"x": floats(2, 5, 4)}
    (y,) = session_of(parse(text), last_position=True).run(None, feed)
    assert_same(y, np.asarray(reference_outputs(text, feed)["y"])[:, -1:])


@pytest.mark.parametrize(
    "model", [*map(decoder, STYLES), decoder(sight="window")], ids=[*STYLES, "window"]
)
def test_pieces_give_the_same(model: onnx.ModelProto) -> None:
    session = session_of(model, piece=4, **BOTH)
    runs = [tokens(count) for count in (11, 1, 8, 3)]
    for done, ids in enumerate(runs):
        assert_same(step(session, ids), logits_after(model, *runs[: done + 1])[:, -1:])
    session.reset_state()
    assert_same(step(session, tokens(9, 2)), logits_after(model, tokens(9, 2))[:, -1:])


@pytest.mark.parametrize(
    "model",
    [
        decoder(sight="ahead"),
        decoder(sight="within the run"),
        decoder("added", sight="before"),
        decoder(start="mean = ReduceMean(embedded, axis_1) x0 = Sub(embedded, mean)"),
        decoder(start="count = Cast <to = 1> (all) x0 = Div(embedded, count)"),
        decoder(start="q, s, z = DynamicQuantizeLinear(embedded) x0 = DequantizeLinear(q, s, z)"),
        decoder(
            start="""own = Range(zero, new, one) more = Gather(position_table, own)
                     x0 = Add(embedded, more)"""
        ),
    ],
    ids=["ahead", "within the run", "no key", "mean", "length", "one range", "positions from 0"],
)
def test_no_pieces_where_they_would_differ(model: onnx.ModelProto) -> None:
    with pytest.raises(pith.UsageError, match="--piece might change the results"):
        pith.convert(model, "m.pith", piece=4, **BOTH)
    with pytest.warns(UserWarning, match="goes through whole"):
        assert "while" not in pith.convert(model, "m.pith", **BOTH)["operators"]


def test_the_lowest_half_float_hides_the_future_too() -> None:
    model, ids = decoder("added"), tokens(9)
    (lowest,) = (constant for constant in model.graph.initializer if constant.name == "lowest")
    lowest.CopyFrom(onnx.numpy_helper.from_array(f32(-65504), "lowest"))
    assert_same(step(session_of(model, piece=4, **BOTH), ids), logits_after(model, ids)[:, -1:])


def test_the_obstacle_to_pieces_is_named() -> None:
    first_token = "first = Gather <axis = 1> (embedded, axis_0) x0 = Add(embedded, first)"
    for model, name in [
        (decoder(start=first_token), 'Gather of "first"'),
        (decoder(sight="ahead"), "the attention at"),
    ]:
        with pytest.raises(pith.UsageError, match=f"results: {name}"):
            pith.convert(model, "m.pith", piece=4, **BOTH)


def test_pieces_of_rotary_tables_as_gpt_j_reads_them() -> None:
    model = decoder(
        start=f"""sizes = Shape <end = 1> (input_ids)
          ones = Concat <axis = 0> (axis_1, axis_1)
          by_batch = Concat <axis = 0> (sizes, ones)
          table = Unsqueeze(position_table, axis_0)
          tables = Tile(table, by_batch)
          by_width = Constant <value = int64[3] {{1, 1, {WIDTH}}}> ()
          column = Unsqueeze(position_ids, rest)
          columns = Tile(column, by_width)
          angles = GatherElements <axis = 1> (tables, columns)
          x0 = Mul(embedded, angles)"""
    )
    ids = tokens(9, batch=2)
    assert_same(step(session_of(model, piece=4, **BOTH), ids), logits_after(model, ids)[:, -1:])


def with_delay_line(first_kept: str) -> onnx.ModelProto:
    """The first layer's input is a causal convolution, whose context is a state."""
    model = decoder(
        start=f"""across = Transpose <perm = [0, 2, 1]> (embedded)
          line = Concat <axis = 2> (state_in, across)
          smoothed = Conv <group = {WIDTH}> (line, taps)
          x0 = Transpose <perm = [0, 2, 1]> (smoothed)
          first = Unsqueeze({first_kept}, axis_0)
          axis_2 = Unsqueeze(two, axis_0)
          last = Add(first, axis_2)
          state_out = Slice(line, first, last, axis_2)"""
    )
    ports = parse(f"g (float[b, {WIDTH}, 2] state_in) => (float[b, {WIDTH}, 2] state_out) {{}}")
    model.graph.input.extend(ports.graph.input)
    model.graph.output.extend(ports.graph.output)
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(WIDTH, 1, 3), "taps"))
    return model


def test_pieces_carry_a_convolutions_context() -> None:
    whole, pieces = (session_of(with_delay_line("new"), piece=n, **BOTH) for n in (0, 4))
    for count in 9, 1, 6:
        assert_same(step(pieces, tokens(count)), step(whole, tokens(count)))
    with pytest.raises(pith.UsageError, match="--piece might change the results"):
        session_of(with_delay_line("one"), piece=4, **BOTH)


def test_pieces_of_a_model_that_ends_with_its_last_token() -> None:
    ending = ROOT / "examples" / "models" / "next_token.onnx"
    session = session_of(decoder(), state="auto", tokens_only=True, append=ending, piece=4)
    ids = tokens(10, batch=3)
    assert step(session, ids).tolist() == logits_after(decoder(), ids)[:, -1].argmax(1).tolist()
    with pytest.raises(pith.UsageError, match="Try --last-position"):
        pith.convert(decoder(), "m.pith", state="auto", tokens_only=True, piece=4)


def test_pieces_bound_the_memory_as_forecast() -> None:
    feed = {"input_ids": tokens(390, batch=4)}
    whole, pieces = (session_of(decoder(), piece=piece, **BOTH) for piece in (0, 16))
    forecast = pieces.forecast_memory(feed)
    assert forecast is not None
    assert_same(pieces.run(None, feed)[0], whole.run(None, feed)[0])
    cache_bytes = len(pieces.save_state())
    assert pieces.memory < 2 * cache_bytes < whole.memory
    assert pieces.memory <= forecast < (whole.forecast_memory(feed) or 0)
    pith.Session("m.pith", memory_cap=forecast).run(None, feed)


def test_a_late_failure_keeps_no_piece() -> None:
    model = decoder()
    session = session_of(model, piece=4, **BOTH)
    step(session, tokens(3))
    before = session.save_state()
    with pytest.raises(pith.InvalidInputError):
        step(session, np.append(tokens(50), [[WORDS]], axis=1))
    session.cancel()
    with pytest.raises(pith.CancelledError):
        step(session, tokens(50))
    assert session.save_state() == before
    assert_same(step(session, tokens(6)), logits_after(model, tokens(3), tokens(6))[:, -1:])


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("tokens_only", [False, True])
def test_a_range_bounds_the_whole_cache(style: str, tokens_only: bool) -> None:
    flags = {"state": "auto", "dim": {"past_length": range(9)}, "tokens_only": tokens_only}
    session = session_of(decoder(style), **flags)

    def run(past: int, new: int) -> None:
        feed = whole_feed(tokens(new), {"past_key_values.0.key": floats(1, 2, past, 8)})
        session.run(None, {name: feed[name] for name in given_inputs(session)})

    run(0, 6)
    with pytest.raises(pith.InvalidInputError, match="the cache's limit of 8 entries"):
        run(6, 3)
    run(6, 2)
    assert pith.verify(decoder(style), "m.pith")["ok"]


def test_that_range_bounds_the_memory() -> None:
    report = pith.convert(decoder(), "m.pith", dim={"b": 1, "past_length": range(301)}, **BOTH)
    session = pith.Session("m.pith", memory_cap=report["working_memory"]["bytes"])
    for count in 280, 19, 1:
        step(session, tokens(count))
    assert session.state_length == 300 < POSITIONS


def test_the_page_takes_sizes_within_that_range() -> None:
    pith.convert(decoder(), "m.pith", dim={"past_length": range(301)}, **BOTH)
    pith.inspect("m.pith", html="m.html")
    assert '"n=150","past_length=150"' in Path("m.html").read_text()


@pytest.mark.parametrize("style", STYLES)
def test_a_short_mask_is_named(style: str) -> None:
    session = session_of(decoder(style), state="auto")
    session.run(None, whole_feed(tokens(5)))
    feed = {name: whole_feed(tokens(1))[name] for name in given_inputs(session)}
    with pytest.raises(pith.InvalidInputError, match=r"the mask, .*'attention_mask', use 6\."):
        session.run(None, feed)


@pytest.mark.parametrize("style", STYLES)
def test_verify_takes_a_prompt_in_pieces(style: str) -> None:
    pith.convert(decoder(style), "m.pith", **BOTH)
    verdict = pith.verify(decoder(style), "m.pith")
    assert verdict["ok"] and "with a long prompt" in verdict["runs"][-1]["origin"]
    with pytest.raises(pith.CheckFailedError):
        pith.verify(decoder(sight="window"), "m.pith")


def test_samples_may_have_a_mask_and_positions() -> None:
    model, feed = decoder(), whole_feed(tokens(20))
    record("set", feed, {name: np.asarray(a) for name, a in reference_outputs(model, feed).items()})
    pith.convert(model, "m.pith", **BOTH)
    assert pith.verify(model, "m.pith", inputs="set")["ok"]

    plans = []
    for flags in BOTH, BOTH | {"last_position": False}:
        narrow = {"weights": "int8", "activations": "int8"}
        pith.convert(model, "m.pith", samples=[feed], save_plan="plan", **narrow, **flags)
        plans.append(Path("plan").read_text())
    assert plans[0] == plans[1]


def test_inspect_suggests_the_flags() -> None:
    expected = ["--state auto", "--tokens-only", "--last-position"]
    assert pith.inspect(decoder())["decoder_flags"] == expected
    assert pith.inspect(decoder(), **BOTH)["decoder_flags"] == []


@pytest.mark.parametrize(
    ("text", "output", "flags", "message"),
    [
        (None, "m.pith", {"tokens_only": True}, "Add --state auto"),
        (None, "m.pith", {"state": "auto", "piece": 4}, "--piece needs"),
        (None, "m.tflite", {"piece": 4}, "only for a .pith file"),
        ("y = Relu(x)", "m.pith", {"last_position": True}, "needs an output"),
        ("y = Relu(x)", "m.pith", {"tokens_only": True, "state": {"y": "x"}}, "needs a KV cache"),
    ],
)
def test_refusals(text: str | None, output: str, flags: dict[str, Any], message: str) -> None:
    model = f"g (float[4] x) => (float[4] y) {{ {text} }}" if text else decoder()
    with pytest.raises(pith.UsageError, match=message):
        pith.convert(save(model, Path("m.onnx")), output, **flags)
