"""ScatterND overwrites the tensor that it updates, but only where nothing else reads that."""

import pytest

from development import driver
from support import check, converted, floats, i64

INPUTS = {"x": floats(4, 1024), "u": floats(4, 1024, seed=1), "i": i64([[3], [0], [1], [2]])}


def model(body: str) -> str:
    ports = "(float[4,1024] x, float[4,1024] u, int64[4,1] i) => (float[4,1024] y)"
    return f"g {ports} {{ t = Neg(x)  {body} }}"


@pytest.mark.parametrize(
    "body",
    [
        'y = ScatterND<reduction = "add">(t, i, u)',
        "y = ScatterND(t, i, t)",
        "y = ScatterND(u, i, t)",
        "s = ScatterND(t, i, u)  y = Mul(s, t)",
        "s = ScatterND(t, i, t)  y = Softmax(s)",
        "s = ScatterND(u, i, t)  y = Softmax(s)",
    ],
)
def test_results(body: str) -> None:
    check(model(body), INPUTS)


def test_it_needs_no_second_tensor() -> None:
    def memory(body: str) -> int:
        with converted(model(body)) as path:
            return int(driver.report("inspect", path)["working_memory"]["bytes"])

    scattered = memory("s = ScatterND(t, i, u)  y = Softmax(s)")
    assert scattered - memory("y = Softmax(t)") < INPUTS["x"].nbytes / 2
