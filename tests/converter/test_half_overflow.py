"""Which overflows of half floats fail a run, and which leave the answer right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver
from development.data_sets import Values
from support import f32, operators, outputs, with_weights
from support.halves import HALVES, HARMLESS, IDENTITY, MASKED, SIGNS, WIDTH, masked, network


def assert_overflows_at(
    node: str, model: onnx.ModelProto, inputs: Values, flags: Sequence[str] = ()
) -> None:
    with pytest.raises(driver.PithError, match=f'"{node}".*65504'):
        outputs(model, inputs, flags)


def test_a_partial_sum_may_be_too_large() -> None:
    depth = 4096
    signs = np.repeat([1, -1], depth // 2)[:, None] * np.ones(WIDTH)
    model = with_weights(
        f"g (float[9,{depth}] x) => (float[9,{WIDTH}] y) {{ y = MatMul(x, w) }}", w=f32(signs)
    )
    x = np.full((9, depth), 1024, np.float32)
    x[:, 0] += 8
    assert operators(model, HALVES)["half_dense"] == 1
    np.testing.assert_array_equal(outputs(model, {"x": x}, HALVES)["y"], 8)


@pytest.mark.parametrize("width", [20, 21, 23])
def test_a_window_beyond_the_lines_end_does_not_count(width: int) -> None:
    # Only a window that starts at the last pixel would multiply that by the first tap.
    model = with_weights(
        f"""g (float[1,64,20,{width}] x) => (float[1,64,20,{width}] y) {{
            a = Conv(x, same)
            d = Conv <pads = [0,1,0,1], group = 64> (a, taps)
            y = Conv(d, same)
        }}""",
        same=f32(IDENTITY.reshape(WIDTH, WIDTH, 1, 1)),
        taps=f32(np.tile([4, 1, 1], (WIDTH, 1, 1, 1))),
    )
    x = np.zeros((1, WIDTH, 20, width), np.float32)
    x[..., -1] = 32768
    assert operators(model, HALVES)["half_conv"] == 3
    expected = x + np.roll(x, -1, axis=3)
    np.testing.assert_array_equal(outputs(model, {"x": x}, HALVES)["y"], expected)


def test_a_products_activation_may_bring_it_back_into_range() -> None:
    model = network("a = MatMul(x, A)  t = Tanh(a)  y = MatMul(t, B)", A=IDENTITY * 4, B=IDENTITY)
    np.testing.assert_array_equal(outputs(model, {"x": f32(SIGNS * 3e4)}, HALVES)["y"], SIGNS)


def test_a_float16_model_may_count_on_infinity() -> None:
    answer: Any = outputs(masked(HARMLESS), MASKED)
    np.testing.assert_array_equal(answer["y"], MASKED["x"])


@pytest.mark.parametrize("flag", [*HALVES, "--rescale=a=1"])
def test_it_may_not_once_its_values_are_not_its_own(flag: str) -> None:
    with pytest.raises(driver.PithError, match="65504"):
        outputs(masked(HARMLESS), MASKED, [flag])


def test_its_last_step_may_round_to_infinity() -> None:
    model = masked("y = Identity(sum)")
    assert "half_dense" in operators(model)
    np.testing.assert_array_equal(outputs(model, MASKED)["y"], np.where(SIGNS < 0, -np.inf, 0))


@pytest.mark.parametrize("flags", [[], HALVES], ids=str)
def test_an_input_that_is_too_large_fails_at_the_models_own_cast(flags: list[str]) -> None:
    model = with_weights(
        f"""g (float[1,{WIDTH},9,9] x) => (float[1,{WIDTH},9,9] y) {{
            h = Cast <to = 10> (x)  a = Conv(h, w)  y = Cast <to = 1> (a)
        }}""",
        w=(IDENTITY / 8).astype(np.float16).reshape(WIDTH, WIDTH, 1, 1),
    )
    assert_overflows_at("h", model, {"x": np.full((1, WIDTH, 9, 9), 1e5, np.float32)}, flags)


def test_a_sequence_is_judged_by_its_items() -> None:
    items = f", seq(float16[n,{WIDTH}]) items"
    answer: Any = outputs(masked(f"{HARMLESS}  items = SequenceConstruct(a, y)", items), MASKED)
    np.testing.assert_array_equal(answer["items"], [MASKED["x"]] * 2)
    spoilt = masked(f"{HARMLESS}  z = MatMul(sum, B)  items = SequenceConstruct(a, z)", items)
    assert_overflows_at("sum", spoilt, MASKED)


def test_an_infinity_that_spoils_an_output_fails_at_its_origin() -> None:
    assert_overflows_at("sum", masked("y = MatMul(sum, B)"), MASKED)


@pytest.mark.parametrize(
    ("choice", "result"),
    [("ArgMax <axis = 1> (z)", "int64[n,1]"), ("Greater(z, a)", f"bool[n,{WIDTH}]")],
)
def test_so_does_one_that_spoils_a_choice(choice: str, result: str) -> None:
    model = masked(f"z = MatMul(sum, B)  best = {choice}  y = Identity(a)", f", {result} best")
    assert_overflows_at("sum", model, MASKED)


@pytest.mark.parametrize(
    ("step", "expected"),
    [("Add(p, q)", 80_000), ("Add(p, k)", 43_000.25), ("Mul(p, k)", 120_010_000)],
)
def test_a_float32_step_is_not_fused_into_a_float16_product(step: str, expected: float) -> None:
    model = with_weights(
        f"""g (float16[n,{WIDTH}] x) => (float[n,{WIDTH}] y) {{
            a = MatMul(x, A)  b = MatMul(x, B)  p = Cast <to = 1> (a)  q = Cast <to = 1> (b)
            y = {step}
        }}""",
        A=IDENTITY.astype(np.float16),
        B=IDENTITY[::-1].astype(np.float16),
        k=np.full(WIDTH, 3000.25, np.float32),
    )
    assert "half_dense" in operators(model)
    x = np.full((9, WIDTH), 40_000, np.float16)
    np.testing.assert_array_equal(outputs(model, {"x": x})["y"], expected)
