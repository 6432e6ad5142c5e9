"""`pith diff`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development.data_sets import Array
from development.driver import INVALID, USAGE, call, convert, report
from support import Model, floats, parse, save

FIRST, SECOND, THIRD = (floats(64, 64, seed=seed) for seed in range(3))


def layers(**weights: Array) -> onnx.ModelProto:
    """A chain of products, each named as its weight is."""
    values = ["x", *(f"after_{name}" for name in weights)]
    steps = (
        f"[{name}] {values[i + 1]} = MatMul({values[i]}, {name})" for i, name in enumerate(weights)
    )
    model = parse(
        f"g (float[n, 64] x) => (float[n, m] y) {{ {' '.join(steps)} y = Sin({values[-1]}) }}"
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    return model


def diff(
    old: Model, new: Model, flags: Sequence[str] = (), names: Sequence[str] = ("a.pith", "b.pith")
) -> tuple[Any, str]:
    """The JSON, and the text with single spaces. `flags` are for the new file."""
    convert(save(old, Path("old.onnx")), Path(names[0]))
    convert(save(new, Path("new.onnx")), Path(names[1]), *flags)
    result = call("diff", *names)
    assert result.returncode == 0, result.stderr
    return report("diff", *names), " ".join(result.stdout.split())


def changes(found: Any) -> list[tuple[str, list[str]]]:
    return [(each["matched_by"], each["changes"]) for each in found["weights"]["changed"]]


def test_identical_files() -> None:
    found, text = diff(layers(a=FIRST), layers(a=FIRST))
    assert found["identical"] and found["same_interface"]
    assert found["weights"] == {"added": [], "removed": [], "changed": [], "unchanged": 1}
    assert text == "a.pith and b.pith are identical."


def test_inputs_and_outputs() -> None:
    found, text = diff(
        "g (float[n] a, float[n] b) => (float[n] y, float[n] gone) { y = Add(a, b) gone = Sin(a) }",
        "g (float[n] b, float[2] a) => (float[2] y, float[n] come) { y = Add(a, b) come = Sin(b) }",
    )
    assert not found["identical"] and not found["same_interface"]
    assert found["inputs"]["reordered"] and not found["outputs"]["reordered"]
    [retyped] = found["inputs"]["changed"]
    assert (retyped["name"], retyped["old"]["type"], retyped["new"]["type"]) == (
        "a",
        "f32[n]",
        "f32[2]",
    )
    assert "~ a f32[n] -> f32[2] ~ b position 1 -> 0 ~ a position 0 -> 1" in text
    assert "+ come f32[n] - gone f32[n]" in text


def test_another_order_alone_is_another_interface() -> None:
    text = "g (float[2] {}, float[2] {}) => (float[2] y) {{ y = Sub(a, b) }}"
    found, _ = diff(text.format("a", "b"), text.format("b", "a"))
    assert found["inputs"] == {"changed": [], "reordered": True}
    assert not found["same_interface"]


def test_operators_and_attributes() -> None:
    text = "g (float[2, 3] x) => (float[2, 3] y) {{ t = {}(x) y = Softmax<axis={}>(t) }}"
    found, shown = diff(text.format("Sin", 0), text.format("Cos", 1))
    assert found["same_interface"]
    assert found["operators"] == [
        {"name": "cos", "old": 0, "new": 1},
        {"name": "sin", "old": 1, "new": 0},
    ]
    assert [(each["old"], each["new"]) for each in found["attributes"]] == [(1, 0), (0, 1)]
    assert "Operators + cos 1 - sin 1 Attributes - softmax" in shown


def test_a_difference_that_no_list_shows_is_still_told() -> None:
    text = "g (float[2] a, float[2] b) => (float[2] y) {{ y = Sub({}) }}"
    found, shown = diff(text.format("a, b"), text.format("b, a"))
    assert not found["identical"]
    assert "differ in something else" in shown


@pytest.mark.parametrize("suffix", [".pith", ".tflite"])
def test_the_last_element_of_one_weight(suffix: str) -> None:
    nudged = SECOND.copy()
    nudged[-1, -1] += 0.5
    names = (f"a{suffix}", f"b{suffix}")
    found, text = diff(layers(a=FIRST, b=SECOND), layers(a=FIRST, b=nudged), names=names)
    [change] = found["weights"]["changed"]
    assert change["changes"] == ["values"]
    assert change["largest_difference"] == pytest.approx(0.5)
    norm = max(np.linalg.norm(SECOND), np.linalg.norm(nudged))
    assert change["relative_difference"] == pytest.approx(0.5 / norm, rel=1e-5)
    assert "at most 0.5" in text


def test_a_new_nan_is_an_infinite_difference() -> None:
    spoiled = FIRST.copy()
    spoiled[3, 3] = np.nan
    found, text = diff(layers(a=FIRST), layers(a=spoiled))
    assert found["weights"]["changed"][0]["largest_difference"] is None
    assert "at most inf" in text


def test_a_layer_that_renames_the_later_ones_is_one_new_weight() -> None:
    found, _ = diff(layers(a=FIRST, b=SECOND), layers(a=THIRD, b=FIRST, c=SECOND))
    assert [each["reader"] for each in found["weights"]["added"]] == ['MatMul "a", dense operand 1']
    assert changes(found) == [("contents", ["readers"])] * 2


def test_swapped_weights_are_a_change() -> None:
    found, text = diff(layers(a=FIRST, b=SECOND), layers(a=SECOND, b=FIRST))
    assert changes(found) == [("contents", ["readers"])] * 2
    assert 'was MatMul "b"' in text


def test_a_renamed_weight_is_known_only_if_it_is_much_alike() -> None:
    found, _ = diff(layers(a=FIRST, b=SECOND), layers(c=THIRD, d=FIRST * np.float32(1.01)))
    assert changes(found) == [("likeness", ["values", "readers"])]
    assert '"b"' in found["weights"]["removed"][0]["reader"]
    assert '"c"' in found["weights"]["added"][0]["reader"]


def test_another_shape() -> None:
    found, text = diff(layers(a=FIRST), layers(a=floats(64, 32)))
    assert changes(found) == [("reader", ["shape"])]
    assert "[64,64] -> [32,64]" in text


@pytest.mark.parametrize(
    ("suffix", "width", "encoding", "error"),
    [
        (".pith", "f16", "f16 in panels", 1e-3),
        (".pith", "int4", "u4 in panels, blocks of 32", 0.15),
        (".tflite", "int8", "i8, by channel", 0.02),
    ],
)
def test_another_encoding(suffix: str, width: str, encoding: str, error: float) -> None:
    names = (f"a{suffix}", f"b{suffix}")
    found, text = diff(layers(a=FIRST), layers(a=FIRST), [f"--width=a={width}"], names)
    [change] = found["weights"]["changed"]
    assert change["changes"] == ["encoding", "values"]
    assert change["new"]["encoding"] == encoding
    assert error / 10 < change["relative_difference"] < error
    assert [found[side]["bytes"] for side in ["old", "new"]] == [
        Path(n).stat().st_size for n in names
    ]
    assert f"flags --math=safe -> --math=safe --width=a={width}" in text


def test_files_of_two_formats() -> None:
    found, _ = diff(layers(a=FIRST), layers(a=FIRST), names=("a.pith", "b.tflite"))
    assert changes(found) == [("contents", ["encoding"])]
    assert found["new"]["working_memory"] is None


def test_multiply_adds_are_compared() -> None:
    for name, rows in ("old", 100), ("new", 150):
        model = f"g (float[{rows},20] a, float[20,30] b) => (y) {{ y = MatMul(a, b) }}"
        convert(save(model, Path(f"{name}.onnx")), Path(f"{name}.pith"))
    found = report("diff", "old.pith", "new.pith")
    assert (found["old"]["multiply_adds"], found["new"]["multiply_adds"]) == (60_000, 90_000)
    assert "60 k -> 90 k (+30 k, +50.0%)" in call("diff", "old.pith", "new.pith").stdout


def test_working_memory_is_told_for_example_sizes() -> None:
    text = "g (float[1, n] x) => (float[1, m] y) {{ y = Concat<axis=1>({}) }}"
    found, shown = diff(text.format("x, x"), text.format("x, x, x, x"))
    assert found["old"]["working_memory"]["example_sizes"] == ["n=128"]
    assert "1.0 KiB -> 2.0 KiB (+1.0 KiB, +100.0%) at example sizes n=128" in shown


def test_metadata() -> None:
    old, new = layers(a=FIRST), layers(a=FIRST)
    onnx.helper.set_model_props(old, {"same": "1", "epoch": "3", "gone": "x"})
    onnx.helper.set_model_props(new, {"same": "1", "epoch": "4"})
    found, text = diff(old, new)
    assert found["metadata"] == [
        {"name": "epoch", "old": "3", "new": "4"},
        {"name": "gone", "old": "x", "new": None},
    ]
    assert text.endswith("Metadata ~ epoch 3 -> 4 - gone x")


def test_files_that_cannot_be_compared(affine_pith: Path, fails: Callable[..., str]) -> None:
    Path("cut.pith").write_bytes(affine_pith.read_bytes()[:100])
    assert "a second file" in fails(USAGE, "diff", affine_pith)
    assert "convert 'affine.onnx' first" in fails(USAGE, "diff", affine_pith, "affine.onnx")
    assert "cut.pith" in fails(INVALID, "diff", affine_pith, "cut.pith")
