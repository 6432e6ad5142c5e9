"""Small networks for the tests of half-float activations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

from development import driver
from development.data_sets import Array
from support import Model, converted, f32, floats, parse, with_weights

HALVES = ["--activations=f16"]
WIDTH = 64


def matrix(seed: int, scale: float = 1) -> Array:
    """Weights that keep a vector's norm, times `scale`."""
    return f32(floats(WIDTH, WIDTH, seed=seed) * scale / np.sqrt(WIDTH))


def network(
    body: str,
    inputs: str = "",
    outputs: str = "",
    *,
    dtype: npt.DTypeLike = np.float32,
    **constants: npt.ArrayLike,
) -> onnx.ModelProto:
    """A graph from x to y, both [n, WIDTH], that may read the matrices A, B and C."""
    element = "float16" if dtype == np.float16 else "float"
    given = {"A": matrix(1), "B": matrix(2), "C": matrix(3), **constants}
    used = {
        name: np.asarray(value, dtype) if np.asarray(value).dtype.kind == "f" else np.asarray(value)
        for name, value in given.items()
        if re.search(rf"\b{name}\b", body)
    }
    ports = f"({element}[n,{WIDTH}] x {inputs}) => ({element}[n,{WIDTH}] y {outputs})"
    return with_weights(f"g {ports} {{ {body} }}", **used)


def inspected(model: Model, flags: Sequence[str] = HALVES) -> Any:
    """What `pith inspect --ir` says of the ONNX model under these flags."""
    with converted(parse(model), flags) as path:
        return driver.report("inspect", path.with_suffix(".onnx"), "--ir", *flags)


def narrow_nodes(report: Any) -> set[str]:
    return {layer["name"] for layer in report["layers"] if layer["type"] == "f16"}


def relative_error(actual: Any, expected: Any) -> float:
    wanted = np.asarray(expected, np.float64)
    return float(np.linalg.norm(actual - wanted) / np.linalg.norm(wanted))


IDENTITY = np.eye(WIDTH)
SIGNS = np.sign(floats(9, WIDTH))


def masked(rest: str, more_outputs: str = "") -> onnx.ModelProto:
    """A float16 model in which `sum` overflows where x is negative."""
    body = f"a = MatMul(x, A)  r = Abs(a)  s = Sub(a, r)  sum = Add(s, mask)  {rest}"
    mask = f", float16[n,{WIDTH}] mask"
    return network(body, mask, more_outputs, dtype=np.float16, A=IDENTITY, B=IDENTITY)


# These are its inputs, and a rest in which the overflow does no harm.
MASKED = {
    "x": (SIGNS * 64).astype(np.float16),
    "mask": np.where(SIGNS < 0, -65504, 0).astype(np.float16),
}
HARMLESS = "m = Max(sum, a)  y = MatMul(m, B)"
