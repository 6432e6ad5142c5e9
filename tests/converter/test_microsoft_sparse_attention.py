"""SparseAttention of com.microsoft, held against ONNX Runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver
from development.comparison import assert_close
from development.data_sets import Array, Values, write_inputs
from development.reference import Reference
from support import check, converted, outputs, save
from support.microsoft import fed, fed_i32, opened, rotary_tables
from support.single import single

HEADS, SHARED, WIDTH, BLOCK, BLOCKS = 4, 2, 16, 16, 4
# Two layouts. The second has fewer blocks, and so ends in padding.
ROW_STARTS = np.array([[0, 1, 3, 5, 8], [0, 1, 2, 4, 6]], np.int32)
COLUMNS = np.array([[0, 0, 1, 1, 2, 0, 2, 3], [0, 1, 0, 2, 1, 3, -1, -1]], np.int32)
Case = tuple[onnx.ModelProto, dict[str, Array]]


def case(
    tokens: int, lengths: list[int], rows: int = 64, packs: bool = False, **attributes: Any
) -> Case:
    batch = len(lengths)
    widths = [HEADS + 2 * SHARED] if packs else [HEADS, SHARED, SHARED]
    projections = [fed(batch, tokens, heads * WIDTH, seed=i) for i, heads in enumerate(widths)]
    return single(
        "com.microsoft.SparseAttention",
        *[*projections, None, None][:3],
        *(fed(batch, SHARED, rows, WIDTH, seed=seed) for seed in range(2)),
        *(ROW_STARTS, COLUMNS, fed_i32(max(lengths)), fed_i32(lengths)),
        *(rotary_tables(WIDTH // 2, BLOCK * BLOCKS) if attributes.get("do_rotary") else ()),
        results=3,
        num_heads=HEADS,
        kv_num_heads=SHARED,
        sparse_block_size=BLOCK,
        **attributes,
    )


def in_place(model: onnx.ModelProto, inputs: dict[str, Array]) -> Values:
    [node] = model.graph.node
    shared = dict(zip(node.output[1:], node.input[3:5], strict=True))
    return Reference(model.SerializeToString()).run_in_place(inputs, shared)


def agrees(model: onnx.ModelProto, inputs: dict[str, Array]) -> None:
    expected = in_place(model, inputs)
    for form in model, opened(model, {1: (0,), 3: (0, 1), 4: (0, 2)}):
        check(form, inputs, expected, atol=2e-5)


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize(("tokens", "lengths"), [(55, [55, 55]), (1, [50, 50]), (20, [52])])
def test_prompts_and_steps(tokens: int, lengths: list[int], packs: bool) -> None:
    agrees(*case(tokens, lengths, packs=packs, scale=0.4))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("tokens", "lengths"), [(40, [40]), (1, [17, 17]), (20, [52])])
def test_rotary(tokens: int, lengths: list[int], interleaved: int) -> None:
    agrees(*case(tokens, lengths, do_rotary=1, rotary_interleaved=interleaved))


def test_batch_entries_of_different_lengths() -> None:
    """ONNX Runtime mixes those up, so it is given each by itself."""
    lengths = [50, 33]
    model, inputs = case(1, lengths, do_rotary=1)
    answer = outputs(model, inputs)
    for entry, length in enumerate(lengths):
        single_model, single_inputs = case(1, [length], do_rotary=1)
        part = slice(entry, entry + 1)
        own = single_inputs | {name: x[part] for name, x in inputs.items() if x.ndim > 1}
        found = {name: y[part] for name, y in answer.items()}
        assert_close(found, in_place(single_model, own), rtol=1e-4, atol=2e-5)


def test_verify_takes_a_cache_that_must_grow(tmp_path: Path) -> None:
    model, inputs = case(1, [50], rows=49)
    model = opened(model, {4: (2,)})
    given = write_inputs(tmp_path / "inputs", model.graph, inputs)
    with converted(model) as path:
        driver.report("verify", save(model, tmp_path / "model.onnx"), path, "--inputs", given)
