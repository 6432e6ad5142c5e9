"""Chats with a language model: generate.py smollm2.pith smollm2 "What is the capital of France?"

README.md says how to convert the model. The file keeps the KV cache and makes its own mask and
positions, so a step passes only new tokens. The tokenizer, the chat template and the sampling are
the app's.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import pith


@dataclass
class Sampler:
    temperature: float
    top_k: int
    top_p: float
    random: np.random.Generator

    def choose(self, logits: NDArray[np.float32]) -> int:
        """Draws from the `top_k` likeliest tokens, and of those the first that make up `top_p`."""
        if self.temperature == 0:
            return int(logits.argmax())
        count = min(self.top_k or len(logits), len(logits))
        tokens = np.argpartition(-logits, count - 1)[:count]
        tokens = tokens[np.argsort(-logits[tokens])]
        weights = np.exp((logits[tokens] - logits[tokens[0]]) / self.temperature, dtype=np.float64)
        weights = weights[: np.searchsorted(weights.cumsum(), self.top_p * weights.sum()) + 1]
        return int(tokens[self.random.choice(len(weights), p=weights / weights.sum())])


def token_text(entry: str | dict[str, str] | None) -> str:
    return entry["content"] if isinstance(entry, dict) else entry or ""


def further_ends(folder: Path) -> Iterator[int]:
    """Gemma and Phi end a turn with another token than the one that ends a text."""
    for name in "generation_config.json", "genai_config.json":
        if (folder / name).exists():
            config = json.loads((folder / name).read_text())
            yield from np.ravel(config.get("model", config).get("eos_token_id", [])).tolist()


class Chat:
    def __init__(self, model: Path, folder: Path, sampler: Sampler, most_tokens: int) -> None:
        """`folder` has the tokenizer's files, as the exporter wrote them."""
        self.session = pith.Session(model)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.sampler, self.most_tokens = sampler, most_tokens

        config = json.loads((folder / "tokenizer_config.json").read_text())
        special = {name: token_text(config.get(name)) for name in ("bos_token", "eos_token")}
        source = config.get("chat_template") or (folder / "chat_template.jinja").read_text()
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = jinja.from_string(source, special)
        self.ends = {self.tokenizer.token_to_id(special["eos_token"]), *further_ends(folder)}

        self.messages: list[dict[str, str]] = []
        self.cached: list[int] = []

    def score(self, tokens: list[int]) -> NDArray[np.float32]:
        """Returns the next token's logits, and runs only the tokens that the cache lacks."""
        # A reply may be cut into other tokens when it comes back as part of the prompt.
        shared = 0
        while shared < min(len(self.cached), len(tokens) - 1):
            if self.cached[shared] != tokens[shared]:
                break
            shared += 1
        try:
            self.session.truncate_state(shared)
        except pith.InvalidInputError:
            # A sliding window goes back only a little, and a convolution's context not at all.
            self.session.reset_state()
            shared = 0
        del self.cached[shared:]
        (logits,) = self.session.run(["logits"], {"input_ids": np.array([tokens[shared:]])})
        self.cached += tokens[shared:]
        return np.asarray(logits[0, -1])

    def reply(self, message: str) -> Iterator[str]:
        """Yields the text as it comes, until the model ends its turn or has used `most_tokens`."""
        self.messages.append({"role": "user", "content": message})
        prompt = self.template.render(messages=self.messages, add_generation_prompt=True)
        tokens = self.tokenizer.encode(prompt, add_special_tokens=False).ids
        answer = {"role": "assistant", "content": ""}
        self.messages.append(answer)
        # A character may take several tokens.
        stream = DecodeStream(skip_special_tokens=True)
        for _ in range(self.most_tokens):
            token = self.sampler.choose(self.score(tokens))
            if token in self.ends:
                return
            tokens.append(token)
            text = stream.step(self.tokenizer, token) or ""
            answer["content"] += text
            yield text


def main() -> None:
    parser = argparse.ArgumentParser(description="Chats with a language model.")
    parser.add_argument("model", type=Path, help="the .pith file")
    parser.add_argument("folder", type=Path, help="where tokenizer.json and its config are")
    parser.add_argument("messages", nargs="*", help="one for each turn; else lines are read")
    parser.add_argument("--temperature", type=float, default=0.7, help="0 takes the likeliest")
    parser.add_argument("--top-k", type=int, default=40, help="0 keeps all tokens")
    parser.add_argument("--top-p", type=float, default=0.9)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--most-tokens", type=int, default=200, help="of each reply")
    given = parser.parse_intermixed_args()
    if given.temperature < 0 or given.top_k < 0 or not 0 < given.top_p <= 1:
        parser.error("--temperature and --top-k go from 0, and --top-p from above 0 to 1")

    random = np.random.default_rng(given.seed)
    sampler = Sampler(given.temperature, given.top_k, given.top_p, random)
    chat = Chat(given.model, given.folder, sampler, given.most_tokens)
    for message in given.messages or map(str.strip, sys.stdin):
        for text in chat.reply(message):
            print(text, end="", flush=True)
        print("\n")


if __name__ == "__main__":
    main()
