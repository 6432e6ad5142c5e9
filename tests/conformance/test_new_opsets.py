"""Each change of opsets 28 and 29, which the cases of onnx 1.22 do not reach."""

import math
from typing import Any

import ml_dtypes
import numpy as np
import pytest

from development.data_sets import Array
from development.driver import INVALID
from single_node import check_node, model_of
from support import check, f32, floats, i64, parse, refusal

X = floats(2, 3, 4)
INF, NAN = np.inf, np.nan
FLOAT6_TYPES = {"e2m3": 27, "e3m2": 28}


def bf16(values: Any) -> Array:
    return np.array(values, ml_dtypes.bfloat16)


def i8(values: Any) -> Array:
    return np.array(values, np.int8)


def u8(values: Any) -> Array:
    return np.array(values, np.uint8)


def test_a_later_opset_is_refused_by_its_number() -> None:
    assert "opset 30" in refusal(model_of("Relu", 30, [X])[0])


def test_bit_shift_takes_signed_integers_and_any_count() -> None:
    x, counts = i8([-7, -7, 7, 65, -7]), i8([1, 8, -1, 1, -1])
    check_node("BitShift", 28, [x, counts], i8([-4, -1, 0, 32, -1]), direction="RIGHT")
    check_node("BitShift", 28, [x, counts], i8([-14, 0, 0, -126, 0]), direction="LEFT")


@pytest.mark.parametrize("number", FLOAT6_TYPES.values())
def test_six_bit_floats_are_refused_by_name(number: int) -> None:
    assert "float6" in refusal(model_of("Cast", 28, [X], to=number)[0]).lower()
    quantize, _ = model_of("QuantizeLinear", 28, [X, f32(1)], output_dtype=number)
    assert "float6" in refusal(quantize).lower()
    dequantize, _ = model_of("DequantizeLinear", 28, [u8([1]), f32(1)])
    dequantize.graph.input[0].type.tensor_type.elem_type = number
    assert "float6" in refusal(dequantize).lower()


@pytest.mark.parametrize("element", [np.float16, np.float64, ml_dtypes.bfloat16])
def test_celu_takes_every_float(element: type) -> None:
    x, y = (np.array(values).astype(element) for values in ([-2, 3], [2 * np.expm1(-1), 3]))
    check_node("Celu", 28, [x], y, alpha=2.0)


def test_more_operators_take_bfloat16() -> None:
    x = bf16([[1, 2], [3, 4]])
    check_node("Compress", 28, [x, np.array([False, True])], x[1:], axis=0)
    check_node("Einsum", 28, [x, x], bf16([[7, 10], [15, 22]]), equation="ij,jk->ik")
    check_node("OneHot", 28, [i64([1]), i64(2), bf16([5, 6])], bf16([[5, 6]]))
    check_node("ReverseSequence", 28, [x, i64([2, 1])], bf16([[3, 2], [1, 4]]))
    check_node("Unique", 28, [bf16([2, -1, 2])], bf16([-1, 2]))


def test_optionals_hold_narrow_types() -> None:
    text = """g (bfloat16[2] x) => (bool has, bfloat16[2] y) {
        held = Optional(x)
        has = OptionalHasElement(held)
        y = OptionalGetElement(held)
    }"""
    check(parse(text, 28), {"x": bf16([1, 2])}, {"has": np.array(True), "y": bf16([1, 2])})


def test_mod_floors_floats() -> None:
    a, b = f32([-5.5, 5.5, INF, 1, 2, -2]), f32([2, -2, 1, 0, INF, INF])
    check_node("Mod", 28, [a, b], f32([0.5, -0.5, NAN, NAN, 2, INF]))


def test_space_to_depth_undoes_both_modes_of_depth_to_space() -> None:
    deep, wide = f32(range(8)).reshape(1, 8, 1, 1), f32(range(8)).reshape(1, 2, 2, 2)
    for mode, image in [("CRD", wide), ("DCR", deep.reshape(1, 2, 2, 2).transpose(0, 3, 1, 2))]:
        check_node("DepthToSpace", 28, [deep], image, blocksize=2, mode=mode)
        check_node("SpaceToDepth", 28, [image], deep, blocksize=2, mode=mode)


def test_logarithmic_reductions_keep_their_meaning() -> None:
    check_node("ReduceLogSum", 28, [f32([1, 2])], f32([np.log(3)]))
    check_node("ReduceLogSumExp", 28, [f32([1000, 1000])], f32([1000 + np.log(2)]))


def test_gated_units() -> None:
    linear = floats(2, 3, 4, seed=1)
    check_node("SwiGLU", 28, [X, linear], X / (1 + np.exp(-2 * X)) * linear, alpha=2.0)
    exact = X / 2 * (1 + f32(np.vectorize(math.erf)(X / math.sqrt(2))))
    check_node("GeGLU", 29, [X, linear], exact * linear)
    approximate = X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)))
    check_node("GeGLU", 29, [X, linear], approximate * linear, approximate="tanh")


@pytest.mark.parametrize(("operator", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_functions_that_are_precise_near_zero(operator: str, function: np.ufunc) -> None:
    x = f32([1e-8, -1e-8, 1e-30, 0, 0.3, -1, -2, 20, 100, INF, -INF, NAN])
    with np.errstate(all="ignore"):
        check_node(operator, 29, [x], function(x), rtol=1e-6, atol=0)


def test_log_cum_sum_exp() -> None:
    x = f32([[-1000, -1000, 0, 1000, 1], [-INF, -INF, 2, INF, INF], [1, 2, NAN, INF, 3]])
    with np.errstate(all="ignore"):
        check_node("LogCumSumExp", 29, [x], np.logaddexp.accumulate(x, 1), axis=-1)


def test_gather_nd_and_scatter_nd_take_int32_indices() -> None:
    indices = np.array([[1], [-2]], np.int32)
    check_node("GatherND", 29, [X, indices], X[::-1])
    check_node("ScatterND", 29, [X, indices, X], X[::-1])


def test_scatters_take_the_mean() -> None:
    operands = [f32([1, 2, 3, 4]), i64([0, 1, 0, 1, 2, 1]), f32([1, 2, 3, 4, 5, 6])]
    check_node("ScatterElements", 29, operands, f32([5 / 3, 3.5, 4, 4]), reduction="mean")
    largest = np.iinfo(np.int64).max
    operands = [i64([[-1, largest], [5, 6]]), i64([[0], [0]]), i64([[-2, largest], [-2, largest]])]
    check_node("ScatterND", 29, operands, i64([[-2, largest], [5, 6]]), reduction="mean")


def test_gemm_takes_any_rank() -> None:
    b, c = floats(4, 5), floats(5)
    check_node("Gemm", 29, [X, b, c], X @ b + c)
    check_node("Gemm", 29, [X.swapaxes(1, 2), b, c], 2 * X @ b + c, transA=1, alpha=2.0)
    check_node("Gemm", 29, [X[0, 0], b.T, f32(NAN)], X[0, 0] @ b, transA=1, transB=1, beta=0.0)


def test_grouped_matmul() -> None:
    x, weights, bias, groups = (
        floats(3, 4),
        floats(4, 4, 5),
        floats(4, 5),
        i64([[0, 3]] * 2 + [[1, 1]]),
    )
    y = np.einsum("mk,mskn->msn", x, weights[groups])
    check_node("GroupedMatMul", 29, [x, weights, groups, bias], y + bias[groups])
    check_node("GroupedMatMul", 29, [x, weights.swapaxes(1, 2), groups], y, transB=1)
    check_node("GroupedMatMul", 29, [x, weights, groups[:, :0]], y[:, :0])


def test_hamming_window_has_other_coefficients() -> None:
    cosines = f32(np.cos(2 * np.pi * np.arange(5) / 5))
    check_node("HammingWindow", 29, [i64(5)], 0.54 - 0.46 * cosines)
    check_node("HammingWindow", 29, [i64(5)], 0.7 - 0.2 * cosines, alpha=0.7, beta=0.2)


def test_mean_variance_normalization_has_an_epsilon_and_takes_no_axes_for_all() -> None:
    expected = (X - X.mean(2, keepdims=True)) / (X.std(2, keepdims=True) + 0.5)
    check_node("MeanVarianceNormalization", 29, [X], expected, axes=[-1], epsilon=0.5)
    text = "g (float[2,3,4] x) => (y) { y = MeanVarianceNormalization<axes: ints = []>(x) }"
    check(parse(text, 29), {"x": X}, {"y": (X - X.mean()) / X.std()})


@pytest.mark.parametrize("length", [0, 1, 6])
def test_causal_convolution_dilates(length: int) -> None:
    x, weights, past = floats(2, 3, length), floats(3, 1, 3), floats(2, 3, 4, seed=1)
    history = np.concatenate([past, x], 2)
    y = f32(sum(weights[:, :, tap] * history[..., 2 * tap :][..., :length] for tap in range(3)))
    expected = [y, history[..., length:]]
    check_node("CausalConvWithState", 29, [x, weights, None, past], expected, dilation=2)


@pytest.mark.parametrize("length", [0, 3])
def test_linear_attention_shares_keys_among_states_and_shows_every_state(length: int) -> None:
    queries, keys = floats(1, length, 2, 3), floats(1, length, 2, 3, seed=1) / 2
    values, past = floats(1, length, 4, 5), floats(1, 4, 3, 5)
    decays, rates = -np.abs(floats(1, length, 4)), np.abs(floats(1, length, 1))
    states, state = np.zeros((1, length, 4, 3, 5), np.float32), past[0]
    for time in range(length):
        key = keys[0, time].repeat(2, 0)
        state = state * np.exp(decays[0, time])[:, None, None]
        change = rates[0, time] * (values[0, time] - np.einsum("hk,hkv->hv", key, state))
        states[0, time] = state = state + key[:, :, None] * change[:, None, :]
    y = np.einsum("bthk,bthkv->bthv", queries.repeat(2, 2), states) / math.sqrt(3)
    q, k, v, y = (x.reshape(1, length, x.shape[2] * x.shape[3]) for x in (queries, keys, values, y))
    heads: dict[str, Any] = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
    check_node(
        "LinearAttention", 29, [q, k, v, past, decays, rates], [y, state[None], states], **heads
    )


def packed(codes: list[int], radix: int, group: int, word_bits: int) -> list[int]:
    width = (radix**group - 1).bit_length()
    number = sum(code * radix ** (i % group) << i // group * width for i, code in enumerate(codes))
    words = math.ceil(math.ceil(len(codes) / group) * width / word_bits)
    return [(number >> word * word_bits) % 2**word_bits for word in range(words)]


@pytest.mark.parametrize(
    ("radix", "group", "word_bits"),
    [(8, 1, 8), (256, 1, 8), (32, 1, 32), (16, 1, 32), (3, 5, 8), (7, 22, 32), (256, 2, 8)],
)
def test_pack_and_unpack(radix: int, group: int, word_bits: int) -> None:
    codes = np.random.default_rng(0).integers(0, radix, (23, 2), np.uint8)
    columns = [packed(column, radix, group, word_bits) for column in codes.T.tolist()]
    words = np.array(columns, f"uint{word_bits}").T
    spelling: dict[str, Any] = {"radix": radix, "group_size": group}
    if group == 1:
        spelling = {"bits": radix.bit_length() - 1}
    check_node(
        "Pack", 29, [codes], words, axis=0, output_type={8: 2, 32: 12}[word_bits], **spelling
    )
    check_node("Unpack", 29, [words, i64(23)], codes, axis=0, **spelling)


def test_pack_needs_groups_that_fit_in_63_bits() -> None:
    assert "63 bits" in refusal(model_of("Pack", 29, [u8([1])], radix=3, group_size=40)[0], INVALID)
