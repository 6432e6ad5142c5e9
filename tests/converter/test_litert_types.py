"""Element types and integer arithmetic in LiteRT, over the whole range of each type."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Array, write_inputs
from support import (
    check_litert,
    f32,
    floats,
    i64,
    litert_operators,
    litert_outputs,
    outputs,
    parse,
    save,
)

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SMALL_PORTS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4", "int2"]
INNER_ONLY = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float4_e2m1fn", "uint2"]


def dtype_of(name: str) -> Any:
    return np.dtype(getattr(ml_dtypes, name, name))


def code(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(
        dtype_of(dtype) if isinstance(dtype, str) else dtype
    )


def model_of(feed: Mapping[str, Array], body: str, results: str, opset: int = 25) -> Any:
    """Every size of every input is open, and the results' types are inferred."""
    model = parse(f"g () => () {{ {body} }}", opset)
    port = onnx.helper.make_tensor_value_info
    model.graph.input.extend(port(k, code(x.dtype), [None] * x.ndim) for k, x in feed.items())
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, results.split()))
    return model


def assert_same(actual: Mapping[str, Any], expected: Mapping[str, Any]) -> None:
    """Zeros must have the same sign too."""
    assert_close(actual, expected, rtol=0, atol=0)
    for name, wanted in expected.items():
        zeros = wanted.astype(np.float64) == 0
        signs = [np.signbit(x.astype(np.float64)[zeros]) for x in (actual[name], wanted)]
        assert np.array_equal(*signs), name


def agree(body: str, results: str, *feeds: Mapping[str, Array], opset: int = 25) -> None:
    """Holds LiteRT to Pith's own kernels, which compute in each type directly."""
    model = model_of(feeds[0], body, results, opset)
    expected = [outputs(model, feed, ["--math=exact"]) for feed in feeds]
    for actual, wanted in zip(litert_outputs(model, feeds), expected * 2, strict=True):
        assert_same(actual, wanted)


def integers(dtype: str, count: int = 60) -> Array:
    """The type's ends, the neighbours of powers of two, and random numbers of every length."""
    generator = np.random.default_rng(count)
    powers = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 53, 62, 63]
    edges = [sign * 2**power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)]
    drawn = generator.integers(-(2**63), 2**63, count) >> generator.integers(0, 64, count)
    return np.unique(i64([(n + 2**63) % 2**64 - 2**63 for n in edges] + list(drawn)).astype(dtype))


def pairs(a: Array, b: Array) -> dict[str, Array]:
    return {"a": a.reshape(-1, 1), "b": b.reshape(1, -1)}


def doubles(count: int) -> Array:
    """Special numbers, and random ones of any exponent, of close exponents and of few bits."""
    generator = np.random.default_rng(count)
    tiny, huge = np.finfo(np.float64).tiny, np.finfo(np.float64).max
    special = [0, 5e-324, 1.5e-323, tiny, tiny - 5e-324, 2**-53, 0.5 - 2**-54, 0.5, 1, 1 + 2**-52]
    special += [1.5, 2 - 2**-52, 2.5, 3, 2**52 - 0.5, 2**52 + 1, 2**63, huge, np.inf, np.nan]
    anything = generator.integers(0, 2047 << 52, count).view(np.float64)
    subnormal = (generator.integers(0, 2**54, count) >> generator.integers(0, 54, count)).view("f8")
    close = generator.random(count) * 2.0 ** generator.integers(-60, 60, count)
    short = generator.integers(0, 2**27, count) / 2.0 ** generator.integers(0, 30, count)
    magnitudes = np.concatenate([special, anything, subnormal, close, short])
    return np.concatenate([magnitudes, -magnitudes])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_quotients_and_remainders(dtype: str) -> None:
    numbers = integers(dtype)
    # ONNX leaves the least int32 over -1 undefined, and LiteRT's DIV does not wrap it.
    divisors = numbers[(numbers != 0) & ((numbers != -1) | (dtype != "int32"))]
    body = "q = Div(a, b)  m = Mod(a, b)  r = Mod<fmod=1>(a, b)"
    agree(body, "q m r", pairs(numbers, divisors), pairs(numbers[:0], divisors))


def test_remainders_by_minus_one_do_not_trap() -> None:
    feed = {"a": integers("int32"), "b": np.int32([-1, 3]).reshape(2, 1, 1, 1, 1)}
    agree("m = Mod(a, b)  r = Mod<fmod=1>(a, b)", "m r", feed)


def test_quotients_by_constants() -> None:
    divisors = [-(2**63), -1000, -1, 2, 3, 1000, 86_400_000, 2**32, 10**15 + 37, 2**63 - 1]
    body = "w = Cast<to=12>(a)  u = Cast<to=7>(w)" + "".join(
        f" k{k} = Constant<value_int={n}>()  q{k} = Div(a, k{k})  p{k} = Div(u, k{k})"
        for k, n in enumerate(divisors)
    )
    results = " ".join(f"q{k} p{k}" for k in range(len(divisors)))
    agree(body, results, {"a": integers("int64", 3000)})


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64"])
def test_a_zero_divisor_ends_the_run(dtype: str) -> None:
    feed = {"a": np.array([5, 5], dtype), "b": np.array([1, 0], dtype)}
    with pytest.raises(litert.LiteRtError):
        litert_outputs(model_of(feed, "y = Div(a, b)", "y"), [feed])


def test_integers_that_surely_fit_are_divided_in_32_bits() -> None:
    body = "i = ArgMax(x)  k = Constant<value_int=7>()  y = Div(i, k)"
    counts = litert_operators(model_of({"x": floats(2, 3)}, body, "y"))
    assert counts["DIV"] == 1
    assert "FLOOR_MOD" not in counts


@pytest.mark.parametrize("dtype", INTEGERS)
def test_arithmetic_wraps_and_order_is_kept(dtype: str) -> None:
    body = """s = Add(a, b)  d = Sub(a, b)  p = Mul(a, b)  l = Less(a, b)  e = Equal(a, b)
        g = GreaterOrEqual(a, b)  lo = Min(a, b)  hi = Max(a, b)  m = Abs(a)  z = Sign(a)
        i = ArgMax<axis=1>(p)  j = ArgMin<axis=0, select_last_index=1>(p)
        k = Constant<value_ints=[3]>()  t, u = TopK<largest=0>(p, k)
        w = Where(l, s, d)  x = Transpose(w)"""
    agree(body, "s d p l e g lo hi m z i j t u x", pairs(integers(dtype), integers(dtype, 9)))


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_reductions_keep_every_bit(dtype: str) -> None:
    body = """k = Constant<value_ints=[1]>()  p = Add(a, b)  s = ReduceSum(p, k)  c = CumSum(p, k)
        m = ReduceProd(p, k)  lo = ReduceMin(p, k)  hi = ReduceMax(p, k)  y = MatMul(a, b)"""
    agree(body, "s c m lo hi y", pairs(integers(dtype), integers(dtype)[::17]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bitwise_operators(dtype: str) -> None:
    body = """n = BitwiseAnd(a, b)  o = BitwiseOr(a, b)  x = BitwiseXor(a, b)  c = BitwiseNot(a)
        k = Constant<value_int=15>()  mask = CastLike(k, a)  m = BitwiseAnd(mask, a)"""
    agree(body, "n o x c m", pairs(integers(dtype), integers(dtype, 9)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts(dtype: str) -> None:
    body = """l = BitShift<direction="LEFT">(a, b)  r = BitShift<direction="RIGHT">(a, b)
        k = Constant<value_int=5>()  n = CastLike(k, a)  f = BitShift<direction="RIGHT">(a, n)"""
    counts = i64([*range(-2, 67), 2**31, 2**32, -(2**63)]).astype(dtype)
    agree(body, "l r f", pairs(integers(dtype), counts), opset=28)


@pytest.mark.parametrize(
    ("base", "exponent"),
    [("int32", "int32"), ("int64", "int64"), ("int64", "uint64"), ("int32", "uint8")],
)
def test_integer_powers(base: str, exponent: str) -> None:
    a, b = integers(base, 9), integers(exponent, 9)
    agree("y = Pow(a, b)", "y", pairs(a, b), pairs(a, b[:0]), pairs(a, b[:3] * 0))


def test_an_integer_to_the_power_of_a_float() -> None:
    whole = pairs(i64([-3, -1, 1, 2, 11]), f32([-1, 0, 1, 2, 15]))
    bases = i64([0, 1, 2, 4, 9, 17, 27, 81, 1000, 2**32, 3**16, 10**14 - 1, 10**14])
    roots = pairs(bases, f32([0.5, 0.25, 0.75, 1 / 16, 1 / 32, 1 / 3, 0.01, 0.9, 1, 0]))
    larger = pairs(bases[1:9], f32([1.5, 2.5, 3.3, 2, -0.5, -2.5]))
    model = model_of(whole, "y = Pow(a, b)", "y")
    check_litert(model, whole, roots, larger, pairs(bases, f32([])))
    feed = pairs(i64([17]), f32([0.5]))
    assert [y["y"].item() for y in litert_outputs(model, [feed], ["--math=fast"])] == [4, 4]


def test_whole_roots_of_integers_are_exact() -> None:
    roots = np.arange(1, 1200, dtype=np.int32)
    model = """g (int32[n] a, double b) => (int32[n] y, int32[n] z) <float half = {0.5}> {
        y = Pow(a, b)  z = Pow(a, half) }"""
    for answer in litert_outputs(model, [{"a": roots**3, "b": np.array(1 / 3)}]):
        assert_same(answer, {"y": roots, "z": np.sqrt(roots**3).astype(np.int32)})


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_scatters_combine_wide_integers(dtype: str) -> None:
    updates = integers(dtype)
    places = np.random.default_rng(0).integers(-20, 15, updates.size)
    feed = {"x": updates[::-1][:40].copy(), "i": places, "u": updates}
    ways = ["add", "mul", "min", "max"]
    body = " ".join(f'{way} = ScatterElements<reduction="{way}">(x, i, u)' for way in ways)
    agree(body, " ".join(ways), feed, {**feed, "i": places[:0], "u": updates[:0]})


@pytest.mark.parametrize("shape", [(), (2, 1, 2, 1, 2, 1)])
@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_no_axes_and_many(dtype: str, shape: tuple[int, ...]) -> None:
    body = "q = Div(a, b)  r = Mod<fmod=1>(a, b)  m = Max(a, b)"
    body += " x = Mul(a, b)" if dtype == "float64" else " p = BitwiseOr(a, b)  x = Pow(b, p)"
    a = np.full(shape, 2**62 + 2**40, dtype)
    agree(body, "q r m x", {"a": a, "b": np.full(shape[::-1], 1001, dtype)})


@pytest.mark.parametrize("name", ["uint64", "float8_e5m2", "int4"])
def test_branches_carry_types_that_have_no_kernels(name: str) -> None:
    body = """y = If<then_branch = t () => (u) { u = Transpose(x) },
        else_branch = e () => (v) { v = Identity(x) }>(c)"""
    x = every_value(name)
    agree(body, "y", {"x": x, "c": np.array(True)}, {"x": x, "c": np.array(False)})


def test_casts_of_uint64() -> None:
    names = ["bool", "int8", "int64", "float32", "float64", "int4"]
    body = " ".join(f"y{k} = Cast<to={code(name)}>(x)" for k, name in enumerate(names))
    body += " f = Cast<to=13>(a)  d = Cast<to=13>(b)  n = Cast<to=13>(y1)"
    ties = np.uint64([2**63 + 2**39, 2**63 + 2**39 + 1, 2**63 + 2**10, 2**63 + 2**10 + 1])
    reals = np.array([0, 0.9, 3e9, 2**63 - 1024, 2**63, 2**63 + 2048, 1.8e19])
    feed = {"x": np.concatenate([integers("uint64"), ties]), "a": f32(reals), "b": reals}
    agree(body, "y0 y1 y2 y3 y4 y5 f d n", feed)


def roundings() -> Array:
    """Every float16 and bfloat16, among which are all ties of smaller floats, and neighbours."""
    codes = np.arange(2**16, dtype=np.uint16)
    exact = np.concatenate(
        [codes.view(np.float16).astype("f4"), codes.view(ml_dtypes.bfloat16).astype("f4")]
    )
    return np.concatenate([exact.view(np.int32) + step for step in (-1, 0, 1)]).view(np.float32)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", [n for n in SMALL_PORTS + INNER_ONLY if "float" in n])
def test_small_floats_round_inside_a_graph(name: str, saturate: int) -> None:
    body = f"""n = Cast<to={code(name)}, saturate={saturate}>(x)  t = Transpose(n)
        k = Constant<value_ints=[-1]>()  r = Reshape(t, k)  y = Cast<to=1>(r)  s = Shape(r)"""
    agree(body, "y s", {"x": roundings().reshape(3, -1)})


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_bare_exponents_round_inside_a_graph(mode: str) -> None:
    body = "".join(
        f' n{k} = Cast<to=24, saturate={k}, round_mode="{mode}">(x)  y{k} = Cast<to=11>(n{k})'
        for k in (0, 1)
    )
    agree(body, "y0 y1", {"x": roundings()})


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2"])
def test_small_integers_wrap_inside_a_graph(name: str) -> None:
    body = f"""n = Cast<to={code(name)}>(x)  t = Transpose(n)  y = Cast<to=2>(t)
        m = Cast<to={code(name)}>(i)  z = Cast<to=10>(m)"""
    x = f32(np.arange(-40, 41) * 0.7).reshape(9, 9)
    agree(body, "y z", {"x": x, "i": integers("int64")})


def every_value(name: str) -> Array:
    """Returns them in rows of an odd length, so that packed ones share bytes across rows."""
    dtype = dtype_of(name)
    codes = np.arange(3 * 87)
    values = codes.astype(dtype) if "int" in name else (codes * 251).astype(f"u{dtype.itemsize}")
    return values.view(dtype).reshape(3, 87)


@pytest.mark.parametrize("name", SMALL_PORTS)
def test_ports_of_small_types(name: str, tmp_path: Path) -> None:
    body = "f = Cast<to=1>(x)  t = Transpose(x)  same = Identity(x)  back = CastLike(a, x)"
    feed = {"x": every_value(name), "a": floats(5) * 3}
    agree(body, "f t same back", feed, {**feed, "x": feed["x"][:0]})

    model = model_of(feed, body, "f t same back")
    source, file = save(model, tmp_path / "m.onnx"), tmp_path / "m.tflite"
    driver.convert(source, file)
    schema = litert.module("schema_py_generated")
    graph = schema.Model.GetRootAs(file.read_bytes()).Subgraphs(0)
    wanted = getattr(schema.TensorType, name.upper())
    assert {graph.Tensors(k).Type() for k in (graph.Inputs(0), graph.Outputs(1))} == {wanted}

    inputs = write_inputs(tmp_path / "inputs", model.graph, feed)
    installed = {**os.environ, "PITH_PYTHON": sys.executable, "PYTHONPATH": str(litert.install())}
    verdict = driver.call(
        "verify", source, file, f"--inputs={inputs}", "--reference=unoptimized", env=installed
    )
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


@pytest.mark.parametrize("name", INNER_ONLY)
def test_ports_of_types_that_litert_lacks_are_refused(name: str) -> None:
    for feed, to in [({"x": floats(2)}, code(name)), ({"x": every_value(name)}, 1)]:
        with pytest.raises(driver.PithError, match="LiteRT has no tensors of"):
            litert_operators(model_of(feed, f"y = Cast<to={to}>(x)", "y"))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2fnuz", "int4", "uint2"])
def test_quantizing_to_small_types(name: str) -> None:
    body = f"""k = Constant<value_floats=[0.0, 1.0, 0.0]>()  z = Cast<to={code(name)}>(k)
        q = QuantizeLinear<axis=0>(x, s, z)  y = DequantizeLinear<axis=0>(q, s, z)"""
    agree(body, "y", {"x": floats(3, 200) * 8, "s": f32([0.01, 0.75, 4])})


@pytest.mark.parametrize("precision", ["f16", "int8"])
def test_small_weights_leave_tables_and_digits_alone(precision: str) -> None:
    body = "n = Cast<to=24>(x)  y = Cast<to=1>(n)  q = Div(a, b)"
    feed = {"x": roundings(), **pairs(integers("int64"), i64([3, -(10**12)]))}
    model = model_of(feed, body, "y q")
    for actual in litert_outputs(model, [feed], [f"--weights={precision}"]):
        assert_same(actual, outputs(model, feed))


def test_arithmetic_on_doubles_is_exact() -> None:
    feed = pairs(doubles(40), doubles(25))
    body = "s = Add(a, b)  d = Sub(a, b)  p = Mul(a, b)  q = Div(a, b)  r = Mod<fmod=1>(a, b)"
    model = model_of(feed, body, "s d p q r")
    a, b = feed.values()
    with np.errstate(all="ignore"):
        expected = {"s": a + b, "d": a - b, "p": a * b, "q": a / b, "r": np.fmod(a, b)}
    for actual in litert_outputs(model, [feed]):
        assert_same(actual, expected)


def test_functions_of_doubles_are_exact() -> None:
    names = ["Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "IsNaN", "IsInf"]
    body = " ".join(f"y{name} = {name}(x)" for name in names)
    agree(body, " ".join(f"y{name}" for name in names), {"x": doubles(3000)})


def test_doubles_are_ordered_and_moved() -> None:
    body = """l = Less(a, b)  e = Equal(a, b)  g = GreaterOrEqual(a, b)  lo = Min(a, b)
        hi = Max(a, b)  k = Constant<value_ints=[1]>()  least = ReduceMin(hi, k)
        most = ReduceMax(lo, k)  t = Transpose(lo)  c = Concat<axis=0>(lo, hi)"""
    a, b = doubles(9), doubles(5)
    agree(body, "l e g lo hi least most t c", pairs(a, b), pairs(a, b[b == b]), pairs(a, b[:0]))
    body = """m = Max(a, b)  i = ArgMax<axis=1>(m)  j = ArgMin(m)
        k = Constant<value_ints=[9]>()  t, u = TopK(m, k)  v, w = TopK<largest=0>(m, k)"""
    agree(body, "i j t u v w", pairs(a[a == a], b[b == b]))


@pytest.mark.parametrize("shape", [(3, 37, 2), (2, 1, 1), (2, 0, 3), (0, 5, 2)])
def test_sums_of_doubles(shape: tuple[int, ...]) -> None:
    x = 1 + floats(*shape).astype(np.float64) * 1e-9
    body = """k = Constant<value_ints=[1]>()  s = ReduceSum(x, k)  all = ReduceSum<keepdims=0>(x)
        c = Constant<value_ints=[-1]>()  m = ReduceMean<keepdims=0>(x, c)"""
    expected = {"s": x.sum(1, keepdims=True), "all": np.array(x.sum()), "m": x.mean(-1)}
    for actual in litert_outputs(model_of({"x": x}, body, "s all m"), [{"x": x}]):
        assert_close(actual, expected, rtol=1e-14, atol=0)


def test_exponentials_and_logarithms_of_doubles() -> None:
    x = np.concatenate([doubles(300), np.linspace(-760, 720, 2001), np.linspace(0.5, 2, 500)])
    model = model_of({"x": x}, "e = Exp(x)  l = Log(x)  s = Sigmoid(x)  r = Relu(x)", "e l s r")
    with np.errstate(all="ignore"):
        sigmoid = (1 / (1 + np.exp(-x.astype(np.longdouble)))).astype(np.float64)
        expected = {"e": np.exp(x), "l": np.log(x), "s": sigmoid, "r": np.maximum(x, 0)}
    for actual in litert_outputs(model, [{"x": x}]):
        assert_close(actual, expected, rtol=2**-51, atol=5e-324)


def test_products_and_running_totals_of_doubles() -> None:
    body = "y = MatMul(a, b)  s = CumSum<reverse=1>(a, k)  p = CumProd<exclusive=1>(a, k)"
    feeds = [
        {"a": 1 + np.float64(1e-9) * floats(2, m, n), "b": np.ones((n, 3)) / 3, "k": i64(axis)}
        for m, n, axis in [(4, 9, -1), (3, 0, 0), (0, 2, 1)]
    ]
    model = model_of(feeds[0], body, "y s p", opset=26)
    for actual, feed in zip(litert_outputs(model, feeds), feeds * 2, strict=True):
        assert_close(actual, outputs(model, feed), rtol=1e-14, atol=0)


def test_uniform_doubles_fill_their_range_and_their_bits() -> None:
    feed = {"x": np.zeros((100, 40))}
    for result in litert_outputs(model_of(feed, "y = RandomUniformLike<seed=1.0>(x)", "y"), [feed]):
        steps = (np.asarray(result["y"]) * 2**53).astype(np.int64)
        assert steps.shape == (100, 40)
        assert 0 <= steps.min() <= steps.max() < 2**53
        assert all(0.45 < (steps >> bit & 1).mean() < 0.55 for bit in range(53))


def test_sums_of_doubles_along_computed_axes() -> None:
    feeds = [{"x": np.float64(floats(2, 3, 4)), "k": i64(k)} for k in ([0, -1], [1, 2], [1, 0])]
    model = model_of(feeds[0], "y = ReduceMean<keepdims=0>(x, k)", "y")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 2
    for actual, feed in zip(litert_outputs(model, feeds), feeds * 2, strict=True):
        assert_close(actual, {"y": feed["x"].mean(tuple(feed["k"]))}, rtol=1e-14, atol=0)


def test_floored_remainders_of_doubles() -> None:
    agree("y = Mod(a, b)", "y", pairs(doubles(9), doubles(5)), opset=28)


def test_angles_keep_their_precision_on_the_way_to_floats() -> None:
    x = floats(500) * 10.0 ** np.linspace(-3, 15, 500)
    body = "s = Sin(x)  c = Cos(x)  both = Concat<axis=0>(s, c)  y = Cast<to=1>(both)"
    for actual in litert_outputs(model_of({"x": x}, body, "y"), [{"x": x}]):
        assert_close(actual, {"y": f32([np.sin(x), np.cos(x)]).ravel()}, rtol=0, atol=1e-6)


def test_sizes_that_are_scaled_beyond_32_bits() -> None:
    body = """n = Shape(x)  rate = Constant<value_int=44100>()  other = Constant<value_int=16001>()
        p = Mul(n, other)  size = Div(p, rate)  zero = Constant<value_ints=[0]>()
        y = Slice(x, zero, size)  square = Mul(n, n)
        epoch = Constant<value_int=1700000000000>()  time = Add(n, epoch)"""
    agree(body, "y p square time", {"x": floats(300_000)}, {"x": floats(0)})


def test_doubles_that_only_hold_floats_stay_floats() -> None:
    body = """c = Cast<to=11>(a)  d = Cast<to=11>(b)  t = Transpose(c)  m = Max(t, d)
        q = Div(m, d)  y = Cast<to=1>(q)"""
    feed = pairs(floats(7), floats(7, seed=1))
    agree(body, "y", feed)
    assert not {"CAST", "BITCAST"} & set(litert_operators(model_of(feed, body, "y")))


def test_sizes_are_scaled_in_float64() -> None:
    body = """n = Shape(x)  d = Cast<to=11>(n)  k = Constant<value=double {0.29}>()  p = Mul(d, k)
        f = Floor(p)  size = Cast<to=7>(f)  zero = Constant<value_ints=[0]>()
        y = Slice(x, zero, size)"""
    feeds = [{"x": floats(n)} for n in (100, 200, 7)]
    results = litert_outputs(model_of(feeds[0], body, "y"), feeds)
    assert [result["y"].size for result in results] == [28, 57, 2] * 2


@pytest.mark.parametrize(
    ("body", "feed", "opset"),
    [
        ("y = BlackmanWindow(n)", {"n": i64(400)}, 21),
        ("y = LogCumSumExp(x)", {"x": floats(9)}, 29),
        (
            'y = ScatterElements<reduction="mean">(x, i, x)',
            {"x": floats(3), "i": i64([0, 0, 2])},
            29,
        ),
        (
            'n = Constant<value_ints=[1, 6]>()  y = Resize<mode="linear">(x, , , n)',
            {"x": np.int32([[0, 40, 800]])},
            21,
        ),
        (
            "y = MelWeightMatrix(b, n, r, lo, hi)",
            {"b": i64(40), "n": i64(400), "r": i64(16000), "lo": f32(0), "hi": f32(7600)},
            21,
        ),
        ("y = Multinomial<sample_size=9>(x)", {"x": f32([[0, 90, 0], [90, 0, 0]])}, 21),
        (
            'y = Resize<keep_aspect_ratio_policy="not_larger">(x, , , n)',
            {"x": floats(6, 10), "n": i64([9, 20])},
            21,
        ),
    ],
)
def test_a_model_is_not_refused_for_doubles_that_it_lacks(
    body: str, feed: Mapping[str, Array], opset: int
) -> None:
    model = model_of(feed, body, "y", opset)
    for actual in litert_outputs(model, [feed]):
        assert_close(actual, outputs(model, feed), rtol=1e-5, atol=1e-6)
