"""The layers of recurrent language models in com.microsoft, against ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytest

from development.data_sets import Array
from support import check, floats, reference_outputs, refusal
from support.microsoft import agrees, agrees_at_any_length, fed
from support.single import Fed, Operand, single


def linear_operands(queries: int, keys: int, values: int, tokens: int = 3) -> list[Array]:
    return [
        floats(2, tokens, 4 * queries),
        floats(2, tokens, 4 * keys, seed=1) / 3,
        floats(2, tokens, 6 * values, seed=2),
        floats(2, values, 4, 6),
        -abs(floats(2, tokens, values)),
        abs(floats(2, tokens, values, seed=1)) / 3,
    ]


@pytest.mark.parametrize(
    ("queries", "keys", "values"),
    [(2, 2, 2), (4, 2, 2), (2, 2, 4), (4, 2, 4), (4, 1, 2), (1, 2, 4), (2, 6, 6), (3, 2, 6)],
)
def test_linear_attention_heads(queries: int, keys: int, values: int) -> None:
    operands = map(Fed, linear_operands(queries, keys, values))
    heads = {"q_num_heads": queries, "kv_num_heads": values}
    agrees_at_any_length("LinearAttention", *operands, results=2, **heads)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta"])
def test_linear_attention_ignores_gates_that_its_rule_lacks(rule: str) -> None:
    operands = map(Fed, linear_operands(2, 2, 4))
    agrees("LinearAttention", *operands, results=2, q_num_heads=2, kv_num_heads=4, update_rule=rule)


def test_linear_attention_gate() -> None:
    operands = Fed(floats(2, 3, 4) * 30), floats(4), -abs(floats(4, seed=1))
    agrees("LinearAttentionGate", *operands)
    agrees_at_any_length("LinearAttentionGate", *operands, fed(2, 3, 4, seed=1), results=2)


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_gated_rms_norm(activation: str) -> None:
    operands = fed(2, 3, 12), floats(4), fed(2, 3, 12, seed=1)
    agrees_at_any_length("GatedRMSNorm", *operands, activation=activation, epsilon=0.1)


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("tokens", [1, 5])
def test_causal_conv(dilation: int, tokens: int) -> None:
    op, weights = "CausalConvWithState", (floats(6, 1, 3), floats(6))
    options: dict[str, Any] = {"results": 2, "dilation": dilation, "activation": "silu"}
    agrees(op, fed(2, 6, tokens), *weights, fed(2, 6, 2 * dilation), ndim=1, **options)
    options["channels_last"] = 1
    agrees_at_any_length(op, fed(2, tokens, 6), *weights, fed(2, 2 * dilation, 6), **options)
    agrees(op, fed(2, tokens, 2, 3), *weights, fed(2, 2 * dilation, 2, 3), **options)
    agrees(op, fed(2, tokens, 6), *weights, **options)


def check_state_window(
    op: str, operands: list[Array], token_axes: dict[int, int], window: int, **attributes: Any
) -> None:
    """ONNX Runtime has it only for CUDA, so it runs each prefix of three tokens on its own."""

    def prefix(tokens: int) -> list[Operand]:
        return [
            Fed(x.take(range(tokens), token_axes[at])) if at in token_axes else x
            for at, x in enumerate(operands)
        ]

    op = f"com.microsoft.{op}"
    runs: Any = [
        list(reference_outputs(*single(op, *prefix(tokens), results=2, **attributes)).values())
        for tokens in (1, 2, 3)
    ]
    states = [np.zeros_like(operands[3])] * window + [state for _, state in runs]
    windowed = prefix(3)
    windowed[3] = Fed(np.stack([operands[3] + 1] * (window - 1) + [operands[3]]))
    model, inputs = single(op, *windowed, results=2, state_window=window, **attributes)
    names = [port.name for port in model.graph.output]
    check(model, inputs, dict(zip(names, [runs[-1][0], np.stack(states[-window:])], strict=True)))


@pytest.mark.parametrize("window", [1, 2, 5])
def test_the_states_of_the_last_tokens(window: int) -> None:
    axes = dict.fromkeys([0, 1, 2, 4, 5], 1)
    operands = linear_operands(2, 2, 4)
    check_state_window("LinearAttention", operands, axes, window, q_num_heads=2, kv_num_heads=4)
    op, weights = "CausalConvWithState", (floats(6, 1, 3), floats(6))
    check_state_window(op, [floats(2, 6, 3), *weights, floats(2, 6, 2)], {0: 2}, window)
    operands = [floats(2, 3, 6), *weights, floats(2, 2, 6)]
    check_state_window(op, operands, {0: 1}, window, channels_last=1)


def test_forms_for_cuda_are_refused_by_name() -> None:
    operands = fed(2, 5, 6), floats(6, 1, 3)
    model, _ = single("com.microsoft.CausalConvWithState", *operands, state_length=4)
    assert "state_length" in refusal(model)
