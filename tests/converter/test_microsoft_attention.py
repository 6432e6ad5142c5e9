"""The attention operators and rotary embeddings of com.microsoft, against ONNX Runtime."""

from __future__ import annotations

import numpy as np
import onnx
import pytest

from support import check, floats, i64
from support.microsoft import agrees, agrees_at_any_length, fed, fed_i32, rotary_tables
from support.single import Fed, single

MASKS = {
    "none": None,
    "ends": fed_i32([5, 3]),
    "ends and starts": fed_i32([5, 4, 1, 2]),
    "ends and offsets": fed_i32([4, 3, 0, 5, 10, 0, 5, 10]),
    "keys": fed_i32([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0]]),
    "pairs": fed_i32(np.arange(50).reshape(2, 5, 5) % 3 > 0),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask: str) -> None:
    operands = fed(2, 5, 6), floats(6, 28) / 2, floats(28), MASKS[mask], None, fed(1, 2, 5, 5)
    agrees_at_any_length("Attention", *operands[:-1], num_heads=2, qkv_hidden_sizes=[8, 8, 12])
    agrees("Attention", *operands, num_heads=2, qkv_hidden_sizes=[8, 8, 12])


def test_attention_with_a_past() -> None:
    operands = fed(2, 2, 8), floats(8, 24) / 2, floats(24), MASKS["keys"], fed(2, 2, 2, 3, 4)
    agrees("Attention", *operands, results=2, num_heads=2, unidirectional=1, scale=0.3)


@pytest.mark.parametrize("mask", ["none", "ends", "ends and offsets", "keys"])
def test_multi_head_attention(mask: str) -> None:
    operands = fed(2, 3, 8), fed(2, 5, 8), fed(2, 5, 12), floats(28), MASKS[mask], fed(2, 1, 3, 5)
    agrees("MultiHeadAttention", *operands, num_heads=2)


def test_multi_head_attention_with_caches() -> None:
    new = [fed(2, 2, 8, seed=seed) for seed in range(3)]
    past = fed(2, 2, 3, 4), fed(2, 2, 3, 4, seed=1)
    op = "MultiHeadAttention"
    agrees(op, *new, floats(24), None, None, *past, results=3, num_heads=2, unidirectional=1)
    agrees(op, new[0], *past, floats(24), num_heads=2)


@pytest.mark.parametrize(
    ("queries", "keys", "past"), [(1, 5, 0), (3, 5, 0), (5, 3, 0), (3, 5, 2), (4, 2, 2), (9, 9, 3)]
)
def test_the_last_causal_query_sees_every_key(queries: int, keys: int, past: int) -> None:
    new = fed(2, queries, 16), fed(2, keys, 16, seed=1), fed(2, keys, 16, seed=2)
    cache = [None, None, None, fed(2, 2, past, 8), fed(2, 2, past, 8, seed=1)] if past else []
    results = 3 if past else 1
    op = "MultiHeadAttention"
    agrees_at_any_length(op, *new, *cache, results=results, num_heads=2, unidirectional=1)


@pytest.mark.parametrize("hidden", [-np.inf, float(np.finfo(np.float32).min)])
def test_causal_rows_of_padding(hidden: float) -> None:
    x, causal = fed(1, 4, 8), {"num_heads": 2, "unidirectional": 1}
    mask = fed_i32([[0, 0, 1, 1]])
    bias = Fed(np.where(mask.values, 0, hidden).astype(np.float32) * np.ones((1, 1, 4, 1), "f"))
    agrees("MultiHeadAttention", x, x, x, None, None, bias, **causal)
    agrees("MultiHeadAttention", x, x, x, None, mask, **causal, mask_filter_value=hidden)
    agrees("Attention", x, floats(8, 24), floats(24), mask, **causal, mask_filter_value=hidden)


@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention_shows_its_scores(causal: int) -> None:
    operands = fed(2, 5, 8), fed(2, 5, 8, seed=1), fed(2, 5, 8, seed=2), None, MASKS["keys"]
    model, inputs = single(
        "com.microsoft.MultiHeadAttention", *operands, results=4, num_heads=2, unidirectional=causal
    )
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check(model, inputs, atol=2e-5)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved: int) -> None:
    each, first = Fed(i64([[0, 5, 2], [7, 8, 9]])), Fed(i64([4]))
    op = "RotaryEmbedding"
    agrees(op, fed(2, 3, 16), each, *rotary_tables(4), interleaved=interleaved)
    agrees(op, fed(2, 2, 3, 8), first, *rotary_tables(4), interleaved=interleaved)
    partly = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": interleaved}
    agrees(op, fed(2, 3, 16), each, *rotary_tables(2), **partly)


def test_rotary_embedding_ignores_what_onnx_runtime_ignores() -> None:
    operands = fed(2, 3, 16), Fed(i64([[0, 5, 2], [7, 8, 9]])), *rotary_tables(4)
    agrees("RotaryEmbedding", *operands, scale=2.0, is_packed_batching=1)


def test_rotary_table_wider_than_the_rotated_part() -> None:
    operands = fed(2, 3, 16), Fed(i64([[0, 5, 2], [7, 8, 11]])), *rotary_tables(4)
    agrees("RotaryEmbedding", *operands, num_heads=2, rotary_embedding_dim=4)


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize("sections", [[3, 3, 2], [8, 0, 0], [1, 2, 5]])
def test_multimodal_rotary_embedding(layout: int, sections: list[int]) -> None:
    op, positions = "MRotaryEmbedding", Fed(np.random.default_rng(0).integers(0, 12, (3, 2, 5)))
    parts = {"mrope_section": sections, "mrope_layout": layout}
    agrees(op, fed(2, 5, 32), positions, *rotary_tables(8), **parts, num_heads=2, scale=1.5)
    agrees(op, fed(2, 3, 5, 16), positions, *rotary_tables(8), **parts, interleaved=1)
    partly = {"num_heads": 2, "rotary_embedding_dim": 16}
    agrees(op, fed(2, 5, 48), positions, *rotary_tables(8), **parts, **partly)
