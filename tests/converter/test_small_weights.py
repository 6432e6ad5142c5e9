"""`--weights` and `--width`: the sizes, the errors, and which tensors get which width."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver
from development.data_sets import Array
from support import (
    converted,
    f32,
    floats,
    operators,
    outputs,
    reference_outputs,
    refusal,
    save,
    with_weights,
)
from support.single import Fed, Operand, single


def only(values: Any) -> Array:
    return np.asarray(next(iter(values.values())))


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def stored(matrix: Array, width: str) -> Array:
    """The values that the device computes with."""
    model, inputs = single("Gather", matrix, Fed(np.arange(len(matrix))))
    return only(outputs(model, inputs, [f"--weights={width}"]))


def widths(model: onnx.ModelProto, folder: Path, *flags: str) -> dict[str, str]:
    report = driver.report("inspect", save(model, folder / "model.onnx"), *flags)
    return {tensor["name"]: tensor["width"] for tensor in report["weights"]}


LAYERS: dict[str, tuple[str, Sequence[Operand], dict[str, Any]]] = {
    "one row": ("MatMul", [Fed(floats(1, 203)), floats(203, 158)], {}),
    "rows": ("Gemm", [Fed(floats(19, 256)), floats(128, 256), floats(128)], {"transB": 1}),
    "conv": ("Conv", [Fed(floats(1, 48, 6, 7)), floats(64, 48, 3, 3)], {"pads": [1] * 4}),
    "grouped": ("Conv", [Fed(floats(1, 64, 9)), floats(96, 32, 7)], {"group": 2}),
    "transposed": ("ConvTranspose", [Fed(floats(1, 64, 5)), floats(64, 80, 4)], {"strides": [2]}),
    "table": ("Gather", [floats(400, 64), Fed(np.arange(3, 400, 7))], {}),
    "cell": (
        "LSTM",
        [Fed(floats(3, 2, 64)), floats(1, 256, 64) / 8, floats(1, 256, 64, seed=1) / 8],
        {"hidden_size": 64},
    ),
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("width", "share", "error"),
    [
        ("f16", 0.54, 4e-4),
        ("int8", 0.32, 0.01),
        ("int8/32", 0.35, 0.008),
        ("int4", 0.2, 0.13),
        ("sym8", 0.3, 0.01),
        ("int6", 0.24, 0.036),
        ("int5/32", 0.215, 0.07),
        ("lut4", 0.18, 0.14),
    ],
)
def test_layers_shrink_and_keep_their_answers(
    layer: str, width: str, share: float, error: float
) -> None:
    op, operands, attributes = LAYERS[layer]
    model, inputs = single(op, *operands, **attributes)
    flags = [f"--weights={width}"]
    with converted(model, flags) as path:
        assert path.stat().st_size < share * model.ByteSize()
    actual, expected = only(outputs(model, inputs, flags)), only(reference_outputs(model, inputs))
    assert error / 10 < relative_error(actual, expected) < error


@pytest.mark.parametrize(
    ("width", "steps", "block", "gain"),
    [("int8", 255, 512, 0.98), ("int4", 15, 32, 0.88), ("int4/channel", 15, 512, 0.8)],
)
def test_the_search_beats_the_extremes(width: str, steps: int, block: int, gain: float) -> None:
    matrix = floats(64, 512)
    groups = matrix.reshape(-1, block)
    low, step = groups.min(1, keepdims=True), np.ptp(groups, 1, keepdims=True) / steps
    rounded = (np.round((groups - low) / step) * step + low).reshape(matrix.shape)
    assert np.sum((stored(matrix, width) - matrix) ** 2) < gain * np.sum((rounded - matrix) ** 2)


@pytest.mark.parametrize(
    ("width", "highest", "gain"), [("int6", 31, 0.9), ("int5", 15, 0.85), ("lut4", 7, 0.62)]
)
def test_byte_scales_beat_exact_ones_from_the_extremes(
    width: str, highest: int, gain: float
) -> None:
    matrix = floats(64, 512)
    groups = matrix.reshape(-1, 64)
    step = np.abs(groups).max(1, keepdims=True) / highest
    rounded = (np.round(groups / step) * step).reshape(matrix.shape)
    assert np.sum((stored(matrix, width) - matrix) ** 2) < gain * np.sum((rounded - matrix) ** 2)


@pytest.mark.parametrize(("width", "error"), [("sym8", 0.01), ("int5", 0.07), ("lut4", 0.12)])
@pytest.mark.parametrize("size", [1e-20, 1e20])
@pytest.mark.parametrize("columns", [33, 129, 200])
def test_byte_scales_suit_any_row(width: str, error: float, size: float, columns: int) -> None:
    matrix = floats(40, columns) * np.logspace(-4, 4, 40)[:, None]
    matrix[0], matrix[:, 5] = 0, 0
    matrix[:, 64:128] /= 50
    values = stored(f32(matrix * size), width) / np.float64(size)
    assert not values[0].any() and not values[:, 5].any()
    assert max(map(relative_error, values[1:], matrix[1:])) < error


@pytest.mark.parametrize("width", ["int4", "lut4", "int5", "int6", "sym8"])
def test_narrow_weights_take_8_bit_activations(width: str) -> None:
    op, operands, attributes = LAYERS["rows"]
    model, inputs = single(op, *operands, **attributes)
    flags = [f"--weights={width}", "--activations=int8"]
    assert operators(model, flags) == {"blockwise_dense": 1}
    in_floats = only(outputs(model, inputs, flags[:1]))
    assert 0 < relative_error(only(outputs(model, inputs, flags)), in_floats) < 0.01


def test_halves_are_the_nearest() -> None:
    matrix = f32(floats(64, 64) * np.logspace(-9, 4, 64))
    np.testing.assert_array_equal(stored(matrix, "f16"), matrix.astype(np.float16))


@pytest.mark.parametrize("width", ["int8", "int4"])
@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_integers_suit_any_scale_and_keep_flat_rows(width: str, size: float) -> None:
    matrix = floats(64, 64)
    matrix[0], matrix[1] = 0, -0.75
    values = stored(f32(matrix * size), width)
    np.testing.assert_array_equal(values[:2], f32(matrix[:2] * size))
    assert relative_error(values / size, matrix) < (0.007 if width == "int8" else 0.08)


@pytest.mark.parametrize(
    ("width", "size", "odd"),
    [
        ("f16", 1, 7e4),
        ("f16", 1e-7, 0),
        ("f16", 1, np.nan),
        ("int8", 1, -np.inf),
        ("int4", 1, 3e38),
    ],
)
def test_what_does_not_fit_stays_wide(width: str, size: float, odd: float, tmp_path: Path) -> None:
    matrix = f32(floats(64, 64) * size)
    matrix[5, 7] = odd
    np.testing.assert_array_equal(stored(matrix, width), matrix)
    source = save(single("Gather", matrix, Fed(np.arange(2)))[0], tmp_path / "model.onnx")
    report = driver.report("convert", source, "-o", tmp_path / "m.pith", f"--weights={width}")
    assert report["weights"][0]["width"] == "f32"
    assert "its largest value" in report["weights"][0]["note"]


def test_errors_of_neighbouring_taps_cancel() -> None:
    model, inputs = single("Conv", Fed(floats(1, 64, 1, 1).repeat(3, 2).repeat(3, 3)),
                           floats(256, 64, 3, 3))  # fmt: skip
    actual = only(outputs(model, inputs, ["--weights=int4"]))
    assert relative_error(actual, only(reference_outputs(model, inputs))) < 0.04  # Else 0.075.


def language_model() -> onnx.ModelProto:
    table = floats(512, 64)
    text = """g (int64[n] ids) => (float[n,512] y) {
        x = Gather(table, ids)
        [first] a = MatMul(x, up)
        b = Relu(a)
        c = MatMul(b, down)
        d = Relu(c)
        y = MatMul(d, head)
    }"""
    return with_weights(text, table=table, head=table.T, up=floats(64, 96), down=floats(96, 64))


def test_a_tied_table_is_one_tensor_of_8_bits(tmp_path: Path) -> None:
    model = language_model()
    assert widths(model, tmp_path, "--weights=int4") == dict(table="int8", up="int4", down="int4")
    with converted(model, ["--weights=int4"]) as path:
        assert path.stat().st_size < 1.6 * 512 * 64


def test_widths_by_name(tmp_path: Path) -> None:
    model = language_model()
    assert widths(model, tmp_path, "--width=table=int4/64", "--width=*first*=f16") == dict(
        table="int4/64", up="f16", down="f32"
    )
    flags = ["--weights=f16", "--width=*=int4", "--width=d*n*=int8/16", "--width=up=f32"]
    assert widths(model, tmp_path, *flags) == dict(table="int4", up="f32", down="int8/16")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--weights=int3", "no precision"),
        ("--weights=f16/32", "no precision"),
        ("--weights=int4/12", "multiple of 8"),
        ("--width=tabel=int8", "no float weight tensor is named 'tabel'"),
        ("--width=table", "NAME=PRECISION"),
    ],
)
def test_wrong_flags(flag: str, message: str) -> None:
    assert message in refusal(language_model(), 2, [flag])


@pytest.mark.parametrize(("layer", "op"), [("rows", "dense"), ("conv", "conv")])
def test_activations_are_quantized_only_on_request(layer: str, op: str) -> None:
    name, operands, attributes = LAYERS[layer]
    model, inputs = single(name, *operands, **attributes)
    flags = ["--weights=int8", "--activations=int8"]
    assert op in operators(model, flags[:1])
    assert f"quantized_{op}" in operators(model, flags)
    weights_alone = only(outputs(model, inputs, flags[:1]))
    assert 1e-3 < relative_error(only(outputs(model, inputs, flags)), weights_alone) < 0.012
    assert "8 bits per channel" in refusal(model, 2, flags[1:])
