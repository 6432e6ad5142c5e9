"""The Whisper example: its front end against NumPy, its sounds, and a toy model from end to end."""

import json
import runpy
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer, models

import pith
from development.environment import ROOT
from support import floats, parse, with_weights

SCRIPT = str(ROOT / "examples" / "transcribe.py")
FRONT_END = ROOT / "examples" / "models" / "log_mel.onnx"
EXAMPLE = runpy.run_path(SCRIPT)
RATE, WINDOW = 16_000, 480_000


def log_mel(sound):
    """Whisper's definition, with a dense bank of filters and in doubles."""
    padded = np.pad(np.pad(sound, (0, WINDOW - sound.size)), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    bank = [np.interp(np.arange(201) * 40, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners]
    level = np.log10(np.maximum(bank @ power.T, 1e-10))
    return (np.maximum(level, level.max() - 8) + 4) / 4


def tone(hertz, length, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(length) / rate)


def write_wav(path, channels, rate=RATE, width=2):
    with wave.open(path, "wb") as file:
        file.setparams((len(channels), width, rate, 0, "NONE", ""))
        file.writeframes((np.stack(channels, 1) * 32768).astype("<i2").tobytes())


@pytest.mark.parametrize("length", [0, 1, 20_001, WINDOW])
def test_the_front_end_is_whispers_even_with_narrow_weights(length):
    pith.convert(FRONT_END, "mel.pith", weights="int4")
    assert Path("mel.pith").stat().st_size < 50_000
    loud = np.float32(tone(440, length) + floats(length) / 200)
    (mel,) = pith.Session("mel.pith").run(None, {"samples": np.stack([loud, loud / 64])})
    np.testing.assert_allclose(mel, [log_mel(loud), log_mel(loud / 64)], atol=5e-4)


def test_the_front_end_refuses_more_than_30_seconds():
    pith.convert(FRONT_END, "mel.pith")
    with pytest.raises(pith.InvalidInputError, match="use 480000"):
        pith.Session("mel.pith").run(None, {"samples": np.zeros((1, WINDOW + 1), np.float32)})


def test_a_long_sound_is_cut_at_a_pause():
    sound = tone(440, 70 * RATE)
    sound[27 * RATE : 27 * RATE + RATE // 10] = 0
    parts = list(EXAMPLE["windows"](sound))
    assert parts[0].size == 27 * RATE + RATE // 20
    assert max(part.size for part in parts) <= WINDOW
    np.testing.assert_array_equal(np.concatenate(parts), sound)


@pytest.mark.parametrize("rate", [8_000, RATE, 44_100])
def test_a_file_becomes_one_channel_at_16_khz(rate):
    write_wav("a.wav", [tone(440, rate, rate), np.zeros(rate)], rate)
    sound = EXAMPLE["read_sound"]("a.wav")
    assert sound.dtype == np.float32
    np.testing.assert_allclose(sound, tone(440, RATE) / 2, atol=1e-4)


ENCODER = """
g (float[b, 80, 3000] input_features) => (float[b, 1, 1] last_hidden_state)
<int64[2] axes = {1, 2}> {
  last_hidden_state = ReduceMax(input_features, axes)
}"""
DECODER = """
g (int64[1, n] input_ids, float[1, 1, 1] encoder_hidden_states) => (float[1, n, 9] logits) {
  usual = Gather(following, input_ids)
  heard = Mul(encoder_hidden_states, loudness)
  logits = Add(usual, heard)
}"""
TOKENS = "<|startoftranscript|> <|en|> <|transcribe|> <|notimestamps|> end # loud quiet sound"


def transcribe(monkeypatch, *arguments):
    """The toy would rather say "#" or end at once, and else says "loud sound" or "quiet sound"."""
    following = np.zeros((9, 9), np.float32)
    following[3, 4:8], following[6:8, 8], following[8, 4] = [20, 30, 10, 10], 10, 10
    loudness = np.eye(9, dtype=np.float32)[6]
    pith.convert(parse(ENCODER), "e.pith", prepend=FRONT_END, wire={"mel": "input_features"})
    onnx.save(with_weights(DECODER, following=following, loudness=loudness), "d.onnx")
    pith.convert("d.onnx", "d.pith")
    vocabulary = {token: index for index, token in enumerate(TOKENS.split())}
    Tokenizer(models.WordLevel(vocabulary)).save("tokenizer.json")
    rules = {"suppress_tokens": [5], "begin_suppress_tokens": [4], "eos_token_id": 4}
    rules |= {"is_multilingual": True, "max_length": 20}
    Path("generation_config.json").write_text(json.dumps(rules))
    monkeypatch.setattr(sys, "argv", [SCRIPT, "e.pith", "d.pith", ".", *arguments])
    EXAMPLE["main"]()


def test_sounds_become_text_and_samples(monkeypatch, capsys):
    write_wav("loud.wav", [tone(440, RATE)])
    write_wav("long.wav", [np.concatenate([np.zeros(WINDOW), tone(440, RATE)])])
    transcribe(monkeypatch, "loud.wav", "long.wav", "--save-samples=samples")
    assert capsys.readouterr().out == "loud sound\nquiet sound loud sound\n"
    assert np.load("samples/encoder/0-0.npz")["samples"].shape == (1, RATE)
    assert np.load("samples/decoder/1-0.npz")["input_ids"].tolist() == [[0, 1, 2, 3, 7, 8]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bytes.wav"], "8 bits"),
        (["tokenizer.json"], "RIFF"),
        (["absent.wav"], "No such file"),
        (["bytes.wav", "--language=xx"], "no language 'xx'"),
    ],
)
def test_bad_input_is_explained(arguments, message, monkeypatch):
    write_wav("bytes.wav", [np.zeros(4)], width=1)
    with pytest.raises(SystemExit, match=message):
        transcribe(monkeypatch, *arguments)
