"""What the conformance cases of the image operators leave out."""

from typing import Any

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from development.driver import PithError
from support import f32, floats, i64
from support.nodes import node


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_far_outside(mode: str, padding_mode: str, align_corners: int) -> None:
    operands = [floats(2, 3, 5, 4), 2 * floats(2, 6, 7, 2)]
    node(
        "GridSample", operands, mode=mode, padding_mode=padding_mode, align_corners=align_corners
    ).check()


def test_grid_sample_at_opset_16() -> None:
    node("GridSample", [floats(1, 2, 4, 4), floats(1, 3, 3, 2)], opset=16, mode="bicubic").check()


def test_grid_sample_keeps_large_integers() -> None:
    line = i64([[[2**60 + 1, 2**60 + 3]]])
    trial = node("GridSample", [line, f32([[[0.9], [-0.9], [5]]])], mode="nearest")
    trial.check(i64([[[2**60 + 3, 2**60 + 1, 0]]]))


def test_grid_sample_at_wild_coordinates() -> None:
    grid = f32([[[np.inf], [-1e30], [np.nan], [0]]])
    node("GridSample", [f32([[[2, 4]]]), grid]).check(f32([[[0, 0, 0, 3]]]))


REGIONS = f32([[1, 2, 14, 11], [-6, -6, 5, 30], [3, 3, 3, 3], [40, 40, 50, 50]])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"opset": 10},
        {"opset": 16},
        {"opset": 16, "sampling_ratio": 3, "coordinate_transformation_mode": "output_half_pixel"},
    ],
)
def test_roi_align(mode: str, attributes: dict[str, Any]) -> None:
    operands = [floats(2, 5, 8, 9), REGIONS, i64([1, 0, 1, 0])]
    sizes: dict[str, Any] = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    node("RoiAlign", operands, mode=mode, **sizes, **attributes).check()


@pytest.mark.parametrize(
    ("region", "image", "message"), [([0, 0, 1, 1], 1, "range"), ([0, 0, 1e30, 1], 0, "pixels")]
)
def test_roi_align_of_a_bad_region(region: list[float], image: int, message: str) -> None:
    with pytest.raises(PithError, match=message):
        node("RoiAlign", [floats(1, 1, 2, 2), f32([region]), i64([image])]).run()


def test_max_roi_pool() -> None:
    regions = np.hstack([f32([[1], [0], [1], [0]]), REGIONS])
    operands = [floats(2, 5, 8, 9), regions]
    node("MaxRoiPool", operands, opset=21, pooled_shape=[2, 3], spatial_scale=0.5).check()


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize(
    "limits", [[], [i64([2**62]), f32([0.2])], [i64(7), f32(0.5), f32(0.3)], [i64(3), None, f32(9)]]
)
def test_non_max_suppression(limits: list[Any], center_point_box: int) -> None:
    tied_scores = floats(2, 3, 60).round(1)
    operands = [abs(floats(2, 60, 4)), tied_scores, *limits]
    node("NonMaxSuppression", operands, center_point_box=center_point_box).check()


def test_deform_conv_with_every_attribute() -> None:
    x, weights, bias = floats(2, 4, 5, 6), floats(6, 2, 2, 3), floats(6)
    operands = [x, weights, floats(2, 24, 3, 4), bias, floats(2, 12, 3, 4)]
    window: dict[str, Any] = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    trial = node("DeformConv", operands, group=2, offset_group=2, **window)
    trial.check()


def test_deform_conv_of_a_volume_without_offsets_is_conv() -> None:
    x, weights = floats(1, 2, 3, 4, 5), floats(3, 2, 2, 2, 2)
    plain = node("Conv", [x, weights])
    [expected] = ReferenceEvaluator(plain.model).run(None, plain.inputs)
    node("DeformConv", [x, weights, np.zeros((1, 24, 2, 3, 4), np.float32)]).check(expected)


def test_col2im_with_every_attribute() -> None:
    operands = [floats(2, 18, 12), i64([5, 6]), i64([2, 3])]
    node("Col2Im", operands, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 2]).check()


def test_center_crop_pad_by_odd_amounts() -> None:
    trial = node("CenterCropPad", [i64([[1, 2, 3, 4]]), np.array([1, 4], np.int32)], axes=[-1, 0])
    trial.check(i64([[0], [2], [0], [0]]))


def test_affine_grid_in_double_precision() -> None:
    theta = np.array([[[2, 0, 1e-12], [0, 1, 0]]])
    trial = node("AffineGrid", [theta, i64([1, 1, 1, 2])])
    trial.check(np.array([[[[-1 + 1e-12, 0], [1 + 1e-12, 0]]]]), rtol=1e-15, atol=0)
