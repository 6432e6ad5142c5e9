"""`pith check`: each budget kept and broken, the reports, and manifests as people write them."""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest

from development import driver, environment
from development.data_sets import encode
from development.driver import FAILED, INVALID, call, convert
from support import f32, i64, save

Fails = Callable[..., str]
pytestmark = pytest.mark.usefixtures("affine_pith")


def findings(budgets: dict[str, Any], **entry: Any) -> dict[str, Any]:
    """By name. The exit status must agree with them."""
    model = {"source": "affine.onnx", "verify": False, "budgets": budgets, **entry}
    Path("pith.json").write_text(json.dumps({"models": [model]}))
    result = call("check", "pith.json", "--json")
    checks = json.loads(result.stdout)["models"][0]["checks"]
    assert result.returncode == (0 if all(check["ok"] for check in checks) else FAILED)
    return {check["name"]: check for check in checks}


@pytest.mark.parametrize(
    ("key", "kept", "broken", "message"),
    [
        ("max_file_mb", 0.01, 0.0001, "bytes over 0.0001 MB"),
        ("max_working_mb", 0.01, 0.001, "bytes over 0.001 MB"),
        ("max_multiply_adds", 1200, 1199, "1200 is 1 over 1199"),
        ("operators", ["dense", "conv"], ["conv"], "not allowed: dense (1)"),
        ("inputs", {"x": "f32[200, 3]"}, {"x": "f32[1,3]"}, 'they are {"x": "f32[200,3]"}'),
        ("outputs", {"y": "f32[200,2]"}, {"z": "f32[200,2]"}, 'they are {"y": "f32[200,2]"}'),
    ],
)
def test_a_budget(key: str, kept: Any, broken: Any, message: str) -> None:
    assert findings({key: kept}, flags="--dim batch=200")[key]["ok"]
    finding = findings({key: broken}, flags=["--dim", "batch=200"])[key]
    assert (finding["ok"], message in finding["detail"]) == (False, True)


def test_working_memory_must_be_known() -> None:
    detail = findings({"max_working_mb": 1})["max_working_mb"]["detail"]
    assert "no range for batch; bound them" in detail


def test_working_memory_is_for_the_stated_threads() -> None:
    save("g (float[1,64,64] x) => (y) { y = MatMul(x, x) }", Path("square.onnx"))
    cap = convert(Path("square.onnx"), Path("square.pith"))["working_memory"]["bytes"]
    budgets = {"max_working_mb": cap / 1e6}
    assert findings(budgets, source="square.onnx")["max_working_mb"]["ok"]
    finding = findings(budgets, source="square.onnx", threads=4)["max_working_mb"]
    assert not finding["ok"]
    assert finding["detail"].endswith("on 4 threads")


def test_what_the_data_decide_is_measured() -> None:
    save("g (int64[1] shape) => (y) { y = ConstantOfShape(shape) }", Path("open.onnx"))
    for index, size in enumerate([250_000, 10]):
        folder = Path("sets", f"test_data_set_{index}")
        folder.mkdir(parents=True)
        (folder / "input_0.pb").write_bytes(encode("shape", i64([size]), "tensor"))

    def finding(megabytes: float, **entry: Any) -> Any:
        return findings({"max_working_mb": megabytes}, source="open.onnx", **entry)[
            "max_working_mb"
        ]

    assert re.search('depends on the data, at ConstantOfShape.*"test_data"', finding(9)["detail"])
    assert "measured on the given inputs" in finding(1.1, test_data="sets")["detail"]
    assert finding(1.1, test_data="sets")["ok"]
    assert not finding(0.9, test_data="sets")["ok"]


@pytest.mark.parametrize(
    ("key", "kept", "broken"), [("max_error", 0.1, 0.01), ("min_cosine", 0.99, 0.99999)]
)
def test_the_error(key: str, kept: float, broken: float) -> None:
    Path("set").mkdir()
    Path("set/input_0.pb").write_bytes(encode("x", f32([[1, 2, 3]]), "tensor"))
    Path("set/output_0.pb").write_bytes(encode("y", f32([[13, 38]]), "tensor"))
    assert findings({key: kept}, verify=True, test_data="set")["answers"]["ok"]
    assert not findings({key: broken}, verify=True, test_data="set")["answers"]["ok"]


def test_an_output_has_its_own_measure() -> None:
    Path("set").mkdir()
    np.savez("set/arrays.npz", x=f32([[1, 2, 3]]), y=f32([[38, 37]]))

    def answers(bounds: Any) -> Any:
        budgets = {"max_error": 1e-3, "answers": {"y": bounds}}
        return findings(budgets, verify=True, test_data="set")["answers"]

    assert answers({"max_error": 1})["ok"]
    assert "top-1 agreement is 0.0" in answers({"max_error": 1, "min_top_1": 0.5})["detail"]


def test_the_committed_file_is_up_to_date() -> None:
    def finding(**entry: Any) -> Any:
        return findings({"up_to_date": True}, **entry)["up_to_date"]

    before = Path("affine.pith").read_bytes()
    assert finding(output="affine.pith")["ok"]
    assert "is not what" in finding(output="affine.pith", flags="--dim batch=1")["detail"]
    assert "is missing" in finding(output="absent.pith")["detail"]
    assert Path("affine.pith").read_bytes() == before


def test_delegates() -> None:
    budget = {"delegates": ["xnnpack"]}
    assert findings(budget, output="a.tflite", flags="--dim batch=1")["delegates"]["ok"]
    save("g (float[2] x) => (float[2] y) <int64 a = {0}> { y = CumSum(x, a) }", Path("sum.onnx"))
    finding = findings(budget, source="sum.onnx", output="a.tflite")["delegates"]
    assert "xnnpack leaves 1 CUMSUM" in finding["detail"]


def test_partitions() -> None:
    def finding(body: str, budget: dict[str, int]) -> Any:
        save(f"g (float[1,2,4] x) => (y) {{ {body} }}", Path("parts.onnx"))
        found = findings({"max_partitions": budget}, source="parts.onnx", output="a.tflite")
        return found["max_partitions"]

    split = "a = Cos(x)  b = Ceil(a)  y = Sin(b)"
    assert finding(split, {"xnnpack": 1, "gpu": 2})["ok"]
    assert finding(split, {"gpu": 1})["detail"] == "gpu has 2, over 1"
    assert finding("y = Ceil(x)", {"gpu": 1})["detail"] == "gpu takes nothing"
    assert "gpu fails on 1 WHERE" in finding("a = Exp(x)  y = NonZero(a)", {"gpu": 9})["detail"]


def test_every_model_is_reported_in_every_form() -> None:
    name = '<b>|"a" & [b](c)\x01'
    models = [{"name": name, "source": "absent.onnx"}, {"source": "../affine.onnx"}]
    Path("ci").mkdir()
    Path("ci/pith.json").write_text(json.dumps({"models": models}))
    result = call("check", "ci/pith.json", "--junit=junit.xml", "--summary=summary.md")
    assert result.returncode == FAILED
    assert "1 of 2 models pass" in result.stdout

    bad, good = ElementTree.parse("junit.xml").getroot()
    assert (bad.get("name"), bad.get("failures")) == (name.replace("\x01", " "), "1")
    assert "does not exist" in bad[0][0].attrib["message"]
    assert [case.get("name") for case in good] == ["converts", "answers"]
    rows = Path("summary.md").read_text().splitlines()[4:]
    assert [row.count("|") for row in rows] == [5, 5, 5]
    assert not set("<>[]") & set(rows[0])


TYPED = """// The models of the app.
{
  "models": [
    {"source": ".\\\\affine.onnx", /* as Windows has it */ "verify": false,},
  ],
}
"""


@pytest.mark.parametrize("text", [TYPED, "\ufeff" + TYPED.replace("\n", "\r\n")])
def test_a_manifest_as_people_type_it(text: str) -> None:
    Path("pith.json").write_bytes(text.encode())
    assert driver.report("check", "pith.json")["ok"]


def test_the_last_model_may_be_commented_out() -> None:
    text = '{"models" /* all */ : [\n{"source": "affine.onnx"},\n// {"source": "b.onnx"}\n]}'
    Path("pith.json").write_text(text)
    assert len(driver.report("check", "pith.json")["models"]) == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"budget": {}', "did you mean 'budgets'?"),
        ('"budgets": {"max_size": 1}', "unknown key 'max_size'"),
        ('"budgets": {"max_file_mb": "1"}', "without quotes"),
        ('"budgets": {"max_file_mb": 1e999}', "too big"),
        ('"budgets": {"up_to_date": true}', 'needs the model\'s "output"'),
        ('"budgets": {"delegates": ["gpu"]}', ".tflite"),
        ('"verify": false, "budgets": {"max_error": 1}', "cannot go with"),
        ('"flags": "--shap x=1"', "did you mean '--shape'?"),
        ('"budgets": {"answers": {"y": {"max_k": 1}}}', "did you mean 'max_kl'?"),
        ('"budgets": {"answers": {"y": {"min_top_1": 90}}}', "from 0 to 1"),
        ('"budgets": {"answers": {"y": {}}}', "has no measure"),
        ('"flags": [1]', 'each of "flags" must be a text'),
        ('"source": "b.onnx"', "given twice"),
        ('"output": "assets\\new.pith"', "between folders"),
        ("\u201cname\u201d: 1", "straight double quotes"),
        ('"name" "a"', "syntax error"),
        ('"verify": False', 'at "False"'),
        ('"budgets": {"min_cosine": -}', "syntax error"),
    ],
)
def test_a_mistake_is_named_with_its_line(entry: str, message: str, fails: Fails) -> None:
    Path("pith.json").write_text(f'{{"models": [{{\n"source": "affine.onnx",\n{entry}\n}}]}}')
    error = fails(INVALID, "check", "pith.json")
    assert (error.startswith("pith.json:3: "), message in error) == (True, True), error


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b'{"models": []}', "no model"),
        (TYPED.encode("utf-16"), "save it as UTF-8"),
        (b"// nothing yet", "empty"),
        (b'{"models": [{"source": "caf\xe9.onnx"}]}', "encoding"),
        pytest.param(b"[" * 10**6 + b"]" * 10**6, "must be an object", id="deep"),
    ],
)
def test_a_manifest_that_checks_nothing(data: bytes, message: str, fails: Fails) -> None:
    Path("pith.json").write_bytes(data)
    assert message in fails(INVALID, "check", "pith.json")


def test_the_example_manifest_passes() -> None:
    assert driver.report("check", environment.ROOT / "examples" / "ci" / "pith.json")["ok"]


def test_the_workflows_are_valid() -> None:
    root = environment.ROOT
    workflows = [*root.glob("examples/ci/*.yml"), *root.glob(".github/workflows/*.yml")]
    subprocess.run([environment.tool("actionlint"), *workflows], check=True)
