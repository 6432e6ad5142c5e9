"""A size's name is a hint: inputs that share one need only suit the operators that a run meets."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from development import driver
from development.comparison import assert_close
from development.data_sets import Values, write_inputs
from differential.differential import without_size_names
from support import (
    Model,
    check,
    converted,
    f32,
    floats,
    i64,
    litert_outputs,
    operators,
    outputs,
    parse,
    reference_outputs,
    with_weights,
)

YES, NO = np.array(True), np.array(False)
SUM = "g (float[n, 2] a, float[n, 2] b) => (float[n, 2] y) { y = Add(a, b) }"


def judged(model: Model, inputs: Values) -> Values:
    return reference_outputs(without_size_names(deepcopy(parse(model))), inputs)


def check_both_formats(
    model: Model, feeds: Sequence[Values], expected: Sequence[Values] = ()
) -> None:
    expected = expected or [judged(model, inputs) for inputs in feeds]
    answers = [*(outputs(model, inputs) for inputs in feeds), *litert_outputs(model, feeds)]
    for actual, wanted in zip(answers, 3 * list(expected), strict=True):
        assert_close(actual, wanted, rtol=1e-4, atol=1e-5)


def test_namesakes_broadcast() -> None:
    many, one = floats(3, 2), floats(1, 2)
    check_both_formats(SUM, [{"a": many, "b": one}, {"a": one, "b": many}], 2 * [{"y": many + one}])


def test_an_output_keeps_the_name() -> None:
    with converted(SUM) as path:
        assert driver.report("inspect", path)["outputs"][0]["type"] == "f32[n,2]"


def test_namesakes_that_do_not_broadcast_are_refused() -> None:
    with pytest.raises(
        driver.PithError, match=r"'a' of the shape \[3,2\].*'b' of the shape \[2,2\]"
    ):
        outputs(SUM, {"a": floats(3, 2), "b": floats(2, 2)})


def test_an_older_file_keeps_the_equality_that_it_relies_on(tmp_path: Path) -> None:
    fixture = Path(__file__).parents[1] / "fixtures" / "version1" / "namesakes.pith"
    inputs = write_inputs(tmp_path / "in", parse(SUM).graph, {"a": floats(1, 2), "b": floats(3, 2)})
    with pytest.raises(driver.PithError, match=r"'a'.*'b'.*both to be 'n'"):
        driver.run(fixture, inputs)


def test_a_dummy_cache_in_an_untaken_branch() -> None:
    model = """g (bool cached, float[e] mask, float[e] cache) => (float[e] y) {
        y = If(cached) <
            then_branch = later () => (float[e] a) { a = Add(mask, cache) },
            else_branch = first () => (float[e] b) { b = Neg(mask) }
        >
    }"""
    feeds = [
        {"cached": YES, "mask": f32([1, 2]), "cache": f32([4, 8])},
        {"cached": NO, "mask": f32([1, 2]), "cache": f32([])},
    ]
    check_both_formats(model, feeds, [{"y": f32([5, 10])}, {"y": f32([-1, -2])}])


def test_what_one_branch_demands_says_nothing_of_the_other() -> None:
    model = """g (bool joins, float[n, 2] a, float[n, 2] b) => (float[?, ?] y) {
        y = If(joins) <
            then_branch = t () => (both) { both = Concat <axis = 1> (b, a) },
            else_branch = e () => (wide) { size = Shape(b)  wide = Expand(a, size) }
        >
    }"""
    sizes = [(YES, 3), (NO, 1)]
    check_both_formats(
        model, [{"joins": j, "a": floats(n, 2), "b": floats(3, 2)} for j, n in sizes]
    )


@pytest.mark.parametrize(
    "row", ["Concat <axis = 1> (x, z)", "MaxPool <kernel_shape = [9]> (x)", "Reshape(x, target)"]
)
def test_a_loop_that_does_not_run_demands_nothing(row: str) -> None:
    model = f"""g (int64 trips, float[n, 1, m] x, float[n, 1, m] z) => (int64 count)
        <bool go = {{1}}, int64[1] rest = {{-1}}> {{
        rows = Loop(trips, go) <body = b (int64 i, bool c) => (bool again, row) {{
            again = Identity(c)
            n = Shape <end = 1> (z)
            target = Concat <axis = 0> (n, rest)
            row = {row}
        }}>
        count = Size(rows)
    }}"""
    check(model, {"trips": i64(0), "x": floats(2, 1, 3), "z": floats(0, 1, 4)}, {"count": i64(0)})
    check(model, {"trips": i64(2), "x": floats(2, 1, 10), "z": floats(2, 1, 10)})


ATTENTION = """g (float[b, h, s, 4] q, float[b, h, 4, s] k, float[b, h, s, 4] v,
    float[b, h, s, s] mask) => (float[b, h, s, 4] y) {
    scores = MatMul(q, k)
    masked = Add(scores, mask)
    shares = Softmax <axis = -1> (masked)
    y = MatMul(shares, v)
}"""


@pytest.mark.parametrize("length", [2, 9])
def test_attention_is_fused_and_broadcasts(length: int) -> None:
    assert "softmax" not in operators(ATTENTION)
    whole = {"q": (2, 3, length, 4), "k": (2, 3, 4, length), "v": (2, 3, length, 4)}
    whole["mask"] = (2, 3, length, length)
    narrowed = [{"q": 0}, {"q": 1}, {"q": 2}, {"k": 0}, {"k": 1}, {"k": 3}, {"v": 0}, {"v": 1}]
    narrowed += [{}, {"mask": 2}, {"mask": 3}, *(dict.fromkeys("qkv", axis) for axis in (0, 1))]

    def feed(ones: dict[str, int]) -> Values:
        return {
            name: floats(
                *(1 if ones.get(name) == axis else n for axis, n in enumerate(shape)), seed=seed
            )
            for seed, (name, shape) in enumerate(whole.items())
        }

    check_both_formats(ATTENTION, [feed(ones) for ones in narrowed])


def test_rotary_is_fused_and_broadcasts() -> None:
    model = """g (float[b, s, 4] x, float[b, s, 4] cos, float[b, s, 4] sin) => (float[b, s, 4] y)
        <int64[1] zero = {0}, int64[1] half = {2}, int64[1] end = {4}, int64[1] last = {-1}> {
        first = Slice(x, zero, half, last)
        second = Slice(x, half, end, last)
        negated = Neg(second)
        turned = Concat <axis = -1> (negated, first)
        straight = Mul(x, cos)
        across = Mul(turned, sin)
        y = Add(straight, across)
    }"""
    assert operators(model) == {"rotary": 1}
    check_both_formats(
        model, [{"x": floats(1, 3, 4), "cos": floats(2, 1, 4), "sin": floats(2, 3, 4)}]
    )


def attend(label: str, q: str, k: str, v: str, mask: str = "zero") -> str:
    return f"""
        {label}_turned = Transpose <perm = [0, 2, 1]> ({k})
        {label}_scores = MatMul({q}, {label}_turned)
        {label}_masked = Add({label}_scores, {mask})
        {label}_shares = Softmax <axis = -1> ({label}_masked)
        {label}_mixed = MatMul({label}_shares, {v})
        {label} = Add({q}, {label}_mixed)"""


# As optimum exports T5's decoder: the first step is given caches that it never reads.
MERGED_DECODER = f"""g (
    float[batch, 1, source] mask, int64[batch, length] ids, float[batch, source, 4] encoded,
    float[batch, past, 4] past_own, float[batch, source, 4] past_cross, bool[1] use_cache
) => (float[batch, length, 7] logits, float[?, ?, 4] own, float[?, ?, 4] cross)
<float zero = {{0}}, int64[3] nothing = {{0, 1, 4}}> {{
    logits, own, cross = If(use_cache) <
        then_branch = later () => (a_logits, a_own, a_cross) {{
            a_x = Gather(embeddings, ids)
            a_own = Concat <axis = 1> (past_own, a_x)
            a_cross = ConstantOfShape(nothing)
            {attend("a_self", "a_x", "a_own", "a_own")}
            {attend("a_y", "a_self", "past_cross", "past_cross", "mask")}
            a_logits = MatMul(a_y, head)
        }},
        else_branch = first () => (b_logits, b_own, b_cross) {{
            b_own = Gather(embeddings, ids)
            b_cross = MatMul(encoded, projection)
            {attend("b_self", "b_own", "b_own", "b_own")}
            {attend("b_y", "b_self", "b_cross", "b_cross", "mask")}
            b_logits = MatMul(b_y, head)
        }}
    >
}}"""


def test_a_merged_decoder_runs_from_its_first_step() -> None:
    model = with_weights(
        MERGED_DECODER, embeddings=floats(7, 4), projection=floats(4, 4), head=floats(4, 7)
    )
    assert operators(model)["attention"] == 4
    step = {
        "mask": f32([[[0, 0, -1e9]], [[0, 0, 0]]]),
        "encoded": floats(2, 3, 4),
        "ids": i64([[0], [1]]),
    }
    step |= {"past_own": floats(2, 0, 4), "past_cross": floats(2, 0, 4), "use_cache": NO[None]}
    feeds = []
    for number in range(3):
        feeds.append(step)
        answer = judged(model, step)
        step = step | {"ids": answer["logits"].argmax(-1), "past_own": answer["own"]}
        if number == 0:
            step |= {"past_cross": answer["cross"], "use_cache": YES[None]}
    check_both_formats(model, feeds)
