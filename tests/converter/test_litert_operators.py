"""Whole operators that LiteRT lacks, judged by its interpreter and by ONNX Runtime."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import pytest

from development.comparison import assert_close
from development.data_sets import Value
from support import (
    Model,
    check_litert,
    converted,
    f32,
    floats,
    i64,
    litert_outputs,
    parse,
    reference_outputs,
    with_weights,
)


def classical(operator: str, columns: int, version: int = 3, **attributes: Any) -> onnx.ModelProto:
    model = parse(
        f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": {version}]>
        g (float[n,f] x) => (float[n,{columns}] y) {{ y = ai.onnx.ml.{operator}(x) }}"""
    )
    model.graph.node[0].attribute.extend(
        onnx.helper.make_attribute(name, value) for name, value in attributes.items()
    )
    return model


def forest(depth: int, modes: list[int]) -> onnx.ModelProto:
    """Three trees, in each of which one side of every node is a leaf."""
    generator = np.random.default_rng(depth)
    count = 3 * depth
    chosen = generator.choice(modes, count)
    goes_on = generator.integers(2, size=count) == 1
    is_last = np.arange(count) % depth == depth - 1
    sides = {}
    for side, is_leaf, first_leaf in (
        ("true", is_last | ~goes_on, 0),
        ("false", is_last | goes_on, count),
    ):
        sides[f"nodes_{side}leafs"] = is_leaf.astype(int).tolist()
        sides[f"nodes_{side}nodeids"] = (
            np.arange(count) + np.where(is_leaf, first_leaf, 1)
        ).tolist()
    sets = [[*generator.permutation(7)[: 1 + k % 5] - 3, np.nan] for k in range(sum(chosen == 6))]
    if sets:
        sides["membership_values"] = onnx.numpy_helper.from_array(f32(np.concatenate(sets)))
    return classical(
        "TreeEnsemble",
        2,
        version=5,
        n_targets=2,
        tree_roots=[0, depth, 2 * depth],
        nodes_featureids=generator.integers(6, size=count).tolist(),
        nodes_modes=onnx.numpy_helper.from_array(chosen.astype(np.uint8)),
        nodes_splits=onnx.numpy_helper.from_array(f32(generator.integers(-1, 2, count))),
        nodes_missing_value_tracks_true=generator.integers(2, size=count).tolist(),
        leaf_targetids=[0, 1] * count,
        leaf_weights=onnx.numpy_helper.from_array(floats(2 * count)),
        **sides,
    )


@pytest.mark.parametrize("depth", [1, 4, 12])
@pytest.mark.parametrize("modes", [[0], [0, 1, 2, 3, 4, 5], [6]])
def test_trees(depth: int, modes: list[int]) -> None:
    rows = np.round(floats(400, 6) * 1.5)
    rows[floats(400, 6, seed=1) > 1.3] = np.nan
    check_litert(forest(depth, modes), {"x": rows}, {"x": rows[:1]}, {"x": rows[:0]})


def test_trees_whose_leaves_vote_for_few_of_many_targets() -> None:
    model = forest(4, [0])
    [targets] = (entry for entry in model.graph.node[0].attribute if entry.name == "n_targets")
    targets.i = model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 7
    check_litert(model, {"x": floats(30, 6)}, {"x": floats(0, 6)})


def test_a_row_too_short_for_its_trees_fails() -> None:
    with pytest.raises(Exception, match="out of bounds"):
        litert_outputs(forest(12, [0]), [{"x": floats(9, 2)}])


def test_support_vectors_far_from_the_origin() -> None:
    model = classical(
        "SVMRegressor",
        1,
        kernel_type="RBF",
        kernel_params=[0.02, 0.0, 3.0],
        n_supports=300,
        support_vectors=(floats(300 * 40) + 1000).tolist(),
        coefficients=np.abs(floats(300)).tolist(),
        rho=[0.5],
    )
    check_litert(model, *({"x": floats(n, 40) + 1000} for n in (1500, 1)))
    assert litert_outputs(model, [{"x": floats(0, 40)}])[0]["y"].shape == (0, 1)


def test_deformable_convolution() -> None:
    model = with_weights(
        """g (float[n,4,h,w] x, float[n,36,h,w] offsets, float[n,18,h,w] mask)
            => (float[n,6,h,w] y) {
            y = DeformConv<pads=[1,1,1,1], group=2, offset_group=2>(x, k, offsets, b, mask) }""",
        k=floats(6, 2, 3, 3),
        b=floats(6),
    )
    channels = {"x": 4, "offsets": 36, "mask": 18}
    sizes = [(2, 7, 9), (1, 3, 3)]
    check_litert(
        model, *({k: floats(n, c, h, w) for k, c in channels.items()} for n, h, w in sizes)
    )


def check_transform(model: Model, inverse: int, *signals: Value) -> None:
    answers = litert_outputs(model, [{"x": x} for x in signals])
    for answer, x in zip(answers, signals * 2, strict=True):
        wanted = (np.fft.ifft if inverse else np.fft.fft)(x.astype(float) @ [1, 1j])
        error = np.abs(answer["y"] @ [1, 1j] - wanted).max(initial=0)
        assert error <= 2e-6 * np.abs(wanted).max(initial=0)


@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize("length", [1024, 4099, 2 * 1031, 48000])
def test_long_transforms(length: int, inverse: int) -> None:
    model = f"""g (float[n,{length},2] x) => (float[n,{length},2] y) {{
        y = DFT<inverse={inverse}>(x) }}"""
    check_transform(model, inverse, floats(2, length, 2), floats(0, length, 2))
    with converted(model, (), ".tflite") as path:
        assert path.stat().st_size < 4 << 20


@pytest.mark.parametrize("inverse", [0, 1])
def test_transforms_of_any_length(inverse: int) -> None:
    model = f"g (float[n,t,2] x) => (float[n,t,2] y) {{ y = DFT<inverse={inverse}>(x) }}"
    check_transform(model, inverse, floats(0, 8, 2), *(floats(2, t, 2) for t in (1, 2, 97, 5000)))


def test_the_ends_of_a_real_signals_spectrum_are_real() -> None:
    for length, given in ("1200", 1200), ("1042", 1042), ("t", 14):
        model = f"g (float[1,{length},1] x) => (float[1,?,2] y) {{ y = DFT<onesided=1>(x) }}"
        for answer in litert_outputs(model, [{"x": floats(1, given, 1)}]):
            assert not np.asarray(answer["y"])[0, [0, -1], 1].any()


def test_a_windowed_transform_along_any_axis() -> None:
    model = """g (float[4,6,2] x, int64 axis, int64 size) => (float[?,?,2] y, float[?] window) {
        y = DFT(x, size, axis)  window = HannWindow(size) }"""
    cases = [(0, 4), (-2, 8), (1, 2)]
    check_litert(model, *({"x": floats(4, 6, 2), "axis": i64(a), "size": i64(n)} for a, n in cases))


def test_fast_math_transforms_doubles_in_float32() -> None:
    model = "g (double[1,8,2] x) => (double[1,8,2] y) { y = DFT(x) }"
    feed = {"x": floats(1, 8, 2).astype(np.float64)}
    for answer in litert_outputs(model, [feed], ["--math", "fast"]):
        assert_close(answer, reference_outputs(model, feed), rtol=1e-4, atol=1e-5)


def extreme_bytes(*shape: int) -> Value:
    """Sums of their products are far past the integers that float32 holds."""
    return (255 - np.abs(floats(*shape) * 3)).astype(np.uint8)


def check_exactly(model: Model, feed: Mapping[str, Value]) -> None:
    expected = reference_outputs(model, feed)["y"]
    assert np.abs(expected).max() > 2**25
    for answer in litert_outputs(model, [feed]):
        np.testing.assert_array_equal(answer["y"], expected, strict=True)


def test_integer_convolution_is_exact() -> None:
    model = with_weights(
        """g (uint8[n,256,h,w] x, uint8 zero) => (int32[n,4,?,?] y) {
            y = ConvInteger<pads=[1,1,1,1], strides=[2,1], group=2>(x, k, zero) }""",
        k=extreme_bytes(4, 128, 3, 3),
    )
    for zero, x in (3, extreme_bytes(1, 256, 5, 4)), (254, ~extreme_bytes(1, 256, 5, 4)):
        check_exactly(model, {"x": x, "zero": np.array(zero, np.uint8)})


def test_integer_product_is_exact() -> None:
    model = "g (uint8[n,9000] a, uint8[9000,3] b) => (int32[n,3] y) { y = MatMulInteger(a, b) }"
    check_exactly(model, {"a": extreme_bytes(2, 9000), "b": extreme_bytes(9000, 3)})
    check_litert(model, {"a": extreme_bytes(0, 9000), "b": extreme_bytes(9000, 3)})


@pytest.mark.parametrize(
    "options",
    [
        "kernel_shape=[2,2], strides=[2,2]",
        "kernel_shape=[3,2], strides=[2,3], pads=[1,1,1,1], ceil_mode=1",
        "kernel_shape=[3,2], dilations=[2,3], pads=[1,1,2,1], storage_order=1",
        'kernel_shape=[2,3], strides=[1,2], auto_pad="SAME_LOWER"',
    ],
)
def test_the_places_of_maxima(options: str) -> None:
    model = f"""g (float[n,3,h,w] x) => (float[n,3,?,?] y, int64[n,3,?,?] at) {{
        y, at = MaxPool<{options}>(x) }}"""
    pictures = [np.round(floats(2, 3, 9, 8)), floats(1, 3, 6, 7) - 9, floats(0, 3, 6, 7)]
    check_litert(model, *({"x": x} for x in pictures))


def test_unpooling() -> None:
    model = """g (float[n,2,6,4] x) => (float[n,2,6,4] y) {
        most, at = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(most, at) }"""
    check_litert(model, {"x": floats(2, 2, 6, 4)})


@pytest.mark.parametrize("options", ["sorted=1", "sorted=0", "axis=0", "axis=-1, sorted=0"])
@pytest.mark.parametrize("element", ["float", "int64"])
def test_unique(options: str, element: str) -> None:
    shape = "?,?" if "axis" in options else "?"
    model = f"""g ({element}[n,m] x)
        => ({element}[{shape}] y, int64[?] first, int64[?] inverse, int64[?] counts) {{
        y, first, inverse, counts = Unique<{options}>(x) }}"""
    typed = f32 if element == "float" else i64
    shapes = [(30, 2), (2, 30), (1, 1), (0, 0)]
    check_litert(model, *({"x": typed(np.round(floats(*shape)) * 2**40)} for shape in shapes))


def test_determinants() -> None:
    model = "g (float[b,n,n] x) => (float[b] y) { y = Det(x) }"
    special = f32([[[0, 1], [1, 0]], [[1, 2], [2, 4]], [[0, 0], [0, 0]]])
    check_litert(
        model, *({"x": x} for x in (floats(5, 6, 6), special, floats(2, 1, 1), floats(0, 3, 3)))
    )


@pytest.mark.parametrize("options", ['mode="linear"', 'mode="cubic", exclude_outside=1'])
def test_antialiasing_to_any_size(options: str) -> None:
    model = f"""g (float[1,2,h,w] x) => (float[1,2,5,6] y) <int64[4] sizes = {{1, 2, 5, 6}}> {{
        y = Resize<antialias=1, {options}>(x, , , sizes) }}"""
    check_litert(model, {"x": floats(1, 2, 131, 17)}, {"x": floats(1, 2, 5, 9)})


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_running_products_along_any_axis(reverse: int, exclusive: int) -> None:
    model = f"""<ir_version: 13, opset_import: ["": 26]>
        g (float[n,m] x, int64 axis) => (float[n,m] y) {{
        y = CumProd<reverse={reverse}, exclusive={exclusive}>(x, axis) }}"""
    cases = [(floats(2, 9), -1), (floats(8, 3), 0), (floats(1, 3), 0), (floats(2, 0), 1)]
    check_litert(model, *({"x": x, "axis": i64(axis)} for x, axis in cases))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_pieces_that_are_edited_and_joined(axis: int) -> None:
    model = f"""g (float[a,b,c] x, int64[k] lengths, int64 from, int64 to)
        => (float[?,?,?] item, float[?,?,?] y, int64 count) {{
        all = SplitToSequence<axis={axis}>(x, lengths)  item = SequenceAt(all, from)
        fewer = SequenceErase(all, from)  moved = SequenceInsert(fewer, item, to)
        y = ConcatFromSequence<axis={axis}>(moved)  count = SequenceLength(fewer) }}"""
    cases = [([1, 3, 0, 2], 1, -1), ([2, 4], -1, 0), ([1, 2, 3], 0, 2), ([6], 0, 0)]
    check_litert(
        model,
        *(
            {"x": floats(6, 6, 6), "lengths": i64(lengths), "from": i64(source), "to": i64(target)}
            for lengths, source, target in cases
        ),
    )


def test_a_list_that_a_loop_reads_and_a_branch_extends() -> None:
    model = """g (float[n,3] x) => (float[3,?] y) <float zero = {0}, int64 last = {-1}> {
        rows = SplitToSequence<keepdims=0>(x)  count = SequenceLength(rows)
        first = SequenceAt(rows, last)  start = SequenceConstruct(first)
        sums = Loop(count, , start) <body = b (int64 i, bool go, seq(float) before)
            => (bool go, seq(float) after) {
            row = SequenceAt(rows, i)  total = ReduceSum<keepdims=0>(row)
            counts = Greater(total, zero)
            after = If(counts) <
                then_branch = t () => (seq(float) longer) {
                    latest = SequenceAt(before, last)  sum = Add(latest, row)
                    longer = SequenceInsert(before, sum) },
                else_branch = e () => (seq(float) same) { same = Identity(before) }> }>
        y = ConcatFromSequence<axis=-1, new_axis=1>(sums) }"""
    check_litert(model, *({"x": x} for x in (floats(9, 3), -np.abs(floats(2, 3)))))


def test_an_optional_that_a_branch_fills() -> None:
    model = """g (float[n] x, bool given) => (float[n] y) {
        maybe = If(given) <
            then_branch = t () => (optional(float[n]) some) {
                twice = Add(x, x)  some = Optional(twice) },
            else_branch = e () => (optional(float[n]) none) { none = Optional<type=float[n]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <
            then_branch = t () => (float[n] item) { item = OptionalGetElement(maybe) },
            else_branch = e () => (float[n] other) { other = Neg(x) }> }"""
    check_litert(model, *({"x": floats(3), "given": np.array(given)} for given in (True, False)))


@pytest.mark.parametrize("axis", [-1, 1])
def test_hardmax_along_an_empty_axis(axis: int) -> None:
    model = f"g (float[a,b,c] x) => (float[a,b,c] y) {{ y = Hardmax<axis={axis}>(x) }}"
    check_litert(model, *({"x": floats(*shape)} for shape in ((2, 3, 4), (2, 3, 0), (2, 0, 4))))


def test_non_zero_on_eight_axes() -> None:
    model = "g (float[a,2,1,2,b,1,2,3] x) => (int64[8,?] y) { y = NonZero(x) }"
    feeds = ({"x": np.maximum(floats(a, 2, 1, 2, 3, 1, 2, 3), 0)} for a in (2, 0))
    check_litert(model, *feeds)
