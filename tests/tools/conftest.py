"""Small models for the tests of the command, and a way to assert that it fails."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from development import driver
from support import save

AFFINE = """
affine (float[batch, 3] x) => (float[batch, 2] y)
<float[3, 2] weights = {1, 2, 3, 4, 5, 6}, float[2] bias = {-10, 10}> {
  product = MatMul(x, weights)
  biased = Add(product, bias)
  y = Relu(biased)
}
"""


@pytest.fixture(autouse=True)
def work_in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def affine_onnx(tmp_path: Path) -> Path:
    return save(AFFINE, tmp_path / "affine.onnx")


@pytest.fixture
def affine_pith(affine_onnx: Path) -> Path:
    output = affine_onnx.with_suffix(".pith")
    driver.convert(affine_onnx, output)
    return output


@pytest.fixture
def fails() -> Callable[..., str]:
    """Checks a failure's status, and that JSON tells the same. Returns the message."""

    def check(status: int, command: str, *arguments: str | Path, **options: object) -> str:
        result = driver.call(command, "--json", *arguments, **options)
        assert result.returncode == status, result.stderr
        message: str = json.loads(result.stdout)["error"]["message"]
        assert result.stderr.endswith(f"pith: {message}\n")
        return message

    return check
