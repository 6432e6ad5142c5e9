"""A model's own functions, and the other things that came with each version of ONNX's IR."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import check, f32, floats, i64, parse

X = floats(2, 3)


def with_functions(graph: str, *functions: str, opset: int = 21) -> onnx.ModelProto:
    model = parse(graph, domains={"own": 1})
    header = f'<domain: "own", opset_import: ["": {opset}, "own": 1]>\n'
    model.functions.extend(onnx.parser.parse_function(header + text) for text in functions)
    return model


def test_references_pass_through_calls_and_end_in_defaults() -> None:
    model = with_functions(
        """g (float[2,3] x) => (given, outer, inner, standard) {
            given = own.Outer<slope = 0.5>(x)
            outer = own.Outer(x)
            inner = own.Bare(x)
            standard = own.Plain(x)
        }""",
        "Outer <slope: float = 0.25> (x) => (y) { y = own.Inner<a: float = @slope>(x) }",
        "Bare <slope> (x) => (y) { y = own.Inner<a: float = @slope>(x) }",
        "Inner <a: float = 2.0> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }",
        "Plain <a> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }",
    )
    slopes = {"given": 0.5, "outer": 0.25, "inner": 2, "standard": 0.01}
    check(model, {"x": X}, {name: np.where(X < 0, X * a, X) for name, a in slopes.items()})


def test_references_reach_into_subgraphs_and_constants() -> None:
    model = with_functions(
        "g (bool c) => (y) { y = own.Pick<first = float[2] {1, 2}, second = 3.0>(c) }",
        """Pick <first, second> (c) => (y) {
            y = If(c) <
                then_branch = t () => (a) { a = Constant<value: tensor = @first>() },
                else_branch = e () => (b) { b = Constant<value_float: float = @second>() }
            >
        }""",
    )
    check(model, {"c": np.array(True)}, {"y": f32([1, 2])})
    check(model, {"c": np.array(False)}, {"y": f32(3)})


def test_overloads() -> None:
    model = with_functions(
        "g (float[2,3] x) => (a, b, c) { a = own.F:neg(x)  b = own.F:abs(x)  c = own.F(x) }",
        *(f"F (x) => (y) {{ y = {operator}(x) }}" for operator in ["Neg", "Abs", "Floor"]),
    )
    model.functions[0].overload, model.functions[1].overload = "neg", "abs"
    check(model, {"x": X}, {"a": -X, "b": np.abs(X), "c": np.floor(X)})


def test_a_call_may_omit_operands_and_results() -> None:
    model = with_functions(
        "g (float[2,3] x, float top) => (a, b) { a = own.F(x, , top)  b = own.F(x, top) }",
        "F (x, low, high) => (y, z) { y = Clip(x, low, high)  z = Neg(y) }",
    )
    check(model, {"x": X, "top": f32(0.5)}, {"a": np.minimum(X, 0.5), "b": np.maximum(X, 0.5)})


def test_a_function_is_read_at_its_own_opset() -> None:
    graph = "g (float[2,3] x) => (y) { y = own.F(x) }"
    model = with_functions(graph, "F (x) => (y) { y = Softmax<axis = 0>(x) }", opset=11)
    check(model, {"x": X}, {"y": np.exp(X) / np.exp(X).sum()})


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["linear", "coordinates"])
def test_sparse_initializers_and_constants(indices: list[int] | list[list[int]]) -> None:
    values = numpy_helper.from_array(f32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(i64(indices)), [2, 3])
    model = parse("g (float[2,3] x) => (y) { y = Sum(x, w, k) }")
    model.graph.sparse_initializer.append(sparse)
    model.graph.node.insert(0, helper.make_node("Constant", [], ["k"], sparse_value=sparse))
    check(model, {"x": X}, {"y": X + f32([[0, 14, 0], [0, 0, 16]])})


@pytest.mark.parametrize("version", range(3, 15))
def test_ir_versions(version: int) -> None:
    model = parse("g (float[2,3] x, float w = {2}) => (y) { y = Mul(x, w) }", opset=7)
    model.ir_version = version
    check(model, {"x": X}, {"y": 2 * X})
