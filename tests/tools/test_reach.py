"""Generated inputs reach all of a model, and look like real ones. State is run step by step."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from development import driver, litert
from support import f32, floats, i64, parse, save, with_weights
from support.verifying import mismatch, mixed_up, shapes, verified


def branching(condition, factor):
    return f"""g (float[n] x, int64 mode, bool a, bool b) => (float[n] y)
    <int64 seven = {{7}}, int64 long = {{1000}}, float loud = {{500}}, float magic = {{0.123}}> {{
        {condition}
        y = If(c) <
            then_branch = t () => (float[n] u) <float k = {{{factor}}}> {{ u = Mul(x, k) }},
            else_branch = e () => (float[n] v) {{ v = Tanh(x) }}>
    }}"""


@pytest.mark.parametrize(
    "condition",
    [
        "c = Equal(mode, seven)",
        "other = Not(b)  c = And(a, other)",
        "size = Size(x)  c = Greater(size, long)",
        "peak = ReduceMax <keepdims = 0> (x)  c = Greater(peak, loud)",
    ],
    ids=["switch", "switches", "size", "data"],
)
def test_inputs_are_steered_into_a_branch(condition):
    assert verified(branching(condition, 2))["unreached"] == []
    assert "on generated set" in mismatch(branching(condition, 2), branching(condition, 3))


POSITIVE = "l = Log(x)  s = ReduceSum(l)  m = Mul(s, k)  u = Add(m, x)"
NEVER = "sum = ReduceSum <keepdims = 0> (x)  wave = Sin(sum)  c = Equal(wave, magic)"


@pytest.mark.parametrize("flags", [(), ("--shape=x=4",), ("--weights=int8",)], ids=str)
def test_a_branch_that_no_input_reaches_is_forced(flags):
    verdict = verified(branching(NEVER, 2), convert=flags)
    assert verdict["unreached"] == verdict["forced"] == ['If of "y" > then_branch']
    assert "on forced If" in mismatch(branching(NEVER, 2), branching(NEVER, 3), convert=flags)


@pytest.mark.parametrize("flags", [("--weights=f16",), ("--weights=int8",)], ids=str)
def test_rows_from_a_forced_branch_are_judged(flags):
    def model(seed):
        return with_weights(
            """g (float[1,64] x) => (float[1,20] best, int64[1,20] at)
            <float magic = {0.123}, int64[1] k = {20}> { NEVER
            s = If(c) <then_branch = t () => (float[1,200] u) { u = MatMul(x, a) },
                       else_branch = e () => (float[1,200] v) { v = MatMul(x, b) }>
            best, at = TopK(s, k) }""".replace("NEVER", NEVER),
            a=floats(64, 200, seed=seed),
            b=floats(64, 200),
        )

    assert "on forced If" in mismatch(model(1), model(2), convert=flags)


def test_a_forced_branch_gets_inputs_on_which_it_shows_something():
    models = [branching(NEVER, k).replace("u = Mul(x, k)", POSITIVE) for k in (2, 3)]
    assert "on forced If" in mismatch(*models, convert=("--shape=x=64",))


def test_a_litert_file_is_forced_in_a_new_conversion_or_fails():
    installed = {**os.environ, "PITH_PYTHON": sys.executable, "PYTHONPATH": str(litert.install())}
    source = save(branching(NEVER, 2), Path("m.onnx"))

    def verify(model):
        driver.convert(model, Path("m.tflite"), "--dim=n=4")
        return driver.call("verify", source, "m.tflite", env=installed)

    own, other = verify(source), verify(save(branching(NEVER, 3), Path("other.onnx")))
    assert (own.returncode, "forced to run, and compared" in own.stdout) == (0, True)
    assert (other.returncode, "cannot be forced" in other.stderr) == (driver.FAILED, True)


def test_branches_are_forced_on_given_inputs_too():
    np.savez("set.npz", x=floats(3), mode=i64(0), a=True, b=True)
    switch = "c = Equal(mode, seven)"
    assert "forced" in mismatch(branching(switch, 2), branching(switch, 3), "--inputs=set.npz")


def test_a_loop_within_a_branch_that_neither_runs():
    model = """g (float[n] x) => (float[n] y) <float magic = {0.123}, int64 trips = {5}> {
        NEVER
        y = If(c) <else_branch = e () => (float[n] v) { v = Tanh(x) },
          then_branch = t () => (float[n] u) {
            u = Loop(trips, c, x) <body = b (int64 i, bool go, float[n] s) => (bool on, float[n] r)
                <float k = {%d}> { on = Identity(go)  r = Mul(s, k) }> }>
    }""".replace("NEVER", NEVER)
    assert len(verified(model % 2)["forced"]) == 2
    assert '> Loop of "u" > body' in mismatch(model % 2, model % 3)


def test_a_right_file_of_other_bytes_passes_although_rules_merged_its_branches():
    model = """g (float[n] x) => (float[n] y) <float magic = {0.123}> {
        NEVER
        m = If(c) <then_branch = t () => (float[n] p) { p = Exp(x) },
                   else_branch = e () => (float[n] q) { q = Tanh(x) }>
        y = If(c) <then_branch = t () => (float[n] u) { u = Neg(m) },
                   else_branch = e () => (float[n] v) { v = Cos(m) }>
    }""".replace("NEVER", NEVER)
    other = parse(model)
    other.doc_string = "Exported again."
    assert mixed_up(model, other).returncode == 0


def test_a_slight_fault_behind_a_step():
    model = """g (float[16] x) => (float[16] y) <float k = {%g}> {
        t = Sin(x)  s = Add(t, k)  y = Ceil(s) }"""
    for seed in range(5):
        mismatch(model % 0.3, model % 0.34, f"--seed={seed}")


def test_a_fault_that_shows_only_on_zeros():
    model = """g (float[1,3,h,w] x) => (float[] y) <float zero = {0}, float k = {%d}> {
        blank = Equal(x, zero)  y = Where(blank, k, x) }"""
    mismatch(model % 1, model % 2)


def test_a_fault_that_shows_only_on_an_empty_cache():
    model = """g (float[1,t,4] x, float[1,p,4] past_k) => (float[] y, float[1,q,4] present_k)
    <int64 least = {%d}> {
        present_k = Concat <axis = 1> (past_k, x)
        size = Size(past_k)  held = Max(size, least)  count = Cast <to = 1> (held)
        y = Add(x, count)
    }"""
    mismatch(model % 1, model % 2)


def test_inputs_follow_the_scaling_that_a_model_starts_with():
    def model(sign):
        return with_weights(
            """g (float[n,2,2] x) => (float[] y) {
            turned = Transpose <perm = [0, 2, 1]> (x)  centred = Sub(turned, mean)
            scaled = Div(centred, spread)  lit = Relu(scaled)  y = Mul(lit, k) }""",
            mean=f32([0, 50000]),
            spread=f32([1, 4000]),
            k=f32([1, sign]),
        )

    mismatch(model(1), model(-1))


def test_inputs_lie_on_both_sides_of_a_trees_thresholds():
    def tree(last):
        node = onnx.helper.make_node(
            "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1,
            nodes_treeids=[0] * 5, nodes_nodeids=range(5), nodes_featureids=[0, 0, 1, 0, 0],
            nodes_modes=["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
            nodes_values=[40000.0, 0.0, -700.0, 0.0, 0.0],
            nodes_truenodeids=[1, 0, 3, 0, 0], nodes_falsenodeids=[2, 0, 4, 0, 0],
            target_treeids=[0] * 3, target_nodeids=[1, 3, 4], target_ids=[0] * 3,
            target_weights=[1.0, last, 3.0],
        )  # fmt: skip
        model = parse("g (float[n,2] x) => (float[n,1] y) { y = Neg(x) }", 21, {"ai.onnx.ml": 3})
        model.graph.node[0].CopyFrom(node)
        return model

    mismatch(tree(2.0), tree(2.5))


DECODER = with_weights(
    """g (float[1,t,64] x, float[1,p,64] past_k) => (float[1,t,64] y, float[1,q,64] present_k)
    <int64[1] time = {1}> {
    k = MatMul(x, w)  present_k = Concat <axis = 1> (past_k, k)
    mean = ReduceMean(present_k, time)  y = Add(x, mean) }""",
    w=floats(64, 64) / 8,
)
STEPS = ["step 1", "step 2", "step 3", "step 3, after a restore", "step 2, after a cut"]


def test_state_is_stepped_restored_cut_and_reset():
    verdict = verified(DECODER, convert=("--state=auto",))
    assert [run["origin"] for run in verdict["runs"][-6:]] == [*STEPS, "step 1, after a reset"]
    assert shapes(verdict, "past_k")[-6:] == [f"f32[1,{n},64]" for n in (0, 3, 6, 6, 3, 0)]


@pytest.mark.parametrize("flags", [(), ("--weights=int4",)], ids=str)
@pytest.mark.parametrize("fault", ["restore", "cut", "reset"])
def test_a_fault_in_the_keeping_of_state(fault, flags):
    command = [driver.PITH.with_name("pith_with_faults"), "convert", save(DECODER, Path("m.onnx"))]
    result = subprocess.run(
        [*command, "-o", "m.pith", "--state=auto", "--verify", "--json", *flags],
        env={**os.environ, "PITH_FAULT": fault},
        capture_output=True,
        check=False,
    )
    wrong = [run for run in json.loads(result.stdout)["verification"]["runs"] if run["mismatch"]]
    assert (result.returncode, wrong[0]["origin"].endswith(fault)) == (driver.FAILED, True)
