"""Converts and verifies small models, in the current folder."""

import json
from pathlib import Path
from typing import Any

from development import driver
from development.data_sets import Array, encode
from development.driver import call, report
from support import Model, save


def verified(model: Model, *flags: str, convert: tuple[str, ...] = ()) -> Any:
    driver.convert(save(model, Path("m.onnx")), Path("m.pith"), *convert)
    return report("verify", "m.onnx", "m.pith", *flags)


def shapes(verdict: Any, name: str) -> list[str]:
    return [run["inputs"][name] for run in verdict["runs"]]


def record(folder: str, inputs: dict[str, Array], outputs: dict[str, Array]) -> str:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for kind, values in ("input", inputs), ("output", outputs):
        for index, (name, value) in enumerate(values.items()):
            Path(folder, f"{kind}_{index}.pb").write_bytes(encode(name, value, "tensor"))
    return folder


def mixed_up(source: Model, other: Model, *flags: str, convert: tuple[str, ...] = ()) -> Any:
    """Verifies against one model what was converted from another."""
    driver.convert(save(other, Path("other.onnx")), Path("m.pith"), *convert)
    return call("verify", save(source, Path("m.onnx")), "m.pith", *flags)


def mismatch(source: Model, other: Model, *flags: str, convert: tuple[str, ...] = ()) -> str:
    """The source's own file must pass, and the other's must be wrong. Returns the message."""
    assert verified(source, *flags, convert=convert)["ok"]
    result = mixed_up(source, other, *flags, "--json", convert=convert)
    assert result.returncode == driver.FAILED
    assert json.loads(result.stdout)["not_verified_because"] is None
    return result.stderr
