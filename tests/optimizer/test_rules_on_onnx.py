"""What rules promise about ONNX models, where import does part of the work or all of it."""

from collections.abc import Callable

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from development.data_sets import Array
from support import check, converted, f32, floats, i64, operators, outputs, parse, refusal
from support.nodes import node

DEFAULTS = """g (float[1] a, float[1] b) => (float[1] y) <float[1] a = {1}, float[1] b = {1}> {
    y = Sub(a, b)
}"""


def test_initializer_inputs() -> None:
    check(DEFAULTS, {"b": f32([5])}, {"y": f32([-4])})
    check(DEFAULTS, {}, {"y": f32([0])})
    assert operators(DEFAULTS, ["--freeze-defaults"]) == {}


def test_initializer_inputs_of_ir_3_are_constants() -> None:
    model = parse(DEFAULTS, opset=8)
    model.ir_version = 3
    assert operators(model) == {}


def test_simplify_late() -> None:
    model = "g (int32[1,3] x) => (int32[1,3] y) <int32 zero = {0}> { y = Mul(x, zero) }"
    x = np.ones((4, 3), np.int32)
    check(model, {"x": x}, {"y": x * 0}, flags=["--shape", "x=4,3"])


def test_canonicalize_reaches_every_scope_and_only_its_own_domain() -> None:
    model = """g (float[2] x, int64 n) => (float[2] y) {
        t = vendor.Tan(x)
        y = Loop(n, "", t) <body = b (int64 i, bool go, float[2] s) => (bool on, float[2] next) {
            on = Identity(go)
            next = Tan(s)
        }>
    }"""
    typed = parse(model, domains={"vendor": 1})
    typed.graph.value_info.add(name="t", type=typed.graph.input[0].type)
    counts = operators(typed, ["--lower", "Tan", "--allow-custom"])
    assert (counts["custom"], counts["sin"], counts.get("tan")) == (1, 1, None)


def test_pattern_context() -> None:
    model = """g (float[n,8,1,1] x) => (float[] y) {
        r = Relu(x)
        y = DepthToSpace <blocksize = 2> (r)
    }"""
    check(model, {"x": floats(3, 8, 1, 1)})


def test_fresh_names() -> None:
    model = parse("g (float[1] x) => (float[1] y) { t = Tan(x) y = Add(t, w) }")
    model.graph.initializer.append(numpy_helper.from_array(f32([5]), "0"))
    model.graph.node[1].input[1] = "0"
    check(model, {"x": f32([0])}, {"y": f32([5])}, flags=["--lower", "Tan"])


def test_split_conv_bias() -> None:
    for operator, weights in ("Conv", "2,1,1,1"), ("ConvTranspose", "1,2,1,1"):
        model = f"""g (float[1,1,2,2] x) => (float[] y)
            <float[{weights}] w = {{0, 0}}, float[2] b = {{10, 20}}>
            {{ y = {operator}(x, w, b) }}"""
        planes = f32([10] * 4 + [20] * 4).reshape(1, 2, 2, 2)
        check(model, {"x": floats(1, 1, 2, 2)}, {"y": planes}, flags=["--lower", operator])
        assert operators(model, ["--lower", operator])["add"] == 1


def test_split_multi_conv() -> None:
    line, double = f32([[[1, 2, 3]]]), f32([[[2]]])
    operands = [line, double, None, line, double, f32([10])]
    trial = node("ai.graphcore.MultiConv", operands, results=2, opset=1, strides=[1, 2])
    expected = {"y0": f32([[[2, 4, 6]]]), "y1": f32([[[12, 16]]])}
    check(trial.model, trial.inputs, expected, flags=["--lower", "MultiConv"])


FORMULAS = {
    "Tan": np.tan,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Acos": np.arccos,
}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("operator", "exact"), FORMULAS.items())
def test_lowered_formulas_stay_within_8_ulp(
    operator: str, exact: Callable[[Array], Array], dtype: type[np.floating]
) -> None:
    limits = np.finfo(dtype)
    whole_range = np.exp2(np.linspace(limits.minexp, limits.maxexp - 1, 400))
    around_one = 1 + np.outer([-1, 1], np.geomspace(float(limits.eps), 0.9, 100)).ravel()
    magnitudes = np.concatenate([whole_range, around_one, [0, 1, 1.5703125, np.inf, np.nan]])
    x = np.concatenate([magnitudes, -magnitudes]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.longdouble)).astype(dtype)
    trial, flags = node(operator, [x]), ["--lower", operator]
    assert operator.lower() not in operators(trial.model, flags)
    actual = np.asarray(outputs(trial.model, trial.inputs, flags)["y0"])
    np.testing.assert_allclose(actual, expected, rtol=8 * limits.eps, atol=0)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


def test_lowering_is_refused_where_it_would_not_be_exact() -> None:
    model = node("Tan", [f32([1])]).model
    assert "--math exact" in refusal(model, driver.USAGE, ["--lower=Tan", "--math=exact"])


@pytest.mark.parametrize("flags", [[], ["--lower", "Remainder"]])
def test_lower_remainder(flags: list[str]) -> None:
    operands = [f32([1e-8, -1, 1, 3, -3]), f32([1, 3, np.inf, -3, 3])]
    trial = node("ai.graphcore.Remainder", operands, opset=1)
    actual = np.asarray(outputs(trial.model, trial.inputs, flags)["y0"])
    assert actual.tobytes() == f32([1e-8, 2, 1, -0.0, 0]).tobytes()


@pytest.mark.parametrize("flags", [[], ["--lower", "Mod"]])
@pytest.mark.parametrize(("fmod", "expected"), [(0, [100, 2, 0]), (1, [100, -1, 0])])
def test_lower_mod(fmod: int, expected: list[int], flags: list[str]) -> None:
    operands = [np.array([100, -7, -128], np.int8), np.array([120, 3, -1], np.int8)]
    trial = node("Mod", operands, fmod=fmod)
    check(trial.model, trial.inputs, {"y0": np.array(expected, np.int8)}, flags=flags)


def test_lower_mod_refuses_floored_floats_before_opset_28() -> None:
    assert "fmod" in refusal(node("Mod", [f32([1]), f32([2])]).model, driver.INVALID)


@pytest.mark.parametrize(("mode", "order"), [("DCR", [0, 2, 4, 6, 1, 3, 5, 7]), ("CRD", range(8))])
def test_lower_depth_to_space(mode: str, order: list[int]) -> None:
    trial = node("DepthToSpace", [f32(range(8)).reshape(1, 8, 1, 1)], blocksize=2, mode=mode)
    expected = {"y0": f32(order).reshape(1, 2, 2, 2)}
    check(trial.model, trial.inputs, expected, flags=["--lower", "DepthToSpace"])


def test_lower_space_to_depth() -> None:
    trial = node("SpaceToDepth", [f32(range(8)).reshape(1, 2, 2, 2)], blocksize=2)
    trial.check(f32([0, 4, 1, 5, 2, 6, 3, 7]).reshape(1, 8, 1, 1))
    refusal(node("SpaceToDepth", [floats(1, 1, 3, 2)], blocksize=2).model, driver.INVALID)


def test_fold_constants() -> None:
    model = """g () => (int64 q, float[] e, float[] r)
        <int64 a = {-7}, int64 b = {2}, float[3,1] t = {1, 2, 3}, int64[2] s = {1, 4}> {
        q = Div(a, b)
        e = Expand(t, s)
        r = RandomUniform <shape = [0], seed = 1.0> ()
    }"""
    assert operators(model) == {"random": 1}
    check(model, {}, {"q": i64(-3), "e": f32([[1] * 4, [2] * 4, [3] * 4]), "r": f32([])})


@pytest.mark.parametrize("flags", [[], ["--lower", "Gemm"]])
def test_lower_gemm(flags: list[str]) -> None:
    trial = node("Gemm", [f32([[2]]), f32([[3]]), f32([[np.nan]])], beta=0.0)
    check(trial.model, trial.inputs, {"y0": f32([[6]])}, flags=flags)
    trial = node("Gemm", [floats(3, 2), floats(3, 4), floats(4)], transA=1, alpha=0.5)
    check(trial.model, trial.inputs, flags=flags)


@pytest.mark.parametrize(
    "first", ["h = Gather(w, i)", "r = Gather(rows, i) h = MatMul(r, w)"], ids=["table", "product"]
)
def test_a_matrix_and_its_transpose_are_stored_once(first: str) -> None:
    model = parse(
        f"g (int64[2] i, float[3,320] rows) => (float[] y) {{ {first} y = MatMul(h, t) }}"
    )
    matrix = floats(320, 64)
    model.graph.initializer.append(numpy_helper.from_array(matrix, "w"))
    model.graph.initializer.append(numpy_helper.from_array(matrix.T.copy(), "t"))
    check(model, {"i": i64([2, 0]), "rows": floats(3, 320)}, atol=1e-3)
    with converted(model) as path:
        assert path.stat().st_size < 1.1 * matrix.nbytes


@pytest.mark.parametrize("queries", [3, 40])
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_a_guard_after_softmax_zeroes_every_row_that_is_nan(queries: int, poison: float) -> None:
    model = """g (float[n,4] q, float[4,5] k, float[5,2] v, float[n,5] mask) => (float[n,2] y)
    <float zero = {0}> {
        product = MatMul(q, k)
        scores = Add(product, mask)
        weights = Softmax(scores)
        nan = IsNaN(weights)
        clean = Where(nan, zero, weights)
        y = MatMul(clean, v)
    }"""
    mask = floats(queries, 5)
    mask[1] = poison
    mask[2, 3] = poison
    assert "attention" in operators(model)
    inputs = {"q": floats(queries, 4), "k": floats(4, 5), "v": floats(5, 2), "mask": mask}
    check(model, inputs)
