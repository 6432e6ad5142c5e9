"""A session that is capped at the reported working memory runs, and needs most of it."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import pith
from development import driver
from support import Model, converted, f32, floats, i64, parse, with_weights
from support.networks import Network, random_layer

Feed = dict[str, Any]
Sizes = dict[str, int]
# A model, the largest of each of its sizes, and what makes its inputs.
Drawn = tuple[Model, Sizes, Callable[[Sizes], Feed]]


def figure(path: Path, threads: int = 1) -> Any:
    return driver.report("inspect", path, f"--threads={threads}")["working_memory"]["bytes"]


def run_capped(path: Path, feeds: Sequence[Feed], threads: int = 1) -> int:
    """Runs them in turn under the figure. Returns what a session without a cap holds after them."""
    capped = pith.Session(path, threads=threads, memory_cap=figure(path, threads))
    free = pith.Session(path, threads=threads)
    for feed in feeds:
        for found, wanted in zip(capped.run(None, feed), free.run(None, feed), strict=True):
            assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)
    return free.memory


def assert_tight(model: Model, feeds: Sequence[Feed], *flags: str, threads: int = 1) -> None:
    with converted(model, flags) as path:
        held = run_capped(path, feeds, threads)
        reported = figure(path, threads)
        assert reported <= 1.15 * held
        assert pith.Session(path, threads=threads).forecast_memory(feeds[0]) == reported


def layers(dice: random.Random) -> Drawn:
    network = Network(2, 3)
    values = [network.conv("x", dice.choice([8, 32]), 3, pads=[1] * 4)]
    for _ in range(dice.randrange(1, 5)):
        values.append(random_layer(network, values[-1], dice))
    if dice.randrange(2):
        values.append(network.add("GlobalAveragePool", [values[-1]]))
    largest = {"batch": dice.choice([1, 1, 3]), "x_0": dice.randrange(64, 200), "x_1": 120}
    model = network.model(values[-1], *dice.sample(values[:-1], dice.randrange(2)))
    return model, largest, lambda at: {"x": floats(at["batch"], 3, at["x_0"], at["x_1"])}


STEPS = [
    "{t} = MatMul({x}, w)  {y} = Relu({t})",
    "{t} = MatMul({x}, wide)  {u} = Tanh({t})  {y} = MatMul({u}, narrow)",
    "{t} = Transpose<perm = [0, 2, 1]>({x})  {u} = MatMul({x}, {t})  {v} = Softmax({u})"
    "  {y} = MatMul({v}, x)",
    "{t} = Softmax<axis = 1>({x})  {y} = Add({t}, x)",
    "{t}, {u} = TopK<axis = 2>({x}, five)  {v} = ReduceMax({t})  {y} = Mul({x}, {v})",
    "{t} = GRU<hidden_size = 48>({x}, gates, gates)  {y} = Squeeze({t}, one)",
    "{t} = CumSum({x}, first)  {u} = Gather<axis = 2>({t}, order)  {y} = Sin({u})",
    "{t} = Unsqueeze({x}, last)  {u} = DFT({t}, , first)  {v} = ReduceMean<keepdims = 0>({u}, last)"
    "  {y} = Tanh({v})",
    '{t} = Resize<mode = "linear">({x}, , twice)  {u} = Resize({t}, , half)  {y} = Add({u}, {x})',
    "{y} = Loop(three, , {x}) <body = b (int64 i{t}, bool c{t}, {t}) => (bool d{t}, {v}) {{"
    "  d{t} = Identity(c{t})  {u} = MatMul({t}, w)  {v} = Tanh({u}) }}>",
]


def sequence_steps(dice: random.Random) -> Drawn:
    lines, x = [], "x"
    for index in range(dice.randrange(1, 5)):
        names = {letter: f"{letter}{index}" for letter in "tuvy"}
        lines.append(dice.choice(STEPS).format(x=x, **names))
        x = names["y"]
    model = with_weights(
        f"g (float[batch, length, 48] x) => ({x}) {{ {'  '.join(lines)} }}",
        w=floats(48, 48) / 7,
        wide=floats(48, 600) / 7,
        narrow=floats(600, 48) / 25,
        gates=floats(1, 144, 48) / 7,
        order=np.arange(48)[::-1],
        twice=f32([1, 2, 1]),
        half=f32([1, 0.5, 1]),
        first=i64(1),
        three=i64(3),
        **{name: i64([value]) for name, value in {"one": 1, "last": 3, "five": 5}.items()},
    )
    largest = {"batch": dice.choice([1, 2, 9]), "length": dice.randrange(2, 400)}
    return model, largest, lambda at: {"x": floats(at["batch"], at["length"], 48)}


def draw(seed: int) -> tuple[random.Random, Drawn, list[str], int]:
    dice = random.Random(seed)
    weights = dice.choice([[], [], ["--weights=f16"], ["--weights=int8"]])
    return dice, (layers, sequence_steps)[seed % 2](dice), weights, dice.randrange(1, 5)


@pytest.mark.parametrize("seed", range(40))
def test_with_fixed_sizes_the_figure_is_tight(seed: int) -> None:
    _, (model, sizes, feed_at), flags, threads = draw(seed)
    flags += [f"--dim={name}={size}" for name, size in sizes.items()]
    zeros = {"x": np.zeros_like(feed_at(sizes)["x"])}
    assert_tight(model, [zeros, feed_at(sizes)], *flags, threads=threads)


@pytest.mark.parametrize("seed", range(40, 70))
def test_every_size_in_the_ranges_runs_in_any_order(seed: int) -> None:
    dice, (model, largest, feed_at), flags, threads = draw(seed)
    least = {name: 32 if name.startswith("x_") else 1 for name in largest}
    flags += [f"--dim={name}={least[name]}..{most}" for name, most in largest.items()]
    sizes = [{name: dice.randint(least[name], largest[name]) for name in least} for _ in range(8)]
    with converted(model, flags) as path:
        run_capped(path, [*map(feed_at, dice.sample([least, largest, *sizes], 10))], threads)


def three_convolutions(ending: str = "Identity") -> onnx.ModelProto:
    return with_weights(
        f"""g (float[n, 3, h, w] x) => (y) {{
          a = Conv<pads = [1, 1, 1, 1]>(x, w1)  b = Relu(a)
          c = Conv<pads = [1, 1, 1, 1], group = 32>(b, w2)  d = Relu(c)
          e = Conv(d, w3)  y = {ending}(e)
        }}""",
        w1=floats(32, 3, 3, 3),
        w2=floats(32, 1, 3, 3),
        w3=floats(3, 32, 1, 1),
    )


def test_a_smaller_picture_that_needs_more() -> None:
    with converted(
        three_convolutions("GlobalAveragePool"), ["--shape=x=1,3,1..160,1..160"]
    ) as path:
        run_capped(path, [{"x": floats(1, 3, rows, 160)} for rows in range(160, 0, -3)], 4)


@pytest.mark.parametrize(("batch", "rows", "columns"), [(2, 720, 1280), (900, 32, 32)])
def test_a_batch_keeps_no_inner_tensor_whole(batch: int, rows: int, columns: int) -> None:
    with converted(three_convolutions(), [f"--shape=x={batch},3,{rows},{columns}"]) as path:
        assert figure(path) < batch * rows * columns * 32 * 4 / 3


def test_a_run_over_the_cap_is_tried_in_thinner_bands() -> None:
    feed = {"x": floats(1, 3, 120, 120)}
    with converted(three_convolutions("GlobalAveragePool")) as path:
        free = pith.Session(path)
        wanted = free.run(None, feed)
        capped = pith.Session(path, memory_cap=free.memory * 3 // 4)
        assert_allclose(capped.run(None, feed), wanted, rtol=1e-4)


def test_top_k_holds_only_k() -> None:
    model = "g (float[1, 2000000] x) => (y, i) <int64[1] k = {5}> { y, i = TopK(x, k) }"
    with converted(model) as path:
        assert run_capped(path, [{"x": floats(1, 2_000_000)}]) <= figure(path) < 1000


BRANCHES = """g (float[300, 300] x, bool wide) => (y) <int64[2] times = {4, 1}> {
  y = If(wide) <
    then_branch = a () => (t) { many = Tile(x, times)  t = Sin(many) },
    else_branch = b () => (e) { e = Cos(x) }>
}"""
BOXES = """g (float[1, 500, 4] boxes, float[1, 2, 500] scores) => (y)
  <int64[1] most = {100}, int64 last = {2}, float[1] overlap = {1}> {
  chosen = NonMaxSuppression(boxes, scores, most, overlap)
  rows = Gather<axis = 1>(chosen, last)  y = Gather<axis = 1>(boxes, rows)
}"""
PLACES = """g (float[100, 100] x) => (y) {
  places = NonZero(x)  pairs = Transpose(places)  y = GatherND(x, pairs)
}"""
DISTINCT = "g (float[9000] x) => (y, counts) { y, first, inverse, counts = Unique(x) }"
FIRST = """g (float[9000] x, int64[1] end) => (y) <int64[1] zero = {0}> {
  part = Slice(x, zero, end)  y = Concat<axis = 0>(part, part)
}"""
UNTIL = """g (float[2000] x) => (y) <int64 most = {50}, bool yes = {1}, float bar = {1e6}> {
  last, y = Loop(most, yes, x) <body = b (int64 i, bool go, s) => (bool on, t, row) {
    t = Add(s, s)  row = Sin(t)  top = ReduceMax<keepdims = 0>(t)  on = Less(top, bar)
  }>
}"""
SEQUENCE = """g (float[2000] x) => (y) <int64 most = {20}> {
  none = SequenceEmpty()
  all, last = Loop(most, , none, x) <body = b (int64 i, bool go, s, v) => (bool on, t, u) {
    on = Identity(go)  u = Sin(v)  t = SequenceInsert(s, u)
  }>
  y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
}"""
STEADY = """g (float[200, 200] x, int64 trips) => (y) {
  y = Loop(trips, , x) <body = b (int64 i, bool go, s) => (bool on, t) {
    on = Identity(go)  u = MatMul(s, x)  t = Tanh(u)
  }>
}"""
X = floats(300, 300)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        (BRANCHES, [{"x": X, "wide": np.array(each)} for each in (False, True, False)]),
        (BOXES, [{"boxes": floats(1, 500, 4), "scores": floats(1, 2, 500)}]),
        (PLACES, [{"x": floats(100, 100) * each} for each in (0, 1)]),
        (DISTINCT, [{"x": floats(9000) * each} for each in (0, 1)]),
        (FIRST, [{"x": floats(9000), "end": i64([each])} for each in (9000, 5)]),
        (UNTIL, [{"x": floats(2000) * each} for each in (1, 0)]),
        (SEQUENCE, [{"x": floats(2000)}]),
        (STEADY, [{"x": floats(200, 200), "trips": i64(each)} for each in (0, 9)]),
    ],
    ids=["branches", "boxes", "places", "distinct", "first", "until", "sequence", "steady"],
)
def test_what_the_data_decide_is_bounded(model: str, feeds: list[Feed]) -> None:
    assert_tight(model, feeds)


def test_a_sequence_that_is_an_input_is_forecast() -> None:
    model = "g (seq(float[n]) items) => (y) { y = ConcatFromSequence<axis = 0>(items) }"
    feed = {"items": [floats(3000), floats(2500)]}
    with converted(model) as path:
        assert driver.report("inspect", path)["sizes_without_range"] == ["items"]
        cap = pith.Session(path).forecast_memory(feed)
        assert cap is not None
        assert pith.Session(path, memory_cap=cap).run(None, feed)[0].shape == (5500,)


def test_what_has_no_bound_is_not_forecast() -> None:
    model = "g (int64[1] shape) => (y) { y = ConstantOfShape(shape) }"
    with converted(model) as path:
        assert pith.Session(path).forecast_memory({"shape": i64([5])}) is None


def test_a_cache_grows_and_is_read_cut_and_restored() -> None:
    model = parse(
        """g (float[1, 2, new, 64] x, float[1, 2, past, 64] past_key)
          => (y, float[1, 2, total, 64] present_key) {
          present_key = Concat<axis = 2>(past_key, x)  y = ReduceMax(present_key)
        }"""
    )
    with converted(model, ["--state=auto", "--dim=new=1..7", "--dim=past=0..307"]) as path:
        session = pith.Session(path, memory_cap=figure(path))
        dice = random.Random(0)
        for _ in range(2):
            while session.state_length <= 300:
                session.run(["y", "present_key"], {"x": floats(1, 2, dice.randint(1, 7), 64)})
            session.truncate_state(300)
            session.run(None, {"x": floats(1, 2, 7, 64)})
            session.restore_state(session.save_state())
            assert session.state_length == 307
            session.truncate_state(20)
