"""Calibration of 8-bit activations by `--samples`, `--activations auto`, and their plans."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import litert
from development.data_sets import Array
from development.driver import FAILED, INVALID, USAGE, call, report, run
from support import f32, floats, python_path, reference_outputs, save, with_weights
from support.halves import WIDTH, matrix, network, relative_error

Fails = Callable[..., str]
Feed = dict[str, Array]
BYTES = ["--weights=int8", "--activations=int8"]
CALIBRATE = [*BYTES, "--samples=samples"]
AUTO = ["--activations=auto", "--samples=samples"]
CHANNELS = 16
SPREAD = f32(np.geomspace(1, 60, CHANNELS))


@pytest.fixture(autouse=True)
def let_verify_find_litert(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PITH_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", python_path(litert.install()))


def filters(outputs: int, inputs: int, side: int, seed: int) -> Array:
    return f32(floats(outputs, inputs, side, side, seed=seed) / np.sqrt(inputs) / side)


def pictures(seed: int) -> Feed:
    return {"x": floats(1, CHANNELS, 24, 24, seed=seed)}


def rows(seed: int) -> Feed:
    return {"x": floats(256, WIDTH, seed=seed)}


def convolutional(body: str, **constants: Array) -> onnx.ModelProto:
    """A graph from x to y that may read the 1x1 filters A, B and C, and the depthwise D."""
    given = {name: filters(CHANNELS, CHANNELS, 1, seed) for seed, name in enumerate("ABC")}
    given |= {"D": filters(CHANNELS, 1, 3, 4), **constants}
    used = {name: value for name, value in given.items() if re.search(rf"\b{name}\b", body)}
    ports = f"(float[1,{CHANNELS},24,24] x) => (float[1,c,h,w] y)"
    return with_weights(f"g {ports} {{ {body} }}", **used)


BLOCK = convolutional(
    """first = Conv(x, A)  r = Relu(first)
    deep = Conv<group=16, pads=[1,1,1,1]>(r, D)  h = HardSwish(deep)
    m = GlobalAveragePool(h)  excited = Conv(m, B)  gate = Sigmoid(excited)  gated = Mul(h, gate)
    last = Conv(gated, C)  sum = Add(last, r)  s = Relu(sum)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s)
    q = AveragePool<kernel_shape=[2,2], strides=[2,2]>(r)  y = Concat<axis=1>(p, q)"""
)


def set_up(model: onnx.ModelProto, feed: Callable[[int], Feed] = pictures) -> None:
    save(model, Path("m.onnx"))
    Path("samples").mkdir(exist_ok=True)
    for seed in range(8):
        np.savez(f"samples/{seed}", allow_pickle=False, **feed(seed))
    np.savez("unseen", allow_pickle=False, **feed(100))


def convert(*flags: str, output: str = "m.pith") -> Any:
    return report("convert", "m.onnx", "-o", output, *flags)


def types(conversion: Any) -> dict[str, str]:
    return {layer["name"]: layer["type"] for layer in conversion["calibration"]["layers"]}


def error(file: str = "m.pith", inputs: str = "unseen.npz") -> float:
    feed = dict(np.load(inputs))
    is_foreign = file.endswith(".tflite")
    answer = litert.run(Path(file), [feed])[0] if is_foreign else run(Path(file), Path(inputs))
    return relative_error(answer["y"], reference_outputs(onnx.load("m.onnx"), feed)["y"])


def edit_plan(pattern: str, replacement: str) -> str:
    text, count = re.subn(pattern, replacement, Path("m.plan").read_text(), flags=re.M)
    assert count > 0
    Path("edited.plan").write_text(text)
    return "--plan=edited.plan"


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
def test_a_plan_gives_the_same_bytes_without_samples(output: str) -> None:
    set_up(BLOCK)
    conversion = convert(*CALIBRATE, "--save-plan=m.plan", "--verify", output=output)
    assert set(types(conversion).values()) == {"int8"}
    assert error(output) < 0.04
    calibrated = Path(output).read_bytes()
    for flags in BYTES, []:
        convert(*flags, "--plan=m.plan", output=output)
        assert Path(output).read_bytes() == calibrated
    assert b"--math=safe --weights=int8 --activations=int8\0" in calibrated


def test_verify_and_check_take_a_calibrated_file() -> None:
    set_up(BLOCK)
    convert(*CALIBRATE, "--save-plan=m.plan")
    assert report("verify", "m.onnx", "m.pith", "--inputs=unseen.npz")["is_lossy"]
    entry = {"source": "m.onnx", "flags": ["--plan=m.plan"], "test_data": "unseen.npz"}
    Path("pith.json").write_text(json.dumps({"models": [entry]}))
    report("check", "pith.json")


UNEVEN = {
    "relu": "t = Conv(x, U)  u = Relu(t)",
    "pools": """t = Conv(x, U)  p = MaxPool<kernel_shape=[2,2]>(t)
        u = AveragePool<kernel_shape=[2,2]>(p)""",
    "residual": "t = Conv(x, U)  n = Neg(x)  s = Conv(n, W)  a = Add(t, s)  u = Relu(a)",
    "gate": "t = Conv(x, U)  s = Conv(x, B)  g = Sigmoid(s)  u = Mul(g, t)",
    "halves": """t = Conv(x, U)  a, b = Split<axis=1, num_outputs=2>(t)  r = Relu(b)
        u = Concat<axis=1>(a, r)""",
    "float operator": "t = Conv(x, U)  u = Abs(t)",
}


@pytest.mark.parametrize("body", UNEVEN.values(), ids=UNEVEN)
def test_uneven_channels_are_evened_out(body: str) -> None:
    louder = SPREAD.reshape(-1, 1, 1, 1)
    weights = {name: filters(CHANNELS, CHANNELS, 1, ord(name)) * louder for name in "UW"}
    quieter = filters(CHANNELS, CHANNELS, 1, 9) / SPREAD.reshape(-1, 1, 1)
    set_up(convolutional(f"{body}  y = Conv(u, V)", V=quieter, **weights))
    convert(*CALIBRATE, "--save-plan=m.plan")
    assert "\nscales " in Path("m.plan").read_text()
    assert error() < 0.04


def test_a_channel_that_another_reader_needs_keeps_its_scale() -> None:
    louder = filters(CHANNELS, CHANNELS, 1, 7) * SPREAD.reshape(-1, 1, 1, 1)
    body = "t = Conv(x, U)  r = Relu(t)  c = Conv(r, B)  y = Concat<axis=1>(c, r)"
    set_up(convolutional(body, U=louder))
    convert(*CALIBRATE)
    assert error() < 0.05


def test_an_outlier_does_not_set_the_range() -> None:
    def spiked(seed: int) -> Feed:
        feed = {"x": floats(1, CHANNELS, 96, 96, seed=seed)}
        feed["x"][0, 0, 0, 0] = 100 if seed == 0 else 0
        return feed

    weights = filters(CHANNELS, CHANNELS, 1, 0)
    set_up(
        with_weights("g (float[1,16,h,w] x) => (float[] y) { y = Conv(x, A) }", A=weights), spiked
    )
    convert(*CALIBRATE, "--save-plan=m.plan")
    assert float(re.findall(r"^range x input \S+ (\S+)", Path("m.plan").read_text(), re.M)[0]) < 70


def test_the_range_before_an_activation_leaves_out_what_that_ignores() -> None:
    body = "t = Conv(x, U)  h = HardSwish(t)  y = Conv(h, B)"
    set_up(convolutional(body, U=filters(CHANNELS, CHANNELS, 1, 0) * 10))
    convert(*CALIBRATE, "--save-plan=m.plan")
    low, high = re.findall(r"^range t sums (\S+) (\S+)", Path("m.plan").read_text(), re.M)[0]
    assert -3.5 < float(low) < -2.5
    assert float(high) > 30


def test_biases_make_up_for_the_rounding_of_weights() -> None:
    # One large weight in each row makes the steps so coarse that the others all round to 0.
    weights = f32(np.eye(WIDTH) + 0.003)
    set_up(network("y = MatMul(x, A)", A=weights), lambda seed: {"x": rows(seed)["x"] / 20 + 1})
    convert(*CALIBRATE, "--save-plan=m.plan", output="m.tflite")
    assert error("m.tflite") < 0.01
    convert(edit_plan(r"^means .*", ""), output="m.tflite")
    assert error("m.tflite") > 0.1


def test_rounding_errors_cancel_where_channels_vary_together() -> None:
    def alike(seed: int) -> Feed:
        return {"x": floats(2048, 1, seed=seed) + floats(2048, WIDTH, seed=seed) / 4}

    set_up(network("y = MatMul(x, A)", A=f32(np.eye(WIDTH) + 0.003)), alike)
    convert(*CALIBRATE, "--save-plan=m.plan", output="m.tflite")
    directed = error("m.tflite")
    convert(edit_plan(r"^directions .*", ""), output="m.tflite")
    assert directed < 0.8 * error("m.tflite")


def test_the_value_at_which_a_channel_rests_is_exact() -> None:
    def mostly_blank(seed: int) -> Feed:
        return {"x": floats(1, CHANNELS, 48, 48, seed=seed) * (seed < 2)}

    text = "g (float[1,16,h,w] x) => (float[] y) { t = Conv(x, A, b)  r = Relu(t)  y = Conv(r, B) }"
    identity = f32(np.eye(CHANNELS)[..., None, None])
    bias = f32(np.linspace(1, 2, CHANNELS))
    set_up(
        with_weights(text, A=filters(CHANNELS, CHANNELS, 1, 0), b=bias, B=identity), mostly_blank
    )
    convert(*CALIBRATE)
    # An error that is anywhere within a step would come to 0.005.
    assert error() < 0.002


def test_a_dead_channel_keeps_its_bias() -> None:
    weights = filters(CHANNELS, CHANNELS, 1, 0)
    weights[0], weights[1] = 0, weights[1] * 1e-12
    body = "t = Conv(x, U, bias)  y = Conv(t, B)"
    set_up(convolutional(body, U=weights, bias=np.full(CHANNELS, 3, np.float32)))
    for output in "m.pith", "m.tflite":
        convert(*CALIBRATE, output=output)
        assert error(output) < 0.02


def test_a_branch_that_no_sample_takes_stays_in_floats() -> None:
    body = """y = If(c) <
        then_branch = t () => (float[n,64] a) { taken = MatMul(x, A)  a = Relu(taken) },
        else_branch = e () => (float[n,64] b) { missed = MatMul(x, B)  b = Relu(missed) }>"""
    set_up(network(body, ", bool c"), lambda seed: rows(seed) | {"c": np.array(seed < 100)})
    assert types(convert(*CALIBRATE)) == {"taken": "int8", "missed": "f32"}
    assert error() < 0.01
    assert error(inputs="samples/0.npz") < 0.02


def test_a_loop_is_measured_over_all_its_trips() -> None:
    body = """y = Loop(trips, go, x) <body = b (int64 i, bool c, float[n,64] s)
        => (bool d, float[n,64] t) { d = Identity(c)  t = MatMul(s, A) }>"""
    set_up(network(body, A=matrix(1, 2), trips=np.array(4), go=np.array(True)), rows)
    convert(*CALIBRATE, "--save-plan=m.plan")
    convert(edit_plan(" dynamic$|^# .*", ""))
    assert error() < 0.15


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
@pytest.mark.parametrize("hidden", [-np.inf, -3e38, -1e4])
def test_a_mask_is_not_rounded(hidden: float, output: str) -> None:
    mask = f32(np.where(np.arange(WIDTH) % 3 == 0, hidden, 0))
    body = "s = MatMul(x, A)  t = Add(s, mask)  p = Softmax(t)  y = MatMul(p, B)"
    model = network(body, f", float[n,{WIDTH}] mask")
    set_up(model, lambda seed: rows(seed) | {"mask": np.tile(mask, (256, 1))})
    convert(*CALIBRATE, output=output)
    assert error(output) < 0.05


def test_scores_are_not_rounded_together_with_coordinates() -> None:
    body = (
        "boxes = Conv(x, U)  t = Conv(x, B)  scores = Sigmoid(t)  y = Concat<axis=1>(boxes, scores)"
    )
    set_up(convolutional(body, U=filters(CHANNELS, CHANNELS, 1, 0) * 200))
    convert(*CALIBRATE, output="m.tflite")
    feed = pictures(100)
    actual = litert.run(Path("m.tflite"), [feed])[0]["y"]
    expected = reference_outputs(onnx.load("m.onnx"), feed)["y"]
    assert np.abs(np.subtract(actual, expected))[:, CHANNELS:].max() < 0.05


def test_an_input_of_which_the_samples_show_only_zeros_stays_in_floats() -> None:
    body = "fed = MatMul(x, A)  carried = MatMul(h, B)  y = Add(fed, carried)"
    model = network(body, f", float[n,{WIDTH}] h")
    set_up(model, lambda seed: rows(seed) | {"h": rows(seed + 1)["x"] * (seed == 100)})
    assert types(convert(*CALIBRATE)) == {"fed": "int8", "carried": "f32"}
    assert error() < 0.02


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_samples_without_any_range_are_refused(fails: Fails, value: float) -> None:
    set_up(BLOCK, lambda seed: {"x": np.full_like(pictures(seed)["x"], value)})
    save(convolutional("y = Conv(x, A)"), Path("m.onnx"))
    assert "no product is left" in fails(INVALID, "convert", "m.onnx", "-o", "m.pith", *CALIBRATE)


def test_shared_weights_stay_one_tensor() -> None:
    louder = filters(CHANNELS, CHANNELS, 1, 0) * np.sqrt(SPREAD).reshape(-1, 1, 1, 1)
    set_up(convolutional("t = Conv(x, U)  r = Relu(t)  y = Conv(r, U)", U=louder))
    assert len(convert(*CALIBRATE)["weights"]) == 1
    assert error() < 0.05


def test_a_float16_source() -> None:
    model = network("t = MatMul(x, A)  r = Relu(t)  y = MatMul(r, B)", dtype=np.float16)
    set_up(model, lambda seed: {"x": rows(seed)["x"].astype(np.float16)})
    assert set(types(convert(*CALIBRATE)).values()) == {"int8"}
    assert error() < 0.03


def test_a_source_that_is_quantized_in_part() -> None:
    body = """q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)
        u = DequantizeLinear(U, small)  given = Conv(d, u)  r = Relu(given)
        v = DequantizeLinear(V, small)  half = Conv(r, v)  y = Conv(half, B)"""
    integers = {
        name: (filters(CHANNELS, CHANNELS, 1, ord(name)) * 100).astype(np.int8) for name in "UV"
    }
    scalars = {"step": f32(0.04), "zero": np.array(0, np.int8), "small": f32(0.01)}
    set_up(convolutional(body, **integers, **scalars))
    assert types(convert(*CALIBRATE)) == {"half": "int8", "y": "int8"}
    assert error() < 0.03


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
def test_an_input_of_pixels(output: str) -> None:
    text = "g (float[1,3,24,24] x) => (float[] y) { t = Conv<pads=[1,1,1,1]>(x, A)  y = Relu(t) }"
    dice = np.random.default_rng(0)
    model = with_weights(text, A=filters(CHANNELS, 3, 3, 0))
    set_up(model, lambda _: {"x": dice.integers(0, 256, (1, 24, 24, 4), np.uint8)})
    pixels = ["--image=x=rgba:bgr", "--mean=x=120,110,100", "--scale=x=1/58,1/57,1/56"]
    assert types(convert(*CALIBRATE, *pixels, "--verify", output=output)) == {"t": "int8"}


def test_samples_keep_the_source_layout_under_channels_last() -> None:
    set_up(BLOCK)
    conversion = convert(*CALIBRATE, "--channels-last=x", "--verify", output="m.tflite")
    assert conversion["calibration"]["cosine"] > 0.999


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
@pytest.mark.parametrize("flag", ["--keep-f32=la*", "--width=C=f32"])
def test_flags_keep_a_layer_out_of_8_bits(flag: str, output: str) -> None:
    set_up(BLOCK)
    conversion = convert(*CALIBRATE, flag, output=output)
    assert [name for name, kind in types(conversion).items() if kind != "int8"] == ["last"]
    assert error(output) < 0.04


def fragile() -> onnx.ModelProto:
    """Only `delicate` reads values that are small beside their offset."""
    body = """a = Conv(x, A)  r = Relu(a)  b = Conv(r, B)  s = Sin(b)  far = Add(s, offset)
        delicate = Conv(far, U)  t = Sin(delicate)  y = Conv(t, C)"""
    weights = filters(CHANNELS, CHANNELS, 1, 5)
    weights[:, 1::2] = -weights[:, ::2]
    return convolutional(body, U=weights, offset=np.full((24, 1), 60, np.float32) + floats(24, 1))


def test_a_missed_cosine_fails_and_names_the_layer(fails: Fails) -> None:
    set_up(fragile())
    message = fails(FAILED, "convert", "m.onnx", "-o", "m.pith", *CALIBRATE, "--min-cosine=0.999")
    assert "'delicate' costs the most" in message
    assert not Path("m.pith").exists()


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
def test_auto_widens_what_costs_the_accuracy(output: str) -> None:
    set_up(fragile())
    conversion = convert(*AUTO, "--min-cosine=0.999", "--save-plan=m.plan", output=output)
    assert [name for name, kind in types(conversion).items() if kind != "int8"] == ["delicate"]
    costliest = max(conversion["calibration"]["layers"], key=lambda layer: layer["sensitivity"])
    assert (costliest["name"], costliest["error_share"]) == ("delicate", 0)
    assert conversion["calibration"]["cosine"] >= 0.999
    assert error(output) < 0.05
    chosen = Path(output).read_bytes()
    convert("--activations=auto", "--plan=m.plan", output=output)
    assert Path(output).read_bytes() == chosen


@pytest.mark.parametrize(
    ("cosine", "kind"), [("0.99", "int8"), ("0.99999", "f16"), ("0.999999999", "f32")]
)
def test_auto_takes_the_narrowest_type_that_will_do(cosine: str, kind: str) -> None:
    set_up(network("t = MatMul(x, A)  r = Relu(t)  y = MatMul(r, B)"), rows)
    assert set(types(convert(*AUTO, f"--min-cosine={cosine}", "--verify")).values()) == {kind}


def test_auto_keeps_half_floats_from_overflow() -> None:
    body = "t = MatMul(x, A)  r = Relu(t)  u = MatMul(r, B)  s = Relu(u)  y = MatMul(s, C)"
    set_up(network(body, A=matrix(1, 10000), B=matrix(2, 1e-4)), rows)
    assert types(convert(*AUTO, "--min-cosine=0.99999"))["t"] != "f16"


@pytest.mark.parametrize("budget", ["--min-cosine=0.999", "--max-mb=0.014"])
def test_automatic_weights_share_the_budget(budget: str) -> None:
    set_up(network("t = MatMul(x, A)  r = Relu(t)  y = MatMul(r, B)"), rows)
    kind = "auto" if "cosine" in budget else "int8"
    flags = ["--weights=auto", f"--activations={kind}", "--samples=samples", budget]
    conversion = convert(*flags, "--save-plan=m.plan")
    chosen = Path("m.pith").read_bytes()
    assert conversion["calibration"]["cosine"] >= 0.999 if kind == "auto" else len(chosen) <= 14000
    convert("--plan=m.plan")
    assert Path("m.pith").read_bytes() == chosen


def test_the_text_and_the_page_show_what_costs_the_accuracy() -> None:
    set_up(fragile())
    result = call("convert", "m.onnx", "-o", "m.pith", *CALIBRATE, "--html=m.html")
    assert re.search(r"What costs the accuracy.*\n.*\n  delicate +int8 +9\d\.\d%", result.stdout)
    assert '"accuracy":{' in Path("m.html").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--activations=auto"], "needs --samples and --min-cosine"),
        (AUTO, "needs --samples and --min-cosine"),
        (["--activations=int8", "--samples=samples"], "--weights int8"),
        ([*CALIBRATE, "--keep-f32=nobody"], "'nobody'"),
        ([*CALIBRATE, "--rescale=first=2"], "--rescale"),
        (["--plan=m.plan", "--activations=f16"], "needs --activations int8 or auto"),
    ],
)
def test_flags_that_do_not_fit(fails: Fails, flags: list[str], cause: str) -> None:
    set_up(BLOCK)
    Path("m.plan").write_text("calibrated --weights int8 --activations int8")
    assert cause in fails(USAGE, "convert", "m.onnx", "-o", "m.pith", *flags)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("^range x input .*", "range x input 2 1", "a lower and a higher end"),
        ("^range x input .*", "range x input 0 nan", "'nan' is no number"),
        ("^range x input", "range z input", "'z input', which this graph lacks"),
        ("^(means first result .*)", r"\1 0", "17 channels, and it has 16"),
        ("^(means first result .*)", "scales first result 0", "above 0"),
        ("^calibrated .*", "", "edited.plan:"),
    ],
)
def test_a_wrong_plan(fails: Fails, pattern: str, replacement: str, cause: str) -> None:
    set_up(BLOCK)
    convert(*CALIBRATE, "--save-plan=m.plan")
    flag = edit_plan(pattern, replacement)
    assert cause in fails(INVALID, "convert", "m.onnx", "-o", "m.pith", flag)


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
@pytest.mark.parametrize(
    "rest",
    ["b = Conv(a, W)  s = Add(a, b)", "b = Conv(x, W)  r = Relu(b)  s = Add(a, r)"],
    ids=["residual", "branches"],
)
def test_no_factor_takes_a_channel_beyond_its_clamp(rest: str, output: str) -> None:
    wide = f32(filters(CHANNELS, CHANNELS, 1, 5) * SPREAD[:, None, None, None] / 4)
    constants = {"V": 4 * filters(CHANNELS, CHANNELS, 1, 6), "W": wide}
    body = f"f = Conv(x, V)  a = Clip(f, low, high)  {rest}  y = Conv(s, U)"
    narrow = f32(filters(CHANNELS, CHANNELS, 1, 7) / SPREAD[None, :, None, None])
    set_up(convolutional(body, low=f32(0), high=f32(6), U=narrow, **constants))
    convert(*CALIBRATE, output=output)
    assert error(output) < 0.1


def test_a_channel_that_can_never_wake_takes_no_room() -> None:
    bias = f32(np.where(np.arange(CHANNELS) < 3, -1e5, 0))
    set_up(convolutional("f = Conv(x, A, bias)  r = Relu(f)  y = Conv(r, B)", bias=bias))
    convert(*CALIBRATE)
    assert error() < 0.04


@pytest.mark.parametrize("output", ["m.pith", "m.tflite"])
@pytest.mark.parametrize("spread", [1, 1e5])
def test_a_small_first_layer_reads_standardized_features(spread: float, output: str) -> None:
    means, units = f32(np.linspace(-120, 2000, 16)), f32(np.geomspace(1, spread, 16))
    text = """g (float[n,16] x) => (float[n,8] y) {
      c = Sub(x, means)  z = Div(c, units)
      f = MatMul(z, first)  r = Relu(f)  y = MatMul(r, last) }"""
    layers = {"first": floats(16, 32), "last": floats(32, 8, seed=1)}
    model = with_weights(text, means=means, units=units, **layers)
    set_up(model, lambda seed: {"x": f32(floats(256, 16, seed=seed) * units + means)})
    convert(*CALIBRATE, output=output)
    assert error(output) < 0.04


def test_the_sums_before_a_final_sigmoid_keep_all_that_it_tells_apart() -> None:
    set_up(convolutional("f = Conv(x, W)  y = Sigmoid(f)", W=2 * filters(CHANNELS, CHANNELS, 1, 1)))
    convert(*CALIBRATE, "--save-plan=m.plan", "--verify", output="m.tflite")
    (ends,) = re.findall(r"^range \S+ sums (\S+) (\S+)", Path("m.plan").read_text(), re.M)
    assert float(ends[0]) < -6 and float(ends[1]) > 6


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"\Z", "node Typo int8\n", "Typo"),
        (r"^(node \S+) int8", r"\1 f32\n\1 int8", "has had a type already"),
        (r"^range(.|\n)*", "", "cut short"),
    ],
)
def test_a_plan_whose_nodes_make_no_sense_is_refused(
    pattern: str, replacement: str, message: str
) -> None:
    set_up(BLOCK)
    convert(*CALIBRATE, "--save-plan=m.plan")
    result = call("convert", "m.onnx", "-o", "m.pith", edit_plan(pattern, replacement))
    assert result.returncode in (INVALID, USAGE) and message in result.stderr


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_not_finite_is_named(fails: Fails, value: float) -> None:
    def feed(seed: int) -> Feed:
        x = rows(seed)["x"]
        x[1, 2] = value if seed == 5 else 0
        return {"x": x}

    words = ["convert", "m.onnx", "-o", "m.pith", *CALIBRATE]
    set_up(network("y = MatMul(x, A)"), feed)
    assert "the sample samples/5.npz gives" in fails(INVALID, *words)
    body = "fed = MatMul(x, A)  carried = MatMul(h, B)  y = Add(fed, carried)"
    set_up(network(body, f", float[n,{WIDTH}] h"), lambda seed: feed(seed) | {"h": rows(9)["x"]})
    assert "warning: the sample samples/5.npz gives" in call(*words).stderr
