"""`--ports`, and what `inspect`, `verify` and `check` make of a file that takes and gives bytes."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.data_sets import Array
from support import f32, floats, python_path, reference_outputs, save, with_weights

SUFFIXES = [".pith", ".tflite"]
CALIBRATE = ["--weights=int8", "--activations=int8", "--samples=samples"]


@pytest.fixture(autouse=True)
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "PYTHONPATH", python_path(litert.install()))


def quantized(last: str = "y = Identity(d)") -> onnx.ModelProto:
    return with_weights(
        f"""g (float[1,4,6,6] x) => (float[1,3,4,4] y) {{
            q = QuantizeLinear(x, fine, z)  a = DequantizeLinear(q, fine, z)
            w = DequantizeLinear<axis=0>(bytes, scales)  c = Conv(a, w)
            r = QuantizeLinear(c, coarse, z)  d = DequantizeLinear(r, coarse, z)  {last} }}""",
        bytes=np.clip(floats(3, 4, 3, 3) * 40, -127, 127).astype(np.int8),
        scales=f32([0.003, 0.004, 0.005]),
        fine=f32(0.03),
        coarse=f32(0.0625),
        z=np.array(-5, np.int8),
    )


def plain() -> onnx.ModelProto:
    return with_weights(
        """g (float[1,3,8,8] x) => (float[1,8,6,6] y) {
            a = Conv(x, first, bias)  b = Relu(a)  y = Conv(b, second) }""",
        first=floats(8, 3, 3, 3) / 4,
        bias=floats(8),
        second=floats(8, 8, 1, 1) / 3,
    )


def run(file: Path, x: Array) -> Array:
    if file.suffix == ".tflite":
        return np.asarray(litert.run(file, [{"x": x}])[0]["y"])
    Path("inputs").mkdir()
    np.save("inputs/x.npy", x)
    return np.asarray(driver.run(file, Path("inputs"))["y"])


def to_bytes(x: Array, port: Any, kind: str) -> Array:
    numbers = np.rint(x / f32(port["scale"])) + port["zero_point"]
    return np.asarray(np.clip(numbers, np.iinfo(kind).min, np.iinfo(kind).max), kind)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("kind", "name", "zero"), [("int8", "i8", -5), ("uint8", "u8", 123)])
def test_the_ports_are_bytes_and_tell_their_scales(
    suffix: str, kind: str, name: str, zero: int
) -> None:
    source, file = save(quantized(), Path("m.onnx")), Path(f"m{suffix}")
    text = driver.call("convert", source, "-o", file, f"--ports={kind}").stdout
    report = driver.report("inspect", file)
    [x_port], [y_port] = report["inputs"], report["outputs"]
    assert (x_port["type"], y_port["type"]) == (f"{name}[1,4,6,6]", f"{name}[1,3,4,4]")
    assert (x_port["scale"], y_port["scale"], y_port["zero_point"]) == (f32(0.03), 0.0625, zero)
    assert report["metadata"]["pith.scale.input.x"] == "0.03"
    assert report["metadata"]["pith.zero_point.output.y"] == str(zero)
    for shown in text, driver.call("inspect", file).stdout:
        assert f"scale 0.0625, zero point {zero}" in shown

    x = floats(1, 4, 6, 6)
    expected = to_bytes(np.asarray(reference_outputs(quantized(), {"x": x})["y"]), y_port, kind)
    actual = run(file, to_bytes(x, x_port, kind))
    assert actual.dtype == kind
    assert np.abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_verify_converts_at_the_ports(suffix: str) -> None:
    source, file = save(quantized(), Path("m.onnx")), Path(f"m{suffix}")
    assert driver.call("convert", source, "-o", file, "--ports=uint8", "--verify").returncode == 0
    assert driver.call("verify", source, file).returncode == 0
    other = save(quantized("y = Neg(d)"), Path("other.onnx"))
    assert driver.call("verify", other, file).returncode == driver.FAILED


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("pixels", ["", "rgb", "rgba:bgr"])
def test_a_calibrated_model(suffix: str, pixels: str) -> None:
    Path("samples").mkdir()
    for seed in range(8):
        shape = (1, 8, 8, len(pixels.partition(":")[0]))
        picture = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
        np.save(f"samples/{seed}.npy", picture if pixels else floats(1, 3, 8, 8, seed=seed))
    image = [f"--image=x={pixels}", "--mean=x=124,116,104", "--scale=x=1/58,1/57,1/59"]
    source, file = save(plain(), Path("m.onnx")), Path(f"m{suffix}")
    report = driver.convert(source, file, *CALIBRATE, "--ports=int8", *(image if pixels else []))
    assert report["inputs"][0]["type"].startswith("u8" if pixels else "i8")
    assert report["outputs"][0]["type"].startswith("i8")
    assert not any(each["uses_floats"] for each in report["operator_types"])
    verdict = driver.call("verify", source, file, "--inputs=samples")
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_another_scale_is_another_interface(suffix: str) -> None:
    other = quantized()
    [fine] = [each for each in other.graph.initializer if each.name == "fine"]
    fine.CopyFrom(onnx.numpy_helper.from_array(f32(0.25), "fine"))
    old, new = Path(f"old{suffix}"), Path(f"new{suffix}")
    for model, file in (quantized(), old), (other, new):
        driver.convert(save(model, Path("m.onnx")), file, "--ports=uint8")
    found = driver.report("diff", old, new)
    assert not found["same_interface"] and found["outputs"]["changed"] == []
    [change] = found["inputs"]["changed"]
    assert (change["new"]["scale"], change["new"]["zero_point"]) == (0.25, 123)
    assert "(scale 0.03, zero point 123) -> " in driver.call("diff", old, new).stdout


def test_diff_pairs_filters_with_their_bytes() -> None:
    model = with_weights(
        """g (float[1,16,8,8] x)
            => (float[1,16,8,8] a, float[1,16,8,8] b, float[1,16,16,16] y) {
            [spread] a = Conv<group=16, pads=[2,1,2,1]>(x, thin)  [mix] b = Conv(x, wide)
            [grow] y = ConvTranspose<strides=[2,2]>(x, back) }""",
        thin=floats(16, 1, 5, 3) / 4,
        wide=floats(16, 16, 1, 1) / 4,
        back=floats(16, 16, 2, 2) / 4,
    )
    Path("samples").mkdir()
    np.save("samples/0.npy", floats(1, 16, 8, 8))
    source = save(model, Path("m.onnx"))
    driver.convert(source, Path("old.pith"))
    driver.convert(source, Path("new.pith"), *CALIBRATE, "--ports=int8")
    changed = driver.report("diff", "old.pith", "new.pith")["weights"]["changed"]
    by_layer = {each["old"]["reader"].split('"')[1]: each for each in changed}
    for layer in "spread", "mix":
        assert by_layer[layer]["changes"] == ["encoding", "values"]
        assert by_layer[layer]["relative_difference"] < 0.01
    assert by_layer["grow"]["changes"][:2] == ["shape", "encoding"]


def test_scaling_bytes_keeps_the_names_of_sizes() -> None:
    model = with_weights(
        """g (int8[1,h,w,3] x) => (int8[1,h,w,3] y) {
            a = DequantizeLinear(x, s, z)  b = Sub(a, mean)  y = QuantizeLinear(b, s, z) }""",
        s=f32(0.03),
        z=np.array(-5, np.int8),
        mean=floats(3),
    )
    report = driver.convert(save(model, Path("m.onnx")), Path("m.pith"))
    assert report["outputs"][0]["type"] == "i8[1,h,w,3]"
    assert "integer_depthwise" in report["operators"]
    x = np.random.default_rng(0).integers(-128, 128, (1, 5, 21, 3), np.int8)
    np.testing.assert_array_equal(run(Path("m.pith"), x), reference_outputs(model, {"x": x})["y"])


def test_each_port_that_is_not_quantized_is_named() -> None:
    model = """g (float[2] x, float[2] idle) => (float[2] y) { [flip] y = Neg(x) }"""
    result = driver.call("convert", save(model, Path("m.onnx")), "-o", "m.pith", "--ports=int8")
    assert result.returncode == driver.USAGE
    for words in [
        "input 'x' is read as floats by Neg \"flip\"",
        "input 'idle' is never read",
        "output 'y' is written as floats by Neg \"flip\"",
        "--samples",
    ]:
        assert words in result.stderr
    assert not Path("m.pith").exists()


@pytest.mark.parametrize(
    ("suffix", "quantize", "last"), [(".pith", "quantize", "neg"), (".tflite", "QUANTIZE", "NEG")]
)
def test_inspect_shows_each_operator_s_type(suffix: str, quantize: str, last: str) -> None:
    file = Path(f"m{suffix}")
    report = driver.convert(save(quantized("y = Neg(d)"), Path("m.onnx")), file)
    groups = report["operator_types"]
    types = {(each["operator"], each["operand_type"], each["result_type"]) for each in groups}
    assert {(quantize, "f32", "i8"), (last, "f32", "f32")} <= types
    assert sum(each["count"] for each in groups) == sum(report["operators"].values())
    assert f"{quantize} f32 -> i8" in " ".join(driver.call("inspect", file).stdout.split())


def test_a_budget_demands_an_integer_graph() -> None:
    def finding(flags: str) -> Any:
        budgets = {"integer_graph": True}
        model = {"source": "m.onnx", "output": "m.tflite", "flags": flags, "budgets": budgets}
        Path("pith.json").write_text(json.dumps({"models": [model]}))
        checks = json.loads(driver.call("check", "pith.json", "--json").stdout)["models"][0]
        by_name = {check["name"]: check for check in checks["checks"]}
        assert by_name["answers"]["ok"]
        return by_name["integer_graph"]

    save(quantized(), Path("m.onnx"))
    assert finding("--ports int8")["ok"]
    save(quantized("[flip] y = Neg(d)"), Path("m.onnx"))
    broken = finding("")
    assert not broken["ok"]
    for words in ["1 NEG", "1 QUANTIZE", "--ports"]:
        assert words in broken["detail"]
