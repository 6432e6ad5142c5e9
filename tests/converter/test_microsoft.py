"""The float operators of com.microsoft, against ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt
import pytest

from development.data_sets import Array
from support import check, floats, i64, refusal
from support.single import Fed, Graph, Operand, single


def agrees(op: str, *operands: Operand, **attributes: Any) -> None:
    check(*single(f"com.microsoft.{op}", *operands, **attributes), atol=2e-5)


def fed(*shape: int, seed: int = 0) -> Fed:
    return Fed(floats(*shape, seed=seed))


def fed_i32(values: npt.ArrayLike) -> Fed:
    return Fed(np.array(values, np.int32))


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
    graph = Graph()
    parameters = [floats(8, seed=seed) for seed in range(2 if "Simplified" in op else 3)]
    y, _, _, total = graph.add_all(
        f"com.microsoft.{op}", 4, fed(2, 3, 8), fed(*skip, seed=1), *parameters, epsilon=1e-3
    )
    graph.nodes[0].output[1:3] = ["", ""]
    check(graph.model(y, total), graph.inputs)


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


def test_layers_that_carry_a_state() -> None:
    operands = fed(2, 3, 5), floats(3, 1, 4), floats(3), fed(2, 3, 3)
    agrees("CausalConvWithState", *operands, results=2, ndim=1, activation="silu")
    q, k, v = (Fed(floats(1, 3, 8, seed=seed) / 2) for seed in range(3))
    gates = Fed(-abs(floats(1, 3, 2))), Fed(abs(floats(1, 3, 2, seed=1)))
    heads: dict[str, Any] = {"q_num_heads": 2, "kv_num_heads": 2}
    agrees("LinearAttention", q, k, v, fed(1, 2, 4, 4), *gates, results=2, **heads)


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_cdist(metric: str) -> None:
    agrees("CDist", fed(3, 5), floats(4, 5), metric=metric)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unfold_tensor(axis: int) -> None:
    agrees("UnfoldTensor", fed(3, 8, 7), dim=axis, size=3, step=2)


MASKS = {
    "none": None,
    "ends": fed_i32([5, 3]),
    "ends and starts": fed_i32([5, 4, 1, 2]),
    "keys": fed_i32([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0]]),
    "pairs": fed_i32(np.arange(50).reshape(2, 5, 5) % 3 > 0),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask: str) -> None:
    operands = fed(2, 5, 6), floats(6, 28) / 2, floats(28), MASKS[mask], None, fed(1, 2, 5, 5)
    agrees("Attention", *operands, num_heads=2, qkv_hidden_sizes=[8, 8, 12])


def test_attention_with_a_past() -> None:
    operands = fed(2, 2, 8), floats(8, 24) / 2, floats(24), MASKS["keys"], fed(2, 2, 2, 3, 4)
    agrees("Attention", *operands, results=2, num_heads=2, unidirectional=1, scale=0.3)


@pytest.mark.parametrize("mask", ["none", "ends", "keys"])
def test_multi_head_attention(mask: str) -> None:
    operands = fed(2, 3, 8), fed(2, 5, 8), fed(2, 5, 12), floats(28), MASKS[mask], fed(2, 1, 3, 5)
    agrees("MultiHeadAttention", *operands, num_heads=2)


def test_multi_head_attention_with_caches() -> None:
    new = [fed(2, 2, 8, seed=seed) for seed in range(3)]
    past = fed(2, 2, 3, 4), fed(2, 2, 3, 4, seed=1)
    op = "MultiHeadAttention"
    agrees(op, *new, floats(24), None, None, *past, results=3, num_heads=2, unidirectional=1)
    agrees(op, new[0], *past, floats(24), num_heads=2)


def tables(pairs: int) -> tuple[Array, Array]:
    angles = floats(12, pairs)
    return np.cos(angles), np.sin(angles)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved: int) -> None:
    each, first = Fed(i64([[0, 5, 2], [7, 8, 9]])), Fed(i64([4]))
    op = "RotaryEmbedding"
    agrees(op, fed(2, 3, 16), each, *tables(4), interleaved=interleaved)
    agrees(op, fed(2, 2, 3, 8), first, *tables(4), interleaved=interleaved)
    partly = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": interleaved}
    agrees(op, fed(2, 3, 16), each, *tables(2), **partly)


def grouped(batch: int, tokens: int, room: int, lengths: list[int]) -> list[Operand]:
    """Four heads of queries share two of keys. The cache is zero beyond what it holds."""
    held = np.arange(room)[:, None] < np.array(lengths).reshape(-1, 1, 1, 1) - tokens
    return [
        fed(batch, tokens, 64),
        *(fed(batch, tokens, 32, seed=seed) for seed in range(2)),
        *(Fed(floats(batch, 2, room, 16, seed=seed) * held) for seed in range(2)),
        fed_i32(np.array(lengths) - 1),
        fed_i32(max(lengths)),
    ]


GROUPED: dict[str, Any] = {"results": 3, "num_heads": 4, "kv_num_heads": 2}


@pytest.mark.parametrize(
    ("batch", "tokens", "room", "lengths"),
    [(2, 4, 0, [4, 4]), (1, 1, 5, [6]), (1, 3, 4, [7]), (2, 1, 9, [6, 3]), (1, 4, 9, [4])],
)
@pytest.mark.parametrize(
    "attributes",
    [{"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2}],
)
def test_group_query_attention(
    batch: int, tokens: int, room: int, lengths: list[int], attributes: dict[str, int]
) -> None:
    operands = grouped(batch, tokens, room, lengths)
    agrees("GroupQueryAttention", *operands, *tables(8), **GROUPED, **attributes)


def test_group_query_attention_variants() -> None:
    op, operands = "GroupQueryAttention", grouped(1, 3, 4, [7])
    agrees(op, fed(1, 3, 128), None, None, *operands[3:], **GROUPED, scale=0.1, softcap=2.0)
    agrees(op, *operands, **GROUPED, smooth_softmax=1)
    agrees(op, *operands, None, None, None, fed(1, 1, 3, 7), floats(4), **GROUPED)
    agrees(op, *operands, *tables(8), Fed(i64([[9, 2, 5]])), **GROUPED, do_rotary=1)


def test_refusals_name_the_feature() -> None:
    operands = fed(2, 5, 8), floats(8, 24), floats(24)
    model, _ = single("com.microsoft.Attention", *operands, num_heads=2, do_rotary=1)
    assert "do_rotary" in refusal(model)
    model, _ = single("com.microsoft.FusedGemm", fed(3, 5), floats(5, 4), activation="Relu", odd=1)
    assert "`odd`" in refusal(model)
