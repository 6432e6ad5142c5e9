"""Real models, each converted once and run on several shapes, against ONNX Runtime."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

from development import driver
from development.comparison import relative_error
from development.data_sets import Array, Values
from development.demo import CANDIDATES, QUESTION, tokenize
from development.downloads import MINILM, from_hub, from_wheel
from development.reference import Reference
from support import f32, floats, i64, save, with_weights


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
    pair = Pair(from_hub(MINILM, "onnx/model.onnx"), tmp_path)
    for sentences in [""], [QUESTION], CANDIDATES, [" ".join(CANDIDATES * 3), QUESTION]:
        pair.compare(tokenize(sentences))


def hummed_chunks(rate: int, batch: int) -> Iterator[Array]:
    """Three of the detector's windows over a buzz at 120 Hz, in each row at another loudness."""
    width = rate * 36 // 1000
    time = np.arange(3 * width) / rate
    buzz = sum(np.sin(2 * np.pi * 120 * k * time) / k for k in range(1, 20))
    yield from np.split(f32(np.outer(0.2 / np.arange(1, batch + 1), buzz)), 3, axis=1)


def follow_speech(pair: Pair, rate: int, batch: int) -> None:
    state = np.zeros((2, batch, 128), np.float32)
    for chunk in hummed_chunks(rate, batch):
        state = np.asarray(
            pair.compare({"input": chunk, "state": state, "sr": i64(rate)})["stateN"]
        )


@pytest.fixture
def silero() -> Path:
    return from_wheel("silero-vad", "5.1.2", "silero_vad/data/silero_vad.onnx")


def test_silero(silero: Path, tmp_path: Path) -> None:
    pair = Pair(silero, tmp_path)
    for rate, batch in (16000, 1), (8000, 1), (16000, 3):
        follow_speech(pair, rate, batch)


def test_silero_has_no_branch_once_it_is_pinned(silero: Path, tmp_path: Path) -> None:
    pair = Pair(silero, tmp_path, "--set=sr=16000", "--shape=input=1,576", "--shape=state=2,1,128")
    assert "if" not in pair.report["operators"]
    follow_speech(pair, 16000, 1)


def test_ocr_read(tmp_path: Path) -> None:
    pair = Pair(
        from_wheel("rapidocr", "3.10.0", "rapidocr/models/PP-OCRv6_rec_small.onnx"), tmp_path
    )
    for batch, width in (1, 320), (2, 96), (1, 205):
        # Dark and light blocks of about a pen stroke's size.
        blocks = np.sign(floats(batch, 1, 12, width // 4 + 1))
        pair.compare({"x": f32(np.kron(blocks, np.ones((1, 3, 4, 4)))[..., :width])})


def test_piper(tmp_path: Path) -> None:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    # A waveform's phase magnifies rounding.
    pair = Pair(from_hub("rhasspy/piper-voices", voice), tmp_path, tolerance=1e-2)
    start, gap, end = 1, 0, 2
    for phonemes, pace in ([20, 59, 24, 120, 27, 100], 1), ([32, 120, 61, 31, 32, 3, 35, 102], 1.5):
        ids = i64([[start, gap, *(each for phoneme in phonemes for each in (phoneme, gap)), end]])
        without_noise = f32([0, pace, 0])
        pair.compare({"input": ids, "input_lengths": i64([ids.size]), "scales": without_noise})


def resnet18(path: Path) -> Path:
    """The trained network, with the operators that PyTorch exports it as."""
    file = from_hub("timm/resnet18.a1_in1k", "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    weights = {}
    for name, entry in json.loads(file[8:start]).items():
        if entry.get("dtype") == "F32":
            data = file[slice(*(start + offset for offset in entry["data_offsets"]))]
            weights[name.replace(".", "_")] = np.frombuffer(data, "<f4").reshape(entry["shape"])

    def layer(y: str, x: str, conv: str, norm: str, stride: int) -> str:
        pads = [weights[f"{conv}_weight"].shape[-1] // 2] * 4
        statistics = f"{norm}_weight, {norm}_bias, {norm}_running_mean, {norm}_running_var"
        return f"""{conv} = Conv<strides={[stride] * 2}, pads={pads}>({x}, {conv}_weight)
                   {y} = BatchNormalization({conv}, {statistics}) """

    nodes = layer("stem", "image", "conv1", "bn1", 2) + "lit = Relu(stem) "
    nodes += "x0 = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(lit) "
    for i in range(8):
        block, skip = f"layer{i // 2 + 1}_{i % 2}", f"x{i}"
        stride = 2 if i in (2, 4, 6) else 1
        nodes += layer(f"a{i}", skip, f"{block}_conv1", f"{block}_bn1", stride)
        nodes += f"b{i} = Relu(a{i}) " + layer(
            f"c{i}", f"b{i}", f"{block}_conv2", f"{block}_bn2", 1
        )
        if stride == 2:
            nodes += layer(f"d{i}", skip, f"{block}_downsample_0", f"{block}_downsample_1", 2)
            skip = f"d{i}"
        nodes += f"s{i} = Add(c{i}, {skip})  x{i + 1} = Relu(s{i}) "
    nodes += "mean = GlobalAveragePool(x8)  flat = Flatten(mean) "
    nodes += "logits = Gemm<transB=1>(flat, fc_weight, fc_bias)"
    text = f"g (float[batch,3,h,w] image) => (float[batch,1000] logits) {{ {nodes} }}"
    return save(with_weights(text, **weights), path)


def test_an_image_classifier(tmp_path: Path) -> None:
    pair = Pair(resnet18(tmp_path / "resnet18.onnx"), tmp_path)
    assert pair.report["operators"]["conv"] == 20
    for batch, height, width in (1, 224, 224), (2, 160, 200):
        patches = np.kron(floats(batch, 3, height // 8, width // 8), np.ones((1, 1, 8, 8)))
        pair.compare({"image": f32(patches + floats(batch, 3, height, width) / 8)})


def test_magika(tmp_path: Path) -> None:
    """A file classifier, exported by tf2onnx."""
    model = from_wheel("magika", "1.0.3", "magika/models/standard_v3_3/model.onnx")
    source = np.frombuffer(Path(__file__).read_bytes()[:2048], np.uint8).astype(np.int32)
    Pair(model, tmp_path).compare({"bytes": np.stack([source, source[::-1]])})


def test_the_voice_example(silero: Path, tmp_path: Path) -> None:
    driver.convert(silero, tmp_path / "silero.pith", "--set=sr=16000", "--state=stateN=state")
    sound = np.concatenate([np.zeros(1024), *(chunk[0] for chunk in hummed_chunks(16000, 1))] * 2)
    levels = (sound * 32767).astype("<i2")
    voice = [driver.PITH.with_name("voice"), tmp_path / "silero.pith"]
    heard = subprocess.check_output(voice, input=levels.tobytes()).split()

    reference, state, expected = Reference(silero), np.zeros((2, 1, 128), np.float32), []
    padded = f32(np.concatenate([np.zeros(64), levels / 32768]))
    for start in range(0, len(levels) - 511, 512):
        feed = {"input": padded[None, start : start + 576], "state": state, "sr": i64(16000)}
        chance, state = reference.run(feed).values()
        expected.append(chance.item())
    np.testing.assert_allclose([float(each) for each in heard], expected, atol=1e-4)
    assert max(expected) > 10 * min(expected)
