"""MoE and QMoE of com.microsoft, held against ONNX Runtime."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver
from development.comparison import relative_error
from development.data_sets import Array
from support import (
    check,
    converted,
    f32,
    floats,
    litert_outputs,
    operators,
    outputs,
    reference_outputs,
    refusal,
    save,
)
from support.microsoft import fed, opened
from support.single import Fed, Operand, single

EXPERTS, WIDTH, INNER, TOKENS = 5, 64, 32, 6
SWIGLU: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1}
LIMITED = SWIGLU | {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 0.8}
X, SCORES = fed(2, TOKENS // 2, WIDTH), fed(TOKENS, EXPERTS)
FUSED, DOWN = floats(EXPERTS, 2 * INNER, WIDTH) / 8, floats(EXPERTS, WIDTH, INNER) / 8
GATE, UP = FUSED[:, ::2], FUSED[:, 1::2]
FUSED_BIAS, DOWN_BIAS = floats(EXPERTS, 2 * INNER), floats(EXPERTS, WIDTH, seed=1)
Case = tuple[onnx.ModelProto, dict[str, Array]]


def moe(*layers: Operand, scores: Operand = SCORES, k: int = 2, **attributes: Any) -> Case:
    layers = layers or (FUSED, FUSED_BIAS, DOWN, DOWN_BIAS)
    return single("com.microsoft.MoE", X, scores, *layers, k=k, **attributes)


def packed(integers: Array, bits: int) -> Array:
    count = 8 // bits
    whole = np.pad(integers, [(0, 0)] * (integers.ndim - 1) + [(0, -integers.shape[-1] % count)])
    return np.asarray(sum(whole[..., i::count] << bits * i for i in range(count)), np.uint8)


@dataclass
class Quantized:
    bits: int = 4
    block: int = 0
    has_zero_points: bool = False
    is_fed: bool = False
    element: type = np.float32

    def layer(self, rows: int, columns: int) -> list[Operand]:
        """The weights, scales, bias and zero points."""
        dice = np.random.default_rng(rows + columns)
        shape = (EXPERTS, rows, *([columns // self.block] if self.block else []))
        parts = [
            packed(dice.integers(0, 1 << self.bits, (EXPERTS, rows, columns)), self.bits),
            (floats(*shape) / (4 << self.bits)).astype(self.element),
            floats(EXPERTS, rows).astype(self.element),
            packed(dice.integers(0, 1 << self.bits, shape), self.bits),
        ]
        operands: list[Operand] = [Fed(part) if self.is_fed else part for part in parts]
        return operands if self.has_zero_points else [*operands[:3], None]

    def case(self, shares: Operand = None, **attributes: Any) -> Case:
        first = self.layer(INNER * (2 if "swiglu_fusion" in attributes else 1), WIDTH)
        last = self.layer(WIDTH, INNER)
        attributes |= {"block_size": self.block} if self.block else {}
        return single(
            "com.microsoft.QMoE",
            *(Fed(operand.values.astype(self.element)) for operand in (X, SCORES)),
            *(*first[:3], *last[:3], None, None, None, first[3], last[3], None, shares),
            **{"k": 2, "expert_weight_bits": self.bits} | attributes,
        )


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
def test_activations(activation: str) -> None:
    check(*moe(GATE, None, DOWN, activation_type=activation))
    check(*Quantized().case(activation_type=activation))


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("k", [1, 2, EXPERTS])
def test_routing(k: int, normalizes: int) -> None:
    check(*moe(k=k, normalize_routing_weights=normalizes, **LIMITED))
    check(*Quantized().case(k=k, normalize_routing_weights=normalizes, **LIMITED))


def test_equal_and_infinite_scores() -> None:
    scores = f32([[0] * 5, [1, 1, 1, 0, 0], [-np.inf, 2, *[-np.inf] * 3]] * 2)
    check(*moe(scores=Fed(scores), **SWIGLU))


@pytest.mark.parametrize("normalizes", [0, 1])
def test_shares_apart_from_the_scores(normalizes: int) -> None:
    shares = floats(TOKENS, EXPERTS, seed=1)
    shares[0] = 0
    check(*Quantized().case(Fed(shares), normalize_routing_weights=normalizes, **SWIGLU), atol=1e-4)


@pytest.mark.parametrize("tokens", [1, 300])
def test_any_number_of_tokens(tokens: int) -> None:
    model, inputs = moe(k=EXPERTS - 1, **SWIGLU)
    feed = dict(zip(inputs, (floats(1, tokens, WIDTH), floats(tokens, EXPERTS)), strict=True))
    check(opened(model, {2: (0,), 3: (0, 1)}), feed)


def test_no_tokens() -> None:
    model, inputs = moe(**SWIGLU)
    feed = dict(zip(inputs, (floats(1, 0, WIDTH), floats(0, EXPERTS)), strict=True))
    check(opened(model, {2: (0,), 3: (0, 1)}), feed, {"MoE0_0": floats(1, 0, WIDTH)})


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("block", [0, 16, 32])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_integers(bits: int, block: int, has_zero_points: bool) -> None:
    check(*Quantized(bits, block, has_zero_points).case(**SWIGLU))


def test_layers_of_different_widths() -> None:
    """ONNX Runtime has them only on a GPU, so it gets the same integers in bytes."""
    first, (last, *rest) = Quantized(8).layer(INNER, WIDTH)[:3], Quantized(4).layer(WIDTH, INNER)
    assert isinstance(last, np.ndarray)
    in_bytes = np.stack([last & 15, last >> 4], -1).reshape(EXPERTS, WIDTH, INNER) + 120

    def case(weights: Array, **attributes: Any) -> Case:
        return single("com.microsoft.QMoE", X, SCORES, *first, weights, *rest, **attributes)

    expected = reference_outputs(*case(in_bytes, expert_weight_bits=8))
    check(*case(last, fc1_expert_weight_bits=8), expected)


def test_half_floats() -> None:
    check(*Quantized(block=32, element=np.float16).case(**SWIGLU), rtol=2e-3, atol=2e-3)


def test_weights_that_are_inputs() -> None:
    check(*moe(*map(Fed, (FUSED, FUSED_BIAS, DOWN, DOWN_BIAS)), **SWIGLU))
    check(*Quantized(is_fed=True).case(**SWIGLU))
    check(*Quantized(block=16, has_zero_points=True, is_fed=True).case(**SWIGLU))


def test_early_shapes() -> None:
    check(*moe(GATE.reshape(EXPERTS, WIDTH, INNER), None, DOWN.reshape(EXPERTS, INNER, WIDTH)))


def test_the_other_fusions_mean_the_same() -> None:
    """ONNX Runtime has them only on a GPU."""
    expected = reference_outputs(*moe(**LIMITED))
    biases = FUSED_BIAS[:, ::2], FUSED_BIAS[:, 1::2]
    halves = np.concatenate([GATE, UP], 1), np.concatenate(biases, 1), DOWN, DOWN_BIAS
    check(*moe(*halves, **LIMITED | {"swiglu_fusion": 2}), expected)
    apart = GATE, biases[0], DOWN, DOWN_BIAS, UP, biases[1]
    check(*moe(*apart, **LIMITED | {"swiglu_fusion": 0}), expected)
    check(*moe(*apart, activation_type="silu"), reference_outputs(*moe(**SWIGLU)))


@pytest.mark.parametrize(
    ("attributes", "function"),
    [
        ({"activation_type": "relu2"}, lambda g: np.maximum(g, 0) ** 2),
        (
            {"activation_type": "geglu"},
            lambda g: g / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (g + 0.044715 * g**3))),
        ),
        (
            {"activation_type": "swiglu", "swiglu_limit": 0.5, "swiglu_limit_after_activation": 1},
            lambda g: np.minimum(g / (1 + np.exp(-g)), 0.5),
        ),
    ],
)
def test_activations_of_the_gpu(attributes: dict[str, Any], function: Any) -> None:
    x, best = X.values.reshape(TOKENS, WIDTH, 1), SCORES.values.argmax(1)
    limit = attributes.get("swiglu_limit", np.inf)
    y = DOWN[best] @ (function(GATE[best] @ x) * np.clip(UP[best] @ x, -limit, limit))
    case = moe(GATE, None, DOWN, None, UP, k=1, normalize_routing_weights=1, **attributes)
    check(*case, {"MoE0_0": f32(y.reshape(X.values.shape))})


def test_an_expert_that_no_token_chose_does_not_run() -> None:
    scores, spoilt = SCORES.values.copy(), DOWN.copy()
    scores[:, 2], spoilt[2] = -9, np.nan
    expected = reference_outputs(*moe(FUSED, None, DOWN, scores=Fed(scores), **SWIGLU))
    check(*moe(FUSED, None, spoilt, scores=Fed(scores), **SWIGLU), expected)


def test_a_qmoe_keeps_its_integers() -> None:
    sizes = []
    for bits in (4, 8):
        with converted(Quantized(bits).case(**SWIGLU)[0]) as path:
            sizes.append(path.stat().st_size)
    assert sizes[1] - sizes[0] == pytest.approx((FUSED.size + DOWN.size) / 2, rel=0.2)


def test_an_accuracy_level_lets_the_inputs_be_rounded() -> None:
    case = Quantized(block=32).case(accuracy_level=4, **SWIGLU)
    assert operators(case[0])["blockwise_dense"] == 3 * EXPERTS
    assert relative_error(outputs(*case), reference_outputs(*case)) < 2e-2
    check(*case, flags=["--math", "exact"])


def test_weights_applies_to_the_experts() -> None:
    case = moe(**SWIGLU)
    rounded = outputs(*case, flags=["--weights", "int8"])
    assert 1e-4 < relative_error(rounded, reference_outputs(*case)) < 2e-2


def test_verify_takes_blocks_of_8_bits(tmp_path: Path) -> None:
    model, _ = Quantized(bits=8, block=32).case(**SWIGLU)
    with converted(model) as path:
        driver.report("verify", save(model, tmp_path / "model.onnx"), path)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_litert_runs_it(is_quantized: bool) -> None:
    model, inputs = Quantized(block=32).case(**SWIGLU) if is_quantized else moe(**SWIGLU)
    model = opened(model, {2: (0,), 3: (0, 1)})
    feeds = [
        dict(zip(inputs, (floats(1, tokens, WIDTH), floats(tokens, EXPERTS)), strict=True))
        for tokens in (6, 1, 40)
    ]
    for feed, answer in zip(feeds * 2, litert_outputs(model, feeds), strict=True):
        assert relative_error(answer, reference_outputs(model, feed)) < 1e-4


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        (moe(k=EXPERTS + 1, **SWIGLU), driver.INVALID, "only 5 experts"),
        (moe(activation_type="swiglu"), driver.INVALID, "swiglu_fusion or the weights of fc3"),
        (moe(GATE, None, DOWN, **SWIGLU), driver.INVALID, "the weights of fc1"),
        (moe(FUSED, FUSED_BIAS[1:], DOWN, **SWIGLU), driver.INVALID, "the bias"),
        (moe(FUSED, None, DOWN[0], **SWIGLU), driver.INVALID, "a matrix for each expert"),
        (Quantized().case(expert_weight_bits=3), driver.UNSUPPORTED, "3 bits"),
        (Quantized().case(quant_type="fp4"), driver.UNSUPPORTED, "for the CPU"),
        (Quantized().case(weights_prepacked=1), driver.UNSUPPORTED, "for the CPU"),
    ],
)
def test_refusals(case: Case, status: int, words: str) -> None:
    assert words in refusal(case[0], status)
