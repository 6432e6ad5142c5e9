"""ONNX Runtime saves a model with every attribute that has a default. None of them is refused."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from conformance import DATA
from development import driver
from development.reference import onnxruntime
from support import check, converted, f32, floats, i64, parse, save
from support.microsoft import fed, fed_i32
from support.single import Fed, Operand, single


def defaults_of(schema: Any) -> list[onnx.AttributeProto]:
    defaults = []
    for name, declared in schema.attributes.items():
        value = onnx.AttributeProto.FromString(declared._default_value)
        if value.type != onnx.AttributeProto.UNDEFINED:
            value.name = name
            defaults.append(value)
    return defaults


@functools.cache
def schemas() -> dict[str, list[Any]]:
    """The versions of each operator that have an attribute with a default."""
    found: dict[str, list[Any]] = {}
    for schema in onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema():
        if defaults_of(schema):
            found.setdefault(f"{schema.domain}.{schema.name}".lstrip("."), []).append(schema)
    return found


def imported() -> list[str]:
    rows = driver.report("ops")["operators"]
    names = [f"{row['domain']}.{row['name']}" for row in rows if row["supported"]]
    return [name if ".ml." in name else name.removeprefix("ai.onnx.") for name in names]


def sample(*operands: Operand, **attributes: Any) -> tuple[tuple[Operand, ...], dict[str, Any]]:
    return operands, attributes


def u8(*shape: int) -> Any:
    return np.ones(shape, np.uint8)


ROWS, TOKENS, PICTURE, WINDOW = fed(2, 16), fed(1, 2, 16), fed(1, 2, 2, 2), floats(2, 2, 2, 2)
STEP = f32(0.1), u8()
BYTES = Fed(u8(1, 2, 2, 2)), *STEP
IDS, NORM = fed_i32([[0, 1]]), (floats(16), floats(16))
STUMP = {
    "nodes_treeids": [0],
    "nodes_nodeids": [0],
    "nodes_modes": ["LEAF"],
    "nodes_featureids": [0],
    "nodes_values": [0.0],
    "nodes_truenodeids": [0],
    "nodes_falsenodeids": [0],
}
VOTE = {"treeids": [0], "nodeids": [0], "ids": [0], "weights": [1.0]}
LINE = {"coefficients": [1.0] * 16}
CLASSES = {"results": 2, "coefficients": [1.0] * 32, "classlabels_ints": [0, 1]}

# For the operators that have no conformance case.
STANDARD = {
    "Affine": sample(ROWS),
    "GlobalLpPool": sample(PICTURE),
    "ImageScaler": sample(PICTURE, bias=[1.0, 2.0]),
    "MaxRoiPool": sample(PICTURE, fed(1, 5), pooled_shape=[1, 1]),
    "Multinomial": sample(ROWS),
    "RandomNormal": sample(shape=[2]),
    "RandomNormalLike": sample(ROWS),
    "RandomUniform": sample(shape=[2]),
    "RandomUniformLike": sample(ROWS),
    "Scale": sample(ROWS),
    "SimplifiedLayerNormalization": sample(ROWS, floats(16)),
    "SwiGLU": sample(ROWS, ROWS),
}
ML = {
    "CategoryMapper": sample(Fed(i64([1])), cats_int64s=[1], cats_strings=["one"]),
    "Imputer": sample(ROWS, imputed_value_floats=[1.0]),
    "LabelEncoder": sample(Fed(i64([1])), keys_int64s=[1], values_floats=[2.0]),
    "LinearClassifier": sample(ROWS, **CLASSES, intercepts=[0.0, 0.0]),
    "LinearRegressor": sample(ROWS, **LINE),
    "Normalizer": sample(ROWS),
    "OneHotEncoder": sample(ROWS, cats_int64s=[1]),
    "SVMClassifier": sample(ROWS, **CLASSES, rho=[0.0]),
    "SVMRegressor": sample(ROWS, **LINE, rho=[0.0]),
    "TreeEnsembleClassifier": sample(
        ROWS,
        results=2,
        classlabels_int64s=[0, 1],
        **STUMP | {f"class_{name}": x for name, x in VOTE.items()},
    ),
    "TreeEnsembleRegressor": sample(
        ROWS, n_targets=1, **STUMP | {f"target_{name}": x for name, x in VOTE.items()}
    ),
}
MICROSOFT = {
    "Attention": sample(TOKENS, floats(16, 48), floats(48), num_heads=2),
    "CDist": sample(ROWS, ROWS),
    "CausalConvWithState": sample(TOKENS, floats(2, 1, 3), results=2),
    "DynamicQuantizeLSTM": sample(
        TOKENS, u8(1, 16, 8), u8(1, 2, 8), *[None] * 5, *[f32([0.1]), u8(1)] * 2, hidden_size=2
    ),
    "EmbedLayerNormalization": sample(IDS, None, floats(2, 16), floats(2, 16), None, *NORM),
    "FusedConv": sample(PICTURE, WINDOW),
    "FusedGemm": sample(ROWS, floats(16, 2)),
    "FusedMatMul": sample(ROWS, floats(16, 2)),
    "GatedRMSNorm": sample(ROWS, floats(16), ROWS),
    "GatherBlockQuantized": sample(u8(2, 64), IDS, floats(2, 1)),
    "GridSample": sample(PICTURE, PICTURE),
    "GroupQueryAttention": sample(
        *[TOKENS] * 3, None, None, fed_i32([1]), fed_i32(2), num_heads=1, kv_num_heads=1
    ),
    "LinearAttention": sample(
        *[TOKENS] * 3, None, *[fed(1, 2, 1)] * 2, results=2, q_num_heads=1, kv_num_heads=1
    ),
    "MatMulBnb4": sample(ROWS, u8(8), floats(1), N=1, K=16, block_size=16, quant_type=0),
    "MatMulNBits": sample(ROWS, u8(1, 1, 8), floats(1, 1), N=1, K=16, block_size=16),
    "MoE": sample(ROWS, fed(2, 2), floats(2, 4, 16), None, floats(2, 16, 4)),
    "MultiHeadAttention": sample(*[TOKENS] * 3, num_heads=2),
    "NhwcConv": sample(PICTURE, WINDOW),
    "NhwcMaxPool": sample(BYTES[0], kernel_shape=[2, 2]),
    "Pad": sample(ROWS, i64([0, 1, 0, 1])),
    "QAttention": sample(Fed(u8(1, 2, 4)), u8(4, 12), floats(12), f32(1), f32(1), num_heads=2),
    "QEmbedLayerNormalization": sample(
        *(IDS, None, u8(2, 4), u8(2, 4), None, u8(4), u8(4), None),
        *(f32(1), f32(1), None, f32(1), f32(1), u8(), u8(), None, u8(), u8()),
    ),
    "QGemm": sample(Fed(u8(2, 2)), *STEP, u8(2, 2), *STEP),
    "QLinearAveragePool": sample(*BYTES, *STEP, kernel_shape=[2, 2]),
    "QLinearConv": sample(*BYTES, u8(2, 2, 2, 2), *STEP, *STEP),
    "QLinearGlobalAveragePool": sample(*BYTES, *STEP),
    "QLinearLeakyRelu": sample(*BYTES, *STEP),
    "QLinearSoftmax": sample(*BYTES, *STEP, opset=13),
    "QMoE": sample(ROWS, fed(2, 2), u8(2, 4, 8), floats(2, 4), None, u8(2, 16, 2), floats(2, 16)),
    "QuickGelu": sample(ROWS),
    "SkipLayerNormalization": sample(TOKENS, TOKENS, *NORM),
    "SkipSimplifiedLayerNormalization": sample(TOKENS, TOKENS, floats(16)),
    "TransposeMatMul": sample(ROWS, floats(16, 2)),
    "Trilu": sample(ROWS),
    "UnfoldTensor": sample(ROWS, size=2),
}
SAMPLES = {
    prefix + name: entry
    for prefix, table in (("", STANDARD), ("ai.onnx.ml.", ML), ("com.microsoft.", MICROSOFT))
    for name, entry in table.items()
}
STACKED = """g (float[2] x) => (float[] y) {
  items = SequenceConstruct(x, x)
  y = ConcatFromSequence<axis = 0>(items)
}"""


@functools.cache
def conformance_models() -> dict[str, list[onnx.ModelProto]]:
    found = {"ConcatFromSequence": [parse(STACKED)]}
    for model in map(onnx.load, sorted(DATA.glob("node/*/model.onnx"))):
        if len(model.graph.node) == 1:
            [node] = model.graph.node
            found.setdefault(f"{node.domain}.{node.op_type}".lstrip("."), []).append(model)
    return found


def models_of(op: str) -> list[onnx.ModelProto]:
    """The last node of each is the operator. Those that set the fewest attributes are first."""
    if op in SAMPLES:
        operands, attributes = SAMPLES[op]
        return [single(op, *operands, **attributes)[0]]
    return sorted(conformance_models()[op], key=lambda model: len(model.graph.node[-1].attribute))


def variant(model: onnx.ModelProto, schema: Any, with_defaults: bool) -> onnx.ModelProto:
    result = onnx.ModelProto.FromString(model.SerializeToString())
    result.opset_import.append(onnx.helper.make_opsetid(schema.domain, schema.since_version))
    attributes = result.graph.node[-1].attribute
    given = {attribute.name for attribute in attributes}
    if with_defaults:
        attributes.extend(value for value in defaults_of(schema) if value.name not in given)
    return result


def complaint(model: onnx.ModelProto) -> str | None:
    try:
        with converted(model):
            return None
    except driver.PithError as error:
        return error.message


@pytest.mark.parametrize("op", [op for op in imported() if op in schemas()])
def test_every_default_is_accepted(op: str) -> None:
    accepted = 0
    for schema in schemas()[op]:
        # A case may not suit an older version, with defaults or without.
        for model in models_of(op)[:4]:
            message = complaint(variant(model, schema, with_defaults=True))
            if message is None:
                accepted += 1
                break
            assert complaint(variant(model, schema, with_defaults=False)), message
    assert accepted > 0


@pytest.mark.parametrize("op", ["MatMulNBits", "CausalConvWithState", "LinearAttention"])
def test_as_onnx_runtime_saves_it(op: str, tmp_path: Path) -> None:
    operands, attributes = MICROSOFT[op]
    model, inputs = single(f"com.microsoft.{op}", *operands, **attributes)
    # It writes the defaults only into a graph that it has changed.
    [node] = model.graph.node
    model.graph.node.insert(0, onnx.helper.make_node("Identity", [node.input[0]], ["same"]))
    model.graph.node[1].input[0] = "same"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    onnxruntime.InferenceSession(save(model, tmp_path / "model.onnx"), options)
    saved = onnx.load(tmp_path / "saved.onnx")
    assert len(saved.graph.node[-1].attribute) > len(node.attribute)
    check(saved, inputs)
