"""The comparisons that all end-to-end tests rest on must notice every kind of difference."""

import numpy as np
import pytest

from development.comparison import Mismatch, assert_close, relative_error
from development.data_sets import Values
from support import f32, i64


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ({"z": f32([1])}, {"y": f32([1])}),
        ({"y": f32([1]), "z": f32([1])}, {"z": f32([1]), "y": f32([1])}),
        ({"y": np.ones(1)}, {"y": f32([1])}),
        ({"y": f32([[1]])}, {"y": f32([1])}),
        ({"y": f32([np.nan])}, {"y": f32([1])}),
        ({"y": f32([np.inf])}, {"y": f32([-np.inf])}),
        ({"y": i64([2**60])}, {"y": i64([2**60 + 1])}),
        ({"y": None}, {"y": []}),
        ({"y": [i64([1])]}, {"y": [i64([2])]}),
    ],
)
def test_differences_that_no_tolerance_forgives(actual: Values, expected: Values) -> None:
    with pytest.raises(Mismatch):
        assert_close(actual, expected, rtol=1, atol=1)
    with pytest.raises(Mismatch):
        relative_error(actual, expected)


def test_tolerances() -> None:
    actual: Values = {"y": f32([1.5, 8, np.nan, np.inf])}
    expected: Values = {"y": f32([1, 8, np.nan, np.inf])}
    assert relative_error(actual, expected) == 0.5 / 8
    assert_close(actual, expected, rtol=0.5, atol=0)
    with pytest.raises(Mismatch):
        assert_close(actual, expected, rtol=0.4, atol=0)
