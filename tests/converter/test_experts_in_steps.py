"""Decoders with what onnxruntime-genai writes, under the flags for steps."""

import json
from pathlib import Path

import onnx
import pytest

from development import driver
from support import floats, i64, refusal
from support.decoders import WIDTH, decoder
from support.verifying import verified

STEPS = ("--state", "auto", "--tokens-only", "--last-position", "--piece", "4")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def with_experts(routed: str = "routed = Identity(embedded)") -> onnx.ModelProto:
    model = decoder(
        "grouped",
        start=f"""{routed} rows = Reshape(routed, by_row) scores = MatMul(rows, router)
          x0 = com.microsoft.MoE <k = 2, activation_type = "swiglu", swiglu_fusion = 1,
                                  activation_alpha = 1.7, swiglu_limit = 2.0>
            (embedded, scores, fused, "", down)""",
    )
    shapes = {"router": (WIDTH, 5), "fused": (5, 16, WIDTH), "down": (5, WIDTH, 8)}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(floats(*shape) / 4, name) for name, shape in shapes.items()
    )
    return model


def test_a_mixture_takes_a_prompt_in_pieces() -> None:
    verified(with_experts(), convert=STEPS)


def test_routing_does_not_make_detections_of_the_outputs() -> None:
    """The caches have as many heads as a token has experts."""
    verdict = verified(with_experts(), convert=("--state", "auto", "--weights", "int8"))
    assert "min_matched" not in json.dumps(verdict)


def test_no_pieces_where_routing_looks_ahead() -> None:
    model = with_experts("mean = ReduceMean(embedded, axis_1) routed = Sub(embedded, mean)")
    assert "might change the results" in refusal(model, driver.USAGE, STEPS)


def test_an_open_width_of_heads_needs_no_range() -> None:
    model = decoder("grouped")
    for past in model.graph.input[3:]:
        past.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    verified(model, convert=(*STEPS, "--dim", "b=1", "--dim", "past_length=0..64"))
    assert driver.report("inspect", "m.pith")["working_memory"]["bytes"] > 0


def test_positions_in_three_directions_are_made() -> None:
    model = decoder("grouped")
    sizes = model.graph.input[2].type.tensor_type.shape.dim
    sizes.insert(0, onnx.TensorShapeProto.Dimension(dim_value=3))
    model.graph.initializer.append(onnx.numpy_helper.from_array(i64([0]), "directions"))
    for node in model.graph.node:
        node.input[:] = ["places" if name == "position_ids" else name for name in node.input]
    total = onnx.helper.make_node(
        "ReduceMax", ["position_ids", "directions"], ["places"], keepdims=0
    )
    model.graph.node.insert(0, total)
    verified(model, convert=STEPS[:3])
    assert "position_ids" not in [
        port["name"] for port in driver.report("inspect", "m.pith")["inputs"]
    ]
