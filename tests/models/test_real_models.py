"""Real models, each converted once and run on several shapes, against ONNX Runtime."""

from __future__ import annotations

import subprocess
from pathlib import Path

import numpy as np
import recipes

from development import driver
from development.comparison import relative_error
from development.data_sets import Array, Values
from development.demo import CANDIDATES, QUESTION, tokenize
from development.reference import Reference
from support import f32, i64


class Pair:
    """A model in both runtimes."""

    def __init__(self, source: Path, folder: Path, *flags: str, tolerance: float = 1e-3) -> None:
        self.folder, self.tolerance = folder, tolerance
        self.report = driver.convert(source, folder / "model.pith", *flags)
        self.reference = Reference(source)

    def compare(self, inputs: dict[str, Array]) -> Values:
        np.savez(self.folder / "inputs.npz", **inputs)
        actual = driver.run(self.folder / "model.pith", self.folder / "inputs.npz")
        assert relative_error(actual, self.reference.run(inputs)) <= self.tolerance
        return actual


def test_minilm(tmp_path: Path) -> None:
    pair = Pair(recipes.minilm(), tmp_path)
    for sentences in [""], [QUESTION], CANDIDATES, [" ".join(CANDIDATES * 3), QUESTION]:
        pair.compare(tokenize(sentences))


def follow_speech(pair: Pair, rate: int, batch: int) -> None:
    state = np.zeros((2, batch, 128), np.float32)
    for chunk in recipes.hummed_chunks(rate, batch):
        state = np.asarray(
            pair.compare({"input": chunk, "state": state, "sr": i64(rate)})["stateN"]
        )


def test_silero(tmp_path: Path) -> None:
    pair = Pair(recipes.silero(), tmp_path)
    for rate, batch in (16000, 1), (8000, 1), (16000, 3):
        follow_speech(pair, rate, batch)


def test_silero_has_no_branch_once_it_is_pinned(tmp_path: Path) -> None:
    pair = Pair(
        recipes.silero(), tmp_path, "--set=sr=16000", "--shape=input=1,576", "--shape=state=2,1,128"
    )
    assert "if" not in pair.report["operators"]
    follow_speech(pair, 16000, 1)


def test_ocr_read(tmp_path: Path) -> None:
    pair = Pair(recipes.ocr_read(), tmp_path)
    for batch, width in (1, 320), (2, 96), (1, 205):
        pair.compare({"x": recipes.strokes(batch, width)})


def test_piper(tmp_path: Path) -> None:
    # A waveform's phase magnifies rounding.
    pair = Pair(recipes.piper(), tmp_path, tolerance=1e-2)
    for utterance in recipes.utterances():
        pair.compare(utterance)


def test_an_image_classifier(tmp_path: Path) -> None:
    pair = Pair(recipes.resnet18(tmp_path / "resnet18.onnx"), tmp_path)
    assert pair.report["operators"]["conv"] == 20
    for batch, height, width in (1, 224, 224), (2, 160, 200):
        pair.compare({"image": recipes.patches(batch, height, width)})


def test_magika(tmp_path: Path) -> None:
    Pair(recipes.magika(), tmp_path).compare({"bytes": recipes.source_bytes()})


def test_the_voice_example(tmp_path: Path) -> None:
    driver.convert(
        recipes.silero(), tmp_path / "silero.pith", "--set=sr=16000", "--state=stateN=state"
    )
    sound = np.concatenate(
        [np.zeros(1024), *(chunk[0] for chunk in recipes.hummed_chunks(16000, 1))] * 2
    )
    levels = (sound * 32767).astype("<i2")
    voice = [driver.PITH.with_name("voice"), tmp_path / "silero.pith"]
    heard = subprocess.check_output(voice, input=levels.tobytes()).split()

    reference, state, expected = Reference(recipes.silero()), np.zeros((2, 1, 128), np.float32), []
    padded = f32(np.concatenate([np.zeros(64), levels / 32768]))
    for start in range(0, len(levels) - 511, 512):
        feed = {"input": padded[None, start : start + 576], "state": state, "sr": i64(16000)}
        chance, state = reference.run(feed).values()
        expected.append(chance.item())
    np.testing.assert_allclose([float(each) for each in heard], expected, atol=1e-4)
    assert max(expected) > 10 * min(expected)
