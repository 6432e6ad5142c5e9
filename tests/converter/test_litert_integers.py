"""Quantized models as LiteRT files that have no float operator."""

import re
from collections import Counter
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Array
from support import converted, f32, floats, i64, litert_outputs, reference_outputs, with_weights

IMAGE = "1,8,10,10"
# The grids by name: a scale, and a zero point for signed bytes.
GRIDS = {
    "wide": (0.04, -9),
    "narrow": (0.0125, 20),
    "positive": (0.0235, -128),
    "unit": (1 / 256, -128),
    "fraction": (1 / 300, -128),
    "tiny": (1 / 4000, -128),
    "fine": (1e-4, -20),
    "finest": (1e-7, -20),
}


def weight(*shape: int, seed: int = 0) -> Array:
    return np.clip(floats(*shape, seed=seed) * 50, -127, 127).astype(np.int8)


def product(name: str, *shape: int, axis: int = 0) -> dict[str, Array]:
    scales = f32(np.linspace(0.001, 0.003, shape[axis]))
    return {f"{name}_bytes": weight(*shape), f"{name}_scales": scales}


def qdq(body: str, result: str, shape: str, unsigned: bool, **constants: Array) -> onnx.ModelProto:
    """The body takes `x` on the wide grid to `y`. In it, `a = Round<GRID>(b)` is a pair."""
    text = f"x = Round<wide>(input)  {body}  output = Round<{result}>(y)"
    pair = r"\1_q = QuantizeLinear(\3, \2, \2_0)  \1 = DequantizeLinear(\1_q, \2, \2_0)"
    for name in set(re.findall(r"Round<(\w+)>", text)):
        scale, zero = GRIDS[name]
        constants[name] = f32(scale)
        constants[f"{name}_0"] = np.array(zero + 128, "u1") if unsigned else np.array(zero, "i1")
    text = re.sub(r"(\w+) = Round<(\w+)>\((\w+)\)", pair, text)
    return with_weights(f"g (float[{shape}] input) => (output) {{ {text} }}", **constants)


def case(
    body: str, result: str = "wide", shape: str = IMAGE, steps: int = 1, **constants: Array
) -> dict[str, Any]:
    return {"body": body, "result": result, "shape": shape, "steps": steps, **constants}


def layer(operator: str, *shape: int, axis: int = 0, then: str = "", **more: Any) -> dict[str, Any]:
    outputs = more.pop("outputs", shape[axis])
    weights = f"w = DequantizeLinear<axis={axis}>(w_bytes, w_scales)"
    body = f"{weights}  {'a' if then else 'y'} = {operator}(x, w, b)  {then}"
    more["shape"] = more.pop("on", IMAGE)
    return case(body, **{**product("w", *shape, axis=axis), "b": floats(outputs), **more})


OTHER = "t = Transpose<perm=[0,1,3,2]>(x)  u = Round<narrow>(t)"
POOL = "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"
UP = "ConvTranspose<strides=[2,2]"
BOUNDS = {"low": f32(-0.5), "high": f32(1.7)}
TWICE = f32([1, 1, 2, 2])
LEAST = np.arange(-128, 128, 16).astype(np.int8).reshape(2, 8, 1, 1)
CASES = {
    "small conv": layer("Conv", 1, 8, 1, 1),
    "padded conv": layer("Conv<strides=[2,2], pads=[1,1,1,1]>", 4, 8, 3, 3, then="y = Relu(a)"),
    "clamped conv": layer("Conv", 4, 8, 3, 3, then="y = Clip(a, low, high)", **BOUNDS),
    "dead channel": layer("Conv", 4, 8, 3, 3, w_scales=f32([1e-3, 1e-12, 1e-3, 1e-30])),
    "least weight": layer("Conv", 2, 8, 1, 1, w_bytes=LEAST),
    "depthwise": layer("Conv<group=8, dilations=[2,2], pads=[2,2,2,2]>", 16, 1, 3, 3),
    "grouped": layer("Conv<group=2>", 6, 4, 3, 3),
    "one axis": layer("Conv<pads=[2,0]>", 4, 8, 3, on="1,8,10"),
    "transposed": layer(f"{UP}>", 8, 4, 2, 2, axis=1, then="y = Relu(a)", result="positive"),
    "cropped": layer(f"{UP}, pads=[1,1,1,1], output_padding=[1,1]>", 8, 4, 3, 3, axis=1),
    "lengthened": layer(f"{UP}, output_padding=[1,1]>", 8, 4, 3, 3, axis=1),
    "transposed, open": layer(f"{UP}, pads=[1,1,1,1]>", 8, 4, 3, 3, axis=1, on="1,8,h,w"),
    "transposed groups": layer(f"{UP}, group=2>", 8, 3, 3, 3, axis=1, outputs=6),
    "dense": layer("Gemm<transB=1>", 5, 8, on="3,8"),
    "matmul": case(f"{OTHER}  v = Mul(u, c)  s = Round<narrow>(v)  y = MatMul(x, s)", c=f32(0.2)),
    "add": case(f"{OTHER}  a = Add(x, u)  y = Relu(a)"),
    "sub": case(f"{OTHER}  y = Sub(u, x)"),
    "mul": case(f"{OTHER}  y = Mul(u, x)"),
    "max": case(f"{OTHER}  y = Max(u, x)"),
    "add a number": case("y = Add(x, c)", c=f32(0.3)),
    "sub from a number": case("y = Sub(c, x)", c=f32(0.3)),
    "mul by a number": case("y = Mul(c, x)", c=f32(-0.7)),
    "div by a number": case("y = Div(x, c)", c=f32(3)),
    "add a picture": case("y = Add(x, c)", c=floats(8, 10, 10)),
    "mul by a picture": case("y = Mul(x, c)", steps=2, c=floats(8, 10, 10) / 2),
    "mul by channel": case("y = Mul(x, c)", "narrow", c=f32(np.logspace(-3, 2, 8))[:, None, None]),
    "normalize": case("a = Sub(x, c)  y = Div(a, d)", c=floats(10), d=floats(10) ** 2 + 0.5),
    "relu": case("y = Relu(x)", "positive"),
    "relu within a grid": case("y = Relu(x)", "narrow"),
    "clip": case("y = Clip(x, low, high)", **BOUNDS),
    "hard swish": case("y = HardSwish(x)"),
    "hard sigmoid": case("y = HardSigmoid(x)", "unit"),
    "wide hard sigmoid": case("y = HardSigmoid<alpha=0.3>(x)"),
    "sigmoid": case("y = Sigmoid(x)", "unit"),
    "rescaled sigmoid": case("y = Sigmoid(x)", "fraction"),
    "fine sigmoid": case("y = Sigmoid(x)", "tiny"),
    "silu": case("a = Sigmoid(x)  y = Mul(x, a)"),
    "tanh": case("y = Tanh(x)", "narrow"),
    "gelu": case("y = Gelu(x)"),
    "elu": case("y = Elu(x)"),
    "leaky relu": case("y = LeakyRelu<alpha=0.1>(x)"),
    "prelu": case("y = PRelu(x, c)", c=floats(8, 1, 1) / 4),
    "erf": case("a = Div(x, c)  y = Erf(a)", "narrow", c=f32(1.4142)),
    "mish": case("y = Mish(x)"),
    "softmax": case("y = Softmax<axis=1>(x)", "fraction"),
    "max pool": case(f"y = MaxPool<{POOL}>(x)"),
    "rectified max pool": case(f"a = Round<positive>(x)  y = MaxPool<{POOL}>(a)", "positive"),
    "average": case("y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)", "narrow"),
    "large average": case("y = AveragePool<kernel_shape=[6,6]>(x)"),
    "average with pads": case(f"y = AveragePool<{POOL}, count_include_pad=1>(x)"),
    "average within pads": case(f"y = AveragePool<{POOL}>(x)"),
    "average, open": case(f"y = AveragePool<{POOL}>(x)", shape="1,8,h,w"),
    "average, rounded up": case(f"y = AveragePool<{POOL}, ceil_mode=1, count_include_pad=1>(x)"),
    "mean": case("y = GlobalAveragePool(x)", "narrow"),
    "mean of a function": case("a = HardSwish(x)  y = GlobalAveragePool(a)", "narrow"),
    "sum": case("y = ReduceSum(x, axes)", axes=i64([1])),
    "largest": case("y = ReduceMax(x, axes)", axes=i64([1])),
    "where": case(f"{OTHER}  y = Where(c, x, u)", c=floats(10, 10) > 0),
    "concat": case(f"{OTHER}  y = Concat<axis=1>(x, u, c)", c=floats(1, 2, 10, 10)),
    "long concat": case("y = Concat<axis=1>(x, x, x, x, x, x)"),
    "bilinear": case('y = Resize<mode="linear">(x, , c)', c=TWICE),
    "nearest": case("y = Resize(x, , c)", "narrow", c=f32([1, 1, 3, 3])),
    "nearest, open": case(
        'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , c)',
        shape="n,8,h,w",
        c=TWICE,
    ),
    "pad": case("y = Pad(x, pads, c)", pads=i64([0, 0, 1, 2, 0, 0, 0, 1]), c=f32(1)),
    "reflect": case('y = Pad<mode="reflect">(x, pads)', pads=i64([0, 0, 1, 2, 0, 0, 0, 1])),
    "depth to space": case("y = DepthToSpace<blocksize=2>(x)"),
    "slice": case("y = Slice(x, a, b, c, c)", a=i64([1]), b=i64([9]), c=i64([2])),
    "gather": case("y = Gather<axis=1>(x, c)", c=i64([3, -1, 0])),
    "expand": case("y = Expand(x, c)", c=i64([2, 1, 1, 1])),
    "tile": case("y = Tile(x, c)", c=i64([1, 2, 1, 2])),
}


def check_integers(
    model: onnx.ModelProto, x: Array, ports: str, *flags: str, steps: int = 1
) -> Any:
    """Returns the file's report, once it is known to be true and the answers right."""
    expected = np.asarray(reference_outputs(model, {"input": x})["output"])
    with converted(model, [f"--ports={ports}", *flags], ".tflite") as path:
        report = driver.report("inspect", path)
        assert [each for each in report["operator_types"] if each["uses_floats"]] == []
        [source], [result] = report["inputs"], report["outputs"]
        limits = np.iinfo(ports)
        numbers = np.rint(x / f32(source["scale"])) + source["zero_point"]
        feed = {"input": np.clip(numbers, limits.min, limits.max).astype(ports)}
        wanted = np.rint(expected / result["scale"]) + result["zero_point"]
        assert len(np.unique(wanted)) > 2
        for delegate in True, False:
            [answer] = litert.run(path, [feed], delegate)
            actual = np.asarray(answer["output"])
            assert (actual.dtype, actual.shape) == (ports, wanted.shape)
            assert np.abs(actual - wanted).max() <= steps
        if "?" not in source["type"]:
            reported: Counter[str] = Counter()
            for fallback in report["fallbacks"]["xnnpack"]:
                reported[fallback["operator"]] += fallback["count"]
            assert reported == litert.left_by_xnnpack(path)
    return report


def sample(shape: str) -> Array:
    sizes = [int(size) if size.isdigit() else 7 for size in shape.split(",")]
    return f32(1.5 * floats(*sizes))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("unsigned", [False, True], ids=["i8", "u8"])
def test_an_operator_runs_on_bytes(name: str, unsigned: bool) -> None:
    parts = dict(CASES[name])
    steps = parts.pop("steps")
    model = qdq(unsigned=unsigned, **parts)
    check_integers(model, sample(parts["shape"]), "uint8" if unsigned else "int8", steps=steps)


@pytest.mark.parametrize(
    "name",
    ["padded conv", "hard swish", "hard sigmoid", "silu", "relu within a grid", "average", "mean"],
)
def test_xnnpack_takes_it_all(name: str) -> None:
    parts = {key: value for key, value in CASES[name].items() if key != "steps"}
    flags = ["--math=fast"] if name == "hard swish" else []
    report = check_integers(qdq(unsigned=False, **parts), sample(IMAGE), "int8", *flags)
    assert report["fallbacks"]["xnnpack"] == []


@pytest.mark.parametrize("result", ["fine", "finest"])
@pytest.mark.parametrize("name", ["add", "mul", "hard swish", "relu within a grid", "padded conv"])
def test_a_result_on_a_far_finer_grid_saturates(name: str, result: str) -> None:
    parts = {key: value for key, value in CASES[name].items() if key != "steps"}
    model, feed = qdq(unsigned=False, **parts | {"result": result}), {"input": sample(IMAGE)}
    expected = np.asarray(reference_outputs(model, feed)["output"])
    with converted(model, [], ".tflite") as path:
        for delegate in True, False:
            [answer] = litert.run(path, [feed], delegate)
            assert np.abs(answer["output"] - expected).max() < 1.5 * GRIDS[result][0]


def test_weights_with_a_zero_point_take_the_unsigned_kernels() -> None:
    body = """w = DequantizeLinear(bytes, scale, zero)  a = Conv(x, w, b)  r = Round<wide>(a)
        y = HardSwish(r)"""
    constants = {"bytes": weight(4, 8, 3, 3).view("u1") ^ 128, "b": floats(4)}
    model = qdq(body, "wide", IMAGE, True, scale=f32(0.002), zero=np.array(131, "u1"), **constants)
    report = check_integers(model, sample(IMAGE), "uint8", steps=2)
    assert {each["result_type"] for each in report["operator_types"]} == {"u8"}


@pytest.mark.parametrize(
    ("body", "constants", "left"),
    [
        ("y = Conv(x, c)", {"c": floats(4, 8, 3, 3) / 9}, "CONV_2D"),
        ("y = Add(x, c)", {"c": np.where(floats(10, 10) > 0, floats(10, 10), f32(-1e4))}, "ADD"),
    ],
    ids=["float weights", "a mask"],
)
def test_what_bytes_would_spoil_stays_on_floats(
    body: str, constants: dict[str, Array], left: str
) -> None:
    with converted(qdq(body, "wide", IMAGE, False, **constants), (), ".tflite") as path:
        groups = driver.report("inspect", path)["operator_types"]
    assert {each["result_type"] for each in groups if each["operator"] == left} == {"f32"}


def test_an_index_is_found_among_bytes() -> None:
    model = with_weights(
        """g (float[3,40] x) => (int64[3,1] y) {
            q = QuantizeLinear(x, s)  a = DequantizeLinear(q, s)  y = ArgMax<axis=1>(a) }""",
        s=f32(0.5),
    )
    x = floats(3, 40)
    with converted(model, ["--ports=int8"], ".tflite") as path:
        groups = driver.report("inspect", path)["operator_types"]
        [answer] = litert.run(path, [{"x": (np.rint(x * 2).clip(0) - 128).astype(np.int8)}])
    assert not any(each["uses_floats"] for each in groups)
    assert np.array_equal(
        np.asarray(answer["y"]), np.asarray(reference_outputs(model, {"x": x})["y"])
    )


def test_a_source_with_ports_of_bytes_is_one_product() -> None:
    model = with_weights(
        """g (int8[3,8] x) => (int8[3,5] y) {
            a = DequantizeLinear(x, s, z)  w = DequantizeLinear<axis=1>(w_bytes, w_scales)
            b = MatMul(a, w)  y = QuantizeLinear(b, s, z) }""",
        s=f32(0.05),
        z=np.array(3, "i1"),
        **product("w", 8, 5, axis=1),
    )
    feed = {"x": weight(3, 8)}
    with converted(model, (), ".tflite") as path:
        report = driver.report("inspect", path)
        [answer] = litert.run(path, [feed])
    assert report["operators"] == {"FULLY_CONNECTED": 1}
    assert (report["outputs"][0]["scale"], report["outputs"][0]["zero_point"]) == (f32(0.05), 3)
    expected = np.asarray(reference_outputs(model, feed)["y"], int)
    assert np.abs(np.asarray(answer["y"]) - expected).max() <= 1


def test_bytes_from_a_table_and_a_constant_are_added() -> None:
    """No tensor carries the first grid, so its `dequantize` becomes a cast, and must stay one."""
    model = with_weights(
        """g (int64[1,4] x) => (y) {
            a = Gather(table, x)  b = DequantizeLinear(a, s, z)
            sum = Add(b, offsets)  y = QuantizeLinear(sum, t, z) }""",
        table=weight(8, 4).view(np.uint8),
        offsets=floats(1, 4, 4),
        s=f32(0.02),
        t=f32(0.03),
        z=np.uint8(128),
    )
    feed = {"x": i64([[0, 7, 3, 3]])}
    for answer in litert_outputs(model, [feed]):
        assert_close(answer, reference_outputs(model, feed), rtol=0, atol=0)
