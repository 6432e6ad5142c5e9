"""`pith verify` and `convert --verify`: given and generated inputs, and verdicts."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from development import driver, litert
from development.data_sets import Array
from development.driver import FAILED, INVALID, SYSTEM, USAGE, call, report
from support import f32, floats, i64, parse, save
from support.verifying import mixed_up, record, shapes, verified

Fails = Callable[..., str]
RIGHT = f32([[12, 38]])


def test_generated_inputs_go_against_onnx_runtime(affine_pith: Path) -> None:
    verdict = report("verify", "affine.onnx", affine_pith)
    assert verdict["reference"].startswith("ONNX Runtime")
    assert (verdict["ok"], verdict["is_weaker"], verdict["tolerance"]) == (True, False, 1e-3)
    assert set(shapes(verdict, "x")) == {"f32[1,3]", "f32[2,3]", "f32[3,3]"}
    assert verdict["outputs"][0]["error"] < 1e-6
    assert "agrees with ONNX Runtime" in call("verify", "affine.onnx", affine_pith).stdout


def test_recorded_outputs_come_first(affine_pith: Path) -> None:
    x = {"x": f32([[1, 2, 3]])}
    arguments = ["affine.onnx", affine_pith, "--inputs", record("set", x, {"y": RIGHT})]
    assert report("verify", *arguments)["reference"] == "the recorded outputs"

    record("set", x, {"y": RIGHT + f32([0, 0.1])})
    result = call("verify", *arguments)
    assert result.returncode == FAILED
    assert "'y' is wrong: its error is 2.6e-03" in result.stderr
    assert "or the recorded outputs may come from another model" in result.stdout
    assert report("verify", *arguments, "--tolerance=0.003")["ok"]
    assert report("verify", *arguments, "--reference=onnxruntime")["ok"]


@pytest.mark.parametrize(
    ("recorded", "message"),
    [
        (f32([12, 38]), "it is f32[1,2], not f32[2]"),
        (RIGHT.astype(np.float64), "not f64[1,2]"),
        (f32([[12, np.nan]]), "at [0,1] it is 38, not nan"),
        (f32([[np.inf, 38]]), "at [0,0] it is 12, not inf"),
    ],
)
def test_what_no_tolerance_excuses(affine_pith: Path, recorded: Array, message: str) -> None:
    record("set", {"x": f32([[1, 2, 3]])}, {"y": recorded})
    result = call("verify", "affine.onnx", affine_pith, "--inputs=set", "--tolerance=1e9")
    assert (result.returncode, message in result.stderr) == (FAILED, True)


def test_integers_must_be_equal() -> None:
    record("set", {"x": i64([10**9, 1])}, {"y": i64([10**9 + 1, 1])})
    with pytest.raises(driver.PithError, match=r"at \[0\] it is 1000000000, not 1000000001"):
        verified("g (int64[2] x) => (int64[2] y) { y = Abs(x) }", "--inputs=set")


def test_a_folder_of_sets_skips_those_that_the_pins_rule_out(
    affine_onnx: Path, fails: Fails
) -> None:
    record("all/test_data_set_0", {"x": f32([[1, 2, 3]])}, {"y": RIGHT})
    record("all/test_data_set_1", {"x": floats(2, 3)}, {})
    driver.convert(affine_onnx, Path("m.pith"), "--dim=batch=1")
    verdict = report("verify", affine_onnx, "m.pith", "--inputs=all")
    assert shapes(verdict, "x") == ["f32[1,3]"]
    assert "test_data_set_1 does not fit" in verdict["notes"][0]
    message = fails(INVALID, "verify", affine_onnx, "m.pith", "--inputs=all/test_data_set_1")
    assert "'x' is f32[2,3], and the file takes f32[1,3]" in message


LOOKUP = """g (int64[batch,n] ids, int64[batch,n] mask, float[batch,n] x) => (float[] y)
<float[3] table = {1, 2, 3}, int64 one = {1}> {
    shifted = Add(ids, one)
    rows = Gather(table, shifted)
    weights = Cast <to = 1> (mask)
    masked = Mul(rows, weights)
    y = Mul(masked, x)
}"""


def test_indices_are_in_range_and_each_symbol_takes_several_sizes() -> None:
    verdict = verified(LOOKUP)
    assert shapes(verdict, "ids") == ["i64[1,7]", "i64[2,32]", "i64[3,3]", "i64[1,64]"]
    assert shapes(verdict, "mask") == shapes(verdict, "ids")


def test_generated_inputs_can_be_pinned_or_given() -> None:
    assert set(shapes(verified(LOOKUP, "--dim=n=5", "--dim=batch=2"), "x")) == {"f32[2,5]"}
    np.savez("some.npz", ids=i64([[1, 0, 1]]))
    assert set(shapes(verified(LOOKUP, "--inputs=some.npz"), "x")) == {"f32[1,3]"}
    with pytest.raises(driver.PithError, match="took none of the generated inputs") as refused:
        verified(LOOKUP, "--shape=ids=1,2", "--set=ids=7")
    assert refused.value.status == USAGE


def test_sizes_are_tried_until_the_model_takes_them() -> None:
    model = """g (float[1,1,h,w] x) => (float[] y) <float[4] up = {1, 1, 16, 16}> {
        small = MaxPool <kernel_shape = [16, 16], strides = [16, 16], ceil_mode = 1> (x)
        large = Resize(small, "", up)
        y = Concat <axis = 1> (x, large)
    }"""
    assert len(set(shapes(verified(model), "x"))) == 4


def test_a_size_that_is_a_sum_of_others() -> None:
    model = parse("""g (float[1,past] a, float[1,new] b, float[1,all] c) => (float[] y) {
        both = Concat <axis = 1> (a, b)
        y = Concat <axis = 0> (both, c)
    }""")
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + new"
    assert verified(model)["runs"][0]["inputs"] == {
        "a": "f32[1,7]",
        "b": "f32[1,14]",
        "c": "f32[1,21]",
    }


SWITCH = """g (float[2] x, int64 rate) => (float[2] y) <int64 usual = {16000}> {
    same = Equal(rate, usual)
    y = If(same) <then_branch = t () => (float[2] a) { a = Neg(x) },
                  else_branch = e () => (float[2] b) { b = Identity(x) }>
}"""


def test_the_files_own_flags_are_repeated() -> None:
    verdict = verified(SWITCH, convert=("--set=rate=16000", "--math=exact"))
    assert verdict["outputs"][0] == {
        "name": "y",
        "compared": True,
        "ok": True,
        "error": 0,
        "cosine": pytest.approx(1),
    }
    assert list(verdict["runs"][0]["inputs"]) == ["x"]


def test_sequences_and_optionals() -> None:
    model = """g (seq(float[2]) items, optional(float[2]) maybe) => (seq(float[2]) rest, bool has) {
        rest = SequenceErase(items)
        has = OptionalHasElement(maybe)
    }"""
    verdict = verified(model)
    assert set(shapes(verdict, "maybe")) == {"f32[2]", "an empty optional"}
    assert all(output["compared"] for output in verdict["outputs"])


def test_a_file_from_another_model(affine_pith: Path, fails: Fails) -> None:
    save(SWITCH, Path("other.onnx"))
    assert "was not converted from" in fails(FAILED, "verify", "other.onnx", affine_pith)
    save("g (float[batch,3] x) => (float[] y) { y = Neg(x) }", Path("other.onnx"))
    result = call("verify", "other.onnx", affine_pith)
    assert (result.returncode, "another model or version" in result.stdout) == (FAILED, True)


def test_convert_verifies_and_then_writes(affine_pith: Path) -> None:
    result = report("convert", "affine.onnx", "-o", "checked.pith", "--verify")
    assert (result["path"], result["verification"]["ok"]) == ("checked.pith", True)
    assert Path("checked.pith").read_bytes() == affine_pith.read_bytes()


def test_convert_leaves_no_wrong_file(affine_onnx: Path) -> None:
    record("set", {"x": f32([[1, 2, 3]])}, {"y": RIGHT * 2})
    Path("old.pith").write_text("earlier")
    for output in "new.pith", "old.pith":
        result = call("convert", affine_onnx, "-o", output, "--verify", "--inputs=set", "--json")
        assert result.returncode == FAILED
        assert not json.loads(result.stdout)["verification"]["ok"]
    assert not Path("new.pith").exists()
    assert Path("old.pith").read_text() == "earlier"


def test_litert_files_run_in_its_interpreter(fails: Fails) -> None:
    model = "g (float[n,2,3,4] x) => (float[] y) { y = GlobalAveragePool(x) }"
    driver.convert(save(model, Path("m.onnx")), Path("m.tflite"), "--channels-last=x")
    record("set", {"x": floats(2, 2, 3, 4)}, {})
    arguments = ["m.onnx", "m.tflite", "--inputs=set"]
    installed = {**os.environ, "PITH_PYTHON": sys.executable, "PYTHONPATH": str(litert.install())}
    assert call("verify", *arguments, env=installed).returncode == 0
    record("set", {}, {"y": floats(2, 2, 1, 1)})
    assert call("verify", *arguments, env=installed).returncode == FAILED
    assert "pip install ai-edge-litert" in fails(SYSTEM, "verify", *arguments)
    assert call("verify", *arguments, env=installed | {"PITH_PYTHON": "false"}).returncode == SYSTEM


def test_a_wrong_file_does_not_hide_behind_a_lenient_rule() -> None:
    scaled = "g (float[8] x) => (float[8] y) <float k = {%s}> { y = Mul(x, k) }"
    assert "scale is off" in mixed_up(scaled % 1, scaled % 10, convert=("--weights=f16",)).stderr
    assert mixed_up(scaled % "1e-8", scaled % "5e-8", "--tolerance=1e-3").returncode == FAILED

    noise = "g (float[2] x) => (%s[2] y) { r = RandomNormalLike(x)  y = Cast <to = %d> (r) }"
    assert "is i64[2], not f32" in mixed_up(noise % ("float", 1), noise % ("int64", 7)).stderr

    beside = """g (float[8] x) => (float[8] y, uint8[8] q) <float k = {%s}, float s = {0.5}> {
      y = Mul(x, k)  q = QuantizeLinear(x, s) }"""
    assert mixed_up(beside % 1, beside % 1.04).returncode == FAILED


def test_recorded_data_is_never_passed_over(affine_pith: Path, fails: Fails) -> None:
    arguments = ["verify", "affine.onnx", affine_pith, "--inputs", "sets"]
    record("sets/test_data_set_0", {"x": f32([[1, 2, 3]])}, {"y": RIGHT})
    record("sets/test_data_set_1", {"x": np.ones((1, 3))}, {"y": RIGHT})
    assert "does not fit" in fails(INVALID, *arguments)
    record("sets/test_data_set_1", {"x": f32([[1, 2, 3]])}, {"Y": RIGHT})
    assert "is for no output" in fails(INVALID, *arguments)


def test_a_case_overwrites_nothing(affine_pith: Path, fails: Fails) -> None:
    assert "new folder" in fails(USAGE, "verify", "affine.onnx", affine_pith, "--save-case=.")
    assert "does not exist" in fails(INVALID, "verify", "affine.onnx", "missing.pith")
