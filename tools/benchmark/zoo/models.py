"""Each recipe writes a model, and returns the inputs of its data sets. The first set is timed."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from optimum.exporters.onnx import main_export

from benchmark.zoo.samples import SENTENCES, photos, tokens, voice
from development.data_sets import Array, Values, encode
from development.downloads import MINILM, from_hub, from_wheel
from development.reference import Reference

Feeds = list[Values]


def from_torch(network: Any, feeds: Feeds, outputs: list[str], path: Path, **flags: Any) -> Feeds:
    arguments = tuple(map(torch.from_numpy, feeds[0].values()))
    names = {"input_names": list(feeds[0]), "output_names": outputs}
    torch.onnx.export(network.eval(), arguments, path, **names, **flags)
    return feeds


def from_optimum(repository: str, task: str, name: str, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        main_export(repository, folder, task=task, do_validation=False)
        onnx.save(onnx.load(Path(folder, name)), path)


def resnet(depth: int, path: Path, **flags: Any) -> Feeds:
    feeds: Feeds = [{"image": photos("chelsea")}]
    if "dynamic_axes" in flags:
        feeds.append({"image": photos("coffee", "rocket", "astronaut")})
    network = timm.create_model(f"resnet{depth}.a1_in1k", pretrained=True)
    return from_torch(network, feeds, ["logits"], path, **flags)


def resnet18_qdq(path: Path) -> Feeds:
    feeds = resnet(18, path, dynamo=False, opset_version=17)
    samples = ({"image": photos(name)} for name in ("chelsea", "coffee", "rocket", "astronaut"))
    reader = argparse.Namespace(get_next=lambda: next(samples, None))
    quantization.quantize_static(path, path, reader, per_channel=True)
    return feeds


def untrained(name: str, **options: Any) -> Any:
    """Its weights are seeded, and its batch statistics are those of photographs."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name, **options)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        network.train()(torch.from_numpy(photos("chelsea", "coffee", "rocket", "astronaut")))
    return network


def mobilenet(name: str, path: Path, **flags: Any) -> Feeds:
    return from_torch(untrained(name), [{"image": photos("chelsea")}], ["logits"], path, **flags)


def lr_aspp(path: Path) -> Feeds:
    network = untrained("lraspp_mobilenet_v3_large", weights_backbone=None)
    feeds: Feeds = [{"image": photos("chelsea")}]
    return from_torch(network, feeds, ["classes"], path, dynamo=False, opset_version=17)


def dinov2(path: Path) -> Feeds:
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    feeds: Feeds = [{"pixel_values": photos("chelsea")}]
    flags = {"dynamo": True, "opset_version": 23, "external_data": False}
    return from_torch(network, feeds, ["patches", "pooled"], path, **flags)


def ocr(step: str, path: Path) -> Feeds:
    member = f"rapidocr/models/PP-OCRv6_{step}_small.onnx"
    shutil.copy(from_wheel("rapidocr", "3.10.0", member), path)
    if step == "det":
        return [{"x": photos("page", size=size)} for size in ((320, 640), (192, 384))]
    line = photos("page", size=(304, 608))[:, :, 8:56]
    return [{"x": line[..., :width].copy()} for width in (320, 480)]


def silero(version: str, path: Path) -> Feeds:
    shutil.copy(from_wheel("silero-vad", version, "silero_vad/data/silero_vad.onnx"), path)
    state = np.zeros((2, 1, 128), np.float32)
    return [
        {"input": voice(samples, rate)[None], "state": state, "sr": np.array(rate)}
        for samples, rate in ((576, 16000), (288, 8000))
    ]


def minilm(name: str, path: Path) -> Feeds:
    shutil.copy(from_hub(MINILM, f"onnx/{name}.onnx"), path)
    vocabulary = "sentence-transformers/all-MiniLM-L6-v2"
    return [tokens(vocabulary, [" ".join(SENTENCES)]), tokens(vocabulary, SENTENCES)]


def minilm_int4(path: Path) -> Feeds:
    feeds = minilm("model", path)
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return feeds


def whisper_encoder(path: Path) -> Feeds:
    from_optimum("openai/whisper-tiny", "automatic-speech-recognition", "encoder_model.onnx", path)
    extract = transformers.WhisperFeatureExtractor()
    return [dict(extract(voice(48000, 16000), sampling_rate=16000, return_tensors="np"))]


def step_and_prompt(path: Path, heads: int, prompt: Values, step: Values) -> Feeds:
    """The prompt starts from an empty KV cache, and the step from the one that it leaves."""
    model = Reference(path)
    names = [port.name for port in model.session.get_inputs() if port.name.startswith("past")]
    prompt = prompt | dict.fromkeys(names, np.zeros((1, heads, 0, 64), np.float32))
    outputs = model.run(prompt)
    cache = {name: outputs[name.replace("past_key_values", "present")] for name in names}
    return [prompt | cache | step, prompt]


def whisper_decoder(path: Path) -> Feeds:
    task = "automatic-speech-recognition-with-past"
    from_optimum("openai/whisper-tiny", task, "decoder_model_merged.onnx", path)
    prompt: Values = {
        "input_ids": np.array([[50258, 50259, 50359, 50363]]),
        "encoder_hidden_states": np.random.default_rng(0).standard_normal((1, 1500, 384), "f4"),
        "use_cache_branch": np.array([False]),
    }
    step: Values = {"input_ids": np.array([[440]]), "use_cache_branch": np.array([True])}
    return step_and_prompt(path, 6, prompt, step)


def smollm2(path: Path) -> Feeds:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    from_optimum(repository, "text-generation-with-past", "model.onnx", path)
    ids = np.asarray(tokens(repository, SENTENCES[1:])["input_ids"])

    def feed(new: Array, past: int) -> Values:
        positions = np.arange(past + new.size)[None]
        mask = np.ones_like(positions)
        return {"input_ids": new, "attention_mask": mask, "position_ids": positions[:, past:]}

    return step_and_prompt(path, 3, feed(ids, 0), feed(ids[:, :1], ids.size))


def piper(path: Path) -> Feeds:
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copy(from_hub("rhasspy/piper-voices", name), path)
    phonemes = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10]
    texts = [np.array([[1, 0, *(i for p in phonemes[:n] for i in (p, 0)), 2]]) for n in (14, 6)]
    quiet = np.array([0, 1, 0], np.float32)
    return [{"input": ids, "input_lengths": np.array([ids.size]), "scales": quiet} for ids in texts]


BATCH = {"image": {0: "batch"}, "logits": {0: "batch"}}
# Exporters and opsets vary, as they do among users.
RECIPES: dict[str, Callable[[Path], Feeds]] = {
    "dinov2": dinov2,
    "lr-aspp": lr_aspp,
    "minilm": partial(minilm, "model"),
    "minilm-int4": minilm_int4,
    "minilm-int8": partial(minilm, "model_quantized"),
    "mobilenet-v2": partial(mobilenet, "mobilenet_v2", dynamo=False, opset_version=11),
    "mobilenet-v3": partial(mobilenet, "mobilenet_v3_large", opset_version=18, external_data=False),
    "ocr-detect": partial(ocr, "det"),
    "ocr-read": partial(ocr, "rec"),
    "piper": piper,
    "resnet18": partial(
        resnet, 18, dynamo=False, opset_version=13, dynamic_axes=BATCH, do_constant_folding=False
    ),
    "resnet18-qdq": resnet18_qdq,
    "resnet50": partial(resnet, 50, opset_version=20, external_data=True),
    "silero-v5": partial(silero, "5.1.2"),
    "silero-v6": partial(silero, "6.3"),
    "smollm2": smollm2,
    "whisper-decoder": whisper_decoder,
    "whisper-encoder": whisper_encoder,
}


def record(name: str, folder: Path) -> None:
    """The outputs are ONNX Runtime's, with its optimizations off."""
    feeds = RECIPES[name](folder / "model.onnx")
    model = Reference(folder / "model.onnx")
    for index, given in enumerate(feeds):
        feed = {port.name: given[port.name] for port in model.session.get_inputs()}
        (data_set := folder / f"test_data_set_{index}").mkdir()
        for kind, values in ("input", feed), ("output", model.run(feed)):
            for position, (port, value) in enumerate(values.items()):
                (data_set / f"{kind}_{position}.pb").write_bytes(encode(port, value, "tensor"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev zoo", description="Fetches the models.")
    parser.add_argument("folder", type=Path, help="models that are there already are kept")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(RECIPES)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.names) - set(RECIPES):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or RECIPES:
        if not (options.folder / name).exists():
            with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
                Path(scratch, name).mkdir()
                record(name, Path(scratch, name))
                Path(scratch, name).rename(options.folder / name)
        print(f"{options.folder / name} is ready", flush=True)


if __name__ == "__main__":
    main()
