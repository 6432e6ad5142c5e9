"""Loops that build lists or stack rows, judged by LiteRT's interpreter and by ONNX Runtime."""

from typing import Any

import numpy as np
import onnx
import pytest

from development import driver
from support import check_litert, converted, floats, i64, with_weights

DURATIONS = [2, 0, 3, 1], [2], [0, 0, 0]


@pytest.mark.parametrize("lengths", ["ones", "one"])
def test_rows_that_a_loop_repeats(lengths: str) -> None:
    """PyTorch writes `repeat_interleave` so. The Expand's rank needs the pieces' size."""
    model = f"""g (float[n,4] x, int64[n] durations) => (float[?,4] y)
        <int64 one = {{1}}, int64[1] unit = {{1}}, int64[1] width = {{4}},
         int64[2] flat = {{-1, 4}}> {{
        n = Shape(durations)  ones = ConstantOfShape<value=int64[1] {{1}}>(n)
        rows = SplitToSequence(x, {lengths})  counts = SplitToSequence(durations, {lengths})
        turns = SequenceLength(rows)  none = SequenceEmpty()
        all = Loop(turns, , none) <body = b (int64 i, bool go, seq(float) before)
            => (bool go, seq(float) after) {{
            row = SequenceAt(rows, i)  count = SequenceAt(counts, i)  lifted = Unsqueeze(row, unit)
            shape = Concat<axis=0>(unit, count, width)  copies = Expand(lifted, shape)
            piece = Reshape(copies, flat)  after = SequenceInsert(before, piece) }}>
        y = ConcatFromSequence<axis=0>(all) }}"""
    check_litert(
        model, *({"x": floats(len(each), 4), "durations": i64(each)} for each in DURATIONS)
    )


def test_a_last_piece_may_be_shorter() -> None:
    model = """g (float[n] x, int64 i) => (int64[1] y) <int64 two = {2}> {
        pieces = SplitToSequence(x, two)  piece = SequenceAt(pieces, i)  y = Shape(piece) }"""
    check_litert(model, *({"x": floats(5), "i": i64(index)} for index in (0, 2)))


def recurrence(inputs: str, operands: str) -> onnx.ModelProto:
    return with_weights(
        f"""g ({inputs}) => (y) {{
        y = LSTM<hidden_size=2, direction="bidirectional">({operands}) }}""",
        w=floats(2, 8, 3),
        r=floats(2, 8, 2),
    )


def test_no_steps_keep_their_batch() -> None:
    model = recurrence("float[t,n,3] x, int32[n] lengths", "x, w, r, , lengths")
    feeds = ({"x": floats(steps, 5, 3), "lengths": np.full(5, steps, "i4")} for steps in (3, 0))
    check_litert(model, *feeds)


def gpu_report(model: onnx.ModelProto) -> Any:
    with converted(model, (), ".tflite") as path:
        return driver.report("inspect", path)["delegates"]["gpu"]


@pytest.mark.parametrize("operands", ["x, w, r", "x, w, r, , lengths"])
def test_a_fixed_number_of_steps_does_the_gpu_no_harm(operands: str) -> None:
    model = recurrence("float[20,2,3] x, int32[2] lengths", operands)
    check_litert(model, {"x": floats(20, 2, 3), "lengths": np.array([20, 7], "i4")})
    report = gpu_report(model)
    assert report["operators"] > 0
    assert report["failures"] == report["misreadings"] == []


def test_a_late_size_is_all_that_is_reported() -> None:
    """The delegate would misread this mean and fail on this floor, but never gets to see them."""
    model = with_weights(
        """g (float[2,3,4] x) => (y) {
        mean = ReduceMean<keepdims=0>(x, axes)  whole = Floor(mean)  y = NonZero(whole) }""",
        axes=i64([2]),
    )
    report = gpu_report(model)
    assert [each["operator"] for each in report["failures"]] == ["WHERE"]
    assert report["misreadings"] == []
