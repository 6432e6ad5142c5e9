"""Each operator whose meaning or spelling at an old opset differs from today's.

ONNX Runtime is the judge where it still runs the opset, and the specification elsewhere.
"""

from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest

from development.data_sets import Array
from development.driver import INVALID
from single_node import check_node, model_of
from support import f32, floats, i64, reference_outputs, refusal

X = floats(2, 3, 4)
IMAGE = floats(1, 2, 5, 6)


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("Add", np.add),
        ("Sub", np.subtract),
        ("Mul", np.multiply),
        ("Div", np.divide),
        ("Pow", np.power),
        ("Less", np.less),
        ("Greater", np.greater),
    ],
)
def test_broadcasting_starts_at_an_axis_before_7(operator: str, function: np.ufunc) -> None:
    a, b = np.abs(floats(2, 3, 3)), floats(3)
    check_node(operator, 6, [a, b], function(a, b[:, None]), broadcast=1, axis=1)


@pytest.mark.parametrize(
    ("operator", "function"),
    [("And", np.logical_and), ("Or", np.logical_or), ("Xor", np.logical_xor), ("Equal", np.equal)],
)
def test_logic_broadcasts_from_an_axis_before_7(operator: str, function: np.ufunc) -> None:
    a, b = floats(2, 2) > 0, np.array([True, False])
    check_node(operator, 1, [a, b], function(a, b[:, None]), broadcast=1, axis=0)


def test_consumed_inputs_mean_nothing() -> None:
    check_node("Relu", 1, [X], np.maximum(X, 0), consumed_inputs=[1])


def test_gemm_6_asks_for_broadcasting() -> None:
    a, b, c = floats(2, 3), floats(3, 4), floats(4)
    check_node("Gemm", 6, [a, b, c], a @ b + c, broadcast=1)


def test_prelu_6_has_a_slope_for_each_channel() -> None:
    x, slope = floats(2, 3, 3), floats(3)
    check_node("PRelu", 6, [x, slope], np.where(x < 0, x * slope[:, None], x))


def test_selu_1_has_rounded_defaults() -> None:
    expected = f32([1.0507 * 1.6732 * np.expm1(-1), 1.0507])
    check_node("Selu", 1, [f32([-1, 1])], expected, rtol=4e-7, atol=0)


def test_clip_6_bounds_default_to_the_largest_floats() -> None:
    check_node("Clip", 6, [f32([-3, 0, np.inf])], f32([-1, 0, np.finfo(np.float32).max]), min=-1.0)


def test_cast_1_names_its_type() -> None:
    check_node("Cast", 1, [f32([1.5, -2.5])], np.array([1, -2], np.int32), to="INT32")


@pytest.mark.parametrize(("opset", "result"), [(23, np.nan), (24, 240)])
def test_cast_saturates_infinities_in_fnuz_types_from_24(opset: int, result: float) -> None:
    expected = np.array([result, 240], ml_dtypes.float8_e4m3fnuz)
    check_node("Cast", opset, [f32([np.inf, 1e6])], expected, to=onnx.TensorProto.FLOAT8E4M3FNUZ)


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_spans_all_later_axes_before_13(operator: str) -> None:
    check_node(operator, 11, [X])
    check_node(operator, 1, [X], axis=0)


def test_concat_1_defaults_to_axis_1() -> None:
    check_node("Concat", 1, [X, X], np.concatenate([X, X], 1))


def test_reshape_1_has_its_shape_as_an_attribute() -> None:
    check_node("Reshape", 1, [X], X.reshape(2, 12), shape=[0, -1])


def test_tile_1_repeats_along_one_axis() -> None:
    check_node("Tile", 1, [X, f32(2), f32(1)], np.tile(X, (1, 2, 1)))


def test_pad_1_calls_its_amounts_paddings() -> None:
    check_node("Pad", 1, [f32([1, 2])], f32([7, 1, 2, 7, 7]), paddings=[1, 2], value=7.0)


def test_pad_2_has_attributes() -> None:
    check_node("Pad", 10, [X], pads=[0, 1, 2, 1, 0, -1], value=1.5)


def test_slice_1_has_attributes() -> None:
    check_node("Slice", 9, [X], starts=[1, -3], ends=[100, -1], axes=[0, 2])


def test_split_has_had_three_ways_to_give_lengths() -> None:
    parts = [X[:, :1], X[:, 1:]]
    check_node("Split", 1, [X, f32([1, 2])], parts, axis=1)
    check_node("Split", 11, [X], parts, axis=1, split=[1, 2])
    check_node("Split", 13, [X], [X[:1], X[1:]])


def test_squeeze_and_unsqueeze_have_attributes_before_13() -> None:
    check_node("Squeeze", 11, [floats(1, 3, 1)], axes=[-1])
    check_node("Unsqueeze", 11, [X], axes=[-1, 0])


@pytest.mark.parametrize(
    "kind", ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
)
def test_reductions_have_had_axes_as_an_attribute(kind: str) -> None:
    check_node(f"Reduce{kind}", 11, [np.abs(X)], axes=[0, -1], keepdims=0)


def test_top_k_1_has_k_as_an_attribute() -> None:
    check_node("TopK", 1, [f32([[1, 3, 2]])], [f32([[3, 2]]), i64([[1, 2]])], k=2)


def test_scatter_is_scatter_elements() -> None:
    check_node("Scatter", 9, [floats(2, 3), i64([[2], [0]]), floats(2, 1)], axis=1)


@pytest.mark.parametrize(("opset", "row"), [(9, [0, 0, 0]), (11, [0, 0, 1])])
def test_one_hot_counts_from_the_end_from_11(opset: int, row: list[int]) -> None:
    check_node("OneHot", opset, [i64([1, -1]), i64(3), f32([0, 1])], f32([[0, 1, 0], row]))


@pytest.mark.parametrize(("opset", "mask"), [(7, np.float32), (10, np.bool_)])
def test_dropout_has_a_boolean_mask_from_10(opset: int, mask: type) -> None:
    check_node("Dropout", opset, [X], [X, np.ones(X.shape, mask)], ratio=0.3)


def normalized(x: Array, mean: Array, variance: Array) -> Array:
    return f32((x - mean) / np.sqrt(variance + 1e-5))


def test_batch_normalization_7_may_have_parameters_for_each_place() -> None:
    scale, bias, mean, variance = (np.abs(floats(3, 4, seed=seed)) for seed in range(4))
    expected = normalized(X, mean, variance) * scale + bias
    check_node("BatchNormalization", 7, [X, scale, bias, mean, variance], expected, spatial=0)


def test_batch_normalization_9_trains_if_asked_for_statistics() -> None:
    ones, zeros = f32([1, 1, 1]), f32([0, 0, 0])
    mean, variance = X.mean((0, 2)), X.var((0, 2))
    y = normalized(X, mean[:, None], variance[:, None])
    expected = [y, mean / 2, (variance + 1) / 2]
    check_node("BatchNormalization", 9, [X, ones, zeros, zeros, ones], expected, momentum=0.5)


def test_group_normalization_18_has_parameters_for_each_group() -> None:
    x, scale, bias = floats(2, 4, 3), f32([2, 3]), f32([-1, 1])
    groups = x.reshape(2, 2, 6)
    y = normalized(groups, groups.mean(2, keepdims=True), groups.var(2, keepdims=True))
    expected = (y * scale[:, None] + bias[:, None]).reshape(x.shape)
    check_node("GroupNormalization", 18, [x, scale, bias], expected, num_groups=2)


def test_lp_pools_1_take_any_real_power() -> None:
    x, expected = f32([[[1, 4]]]), f32([[[9]]])
    check_node("LpPool", 1, [x], expected, kernel_shape=[2], p=0.5)
    check_node("GlobalLpPool", 1, [x], expected, p=0.5)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_pools_drop_a_last_window_that_starts_in_the_padding(operator: str) -> None:
    check_node(operator, 10, [IMAGE], kernel_shape=[2, 2], strides=[3, 3], ceil_mode=1)


def test_upsample_1_has_a_scale_for_each_side() -> None:
    expected = IMAGE.repeat(2, 2).repeat(3, 3)
    check_node("Upsample", 1, [IMAGE], expected, height_scale=2.0, width_scale=3.0)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample_and_resize_10_sample_asymmetrically(mode: str) -> None:
    check_node("Upsample", 7, [IMAGE], mode=mode, scales=[1.0, 1.0, 1.5, 2.5])
    check_node("Upsample", 9, [IMAGE, f32([1, 1, 1.5, 2.5])], mode=mode)
    check_node("Resize", 10, [IMAGE, f32([1, 1, 0.75, 1.5])], mode=mode)


def test_resize_11_takes_empty_tensors_for_omitted_operands() -> None:
    operands = [IMAGE, f32([]), f32([]), i64([1, 2, 3, 4])]
    check_node("Resize", 11, operands, coordinate_transformation_mode="tf_half_pixel_for_nn")


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_cells_1_announce_their_sequence(operator: str, gates: int) -> None:
    operands = [X, floats(1, 5 * gates, 4), floats(1, 5 * gates, 5)]
    expected = np.asarray(reference_outputs(*model_of(operator, 7, operands, hidden_size=5))["y0"])
    check_node(operator, 1, operands, expected, hidden_size=5, output_sequence=1)


def test_roi_align_10_has_no_half_pixel_shift() -> None:
    check_node("RoiAlign", 10, [IMAGE, f32([[0.5, 1, 4, 3.5]]), i64([0])], output_height=2)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_grid_sample_16_has_other_names_for_its_modes(mode: str) -> None:
    check_node("GridSample", 16, [IMAGE, floats(1, 2, 3, 2)], mode=mode)


def test_dft_17_defaults_to_axis_1() -> None:
    check_node("DFT", 17, [floats(1, 4, 3, 1)])


def test_an_operator_from_a_later_opset_is_invalid() -> None:
    assert "not yet in opset 19" in refusal(model_of("Gelu", 19, [X])[0], INVALID)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Crop", {"border": [1, 2, 0, 1]}),
        ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 2]}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, -2.0]}),
        ("MeanVarianceNormalization", {}),
        ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 3.0}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ThresholdedRelu", {"alpha": 0.5}),
    ],
)
def test_experimental_operators(operator: str, attributes: dict[str, Any]) -> None:
    check_node(operator, 7, [floats(2, 2, 5, 6)], **attributes)


def test_dynamic_slice() -> None:
    check_node("DynamicSlice", 9, [X, i64([1]), i64([-1]), i64([2])], X[..., 1:-1])


def test_constant_fill() -> None:
    sevens = np.full((2, 3), 7, np.float32)
    check_node("ConstantFill", 7, [i64([2])], sevens, input_as_shape=1, extra_shape=[3], value=7.0)
    check_node("ConstantFill", 7, [floats(2, 3)], i64(sevens), dtype=7, value=7.0)
    check_node("ConstantFill", 7, [], sevens, shape=[2, 3], value=7.0)


def test_layer_normalization_before_onnx_had_it() -> None:
    check_node("LayerNormalization", 11, [X, floats(4), floats(4, seed=1)])
