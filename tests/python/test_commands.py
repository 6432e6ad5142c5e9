"""The command's work, called from Python."""

import json
from pathlib import Path

import numpy as np
import pytest

import pith
from development import driver
from support import parse, save

SCALED = "g (float[n,m] x, float[2] k) => (float[n,m] y) { y = Mul(x, k) }"


def test_a_proto_and_a_path_give_one_file(tmp_path: Path) -> None:
    flags = {"shape": {"x": [-1, 2]}, "dim": {"n": range(1, 9)}, "set": {"k": np.array([1, 2.5])}}
    report = pith.convert(parse(SCALED), tmp_path / "a.pith", verify=True, hits=None, **flags)
    assert report["verification"]["ok"]
    words = ["--shape=x=-1,2", "--dim=n=1..8", "--set=k=1.0,2.5"]
    driver.convert(save(SCALED, tmp_path / "-m.onnx"), tmp_path / "b.pith", *words)
    assert pith.diff(tmp_path / "a.pith", tmp_path / "b.pith")["identical"]
    assert pith.verify(tmp_path / "-m.onnx", tmp_path / "a.pith")["ok"]
    assert pith.inspect(tmp_path / "a.pith")["operators"] == {"mul": 1}


def test_errors_carry_the_commands_messages(tmp_path: Path) -> None:
    output = tmp_path / "m.pith"
    with pytest.raises(pith.InvalidInputError, match=r"^absent.onnx does not exist$"):
        pith.convert("absent.onnx", output)
    with pytest.raises(pith.UsageError, match="did you mean '--weights'"):
        pith.convert(parse(SCALED), output, weight="int8")
    unknown = parse("g (float x) => (float y) { y = v.Odd(x) }", domains={"v": 1})
    with pytest.raises(pith.UnsupportedError, match="Odd"):
        pith.convert(unknown, output)
    assert not pith.inspect(unknown)["converts"]


def test_a_failed_check_has_its_report(tmp_path: Path) -> None:
    save(SCALED, tmp_path / "m.onnx")
    model = {"source": "m.onnx", "verify": False, "budgets": {"operators": []}}
    (tmp_path / "pith.json").write_text(json.dumps({"models": [model]}))
    with pytest.raises(pith.CheckFailedError, match="0 of 1 models pass") as failed:
        pith.check(tmp_path / "pith.json")
    assert failed.value.report["models"][0]["checks"][1]["detail"] == "not allowed: mul (1)"


def test_warnings_are_pythons(tmp_path: Path) -> None:
    with pytest.warns(UserWarning, match="declared as i64"):
        pith.convert(parse("g (float x) => (int64 y) { y = Neg(x) }"), tmp_path / "m.pith")


def test_one_version() -> None:
    assert pith.__version__ == driver.report("version")["version"]
