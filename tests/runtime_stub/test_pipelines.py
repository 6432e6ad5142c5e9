"""Large tensors go through consecutive nodes in bands of rows, with the same answers."""

from __future__ import annotations

import random
from pathlib import Path
from typing import Any

import onnx
import pytest

from development import driver
from development.comparison import relative_error
from development.data_sets import Array, write_inputs
from support import converted, floats, reference_outputs
from support.networks import Network, random_layer


def run_in_bands(model: onnx.ModelProto, x: Array, folder: Path) -> list[dict[str, Any]]:
    """Checks the answers, and returns each node's profile."""
    inputs = write_inputs(folder, model.graph, {"x": x})
    expected = reference_outputs(model, {"x": x})
    with converted(model) as path:
        for threads in ("--threads=1", "--threads=2"):
            assert relative_error(driver.run(path, inputs, threads), expected) < 2e-5
        figures = driver.report("bench", path, "--inputs", inputs, "--seconds=0", "--profile")
    return list(figures["nodes"])


@pytest.mark.parametrize("seed", range(12))
def test_random_layers_agree(seed: int, tmp_path: Path) -> None:
    dice = random.Random(seed)
    sizes = [dice.randrange(30_000, 40_000)] if seed % 3 == 0 else [dice.randrange(200, 260), 131]
    network = Network(len(sizes), 3)
    values = [network.conv("x", 24, 1)]
    for _ in range(5):
        values.append(random_layer(network, values[-1], dice))
    model = network.model(values[-1], *dice.sample(values[:-1], seed % 2))
    assert any(node["calls"] > 1 for node in run_in_bands(model, floats(1, 3, *sizes), tmp_path))


@pytest.mark.parametrize("seed", range(12))
def test_a_batch_goes_through_in_pieces(seed: int, tmp_path: Path) -> None:
    dice = random.Random(seed)
    batch, *sizes = [(2, 150, 131), (3, 9000), (37, 30, 33), (301, 9, 12)][seed % 4]
    network = Network(len(sizes), 3)
    values = [network.conv(network.conv("x", 24, 1), 24, 3, 24, pads=[1] * 2 * len(sizes))]
    for _ in range(3):
        values.append(random_layer(network, values[-1], dice))
    model = network.model(values[-1], *dice.sample(values[:-1], seed // 4 % 2))
    nodes = run_in_bands(model, floats(batch, 3, *sizes), tmp_path)
    assert any(node["calls"] > 1 for node in nodes)


def test_no_row_is_computed_twice_or_kept(tmp_path: Path) -> None:
    network = Network(2, 4)
    wide = network.add("Relu", [network.conv("x", 96, 1)])
    filtered = network.add("Relu", [network.conv(wide, 96, 3, 96, pads=[1] * 4)])
    model = network.model(network.conv(filtered, 4, 1))
    positions = 200 * 100
    nodes = run_in_bands(model, floats(1, 4, 200, 100), tmp_path)
    assert sum(node["multiply_adds"] for node in nodes) == positions * 96 * (4 + 9 + 4)

    with converted(model, ["--shape=x=1,4,200,100"]) as path:
        working_bytes = driver.report("inspect", path)["working_memory"]["bytes"]
    assert working_bytes < positions * 96 * 4 / 3
