"""Integer weights that `--samples` round, and the plans that keep them."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from benchmark import resident_mib
from development.data_sets import Array
from development.driver import FAILED, INVALID, PITH, USAGE, call, report, run
from support import f32, floats, reference_outputs, save, with_weights
from support.decoders import decoder, tokens
from support.halves import relative_error
from support.single import Fed, Operand, single

Fails = Callable[..., str]
SAMPLES = "--samples=seen.npz"
CONVERT = ["convert", "m.onnx", "-o", "m.pith"]
PRECISIONS = ["int4", "int4/channel", "lut4", "int5", "int6/32", "sym8", "int8"]


def related(*shape: int, axis: int = -1, seed: int = 0) -> Array:
    """Noise whose entries along an axis vary together, in the same way for any seed."""
    width = shape[axis]
    mixing = floats(width, width) / np.arange(1, width + 1)[:, None]
    mixed = np.moveaxis(floats(*shape, seed=seed), axis, -1) @ mixing
    return f32(np.ascontiguousarray(np.moveaxis(mixed, -1, axis)))


def set_up(model: onnx.ModelProto, feed: Callable[[int], dict[str, Array]]) -> None:
    save(model, Path("m.onnx"))
    np.savez("seen", allow_pickle=False, **feed(1))
    np.savez("unseen", allow_pickle=False, **feed(2))


def set_up_dense(columns: int = 200, rows: int = 400, seed: int = 0) -> None:
    text = f"g (float[n,{columns}] x) => (float[n,72] y) {{ y = MatMul(x, w) }}"
    model = with_weights(text, w=floats(columns, 72, seed=seed))
    set_up(model, lambda seed: {"x": related(rows, columns, seed=seed)})


def error(*flags: str, inputs: str = "unseen.npz") -> float:
    report(*CONVERT, *flags)
    expected = reference_outputs(onnx.load("m.onnx"), dict(np.load(inputs)))
    name = next(iter(expected))
    return relative_error(run(Path("m.pith"), Path(inputs))[name], expected[name])


def gain(*flags: str) -> float:
    """The error on unseen inputs with samples, over that without."""
    return error(*flags, SAMPLES) / error(*flags)


def calibrated(conversion: Any) -> set[str]:
    return {tensor["name"] for tensor in conversion["weights"] if tensor.get("is_calibrated")}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_samples_make_every_precision_truer_and_replay(precision: str) -> None:
    set_up_dense()
    plain = error(f"--weights={precision}")
    size = Path("m.pith").stat().st_size
    assert error(f"--weights={precision}", SAMPLES, "--save-plan=m.plan") < 0.45 * plain
    chosen = Path("m.pith").read_bytes()
    assert len(chosen) == size
    assert Path("m.plan.roundings").stat().st_size < 200 * 72 * 3.3 / 8
    for flags in [f"--weights={precision}"], []:
        assert calibrated(report(*CONVERT, *flags, "--plan=m.plan")) == {"w"}
        assert Path("m.pith").read_bytes() == chosen


PADS = {"pads": [1, 2, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
CELL = [floats(1, 192, 64) / 8, floats(1, 192, 64, seed=1) / 16]
# Each has the input's shape and axis of channels, and then the other operands.
LAYERS: dict[str, tuple[str, tuple[int, ...], int, list[Operand], dict[str, Any]]] = {
    "conv": ("Conv", (2, 32, 24, 25), 1, [floats(40, 32, 3, 3)], PADS),
    "same": ("Conv", (1, 32, 900), 1, [floats(40, 32, 4)], {"auto_pad": "SAME_LOWER"}),
    "grouped": ("Conv", (1, 96, 900), 1, [floats(48, 32, 2)], {"group": 3}),
    "transposed": ("ConvTranspose", (1, 64, 600), 1, [floats(64, 24, 4)], {"strides": [2]}),
    "wide": ("MatMul", (600, 2100), 1, [floats(2100, 8)], {}),
    "cell": ("GRU", (40, 16, 64), 2, CELL, {"hidden_size": 64}),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_every_kind_of_layer_gains(layer: str) -> None:
    op, shape, axis, operands, attributes = LAYERS[layer]
    model, inputs = single(op, Fed(floats(*shape)), *operands, **attributes)
    set_up(model, lambda seed: dict.fromkeys(inputs, related(*shape, axis=axis, seed=seed)))
    assert gain("--weights=int5") < 0.7
    assert len(calibrated(report(*CONVERT, "--weights=int5", SAMPLES))) == len(operands)


def test_errors_cancel_over_the_taps_that_see_alike() -> None:
    """A sample repeats after three steps, which only the right patches show."""
    model, inputs = single("Conv", Fed(floats(40, 16, 30)), floats(32, 16, 6), dilations=[2])
    set_up(model, lambda seed: dict.fromkeys(inputs, np.tile(floats(40, 16, 3, seed=seed), 10)))
    assert gain("--weights=int8") < 0.9


def test_fewer_rows_than_columns_still_help() -> None:
    set_up_dense(columns=768, rows=100)
    assert gain("--weights=lut4") < 0.6


@pytest.mark.parametrize("rows", [1, 30, 300])
def test_chance_correlations_are_not_trusted(rows: int) -> None:
    set_up_dense()
    np.savez("seen", x=floats(rows, 200))
    np.savez("unseen", x=floats(400, 200, seed=1))
    assert gain("--weights=lut4") < 1.03


def test_branches_and_loops_are_watched() -> None:
    text = """g (float[n,64] x, bool which) => (float[k,n,64] y) {
        h = If(which) <then_branch = t () => (float[n,64] a) { a = MatMul(x, taken) },
                       else_branch = e () => (float[n,64] b) {
                           s = Sin(x)  b = MatMul(s, other) }>
        three = Constant<value = int64 {3}>()
        y = Loop(three, which) <body = l (int64 i, bool go) => (bool on, float[n,64] row) {
            on = Identity(go)  step = Cast<to=1>(i)  moved = Add(h, step)
            row = MatMul(moved, inner) }> }"""
    names = ["taken", "other", "inner"]
    model = with_weights(text, **{name: floats(64, 64, seed=i) for i, name in enumerate(names)})
    set_up(model, lambda seed: {"x": related(200, 64, seed=seed), "which": np.array(True)})
    assert calibrated(report(*CONVERT, "--weights=int4", SAMPLES)) == {"taken", "inner"}
    assert gain("--weights=int4") < 0.6


def test_rows_that_are_not_finite_are_left_out() -> None:
    set_up_dense()
    x = related(400, 200, seed=1)
    x[3, 5], x[7, 1] = np.nan, np.inf
    np.savez("seen", x=x)
    assert gain("--weights=int4") < 0.45
    np.savez("seen", x=x * np.nan)
    said = call(*CONVERT, "--weights=int4", SAMPLES, "--save-plan=m.plan").stderr
    assert "choose no rounding" in said
    chosen = Path("m.pith").read_bytes()
    report(*CONVERT, "--plan=m.plan")
    assert Path("m.pith").read_bytes() == chosen


@pytest.mark.parametrize("row", [7, 480])
def test_one_spike_does_not_spoil_the_weights(row: int) -> None:
    set_up_dense()
    x = related(481, 200, seed=1)
    x[row, 5] = 1e6
    np.savez("seen", x=x)
    assert gain("--weights=lut4") < 0.6


@pytest.mark.parametrize("strength", [1e2, 1e4, 1e10])
def test_an_input_that_only_the_samples_make_strong_does_no_harm(strength: float) -> None:
    set_up_dense()
    x = related(400, 200, seed=1)
    x[:, 5] *= strength
    np.savez("seen", x=x)
    assert gain("--weights=lut4") < 1


def test_a_long_text_is_compared_whole() -> None:
    """Its scores have 72 MB, so they stay in their sessions and are compared in pieces."""
    text = """g (int64[1,n] ids) => (float[1,n,16384] logits) {
        h = Gather(table, ids)  logits = MatMul(h, w) }"""
    table = f32(floats(2, 64) * [[1], [100]])
    model = with_weights(text, table=table, w=floats(64, 16384))
    set_up(model, lambda _: {"ids": np.array([[0] * 1099 + [1]])})
    flags = ["--weights=int4", SAMPLES, SAMPLES, "--min-cosine=0.5"]
    cosine = report(*CONVERT, *flags)["rounding"]["cosine"]
    exact = reference_outputs(model, dict(np.load("seen.npz")))["logits"]
    ours = run(Path("m.pith"), Path("seen.npz"))["logits"]
    a, b = ((x - x.mean(-1, keepdims=True)).ravel().astype(float) for x in (exact, ours))
    assert 1 - cosine == pytest.approx(1 - a @ b / np.sqrt(a @ a * (b @ b)), rel=0.01)


def peak_mib(*words: str) -> float:
    """With the mapped files."""
    peak = 0.0
    with subprocess.Popen([PITH, *words], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, sum(resident_mib(kind, process.pid) for kind in ("Anon", "File")))
    assert process.returncode == 0
    return peak


def test_the_source_is_not_held_beside_the_model_that_runs() -> None:
    """Each has 128 MiB."""
    outputs = ", ".join(f"float[n,4096] y{i}" for i in range(32))
    steps = "  ".join(f"y{i} = Gemm<transB=1>(x, w{i})" for i in range(32))
    first = floats(4096, 256)
    weights = {f"w{i}": np.roll(first, i) for i in range(32)}
    model = with_weights(f"g (float[n,256] x) => ({outputs}) {{ {steps} }}", **weights)
    set_up(model, lambda seed: {"x": floats(1, 256, seed=seed)})
    words = [*CONVERT, "--weights=int8"]
    assert peak_mib(*words, SAMPLES) < peak_mib(*words) + 60


@pytest.mark.parametrize(("precision", "least"), [("int5", "0.975"), ("int6", "0.985")])
def test_5_and_6_bits_have_budgets_of_their_own(precision: str, least: str) -> None:
    """The other model's answers have a cosine of 0.965, which would pass at 4 bits."""
    set_up_dense()
    report(*CONVERT, f"--weights={precision}", "--verify")
    model = onnx.load("m.onnx")
    other = f32(floats(200, 72) + 0.27 * floats(200, 72, seed=1))
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(other, "w"))
    feed = {"x": floats(100, 200, seed=3)}
    Path("set").mkdir()
    np.save("set/input_0.npy", feed["x"])
    np.save("set/output_0.npy", reference_outputs(model, feed)["y"])
    verdict = call("verify", "m.onnx", "m.pith", "--inputs=set")
    assert verdict.returncode == FAILED and f"allowed {least}" in verdict.stderr


@pytest.mark.parametrize("weights", [["--weights=lut4"], ["--weights=auto", "--max-mb=0.013"]])
def test_narrow_weights_take_8_bit_activations(weights: list[str]) -> None:
    set_up_dense()
    conversion = report(*CONVERT, *weights, "--activations=int8", SAMPLES, "--save-plan=m.plan")
    assert conversion["operators"] == {"blockwise_dense": 1} and calibrated(conversion) == {"w"}
    chosen = Path("m.pith").read_bytes()
    for flags in ["--activations=int8"], []:
        assert error("--plan=m.plan", *flags) < 0.04
        assert Path("m.pith").read_bytes() == chosen


def test_blockwise_products_beside_calibrated_ones() -> None:
    text = (
        "g (float[n,64] x) => (float[n,64] y) { h = MatMul(x, a)  r = Relu(h)  y = MatMul(r, b) }"
    )
    model = with_weights(text, a=floats(64, 64), b=floats(64, 64, seed=1))
    set_up(model, lambda seed: {"x": related(300, 64, seed=seed)})
    flags = ["--weights=int8", "--width=b=int6", "--activations=int8", SAMPLES]
    conversion = report(*CONVERT, *flags)
    assert conversion["operators"]["blockwise_dense"] == 1 and calibrated(conversion) == {"a", "b"}
    assert "blockwise_dense" not in report(*CONVERT, *flags, "--keep-f32=y")["operators"]


def test_a_tflite_file_takes_them_too() -> None:
    set_up_dense()
    words = ["convert", "m.onnx", "-o", "m.tflite"]
    assert calibrated(report(*words, "--weights=int8", SAMPLES, "--save-plan=m.plan")) == {"w"}
    chosen = Path("m.tflite").read_bytes()
    report(*words, "--plan=m.plan")
    assert Path("m.tflite").read_bytes() == chosen


def test_a_cosine_is_kept_or_refused(fails: Fails) -> None:
    set_up_dense()
    flags = ["--weights=int4", SAMPLES]
    assert report(*CONVERT, *flags, "--min-cosine=0.999")["rounding"]["cosine"] >= 0.999
    assert "under 0.9999999;" in fails(FAILED, *CONVERT, *flags, "--min-cosine=0.9999999")
    assert "become integers" in fails(USAGE, *CONVERT, "--weights=f16", SAMPLES)


def test_a_plan_moves_with_its_roundings_and_may_be_edited() -> None:
    set_up_dense()
    Path("plans").mkdir()
    report(*CONVERT, "--weights=int5", SAMPLES, "--save-plan=plans/my #1.plan")
    Path("plans").rename("moved")
    plan = Path("moved/my #1.plan").rename("moved/m.plan")
    assert calibrated(report(*CONVERT, f"--plan={plan}", "--depfile=m.d", "--verify")) == {"w"}
    assert "moved/my__1.plan.roundings" in Path("m.d").read_text()
    assert "only 0 of the plan's 1" in call(*CONVERT, f"--plan={plan}", "--width=w=int6").stderr
    entry = {"source": "m.onnx", "flags": [f"--plan={plan}"], "test_data": "unseen.npz"}
    Path("pith.json").write_text(json.dumps({"models": [entry]}))
    report("check", "pith.json")


def test_roundings_that_do_not_fit_are_refused(fails: Fails) -> None:
    set_up_dense()
    report(*CONVERT, "--weights=int5", SAMPLES, "--save-plan=m.plan")
    words = [*CONVERT, "--plan=m.plan"]
    set_up_dense(seed=1)
    assert "another model" in fails(INVALID, *words)
    set_up_dense()
    roundings = Path("m.plan.roundings")
    whole = roundings.read_bytes()
    for damaged in whole[:-1], b"", whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]:
        roundings.write_bytes(damaged)
        assert "'m.plan.roundings' is damaged" in fails(INVALID, *words)
    roundings.unlink()
    assert "'m.plan.roundings' is missing" in fails(INVALID, *words)
    Path("m.plan").write_text("roundings m.plan.roundings 1\n")
    assert "m.plan:1: " in fails(INVALID, *words)


@pytest.mark.parametrize("state", [[], ["--state=present=past"]])
def test_a_vocabulary_is_judged_by_its_kl(state: list[str]) -> None:
    """`unlikely` scores only tokens that have no chance, and `cached` reaches only the cache."""
    text = """g (int64[1,n] ids, float[1,p,64] past)
        => (float[1,n,128] logits, float[1,q,64] present) {
          h = Gather(table, ids)  new = MatMul(h, cached)  present = Concat<axis=1>(past, new)
          a = MatMul(h, likely)  b = MatMul(h, unlikely)  low = Sub(b, far)
          logits = Concat<axis=2>(a, low) }"""
    sizes = {"table": 1, "cached": 100, "likely": 0.2, "unlikely": 2}
    weights = {name: f32(floats(64, 64, seed=len(name)) * size) for name, size in sizes.items()}
    past = {} if state else {"past": floats(1, 0, 64)}
    set_up(
        with_weights(text, far=f32(200), **weights), lambda _: {"ids": np.arange(64)[None], **past}
    )
    conversion = report(*CONVERT, "--weights=auto", "--max-mb=0.1", SAMPLES, *state)
    effects = {t["name"]: t["sensitivity"] for t in conversion["automatic_weights"]["tensors"]}
    assert effects["likely"] > 0.2 and effects["unlikely"] + effects["cached"] < 0.001


def test_a_size_counts_what_later_steps_add(fails: Fails) -> None:
    set_up(decoder(), lambda seed: {"input_ids": tokens(20, seed=seed)})
    steps = ["--state=auto", "--tokens-only", "--last-position", "--cache=f16"]
    words = [*CONVERT, *steps, "--weights=auto", SAMPLES]
    size = report(*words, "--min-cosine=0.1")["bytes"]
    assert report(*words, f"--max-mb={size / 1e6}")["bytes"] == size
    assert "still has" in fails(FAILED, *words, f"--max-mb={(size - 1) / 1e6}")
