"""Single operators of com.microsoft, held against ONNX Runtime."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

from development.data_sets import Array
from support import check, floats
from support.single import Fed, Operand, single


def fed(*shape: int, seed: int = 0) -> Fed:
    return Fed(floats(*shape, seed=seed))


def fed_i32(values: npt.ArrayLike) -> Fed:
    return Fed(np.array(values, np.int32))


def rotary_tables(pairs: int, rows: int = 12) -> tuple[Array, Array]:
    angles = floats(rows, pairs)
    return np.cos(angles), np.sin(angles)


def opened(model: onnx.ModelProto, axes: Mapping[int, tuple[int, ...]]) -> onnx.ModelProto:
    """The model with open sizes: for inputs of each rank, along the given axes."""
    result = onnx.ModelProto.FromString(model.SerializeToString())
    for port in result.graph.input:
        sizes = port.type.tensor_type.shape.dim
        for axis in axes.get(len(sizes), ()):
            sizes[axis].dim_param = f"{port.name}_{axis}"
    return result


# All but the widths and the numbers of heads.
LENGTHS = {1: (0,), 2: (0, 1), 3: (0, 1), 4: (0, 2)}


def agrees(op: str, *operands: Operand, **attributes: Any) -> None:
    check(*single(f"com.microsoft.{op}", *operands, **attributes), atol=2e-5)


def agrees_at_any_length(op: str, *operands: Operand, **attributes: Any) -> None:
    """With fixed sizes, and with open ones."""
    model, inputs = single(f"com.microsoft.{op}", *operands, **attributes)
    for form in model, opened(model, LENGTHS):
        check(form, inputs, atol=2e-5)
