"""Cutting a model, joining others on, and pixels as an input."""

from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from support import (
    check,
    f32,
    floats,
    i64,
    operators,
    outputs,
    parse,
    reference_outputs,
    refusal,
    save,
)

CHAIN = """
g (float[n, 3] x, float[n, 3] z) => (float[n, 3] y, float[n, 3] extra) {
  a = Sin(x)
  b = Mul(a, x)
  [sum] c = Add(b, a)
  y = Sub(c, z)
  extra = Neg(z)
}
"""
FEED = {"x": floats(4, 3), "z": floats(4, 3, seed=1)}


def test_two_halves_give_the_wholes_answer() -> None:
    middle = outputs(CHAIN, {"x": FEED["x"]}, ["--to=a", "--to=b"])
    assert list(middle) == ["a", "b"]
    answer = outputs(CHAIN, {**middle, "z": FEED["z"]}, ["--from=a", "--from=b"])
    for name, expected in reference_outputs(CHAIN, FEED).items():
        np.testing.assert_allclose(answer[name], expected, atol=1e-6)


def test_a_cut_keeps_size_names_and_drops_unread_inputs(tmp_path: Path) -> None:
    source = save(CHAIN, tmp_path / "g.onnx")
    report = driver.convert(source, tmp_path / "g.pith", "--from=a", "--to=c", "--dim=n=2")
    assert [(port["name"], port["type"]) for port in report["inputs"]] == [
        ("a", "f32[2,3]"),
        ("x", "f32[2,3]"),
    ]


def test_what_does_not_convert_can_be_cut_off() -> None:
    text = "g (float[2] x) => (float[2] y) <float[2] a> { a = mine.Odd(x)  y = Neg(a) }"
    check(
        parse(text, domains={"mine": 1}),
        {"a": f32([1, 2])},
        {"y": f32([-1, -2])},
        flags=["--from=a"],
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to=sum"], 'result is "c"'),
        (["--from=c", "--to=a"], "no output depends on"),
        (["--to=a", "--to=a"], "twice"),
        (["--image=x=rgb"], "3 channels"),
        (["--image=x=rgx"], "no order of"),
        (["--mean=x=1"], "needs --image"),
        (["--wire=y=x"], "needs --prepend or --append"),
    ],
)
def test_a_wrong_edit_is_explained(flags: list[str], message: str) -> None:
    assert message in refusal(CHAIN, driver.USAGE, flags)


def test_models_join_by_name_and_else_by_position(tmp_path: Path) -> None:
    before = save("g (float[n, 3] raw) => (float[n, 3] z) { z = Abs(raw) }", tmp_path / "a.onnx")
    after = "g (float[n, 3] v, float[n, 3] x) => (float[n, 3] w) { w = Max(v, x) }"
    flags = [f"--prepend={before}", f"--append={save(parse(after, 13), tmp_path / 'b.onnx')}"]
    whole = reference_outputs(CHAIN, {"x": FEED["x"], "z": abs(FEED["z"])})
    expected = {"w": np.maximum(whole["y"], FEED["x"]), "extra": whole["extra"]}
    check(CHAIN, {"raw": FEED["z"], "x": FEED["x"]}, expected, flags=flags)


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("g (int64[n] v) => (int64[n] w) { w = Neg(v) }", driver.USAGE, "gives it f32[n,3]"),
        ("g (float[n, 3] y) => (float[n, 3] extra) { extra = Neg(y) }", driver.USAGE, "both"),
        ("g (float[n, 3] y) => (float[n, 3] w) { w = Neg(u) }", driver.INVALID, "b.onnx > "),
    ],
)
def test_a_part_that_does_not_fit(text: str, status: int, message: str, tmp_path: Path) -> None:
    assert message in refusal(CHAIN, status, [f"--append={save(text, tmp_path / 'b.onnx')}"])


PAIR = "g (float[n, 3] raw) => (float[n, 3] x, float[n, 3] z) { x = Abs(raw)  z = Neg(raw) }"


def test_wires_overrule_names_and_may_share_an_output(tmp_path: Path) -> None:
    after = "g (float[n, 3] u, float[n, 3] v) => (float[n, 3] w) { w = Sub(u, v) }"
    flags = [f"--prepend={save(PAIR, tmp_path / 'a.onnx')}", "--wire=x=z", "--wire=z=x"]
    flags += [f"--append={save(after, tmp_path / 'b.onnx')}", "--wire=extra=u", "--wire=x=v"]
    raw = FEED["x"]
    whole = reference_outputs(CHAIN, {"x": -raw, "z": abs(raw)})
    check(CHAIN, {"raw": raw}, {"y": whole["y"], "w": whole["extra"] - abs(raw)}, flags=flags)


def test_a_wire_takes_the_nearest_output_of_its_name(tmp_path: Path) -> None:
    model = "g (float[n, 3] x) => (float[n, 3] y) { y = Sin(x) }"
    part = save(model.replace("Sin", "Exp"), tmp_path / "a.onnx")
    flags = [f"--prepend={part}", f"--prepend={part}", f"--append={part}", "--wire=y=x"]
    x = floats(2, 3) / 4
    check(model, {"x": x}, {"y": np.exp(np.sin(np.exp(np.exp(x))))}, flags=flags)


@pytest.mark.parametrize(
    ("wires", "message"),
    [
        (["x=z", "z=z"], "feeds 'z' from both 'x' and 'z'"),
        (["x=z"], "with --wire z=INPUT"),
        (["extr=x"], "extra"),
        (["x=rae"], "raw"),
        (["y=raw"], "does not run before 'a.onnx'"),
        (["raw=y"], "the output comes first"),
        (["x"], "OUTPUT=INPUT"),
        (["x="], "OUTPUT=INPUT"),
    ],
)
def test_a_wrong_wire_is_explained(wires: list[str], message: str, tmp_path: Path) -> None:
    flags = [f"--prepend={save(PAIR, tmp_path / 'a.onnx')}", *(f"--wire={w}" for w in wires)]
    assert message in refusal(CHAIN, driver.USAGE, flags)


def test_an_appended_choice_moves_ahead_of_needless_work(tmp_path: Path) -> None:
    model = parse("g (float[1, n, 4] x) => (float[1, n, 9] p) { s = MatMul(x, w)  p = Softmax(s) }")
    model.graph.initializer.append(numpy_helper.from_array(floats(4, 9), "w"))
    choice = """g (float[1, n, 9] p) => (int64[1] best) <int64 last = {-1}> {
      row = Gather <axis = 1> (p, last)  best = ArgMax <axis = 1, keepdims = 0> (row) }"""
    flags = [f"--append={save(choice, tmp_path / 'choice.onnx')}"]
    x = floats(1, 5, 4)
    check(model, {"x": x}, {"best": i64([(x @ floats(4, 9))[0, -1].argmax()])}, flags=flags)
    assert "softmax" not in operators(model, flags)
    ir = driver.report("inspect", save(model, tmp_path / "g.onnx"), "--ir", *flags)["ir"]
    assert ir.index("gather(") < ir.index("dense(")


@pytest.mark.parametrize(("image", "places"), [("rgb", [0, 1, 2]), ("argb:bgr", [3, 2, 1])])
def test_pixels_give_the_same_answers_at_padded_borders(image: str, places: list[int]) -> None:
    text = (
        "g (float[1, 3, h, w] x) => (float[1, 2, h, w] y) { y = Conv <pads = [1, 1, 1, 1]> (x, k) }"
    )
    model = parse(text)
    model.graph.initializer.append(numpy_helper.from_array(floats(2, 3, 3, 3), "k"))
    pixels = np.random.default_rng(0).integers(0, 256, (1, 5, 6, max(places) + 1), np.uint8)
    x = f32((pixels[..., places] - f32([120, 110, 100])) / 64).transpose(0, 3, 1, 2)
    flags = [f"--image=x={image}", "--mean=x=120,110,100", "--scale=x=1/64"]
    check(model, {"x": pixels}, reference_outputs(model, {"x": x}), flags=flags)
