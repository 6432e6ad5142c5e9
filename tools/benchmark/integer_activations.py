"""Calibrates 8-bit activations with Pith and with ONNX Runtime's quantizer, on the same samples,
and judges both against float on other inputs.

It needs the zoo's environment, for scikit-image and Pillow.
"""

import argparse
import itertools
import logging
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

from benchmark.small_weights import JUDGES, Feed, Judge
from development import driver
from development.data_sets import Array
from development.reference import Reference

FLAGS = "--weights int8 --activations int8"


def phrases(calibrating: bool) -> Iterator[str]:
    words = topics["exceptions" if calibrating else "objects"].split()[8:]
    return (" ".join(words[first : first + 4]) for first in range(0, len(words), 4))


def printed(lines: Iterable[str], size: tuple[int, int], pitch: int, seed: int) -> Image.Image:
    """Draws lines of text as a camera might see them, in colours and with blur and grain."""
    dice = np.random.default_rng(seed)
    paper, ink = tuple(dice.integers(140, 256, 3)), tuple(dice.integers(0, 90, 3))
    if seed % 5 == 4:
        paper, ink = ink, paper
    picture = Image.new("RGB", size, paper)
    for row, line in enumerate(lines):
        font = ImageFont.load_default(min(pitch, 44) * dice.uniform(0.55, 0.8))
        corner = int(dice.integers(4, 20)), 4 + row * pitch
        ImageDraw.Draw(picture).text(corner, line, ink, font)
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(dice.uniform(0, 1.2))))
    grain = dice.normal(0, dice.uniform(0, 8), pixels.shape)
    return Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8))


def as_feed(picture: Image.Image) -> Feed:
    pixels = np.asarray(picture.convert("RGB"), np.float32) / 127.5 - 1
    return {"x": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])}


def lines_of_text(calibrating: bool) -> Iterator[Feed]:
    """The judged lines include those of a photographed page."""
    first, count = (0, 32) if calibrating else (100, 45)
    for seed, phrase in enumerate(itertools.islice(phrases(calibrating), count), first):
        yield as_feed(printed([phrase], (480, 48), 48, seed))
    page = Image.fromarray(data.page())
    for top, bottom in [] if calibrating else [(8, 36), (46, 67), (64, 85), (82, 103), (99, 121)]:
        line = page.crop((0, top, page.width, bottom))
        yield as_feed(line.resize((page.width * 48 // line.height, 48)))


def pages_of_text(calibrating: bool) -> Iterator[Feed]:
    text = phrases(calibrating)
    for seed in range(12) if calibrating else range(100, 108):
        yield as_feed(printed(itertools.islice(text, 5), (384, 192), 20 + seed % 4 * 6, seed))
    yield as_feed(Image.fromarray(data.text() if calibrating else data.page()).resize((384, 192)))


def same_text(expected: Array, actual: Array) -> Array:
    """Decodes both as CTC does, where class 0 is the blank."""
    a, b = (
        [letter for letter, _ in itertools.groupby(chances[0].argmax(-1)) if letter]
        for chances in (expected, actual)
    )
    return np.array([a == b], np.float64)


def overlap(expected: Array, actual: Array) -> Array:
    a, b = expected > 0.3, actual > 0.3
    return np.array([(a & b).sum() / (a | b).sum()])


# Each has a judge, and the least score that Pith may have.
TARGETS: dict[str, tuple[Judge, float]] = {
    "resnet18": (JUDGES["resnet18"], 0.995),
    "resnet50": (JUDGES["resnet18"], 0.995),
    "minilm": (JUDGES["minilm"], 0.99),
    "ocr-read": (Judge(lines_of_text, "lines read the same", same_text, np.mean), 0.9),
    "ocr-detect": (Judge(pages_of_text, "overlap of the text found", overlap, np.mean), 0.95),
}


def unbatched(feeds: Iterable[Feed]) -> Iterator[Feed]:
    """Some models take one picture at a time."""
    for feed in feeds:
        for index in range(len(next(iter(feed.values())))):
            yield {name: values[index : index + 1] for name, values in feed.items()}


@dataclass
class Trial:
    source: Path
    judge: Judge
    work: Path

    def __post_init__(self) -> None:
        self.samples = list(unbatched(self.judge.feeds(True)))
        self.judged = list(unbatched(self.judge.feeds(False)))
        (self.work / "samples").mkdir(exist_ok=True)
        for index, feed in enumerate(self.samples):
            np.savez(self.work / "samples" / f"{index:03}.npz", allow_pickle=False, **feed)
        reference = Reference(self.source)
        self.expected = [next(iter(reference.run(feed).values())) for feed in self.judged]

    def score(self, run: Callable[[Feed], object]) -> float:
        scores = [
            self.judge.scores(np.asarray(expected, np.float64), np.asarray(run(feed), np.float64))
            for feed, expected in zip(self.judged, self.expected, strict=True)
        ]
        return float(self.judge.summary(np.concatenate([each.ravel() for each in scores])))

    def of_pith(self, flags: str) -> tuple[float, float]:
        """Returns the score, and the conversion's seconds."""
        file, inputs = self.work / "model.pith", self.work / "inputs.npz"
        start = time.perf_counter()
        driver.convert(self.source, file, *flags.split(), f"--samples={self.work / 'samples'}")
        seconds = time.perf_counter() - start

        def run(feed: Feed) -> object:
            np.savez(inputs, allow_pickle=False, **feed)
            return next(iter(driver.run(file, inputs).values()))

        return self.score(run), seconds

    def of_onnx_runtime(self, only_products: bool) -> float:
        """It has a scale for each channel, and the preparation that its manual advises."""
        from onnxruntime import quantization

        prepared, file = self.work / "prepared.onnx", self.work / "quantized.onnx"
        # Scales by channel need opset 13, and the preparation loses external data.
        source = onnx.load(self.source)
        if any(each.domain == "" and each.version < 13 for each in source.opset_import):
            source = onnx.version_converter.convert_version(source, 13)
        onnx.save(source, prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        samples = iter(self.samples)
        quantization.quantize_static(
            prepared,
            file,
            argparse.Namespace(get_next=lambda: next(samples, None)),
            per_channel=True,
            op_types_to_quantize=["Conv", "Gemm", "MatMul"] if only_products else None,
        )
        model = Reference(file)
        return self.score(lambda feed: next(iter(model.run(feed).values())))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME/model.onnx")
    parser.add_argument("names", nargs="*", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("--flags", default=FLAGS, help=f"default: {FLAGS}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"there is no judge for {', '.join(sorted(unknown))}")
    logging.disable(logging.WARNING)

    missed = False
    print("| Model | Samples | Seconds | Measure | Pith | ONNX Runtime | Its products only |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for name in options.names or TARGETS:
        judge, least = TARGETS[name]
        with tempfile.TemporaryDirectory() as work:
            trial = Trial(options.folder / name / "model.onnx", judge, Path(work))
            score, seconds = trial.of_pith(options.flags)
            peers = [trial.of_onnx_runtime(only_products) for only_products in (False, True)]
        is_good = score >= least and not any(peer > score for peer in peers)
        missed |= not is_good
        print(
            f"| {name} | {len(trial.samples)} | {seconds:.0f} | {judge.measure} "
            f"| {score:.4f}{'' if is_good else ': MISSED'} | {peers[0]:.4f} | {peers[1]:.4f} |",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
