"""A wrong rule and a wrong kernel, planted in a copy of the command, are traced to their nodes."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import onnx
import pytest

from development import driver
from support import parse, save

BEFORE = "a = Abs(x) b = Add(a, x) c = Tanh(b) d = Sub(c, x)"
STRAIGHT = f"""g (float[n] x) => (float[n] y) {{
    {BEFORE}
    minus = Neg(d) wave = Sin(minus)
    e = Mul(wave, a) y = Exp(e)
}}"""
# The branch is first taken in the third iteration.
NESTED = f"""g (float[n] x) => (float[n] y) <int64 trips = {{4}}, int64 two = {{2}}> {{
    {BEFORE}
    last = Loop(trips, "", d) <body = b (int64 i, bool go, float[n] s) => (bool on, float[n] t) {{
        on = Identity(go)
        now = Equal(i, two)
        sum = Add(s, c)
        t = If(now) <
            then_branch = p () => (float[n] u) {{
                minus = Neg(sum) wave = Sin(minus) u = Mul(wave, a) }},
            else_branch = q () => (float[n] v) {{ v = Tanh(sum) }}>
    }}>
    y = Exp(last)
}}"""
SCANNED = """g (float[3,n] x, float[3] start) => (float[3] y) {
    y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        body = b (float[3] s, float[3] column) => (float[3] t) {
            minus = Neg(column) wave = Sin(minus) t = Add(s, wave)
        }>
}"""
PLACES = {
    STRAIGHT: 'Sin of "wave"',
    NESTED: 'Loop of "last" > body > If of "t" > then_branch > Sin of "wave"',
    SCANNED: 'Scan of "y" > body > Sin of "wave"',
}


def with_fault(fault: str, *arguments: str) -> tuple[int, Any]:
    result = subprocess.run(
        [driver.PITH.with_name("pith_with_faults"), *arguments, "--json"],
        env={**os.environ, "PITH_FAULT": fault},
        capture_output=True,
        check=False,
    )
    return result.returncode, json.loads(result.stdout)


@pytest.mark.parametrize("model", PLACES, ids=["straight", "loop", "scan"])
@pytest.mark.parametrize(("fault", "rule"), [("rule", "drop-sign"), ("kernel", None)])
def test_a_fault_is_traced(model: str, fault: str, rule: str | None) -> None:
    save(parse(model), Path("m.onnx"))
    assert with_fault(fault, "convert", "m.onnx", "-o", "m.pith")[0] == 0
    status, verdict = with_fault(fault, "verify", "m.onnx", "m.pith", "--save-case=case")
    assert status == driver.FAILED
    assert verdict["cause"] == {"node": PLACES[model], "rule": rule, "case": "case"}

    kept = [node.op_type for node in onnx.load("case/model.onnx").graph.node]
    assert kept == (["Neg", "Sin"] if rule else ["Sin"])
    again = ["convert", "case/model.onnx", "-o", "case.pith", "--verify", "--inputs=case"]
    assert with_fault(fault, *again, "--save-case=again")[0] == driver.FAILED
    assert with_fault("none", *again)[0] == 0


def test_the_weaker_check_finds_a_wrong_rule() -> None:
    save(NESTED, Path("m.onnx"))
    flags = ["--verify", "--reference=unoptimized", "--save-case=case"]
    cause = with_fault("rule", "convert", "m.onnx", "-o", "m.pith", *flags)[1]["verification"][
        "cause"
    ]
    assert (cause["node"], cause["rule"]) == (PLACES[NESTED], "drop-sign")


def test_the_node_that_made_an_error_is_named_and_not_the_one_that_shows_it() -> None:
    model = f"""g (float[n] x) => (float[n] y) <float k = {{300}}> {{
        {BEFORE}  e = Tanh(d)  made = Sinh(e)
        phase = Mul(made, k)  shown = Cos(phase)  y = Exp(shown)
    }}"""
    flags = ["--verify", "--save-case=case"]
    report = with_fault(
        "slight", "convert", str(save(model, Path("m.onnx"))), "-o", "m.pith", *flags
    )[1]
    assert report["verification"]["cause"] == {
        "node": 'Sinh of "made"',
        "rule": "inflate",
        "case": "case",
    }
