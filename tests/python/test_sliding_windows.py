"""A cache whose readers see only a sliding window keeps no more than that, and counts on."""

import numpy as np
import onnx
import pytest

import pith
from support import floats, i64, reference_outputs, save
from support.caches import PRESENTS, Lockstep, concatenating, grouped
from support.decoders import WIDTH, decoder

WINDOW = 8
MODELS = pytest.mark.parametrize(
    "model",
    [
        concatenating(window=WINDOW),
        grouped(window=WINDOW),
        grouped(window=WINDOW, attributes=", smooth_softmax = 1"),
    ],
    ids=["concat", "grouped", "sink"],
)


@MODELS
@pytest.mark.parametrize(("cache", "error"), [(None, 2e-5), ("int8", 4e-2)])
def test_the_state_stays_small(model, cache, error) -> None:
    both = Lockstep(model, cache=cache)
    assert [each["window"] for each in both.report["states"]] == [WINDOW] * 2
    for new in 3, 1, 60, 1, 15, 1, 1, 200, 2, 16, 16, 1:
        both.step(new, error)
        # GroupQueryAttention's new tokens may be padding, which only the next run tells.
        padding = new if "extend_cache" in both.report["operators"] else 0
        assert len(both.session.save_state()) < 200 + (WINDOW + 32 + padding) * 2 * 2 * 16 * 4


@MODELS
def test_cuts(model) -> None:
    both = Lockstep(model)
    both.step(99)
    both.step(1)
    with pytest.raises(pith.InvalidInputError, match="sliding window .* at least 82"):
        both.session.truncate_state(81)
    both.cut(82)
    both.step(1)
    both.cut(0)
    both.step(5)


@MODELS
def test_saving_and_reading(model) -> None:
    both = Lockstep(model)
    both.step(99)
    both.step(1)
    saved = both.session.save_state()
    both.session = pith.Session("g.pith")
    both.session.restore_state(saved)
    expected = reference_outputs(model, both.feed(1) | both.caches)
    shown = both.session.run(PRESENTS, both.feed(1))
    for cache, name in zip(shown, PRESENTS, strict=True):
        assert not cache[:, :, :75].any()
        np.testing.assert_allclose(cache[:, :, 75:], expected[name][:, :, 75:], atol=1e-5)
    both.caches = {name.replace("present", "past"): expected[name] for name in PRESENTS}
    both.step(1, past_key=shown[0])
    both.step(30, past_value=both.caches["past_value"])


def test_a_short_mask_is_named() -> None:
    both = Lockstep(grouped(window=WINDOW))
    both.step(99)
    both.step(1)
    with pytest.raises(pith.InvalidInputError, match="from token 49.* dropped the first 75"):
        both.session.run(None, both.feed(1) | {"padding": np.ones((1, 50), bool)})
    both.step(1)


def test_the_shortest_sequence_of_a_batch_keeps_its_window() -> None:
    both = Lockstep(grouped(window=WINDOW), batch=2)
    both.step(120, 10, padding=np.arange(120) < [[120], [60]])
    for total in 121, 122:
        both.step(1, padding=np.arange(total) < [[total], [total - 60]])


def test_a_cache_with_another_reader_is_kept_whole() -> None:
    model = concatenating(window=WINDOW)
    model.graph.node.append(onnx.helper.make_node("ReduceSum", ["present_key"], ["total"]))
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("total"))
    report = pith.convert(model, "g.pith", state="auto")
    assert [each["window"] for each in report["states"]] == [None, WINDOW]
    plain = pith.convert(concatenating(), "g.pith", state="auto")
    assert [each["window"] for each in plain["states"]] == [None, None]


def test_verify_leaves_out_what_is_dropped(tmp_path) -> None:
    source = save(concatenating(window=WINDOW), tmp_path / "g.onnx")
    pith.convert(source, "g.pith", state="auto")
    verdict = pith.verify(source, "g.pith", dim={"new": 50})
    assert verdict["ok"] and not verdict["is_lossy"]


@MODELS
def test_a_whole_cache_allows_any_cut(model: onnx.ModelProto) -> None:
    both = Lockstep(model, whole_cache=True)
    both.step(100)
    both.step(1)
    both.cut(3)
    both.step(1)


@pytest.mark.parametrize("output", ["g.pith", "g.tflite"])
def test_a_whole_cache_needs_a_session(output: str) -> None:
    with pytest.raises(pith.UsageError, match="needs --state"):
        pith.convert(concatenating(), output, whole_cache=True)


def decoder_with_window(style: str, window: int) -> onnx.ModelProto:
    model = decoder(style, "window")
    changed = {"three": i64(window), "position_table": floats(1000, WIDTH)}
    for old in model.graph.initializer:
        if old.name in changed:
            old.CopyFrom(onnx.numpy_helper.from_array(changed[old.name], old.name))
    for node in model.graph.node:
        if node.op_type == "GroupQueryAttention":
            node.attribute.append(onnx.helper.make_attribute("local_window_size", window))
    return model


@pytest.mark.parametrize("style", ["added", "grouped"])
@pytest.mark.parametrize("cache", [None, "int8"])
def test_verify_goes_beyond_the_window(style: str, cache: str | None) -> None:
    model, occasion = decoder_with_window(style, 300), "longer than their window"
    pith.convert(model, "g.pith", state="auto", cache=cache)
    assert occasion in pith.verify(model, "g.pith")["runs"][-1]["origin"]
    with pytest.raises(pith.CheckFailedError, match=occasion):
        pith.verify(decoder_with_window(style, 600), "g.pith")


def test_verify_keeps_to_a_range_that_ends_before_the_window() -> None:
    model = decoder_with_window("added", 300)
    pith.convert(model, "g.pith", state="auto", dim={"past_length": range(100)})
    assert pith.verify(model, "g.pith")["ok"]
