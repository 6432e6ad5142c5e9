"""QDQ graphs run from bytes to bytes in a .pith file, and give what their floats would."""

import numpy as np
import pytest

from development import driver
from support import converted, f32, floats, i64, operators, outputs, reference_outputs
from support.single import Fed, Graph

FLOAT_FREE = {"quantize": 1, "dequantize": 1}


class Quantized(Graph):
    """Puts each result on a grid of its own, as a static quantizer does.

    With uint8, the weights have zero points too.
    """

    def __init__(self, kind=np.int8):
        super().__init__()
        self.kind, self.scale_of, self.random = kind, {}, np.random.default_rng(0)

    def rounded(self, x, scale, zero=-3):
        grid = f32(scale), np.array(zero + (128 if self.kind == np.uint8 else 0), self.kind)
        y = self.add("DequantizeLinear", self.add("QuantizeLinear", x, *grid), *grid)
        self.scale_of[y] = np.float32(scale)
        return y

    def input(self, *shape):
        return self.rounded(Fed(floats(*shape)), 0.0213, 7)

    def product(self, op, x, shape, axis=0, **attributes):
        channels = shape[axis]
        depth = np.prod(shape) / channels
        scales = f32(self.random.uniform(0.5, 1, channels) / 70 / np.sqrt(depth))
        integers = self.random.integers(-128, 128, shape).astype(np.int8)
        zeros = None
        if self.kind == np.uint8:
            integers, zeros = (
                integers.view(np.uint8),
                self.random.integers(120, 136, channels, "u1"),
            )
            zeros[:2] = 0, 255
            scales[:2] /= 50
        weights = self.add("DequantizeLinear", integers, scales, zeros, axis=axis)
        steps = self.random.integers(-3000, 3000, channels).astype(np.int32)
        bias = self.add("DequantizeLinear", steps, scales * self.scale_of[x], axis=0)
        return self.add(op, x, weights, bias, **attributes)

    def check(self, y, scale=0.0173, zero=-3, flipped=0.002):
        """Returns the operators, once all but a few near ties have the reference's value."""
        model = self.model(self.rounded(y, scale, zero))
        (ours,) = outputs(model, self.inputs).values()
        (theirs,) = reference_outputs(model, self.inputs).values()
        assert ours.shape == theirs.shape and len(np.unique(theirs)) > 8
        steps = np.abs(ours - theirs) / scale
        assert steps.max() < 1.01 and np.mean(steps > 0.5) <= flipped
        return operators(model, ["--verify-rewrites"])


def assert_on_bytes(found, op):
    assert op in found and found.items() >= FLOAT_FREE.items(), found


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("x", "weights", "attributes", "op"),
    [
        ((2, 3, 17, 19), (24, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}, "integer_conv"),
        ((1, 16, 9, 9), (70, 16, 1, 1), {}, "integer_conv"),
        ((1, 8, 9, 9), (8, 8, 3, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 1]}, "integer_conv"),
        ((1, 5, 40), (9, 5, 4), {"dilations": [3], "pads": [4, 1]}, "integer_conv"),
        ((1, 32, 8, 8), (32, 4, 3, 3), {"group": 8, "pads": [1] * 4}, "integer_conv"),
        ((1, 12, 8, 8), (24, 1, 3, 3), {"group": 12}, "integer_conv"),
        ((1, 48, 8, 8), (72, 16, 1, 1), {"group": 3}, "integer_conv"),
        ((1, 4, 5, 6, 7), (4, 1, 3, 3, 3), {"group": 4}, "integer_conv"),
        ((2, 24, 9, 11), (24, 1, 3, 3), {"group": 24, "pads": [1] * 4}, "integer_depthwise"),
        ((1, 35, 14, 9), (35, 1, 5, 3), {"group": 35, "strides": [2, 2]}, "integer_depthwise"),
        ((2, 7, 300), (7, 1, 9), {"group": 7, "pads": [8, 0]}, "integer_depthwise"),
    ],
)
def test_convolutions(kind, x, weights, attributes, op):
    graph = Quantized(kind)
    y = graph.product("Conv", graph.input(*x), weights, **attributes)
    assert_on_bytes(graph.check(graph.add("Clip", y, f32(-0.5), f32(1.2))), op)


@pytest.mark.parametrize(
    ("window", "attributes"),
    [
        ((2, 2), {"strides": [2, 2]}),
        ((4, 4), {"strides": [2, 2], "pads": [1] * 4}),
        ((3, 3), {"strides": [2, 3], "pads": [1, 0, 1, 0], "output_padding": [1, 2]}),
        ((3, 1), {"strides": [1, 2]}),
        ((3, 4), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((3, 2), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((7,), {"strides": [3], "pads": [2, 3]}),
    ],
)
@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_transposed_convolutions(kind, window, attributes):
    graph = Quantized(kind)
    x = graph.input(2, 6, *(7, 9)[: len(window)])
    y = graph.product("ConvTranspose", x, (6, 5, *window), axis=1, **attributes)
    assert_on_bytes(graph.check(y), "integer_conv")


@pytest.mark.parametrize("depth", [37, 64])
def test_dense_layers(depth):
    graph = Quantized()
    y = graph.product("Gemm", graph.input(30, depth), (50, depth), transB=1)
    assert_on_bytes(graph.check(graph.add("Relu", y)), "integer_dense")


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("other", [(2, 20, 9, 9), (2, 20, 1, 1)])
def test_arithmetic(kind, op, other):
    graph = Quantized(kind)
    y = graph.add(op, graph.input(2, 20, 9, 9), graph.rounded(Fed(floats(*other, seed=1)), 0.0137))
    found = graph.check(graph.add("Relu", y))
    assert found == {
        "quantize": 2,
        "dequantize": 1,
        f"integer_{'mul' if op == 'Mul' else 'add'}": 1,
    }


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize(
    ("x", "constant"),
    [
        ((2, 9, 32, 3), (3,)),
        ((1, 11, 13, 5), (5,)),
        ((2, 70, 6, 7), (70, 1, 1)),
        ((9, 600), (600,)),
    ],
)
def test_arithmetic_with_a_constant_for_each_channel(kind, op, x, constant):
    graph = Quantized(kind)
    numbers = floats(*constant, seed=1)
    numbers.flat[0] = 0
    found = graph.check(graph.add("Relu", graph.add(op, numbers, graph.input(*x))))
    assert_on_bytes(found, "integer_depthwise")


@pytest.mark.parametrize("op", ["HardSwish", "Sigmoid", "Gelu", "Tanh", "Erf", "Identity"])
def test_functions_go_by_table(op):
    graph = Quantized()
    x = graph.input(3, 700)
    y = graph.add("Mul", graph.add(op, graph.add("Add", x, f32(0.25))), x)
    assert graph.check(y) == {**FLOAT_FREE, "lookup": 1}


@pytest.mark.parametrize(
    ("op", "attributes", "fused"),
    [
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, "max_pool"),
        ("AveragePool", {"kernel_shape": [3, 2], "pads": [1] * 4}, "average_pool"),
        (
            "AveragePool",
            {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1},
            "average_pool",
        ),
        ("GlobalAveragePool", {}, "mean"),
    ],
)
@pytest.mark.parametrize("channels", [5, 70])
def test_pools(op, attributes, fused, channels):
    graph = Quantized()
    x = graph.rounded(graph.product("Conv", graph.input(4, 3, 6, 7), (channels, 3, 1, 1)), 0.0131)
    assert_on_bytes(graph.check(graph.add(op, x, **attributes)), f"integer_{fused}")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing(mode):
    graph = Quantized()
    y = graph.add("Resize", graph.input(2, 5, 9, 7), None, None, i64([2, 5, 131, 43]), mode=mode)
    assert graph.check(y, 0.0213, 7) == {**FLOAT_FREE, "resize": 1}


def test_concatenation_and_padding():
    graph = Quantized(np.uint8)
    x = graph.input(1, 8, 6, 6)
    other = graph.rounded(graph.product("Conv", x, (8, 8, 1, 1)), 0.03)
    joined = graph.rounded(graph.add("Concat", x, other, axis=1), 0.03)
    found = graph.check(graph.add("Pad", joined, i64([0, 0, 1, 2] * 2)), 0.03)
    assert_on_bytes(found, "concat")


@pytest.mark.parametrize("op", ["Conv", "Add", "Mul"])
def test_exact_ties_go_to_even(op):
    graph = Quantized()
    x = graph.rounded(Fed(floats(1, 4, 9, 9)), 2**-5, 0)
    integers = graph.random.integers(-9, 9, (6, 4, 1, 1)).astype(np.int8)
    other = (
        graph.add("DequantizeLinear", integers, f32(2**-4))
        if op == "Conv"
        else graph.rounded(Fed(floats(1, 4, 9, 9, seed=1)), 2**-4, 0)
    )
    graph.check(graph.add(op, x, other), 2**-4, 0, flipped=0)


def test_a_bias_between_the_steps_of_the_sums_is_kept():
    graph = Quantized()
    weights = graph.add("DequantizeLinear", np.full((4, 1, 1, 1), 3, np.int8), f32(0.29))
    graph.check(graph.add("Conv", graph.input(1, 4, 20, 20), weights, floats(4) / 9, group=4))


@pytest.mark.parametrize("tiny", [1e-10, 1e-20])
def test_a_dead_channel_leaves_its_layer_on_bytes(tiny):
    graph = Quantized()
    integers = graph.random.integers(-127, 128, (3, 8, 3, 3)).astype(np.int8)
    weights = graph.add("DequantizeLinear", integers, f32([0.0011, tiny, tiny]), axis=0)
    y = graph.add("Conv", graph.input(1, 8, 9, 9), weights, f32([0, 1.5, 0]))
    assert_on_bytes(graph.check(y), "integer_conv")


def test_sums_finer_than_the_result_still_saturate():
    graph = Quantized()
    graph.check(graph.product("Conv", graph.input(1, 1, 60, 60), (16, 1, 1, 1)), 0.00007)


@pytest.mark.parametrize("order", [0, 1])
def test_a_bias_in_int32_joins_the_product(order):
    graph = Graph()
    q, scale, zero = graph.add_all("DynamicQuantizeLinear", 3, Fed(floats(1, 40, 50)))
    weights = np.random.default_rng(0).integers(0, 256, (24, 40, 11), np.uint8)
    sums = graph.add("ConvInteger", q, weights, zero, np.array(120, np.uint8), pads=[5, 5])
    both = graph.add("Mul", scale, f32(0.01))
    bias = graph.add("Cast", graph.add("Floor", graph.add("Div", floats(1, 24, 1), both)), to=6)
    biased = graph.add("Add", *((sums, bias) if order else (bias, sums)))
    model = graph.model(graph.add("Mul", graph.add("Cast", biased, to=1), both))
    (ours,) = outputs(model, graph.inputs).values()
    (theirs,) = reference_outputs(model, graph.inputs).values()
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    found = operators(model)
    assert found["quantized_conv"] == 1 and "add" not in found


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_nan_becomes_the_least_byte(kind):
    graph = Quantized(kind)
    graph.check(graph.add("Sqrt", graph.input(3, 700)))


def test_a_huge_dilation_takes_little_memory():
    graph = Quantized()
    window = {"group": 4, "dilations": [300_000], "pads": [300_000] * 2}
    y = graph.product("Conv", graph.input(1, 4, 30), (4, 1, 3), **window)
    assert_on_bytes(graph.check(y), "integer_conv")


def test_large_tensors_go_in_bands(tmp_path):
    graph = Quantized()
    wide = graph.rounded(graph.product("Conv", graph.input(1, 3, 200, 150), (40, 3, 1, 1)), 0.0191)
    gated = graph.rounded(graph.add("HardSwish", wide), 0.0113, -90)
    filtered = graph.product("Conv", gated, (40, 1, 3, 3), group=40, pads=[1] * 4)
    summed = graph.rounded(graph.add("Add", graph.rounded(filtered, 0.0171), wide), 0.0233)
    pooled = graph.add("MaxPool", summed, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = graph.product("Conv", graph.rounded(pooled, 0.0233), (8, 40, 3, 3), pads=[1] * 4)
    graph.check(y, 0.0377)
    with converted(graph.model(graph.rounded(y, 0.0377))) as path:
        # The sum alone would hold two whole tensors.
        assert driver.report("inspect", path)["working_memory"]["bytes"] < 2 * 200 * 150 * 40
