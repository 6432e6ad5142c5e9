"""`pith verify`, with generated inputs, catches 200 seeded faults in real models."""

import itertools
import json

import numpy as np
import pytest
import recipes
from mutations import faulty_files

from development import driver
from development.demo import CANDIDATES, tokenize
from support import floats, i64


def speech(_):
    feeds = [
        {"input": chunk, "state": state, "sr": i64(rate)}
        for rate in (16000, 8000)
        for chunk, state in zip(
            recipes.hummed_chunks(rate, 1),
            [np.zeros((2, 1, 128), np.float32), floats(2, 1, 128) / 2],
            strict=False,
        )
    ]
    return recipes.silero(), feeds


MODELS = {
    "silero": (90, speech),
    "minilm": (25, lambda _: (recipes.minilm(), [tokenize(CANDIDATES[:2])])),
    "ocr-read": (35, lambda _: (recipes.ocr_read(), [{"x": recipes.strokes(1, 96)}])),
    "piper": (10, lambda _: (recipes.piper(), [next(recipes.utterances())])),
    "magika": (25, lambda _: (recipes.magika(), [{"bytes": recipes.source_bytes()}])),
    "resnet18": (
        15,
        lambda folder: (
            recipes.resnet18(folder / "r.onnx"),
            [{"image": recipes.patches(1, 96, 96)}],
        ),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_fault_is_caught(name, tmp_path):
    count, recipe = MODELS[name]
    source, feeds = recipe(tmp_path)
    assert driver.convert(source, tmp_path / "sound.pith", "--verify")["verification"]["ok"]

    missed = []
    for fault in itertools.islice(faulty_files(source, feeds, 0, tmp_path), count):
        result = driver.call("verify", source, tmp_path / "faulty.pith", "--json")
        assert result.returncode in (0, driver.FAILED), result.stderr
        if not any(run["mismatch"] for run in json.loads(result.stdout)["runs"]):
            missed.append(fault)
    assert missed == []
