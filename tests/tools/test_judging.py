"""How `pith verify` judges an output: no false pass, and no false alarm."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from development.driver import FAILED, USAGE, call
from support import f32, floats, i64, save, with_weights
from support.verifying import mismatch, mixed_up, record, verified

PRECISIONS = pytest.mark.parametrize(
    "flags", [(), ("--weights=f16",), ("--weights=int8",), ("--weights=int4",)], ids=str
)


def detections(sign):
    return with_weights(
        """g (float[100,64] x) => (float[100,84] y) <float width = {1280}> {
        places = MatMul(x, b)  shares = Sigmoid(places)  pixels = Mul(shares, width)
        logits = MatMul(x, c)  scores = Sigmoid(logits)
        y = Concat <axis = 1> (pixels, scores) }""",
        b=floats(64, 4) / 8,
        c=sign * floats(64, 80, seed=1) / 8,
    )


@PRECISIONS
def test_boxes_do_not_hide_scores(flags):
    assert "more than rounding explains" in mismatch(detections(1), detections(-1), convert=flags)


def masked(sign, count):
    return with_weights(
        "g (float[1,64] x) => (float[1,100] y) { s = MatMul(x, w)  y = Add(s, mask) }",
        w=sign * floats(64, 100),
        mask=f32([-1e9] * count + [0] * (100 - count)),
    )


@pytest.mark.parametrize("flags", [(), ("--weights=int8",)], ids=str)
@pytest.mark.parametrize("count", [1, 90])
def test_masked_logits_do_not_hide_the_others(count, flags):
    mismatch(masked(1, count), masked(-1, count), convert=flags)


def test_a_shift_counts_unless_the_output_is_logits():
    def shifted(name, by):
        text = f"g (float[9,64] x) => ({name}) {{ s = MatMul(x, w)  {name} = Add(s, b) }}"
        return with_weights(text, w=floats(64, 100) / 8, b=f32([by] * 100))

    assert "its cosine is" in mismatch(shifted("y", 0), shifted("y", 9), "--min-cosine=0.99")
    logits = shifted("logits", 0), shifted("logits", 9)
    assert mixed_up(*logits, "--min-cosine=0.99").returncode == 0


def test_a_float32_output_behind_half_floats_may_lack_their_least_step():
    model = with_weights(
        """g (float16[9,64] x) => (float[9,64] y) {
        a = MatMul(x, w)  s = Mul(a, gains)  b = Mul(s, gains)  y = Cast <to = 1> (b) }""",
        w=floats(64, 64).astype(np.float16),
        gains=np.array([1] * 32 + [2**-16] * 32, np.float16),
    )
    assert verified(model)["ok"]


def test_one_small_value_among_large_ones():
    model = """g (float[5] x) => (float[5] y) <float[5] k = {9e3, 9e3, 9e3, 9e3, %g}> {
        t = Tanh(x)  y = Mul(t, k) }"""
    assert "at [4] it is" in mismatch(model % 1, model % 1.01)


def test_a_tolerance_is_still_a_share_of_the_largest_value():
    assert mixed_up(detections(1), detections(-1), "--tolerance=1e-3").returncode == 0
    assert mixed_up(detections(1), detections(-1), "--tolerance=1e-4").returncode == FAILED


def test_tiny_outputs_keep_their_sign():
    model = "g (float[8] x) => (float[8] y) <float k = {%g}> { s = Sigmoid(x)  y = Mul(s, k) }"
    mismatch(model % 1e-7, model % -1e-7)


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Mul(x, k)  y = Sigmoid(s)",
        "s = Mul(x, k)  y = Softmax(s)",
        "a = Div(x, k)  b = Add(a, k)  c = Mul(b, k)  d = Mul(k, k)  y = Sub(c, d)",
        "m = ReduceMean(x)  y = Sub(x, m)",
        "s = Mul(x, k)  e = Erf(s)  one = Div(k, k)  y = Add(e, one)",
        "s = Tanh(x)  t = Mul(s, big)  y = Round(t)",
    ],
)
def test_tails_cancellations_and_steps_are_no_mismatch(nodes):
    model = (
        f"g (float[64,512] x) => (float[] y) <float k = {{13}}, float big = {{255}}> {{ {nodes} }}"
    )
    assert verified(model)["ok"]


def test_other_inputs_are_tried_where_all_is_nan():
    def model(sign):
        text = "g (float[1,64] x) => (float[1,8] y) { l = Log(x)  y = MatMul(l, w) }"
        return with_weights(text, w=sign * floats(64, 8))

    mismatch(model(1), model(-1))


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Abs(x)  n = Sub(low, a)  y = Log(n)",
        "s = Sin(x)  c = Less(s, low)  y = Compress(x, c)",
        "a = Cos(x)  t = Tanh(a)  s = Erf(t)  b = Mul(s, huge)  y = Sin(b)",
    ],
    ids=["nan", "empty", "unstable"],
)
def test_an_output_that_shows_nothing_is_a_failure(nodes):
    model = f"""g (float[64] x) => (float[] y, float[64] z)
        <float low = {{-3}}, float huge = {{1e10}}> {{ {nodes}  z = Neg(x) }}"""
    result = call("convert", save(model, Path("m.onnx")), "-o", "m.pith", "--verify", "--json")
    verdict = json.loads(result.stdout)["verification"]
    assert (result.returncode, verdict["ok"], Path("m.pith").exists()) == (FAILED, False, False)
    assert [each["compared"] for each in verdict["outputs"]] == [False, True]
    assert "'y' was never compared" in result.stderr and "--inputs" in result.stderr


def test_real_inputs_show_what_generated_ones_cannot():
    model = """g (float[2] x) => (float[2] y) <float k = {1e12}> {
        a = Abs(x)  b = Sqrt(a)  c = Sqrt(k)  d = Sub(b, c)  y = Log(d) }"""
    with pytest.raises(driver.PithError, match="never compared"):
        verified(model)
    np.savez("real.npz", x=f32([4e12, 9e12]))
    assert verified(model, "--inputs=real.npz")["ok"]


PHASE = """g (float[1,9,194] x) => (float[1,9,58200] y) <float k = {%g}, float[3] s = {1, 1, 300}> {
    big = Mul(x, k)  long = Resize <mode = "linear"> (big, "", s)  y = Sin(long) }"""


@pytest.mark.parametrize("inputs", [(), ("--inputs=phase.npz",)], ids=["generated", "given"])
def test_float64_settles_which_side_is_the_less_exact(inputs):
    np.savez("phase.npz", x=f32(np.random.default_rng(0).uniform(0, 0.45, (1, 9, 194)).cumsum(2)))
    (y,) = verified(PHASE % 300, *inputs)["outputs"]
    assert y["error"] > 1e-3 and "from float64" in y["remark"]
    mismatch(PHASE % 300, PHASE % 300.05, *inputs)


def best_of(count, order="", sign=1):
    return with_weights(
        f"""g (float[1,256] x) => (float[1,{count}] scores, int64[1,{count}] labels) {{
        all = MatMul(x, w)  best, at = TopK(all, k)
        scores = Gather <axis = 1> (best, order)  labels = Gather <axis = 1> (at, order) }}""",
        w=sign * floats(256, 4000),
        k=i64([count]),
        order=i64(range(count))[:: -1 if order == "reversed" else 1].copy(),
    )


@PRECISIONS
def test_rows_are_matched(flags):
    verdict = verified(best_of(300), convert=flags)
    assert not flags or all(each["matched"] > 0.9 for each in verdict["outputs"])
    mismatch(best_of(300), best_of(300, sign=-1), convert=flags)
    mismatch(best_of(300), best_of(300, "reversed"), convert=flags)


def detector(shift=0):
    return with_weights(
        """g (float[1,64] x) => (float[n,4] boxes, float[n] scores)
        <int64[3] in_fours = {1, 400, 4}, int64[3] in_line = {1, 1, 400}, int64[1] most = {400},
         float[1] overlap = {0.5}, float[1] least = {0.6}, int64 last = {2}, int64[1] one = {1},
         int64[1] zero = {0}, int64[2] two = {0, 1}, float size = {320}> {
        b = MatMul(x, wb)  bs = Sigmoid(b)  pixels = Mul(bs, size)  all = Reshape(pixels, in_fours)
        s = MatMul(x, ws)  ss = Sigmoid(s)  line = Reshape(ss, in_line)
        kept = NonMaxSuppression(all, line, most, overlap, least)
        at = Gather <axis = 1> (kept, last)
        flat = Squeeze(all, zero)  boxes = Gather(flat, at)
        each = Squeeze(line, two)  scores = Gather(each, at) }""",
        wb=np.roll(floats(64, 1600), shift, 1) / 8,
        ws=floats(64, 400, seed=1) / 8,
    )


def test_detections_may_come_and_go():
    flags = ("--weights=int8",)
    boxes, _ = verified(detector(), convert=flags)["outputs"]
    assert 0.8 < boxes["matched"] < 1
    assert "matched rows" in mismatch(detector(), detector(shift=1), convert=flags)
    with pytest.raises(driver.PithError, match="matched rows is 0.9"):
        verified(detector(), "--budget=*=min_matched:1", convert=flags)


def tone(phase, pitch=1):
    time = np.arange(16000)
    return with_weights(
        "g (float[1] x) => (float[1,16000] audio) { audio = Mul(x, tone) }",
        tone=f32(np.sin(time * 0.2 * pitch + phase)[None]),
    )


def test_sound_is_judged_by_its_spectrum():
    budget = "--budget=audio=max_spectral_distance:0.1"
    assert mixed_up(tone(0), tone(2), budget).returncode == 0
    assert "spectral distance" in mismatch(tone(0), tone(0, pitch=1.1), budget)
    rounded = ("--weights=f16",)
    assert verified(tone(0), convert=rounded)["budgets"] == {
        "audio": {"max_spectral_distance": 0.1}
    }
    # No rounding turns a phase here.
    mismatch(tone(0), tone(2), convert=rounded)


DECODER = with_weights(
    """g (float[t,64] x, float[p,64] past_key) => (float[t,500] logits, float[q,64] present_key) {
    logits = MatMul(x, w)  key = MatMul(x, k)  present_key = Concat <axis = 0> (past_key, key) }""",
    w=floats(64, 500) / 4,
    k=floats(64, 64, seed=1),
)


def test_defaults_follow_from_what_an_output_is():
    budgets = verified(DECODER, convert=("--weights=int4",))["budgets"]
    assert budgets == {
        "logits": {"min_cosine": 0.9, "max_kl": 0.5},
        "present_key": {"min_cosine": 0.9},
    }


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ("logits=max_kl:1e-4", "'logits' is wrong: its KL divergence is 0.0"),
        ("logits=min_top_1:1", "its top-1 agreement is 0."),
        ("logits=max_kl:1,max_error:1e-3", "and the tolerance 0.001"),
        ("present*=min_cosine:0.99999", "'present_key' is wrong: its cosine"),
    ],
)
def test_each_output_has_its_own_budget(budget, message):
    with pytest.raises(driver.PithError, match=message):
        verified(DECODER, "--min-cosine=0.5", f"--budget={budget}", convert=("--weights=int4",))


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ("logit=max_kl:1", "logits"),
        ("logits=max_k:1", "max_kl"),
        ("logits=max_kl", "OUTPUT=KEY:BOUND"),
        ("max_kl:1", "OUTPUT=KEY:BOUND"),
        ("logits=min_top_1:90", "from 0 to 1"),
        ("logits=max_kl:nan", "from 0 to"),
    ],
)
def test_a_budget_that_makes_no_sense(budget, message):
    with pytest.raises(driver.PithError, match=message) as refused:
        verified(DECODER, f"--budget={budget}")
    assert refused.value.status == USAGE


def test_a_rule_may_not_lose_a_nan():
    model = "g (float[8] x) => (float[8] y) { %s }"
    mismatch(model % "r = Sqrt(x)  y = Mul(r, r)", model % "y = Abs(x)")


def test_recorded_arrays():
    model = "g (float[2] x) => (float[2] y, float[2] z) { y = Neg(x)  z = Abs(x) }"
    x = f32([1, -2])
    record("set", {}, {})
    for name, value in ("x", x), ("y", -x), ("output_1", abs(x)):
        np.save(f"set/{name}.npy", value)
    np.savez("set.npz", x=x, y=-x, z=abs(x))
    for inputs in "set", "set.npz":
        assert verified(model, f"--inputs={inputs}")["reference"] == "the recorded outputs"
    np.save("set/output_1.npy", x)
    np.savez("set.npz", x=x, z=x)
    for inputs in "set", "set.npz":
        with pytest.raises(driver.PithError, match="'z' is wrong"):
            verified(model, f"--inputs={inputs}")


def test_flipped_roundings_do_not_excuse_a_file_that_always_differs():
    def model(factor):
        layers = "".join(
            f"""q{i}, s{i}, z{i} = DynamicQuantizeLinear(x{i})
            d{i} = DequantizeLinear(q{i}, s{i}, z{i})
            m{i} = MatMul(d{i}, w)  x{i + 1} = Sin(m{i}) """
            for i in range(6)
        )
        text = f"g (float[n,64] x0) => (float[n,64] y) {{ {layers}  y = Mul(x6, k) }}"
        return with_weights(text, w=floats(64, 64) / 3, k=f32(factor))

    assert "leaves the reference exact" in mismatch(model(1), model(1.04))


@pytest.mark.parametrize("flags", [(), ("--weights=f16",), ("--weights=int8",)], ids=str)
def test_one_wrong_column_among_many(flags):
    other = detections(1)
    weights = numpy_helper.to_array(other.graph.initializer[-1]).copy()
    weights[:, 7] *= -8
    other.graph.initializer[-1].CopyFrom(numpy_helper.from_array(weights, "c"))
    mismatch(detections(1), other, convert=flags)


def test_a_sparse_mask_may_flicker_but_not_vanish():
    text = "g (float[100,64] x) => (bool[100,64] y) { s = MatMul(x, w)  y = Greater(s, k) }"
    models = [with_weights(text, w=floats(64, 64) / 8, k=f32(k)) for k in (2.6, 100)]
    assert verified(models[0], convert=("--weights=int4",))["outputs"][0]["equal_share"] < 1
    mismatch(*models, convert=("--weights=f16",))


@pytest.mark.parametrize("flags", [(), ("--weights=f16",)], ids=str)
def test_a_large_value_does_not_hide_the_rows_beside_it(flags):
    text = """g (float[1,64] x) => (float[1,100] y) <int64[1] k = {100}> {
        s = MatMul(x, w)  m = Add(s, mask)  y, at = TopK(m, k) }"""
    mask = f32([-1e9] + [0] * 99)
    mismatch(*(with_weights(text, w=floats(64, 100) * k, mask=mask) for k in (1, 3)), convert=flags)


@PRECISIONS
def test_a_threshold_may_let_a_few_more_values_pass(flags):
    def model(seed):
        return with_weights(
            """g (float[20,64] x) => (int64[2,n] y) <float k = {0.5}> {
            s = MatMul(x, w)  over = Greater(s, k)  y = NonZero(over) }""",
            w=floats(64, 64, seed=seed) / 8,
        )

    mismatch(model(0), model(1), convert=flags)


def test_inputs_of_zeros_are_not_all_that_is_tried():
    text = "g (float[1,64] x) => (float[1,8] y) { y = MatMul(x, w) }"
    np.savez("zeros.npz", x=np.zeros((1, 64), np.float32))
    mismatch(*(with_weights(text, w=floats(64, 8) * k) for k in (1, 1.4)), "--inputs=zeros.npz")


def verify_steps(move, flags=()):
    """Verifies a quantized output against a record whose bytes `move` has changed."""
    model = with_weights(
        """g (float[4096] x) => (float[4096] y) {
        q = QuantizeLinear(x, step, zero)  y = DequantizeLinear(q, step, zero) }""",
        step=f32(0.25),
        zero=np.array(0, np.int8),
    )
    steps = np.rint(floats(4096) * 3)
    inputs = record("set", {"x": f32(steps / 4)}, {"y": f32(move(steps, np.arange(4096)) / 4)})
    driver.convert(save(model, Path("m.onnx")), Path("m.pith"))
    return call("verify", "m.onnx", "m.pith", f"--inputs={inputs}", *flags).returncode


def flip_some(steps, index):
    return steps + (index % 16 == 0) - (index % 16 == 1)


def test_a_quantized_output_may_flip_by_a_step():
    assert verify_steps(flip_some) == 0
    assert verify_steps(flip_some, ["--tolerance=0.001"]) == FAILED


@pytest.mark.parametrize(
    "move",
    [
        pytest.param(lambda steps, index: steps + 1, id="bias"),
        pytest.param(lambda steps, index: steps + (index % 3 == 0), id="a third of a step"),
        pytest.param(lambda steps, index: steps + index % 2 * 2 - 1, id="bias of each channel"),
        pytest.param(lambda steps, index: np.rint(steps * 1.15), id="scale"),
        pytest.param(lambda steps, index: 2 * flip_some(steps, index) - steps, id="two steps"),
        pytest.param(lambda steps, index: steps + 1 + index % 2 * 4, id="bias and far values"),
    ],
)
def test_steps_that_rounding_does_not_explain(move):
    assert verify_steps(move) == FAILED
