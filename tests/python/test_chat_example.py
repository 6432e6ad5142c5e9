"""examples/generate.py, on a tiny model whose words are digits."""

import json
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import pith
from development.environment import ROOT
from support import f32
from support.decoders import WORDS, decoder, logits_after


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


def test_a_later_turn_sees_the_whole_chat(example: dict[str, Any]) -> None:
    tokenizer = Tokenizer(models.WordLevel({str(word): word for word in range(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    template = "{% for message in messages %}0 {{ message.content }} {% endfor %}1"
    config = {"chat_template": template, "eos_token": "never"}
    Path("tokenizer_config.json").write_text(json.dumps(config))
    pith.convert(decoder(), "m.pith", state="auto", tokens_only=True, last_position=True)

    chat = example["Chat"](Path("m.pith"), Path(), example["Sampler"](0, 0, 1, None), 3)
    first = "".join(chat.reply("4 5"))
    second = "".join(chat.reply("6")).split()
    seen = [int(word) for word in f"0 4 5 0 {first} 0 6 1".split()]
    for _ in range(3):
        seen.append(int(logits_after(decoder(), np.array([seen]))[0, -1].argmax()))
    assert second == [str(word) for word in seen[-3:]]
