"""Scopes, captures and loops: what a name means, and what a closed subgraph is handed."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from development.environment import ROOT
from support import Model, check, converted, f32, floats, i64, parse, refusal, save

YES, NO = np.array(True), np.array(False)
# The optimizer would remove much of the structure that these tests look at.
AS_WRITTEN = ["--disable=all"]
OMITTED = -1


def contents(model: Model) -> Any:
    """The converted file's FlatBuffer."""
    with converted(model, AS_WRITTEN) as path:
        command = ["flatc", "--json", "--strict-json", "--defaults-json", "-o", path.parent]
        subprocess.run([*command, ROOT / "schema" / "pith.fbs", "--", path], check=True)
        return json.loads(path.with_suffix(".json").read_text())


def nodes(file: Any, operator: str) -> list[Any]:
    """Over all subgraphs, outer ones first."""
    return [
        node
        for subgraph in file["subgraphs"]
        for node in subgraph["nodes"]
        if file["operators"][node["op"]] == operator
    ]


def closed_ir(model: Model) -> str:
    with converted(model) as path:
        source = path.with_suffix(".onnx")
        return driver.call("convert", source, "-o", path, "--dump-ir=close", *AS_WRITTEN).stdout


def check_both_ways(model: Model, inputs: dict[str, Any], expected: dict[str, Any]) -> None:
    for flags in AS_WRITTEN, []:
        check(model, inputs, expected, flags=flags)


def branch(condition: str, then: str, otherwise: str) -> str:
    """An If whose sides compute one expression each. Every graph is `g`, every result `t`."""
    return f"""If({condition}) <
      then_branch = g () => (float[] t) {{ t = {then} }},
      else_branch = g () => (float[] t) {{ t = {otherwise} }}>"""


def test_scope_chain() -> None:
    model = f"""g (bool p, float[1] x) => (float[1] a, float[1] b, float[1] c) {{
      a = {branch("p", "Neg(x)", "Abs(x)")}
      b = {branch("p", "Add(x, x)", "Mul(x, x)")}
      c = {branch("p", "Sub(x, x)", "Div(x, x)")}
    }}"""
    subgraphs = [index for node in nodes(contents(model), "if") for index in node["subgraphs"]]
    assert sorted(subgraphs) == [1, 2, 3, 4, 5, 6]
    for p, (a, b, c) in (YES, (-3, 6, 0)), (NO, (3, 9, 1)):
        expected = {"a": f32([a]), "b": f32([b]), "c": f32([c])}
        check_both_ways(model, {"p": p, "x": f32([3])}, expected)


def test_declare_tensor() -> None:
    twice = "g (float[1] x) => (float[1] t) { t = Neg(x)  t = Abs(x) }"
    assert 'the name "t" is defined twice' in refusal(twice, driver.INVALID)

    siblings = f"g (bool p, float[1] x) => (float[1] y) {{ y = {branch('p', 'Neg(x)', 'Abs(x)')} }}"
    check(siblings, {"p": YES, "x": f32([2])}, {"y": f32([-2])})

    with_default = "g (float[1] x) => (float[1] y) <float[1] x = {4}> { y = Neg(x) }"
    check(with_default, {}, {"y": f32([-4])})

    two_empty_names = 'g (float[1] x) => (float[1] y) { t, "" = Dropout(x)  y, "" = Dropout(t) }'
    check(two_empty_names, {"x": f32([2])}, {"y": f32([2])})


def test_lookup_tensor() -> None:
    named_nan = 'g (float[1] "NaN") => (float[1] "NaN", float[1] y) { y = Neg("NaN") }'
    check(named_nan, {"NaN": f32([2])}, {"NaN": f32([2]), "y": f32([-2])})

    shadowing = """g (int64 m, float[1] x, float[1] start) => (float[1] y) {
      y = Loop(m, "", start) <body = g (int64 i, bool go, float[1] x) => (bool go, float[1] t) {
        t = Add(x, x)
      }>
    }"""
    check_both_ways(shadowing, {"m": i64(2), "x": f32([100]), "start": f32([1])}, {"y": f32([4])})


def test_lookup_tensor_checks_indices(tmp_path: Path) -> None:
    source = save(
        "g (float[1] a, float[1] b) => (float[1] y) { y = Sub(b, a) }", tmp_path / "m.onnx"
    )
    path = tmp_path / "m.pith"
    driver.convert(source, path)
    whole = path.read_bytes()
    operands = np.array([2, 1, 0], "<i4").tobytes()  # Their count, then b and a.
    assert whole.count(operands) == 1
    for index in OMITTED, 2, -2:
        path.write_bytes(whole.replace(operands, np.array([2, index, 0], "<i4").tobytes()))
        assert driver.call("inspect", path).returncode == driver.INVALID


def test_emit_int_const() -> None:
    model = """g (bool go) => (int64 limit, int64[?] steps) <int64 two = {2}> {
      limit = Constant<value_int = 1099511627776>()
      steps = Loop(limit, go) <body = g (int64 i, bool c) => (bool more, int64 i) {
        more = Less(i, two)
      }>
    }"""
    check_both_ways(model, {"go": YES}, {"limit": i64(2**40), "steps": i64([0, 1, 2])})
    assert "i64[] 1099511627776" in closed_ir(model)


def test_emit_capture_input() -> None:
    model = parse(f"""g (bool p, float[2, 3] x) => (float[2, 3] y) {{
      y = {branch("p", "Add(x, weight)", "Mul(x, weight)")}
    }}""")
    weight = floats(2, 3)
    model.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    assert closed_ir(model).count(": f32[2,3])") == 3  # The model's input, and each side's.
    file = contents(model)
    assert [len(subgraph["arguments"]) for subgraph in file["subgraphs"]] == [2, 1, 1]
    with converted(model, AS_WRITTEN) as path:
        assert path.read_bytes().count(weight.tobytes()) == 1


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        ("SequenceConstruct(x)", "SequenceAt(held, zero)"),
        ("Optional(x)", "OptionalGetElement(held)"),
    ],
)
def test_emit_capture_input_of_a_container(wrap: str, unwrap: str) -> None:
    model = f"""g (bool p, float[1] x) => (float[1] y) <int64 zero = {{0}}> {{
      held = {wrap}
      y = {branch("p", unwrap, "Neg(x)")}
    }}"""
    check_both_ways(model, {"p": YES, "x": f32([5])}, {"y": f32([5])})


def test_bind_input() -> None:
    square = "g (float[2] x) => (float[2] y) { y = Mul(x, x) }"
    assert [node["operands"] for node in nodes(contents(square), "mul")] == [[0, 0]]

    clip = 'g (float[2] x, float high) => (float[2] y) { y = Clip(x, "", high) }'
    check_both_ways(clip, {"x": f32([-5, 5]), "high": f32(1)}, {"y": f32([-5, 1])})

    message = refusal("g (float[2] x) => (float[2] y) { [negate] y = Neg(typo) }", driver.INVALID)
    assert 'Neg "negate"' in message
    assert '"typo" is undefined' in message


def test_propagate_captures() -> None:
    model = f"""g (int64 m, float[1] start, float[1] top, float[1] unread) => (float[1] y)
    <int64 one = {{1}}> {{
      y = Loop(m, "", start) <body = g (int64 i, bool go, float[1] s) => (bool go, float[1] r) {{
        local = Add(s, s)
        first = Less(i, one)
        r = {branch("first", "Add(top, local)", "Neg(local)")}
      }}>
    }}"""
    (loop,) = nodes(contents(model), "while")
    # After the counter's constant come the state, and the captures of the condition and the body.
    assert loop["operands"][1:] == [1, 0, 2]
    inputs = {"m": i64(2), "start": f32([1]), "top": f32([10]), "unread": f32([0])}
    check_both_ways(model, inputs, {"y": f32([-24])})


def test_propagate_captures_to_an_output() -> None:
    model = """g (bool p, float[1] a, float[1] b) => (float[1] y) {
      y = If(p) <then_branch = g () => (float[1] a) {}, else_branch = g () => (float[1] b) {}>
    }"""
    for p, y in (YES, 1), (NO, 2):
        check_both_ways(model, {"p": p, "a": f32([1]), "b": f32([2])}, {"y": f32([y])})


def test_attach_captures() -> None:
    model = f"""g (bool p, float[1] a, float[1] b) => (float[1] y, float[1] z) {{
      y = {branch("p", "Neg(a)", "Mul(a, a)")}
      z = {branch("p", "Neg(b)", "Mul(b, b)")}
    }}"""
    assert [node["operands"] for node in nodes(contents(model), "if")] == [[0, 1], [0, 2]]


def test_order_with_captures() -> None:
    def model(source: str) -> str:
        return f"""g (bool p, bool q, float[1] x) => (float[1] y) {{
          y = If(p) <
            then_branch = g () => (float[1] u) {{ u = {branch("q", "Neg(late)", "Abs(x)")} }},
            else_branch = g () => (float[1] u) {{ u = Abs(x) }}>
          late = Mul({source}, x)
        }}"""

    check_both_ways(model("x"), {"p": YES, "q": YES, "x": f32([3])}, {"y": f32([-9])})
    assert "cycle" in refusal(model("y"), driver.INVALID)


def test_lower_if() -> None:
    def model(otherwise: str) -> str:
        return f"""g (bool p, float[2] x, int64[2] at) => (float[?] y) {{
          y = If(p) <
            then_branch = g () => (float[1] seven) <float[1] seven = {{7}}> {{}},
            else_branch = g () => {otherwise}>
        }}"""

    gather = model("(float[2] t) { t = Gather(x, at) }")
    x = f32([1, 2])
    # The indices would fail the other side, if it ran.
    check_both_ways(gather, {"p": YES, "x": x, "at": i64([9, 9])}, {"y": f32([7])})
    check_both_ways(gather, {"p": NO, "x": x, "at": i64([1, 0])}, {"y": f32([2, 1])})
    assert "outputs" in refusal(model("(float[2] x, int64[2] at) {}"), driver.INVALID)
    assert "i64" in refusal(model("(int64[2] at) {}"), driver.INVALID)


def counting_loop(operands: str) -> str:
    """Counts its trips. The body asks for more while its counter is below `last`."""
    return f"""g (int64 m, bool go, int64 last) => (int64 trips)
    <int64 zero = {{0}}, int64 one = {{1}}> {{
      trips = Loop({operands}, zero) <body = g (int64 i, bool c, int64 n) => (bool more, int64 t) {{
        more = Less(i, last)
        t = Add(n, one)
      }}>
    }}"""


@pytest.mark.parametrize(
    ("operands", "m", "go", "last", "trips"),
    [
        ('m, ""', 3, True, 0, 3),
        ("m, go", 2**32, True, 2, 3),
        ("m, go", 2, True, 9, 2),
        ("m, go", 0, True, 9, 0),
        ("m, go", -1, True, 9, 0),
        ("m, go", 5, False, 9, 0),
        ('"", go', 0, True, 4, 5),
        ('"", ""', 0, False, 4, 5),
    ],
)
def test_loop_condition(operands: str, m: int, go: bool, last: int, trips: int) -> None:
    inputs = {"m": i64(m), "go": np.array(go), "last": i64(last)}
    check_both_ways(counting_loop(operands), inputs, {"trips": i64(trips)})


@pytest.mark.parametrize(
    ("operands", "warning"), [('m, ""', "is ignored"), ('"", ""', "is obeyed"), ("m, go", None)]
)
def test_loop_condition_warns(operands: str, warning: str | None, tmp_path: Path) -> None:
    source = save(counting_loop(operands), tmp_path / "m.onnx")
    said = driver.call("convert", source, "-o", tmp_path / "m.pith").stderr
    assert warning in said if warning else said == ""


def test_loop_counter() -> None:
    model = """g (int64 m) => (int64[?] steps) {
      steps = Loop(m, "") <body = g (int64 i, bool go) => (bool go, int64 i) {}>
    }"""
    check_both_ways(model, {"m": i64(3)}, {"steps": i64([0, 1, 2])})


def test_loop_state() -> None:
    swap = """g (int64 m, float a, float b) => (float y, float z) {
      y, z = Loop(m, "", a, b) <
        body = g (int64 i, bool go, float p, float q) => (bool go, float q, float p) {}>
    }"""
    for m, y, z in (0, 1, 2), (1, 2, 1), (2, 1, 2):
        check_both_ways(swap, {"m": i64(m), "a": f32(1), "b": f32(2)}, {"y": f32(y), "z": f32(z)})

    growing = """g (int64 m, float[1] x) => (int64[1] size) {
      y = Loop(m, "", x) <body = g (int64 i, bool go, float[1] s) => (bool go, float[1] t) {
        t = Concat<axis = 0>(s, s)
      }>
      size = Shape(y)
    }"""
    check_both_ways(growing, {"m": i64(3), "x": f32([1])}, {"size": i64([8])})


@pytest.mark.parametrize(("m", "rows"), [(0, 0), (10, 3), (2**40, 3)])
def test_loop_scan_outputs(m: int, rows: int) -> None:
    model = """g (int64 m, bool go, float[2] x) => (float[?, 2] y) <int64 two = {2}> {
      y = Loop(m, go) <body = g (int64 i, bool c) => (bool more, float[2] row) {
        more = Less(i, two)
        scale = Cast<to = 1>(i)
        row = Mul(x, scale)
      }>
    }"""
    expected = f32(np.outer(range(rows), [1, 2]))
    check_both_ways(model, {"m": i64(m), "go": YES, "x": f32([1, 2])}, {"y": expected})


def test_loop_scan_outputs_of_scan() -> None:
    model = """g (float[2] start, float[2, n] x) => (float[2] total, float[2, n] sums) {
      total, sums = Scan(start, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = g (float[2] s, float[2] column) => (float[2] t, float[2] t) { t = Add(s, column) }>
    }"""
    inputs = {"start": f32([0, 0]), "x": f32([[1, 2, 3], [10, 20, 30]])}
    check_both_ways(model, inputs, {"total": f32([6, 60]), "sums": f32([[6, 5, 3], [60, 50, 30]])})
