"""Checks one node at a given opset, in each mode of the conformance cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from conformance import MODES
from development.data_sets import Array, Values
from support import check, reference_outputs
from support.nodes import node

Operands = Sequence[Array | None]


def model_of(
    operator: str, opset: int, operands: Operands, results: int = 1, /, **attributes: Any
) -> tuple[onnx.ModelProto, Values]:
    """The model and its inputs. An operand that is None is omitted."""
    trial = node(operator, operands, results, opset, **attributes)
    return trial.model, trial.inputs


def check_node(
    operator: str,
    opset: int,
    operands: Operands,
    expected: Array | list[Array] | None = None,
    /,
    *,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    **attributes: Any,
) -> None:
    """Compares in every mode with `expected`, or else with ONNX Runtime's one result."""
    results = expected if isinstance(expected, list) else [expected]
    for prepare in MODES.values():
        model, inputs = model_of(operator, opset, operands, len(results), **attributes)
        if results[0] is None:
            results = [np.asarray(reference_outputs(model, inputs)["y0"])]
        prepare(model, inputs)
        wanted = {f"y{index}": result for index, result in enumerate(results)}
        check(model, inputs, wanted, rtol=rtol, atol=atol)
