"""Converts three models with each setting of `--weights`, and judges the answers against float.

Beyond the development environment this needs scikit-image, for its sample pictures.
"""

import argparse
import inspect
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from tokenizers import Tokenizer

from development import driver
from development.data_sets import Array
from development.downloads import from_hub
from development.reference import Reference

Feed = dict[str, Array]


def tokenizer(repository: str) -> Tokenizer:
    loaded = Tokenizer.from_file(str(from_hub(repository, "tokenizer.json")))
    loaded.no_padding()
    return loaded


def sentences(calibrating: bool) -> Iterator[Feed]:
    """Samples Python's manual evenly. The calibration sentences lie between the judged ones."""
    encoder = tokenizer("sentence-transformers/all-MiniLM-L6-v2")
    pieces = {piece for text in topics.values() for piece in " ".join(text.split()).split(". ")}
    every = sorted(piece for piece in pieces if 6 <= len(piece.split()) <= 40)
    step = len(every) // 100
    for sentence in every[step // 2 :: step * 8] if calibrating else every[::step][:100]:
        ids = np.array([encoder.encode(sentence).ids])
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def crops(calibrating: bool) -> Iterator[Feed]:
    """Yields each picture's centre square, and five squares of 3/4 of its side."""
    from skimage import color, data, transform

    judged = (
        "astronaut chelsea coffee rocket camera coins hubble_deep_field immunohistochemistry "
        "brick clock"
    )
    for name in ("retina grass gravel moon page colorwheel" if calibrating else judged).split():
        image = getattr(data, name)()
        image = color.gray2rgb(image) if image.ndim == 2 else image
        side = min(image.shape[:2])
        top, left = (image.shape[0] - side) // 2, (image.shape[1] - side) // 2
        square = image[top : top + side, left : left + side]
        part, rest = side * 3 // 4, side - side * 3 // 4
        corners = [(0, 0), (0, rest), (rest, 0), (rest, rest), (rest // 2, rest // 2)]
        squares = [square, *(square[y : y + part, x : x + part] for y, x in corners)]
        batch = np.stack([transform.resize(each, (224, 224)) for each in squares])
        batch = (batch[: 2 if calibrating else 6] - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"image": np.ascontiguousarray(batch.transpose(0, 3, 1, 2), np.float32)}


def prompt(text: str, tokens: int) -> Feed:
    ids = np.array([tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct").encode(text).ids[:tokens]])
    empty = np.zeros((1, 3, 0, 64), np.float32)
    return {
        "input_ids": ids,
        "attention_mask": ids * 0 + 1,
        "position_ids": np.arange(ids.size)[None],
        **{f"past_key_values.{i}.{part}": empty for i in range(30) for part in ("key", "value")},
    }


def passages(calibrating: bool) -> Iterator[Feed]:
    for topic in ("exceptions", "naming", "import", "binary") if calibrating else ("objects",):
        yield prompt(" ".join(topics[topic].split()), 512 if calibrating else 300)


def source_code() -> Iterator[Feed]:
    yield prompt(inspect.getsource(textwrap.dedent), 300)


def cosines(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1)))


def centred(x: Array) -> Array:
    return np.asarray(x - x.mean(-1, keepdims=True))


def divergence(expected: Array, actual: Array) -> Array:
    p, q = (x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (expected, actual))
    return np.asarray((np.exp(p) * (p - q)).sum(-1))


@dataclass(frozen=True)
class Judge:
    feeds: Callable[[bool], Iterator[Feed]]
    measure: str
    # This takes the float model's first output, and then Pith's.
    scores: Callable[[Array, Array], Array]
    summary: Callable[[Array], float]
    higher_is_better: bool = True
    # Inputs of another kind than the samples, on which a calibrated file must keep its target too.
    foreign: Callable[[], Iterable[Feed]] = tuple


JUDGES = {
    "smollm2": Judge(passages, "KL", divergence, np.mean, False, source_code),
    "minilm": Judge(sentences, "worst cosine", lambda a, b: cosines(a.mean(1), b.mean(1)), np.min),
    "resnet18": Judge(crops, "cosine", lambda a, b: cosines(centred(a), centred(b)), np.mean),
}

# The flags, the most megabytes and the worst score. `auto` and a bare --samples get the samples.
TARGETS: dict[str, list[tuple[str, float, float]]] = {
    "smollm2": [
        ("", 275, 1e-6),
        ("--weights int8", 140, 0.004),
        ("--weights int4", 100, 0.23),
        ("--weights auto --max-mb 90", 90, 0.07),
        ("--weights auto --max-mb 90 --activations int8", 90, 0.085),
        ("--weights auto --max-mb 104", 104, 0.027),
    ],
    "minilm": [("--weights int8", 23.5, 0.999), ("--weights auto --max-mb 19", 19, 0.997)],
    "resnet18": [("--weights int8", 12, 0.996), ("--weights auto --max-mb 9.5", 9.5, 0.994)],
}


class Trial:
    """One model, with its inputs on disk and its float answers."""

    def __init__(self, model: Path, work: Path) -> None:
        self.source, self.work, self.judge = model / "model.onnx", work, JUDGES[model.name]
        reference = Reference(self.source)
        self.expected: dict[Path, Array] = {}
        self.kinds: list[list[Path]] = []
        for feeds in self.judge.feeds(False), self.judge.foreign():
            paths = []
            for feed in feeds:
                paths.append(work / f"judged_{len(self.expected)}.npz")
                np.savez(paths[-1], allow_pickle=False, **feed)
                answer = next(iter(reference.run(feed).values()))
                self.expected[paths[-1]] = np.asarray(answer, np.float64)
            if paths:
                self.kinds.append(paths)

    def samples(self) -> Iterator[str]:
        for index, feed in enumerate(self.judge.feeds(True)):
            path = self.work / f"sample_{index}.npz"
            np.savez(path, allow_pickle=False, **feed)
            yield f"--samples={path}"

    def score(self, file: Path, paths: list[Path]) -> float:
        scores = []
        for path in paths:
            actual = np.asarray(next(iter(driver.run(file, path).values())), np.float64)
            scores.append(self.judge.scores(self.expected[path], actual).ravel())
        return float(self.judge.summary(np.concatenate(scores)))

    def run(self, flags: list[str]) -> tuple[float, list[float]]:
        """Returns the megabytes, and the score for each kind of input."""
        file = self.work / "model.pith"
        given = [flag for flag in flags if flag != "--samples"]
        driver.convert(self.source, file, *given, *(self.samples() if calibrates(flags) else ()))
        return file.stat().st_size / 1e6, [self.score(file, paths) for paths in self.kinds]


def calibrates(flags: list[str]) -> bool:
    return "auto" in flags or "--samples" in flags


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME/model.onnx")
    parser.add_argument("names", nargs="*", help=f"default: {', '.join(JUDGES)}")
    parser.add_argument("--flags", action="append", help="a setting to judge, without a target")
    options = parser.parse_args()
    if unknown := set(options.names) - set(JUDGES):
        parser.error(f"there is no judge for {', '.join(sorted(unknown))}")

    missed = False
    print("| Model | Flags | MB | Fidelity | Target |\n|---|---|---|---|---|")
    for name in options.names or JUDGES:
        with tempfile.TemporaryDirectory() as work:
            trial = Trial(options.folder / name, Path(work))
            targets = {flags: (most, worst) for flags, most, worst in TARGETS[name]}
            for flags in options.flags or targets:
                size, scores = trial.run(flags.split())
                verdict = ""
                if flags in targets:
                    most, worst = targets[flags]
                    held = scores if calibrates(flags.split()) else scores[:1]
                    higher = trial.judge.higher_is_better
                    good = min(held) >= worst if higher else max(held) <= worst
                    missed |= size > most or not good
                    verdict = f"{most} MB, {worst}{'' if size <= most and good else ': MISSED'}"
                fidelity = trial.judge.measure + " " + ", ".join(f"{each:.4f}" for each in scores)
                print(f"| {name} | {flags} | {size:.1f} | {fidelity} | {verdict} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
