"""MatMulNBits and GatherBlockQuantized beyond constant integers, against ONNX Runtime."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest

from development.data_sets import Array
from support import check, converted, floats, i64, operators, refusal
from support.microsoft import agrees, fed, opened
from support.single import Fed, single

SIZES: dict[str, Any] = {"N": 6, "K": 40, "block_size": 16}


def random_bytes(*shape: int) -> Array:
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, dtype=np.uint8)


@pytest.mark.parametrize("shape", [(0, 3, 8), (6, 0, 8), (0, 0, 0)])
def test_empty_weights_give_the_bias(shape: tuple[int, ...]) -> None:
    x = Fed(floats(2, 3, 40) * np.float32(np.inf))
    agrees("MatMulNBits", x, random_bytes(*shape), floats(0, 3), **SIZES)
    agrees("MatMulNBits", x, random_bytes(*shape), floats(6, 3), None, None, floats(6), **SIZES)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_that_are_inputs(bits: int) -> None:
    operands = fed(2, 40), Fed(random_bytes(6, 3, 2 * bits)), Fed(floats(6, 3) / 2**bits)
    agrees("MatMulNBits", *operands, **SIZES, bits=bits)
    agrees("MatMulNBits", *operands, Fed(random_bytes(6, -(-3 * bits // 8))), **SIZES, bits=bits)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 128), (8, 32)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_accuracy_level_4_rounds_the_inputs_as_onnx_runtime_does(
    rows: int, bits: int, block: int, has_zero_points: bool
) -> None:
    blocks = 256 // block
    zeros = random_bytes(40, blocks * bits // 8) if has_zero_points else None
    weights = random_bytes(40, blocks, block * bits // 8), floats(40, blocks) / 2**bits, zeros
    sizes = {"N": 40, "K": 256, "block_size": block, "bits": bits, "accuracy_level": 4}
    model, inputs = single("com.microsoft.MatMulNBits", fed(rows, 256), *weights, **sizes)
    assert operators(model) == {"blockwise_dense": 1}
    check(model, inputs, atol=1e-4)


@pytest.mark.parametrize(
    ("level", "flags"), [(0, []), (3, []), (4, ["--math=exact"]), (4, ["--disable=all"])]
)
def test_inputs_stay_floats_unless_all_allow_bytes(level: int, flags: list[str]) -> None:
    operands = fed(2, 40), random_bytes(6, 3, 8), floats(6, 3) / 16
    model, _ = single("com.microsoft.MatMulNBits", *operands, **SIZES, accuracy_level=level)
    assert operators(model, flags) == {"dense": 1}


@pytest.mark.parametrize("levels", [(0, 4), (4, 0)])
def test_products_of_the_same_weights_keep_their_own_levels(levels: tuple[int, int]) -> None:
    weights = random_bytes(512, 8, 16), floats(512, 8) / 16
    sizes = {"N": 512, "K": 256, "block_size": 32, "accuracy_level": levels[0]}
    model, inputs = single("com.microsoft.MatMulNBits", fed(2, 256), *weights, **sizes)
    (first,) = model.graph.node
    sizes["accuracy_level"] = levels[1]
    second = onnx.helper.make_node(first.op_type, first.input, ["z"], domain=first.domain, **sizes)
    model.graph.node.append(second)
    model.graph.output.add(name="z")
    assert operators(model) == {"dense": 1, "blockwise_dense": 1}
    check(model, inputs, atol=1e-4)
    with converted(model) as path:
        assert path.stat().st_size < 512 * 256


def test_weights_that_are_inputs_with_real_zero_points_and_scattered_blocks() -> None:
    operands = fed(2, 48), Fed(random_bytes(6, 3, 8)), Fed(floats(6, 3) / 16)
    sizes = SIZES | {"K": 48}
    agrees("MatMulNBits", *operands, fed(6, 3, seed=1), **sizes)
    agrees("MatMulNBits", *operands, None, Fed(np.arange(48, dtype=np.int32) % 3), **sizes)


def test_an_adapter_is_empty_by_default() -> None:
    operands = fed(2, 40), Fed(random_bytes(6, 3, 8)), Fed(floats(6, 3) / 16)
    model, inputs = single("com.microsoft.MatMulNBits", *operands, **SIZES)
    model = opened(model, {2: (0,), 3: (0,)})
    x, *adapter = inputs
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(inputs[name][:0], name) for name in adapter
    )
    check(model, inputs)
    check(model, {x: inputs[x]})


def test_weights_for_a_gpu_are_refused() -> None:
    operands = fed(2, 40), random_bytes(6, 3, 8), floats(6, 3)
    model, _ = single("com.microsoft.MatMulNBits", *operands, **SIZES, weight_prepacked=1)
    assert "GPU" in refusal(model)


INDICES = i64([[0, 39, -1], [-40, 40, -41], [17, 2**30, 5]])


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_an_index_out_of_range_gives_zeros(kind: type) -> None:
    op, indices = "GatherBlockQuantized", Fed(INDICES.astype(kind))
    agrees(op, random_bytes(40, 16), indices, floats(40, 2), block_size=16)
    for nibbles in ml_dtypes.int4, ml_dtypes.uint4:
        table = (random_bytes(3, 40, 32) % 8).astype(nibbles)
        axes = {"gather_axis": 1, "quantize_axis": 2}
        agrees(op, table, indices, floats(3, 40, 2), block_size=16, **axes)


@pytest.mark.parametrize(
    "kind", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn]
)
@pytest.mark.parametrize(
    ("scales", "block", "gathered", "quantized"),
    [
        ((40, 3), 16, 0, 1),
        ((40, 1), 0, 0, 1),
        ((1, 1), 0, 0, 1),
        ((1, 3), 16, 0, 1),
        ((3, 40), 16, 0, 0),
        ((3, 40), 16, 1, 0),
    ],
)
def test_a_table_of_small_floats(
    kind: type, scales: tuple[int, ...], block: int, gathered: int, quantized: int
) -> None:
    operands = floats(40, 40).astype(kind), Fed(INDICES), floats(*scales)
    axes = {"gather_axis": gathered, "quantize_axis": quantized}
    agrees("GatherBlockQuantized", *operands, block_size=block, **axes)


def test_a_table_of_small_floats_stays_small() -> None:
    operands = floats(400, 128).astype(ml_dtypes.float8_e4m3fn), Fed(INDICES), floats(400, 1)
    with converted(single("com.microsoft.GatherBlockQuantized", *operands)[0]) as path:
        assert path.stat().st_size < 400 * 128 * 1.2
