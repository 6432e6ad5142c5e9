"""With --state, a session gives what ONNX Runtime does when its outputs are fed back by hand."""

import copy
from pathlib import Path

import numpy as np
import pytest

import pith
from support import f32, floats, parse, reference_outputs

DECODER = """
g (float[batch, 2, new, 4] q, float[batch, 2, past, 4] "past_key_values.0.key",
   float[batch, 2, past, 4] "past_key_values.0.value")
=> (float[batch, 2, new, 4] y, int64[4] sizes, float[batch, 2, all, 4] "present.0.key",
    float[batch, 2, all, 4] "present.0.value") {
  k = Sin(q)
  "present.0.key" = Concat <axis = 2> ("past_key_values.0.key", k)
  "present.0.value" = Concat <axis = -2> ("past_key_values.0.value", q)
  turned = Transpose <perm = [0, 1, 3, 2]> ("present.0.key")
  scores = MatMul(q, turned)
  weights = Softmax(scores)
  y = MatMul(weights, "present.0.value")
  sizes = Shape("present.0.key")
}
"""
# As Whisper's decoder does, the first step makes both caches, and later ones return one empty.
MERGED = """
g (float[1, new] x, float[1, past] own_in, float[1, length] other_in, bool later)
=> (float y, float[1, all] own_out, float[n, m] other_out) {
  y, own_out, other_out = If(later) <
    then_branch = later () => (float a, float[1, all] b, float[0, 1] c) {
      b = Concat <axis = 1> (own_in, x)
      both = Concat <axis = 1> (b, other_in)
      a = ReduceSum <keepdims = 0> (both)
      c = Constant <value = float[0, 1] {}> ()
    },
    else_branch = first () => (float d, float[1, new] e, float[1, new] f) {
      d = ReduceSum <keepdims = 0> (x)
      e = Identity(x)
      f = Mul(x, x)
    }>
}
"""


@pytest.mark.parametrize("state", ["auto", {"present.*": "past_key_values.*"}])
@pytest.mark.parametrize("disable", [None, "all"])
def test_a_decoder(state: object, disable: str | None, tmp_path: Path) -> None:
    report = pith.convert(parse(DECODER), tmp_path / "g.pith", state=state, disable=disable)
    assert [each["growing_axis"] for each in report["states"]] == [2, 2]
    assert "concat" not in report["operators"]
    session = pith.Session(tmp_path / "g.pith")
    cache = {f"past_key_values.0.{kind}": floats(3, 2, 0, 4) for kind in ("key", "value")}
    for step, new in enumerate([7, 1, 1, 2, 1]):
        feed = {"q": floats(3, 2, new, 4, seed=step)}
        expected = reference_outputs(DECODER, feed | cache)
        for actual, wanted in zip(
            session.run(list(expected), feed), expected.values(), strict=True
        ):
            np.testing.assert_allclose(actual, wanted, atol=1e-5)
        cache = dict(zip(cache, list(expected.values())[2:], strict=True))


def test_attention_reads_the_cache_where_it_lies() -> None:
    ir = pith.inspect(parse(DECODER), state="auto", ir=True)["ir"]
    moved = [line for line in ir.splitlines() if "transpose(" in line]
    assert "k_cached" in ir and "v_cached" in ir
    assert len(moved) == 2 and not any("past" in line for line in moved)


def test_an_empty_output_leaves_the_state(tmp_path: Path) -> None:
    report = pith.convert(parse(MERGED), tmp_path / "g.pith", state="auto")
    assert [each["growing_axis"] for each in report["states"]] == [1, None]
    session = pith.Session(tmp_path / "g.pith")
    steps = [([2, 3], False, 5), ([10], True, 15 + 13), ([100], True, 115 + 13)]
    for x, later, total in steps:
        assert session.run(None, {"x": f32([x]), "later": np.array(later)}) == [total]


def test_inspect_suggests_pairs() -> None:
    assert pith.inspect(parse(MERGED))["likely_states"] == [
        {"output": "own_out", "input": "own_in"},
        {"output": "other_out", "input": "other_in"},
    ]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("own_in=own_out", "no output is named"),
        ("own_out=missing", "no input"),
        ("y=x", "cannot become"),
        ("*_out=own_in", "on each side"),
        (["own_out=own_in", "other_out=own_in"], "twice"),
    ],
)
def test_a_wrong_pair(state: object, message: str, tmp_path: Path) -> None:
    with pytest.raises(pith.UsageError, match=message):
        pith.convert(parse(MERGED), tmp_path / "g.pith", state=state)


def test_a_queue_may_run_empty(tmp_path: Path) -> None:
    """Its axes have no names, and it hands on pairs."""
    queue = """g (float[?, ?] x, float[?, ?] left_in) => (float[?, ?] pair, float[?, ?] left_out)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {99}> {
      all = Concat <axis = 1> (left_in, x)
      pair = Slice(all, zero, two, one)
      left_out = Slice(all, two, end, one)
    }"""
    pith.convert(parse(queue), tmp_path / "g.pith", state="auto")
    session = pith.Session(tmp_path / "g.pith")
    for x, pair in ([0, 1, 2], [0, 1]), ([3], [2, 3]), ([6, 7], [6, 7]):
        assert session.run(None, {"x": f32([x, x])})[0].tolist() == [pair, pair]


def test_a_cache_must_be_allowed_to_start_empty(tmp_path: Path) -> None:
    with pytest.raises(pith.UsageError, match="must start at 0"):
        pith.convert(parse(DECODER), tmp_path / "g.pith", state="auto", dim={"past": range(1, 9)})


def test_a_session_is_not_copied(tmp_path: Path) -> None:
    pith.convert(parse(MERGED), tmp_path / "g.pith")
    with pytest.raises(TypeError, match="save_state"):
        copy.copy(pith.Session(tmp_path / "g.pith"))


def session_of(model: str, path: str = "g.pith") -> pith.Session:
    pith.convert(parse(model), Path(path), state="auto")
    return pith.Session(path)


def beside_a_cache(update: str) -> str:
    return f"""g (float[1, t, 4] x, float[1, p, 4] past_k, float[1, 4] h)
      => (float[1, q, 4] present_k, float[1, 4] h_out) {{
      present_k = Concat <axis = 1> (past_k, x)
      axes = Constant <value = int64[1] {{1}}> ()
      top = ReduceMax <keepdims = 0> (x, axes)
      h_out = {update}
    }}"""


@pytest.mark.parametrize(("update", "last"), [("Add(h, top)", 8), ("Identity(top)", 2)])
@pytest.mark.parametrize("steps", [[[1], [2], [3]], [[1, 2, 6]]])
def test_a_state_without_entries_is_not_cut_back(
    update: str, last: float, steps: list[list[float]]
) -> None:
    session = session_of(beside_a_cache(update))
    for step in steps:
        session.run(None, {"x": f32([[[each] * 4 for each in step]])})
    before = session.save_state()
    with pytest.raises(pith.InvalidInputError, match="'h' depends on later steps"):
        session.truncate_state(1)
    session.truncate_state(3)
    assert session.save_state() == before
    assert session.run(["h_out"], {"x": f32([[[2] * 4]])})[0].tolist() == [[last] * 4]


def test_a_state_that_runs_only_hand_on_allows_a_cut() -> None:
    session = session_of(beside_a_cache("Identity(h)"))
    session.run(None, {"x": floats(1, 3, 4), "h": floats(1, 4)})
    session.truncate_state(1)
    cache, h = session.run(["present_k", "h_out"], {"x": floats(1, 1, 4)})
    assert cache.shape == (1, 2, 4) and h.tolist() == floats(1, 4).tolist()


def test_a_state_made_from_the_prompt_is_cut_back_only_to_its_end() -> None:
    session = session_of(MERGED)
    session.run(None, {"x": f32([[2, 3]]), "later": np.array(False)})
    session.run(None, {"x": f32([[10]]), "later": np.array(True)})
    session.restore_state(session.save_state())
    with pytest.raises(pith.InvalidInputError, match="other_in"):
        session.truncate_state(1)
    session.truncate_state(2)
    assert session.run(None, {"x": f32([[100]]), "later": np.array(True)}) == [105 + 13]


def test_a_side_state_that_a_later_run_replaced_is_not_cut_back() -> None:
    session = session_of("""g (float[t] x, float[n] news, bool fresh, float[p] past, float[1] mem)
      => (float[q] present, float[1] new_mem) <int64[1] k = {1}> {
      present = Concat <axis = 0> (past, x)
      new_mem = If(fresh) <then_branch = a () => (float[1] made) { made, at = TopK(news, k) },
                           else_branch = b () => (float[1] kept) { kept = Identity(mem) }>
    }""")

    def run(*fresh: bool) -> None:
        for each in fresh:
            session.run(None, {"x": f32([1, 2]), "news": f32([3]), "fresh": np.array(each)})

    run(True, False)
    session.truncate_state(1)
    run(True)
    session.restore_state(session.save_state())
    with pytest.raises(pith.InvalidInputError, match="'mem' depends on later steps"):
        session.truncate_state(1)


def test_a_cache_that_only_grows_starts_with_its_convolutions_context() -> None:
    session = session_of("""g (float[1, 1, t] x, float[1, 1, n] cache)
      => (float[1, 1, u] y, float[1, 1, m] new_cache) <float[1, 1, 3] w = {1, 2, 3}> {
      new_cache = Concat <axis = 2> (cache, x)
      y = Conv(new_cache, w)
    }""")
    assert session.run(None, {"x": f32([[[1]]])})[0].tolist() == [[[3]]]


def test_caches_that_grow_unevenly_are_not_cut_back() -> None:
    session = session_of("""g (float[n] x, float[p] past_a, float[q] past_b)
      => (float[?] present_a, float[?] present_b) {
      present_a = Concat <axis = 0> (past_a, x)
      present_b = Concat <axis = 0> (past_b, x, x)
    }""")
    session.run(None, {"x": f32([1, 2])})
    with pytest.raises(pith.InvalidInputError, match="'past_a' has 2 entries and another cache 4"):
        session.truncate_state(2)


def test_the_state_of_a_model_with_other_weights_is_refused() -> None:
    model = """g (float[2] x, float[2] h) => (float[2] hn) <float[2] w = {{1, {}}}> {{
      scaled = Mul(x, w)
      hn = Add(h, scaled)
    }}"""
    ours, twin, other = (session_of(model.format(w), f"{i}.pith") for i, w in enumerate([2, 2, 3]))
    for session in ours, other:
        session.run(None, {"x": f32([1, 1])})
    twin.restore_state(ours.save_state())
    with pytest.raises(pith.InvalidInputError, match="another model's"):
        twin.restore_state(other.save_state())
    assert twin.run(["hn"], {"x": f32([1, 1])})[0].tolist() == [2, 4]


def test_a_file_that_is_converted_anew_or_overwritten() -> None:
    model = "g (float x, float h) => (float y, float hn) {{ hn = Add(h, x) y = {}(hn) }}"
    session = session_of(model.format("Neg"))
    replacement = session_of(model.format("Abs"))
    assert session.run(None, {"x": f32(1)}) == [-1]
    Path("g.pith").write_bytes(b"")
    with pytest.raises(pith.InvalidInputError, match="cut short"):
        replacement.run(None, {"x": f32(1)})
    assert [port.name for port in replacement.get_inputs()] == ["x", "h"]
