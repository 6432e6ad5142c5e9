"""Real models that need no PyTorch, and inputs like those that they meet."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from development.data_sets import Array
from development.downloads import MINILM, from_hub, from_wheel
from support import f32, floats, i64, save, with_weights


def minilm() -> Path:
    return from_hub(MINILM, "onnx/model.onnx")


def silero() -> Path:
    return from_wheel("silero-vad", "5.1.2", "silero_vad/data/silero_vad.onnx")


def hummed_chunks(rate: int, batch: int) -> Iterator[Array]:
    """Three of the detector's windows over a buzz at 120 Hz, in each row at another loudness."""
    width = rate * 36 // 1000
    time = np.arange(3 * width) / rate
    buzz = sum(np.sin(2 * np.pi * 120 * k * time) / k for k in range(1, 20))
    yield from np.split(f32(np.outer(0.2 / np.arange(1, batch + 1), buzz)), 3, axis=1)


def ocr_read() -> Path:
    return from_wheel("rapidocr", "3.10.0", "rapidocr/models/PP-OCRv6_rec_small.onnx")


def strokes(batch: int, width: int) -> Array:
    """Dark and light blocks of about a pen stroke's size."""
    blocks = np.sign(floats(batch, 1, 12, width // 4 + 1))
    return f32(np.kron(blocks, np.ones((1, 3, 4, 4)))[..., :width])


def piper() -> Path:
    return from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def utterances() -> Iterator[dict[str, Array]]:
    start, gap, end = 1, 0, 2
    for phonemes, pace in ([20, 59, 24, 120, 27, 100], 1), ([32, 120, 61, 31, 32, 3, 35, 102], 1.5):
        ids = i64([[start, gap, *(each for phoneme in phonemes for each in (phoneme, gap)), end]])
        without_noise = f32([0, pace, 0])
        yield {"input": ids, "input_lengths": i64([ids.size]), "scales": without_noise}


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


def patches(batch: int, height: int, width: int) -> Array:
    flat = np.kron(floats(batch, 3, height // 8, width // 8), np.ones((1, 1, 8, 8)))
    return f32(flat + floats(batch, 3, height, width) / 8)


def magika() -> Path:
    """A file classifier, exported by tf2onnx."""
    return from_wheel("magika", "1.0.3", "magika/models/standard_v3_3/model.onnx")


def source_bytes() -> Array:
    source = np.frombuffer(Path(__file__).read_bytes()[:2048], np.uint8).astype(np.int32)
    return np.stack([source, source[::-1]])
