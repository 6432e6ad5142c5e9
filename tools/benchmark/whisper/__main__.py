"""Counts the spoken sentences for which a small Whisper gives the float model's transcript."""

import argparse
import importlib
import shlex
import sys
import tempfile
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np

from benchmark import import_pith
from benchmark.whisper import speech
from development import commands, driver
from development.data_sets import Array, Values
from development.downloads import from_hub
from development.environment import ROOT
from development.packages import RUNTIME_LIBRARY
from development.reference import Reference

FRONT_END = ROOT / "examples" / "models" / "log_mel.onnx"
# Each model has the flags that the example needs, and those that make it small.
JOINING = {
    "encoder": [f"--prepend={FRONT_END}", "--wire=mel=input_features"],
    "decoder": ["--state=auto", "--tokens-only"],
}
SHRINKING = {"encoder": "--weights int8", "decoder": "--weights int6 --samples SAMPLES"}
MOST_MB, LEAST_SHARE = 34, 0.9
# The share of its letters that a float transcript must have in common with its sentence.
LEAST_LIKENESS = 0.5


class FloatWhisper:
    """The source models in ONNX Runtime, whose caches are carried by hand."""

    def __init__(self, sources: dict[str, Path], vocabulary: Any) -> None:
        self.front_end, self.vocabulary = Reference(FRONT_END), vocabulary
        self.encoder, self.decoder = Reference(sources["encoder"]), Reference(sources["decoder"])

    def transcribe(self, sound: Array) -> str:
        mel = self.front_end.run({"samples": sound[None]})["mel"]
        feed: Values = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            for port in self.decoder.session.get_inputs()
            if port.name.startswith("past")
        }
        (feed["encoder_hidden_states"],) = self.encoder.run({"input_features": mel}).values()
        feed["use_cache_branch"] = np.array([False])

        def step(tokens: list[int]) -> Array:
            outputs = self.decoder.run(feed | {"input_ids": np.array([tokens])})
            logits = np.asarray(outputs.pop("logits"))
            # After the first step, the encoder's caches come back empty.
            for name, cache in outputs.items():
                if np.asarray(cache).size > 0:
                    feed[name.replace("present", "past_key_values")] = cache
            feed["use_cache_branch"] = np.array([True])
            return np.asarray(logits[0, -1])

        return str(self.vocabulary.text(self.vocabulary.search(step)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev benchmark-whisper", description=__doc__)
    parser.add_argument("zoo", type=Path, help="has whisper-encoder and whisper-decoder")
    for model, flags in SHRINKING.items():
        parser.add_argument(f"--{model}", default=flags, metavar="FLAGS", help=f"default: {flags}")
    options = parser.parse_args()
    options.sources = {model: options.zoo / f"whisper-{model}" / "model.onnx" for model in JOINING}
    if missing := [path for path in options.sources.values() if not path.exists()]:
        parser.error(f"{missing[0]} is not there")
    return options


def judge(options: argparse.Namespace, work: Path) -> bool:
    import_pith(RUNTIME_LIBRARY)
    sys.path.append(str(ROOT / "examples"))
    example = importlib.import_module("transcribe")
    for name in "tokenizer.json", "generation_config.json":
        export = from_hub("openai/whisper-tiny", name).parent
    vocabulary = example.Vocabulary(export, "en")
    files = [work / f"{model}.pith" for model in JOINING]

    def convert(flags: dict[str, list[str]]) -> Any:
        for model, file in zip(JOINING, files, strict=True):
            driver.convert(options.sources[model], file, *JOINING[model], *flags.get(model, []))
        return example.Whisper(*files, vocabulary)

    wide = convert({})
    for path in speech.spoken(speech.CALIBRATING):
        wide.transcribe(example.read_sound(str(path)), work / path.with_suffix(".npz").name)
    del wide
    small = convert(
        {
            model: [
                str(work / model) if flag == "SAMPLES" else flag
                for flag in shlex.split(getattr(options, model))
            ]
            for model in JOINING
        }
    )

    reference, same = FloatWhisper(options.sources, vocabulary), 0
    for sentence, path in zip(speech.JUDGED, speech.spoken(speech.JUDGED), strict=True):
        sound = example.read_sound(str(path))
        expected, actual = reference.transcribe(sound), small.transcribe(sound)
        if SequenceMatcher(None, expected.lower(), sentence.lower()).ratio() < LEAST_LIKENESS:
            sys.exit(f'The float model hears "{expected}" for "{sentence}", and so is no judge.')
        same += actual == expected
        if actual != expected:
            print(f"float: {expected}\nsmall: {actual}\n")
    encoder, decoder = (file.stat().st_size / 1e6 for file in files)
    print(
        f"{encoder:.1f} + {decoder:.1f} = {encoder + decoder:.1f} MB give the float model's"
        f" transcript for {same} of {len(speech.JUDGED)} sentences."
    )
    return encoder + decoder <= MOST_MB and same >= LEAST_SHARE * len(speech.JUDGED)


def main() -> None:
    options = parse_arguments()
    commands.build("pith", "pith_for_python")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if not judge(options, Path(scratch)):
                sys.exit(f"The goal is {LEAST_SHARE:.0%} of them in at most {MOST_MB} MB.")
        except driver.PithError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
