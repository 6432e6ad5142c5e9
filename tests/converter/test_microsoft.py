"""The float operators of com.microsoft, against ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest

from support import check, floats, i64, refusal
from support.microsoft import agrees, fed, fed_i32
from support.single import Fed, single


def test_gelus() -> None:
    agrees("Gelu", fed(2, 8))
    agrees("BiasGelu", fed(2, 8), floats(8))
    agrees("FastGelu", fed(2, 8))
    agrees("FastGelu", fed(2, 8), floats(8))
    agrees("QuickGelu", fed(2, 8))
    agrees("QuickGelu", fed(2, 8), alpha=1.0)


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@pytest.mark.parametrize("skip", [(2, 3, 8), (3, 8)])
def test_skip_normalization(op: str, skip: tuple[int, ...]) -> None:
    parameters = [floats(8, seed=seed) for seed in range(2 if "Simplified" in op else 3)]
    agrees(op, fed(2, 3, 8), fed(*skip, seed=1), *parameters, results=4, epsilon=1e-3)


def test_gated_add() -> None:
    x, y = fed(2, 3, 8), fed(2, 3, 8, seed=1)
    agrees("GatedAdd", x, y, fed(2, 3, 1))
    # ONNX Runtime projects the gate only for CUDA.
    model, inputs = single("com.microsoft.GatedAdd", x, y, fed(2, 3, 4), floats(4, 1))
    gate = 1 / (1 + np.exp(-floats(2, 3, 4) @ floats(4, 1)))
    check(model, inputs, {"GatedAdd0_0": x.values + y.values * gate})


def test_simplified_layer_normalization() -> None:
    check(*single("SimplifiedLayerNormalization", fed(2, 3, 8), floats(8), epsilon=1e-3))


def test_embed_layer_normalization() -> None:
    ids, segments = fed_i32([[1, 9, 4], [0, 2, 2]]), fed_i32([[0, 0, 1], [0, 1, 1]])
    tables, norm = (floats(10, 8), floats(5, 8)), (floats(8), floats(8, seed=1))
    mask, positions = fed_i32([[1, 1, 1], [1, 0, 0]]), fed_i32([[4, 2, 0]])
    op = "EmbedLayerNormalization"
    agrees(op, ids, segments, *tables, floats(2, 8), *norm, mask, positions, results=3)
    agrees(op, ids, None, *tables, None, *norm, results=2)


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "Sigmoid"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.1, 0.4]},
    ],
)
def test_fused_conv(activation: dict[str, Any]) -> None:
    operands = fed(1, 4, 5, 5), floats(6, 2, 3, 3), floats(6), fed(1, 6, 5, 5)
    agrees("FusedConv", *operands, group=2, pads=[1] * 4, **activation)


def test_fused_gemm() -> None:
    operands = fed(3, 5), floats(4, 5), floats(4)
    agrees("FusedGemm", *operands, transB=1, alpha=0.5, activation="Relu")
    agrees("FusedGemm", *operands, transB=1, activation="LeakyRelu", activation_alpha=0.2)
    selu = {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 2.0}
    agrees("FusedGemm", *operands, transB=1, **selu)


def test_fused_matmul() -> None:
    agrees("FusedMatMul", fed(2, 3, 5), floats(4, 5), transB=1, alpha=0.25)
    agrees("FusedMatMul", fed(2, 5, 3), fed(2, 5, 4), transA=1)
    agrees("FusedMatMul", fed(3, 2, 6, 5), fed(4, 2, 6, 5), transBatchA=1, transBatchB=1, transB=1)


def test_operators_that_onnx_adopted() -> None:
    agrees("Trilu", fed(3, 4), i64(1), upper=0)
    agrees("GatherND", fed(3, 4), i64([[1, 2], [0, 3]]))
    agrees("GridSample", fed(1, 2, 4, 4), fed(1, 3, 3, 2), mode="bilinear")
    agrees("Pad", fed(3, 4), i64([[0, 1, 2, 0]]), floats(1))
    agrees("Range", Fed(i64(2)), i64(7))
    agrees("Unique", Fed(floats(20).round()), results=3)
    model, inputs = single("com.microsoft.ExpandDims", fed(3, 4), np.array(-1, np.int32))
    check(model, inputs, {"ExpandDims0_0": floats(3, 4)[..., None]})


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_cdist(metric: str) -> None:
    agrees("CDist", fed(3, 5), floats(4, 5), metric=metric)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unfold_tensor(axis: int) -> None:
    agrees("UnfoldTensor", fed(3, 8, 7), dim=axis, size=3, step=2)


def test_refusals_name_the_feature() -> None:
    operands = fed(2, 5, 8), floats(8, 24), floats(24)
    model, _ = single("com.microsoft.Attention", *operands, num_heads=2, do_rotary=1)
    assert "do_rotary" in refusal(model)
    model, _ = single("com.microsoft.FusedGemm", fed(3, 5), floats(5, 4), activation="Relu", odd=1)
    assert "`odd`" in refusal(model)


def test_the_domain_need_not_be_imported() -> None:
    model, inputs = single("com.microsoft.BiasGelu", fed(2, 8), floats(8))
    del model.opset_import[1]
    check(model, inputs)
    model.graph.node[0].op_type = "Unheard"
    assert "--allow-custom" in refusal(model)
