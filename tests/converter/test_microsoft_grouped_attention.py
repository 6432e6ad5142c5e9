"""GroupQueryAttention of com.microsoft, against ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Array, write_inputs
from support import check, converted, f32, floats, i64, outputs, reference_outputs, refusal
from support.microsoft import LENGTHS, opened, rotary_tables
from support.single import Fed, Graph

OPERANDS = [
    *("query", "key", "value", "past_key", "past_value", "seqlens_k", "total", "cos", "sin"),
    *("position_ids", "bias", "sink", "k_scale", "v_scale", "q_norm", "k_norm", "query_seqlens"),
]
CONSTANTS = {"cos", "sin", "sink", "k_scale", "v_scale", "q_norm", "k_norm"}
OUTPUTS = ["y", "present_key", "present_value", "qk"]
TABLES = dict(zip(("cos", "sin"), rotary_tables(8, rows=40), strict=True))
Operands = dict[str, Array]


def step(tokens: int, rows: int, lengths: list[int], new: int | None = None) -> Operands:
    """Four heads of queries share two of keys. `lengths` are the sequences' after the run."""
    batch, new, seed = len(lengths), tokens if new is None else new, 5 * max(lengths)
    return {
        "query": floats(batch, tokens, 64, seed=seed),
        "key": floats(batch, new, 32, seed=seed + 1),
        "value": floats(batch, new, 32, seed=seed + 2),
        "past_key": floats(batch, 2, rows, 16, seed=seed + 3),
        "past_value": floats(batch, 2, rows, 16, seed=seed + 4),
        "seqlens_k": np.array(lengths, np.int32) - 1,
        "total": np.array(max(lengths), np.int32),
    }


def fed_part(operands: Operands) -> Operands:
    return {name: x for name, x in operands.items() if name not in CONSTANTS}


def layer(operands: Operands, results: int = 3, **attributes: Any) -> onnx.ModelProto:
    graph = Graph()
    for name, x in operands.items():
        graph.name(x if name in CONSTANTS else Fed(x), name)
    names = [name if name in operands else None for name in OPERANDS]
    attributes |= {"num_heads": 4, "kv_num_heads": 2}
    graph.add_all("com.microsoft.GroupQueryAttention", results, *names, **attributes)
    graph.nodes[0].output[:] = OUTPUTS[:results]
    return graph.model(*OUTPUTS[:results])


def agrees(operands: Operands, **attributes: Any) -> None:
    """With fixed sizes, and with open ones."""
    model = layer(operands, **attributes)
    for form in model, opened(model, LENGTHS):
        check(form, fed_part(operands), atol=2e-5)


# Tokens, the past's rows, and the lengths: prompts and steps, with caches that grow or have room.
STEPS = [
    (4, 0, [4, 4]),
    (4, 0, [4, 2]),
    (4, 9, [1, 4]),
    (1, 5, [6]),
    (9, 4, [13]),
    (1, 9, [6, 3]),
    (2, 9, [5]),
]


@pytest.mark.parametrize(("tokens", "rows", "lengths"), STEPS)
@pytest.mark.parametrize(
    "attributes",
    [
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2},
        {"causal": 0},
    ],
    ids=["rotary", "window", "not causal"],
)
def test_steps(tokens: int, rows: int, lengths: list[int], attributes: dict[str, int]) -> None:
    agrees(step(tokens, rows, lengths) | TABLES, **attributes)


def test_variants() -> None:
    operands = step(3, 4, [7])
    packed = {name: x for name, x in operands.items() if name not in ("key", "value")}
    agrees(packed | {"query": floats(1, 3, 128)}, scale=0.1, softcap=2.0)
    agrees(operands, smooth_softmax=1)
    agrees(operands | {"bias": floats(1, 1, 3, 7), "sink": floats(4)}, softcap=2.0)
    agrees(operands, local_window_size=0)
    agrees({name: x for name, x in step(3, 0, [3, 2]).items() if "past" not in name})


@pytest.mark.parametrize(
    ("tokens", "rows", "lengths", "ids"),
    [
        (4, 0, [4], [[1, 1, 0, 1]]),
        (3, 0, [3, 2], [[5, 9, 2], [7, 1, 1]]),
        (1, 0, [1, 1], [[5], [7]]),
        (3, 4, [7], [[9, 2, 5]]),
        (1, 4, [5, 3], [[9], [2]]),
    ],
)
def test_only_a_first_prompt_counts_on_from_its_first_position(
    tokens: int, rows: int, lengths: list[int], ids: list[list[int]]
) -> None:
    agrees(step(tokens, rows, lengths) | TABLES | {"position_ids": i64(ids)}, do_rotary=1)


@pytest.mark.parametrize(
    ("tokens", "rows", "lengths"), [(2, 5, [5]), (1, 6, [5, 2]), (4, 4, [4, 2]), (3, 9, [7])]
)
def test_a_shared_cache_has_no_new_keys(tokens: int, rows: int, lengths: list[int]) -> None:
    agrees(step(tokens, rows, lengths, new=0) | TABLES, do_rotary=1, local_window_size=3)


def test_unused_rows_of_the_cache_are_not_read() -> None:
    operands = step(1, 6, [4, 2])
    for name in "past_key", "past_value":
        operands[name][0, :, 3:] = operands[name][1, :, 1:] = np.nan
    agrees(operands)


def test_a_length_beyond_the_cache_fails() -> None:
    for rows, length, total in (4, 5, 4), (2, 5, 5):
        operands = step(1, rows, [length]) | {"total": np.array(total, np.int32)}
        with pytest.raises(driver.PithError, match="range"):
            outputs(layer(operands), operands)


def test_two_layers_left_padded_with_infinities() -> None:
    graph = Graph()
    bias = np.zeros((1, 1, 4, 4), np.float32)
    bias[..., :2] = -np.inf
    lengths = graph.name(Fed(np.array([3], np.int32))), graph.name(Fed(np.array(4, np.int32)))
    shared = None, None, *lengths, None, None, None, graph.name(Fed(bias))
    x = graph.name(Fed(floats(1, 4, 32)))
    for _ in range(2):
        x, _, _ = graph.add_all(
            "com.microsoft.GroupQueryAttention", 3, x, x, x, *shared, num_heads=2, kv_num_heads=2
        )
    expected = reference_outputs(graph.model(x), graph.inputs)
    assert np.isfinite(expected[x]).all()
    check(graph.model(x), graph.inputs, expected)


def held_rows(length: int, rows: int, window: int) -> int:
    while length > rows:
        length -= rows - window + 1
    return length


def specified(results: Any, tokens: list[int], rows: list[int]) -> dict[str, Array]:
    """The results without the rows of padding and those that the caches do not use."""
    parts = {f"y{entry}": results["y"][entry, :count] for entry, count in enumerate(tokens)}
    for name in OUTPUTS[1:3]:
        parts[f"shape of {name}"] = i64(results[name].shape)
        parts |= {f"{name}{at}": results[name][at, :, :count] for at, count in enumerate(rows)}
    return parts


def follows(
    runs: list[list[int]], rows: int, window: int = 0, padded: int = 0, suffix: str = ".pith"
) -> None:
    """Each of the two gets its own cache back. A run says how many tokens each sequence gains."""
    attributes = {"do_rotary": 1}
    if window:
        attributes |= {"sliding_window_cache": 1, "local_window_size": window}
    feeds, lengths = [], np.zeros(len(runs[0]), int)
    for counts in runs:
        lengths = lengths + counts
        tokens = padded or counts[0]
        feed = step(tokens, rows, list(lengths))
        if padded:
            feed["query_seqlens"] = np.array(counts, np.int32)
            feed["total"] = np.array(30 if window else rows, np.int32)
        feeds.append(feed | {"bias": floats(1, 4, tokens, int(feed["total"]))})
    model = opened(layer(feeds[0] | TABLES, **attributes), LENGTHS)
    model.graph.input[-1].type.tensor_type.shape.dim[3].dim_param = "total"

    ours: Any = {}
    theirs: Any = {}
    with converted(model, suffix=suffix) as path:
        for index, (counts, feed) in enumerate(zip(runs, feeds, strict=True)):
            inputs = feed | carried(ours)
            if suffix == ".pith":
                ours = driver.run(path, write_inputs(path.parent / f"{index}", model.graph, inputs))
            else:
                [ours] = litert.run(path, [inputs])
            theirs = reference_outputs(model, feed | carried(theirs))
            held = [held_rows(n, rows, window) if window else n for n in feed["seqlens_k"] + 1]
            assert_close(specified(ours, counts, held), specified(theirs, counts, held), 1e-4, 2e-5)


def carried(results: dict[str, Array]) -> Operands:
    return {name.replace("present", "past"): x for name, x in results.items() if name != "y"}


@pytest.mark.parametrize("rows", [0, 16])
def test_a_whole_cache_over_several_runs(rows: int) -> None:
    follows([[3], [1], [7], [1]], rows)


@pytest.mark.parametrize(("rows", "window"), [(4, 4), (6, 3), (1, 1), (9, 2)])
def test_a_sliding_cache_over_several_runs(rows: int, window: int) -> None:
    follows([[3], [1], [1], [2], [11], [1], [1], [4]], rows, window)
    follows([[8, 8], [1, 1], [1, 1], [1, 1]], rows, window)


@pytest.mark.parametrize(("rows", "window"), [(16, 0), (5, 3), (3, 3)])
def test_padded_chunks_over_several_runs(rows: int, window: int) -> None:
    follows([[4, 1, 2], [4, 0, 3], [1, 4, 0], [3, 2, 4]], rows, window, padded=4)


@pytest.mark.parametrize(("rows", "window"), [(0, 0), (4, 3)])
def test_several_runs_in_litert(rows: int, window: int) -> None:
    follows([[3], [1], [4], [1]], rows, window, suffix=".tflite")


def test_an_empty_sliding_cache_grows_to_its_window() -> None:
    attributes = {"sliding_window_cache": 1, "local_window_size": 3}
    empty, full = step(5, 0, [5]), step(5, 3, [5])
    expected = reference_outputs(layer(full, **attributes), full)
    check(layer(empty, **attributes), empty, expected, atol=2e-5)


def test_norms_of_queries_and_keys() -> None:
    """ONNX Runtime has them only for GPUs, so it gets operands that are normalized already."""

    def normalized(x: Array, weight: Array, epsilon: float) -> Array:
        heads = x.reshape(*x.shape[:2], -1, 16)
        scaled = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * weight
        return f32(scaled.reshape(x.shape))

    operands, weights = step(3, 4, [7]) | TABLES, {"q_norm": floats(16), "k_norm": floats(16) / 2}
    plain = operands | {
        "query": normalized(operands["query"], weights["q_norm"], 0.5),
        "key": normalized(operands["key"], weights["k_norm"], 0.1),
    }
    expected = reference_outputs(layer(plain, do_rotary=1), fed_part(plain))
    model = layer(operands | weights, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)
    check(model, fed_part(operands), expected, atol=2e-5)


@pytest.mark.parametrize("kind", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize(("bits", "stored"), [(8, np.int8), (4, np.uint8)])
@pytest.mark.parametrize(("tokens", "rows", "lengths"), [(4, 0, [4, 4]), (1, 6, [6, 3])])
def test_a_quantized_cache(
    kind: str, bits: int, stored: type, tokens: int, rows: int, lengths: list[int]
) -> None:
    operands = step(tokens, rows, lengths)
    generator = np.random.default_rng(0)
    for past, scale in ("past_key", "k_scale"), ("past_value", "v_scale"):
        operands[past] = generator.integers(0, 256, (2, 2, rows, 2 * bits)).astype(stored)
        shape = (1,) if kind == "PER_TENSOR" else (1, 2, 1, 16)
        operands[scale] = f32(generator.uniform(3, 5, shape) / 2**bits)
    agrees(operands, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=bits)


@pytest.mark.parametrize("stage", [1, 2])
def test_the_scores_as_an_output(stage: int) -> None:
    operands = step(2, 9, [5]) | {"bias": floats(1, 1, 2, 5), "sink": floats(4)}
    agrees(operands, results=4, qk_output=stage, softcap=1.5)


def test_attributes_that_contradict_each_other() -> None:
    operands = step(1, 4, [3])
    assert "local_window_size" in refusal(layer(operands, sliding_window_cache=1), driver.INVALID)
    assert "causal" in refusal(layer(operands, causal=0, local_window_size=2), driver.INVALID)


@pytest.mark.parametrize("more", [{"sink": floats(4)}, {"bias": floats(1, 1, 12, 12)}])
def test_a_later_key_that_is_nan_reaches_no_earlier_token(more: Operands) -> None:
    operands = step(12, 0, [12]) | more
    model = layer(operands)
    clean = outputs(model, fed_part(operands))["y"]
    operands["key"][:, -1] = np.nan
    spoilt = outputs(model, fed_part(operands))["y"]
    assert np.array_equal(spoilt[:, :-1], clean[:, :-1]) and np.isnan(spoilt[:, -1]).all()
