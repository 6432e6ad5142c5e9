"""Models that come quantized: their answers, and that they keep their integers."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt
import onnx
import pytest

from development.data_sets import Array
from support import check, converted, f32, floats, i64, operators, outputs, reference_outputs
from support.single import Fed, Graph, Operand, single


def integers(kind: npt.DTypeLike, *shape: int, seed: int = 0) -> Array:
    limits = ml_dtypes.iinfo(kind)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(kind)


def weights(kind: npt.DTypeLike, *shape: int) -> Array:
    """Of 7 bits where signed: without VNNI, ONNX Runtime saturates sums of wider ones."""
    values = integers(kind, *shape, seed=1)
    return values // 2 if kind == np.int8 else values


def scales(*shape: int, seed: int = 0) -> Array:
    return f32(0.01 + np.abs(floats(*shape, seed=seed)) / 100)


def u8(value: int) -> Array:
    return np.array(value, np.uint8)


def file_size(model: onnx.ModelProto) -> int:
    with converted(model) as path:
        return path.stat().st_size


def agrees(op: str, *operands: Operand, **attributes: Any) -> None:
    check(*single(op, *operands, **attributes), atol=2e-3)


def agrees_within_a_step(op: str, *operands: Operand, **attributes: Any) -> None:
    """A result that falls on a tie may round either way."""
    model, inputs = single(op, *operands, **attributes)
    (ours,), (theirs,) = outputs(model, inputs).values(), reference_outputs(model, inputs).values()
    assert isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert len(np.unique(theirs)) > 4
    difference = np.abs(ours.astype(int) - theirs)
    assert difference.max() <= 1 and difference.mean() < 0.05


@pytest.mark.parametrize(("channels", "dequantizes"), [(1024, False), (1025, True)])
def test_only_a_large_operand_is_dequantized_in_each_run(channels: int, dequantizes: bool) -> None:
    graph = Graph()
    term = graph.add("DequantizeLinear", integers(np.int8, 1, channels, 1, 1), f32(0.01))
    model = graph.model(graph.add("Add", Fed(floats(1, channels, 2, 2)), term))
    check(model, graph.inputs)
    assert ("dequantize" in operators(model)) == dequantizes


@pytest.mark.parametrize("kind", [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((130,), {"axis": 1}),
        ((200,), {"axis": 0}),
        ((7, 130), {"axis": 0, "block_size": 32}),
        ((40, 130), {"axis": 0, "block_size": 5}),
        ((200, 9), {"axis": 1, "block_size": 16}),
    ],
)
def test_dequantized_weights_keep_their_integers(
    kind: npt.DTypeLike, shape: tuple[int, ...], attributes: dict[str, int]
) -> None:
    graph = Graph()
    operands = integers(kind, 200, 130), scales(*shape), integers(kind, *shape, seed=1)
    matrix = graph.add("DequantizeLinear", *operands, **attributes)
    model = graph.model(graph.add("MatMul", Fed(floats(3, 200)), matrix))
    check(model, graph.inputs, atol=2e-4)
    assert file_size(model) < 200 * 130 * 2.2


def test_a_quantized_constant_that_is_no_weight_stays_small() -> None:
    graph = Graph()
    table = graph.add("DequantizeLinear", integers(np.int8, 100, 200), scales(100), axis=0)
    model = graph.model(graph.add("Add", Fed(floats(200, 100)), graph.add("Transpose", table)))
    check(model, graph.inputs)
    assert file_size(model) < 25_000


@pytest.mark.parametrize("x_kind", [np.uint8, np.int8])
@pytest.mark.parametrize("weight_kind", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("rows", "columns", "channels"), [(1, 64, 64), (13, 75, 83), (250, 33, 40)]
)
def test_quantized_layer(
    x_kind: npt.DTypeLike, weight_kind: npt.DTypeLike, rows: int, columns: int, channels: int
) -> None:
    graph = Graph()
    x = graph.add(
        "DequantizeLinear", Fed(integers(x_kind, rows, columns)), scales(), integers(x_kind)
    )
    matrix = graph.add(
        "DequantizeLinear",
        integers(weight_kind, channels, columns),
        scales(channels),
        integers(weight_kind, channels),
        axis=0,
    )
    model = graph.model(graph.add("Relu", graph.add("Gemm", x, matrix, floats(channels), transB=1)))
    check(model, graph.inputs, atol=2e-4)
    assert "quantized_dense" in operators(model)


@pytest.mark.parametrize(
    ("channels", "window", "attributes"),
    [
        (3, (7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
        (18, (3, 3), {"pads": [2, 0, 1, 2], "dilations": [2, 2]}),
        (64, (1, 1), {}),
        (21, (5,), {"auto_pad": "SAME_LOWER", "strides": [2]}),
    ],
)
def test_quantized_convolution(
    channels: int, window: tuple[int, ...], attributes: dict[str, Any]
) -> None:
    graph = Graph()
    image = Fed(floats(2, channels, *[11] * len(window)))
    x = graph.add(
        "DequantizeLinear", graph.add("QuantizeLinear", image, f32(0.02), u8(99)), f32(0.02), u8(99)
    )
    kernel = graph.add(
        "DequantizeLinear", integers(np.int8, 20, channels, *window), scales(20), axis=0
    )
    model = graph.model(graph.add("Conv", x, kernel, floats(20), **attributes))
    check(model, graph.inputs, atol=2e-4)
    assert "quantized_conv" in operators(model)


@pytest.mark.parametrize(
    ("op", "x", "shape", "scale", "fused"),
    [
        ("MatMulInteger", (2, 5, 48), (48, 40), (40,), "quantized_dense"),
        ("MatMulInteger", (5, 48), (48, 40), (), "quantized_dense"),
        ("ConvInteger", (1, 8, 6, 6), (20, 8, 3, 3), (), "quantized_conv"),
    ],
)
def test_dynamic_quantization_becomes_one_product(
    op: str, x: tuple[int, ...], shape: tuple[int, ...], scale: tuple[int, ...], fused: str
) -> None:
    graph = Graph()
    bytes_, step, zero = graph.add_all("DynamicQuantizeLinear", 3, Fed(floats(*x)))
    sums = graph.add(op, bytes_, weights(np.uint8, *shape), zero, integers(np.uint8, *scale))
    factor = graph.add("Mul", step, scales(*scale))
    model = graph.model(graph.add("Mul", graph.add("Cast", sums, to=1), factor))
    check(model, graph.inputs, atol=2e-4)
    counts = operators(model)
    assert fused in counts and not {"cast", "dequantize"} & set(counts)


def test_integer_sums_are_exact_beyond_float32() -> None:
    x, matrix = 255 - integers(np.uint8, 2, 3001) // 64, 255 - integers(np.uint8, 3001, 3) // 64
    model, inputs = single("MatMulInteger", Fed(x), matrix)
    expected = {model.graph.output[0].name: x.astype(np.int32) @ matrix}
    check(model, inputs, expected, rtol=0, atol=0)


@pytest.mark.parametrize("kind", [np.uint8, np.int8])
@pytest.mark.parametrize(("depth", "pieces"), [(200, 1), (701, 3)])
def test_integer_products_with_constant_weights_use_the_int8_gemm(
    kind: npt.DTypeLike, depth: int, pieces: int
) -> None:
    """The operands are as far from their zero points as they can be."""
    least, most = np.iinfo(kind).min, np.iinfo(kind).max
    x = (most - integers(np.uint8, 2, 5, depth).astype(int) // 64).astype(kind)
    matrix = (most - integers(np.uint8, depth, 70).astype(int) // 64).astype(kind)
    zero, zeros = np.array(least, kind), (least + np.arange(70) % 3).astype(kind)
    model, inputs = single("MatMulInteger", Fed(x), matrix, zero, zeros)
    sums = (x.astype(np.int32) - zero) @ (matrix.astype(np.int32) - zeros)
    check(model, inputs, {model.graph.output[0].name: sums}, rtol=0, atol=0)
    counts = operators(model)
    assert counts["quantized_dense"] == pieces and "dequantize" not in counts


@pytest.mark.parametrize("depth", [258, 259])
def test_integer_products_of_two_inputs_are_exact(depth: int) -> None:
    """The longer sum is the first that a float32 cannot hold."""
    a, b = np.full((2, 9, depth), 255, np.uint8), np.full((2, depth, 17), 255, np.uint8)
    a[0], b[0] = integers(np.uint8, 9, depth), integers(np.uint8, depth, 17)
    model, inputs = single("MatMulInteger", Fed(a), Fed(b))
    check(model, inputs, {model.graph.output[0].name: a.astype(np.int32) @ b}, rtol=0, atol=0)
    assert ("cast" in operators(model)) == (depth == 258)


@pytest.mark.parametrize(("channels", "groups"), [(24, 1), (131, 1), (600, 600)])
def test_integer_convolutions_are_exact(channels: int, groups: int) -> None:
    x = Fed(integers(np.uint8, 1, channels, 6, 7))
    filters = integers(np.uint8, max(groups, 40), channels // groups, 3, 3)
    model, inputs = single("ConvInteger", x, filters, Fed(u8(3)), u8(9), pads=[1] * 4, group=groups)
    check(model, inputs, rtol=0, atol=0)
    assert ("quantized_conv" in operators(model)) == (groups == 1)


def test_dynamic_quantization_of_zeros() -> None:
    check(*single("DynamicQuantizeLinear", Fed(np.zeros(5, np.float32)), results=3))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("rows", [1, 9])
def test_matmul_nbits(bits: int, zero_points: bool, rows: int) -> None:
    zeros = integers(np.uint8, 150, -(-5 * bits // 8)) if zero_points else None
    operands = integers(np.uint8, 150, 5, 4 * bits), scales(150, 5), zeros, None, floats(150)
    sizes = {"N": 150, "K": 140, "block_size": 32, "bits": bits}
    model, inputs = single("com.microsoft.MatMulNBits", Fed(floats(rows, 140)), *operands, **sizes)
    check(model, inputs, atol=2e-4)
    assert file_size(model) < 150 * 140 * (0.9 if bits < 8 else 1.5)


def test_a_common_zero_point_takes_no_byte_for_each_block() -> None:
    operands = integers(np.uint8, 512, 32, 8), scales(512, 32)
    sizes = {"N": 512, "K": 512, "block_size": 16}
    model, inputs = single("com.microsoft.MatMulNBits", Fed(floats(1, 512)), *operands, **sizes)
    check(model, inputs, atol=5e-4)
    assert file_size(model) < sum(each.nbytes for each in operands) + 2000


def test_matmul_nbits_variants() -> None:
    op, sizes = "com.microsoft.MatMulNBits", {"N": 20, "K": 64, "block_size": 16}
    operands = Fed(floats(3, 64)), integers(np.uint8, 20, 4, 8), scales(20, 4)
    agrees(op, *operands, floats(20, 4) + 8, **sizes)
    groups = np.random.default_rng(0).permutation(64).astype(np.int32) // 16
    agrees(op, *operands, None, groups, **sizes)


@pytest.mark.parametrize("kind", [0, 1])
def test_matmul_bnb4(kind: int) -> None:
    operands = Fed(floats(3, 40)), integers(np.uint8, 400), scales(25) * 100
    agrees("com.microsoft.MatMulBnb4", *operands, N=20, K=40, block_size=32, quant_type=kind)


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(
    ("kind", "bits"), [(ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)]
)
def test_gather_block_quantized(kind: npt.DTypeLike, bits: int, zero_points: bool) -> None:
    per_element = 8 // bits if kind == np.uint8 else 1
    zeros = integers(kind, 300, 4 // per_element, seed=1) if zero_points else None
    operands = (
        integers(kind, 300, 64 // per_element),
        Fed(i64([[0, 299], [17, -2]])),
        scales(300, 4),
    )
    model, inputs = single(
        "com.microsoft.GatherBlockQuantized", *operands, zeros, block_size=16, bits=bits
    )
    check(model, inputs)
    assert file_size(model) < 300 * 64 * (bits / 8 + 0.5)


def activation(*shape: int, seed: int = 0) -> list[Operand]:
    return [Fed(integers(np.uint8, *shape, seed=seed)), scales(seed=seed), u8(120 + seed)]


RESULT = [f32(0.0173), u8(101)]


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Sigmoid", {}),
        ("LeakyRelu", {"alpha": 0.3}),
        ("GlobalAveragePool", {}),
        ("GlobalAveragePool", {"channels_last": 1}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
        ("AveragePool", {"kernel_shape": [2, 2], "strides": [2, 2], "channels_last": 1}),
    ],
)
def test_qlinear_unary(op: str, attributes: dict[str, Any]) -> None:
    agrees_within_a_step(
        f"com.microsoft.QLinear{op}", *activation(2, 6, 5, 7), *RESULT, **attributes
    )


@pytest.mark.parametrize("opset", [11, 13])
def test_qlinear_softmax(opset: int) -> None:
    operands = *activation(4, 5, 3), f32(1 / 256), u8(0)
    agrees_within_a_step("com.microsoft.QLinearSoftmax", *operands, axis=1, opset=opset)


def test_qlinear_of_several_operands() -> None:
    a, b = activation(6, 20), activation(6, 20, seed=1)
    agrees_within_a_step("com.microsoft.QLinearAdd", *a, *activation(20, seed=1), *RESULT)
    agrees_within_a_step("com.microsoft.QLinearMul", *a, *b, *RESULT)
    agrees_within_a_step("com.microsoft.QLinearWhere", Fed(floats(6, 20) > 0), *a, *b, *RESULT)
    agrees_within_a_step("com.microsoft.QLinearConcat", *RESULT, *a, *b, axis=-1)


def test_qlinear_products() -> None:
    result, bias = (f32(0.3), u8(128)), integers(np.int16, 24).astype(np.int32)
    kernel = weights(np.int8, 24, 8, 3, 3), scales(24), np.zeros(24, np.int8)
    agrees_within_a_step("QLinearConv", *activation(1, 16, 6, 6), *kernel, *result, bias, group=2)
    operands = *activation(1, 6, 6, 8), *kernel, *result, bias
    agrees_within_a_step("com.microsoft.QLinearConv", *operands, channels_last=1, pads=[1] * 4)
    matrix = weights(np.int8, 50, 24), scales(24), np.zeros(24, np.int8)
    agrees_within_a_step("QLinearMatMul", *activation(2, 5, 50), *matrix, *result)
    agrees_within_a_step("com.microsoft.QGemm", *activation(5, 50), *matrix, bias, *result)
    agrees("com.microsoft.QGemm", *activation(50, 5), *matrix, bias, transA=1, alpha=0.5)


def test_nhwc_max_pool() -> None:
    agrees("com.microsoft.NhwcMaxPool", Fed(integers(np.int8, 1, 5, 5, 3)), kernel_shape=[2, 2])


def test_products_with_float_results() -> None:
    matrix, steps, zeros = weights(np.uint8, 50, 24), scales(24), integers(np.uint8, 24)
    x, step, zero = activation(2, 5, 50)
    agrees(
        "com.microsoft.DynamicQuantizeMatMul", Fed(floats(5, 50)), matrix, steps, zeros, floats(24)
    )
    agrees("com.microsoft.MatMulIntegerToFloat", x, matrix, step, steps, zero, zeros, floats(24))
    agrees("com.microsoft.MatMulInteger16", Fed(integers(np.int16, 3, 2)), integers(np.int16, 2, 4))


def test_qattention() -> None:
    x, step, zero = activation(2, 5, 24)
    mask = Fed(np.array([5, 3], np.int32))
    operands = x, weights(np.int8, 24, 72), floats(72), step, scales(72) / 4, mask, zero
    agrees("com.microsoft.QAttention", *operands, np.zeros(72, np.int8), num_heads=2)


def test_qembed_layer_normalization() -> None:
    ids = [Fed(np.array(values, np.int32)) for values in ([[1, 9, 4]], [[0, 0, 1]], [[1, 1, 0]])]
    tables = [integers(np.uint8, *shape) for shape in [(10, 8), (5, 8), (2, 8), (8,), (8,)]]
    parameters = [scales(seed=seed) for seed in range(5)] + [u8(100 + index) for index in range(5)]
    op = "com.microsoft.QEmbedLayerNormalization"
    agrees(op, *ids[:2], *tables, ids[2], *parameters, results=2)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantize_lstm(per_channel: bool) -> None:
    """ONNX Runtime also rounds each step's inputs to 8 bits, which moves results by up to 0.02."""
    shape = (2, 64) if per_channel else (2,)
    parameters = [scales(*shape) / 4, np.zeros(shape, np.int8)] * 2
    operands = Fed(floats(4, 1, 20)), weights(np.int8, 2, 20, 64), weights(np.int8, 2, 16, 64)
    model, inputs = single(
        "com.microsoft.DynamicQuantizeLSTM",
        *operands,
        floats(2, 128),
        *[None] * 4,
        *parameters,
        results=3,
        hidden_size=16,
        direction="bidirectional",
    )
    check(model, inputs, atol=0.02)
