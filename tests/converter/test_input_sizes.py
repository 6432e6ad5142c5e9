"""Ranges, and what a graph demands of its inputs' sizes."""

from pathlib import Path

import pytest

from development import driver
from support import check, converted, floats, outputs, refusal, save, with_weights

# As in a feature pyramid, a quarter of the picture is doubled and added to a half.
PYRAMID = """
g (float[1, 1, h, w] x) => (float[1, 1, a, b] y) <float[4] twice = {1, 1, 2, 2}> {
  half = MaxPool <kernel_shape = [1, 1], strides = [4, 4]> (x)
  quarter = MaxPool <kernel_shape = [1, 1], strides = [2, 2]> (half)
  doubled = Resize(quarter, , twice)
  y = Add(half, doubled)
}
"""
WIDE = "g (float[n, m] x) => (float[n, m] y) { t = Sin(x)  y = Mul(t, x) }"


def failure(model: str, inputs: dict, flags: tuple[str, ...] = ()) -> str:
    with pytest.raises(driver.PithError) as refused:
        outputs(model, inputs, flags)
    assert refused.value.status == driver.INVALID
    return refused.value.message


def test_a_size_that_cannot_work_is_refused_with_those_that_do() -> None:
    check(PYRAMID, {"x": floats(1, 1, 16, 22)})
    message = failure(PYRAMID, {"x": floats(1, 1, 18, 24)})
    assert "input 'x' of the shape [1,1,18,24]" in message
    assert message.endswith("at axis 2 of 'x', use a multiple of 8 such as 16 or 24.")


def test_a_least_size_is_named() -> None:
    pool = "g (float[1, 1, n] x) => (float[1, 1, m] y) { y = MaxPool <kernel_shape = [9]> (x) }"
    assert "Instead of 3 at axis 2 of 'x', use " in failure(pool, {"x": floats(1, 1, 3)})


def test_inspect_shows_the_demands(tmp_path: Path) -> None:
    with converted(PYRAMID) as path:
        demands = driver.report("inspect", path)["demands"]
    assert demands == driver.report("inspect", save(PYRAMID, tmp_path / "g.onnx"))["demands"]
    assert [each["condition"] for each in demands] == [
        f"x[{axis}] is 1..8 or 13..16 or 21..24 or 29..32 and so on, such as any multiple of 8"
        for axis in (2, 3)
    ]


@pytest.mark.parametrize("meeting", ["Mul(picture, mask)", "Concat <axis = 1> (picture, mask)"])
def test_namesakes_are_advised_and_described_together(meeting: str) -> None:
    model = PYRAMID.replace("w] x)", "w] picture, float[1, 1, h, w] mask)")
    model = model.replace("  half =", f"  x = {meeting}  half =").replace(
        "1, 1, a, b", "1, c, a, b"
    )
    message = failure(model, {"picture": floats(1, 1, 18, 24), "mask": floats(1, 1, 18, 24)})
    assert "at axis 2 of 'picture', use a multiple of 8 such as 16 or 24." in message
    with converted(model, ["--dim=h=1..20", "--dim=w=1..20"]) as path:
        report = driver.report("inspect", path)
    assert [each["condition"].split(" is ")[0] for each in report["demands"]] == [
        "picture[2]",
        "picture[3]",
    ]
    with converted(model, ["--dim=h=16", "--dim=w=16"]) as path:
        largest = driver.report("inspect", path)["working_memory"]
    assert report["working_memory"]["is_at_largest_sizes"]
    assert report["working_memory"]["bytes"] >= largest["bytes"]


def test_a_range_is_held_and_gives_the_worst_case() -> None:
    flags = ("--dim=n=2..100", "--shape=x=-1,1..50")
    check(WIDE, {"x": floats(100, 1)}, flags=flags)
    for shape in (1, 5), (101, 5), (2, 51):
        assert "f32[n=2..100,m=1..50]" in failure(WIDE, {"x": floats(*shape)}, flags)
    with converted(WIDE, flags) as ranged, converted(WIDE, ["--shape=x=100,50"]) as largest:
        worst, fixed = (
            driver.report("inspect", each)["working_memory"] for each in (ranged, largest)
        )
    assert worst == {**fixed, "is_at_largest_sizes": True}


@pytest.mark.parametrize("flag", ["--dim=n=8..2", "--dim=n=1..", "--dim=k=1..2", "--shape=x=1..2"])
def test_a_wrong_range(flag: str) -> None:
    assert refusal(WIDE, driver.USAGE, [flag])


def test_the_side_of_a_square_is_solved_for() -> None:
    model = with_weights(
        """g (float[1, 1, s, s] x) => (y) {
          small = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (x)
          flat = Flatten(small)  y = MatMul(flat, w)
        }""",
        w=floats(49, 2),
    )
    with converted(model, ["--dim=s=1..256"]) as path:
        report = driver.report("inspect", path)
    assert "x[2] is 28..31" in [demand["condition"] for demand in report["demands"]]
    assert report["working_memory"] is not None
