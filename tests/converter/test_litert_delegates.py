"""The report on delegates, and the forms that LiteRT's GPU delegate takes.

XNNPACK's side is held to the real delegate. On the GPU's, the tests hold what the files contain and
that they stay right in LiteRT's own kernels.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Values
from support import Model, converted, f32, floats, i64, parse, reference_outputs, with_weights


def case(inputs: str, body: str, **constants: Any) -> onnx.ModelProto:
    return with_weights(f"g ({inputs}) => (y) {{ {body} }}", **constants)


def parted(batch: int, parts: int) -> onnx.ModelProto:
    """Takes queries and keys from one tensor, as attention does."""
    return case(
        f"float[{batch},4,{parts * 10}] x",
        """r = Reshape(x, heads)  t = Transpose<perm=[2,0,3,1,4]>(r)
        q = Gather(t, zero)  k = Gather(t, one)  y = Mul(q, k)""",
        heads=i64([batch, 4, parts, 2, 5]),
        zero=i64(0),
        one=i64(1),
    )


def feed_for(model: Model) -> Values:
    """Open sizes are 3, and integers 0 or 1."""
    random = np.random.default_rng(0)
    feed: Values = {}
    for port in parse(model).graph.input:
        tensor = port.type.tensor_type
        shape = [size.dim_value or 3 for size in tensor.shape.dim]
        kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = random.normal(size=shape) if kind.kind == "f" else random.integers(0, 2, shape)
        feed[port.name] = np.asarray(values).astype(kind)
    return feed


def check_xnnpack(path: Path, report: Any) -> None:
    reported: Counter[str] = Counter()
    for fallback in report["fallbacks"]["xnnpack"]:
        reported[fallback["operator"]] += fallback["count"]
    assert reported == litert.left_by_xnnpack(path)
    assert len(report["delegates"]["xnnpack"]["partitions"]) == litert.xnnpack_partitions(path)


def checked_report(model: Model, flags: Sequence[str] = ()) -> Any:
    """Returns the report, once the answers and XNNPACK's share have proved right."""
    feed = feed_for(model)
    expected = reference_outputs(model, feed)
    with converted(model, flags, ".tflite") as path:
        for delegate in True, False:
            assert_close(litert.run(path, [feed], delegate)[0], expected, rtol=1e-4, atol=1e-5)
        report = driver.report("inspect", path)
        check_xnnpack(path, report)
        return report


def left_by_gpu(report: Any) -> set[str]:
    return {fallback["operator"] for fallback in report["fallbacks"]["gpu"]}


def cut(shape: str, start: int, end: int, axis: int, step: int = 1) -> onnx.ModelProto:
    bounds = {"s": i64([start]), "e": i64([end]), "a": i64([axis]), "t": i64([step])}
    return case(f"float[{shape}] x", "y = Slice(x, s, e, a, t)", **bounds)


IMAGE = "float[1,4,6,6] x"
HEADS = "float[1,5,2,8] q, float[1,5,2,8] k"
ATTENTION = "a = Transpose<perm=[0,2,1,3]>(q)  b = Transpose<perm=[0,2,3,1]>(k)  y = MatMul(a, b)"

WHOLE = {
    "attention": case(HEADS, ATTENTION),
    "a product with its own transpose": case(
        "float[2,5,8] x", "t = Transpose<perm=[0,2,1]>(x)  y = MatMul(x, t)"
    ),
    "two matrices": case("float[3,5] a, float[7,5] b", "y = Gemm<transB=1>(a, b)"),
    "a batch times a matrix": case("float[2,3,4,5] a, float[5,6] b", "y = MatMul(a, b)"),
    "a constant on the left": case("float[2,5,6] x", "y = MatMul(w, x)", w=floats(3, 5)),
    "a vector times weights": case("float[5] x", "y = MatMul(x, w)", w=floats(5, 3)),
    "three axes plus two": case("float[2,3,4] x", "y = Add(x, w)", w=floats(3, 4)),
    "a constant with a batch": case("float[2,3,4] x", "y = Mul(x, w)", w=floats(2, 1, 4)),
    "a constant matrix": case("float[3,4] x", "y = Div(w, x)", w=floats(3, 4)),
    "a constant vector": case("float[6] x", "y = Max(x, w)", w=floats(6)),
    "a steep leaky relu": case("float[1,4,5,8] x", "y = LeakyRelu<alpha=2.0>(x)"),
    "a computed vector": case("float[2,3,4] a, float[4] b", "y = Sub(a, b)"),
    "four axes times three": case("float[2,3,4,5] a, float[3,4,5] b", "y = Mul(a, b)"),
    "a column plus a whole": case("float[1,3,1] a, float[1,3,8] b", "y = Add(a, b)"),
    "a column plus a row": case("float[1,3,1] a, float[1,1,8] b", "y = Add(a, b)"),
    "a column plus a constant row": case("float[1,3,1] x", "y = Add(x, w)", w=floats(8)),
    "a class token": case("float[1,4,8] x", "y = Concat<axis=1>(w, x)", w=floats(1, 1, 8)),
    "a slice of a matrix": cut("4,6", 1, 4, 1),
    "a slice of a vector": cut("9", 2, 7, 0),
    "steps along a batch": cut("5,3,4", 1, 5, 0, 2),
    "steps past the end": cut("1,3,4,9", 1, 100, 3, 2),
    "a slice of five axes": parted(1, 3),
    "a batch of queries and keys": parted(2, 2),
    "a mask for each window": case("float[3,2,4,4] x", "y = Add(x, w)", w=floats(3, 1, 4, 4)),
    "a shuffle of channels": case(
        IMAGE,
        "r = Reshape(x, split)  t = Transpose<perm=[0,2,1,3,4]>(r)  y = Reshape(t, whole)",
        split=i64([1, 2, 2, 6, 6]),
        whole=i64([1, 4, 6, 6]),
    ),
    "a pad of three axes": case("float[2,3,4] x", "y = Pad(x, p)", p=i64([0, 1, 0, 0, 2, 0])),
    "a pad of a matrix": case("float[3,4] x", "y = Pad(x, p)", p=i64([1, 1, 0, 2])),
    "an average that counts its pads": case(
        IMAGE, "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)"
    ),
    "a maximum with pads": case(
        IMAGE, "y = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(x)"
    ),
    "a mean that drops an axis": case(
        "float[2,3,4] x", "y = ReduceMean<keepdims=0>(x, a)", a=i64([2])
    ),
    "an inner scalar": case("float[2,3] x", "m = ReduceMax<keepdims=0>(x)  y = Sub(x, m)"),
    "a softmax of a vector": case("float[6] x", "y = Softmax(x)"),
    "a running sum along a batch": case("float[3,2,4] x", "y = CumSum(x, a)", a=i64(0)),
    "two channels from each": case(IMAGE, "y = Conv<group=4>(x, w)", w=floats(8, 1, 3, 3)),
    "a selection": case("float[1,3,8] x", "c = Less(x, z)  y = Where(c, w, x)", z=f32(0), w=f32(2)),
    "a selection of matrices": case(
        "float[3,8] x", "c = Less(x, z)  e = Exp(x)  y = Where(c, e, x)", z=f32(0)
    ),
    "a guard against NaN": case(
        "float[1,3,8] x", "l = Log(x)  c = IsNaN(l)  y = Where(c, z, l)", z=f32(0)
    ),
    "an expansion": case("float[3,1] x", "y = Expand(x, s)", s=i64([2, 3, 4])),
}

# The delegate would fail on these or misread them, and has no other way to run them.
KEPT_OFF = {
    "FLOOR": case("float[1,3,8] x", "y = Floor(x)"),
    "GATHER": case("int32[5] i", "y = Gather(w, i)", w=floats(4, 8)),
    "BATCH_MATMUL": case("float[1,2,3,5] x", "y = MatMul(x, w)", w=floats(1, 2, 5, 4)),
    "STRIDED_SLICE": cut("1,3,4,5", -1, -100, 2, -1),
    "CUMSUM": case("float[1,3,8] x", "y = CumSum<reverse=1>(x, a)", a=i64(1)),
    "MUL": case("float[2,3,4,5] x", "y = Mul(x, w)", w=floats(2, 1, 4, 1)),
    "PRELU": case("float[1,3,4,5] x", "y = PRelu(x, w)", w=floats(4, 1)),
    "PAD": case("float[1,2,2,3] x", "e = Exp(x)  y = Pad(e, p)", p=i64([0] * 7 + [2])),
    "FLOOR_MOD": case("float[1,3,8] x", "y = Mod<fmod=1>(x, w)", w=f32(0.7)),
    "POW": case("float[1,3,8] x", "e = Exp(x)  y = Pow(e, e)"),
    "TRANSPOSE": case("uint8[2,3,4] x", "y = Transpose(x)"),
    "RESHAPE": case("float[2,3] x, float s", "y = Mul(x, s)"),
    "SELECT_V2": case("float[1,3,8] x", "y = Where(c, x, w)", c=floats(1, 3, 8) > 0, w=f32(-100)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_the_gpu_takes_it_whole(name: str) -> None:
    report = checked_report(WHOLE[name])
    assert report["fallbacks"]["gpu"] == []
    assert report["delegates"]["gpu"]["partitions"] == [sum(report["operators"].values())]


@pytest.mark.parametrize("operator", KEPT_OFF)
def test_what_would_harm_the_gpu_is_kept_off(operator: str) -> None:
    report = checked_report(KEPT_OFF[operator])
    assert operator in left_by_gpu(report)
    assert report["delegates"]["gpu"]["failures"] == []
    assert report["delegates"]["gpu"]["misreadings"] == []


@pytest.mark.parametrize("heads", [HEADS, HEADS.replace("[1,", "[n,")], ids=["fixed", "open"])
def test_no_product_is_left_to_transpose_its_keys(heads: str) -> None:
    with converted(case(heads, ATTENTION), (), ".tflite") as path:
        model = litert.module("schema_py_generated").ModelT.InitFromPackedBuf(path.read_bytes())
    builtins = litert.module("schema_py_generated").BuiltinOperator
    operators = model.subgraphs[0].operators
    codes = [model.operatorCodes[each.opcodeIndex].builtinCode for each in operators]
    assert codes.count(builtins.TRANSPOSE) == 2
    product = operators[codes.index(builtins.BATCH_MATMUL)]
    assert not product.builtinOptions.adjX
    assert not product.builtinOptions.adjY


def test_a_long_cache_is_not_copied_for_one_query() -> None:
    body = "t = Transpose<perm=[0,1,3,2]>(k)  y = MatMul(q, t)"
    report = checked_report(case("float[1,4,1,32] q, float[1,4,512,32] k", body))
    assert "TRANSPOSE" not in report["operators"]
    assert report["delegates"]["gpu"]["misreadings"] == []


def test_only_the_largest_partition_counts() -> None:
    model = case(
        "float[1,3,8] x", "a = Cos(x)  b = Ceil(a)  c = Tanh(b)  d = Sin(c)  y = Mul(d, a)"
    )
    report = checked_report(model)
    gpu = report["delegates"]["gpu"]
    assert (gpu["partitions"], gpu["operators"]) == ([3, 1], 3)
    assert {each["operator"]: each["reason"] for each in report["fallbacks"]["gpu"]} == {
        "COS": "it lies outside the largest partition",
        "CEIL": "it has no such operator",
    }
    with converted(model, (), ".tflite") as path:
        assert "3 of 5 operators, since by default it runs only the largest of 2 partitions" in (
            driver.call("inspect", path).stdout
        )


def test_a_mask_does_not_split_a_model_from_its_look_ups() -> None:
    model = case(
        "float[1,5] scale, int64[1,5] mask, int64[1,5] ids",
        """s = Exp(scale)  u = Unsqueeze(mask, last)  m = Cast<to=1>(u)  e = Gather(w, ids)
        t = Unsqueeze(s, last)  a = Mul(e, t)  y = Add(a, m)""",
        last=i64([2]),
        w=floats(4, 8),
    )
    report = checked_report(model)
    assert len(report["delegates"]["gpu"]["partitions"]) == 1
    assert "RESHAPE" not in left_by_gpu(report)


def test_a_size_that_depends_on_data_fails_the_whole_delegate() -> None:
    model = case("float[8] x", "e = Exp(x)  i = NonZero(e)  y = Cast<to=1>(i)")
    with converted(model, (), ".tflite") as path:
        report = driver.report("inspect", path)
        assert "Would fail all of gpu" in driver.call("inspect", path).stdout
    gpu = report["delegates"]["gpu"]
    assert gpu["operators"] == 0
    assert "WHERE" in {each["operator"] for each in gpu["failures"]} & left_by_gpu(report)


def test_a_misreading_that_has_no_cure_is_reported() -> None:
    body = "w = DequantizeLinear<axis=0>(bytes, scales)  a = QuantizeLinear(x, step, zero)"
    body += "  b = DequantizeLinear(a, step, zero)  c = Conv<group=4>(b, w)"
    body += "  y = QuantizeLinear(c, step, zero)"
    constants = {"bytes": (floats(8, 1, 3, 3) * 30).astype("i1"), "scales": f32([0.01] * 8)}
    model = case(IMAGE, body, step=f32(0.05), zero=np.int8(0), **constants)
    with converted(model, (), ".tflite") as path:
        [misreading] = driver.report("inspect", path)["delegates"]["gpu"]["misreadings"]
        assert "but 1 would give wrong results" in driver.call("inspect", path).stdout
    assert misreading["operator"] == "DEPTHWISE_CONV_2D"


def test_halves_join_the_gpu_only_with_all_the_rest() -> None:
    halves = f32(floats(32, 16).astype(np.float16))
    whole = checked_report(case("float[1,3,32] x", "y = MatMul(x, w)", w=halves))
    assert (whole["operators"]["DEQUANTIZE"], left_by_gpu(whole)) == (1, set())
    part = checked_report(case("float[1,3,32] x", "c = Ceil(x)  y = MatMul(c, w)", w=halves))
    assert left_by_gpu(part) == {"CEIL", "DEQUANTIZE"}


def test_a_matrix_of_bytes_with_one_scale_does_not_fail_the_gpu() -> None:
    body = "w = DequantizeLinear(bytes, scale)  y = MatMul(x, w)"
    weights = (floats(32, 16) * 30).astype(np.int8)
    report = checked_report(case("float[1,3,32] x", body, bytes=weights, scale=f32(0.01)))
    assert left_by_gpu(report) == {"DEQUANTIZE"}
    assert report["delegates"]["gpu"]["failures"] == []


@pytest.mark.parametrize(
    ("pixels", "picks"), [("rgb", [0, 1, 2]), ("rgba", [0, 1, 2]), ("rgba:bgr", [2, 1, 0])]
)
def test_pixels_go_to_both_delegates(pixels: str, picks: list[int]) -> None:
    model = case("float[1,3,6,6] x", "y = Conv(x, w)", w=floats(4, 3, 3, 3))
    flags = [f"--image=x={pixels}", "--mean=x=120,110,100", "--scale=x=1/64"]
    picture = np.random.default_rng(0).integers(0, 256, (1, 6, 6, len(pixels.split(":")[0])), "u1")
    normal = f32((picture[..., picks] - [120, 110, 100]) / 64).transpose(0, 3, 1, 2)
    expected = reference_outputs(model, {"x": normal})
    with converted(model, flags, ".tflite") as path:
        for delegate in True, False:
            [answer] = litert.run(path, [{"x": picture}], delegate)
            assert_close(answer, expected, rtol=1e-4, atol=1e-5)
        report = driver.report("inspect", path)
        check_xnnpack(path, report)
    assert report["fallbacks"] == {"xnnpack": [], "gpu": []}
    assert "scale" not in report["inputs"][0]


@pytest.mark.parametrize(
    "model",
    [
        case("float[n,6] x", "a = Exp(x)  b = Pow(a, x)  c = Tanh(b)  d = Pow(a, c)  y = Sin(d)"),
        case("float[n,6] x", "a = Exp(x)  y = Slice(a, s, e, s)", s=i64([1]), e=i64([4])),
        case("float[n,6] x", "a = Exp(x)  y = Reshape(a, s)", s=i64([-1])),
        case("float[n,m,6] x", "a = Exp(x)  u = Unsqueeze(a, s)  y = Sin(u)", s=i64([1])),
        case("float[n,6] x, float[5,6] w, float[5] b", "y = Gemm<transB=1>(x, w, b)"),
    ],
    ids=["three partitions", "slice", "flattening", "new axis", "computed weights"],
)
def test_the_report_agrees_with_xnnpack_on_open_sizes(model: Model) -> None:
    assert checked_report(model)["delegates"]["gpu"]["partitions"] == []
