"""Checks one node at a given opset, in each mode of the conformance cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from conformance import MODES
from development.data_sets import Array, Values
from support import check, reference_outputs

Operands = Sequence[Array | None]


def model_of(
    operator: str, opset: int, operands: Operands, results: int = 1, /, **attributes: Any
) -> tuple[onnx.ModelProto, Values]:
    """The model and its inputs. An operand that is None is omitted."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    inputs = {name: x for name, x in zip(names, operands, strict=True) if x is not None}
    outputs = [f"y{index}" for index in range(results)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    return model, dict(inputs)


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
