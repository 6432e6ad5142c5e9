"""Models of one node, made from the values that it is to be given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from development.data_sets import Array, Values
from support import check, outputs


@dataclass(frozen=True)
class Trial:
    model: onnx.ModelProto
    inputs: Values

    def check(self, *expected: Array, rtol: float = 1e-4, atol: float = 1e-5) -> None:
        """Against these results, or without any against ONNX Runtime's."""
        named: Values = {f"y{index}": result for index, result in enumerate(expected)}
        check(self.model, self.inputs, named or None, rtol=rtol, atol=atol)

    def check_by_specification(self) -> None:
        """Against the onnx package's own evaluator, where ONNX Runtime lacks the case or errs."""
        self.check(*ReferenceEvaluator(self.model).run(None, self.inputs))

    def run(self) -> Values:
        return outputs(self.model, self.inputs)


def node(
    operator: str,
    operands: Sequence[Array | None],
    /,
    results: int = 1,
    opset: int = 22,
    **attributes: Any,
) -> Trial:
    """`operator` may start with a domain, which `opset` is then of. Each operand is an input."""
    domain, _, name = operator.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(operands)]
    given = {name: value for name, value in zip(names, operands, strict=True) if value is not None}
    result_names = [f"y{index}" for index in range(results)]
    graph = helper.make_graph(
        [helper.make_node(name, names, result_names, domain=domain, **attributes)],
        "one node",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in result_names],
    )
    imports = [helper.make_opsetid(*entry) for entry in {"": 22, domain: opset}.items()]
    return Trial(helper.make_model(graph, opset_imports=imports, ir_version=10), dict(given))
