"""Models of one node, or of a few, built from arrays instead of text.

model, inputs = single("com.microsoft.BiasGelu", Fed(floats(2, 8)), floats(8))
check(model, inputs)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import onnx
from onnx import helper, numpy_helper

from development.data_sets import Array


@dataclass(frozen=True)
class Fed:
    """An operand that is an input of the model. Any other array is a constant."""

    values: Array


Operand = Array | Fed | str | None


class Graph:
    """Operands are arrays, the names of earlier results, or None where they are left out."""

    def __init__(self) -> None:
        self.inputs: dict[str, Array] = {}
        self.constants: list[onnx.TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []

    def name(self, operand: Operand, label: str = "") -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        label = label or f"v{len(self.inputs) + len(self.constants)}"
        if isinstance(operand, Fed):
            self.inputs[label] = operand.values
        else:
            self.constants.append(numpy_helper.from_array(operand, label))
        return label

    def add_all(self, op: str, count: int, *operands: Operand, **attributes: Any) -> list[str]:
        domain, _, op_type = op.rpartition(".")
        name = f"{op_type}{len(self.nodes)}"
        results = [f"{name}_{index}" for index in range(count)]
        names = [self.name(operand) for operand in operands]
        node = helper.make_node(op_type, names, results, name, domain=domain, **attributes)
        self.nodes.append(node)
        return results

    def add(self, op: str, *operands: Operand, **attributes: Any) -> str:
        return self.add_all(op, 1, *operands, **attributes)[0]

    def model(self, *outputs: str) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        untyped = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, untyped, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def single(
    op: str, *operands: Operand, results: int = 1, **attributes: Any
) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """A model of one node, and its inputs."""
    graph = Graph()
    return graph.model(*graph.add_all(op, results, *operands, **attributes)), graph.inputs
