"""Compares a model's outputs with the expected ones: names, order, types, shapes and values."""

from collections.abc import Iterator, Mapping

import numpy as np

from development.data_sets import Array, Value


class Mismatch(AssertionError):
    pass


def describe(value: Value) -> str:
    if value is None:
        return "an empty optional"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return f"{value.dtype}{list(value.shape)}"


def tensor_pairs(
    actual: Mapping[str, Value], expected: Mapping[str, Value]
) -> Iterator[tuple[str, Array, Array]]:
    """Raises a Mismatch for any difference but one of values."""
    if list(actual) != list(expected):
        raise Mismatch(f"the outputs are {list(actual)}, not {list(expected)}")
    for name, wanted in expected.items():
        got = actual[name]
        if describe(got) != describe(wanted):
            raise Mismatch(f"{name} is {describe(got)}, not {describe(wanted)}")
        if isinstance(got, list) and isinstance(wanted, list):
            labels = [f"{name}[{index}]" for index in range(len(got))]
            yield from tensor_pairs(
                dict(zip(labels, got, strict=True)), dict(zip(labels, wanted, strict=True))
            )
        elif got is not None:
            yield name, np.asarray(got), np.asarray(wanted)


def is_real(array: Array) -> bool:
    # The narrow floats of ml_dtypes are of no kind that NumPy knows.
    return "float" in array.dtype.name


def assert_close(
    actual: Mapping[str, Value], expected: Mapping[str, Value], rtol: float, atol: float
) -> None:
    """Compares each element. Integers must be equal, and NaNs and infinities in the same places."""
    for name, got, wanted in tensor_pairs(actual, expected):
        if is_real(wanted):
            with np.errstate(invalid="ignore"):
                got, wanted = got.astype(np.float64), wanted.astype(np.float64)
            wrong = ~np.isclose(got, wanted, rtol, atol, equal_nan=True)
        else:
            wrong = got != wanted
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise Mismatch(
                f"{name}{list(first)} is {got[first]}, not {wanted[first]}"
                f" ({wrong.sum()} of {wrong.size} differ)"
            )


def relative_error(actual: Mapping[str, Value], expected: Mapping[str, Value]) -> float:
    """Returns the worst output's largest difference over its largest expected magnitude.

    Raises a Mismatch where integers, NaNs or infinities differ at all.
    """
    worst = 0.0
    for name, got, wanted in tensor_pairs(actual, expected):
        if not is_real(wanted):
            assert_close({name: got}, {name: wanted}, rtol=0, atol=0)
            continue
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        finite = np.isfinite(got) & np.isfinite(wanted)
        assert_close({name: np.where(finite, 0, got)}, {name: np.where(finite, 0, wanted)}, 0, 0)
        gap = np.abs(got[finite] - wanted[finite]).max(initial=0)
        worst = max(worst, float(gap / np.abs(wanted[finite]).max(initial=1e-30)))
    return worst
