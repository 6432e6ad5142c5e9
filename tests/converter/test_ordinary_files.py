"""Files as exporters and caches really leave them give what a clean file gives."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from development import driver
from development.comparison import assert_close
from development.data_sets import write_inputs
from support import check, converted, f32, floats, i64, parse, save

CLEAN = """g (float[n, 32] x, bool p) => (float[n, 32] y) {
  [project] product = MatMul(x, weight)
  [shift] shifted = Add(product, bias)
  [choose] y = If(p) <
    then_branch = g () => (float[n, 32] t) { t = Relu(shifted) },
    else_branch = g () => (float[n, 32] t) { t = Mul(shifted, bias) }>
}"""
X, WEIGHT, BIAS = floats(3, 32), floats(32, 32), floats(32)
INPUTS = {"x": X, "p": np.array(False)}
EXPECTED = {"y": (X @ WEIGHT + BIAS) * BIAS}

Change = Callable[[onnx.ModelProto], Any]
HABITS: list[Change] = []


def habit(change: Change) -> Change:
    HABITS.append(change)
    return change


def clean_model() -> onnx.ModelProto:
    model = parse(CLEAN)
    for name, values in {"weight": WEIGHT, "bias": BIAS}.items():
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def graphs(model: onnx.ModelProto) -> list[onnx.GraphProto]:
    return [model.graph, *(a.g for node in model.graph.node for a in node.attribute)]


def all_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for graph in graphs(model) for node in graph.node]


@habit
def nodes_out_of_order(model: onnx.ModelProto) -> None:
    model.graph.node.reverse()


@habit
def unnamed_nodes_and_graphs(model: onnx.ModelProto) -> None:
    for part in *all_nodes(model), *graphs(model):
        part.ClearField("name")


@habit
def nodes_of_one_name(model: onnx.ModelProto) -> None:
    for node in all_nodes(model):
        node.name = "x"


@habit
def stale_inner_types(model: onnx.ModelProto) -> None:
    model.graph.value_info.extend(
        [
            helper.make_tensor_value_info("product", TensorProto.FLOAT, [1, 7]),
            helper.make_tensor_value_info("shifted", TensorProto.INT64, [5]),
            helper.make_tensor_value_info("shifted", TensorProto.STRING, [1] * 20),
            helper.make_tensor_value_info("long gone", TensorProto.FLOAT, [2**62]),
            helper.make_empty_tensor_value_info("weight"),
        ]
    )


@habit
def stale_output_types(model: onnx.ModelProto) -> None:
    for graph in graphs(model):
        graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(TensorProto.DOUBLE, [1, 2, 3]))


@habit
def outputs_without_types(model: onnx.ModelProto) -> None:
    for graph in graphs(model):
        graph.output[0].ClearField("type")


@habit
def the_domain_spelled_out(model: onnx.ModelProto) -> None:
    for node in all_nodes(model):
        node.domain = "ai.onnx"


@habit
def the_opset_spelled_out(model: onnx.ModelProto) -> None:
    model.opset_import[0].domain = "ai.onnx"


@habit
def unused_opsets(model: onnx.ModelProto) -> None:
    for domain, version in ("", 21), ("ai.onnx.ml", 99), ("org.pytorch.aten", 1), ("acme", 0):
        model.opset_import.add(domain=domain, version=version)


@habit
def a_newer_ir_with_unknown_fields(model: onnx.ModelProto) -> None:
    model.ir_version = 99
    for message in model, model.graph, model.graph.node[0], model.graph.initializer[0]:
        message.MergeFromString(b"\xfa\x07\x03new\xf0\x07\x01")


@habit
def weights_listed_as_inputs(model: onnx.ModelProto) -> None:
    model.ir_version = 3
    for tensor in model.graph.initializer:
        port = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, port)


@habit
def weights_in_typed_fields(model: onnx.ModelProto) -> None:
    for tensor in model.graph.initializer:
        tensor.float_data.extend(numpy_helper.to_array(tensor).flat)
        tensor.ClearField("raw_data")


@habit
def weights_in_constant_nodes(model: onnx.ModelProto) -> None:
    del model.graph.initializer[:]
    weight = numpy_helper.from_array(WEIGHT, "another name")
    model.graph.node.append(helper.make_node("Constant", [], ["weight"], value=weight))
    model.graph.node.append(helper.make_node("Constant", [], ["bias"], value_floats=BIAS.tolist()))


@habit
def attributes_without_kinds(model: onnx.ModelProto) -> None:
    for attribute in model.graph.node[2].attribute:
        attribute.ClearField("type")


@habit
def trailing_omitted_operands(model: onnx.ModelProto) -> None:
    model.graph.node[0].op_type = "Gemm"
    model.graph.node[0].input.append("")


@habit
def leftovers_that_nothing_reads(model: onnx.ModelProto) -> None:
    model.graph.node.append(helper.make_node("Debug", ["product"], ["unread"], domain="acme"))
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"cat"]))
    model.functions.add(name="Uncalled", domain="acme")
    model.training_info.add().algorithm.node.add(op_type="Train")
    model.graph.quantization_annotation.add(tensor_name="product")


@habit
def documentation_that_looks_like_another_format(model: onnx.ModelProto) -> None:
    model.doc_string = model.graph.node[0].doc_string = "<!DOCTYPE html><html>"
    model.metadata_props.add(key="author", value="a")
    model.metadata_props.add(key="author", value="b")


@pytest.mark.parametrize("change", HABITS, ids=lambda change: change.__name__)
def test_habits_of_exporters(change: Change) -> None:
    model = clean_model()
    change(model)
    check(model, INPUTS, EXPECTED)


@pytest.mark.parametrize("size", [0, -1, "?", "", "None", "-1", None, "2*s0 + 1"])
def test_ways_to_write_an_open_size(size: int | str | None) -> None:
    model = clean_model()
    declared = helper.make_tensor_type_proto(TensorProto.FLOAT, [size, 32])
    for port in model.graph.input[0], model.graph.output[0]:
        port.type.CopyFrom(declared)
    check(model, INPUTS, EXPECTED)


@pytest.mark.parametrize(
    "name", ["a b", "/../x:0", "%{}\\\"'", "two\nlines", "größe 尺寸 🙂", "-o", "n" * 5000]
)
def test_names_of_any_characters(name: str) -> None:
    model = parse("g (float[n] x) => (float[n] y) { t = Neg(x)  y = Exp(t) }")
    first, second = model.graph.node
    model.graph.input[0].name = first.input[0] = first.name = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    first.output[0] = second.input[0] = name + "t"
    model.graph.output[0].name = second.output[0] = name + "y"
    check(model, {name: f32([0])}, {name + "y": f32([1])})


def test_outputs_that_are_inputs_constants_or_listed_twice() -> None:
    model = """g (float[1] x, float[1] unread) => (float[1] y, float[1] x, int64 c, float[1] y)
    <int64 c = {7}> { y = Neg(x) }"""
    check(model, {"x": f32([2]), "unread": f32([0])}, {"y": f32([-2]), "x": f32([2]), "c": i64(7)})
    with converted(model) as path:
        report = driver.report("inspect", path)
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == [
        *("x", "unread"),
        *("y", "x", "c", "y"),
    ]


@pytest.mark.parametrize(
    "element",
    [*"? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()]  # noqa: SIM905
    + [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.uint4],
    ids=lambda element: np.dtype(element).name,
)
def test_typed_fields_give_the_bytes_of_raw_data(element: Any) -> None:
    values = (np.arange(1201) % 11 - 4).astype(element)
    number = helper.np_dtype_to_tensor_dtype(values.dtype)
    files = []
    for tensor in (
        numpy_helper.from_array(values, "c"),
        helper.make_tensor("c", number, [1201], values),
    ):
        model = parse("g () => (c) {}")
        model.graph.initializer.append(tensor)
        with converted(model) as path:
            files.append(path.read_bytes())
    assert not tensor.raw_data
    assert files[0] == files[1]


def move_out(tensor: TensorProto, folder: Path, location: str, padding: int, *keys: str) -> None:
    path = folder / location
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\xff" * padding)
        facts = {"location": location, "offset": file.tell(), "length": file.write(tensor.raw_data)}
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key in "location", *keys:
        tensor.external_data.add(key=key, value=str(facts.get(key, "unread")))


@pytest.mark.parametrize("behind_links", [False, True])
@pytest.mark.parametrize(
    ("locations", "padding", "keys"),
    [
        (["model.onnx_data"] * 2, 0, ["offset", "length"]),
        (["model.onnx_data"] * 2, 3, ["offset", "checksum"]),
        (["onnx::MatMul 1", "./my weights/bias"], 0, []),
    ],
)
def test_external_data(
    locations: list[str], padding: int, keys: list[str], behind_links: bool, tmp_path: Path
) -> None:
    folder = tmp_path / "a snapshot"
    folder.mkdir()
    model = clean_model()
    for tensor, location in zip(model.graph.initializer, locations, strict=True):
        move_out(tensor, folder, location, padding, *keys)
    source = save(model, folder / "my model.onnx")
    # A model cache keeps the files elsewhere, under other names.
    for index, file in enumerate(path for path in list(folder.rglob("*")) if path.is_file()):
        if behind_links:
            file.symlink_to(file.rename(tmp_path / f"blob{index}"))

    output = tmp_path / "my model.pith"
    driver.convert(source, output)
    with converted(clean_model()) as clean:
        assert output.read_bytes() == clean.read_bytes()
    inputs = write_inputs(tmp_path / "inputs", model.graph, INPUTS)
    assert_close(driver.run(output, inputs), EXPECTED, 1e-4, 1e-5)
