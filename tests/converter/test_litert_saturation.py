"""Operators between bytes round and saturate at any ratio of scales, and never wrap."""

import re
from collections.abc import Sequence

import numpy as np
import onnx
import pytest

from development.comparison import assert_close
from support import f32, floats, i64, litert_outputs, reference_outputs, with_weights

SHAPE = (1, 4, 8, 8)
WEIGHTS = np.clip(floats(4, 4, 3, 3) * 50, -127, 127).astype(np.int8)
# `a` and `b` are each on a grid, and `y` is rounded to a third.
OPERATORS = {
    "requantize": "y = Identity(a)",
    "add": "y = Add(a, b)",
    "sub": "y = Sub(a, b)",
    "mul": "y = Mul(a, b)",
    "add a constant": "y = Add(a, half)",
    "mul by a constant": "y = Mul(a, half)",
    "add and relu": "s = Add(a, b)  y = Relu(s)",
    "concat": "y = Concat<axis=1>(a, b)",
    "max": "y = Max(a, b)",
    "relu": "y = Relu(a)",
    "leaky relu": "y = LeakyRelu<alpha=0.1>(a)",
    "prelu": "y = PRelu(a, slopes)",
    "hard swish": "y = HardSwish(a)",
    "hard sigmoid": "y = HardSigmoid(a)",
    "elu": "y = Elu(a)",
    "gelu": "y = Gelu(a)",
    "sigmoid": "y = Sigmoid(a)",
    "tanh": "y = Tanh(a)",
    "softmax": "y = Softmax(a)",
    "mean": "y = ReduceMean(a, last)",
    "global mean": "y = GlobalAveragePool(a)",
    "sum": "y = ReduceSum(a, last)",
    "average pool": "y = AveragePool<kernel_shape=[2,2]>(a)",
    "wide average pool": "y = AveragePool<kernel_shape=[6,6]>(a)",
    "max pool": "y = MaxPool<kernel_shape=[2,2]>(a)",
    "matmul": "y = MatMul(a, b)",
    "dense": "w = DequantizeLinear(matrix, unit)  y = MatMul(a, w)",
    "conv": "w = DequantizeLinear(filters, unit)  y = Conv(a, w)",
    "depthwise conv": "w = DequantizeLinear(taps, unit)  y = Conv<group=4>(a, w)",
    "transposed conv": "w = DequantizeLinear(filters, unit)  y = ConvTranspose(a, w)",
}
CONSTANTS = {
    "half": f32(0.5),
    "unit": f32(1 / 128),
    "slopes": f32([0.25, -0.5, 1, 0.5]).reshape(4, 1, 1),
    "last": i64([-1]),
    "filters": WEIGHTS,
    "taps": WEIGHTS[:, :1],
    "matrix": WEIGHTS.reshape(-1)[:64].reshape(8, 8),
}
POWERS = [-40, -31, -24, -20, *range(-17, 18), 20, 24, 31, 40]
Scales = tuple[float, float, float]


def copies(body: str, all_scales: Sequence[Scales], unsigned: bool) -> onnx.ModelProto:
    """One copy of the body for each set of scales, with inputs and an output of its own."""
    constants = {
        name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", body)
    }
    ports, nodes = [], []
    for k, scales in enumerate(all_scales):
        for name, scale, zero in zip("aby", scales, (-9, 20, 5), strict=True):
            constants[f"{name}_scale{k}"] = f32(scale)
            constants[f"{name}_zero"] = np.array(zero + 128, "u1") if unsigned else np.int8(zero)
        pair = "{0}_q{k} = QuantizeLinear({1}{k}, {0}_scale{k}, {0}_zero)"
        pair += "  {2}{k} = DequantizeLinear({0}_q{k}, {0}_scale{k}, {0}_zero)"
        ports += [f"float{list(SHAPE)} {name}_in{k}" for name in "ab"]
        nodes += [pair.format(name, f"{name}_in", name, k=k) for name in "ab"]
        nodes += [re.sub(r"\b([abswy])\b", rf"\g<1>{k}", body), pair.format("y", "y", "out", k=k)]
    outputs = ", ".join(f"out{k}" for k in range(len(all_scales)))
    return with_weights(
        f"g ({', '.join(ports)}) => ({outputs}) {{ {' '.join(nodes)} }}", **constants
    )


def wrong_steps(body: str, all_scales: Sequence[Scales], unsigned: bool) -> dict[Scales, int]:
    """Returns the most steps by which LiteRT is off, for the scales where that is over 1."""
    model = copies(body, all_scales, unsigned)
    feed = {
        f"{name}_in{k}": f32(np.rint(floats(*SHAPE, seed=side) * 60) * scales[side])
        for k, scales in enumerate(all_scales)
        for side, name in enumerate("ab")
    }
    expected = reference_outputs(model, feed)
    answers = litert_outputs(model, [feed])
    steps = {}
    for k, scales in enumerate(all_scales):
        own = np.array([answer[f"out{k}"] for answer in answers], np.float64)
        steps[scales] = round(np.abs(own - expected[f"out{k}"]).max() / scales[2])
    return {scales: count for scales, count in steps.items() if count > 1}


@pytest.mark.parametrize("unsigned", [False, True], ids=["i8", "u8"])
@pytest.mark.parametrize("name", OPERATORS)
def test_any_ratio_of_scales(name: str, unsigned: bool) -> None:
    # Near 0, float32 itself is off by many of the finest steps in a gelu.
    others = [0.0413 * 2.0**power for power in POWERS if name != "gelu" or power != -20]
    all_scales = [(1 / 32, 3 / 128, scale) for scale in others]
    if " b)" in OPERATORS[name]:
        all_scales += [(1 / 32, scale, 0.05) for scale in others]
    assert wrong_steps(OPERATORS[name], all_scales, unsigned) == {}


def test_huge_floats_saturate() -> None:
    model = with_weights(
        """g (float[16] x) => (y) { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }""",
        s=f32(0.5),
        z=np.array(-3, "i1"),
    )
    for answer in litert_outputs(model, [{"x": f32([np.inf, -np.inf, 1e30, -1e30] * 4)}]):
        assert np.array_equal(np.asarray(answer["y"]), [65, -62.5] * 8)


def test_one_scale_of_open_length() -> None:
    model = "g (int8[3] q, float[k] scale) => (float[3] y) { y = DequantizeLinear(q, scale) }"
    for answer in litert_outputs(model, [{"q": np.array([1, 2, 3], "i1"), "scale": f32([0.5])}]):
        assert np.array_equal(np.asarray(answer["y"]), [0.5, 1, 1.5])


@pytest.mark.parametrize("scale", [np.inf, np.nan, 0, 1e-40, -0.5])
def test_a_scale_that_is_no_positive_normal_number(scale: float) -> None:
    """A quantizer gives the first to a mask. `r` rounds what that scale has made NaN."""
    model = with_weights(
        """g (float[4,8] x) => (q, r) {
            q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
            n = Neg(d)  p = QuantizeLinear(n, unit, z)  u = DequantizeLinear(p, unit, z)
            r = Relu(u) }""",
        s=f32(scale),
        unit=f32(1 / 8),
        z=np.int8(3),
    )
    feed = {"x": f32([[-np.inf, np.inf, 0, 1, -1, 7, -3e20, 0]] * 4)}
    for answer in litert_outputs(model, [feed]):
        assert_close(answer, reference_outputs(model, feed), rtol=0, atol=0)


@pytest.mark.parametrize("scale", [np.inf, 0, 1e-40, -0.5])
@pytest.mark.parametrize("name", ["dense", "conv"])
def test_such_a_scale_for_one_channel_of_weights(name: str, scale: float) -> None:
    weights = CONSTANTS["matrix" if name == "dense" else "filters"]
    axis = 1 if name == "dense" else 0
    scales = np.full(weights.shape[axis], 1 / 128, np.float32)
    scales[1] = scale
    model = with_weights(
        f"""g (float{list(SHAPE)} x) => (y) {{
            q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
            w = DequantizeLinear<axis={axis}>(weights, scales)
            p = {"MatMul" if name == "dense" else "Conv"}(a, w)  y = QuantizeLinear(p, t, z) }}""",
        weights=weights,
        scales=scales,
        s=f32(1 / 32),
        t=f32(1 / 4),
        z=np.int8(3),
    )
    feed = {"x": floats(*SHAPE)}
    for answer in litert_outputs(model, [feed]):
        expected = np.asarray(reference_outputs(model, feed)["y"])
        assert np.abs(np.asarray(answer["y"], np.int32) - expected).max() <= 1
