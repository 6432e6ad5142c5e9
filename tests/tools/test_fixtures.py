"""Files that earlier converters wrote still open, and still give their sources' answers."""

import hashlib
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from development import driver
from development.comparison import assert_close
from development.data_sets import Values, write_inputs
from development.environment import ROOT
from support import converted, floats, i64, parse, reference_outputs

FIXTURES = ROOT / "tests" / "fixtures"
# `custom` needs an app and `labels` is read by one, so the tests of the C API run those.
INPUTS: dict[str, Values] = {
    "affine": {"x": floats(5, 3) * 10},
    "bytes": {"x": floats(1, 2, 6, 6)},
    "cache": {"x": floats(1, 2, 3), "past": floats(1, 2, 4), "count": floats(1)},
    "collatz": {"start": i64(27)},
    "containers": {"items": [floats(1), floats(3)], "last": floats(2), "maybe": floats(2)},
    "decoder": {
        "x": floats(1, 2),
        "encoded": floats(1, 3),
        "later": np.array(False),
        "past_own": floats(1, 0),
        "past_encoder": floats(1, 0),
    },
    "halves": {"x": floats(1, 3, 12, 12)},
    "image": {"pixels": floats(1, 1, 9, 12)},
    "lookup": {"indices": i64([2, 0, -2])},
    "namesakes": {"a": floats(3, 2), "b": floats(3, 2, seed=1)},
    "narrow": {"x": floats(6, 100)},
    "quantized": {"x": floats(3, 40)},
    "window": {
        "x": floats(1, 2, 12, 16),
        "padding": np.ones((1, 12), bool),
        "past_key": floats(1, 2, 0, 16),
        "past_value": floats(1, 2, 0, 16),
    },
}
# These were converted with flags that round.
TOLERANCES = {"halves": (5e-3, 5e-3), "narrow": (0, 0.03), "window": (0, 0.03)}


@pytest.mark.parametrize(
    "fixture",
    sorted(path for path in FIXTURES.glob("*/*.pith") if path.stem not in ("custom", "labels")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_fixture_runs(fixture: Path) -> None:
    source = parse(fixture.with_suffix(".onnxtxt").read_text())
    inputs = INPUTS[fixture.stem]
    answer = driver.run(fixture, write_inputs(Path("inputs"), source.graph, inputs))
    tolerances = TOLERANCES.get(fixture.stem, (1e-5, 1e-6))
    assert_close(answer, reference_outputs(source, inputs), *tolerances)


def test_the_current_format_version_has_fixtures() -> None:
    layout = (ROOT / "schema" / "file_layout.h").read_text()
    (version,) = re.findall(r"uint32_t version = (\d+);", layout)
    assert list(FIXTURES.glob(f"version{version}/*.pith"))


@pytest.mark.parametrize("earlier", sorted(FIXTURES.glob("version*")), ids=lambda path: path.name)
def test_the_schema_only_grows(earlier: Path) -> None:
    today = ROOT / "schema" / "pith.fbs"
    subprocess.run(["flatc", "--conform", earlier / "pith.fbs", today], check=True)


HASHES = [line.split() for line in (FIXTURES / "hashes.txt").read_text().splitlines()]


@pytest.mark.parametrize("row", HASHES, ids=lambda row: " ".join(row[1:]))
def test_a_conversion_gives_the_recorded_bytes(row: list[str]) -> None:
    recorded, name, *flags = row
    source = (FIXTURES / name).with_suffix(".onnxtxt").read_text()
    with converted(source, flags, Path(name).suffix) as path:
        assert hashlib.sha256(path.read_bytes()).hexdigest()[:16] == recorded


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*/*.pith")), ids=lambda path: path.stem)
def test_a_fixture_reads_back_into_the_ir(fixture: Path) -> None:
    report = driver.report("inspect", fixture, "--ir")
    printed = Counter(re.findall(r"^ *%.*? = (\w++)(?!\[)", report["ir"], re.M))
    assert printed == report["operators"]
    for port in report["inputs"]:
        assert f"%{port['name']}: " in report["ir"]
