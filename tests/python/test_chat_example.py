"""examples/generate.py, on a tiny model whose words are digits."""

import json
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import pith
from development.environment import ROOT
from support import f32
from support.decoders import WORDS, decoder, logits_after, tokens


@pytest.fixture
def example() -> dict[str, Any]:
    return runpy.run_path(str(ROOT / "examples" / "generate.py"))


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "drawn"),
    [(0, 0, 1, {2}), (1, 0, 1, {0, 1, 2, 3}), (1, 3, 1, {0, 2, 3}), (1, 0, 0.6, {0, 2})],
)
def test_sampling(
    example: dict[str, Any], temperature: float, top_k: int, top_p: float, drawn: set[int]
) -> None:
    sampler = example["Sampler"](temperature, top_k, top_p, np.random.default_rng(0))
    assert {sampler.choose(np.log(f32([3, 1, 4, 2]))) for _ in range(200)} == drawn


def chat_with(example: dict[str, Any], model: onnx.ModelProto, end: object = "never") -> Any:
    tokenizer = Tokenizer(models.WordLevel({str(word): word for word in range(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    template = "{% for message in messages %}0 {{ message.content }} {% endfor %}1"
    config = {"chat_template": template, "eos_token": end}
    Path("tokenizer_config.json").write_text(json.dumps(config))
    pith.convert(model, "m.pith", state="auto", tokens_only=True, last_position=True)
    return example["Chat"](Path("m.pith"), Path(), example["Sampler"](0, 0, 1, None), 3)


def test_a_later_turn_sees_the_whole_chat(example: dict[str, Any]) -> None:
    chat = chat_with(example, decoder())
    first = "".join(chat.reply("4 5"))
    second = "".join(chat.reply("6")).split()
    seen = [int(word) for word in f"0 4 5 0 {first} 0 6 1".split()]
    for _ in range(3):
        seen.append(int(logits_after(decoder(), np.array([seen]))[0, -1].argmax()))
    assert second == [str(word) for word in seen[-3:]]


def test_a_cut_beyond_the_window_starts_over(example: dict[str, Any]) -> None:
    model, ids = decoder(sight="window"), tokens(60)
    chat = chat_with(example, model)
    chat.score(ids[0].tolist())
    expected = logits_after(model, ids[:, :9])[0, -1]
    np.testing.assert_allclose(chat.score(ids[0, :9].tolist()), expected, atol=2e-4)


def test_any_of_the_exports_end_tokens_ends_a_turn(example: dict[str, Any]) -> None:
    first = next(chat_with(example, decoder()).reply("4 5"))
    assert not list(chat_with(example, decoder(), {"content": first}).reply("4 5"))
    Path("generation_config.json").write_text(json.dumps({"eos_token_id": [WORDS, int(first)]}))
    assert not list(chat_with(example, decoder()).reply("4 5"))
