"""Operators that ONNX Runtime lacks, against values worked out by hand."""

import numpy as np
import pytest

from support import f32, i64, refusal
from support.nodes import node


@pytest.mark.parametrize(("mode", "expected"), [("standard", 0.5), ("nesterov", 0.75)])
def test_momentum_moves_without_a_gradient(mode: str, expected: float) -> None:
    node(
        "ai.onnx.preview.training.Momentum",
        [f32(0.5), i64(3), f32([1]), f32([0]), f32([2])],
        results=2,
        opset=1,
        alpha=0.5,
        beta=0.25,
        norm_coefficient=0.0,
        mode=mode,
    ).check(f32([expected]), f32([1]))


def test_adam_corrects_its_bias_after_the_first_step() -> None:
    operands = [f32(1), i64(1), f32([10]), f32([4]), f32([0]), f32([0])]
    trial = node(
        "ai.onnx.preview.training.Adam", operands, results=3, opset=1, alpha=0.5, beta=0.75
    )
    trial.check(f32([9]), f32([2]), f32([4]))


def test_remainder_is_floored() -> None:
    trial = node("ai.graphcore.Remainder", [f32([1e-8, -1, 1]), f32([1, 3, np.inf])], opset=1)
    trial.check(f32([1e-8, 2, 1]), atol=0)


def test_multi_conv_gives_each_member_its_own_attributes() -> None:
    line, planes = f32([[[1, 2, 3]]]), f32(np.arange(8).reshape(1, 2, 2, 2))
    operands = [line, f32([[[1, 1]]]), None, planes, f32([[[[1]]], [[[2]]]]), f32([10, 20])]
    trial = node("ai.graphcore.MultiConv", operands, results=2, opset=1, strides=[1, 2, 1])
    trial.check(f32([[[3, 5]]]), f32([[[[10, 11]], [[28, 30]]]]))


def test_multi_conv_refuses_a_dilated_input() -> None:
    trial = node("ai.graphcore.MultiConv", [f32([[[1]]]), f32([[[1]]])], opset=1, inDilations=[2])
    assert "inDilations" in refusal(trial.model)
