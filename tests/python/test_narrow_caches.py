"""--cache keeps KV caches in f16 or in 8 bits, behind ports of the model's own type."""

import numpy as np
import onnx
import pytest

import pith
from support import floats, i64, parse, reference_outputs, save
from support.caches import PRESENTS, Lockstep, concatenating, grouped

ERRORS = {None: 2e-5, "f16": 5e-3, "int8": 6e-2}
MERGED = """
g (float[1,2,new,16] x, float[1,2,n,16] audio, float[1,2,past,16] past_own,
   float[1,2,length,16] past_other, bool later)
=> (float[1,2,new,16] y, float[1,2,all,16] present_own, float[a,2,b,16] present_other) {
  y, present_own, present_other = If(later) <
    then_branch = later () => (a, b, c) {
      b = Concat <axis = 2> (past_own, x)
      own = Attention(x, b, b)  a = Attention(own, past_other, past_other)
      c = Constant <value = float[0,2,1,16] {}> ()
    },
    else_branch = first () => (d, e, f) {
      e = Identity(x)  f = Sin(audio)  own = Attention(x, e, e)  d = Attention(own, f, f)
    }>
}
"""


@pytest.mark.parametrize("cache", ERRORS)
@pytest.mark.parametrize(
    "model",
    [concatenating(64), concatenating(20), grouped(), grouped(attributes=", smooth_softmax = 1")],
    ids=["concat", "odd width", "grouped", "sink"],
)
def test_prompts_and_steps_read_the_cache_in_place(model, cache) -> None:
    both = Lockstep(model, cache=cache)
    kept = {"f16": "f16", "int8": "i8"}.get(cache)
    assert [(s["growing_axis"], s["kept_as"]) for s in both.report["states"]] == [(2, kept)] * 2
    assert both.report["operators"].get("recode_cache") == (2 if cache else None)
    for new in 1, 37, 1, 2, 250, 1, 4, 5:
        both.step(new, ERRORS[cache])
    both.cut(100)
    both.step(1, ERRORS[cache])


@pytest.mark.parametrize("cache", ["f16", "int8"])
@pytest.mark.parametrize("element", ["float", "float16"])
def test_the_ports_keep_their_type(cache, element) -> None:
    both = Lockstep(concatenating(element=element), batch=3, cache=cache)
    given = {name: floats(3, 2, 9, 16).astype(both.dtype) for name in both.caches}
    both.caches = dict(given)
    feed = both.feed(2)
    expected = reference_outputs(both.model, feed | given)
    shown = both.session.run(list(expected), feed | given)
    for actual, wanted in zip(shown, expected.values(), strict=True):
        assert actual.dtype == wanted.dtype and actual.shape == wanted.shape
        np.testing.assert_allclose(actual, wanted, atol=max(ERRORS[cache], 2e-2))
    assert [port.shape[3] for port in both.session.get_inputs() if port.is_state] == [16, 16]


@pytest.mark.parametrize(("cache", "entry_bytes"), [("f16", 128), ("int8", 68)])
def test_a_saved_state_is_narrow_and_exact(cache, entry_bytes) -> None:
    both = Lockstep(concatenating(64), cache=cache)
    both.step(50, ERRORS[cache])
    saved = both.session.save_state()
    assert 0 < len(saved) - 2 * 2 * 50 * entry_bytes < 200
    other = pith.Session("g.pith")
    other.restore_state(saved)
    names = ["y", *PRESENTS]
    np.testing.assert_equal(other.run(names, both.feed(1)), both.session.run(names, both.feed(1)))


def test_a_cache_that_the_model_slides_is_moved_as_it_is() -> None:
    model = grouped(window=8, attributes=", sliding_window_cache = 1")
    report = pith.convert(model, "g.pith", state="auto", cache="int8")
    assert report["operators"]["recode_cache"] == 2
    pith.convert(model, "exact.pith", state="auto")
    narrow, exact = pith.Session("g.pith"), pith.Session("exact.pith")
    for total, new in (5, 5), (6, 1), (26, 20), (27, 1):
        feed = {"x": floats(1, 2, new, 16, seed=total), "padding": np.ones((1, total), bool)}
        np.testing.assert_allclose(narrow.run(None, feed), exact.run(None, feed), atol=4e-2)
    assert len(narrow.save_state()) < 200 + 8 * 2 * 2 * 20


@pytest.mark.parametrize("width", [20, 64])
def test_setting_what_was_read_changes_nothing(width) -> None:
    both = Lockstep(concatenating(width), cache="int8")
    read = both.session.run(list(PRESENTS), both.feed(300))
    both.caches = dict(zip(both.caches, read, strict=True))
    saved, feed = both.session.save_state(), both.feed(1)
    both.session.run(None, feed | both.caches)
    after_setting = both.session.save_state()
    both.session.restore_state(saved)
    both.session.run(None, feed)
    assert both.session.save_state() == after_setting


def test_one_large_channel_leaves_the_others_their_precision() -> None:
    both = Lockstep(concatenating(64), cache="int8")
    keys = floats(1, 2, 9, 64)
    keys[..., 5] = 100
    both.caches = dict.fromkeys(both.caches, keys)
    shown = both.session.run(PRESENTS, both.feed(1) | both.caches)[0][:, :, :9]
    # Without the rotation, the step would be 100 / 127, and the error a third of that.
    assert np.std(shown - keys) < 0.05


def test_a_merged_decoder_narrows_the_encoders_cache_too() -> None:
    model = parse(MERGED, opset=23)
    report = pith.convert(model, "g.pith", state="auto", cache="int8")
    assert [each["kept_as"] for each in report["states"]] == ["i8", "i8"]
    session = pith.Session("g.pith")
    caches = {"past_own": floats(1, 2, 0, 16), "past_other": floats(1, 2, 0, 16)}
    for step, new in enumerate([3, 1, 20]):
        feed = {"x": floats(1, 2, new, 16, seed=step), "audio": floats(1, 2, 30, 16, seed=9)}
        feed["later"] = np.array(step > 0)
        y, caches["past_own"], other = reference_outputs(model, feed | caches).values()
        caches["past_other"] = caches["past_other"] if step else other
        np.testing.assert_allclose(session.run(None, feed)[0], y, atol=2e-2)


@pytest.mark.parametrize("cache", ERRORS)
def test_each_sequence_of_a_batch_goes_on_where_it_ended(cache) -> None:
    both = Lockstep(grouped(), batch=2, cache=cache)
    both.step(6, 10, padding=np.arange(6) < [[6], [3]])
    for total in 7, 8:
        both.step(1, ERRORS[cache], padding=np.arange(total) < [[total], [total - 3]])


@pytest.mark.parametrize("cache", [None, "int8"])
def test_memory_holds_one_copy_of_the_caches_and_follows_the_forecast(cache) -> None:
    both = Lockstep(concatenating(64), cache=cache)
    bytes_per_token = 2 * 2 * (68 if cache else 256)
    both.caches = {name: floats(1, 2, 3000, 64) for name in both.caches}
    both.session.run(None, both.feed(1) | both.caches)
    for total in range(3002, 4200):
        feed = {"x": floats(1, 2, 1, 64), "padding": np.ones((1, total), bool)}
        both.session.run(None, feed)
    assert both.session.memory < 2 * 4200 * bytes_per_token
    saved = both.session.save_state()
    feed["padding"] = np.ones((1, 4200), bool)
    capped = pith.Session("g.pith", memory_cap=both.session.forecast_memory(feed))
    capped.restore_state(saved)
    np.testing.assert_equal(capped.run(None, feed), both.session.run(None, feed))


def test_a_cache_that_moves_does_not_keep_a_large_outputs_buffer() -> None:
    model = concatenating(64)
    model.graph.initializer.append(onnx.numpy_helper.from_array(i64([1, 1, 1, 500]), "repeats"))
    model.graph.node.append(onnx.helper.make_node("Tile", ["y", "repeats"], ["logits"]))
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("logits"))
    pith.convert(model, "g.pith", state="auto", cache="int8")
    session = pith.Session("g.pith")
    for total in range(20, 201, 20):
        session.run(None, {"x": floats(1, 2, 20, 64), "padding": np.ones((1, total), bool)})
    session.trim()
    assert session.memory < 1.5 * 200 * 2 * 2 * 68


def test_an_entry_beyond_half_floats_fails_the_run() -> None:
    both = Lockstep(concatenating(), cache="f16")
    both.caches = {name: floats(1, 2, 3, 16) * 1e6 for name in both.caches}
    with pytest.raises(pith.HalfOverflowError, match="--cache int8"):
        both.session.run(None, both.feed(1) | both.caches)


@pytest.mark.parametrize("cache", ["f16", "int8"])
@pytest.mark.parametrize("model", [concatenating(), grouped()], ids=["concat", "grouped"])
def test_verify_knows_that_the_file_is_lossy(model, cache, tmp_path) -> None:
    source = save(model, tmp_path / "g.onnx")
    pith.convert(source, "g.pith", state="auto", cache=cache)
    verdict = pith.verify(source, "g.pith")
    assert verdict["ok"] and verdict["is_lossy"]


def test_another_reader_gets_a_copy() -> None:
    model = concatenating()
    with pytest.warns(UserWarning, match="'past_key' and 1 more, but each run widens a copy"):
        both = Lockstep(model, cache="int8", disable="all")
    for new in 5, 1:
        both.step(new, ERRORS["int8"])


def test_refusals() -> None:
    queue = "g (float[1,n] x, float[1,m] past) => (present) { present = Concat <axis=1> (past, x) }"
    with pytest.raises(pith.UsageError, match="needs --state"):
        pith.convert(concatenating(), "g.pith", cache="int8")
    with pytest.raises(pith.UsageError, match="finds no KV cache"):
        pith.convert(parse(queue), "g.pith", state="present=past", cache="f16")
    with pytest.raises(pith.UsageError, match="'past_key' and 1 more, since .* 1024 channels"):
        pith.convert(concatenating(1025), "g.pith", state="auto", cache="int8")
    with pytest.raises(pith.UsageError, match="only for a .pith file"):
        pith.convert(concatenating(), "g.tflite", cache="int8")
    with pytest.raises(pith.UsageError, match="int8"):
        pith.convert(concatenating(), "g.pith", state="auto", cache="int4")


def test_verify_holds_no_budget_against_a_made_up_cache(tmp_path) -> None:
    """Rounded weights tip this sharp attention, but only among entries that no run leaves."""
    model = parse(
        """g (float[1,8,1,64] x, float[1,8,past,64] past_key, float[1,8,past,64] past_value)
        => (float[1,8,1,64] y, float[1,8,all,64] present_key, float[1,8,all,64] present_value) {
          present_key = Concat <axis = 2> (past_key, x)
          present_value = Concat <axis = 2> (past_value, x)
          q = MatMul(x, w)  y = Attention(q, present_key, present_value)
        }""",
        opset=23,
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(64, 64) * 100, "w"))
    source = save(model, tmp_path / "g.onnx")
    pith.convert(source, "g.pith", weights="int4")
    assert pith.verify(source, "g.pith")["ok"]
