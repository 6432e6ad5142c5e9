"""Where LiteRT's kernels need help: empty tensors, infinities, many axes and shared memory."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from support import (
    check_litert,
    converted,
    f32,
    floats,
    i64,
    litert_operators,
    litert_outputs,
    reference_outputs,
    with_weights,
)

CONSTANTS = {
    "w": floats(4, 4, 2, 2),
    "taps": floats(4, 1, 2, 2),
    "matrix": floats(5, 3),
    "border": i64([0, 0, 1, 1, 0, 0, 1, 1]),
    "twice": f32([1, 1, 2, 2]),
    "half": f32(0.5),
    "little": f32(1e-3),
    "left": floats(2, 3),
    "lowest": f32(np.finfo(np.float32).min),
    "last": i64(-1),
    "ends": i64([-1, 0, -2]),
    "first": i64([0]),
    "second": i64([1]),
    "fourth": i64([3]),
}


def graph(inputs: str, body: str, **constants: Any) -> onnx.ModelProto:
    used = {k: v for k, v in (CONSTANTS | constants).items() if re.search(rf"\b{k}\b", body)}
    return with_weights(f"g ({inputs}) => (y) {{ {body} }}", **used)


# Stand-in sizes


@pytest.mark.parametrize(
    ("inputs", "body", "constants", "shapes"),
    [
        ("float[n,c,h,v] x", "y = Conv<strides=[2,2]>(x, w)", {}, [[1, 4, 2, 2]]),
        (
            "float[n,c,h,v] x",
            "p = Conv<strides=[2,2]>(x, w)  f = Reshape(p, rows)  y = Add(f, places)",
            {"rows": i64([0, 4, -1]), "places": floats(49)},
            None,
        ),
        ("float[n,k] a, float[?,?] b", "s = Add(a, b)  y = MatMul(s, matrix)", {}, None),
        ("float[t] x", "y = Reshape(x, frames)", {"frames": i64([-1, 160])}, [[160]]),
        ("float[t] x", "y = Slice(x, fourth, far)", {"far": i64([10**6])}, [[4]]),
    ],
)
def test_a_file_runs_as_it_is(inputs: str, body: str, constants: Any, shapes: Any) -> None:
    model = graph(inputs, body, **constants)
    with converted(model, (), ".tflite") as path:
        interpreter = litert.module("interpreter").Interpreter(str(path))
        interpreter.allocate_tensors()
        ports = interpreter.get_input_details()
    assert shapes is None or [list(port["shape"]) for port in ports] == shapes
    check_litert(model, {port["name"]: floats(*port["shape"]) for port in ports})


def test_four_bits_after_many_strides_of_an_open_length() -> None:
    layers = "  ".join(f"c{k + 1} = Conv<strides=[2]>(c{k}, k)" for k in range(7))
    body = f"{layers}  t = Transpose<perm=[0,2,1]>(c7)  y = MatMul(t, table)"
    model = graph("float[n,32,t] c0", body, k=floats(32, 32, 3) / 10, table=floats(32, 64))
    for answer in litert_outputs(model, [{"c0": floats(2, 32, 600)}], ["--weights=int4"]):
        assert np.shape(answer["y"]) == (2, 3, 64)


# Empty tensors

ON_PICTURES = [
    "y = Conv(x, w)",
    "y = Conv<group=4>(x, taps)",
    "c = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)  r = Relu(c)  y = Conv(r, w)",
    "y = ConvTranspose<strides=[2,2]>(x, w)",
    "y = MaxPool<kernel_shape=[2,2]>(x)",
    "y = AveragePool<kernel_shape=[2,2]>(x)",
    "y = MatMul(left, x)",
    "c = Conv(x, w)  y = ReduceSum(c, first)",
    "c = Conv(x, w)  s = Shape(c)  y = Expand(half, s)",
    "c = Conv(x, w)  d = Concat<axis=0>(c, c)  y = Conv(d, w)",
]
ON_ANY_AXIS = [
    "y = Softmax(x)",
    "y = LogSoftmax<axis=0>(x)",
    "t = Transpose<perm=[0,1,3,2]>(x)  y = MatMul(x, t)",
    "t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(t, x)  p = Softmax(s)  y = MatMul(p, t)",
    'y = Resize<mode="linear">(x, , twice)',
    "y = ReduceMax(x, fourth)",
]


@pytest.mark.parametrize("is_found", [False, True], ids=["given", "found"])
@pytest.mark.parametrize(
    ("body", "axis"),
    [(body, 0) for body in ON_PICTURES] + [(body, k) for body in ON_ANY_AXIS for k in (0, 3)],
)
def test_an_axis_may_be_empty(body: str, axis: int, is_found: bool) -> None:
    whole = floats(2, 4, 3, 5)
    masks = [np.arange(whole.shape[axis]) < count for count in (0, 2, 0, 1)]
    if is_found:
        kept = f"x = Compress<axis={axis}>(whole, keep)  {body}"
        model = graph(f"float[2,4,3,5] whole, bool[{whole.shape[axis]}] keep", kept)
        check_litert(model, *({"whole": whole, "keep": mask} for mask in masks))
    else:
        model = graph("float[n,4,3,5] x" if axis == 0 else "float[2,4,3,n] x", body)
        check_litert(model, *({"x": whole.compress(mask, axis)} for mask in masks))


@pytest.mark.parametrize("join", ["Concat<axis=2>", "Add"])
def test_two_inputs_may_be_empty_together(join: str) -> None:
    body = f"c = Conv(a, w)  j = {join}(c, b)  y = MaxPool<kernel_shape=[2,2]>(j)"
    feeds = ({"a": floats(n, 4, 3, 5), "b": floats(n, 4, 2, 4)} for n in (0, 2, 0))
    check_litert(graph("float[n,4,3,5] a, float[n,4,2,4] b", body), *feeds)


def test_a_window_may_see_only_its_border() -> None:
    model = graph("float[1,4,t] x", "y = Conv<pads=[2,2]>(x, k)", k=floats(4, 4, 3))
    check_litert(model, *({"x": floats(1, 4, t)} for t in (3, 0, 1)))


def test_an_integer_graph_with_an_open_batch_stays_on_bytes() -> None:
    body = """a = DequantizeLinear(x, half, zero)  k = DequantizeLinear(bytes, little)
        c = Conv(a, k)  y = QuantizeLinear(c, half, zero)"""
    weights = (floats(4, 4, 2, 2) * 30).astype(np.int8)
    model = graph("int8[n,4,3,5] x", body, bytes=weights, zero=np.array(0, np.int8))
    assert not {"DEQUANTIZE", "QUANTIZE", "CAST"} & set(litert_operators(model))
    for n in (0, 2):
        feed = {"x": (floats(n, 4, 3, 5) * 30).astype(np.int8)}
        for answer in litert_outputs(model, [feed]):
            wanted = np.asarray(reference_outputs(model, feed)["y"], np.int32)
            np.testing.assert_allclose(np.asarray(answer["y"], np.int32), wanted, atol=1)


def test_an_empty_batch_is_reflected() -> None:
    model = graph("float[n,4,3,5] x", 'y = Pad<mode="reflect">(x, border)')
    for answer in litert_outputs(model, [{"x": floats(0, 4, 3, 5)}]):
        assert np.shape(answer["y"]) == (0, 4, 5, 7)
    check_litert(model, {"x": floats(2, 4, 3, 5)})


def test_a_network_has_one_guard_and_its_shapes_are_known_before_a_run() -> None:
    body = "a = Conv(x, w)  b = Sigmoid(a)  c = Mul(a, b)  d = Conv(c, w)  y = GlobalMaxPool(d)"
    model = graph("float[n,4,6,6] x", body)
    assert litert_operators(model)["PAD"] == 1
    with converted(model, (), ".tflite") as path:
        interpreter = litert.module("interpreter").Interpreter(str(path))
        interpreter.resize_tensor_input(0, [3, 4, 6, 6])
        interpreter.allocate_tensors()
        assert list(interpreter.get_output_details()[0]["shape"]) == [3, 4, 1, 1]


# Infinities, NaNs and subnormals

SPECIAL = f32([np.inf, -np.inf, np.nan, 0, 1, -2, 3e38, np.finfo(np.float32).min])
PAIRS = {"a": np.repeat(SPECIAL, 8).reshape(8, 8), "b": np.tile(SPECIAL, 8).reshape(8, 8)}


@pytest.mark.parametrize(
    "body",
    [f"y = {name}(a, b)" for name in ["Add", "Sub", "Mul", "Div", "Max", "Min"]]
    + [f"y = {name}(a)" for name in ["Reciprocal", "Exp", "Softplus", "Selu", "Cosh", "Atanh"]]
    + [
        "s = Add(a, b)  y = IsInf(s)",
        "s = Sub(a, b)  h = Mul(s, half)  y = IsNaN(h)",
        "s = Add(a, lowest)  y = Mul(s, half)",
        "s = Add(a, b)  t = Transpose(s)  y = Sub(t, half)",
    ],
)
def test_values_that_are_not_finite_are_kept(body: str) -> None:
    check_litert(graph("float[8,8] a, float[8,8] b", body), PAIRS)


@pytest.mark.parametrize(
    "tail",
    [
        "y = Add(h, mask)",
        "y = Add(h, hidden)",
        "r = Relu(h)  l = Log(r)  y = Mul(l, half)",
        "r = Relu(h)  y = Div(h, r)",
        "s = Add(h, mask)  p = Softmax(s)  n = IsNaN(p)  y = Where(n, half, p)",
    ],
)
def test_infinities_after_a_layer(tail: str) -> None:
    body = f"h = MatMul(x, matrix)  {tail}"
    model = graph("float[2,5] x, float[2,3] mask", body, hidden=f32([0, -np.inf, 0]))
    check_litert(model, {"x": floats(2, 5), "mask": f32([[0, -np.inf, 0], [-np.inf] * 3])})


def test_infinities_pass_through_a_loop() -> None:
    body = """y = Loop<body = b (int64 i, bool go, float[2] s) => (bool on, float[2] t) {
        on = Identity(go)  t = Mul(s, half) }>(trips, , x)"""
    check_litert(graph("float[2] x, int64 trips", body), {"x": f32([-np.inf, 8]), "trips": i64(3)})


def test_a_network_pays_nothing_for_infinities() -> None:
    body = "c = Conv<pads=[0,0,1,1]>(x, w)  s = Add(c, x)  y = Mul(s, half)"
    assert "PRELU" not in litert_operators(graph("float[1,4,3,5] x", body))


def test_fast_math_drops_the_guards() -> None:
    assert litert_operators(graph("float[2] a, float[2] b", "y = Add(a, b)"), ["--math=fast"]) == {
        "ADD": 1
    }


def test_a_scatter_leaves_infinities_where_nothing_lands() -> None:
    body = 'y = ScatterElements<reduction="max">(x, i, u)'
    feed = {"x": f32([-np.inf] * 3), "i": i64([0, 0, 2]), "u": f32([1, 2, -np.inf])}
    check_litert(graph("float[3] x, int64[3] i, float[3] u", body), feed)


@pytest.mark.parametrize("tail", ["y = Log(s)", "y = Div(x, s)", "y = Div(little, s)"])
@pytest.mark.parametrize("floor", ["Add", "Max"])
@pytest.mark.parametrize("tiny", [1e-40, np.finfo(np.float32).tiny])
def test_a_tiny_number_keeps_zero_away(tiny: float, floor: str, tail: str) -> None:
    model = graph("float[4] x", f"s = {floor}(x, tiny)  {tail}", tiny=f32(tiny))
    check_litert(model, {"x": f32([0, 1e-20, 3, np.inf])})


def test_the_least_normal_number_passes_a_guard() -> None:
    body = "m = Max(a, tiny)  s = Add(m, b)  y = Log(s)"
    model = graph("float[3] a, float[3] b", body, tiny=np.finfo(np.float32).tiny)
    check_litert(model, {"a": f32([0, 1, np.inf]), "b": f32([0, 0, 1])})


@pytest.mark.parametrize(("border", "wanted"), [("zeros", [0, 0, 0]), ("border", [6, 4, 6])])
def test_a_grid_may_point_anywhere(border: str, wanted: list[int]) -> None:
    body = f'y = GridSample<padding_mode="{border}">(x, grid)'
    grid = f32([[np.inf, 0], [-np.inf, 0], [1e30, 0], [np.nan, 0]]).reshape(1, 1, 4, 2)
    feed = {"x": f32(np.arange(1, 10)).reshape(1, 1, 3, 3), "grid": grid}
    for answer in litert_outputs(graph("float[1,1,3,3] x, float[1,1,4,2] grid", body), [feed]):
        assert list(np.ravel(answer["y"])[:3]) == wanted


def test_a_long_axis_of_two_open_ones_does_not_drift() -> None:
    model = graph("float[n,t] x", "y = ReduceMean<keepdims=0>(x)")
    for answer in litert_outputs(model, [{"x": np.full((1, 10**6), 0.1, np.float32)}]):
        assert_close(answer, {"y": f32(0.1)}, rtol=1e-4, atol=0)


# Indices and axes


@pytest.mark.parametrize("indices", ["last", "ends"])
def test_constant_indices_count_from_an_open_end(indices: str) -> None:
    model = graph("float[2,t,2] x", f"y = Gather<axis=1>(x, {indices})")
    check_litert(model, {"x": floats(2, 5, 2)}, {"x": floats(2, 2, 2)})


@pytest.mark.parametrize("index", [3, -4, 2**32])
@pytest.mark.parametrize(
    "body", ["y = GatherElements<axis=1>(x, i)", "y = ScatterElements<axis=1>(x, i, u)"]
)
def test_an_index_beyond_its_own_axis_ends_the_run(body: str, index: int) -> None:
    model = graph("float[3,3] x, int64[2,1] i, float[2,1] u", body)
    feed = {"x": floats(3, 3), "i": i64([[0], [-3]]), "u": floats(2, 1)}
    check_litert(model, feed)
    with pytest.raises(litert.LiteRtError, match="out of bounds"):
        litert_outputs(model, [feed | {"i": i64([[0], [index]])}])


@pytest.mark.parametrize(
    "body",
    [
        "y = Slice(x, starts, stops, axes, steps)",
        "y = Pad(x, amounts, half, axes)",
        'y = Pad<mode="edge">(x, amounts, , axes)',
        "y = ReduceSum<keepdims=0>(x, axes)",
        "y = ReduceMax(x, axes)",
        "y = Concat<axis=3>(x, x)",
        "y = Softmax<axis=3>(x)",
        "y = CumSum(x, last)",
        "y = ArgMax<axis=3, keepdims=0>(x)",
        "y, i = TopK<axis=3>(x, second)",
        "y = Transpose(x)",
        "y = Transpose<perm=[3,0,5,1,6,2,4]>(x)",
    ],
)
def test_seven_axes(body: str) -> None:
    constants = {"starts": i64([1, -1]), "stops": i64([3, -9]), "steps": i64([1, -1])}
    constants |= {"axes": i64([3, 6]), "amounts": i64([1, 0, 2, 1])}
    model = graph("float[n,2,2,3,2,q,2] x", body, **constants)
    check_litert(model, {"x": floats(2, 2, 2, 3, 2, 3, 2)}, {"x": floats(1, 2, 2, 3, 2, 1, 2)})


@pytest.mark.parametrize("element", ["float", "int32"])
def test_a_view_is_not_overwritten_while_its_source_is_needed(element: str) -> None:
    body = """d = Abs(x)  s = Add(d, x)  v = Reshape(s, turned)  p = Mul(v, z)  q = Neg(p)
        r = Reshape(q, back)  y = Sub(r, s)"""
    inputs = f"{element}[2,3] x, {element}[3,2] z"
    x = np.arange(1, 7, dtype=element.replace("float", "float32"))
    with_shapes = graph(inputs, body, turned=i64([3, 2]), back=i64([2, 3]))
    feed = {"x": x.reshape(2, 3), "z": x.reshape(3, 2)}
    for answer in litert_outputs(with_shapes, [feed], ["--math=fast", "--disable=all"]):
        assert_close(answer, reference_outputs(with_shapes, feed), rtol=0, atol=0)


# Refusals


@pytest.mark.parametrize(
    ("inputs", "body", "words", "flag"),
    [
        ("double[2] x", "y = Tanh(x)", "this Tanh on f64.*--math fast", "--math=fast"),
        ("float[a,b] x", "y = Squeeze(x)", "this Squeeze.*'x' with --shape", "--shape=x=1,3"),
        (
            "float[6] x, int64[k] to",
            "r = Reshape(x, to)  y = Relu(r)",
            "this Reshape.*'to'.* with --set",
            "--set=to=2,3",
        ),
    ],
)
def test_a_refusal_names_the_operator_and_its_advice_works(
    inputs: str, body: str, words: str, flag: str, tmp_path: Path
) -> None:
    onnx.save(graph(inputs, body), source := tmp_path / "m.onnx")
    result = driver.call("convert", source, "-o", tmp_path / "m.tflite")
    assert result.returncode == driver.UNSUPPORTED
    assert re.search(words, result.stderr)
    assert "problems" not in result.stderr
    assert driver.call("convert", source, "-o", tmp_path / "m.tflite", flag).returncode == 0
