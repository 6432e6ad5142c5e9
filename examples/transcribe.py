"""Writes down what is said in a WAV file, with Whisper. README.md says how to convert its models.

The encoder's file starts with the mel front end, and so takes samples. The decoder's session
carries its KV caches and knows its first step from the others, so a step passes one token.
"""

import argparse
import json
import sys
import wave
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
from tokenizers import Tokenizer

import pith

RATE = 16_000
WINDOW = 30 * RATE

Floats = npt.NDArray[np.float32]


def from_pcm(data: bytes) -> Floats:
    return (np.frombuffer(data, "<i2") / 32768).astype(np.float32)


def resampled(sound: Floats, rate: int) -> Floats:
    length = sound.size * RATE // rate
    if rate == RATE or length == 0:
        return sound[:length]
    return (np.fft.irfft(np.fft.rfft(sound), length) * length / sound.size).astype(np.float32)


def read_sound(path: str) -> Floats:
    """Takes a WAV file of 16 bits, or for "-" such samples at 16 kHz from standard input."""
    if path == "-":
        return from_pcm(sys.stdin.buffer.read())
    with wave.open(path) as file:
        if file.getsampwidth() != 2:
            raise wave.Error(f"its samples have {8 * file.getsampwidth()} bits, and not 16")
        frames = from_pcm(file.readframes(file.getnframes()))
        return resampled(frames.reshape(-1, file.getnchannels()).mean(1), file.getframerate())


def windows(sound: Floats) -> Iterator[Floats]:
    """Cuts a long sound at the quietest tenth of a second within each window's last five."""
    while sound.size > WINDOW:
        tenths = sound[WINDOW - 5 * RATE : WINDOW].reshape(50, -1)
        end = WINDOW - 5 * RATE + int((np.square(tenths).sum(1).argmin() + 0.5) * tenths.shape[1])
        yield sound[:end]
        sound = sound[end:]
    if sound.size > 0:
        yield sound


class Vocabulary:
    """What the export's folder says of Whisper's tokens."""

    def __init__(self, folder: Path, language: str) -> None:
        self.tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self.rules = json.loads((folder / "generation_config.json").read_text())
        task = [language, "transcribe"] if self.rules.get("is_multilingual") else []
        names = ["startoftranscript", *task, "notimestamps"]
        known = self.tokenizer.get_vocab()
        if task and f"<|{language}|>" not in known:
            raise ValueError(f"Whisper knows no language '{language}'")
        self.prompt = [known[f"<|{name}|>"] for name in names]

    def search(self, step: Callable[[list[int]], Floats]) -> list[int]:
        """Returns the likeliest tokens. `step` takes new ones, and gives the logits of the last."""
        tokens: list[int] = []
        while len(self.prompt) + len(tokens) < self.rules["max_length"]:
            logits = step(tokens[-1:] or self.prompt)
            logits[self.rules["suppress_tokens"]] = -np.inf
            if not tokens:
                logits[self.rules["begin_suppress_tokens"]] = -np.inf
            if (token := int(logits.argmax())) == self.rules["eos_token_id"]:
                break
            tokens.append(token)
        return tokens

    def text(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens)).strip()


class Whisper:
    def __init__(self, encoder: Path, decoder: Path, vocabulary: Vocabulary) -> None:
        self.encoder, self.decoder = pith.Session(encoder), pith.Session(decoder)
        self.vocabulary = vocabulary

    def transcribe(self, window: Floats, sample: Path | None = None) -> str:
        """With `sample`, it saves each model's inputs under that name, in a folder beside it."""
        (heard,) = self.encoder.run(None, {"samples": window[None]})

        def step(tokens: list[int]) -> Floats:
            feed = {"input_ids": np.array([tokens]), "encoder_hidden_states": heard}
            return np.asarray(self.decoder.run(["logits"], feed)[0][0, -1])

        self.decoder.reset_state()
        tokens = self.vocabulary.search(step)
        if sample is not None:
            all_tokens = np.array([self.vocabulary.prompt + tokens])
            save(sample, "encoder", samples=window[None])
            save(sample, "decoder", input_ids=all_tokens, encoder_hidden_states=heard)
        return self.vocabulary.text(tokens)


def save(sample: Path, model: str, **inputs: npt.ArrayLike) -> None:
    (sample.parent / model).mkdir(parents=True, exist_ok=True)
    np.savez(sample.parent / model / sample.name, allow_pickle=False, **inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("encoder", type=Path)
    add("decoder", type=Path)
    add("export", type=Path, help="the folder with tokenizer.json and generation_config.json")
    add("sounds", nargs="+", help="WAV files, or - for 16-bit samples at 16 kHz")
    add("--language", default="en", help="the code of the one that is spoken (default: en)")
    add("--save-samples", type=Path, metavar="FOLDER", help="for calibrating the two models")
    options = parser.parse_args()
    try:
        vocabulary = Vocabulary(options.export, options.language)
        whisper = Whisper(options.encoder, options.decoder, vocabulary)
    except (OSError, ValueError, pith.PithError) as error:
        sys.exit(str(error))
    for number, path in enumerate(options.sounds):
        try:
            sound = read_sound(path)
        except (OSError, EOFError, ValueError, wave.Error) as error:
            sys.exit(f"Cannot read {path}: {str(error) or 'it ends too soon'}")
        texts = []
        for part, window in enumerate(windows(sound)):
            sample = options.save_samples and options.save_samples / f"{number}-{part}.npz"
            texts.append(whisper.transcribe(window, sample))
        print(" ".join(texts))


if __name__ == "__main__":
    main()
