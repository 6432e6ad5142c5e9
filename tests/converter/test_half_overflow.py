"""Which overflows of half floats fail a run, and which leave the answer right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import pytest
import pith

from development import driver
from development.data_sets import Values
from support import converted, f32, floats, operators, outputs, with_weights
from support.halves import HALVES, WIDTH, network

IDENTITY = np.eye(WIDTH)
SIGNS = np.sign(floats(9, WIDTH))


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


def masked(rest: str, more_outputs: str = "") -> onnx.ModelProto:
    """A float16 model in which `sum` overflows where x is negative."""
    body = f"a = MatMul(x, A)  r = Abs(a)  s = Sub(a, r)  sum = Add(s, mask)  {rest}"
    mask = f", float16[n,{WIDTH}] mask"
    return network(body, mask, more_outputs, dtype=np.float16, A=IDENTITY, B=IDENTITY)


MASKED = {
    "x": (SIGNS * 64).astype(np.float16),
    "mask": np.where(SIGNS < 0, -65504, 0).astype(np.float16),
}
HARMLESS = "m = Max(sum, a)  y = MatMul(m, B)"


def test_a_float16_model_may_count_on_infinity() -> None:
    answer: Any = outputs(masked(HARMLESS), MASKED)
    np.testing.assert_array_equal(answer["y"], MASKED["x"])


def test_the_next_run_is_judged_by_itself() -> None:
    with converted(masked(HARMLESS)) as path:
        session = pith.Session(path)
        session.run(None, MASKED)
        unknown = np.full_like(MASKED["x"], np.nan)
        assert np.isnan(session.run(None, {"x": unknown, "mask": unknown})[0]).all()


@pytest.mark.parametrize("flag", [*HALVES, "--rescale=a=1"])
def test_it_may_not_once_its_values_are_not_its_own(flag: str) -> None:
    with pytest.raises(driver.PithError, match="65504"):
        outputs(masked(HARMLESS), MASKED, [flag])


def test_an_infinity_that_spoils_an_output_fails_at_its_origin() -> None:
    assert_overflows_at("sum", masked("y = MatMul(sum, B)"), MASKED)


def test_so_does_one_that_spoils_an_index() -> None:
    model = masked(
        "z = MatMul(sum, B)  best = ArgMax <axis = 1> (z)  y = Identity(a)", ", int64[n,1] best"
    )
    assert_overflows_at("sum", model, MASKED)
