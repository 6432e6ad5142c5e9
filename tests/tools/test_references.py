"""`pith verify` always has an outside reference, or says that it has none."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from development import driver
from development.driver import FAILED, UNSUPPORTED, USAGE, call, report
from support import f32, parse, save, with_weights
from support.verifying import mismatch, record, verified

SINE = "g (float[n,3] x) => (float[n,3] y) { y = Sin(x) }"
# ONNX Runtime has no sum of such integers.
FOREIGN = "g (int16[2] x) => (int16[2] y) <int64 axis = {0}> { y = CumSum(x, axis) }"


def with_a_wrong_kernel(*arguments):
    command = [driver.PITH.with_name("pith_with_faults"), "convert", *arguments, "--verify"]
    variables = {**os.environ, "PITH_FAULT": "kernel"}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def test_it_needs_nothing_of_the_environment(affine_pith):
    result = call("verify", "affine.onnx", affine_pith, env={})
    assert (result.returncode, "agrees with ONNX Runtime" in result.stdout) == (0, True)


def test_a_model_that_onnx_runtime_cannot_load(fails):
    driver.convert(save(FOREIGN, Path("m.onnx")), Path("m.pith"))
    result = call("verify", "m.onnx", "m.pith")
    assert (result.returncode, "NOT VERIFIED" in result.stdout) == (FAILED, True)
    for words in "cannot load the model", "recorded outputs", "--reference unoptimized":
        assert words in result.stderr
    assert "cannot load" in fails(
        UNSUPPORTED, "verify", "m.onnx", "m.pith", "--reference=onnxruntime"
    )

    verdict = verified(FOREIGN, "--reference=unoptimized")
    assert (verdict["reference"], verdict["is_weaker"]) == ("Pith's unoptimized graph", True)
    record("set", {"x": np.int16([1, 2])}, {"y": np.int16([1, 3])})
    assert not verified(FOREIGN, "--inputs=set")["is_weaker"]


def test_a_command_without_its_library(affine_pith, fails):
    Path("bin").mkdir()
    alone = [shutil.copy(driver.PITH, "bin"), "verify", "affine.onnx", affine_pith]
    result = subprocess.run(alone, capture_output=True, text=True, check=False)
    assert (result.returncode, "does not load" in result.stderr) == (FAILED, True)
    wrong = {**os.environ, "PITH_ONNXRUNTIME": "nothing.so"}
    assert "PITH_ONNXRUNTIME" in fails(USAGE, "verify", "affine.onnx", affine_pith, env=wrong)


def test_a_crash_of_the_reference_is_reported():
    """The least integer over -1 traps in ONNX Runtime's division."""
    model = "g (int32[2] a, int32[2] b) => (int32[2] y) { y = Div(a, b) }"
    np.savez("trap.npz", a=np.int32([-(2**31), 1]), b=np.int32([-1, 1]))
    with pytest.raises(driver.PithError, match="cannot run trap.npz: it crashed"):
        verified(model, "--inputs=trap.npz")


def test_an_opset_that_is_too_new_is_lowered_where_no_operator_changed():
    assert verified(parse(SINE, opset=29))["reference"].startswith("ONNX Runtime")
    with pytest.raises(driver.PithError, match="cannot load the model"):
        verified(parse("g (float[2] x) => (float[2] y) { y = Expm1(x) }", opset=29))


@pytest.mark.parametrize("flag", ["--prepend=other.onnx", "--append=other.onnx"])
def test_joined_models_go_against_onnx_runtime(flag):
    ports = ("raw", "x") if "prepend" in flag else ("y", "z")
    other = "g (float[n,3] {0}) => (float[n,3] {1}) {{ {1} = Sin({0}) }}".format(*ports)
    save(parse(other, opset=9), Path("other.onnx"))
    main = SINE.replace("Sin", "Tanh")
    assert verified(main, convert=(flag,))["reference"].startswith("ONNX Runtime")
    result = with_a_wrong_kernel("m.onnx", "-o", "w.pith", flag, "--save-case=case")
    assert f'The first wrong node is other.onnx > Sin of "{ports[1]}"' in result.stderr


def test_wired_models_go_against_onnx_runtime():
    before = "g (float[n,3] x) => (float[n,3] a, float[n,3] b) { a = Exp(x)  b = Cos(x) }"
    save(before, Path("before.onnx"))
    main = "g (float[n,3] x, float[n,3] a) => (float[n,3] y) { d = Sub(x, a)  y = Sin(d) }"
    flags = ("--prepend=before.onnx", "--wire=a=x", "--wire=b=a")
    assert verified(main, convert=flags)["reference"].startswith("ONNX Runtime")
    result = with_a_wrong_kernel("m.onnx", "-o", "w.pith", *flags, "--save-case=case")
    assert 'The first wrong node is Sin of "y"' in result.stderr


@pytest.mark.parametrize("shape", ["1,3,h,w", "h,w,3"])
def test_pixels_go_against_onnx_runtime(shape):
    model = f"g (float[{shape}] x) => (float[] y) {{ y = Sin(x) }}"
    flags = ("--image=x=bgra", "--mean=x=10,20,30", "--scale=x=0.01")
    assert verified(model, convert=flags)["reference"].startswith("ONNX Runtime")
    result = with_a_wrong_kernel("m.onnx", "-o", "w.pith", *flags, "--save-case=case")
    assert 'The first wrong node is Sin of "y"' in result.stderr


def test_cut_and_resized_models_go_against_onnx_runtime():
    model = "g (float[1,3] x) => (float[1,3] y) { a = Sin(x)  y = Exp(a) }"
    save("g (float[n,3] a) => (int64[n,1] best) { best = ArgMax <axis = 1> (a) }", Path("b.onnx"))
    for flags in ["--to=a"], ["--from=a"], ["--shape=x=4,3"], ["--to=a", "--append=b.onnx"]:
        assert verified(model, convert=flags)["reference"].startswith("ONNX Runtime"), flags


DRAWS = {
    "normal": "r = RandomNormalLike <mean = %s, scale = 2.0> (x)",
    "uniform": "r = RandomUniform <low = %s, high = 3.0, shape = [4, 50]> ()",
    "bernoulli": """k = Constant <value_float = %s> ()  s = Mul(x, k)
        p = Sigmoid(s)  r = Bernoulli(p)""",
    "dropout": """k = Constant <value_float = %s> ()  on = Constant <value = bool {1}> ()
        r = Dropout(x, k, on)""",
    "multinomial": """k = Constant <value_float = %s> ()  s = Mul(x, k)
        i = Multinomial <sample_size = 50> (s)  r = Cast <to = 1> (i)""",
}


@pytest.mark.parametrize("kind", DRAWS)
def test_both_sides_draw_the_same_numbers(kind):
    model = f"g (float[4,50] x) => (float[4,50] y) {{ {DRAWS[kind]}  y = Add(r, x) }}"
    mismatch(model % "0.25", model % "0.5")


def test_draws_of_an_old_opset_and_in_a_loop():
    old = "g (float[n] x) => (float[n] y) { r = RandomNormalLike <scale = %s> (x)  y = Add(r, x) }"
    mismatch(parse(old % "1.0", opset=7), parse(old % "1.1", opset=7))
    loop = """g (float[3] x) => (float[3] y) <int64 trips = {3}> {
        y = Loop(trips, "", x) <body = b (int64 i, bool go, float[3] s) => (bool on, float[3] t) {
            on = Identity(go)  r = RandomUniformLike <high = %s> (s)  t = Add(s, r) }> }"""
    mismatch(loop % "1.0", loop % "1.1")


def test_a_recorded_output_counts_only_where_no_draw_shows_in_it():
    model = "g (float[2] x) => (float[2] y) { r = RandomUniformLike(x)  y = Mul(r, x) }"
    record("set", {"x": f32([0, 0])}, {"y": f32([0, 0])})
    assert verified(model, "--inputs=set")["runs"][0]["reference"] == "recorded"
    record("set", {"x": f32([1, 1])}, {"y": f32([0.5, 0.5])})
    assert report("verify", "m.onnx", "m.pith", "--inputs=set")["reference"].startswith("ONNX")


def test_draws_have_the_type_of_their_operand_in_any_opset():
    model = """g (float16[9] x) => (float16[9] y) {
        a = Neg(x)  r = RandomNormalLike <scale = %s> (a)  y = Add(r, x) }"""
    mismatch(parse(model % "1.0", opset=13), parse(model % "2.0", opset=13))


@pytest.mark.parametrize("kind", ["uint8", "int8"])
@pytest.mark.parametrize(
    "nodes",
    [
        "s = MatMulInteger(x, w)  y = Cast <to = 1> (s)",
        "q = QLinearMatMul(x, one, z, w, one, wz, step, z)  y = DequantizeLinear(q, step, z)",
    ],
)
def test_products_of_large_bytes_do_not_saturate_in_the_reference(nodes, kind):
    model = with_weights(
        f"g ({kind}[8,64] x) => (float[8,16] y) {{ {nodes} }}",
        w=np.full((64, 16), 127, np.int8),
        z=np.zeros((), kind),
        wz=np.int8(0),
        one=f32(1),
        step=f32(10000),
    )
    np.savez("large.npz", x=np.full((8, 64), np.iinfo(kind).max, kind))
    assert verified(model, "--inputs=large.npz", "--tolerance=1e-6")["ok"]
