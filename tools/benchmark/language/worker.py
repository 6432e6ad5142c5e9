"""One measurement of one entrant, in a process of its own, natively or under qemu.

usage: python -m benchmark.language.worker (time | hold | count) LIBRARY MODEL [flash]
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmark import resident_mib
from benchmark.language.decoders import Decoder, LlamaCpp, Logits, Pith, Tokens

# The prompt and the tokens after it, and the prompt's last logits with the figures.
QUESTION, ANSWER = "question.pickle", "answer.pickle"
WARMING_TOKENS = 2

Answer = tuple[Logits, dict[str, float]]


def warmed(decoder: Decoder, prompt: Tokens) -> Decoder:
    """The weights are then in memory, but nothing is yet planned for the prompt's length."""
    decoder.feed(prompt[:WARMING_TOKENS])
    decoder.reset()
    return decoder


def time_all(load: Callable[[], Decoder], prompt: Tokens, rest: Tokens) -> Answer:
    def timed(tokens: Tokens) -> tuple[Logits, float]:
        start = time.process_time()
        return decoder.feed(tokens), time.process_time() - start

    decoder = warmed(load(), prompt)
    logits, seconds = timed(prompt)
    step = median(timed(token)[1] for token in rest[:, None])
    return logits, {"prompt_s": seconds, "step_ms": step * 1e3}


def hold(load: Callable[[], Decoder], prompt: Tokens, rest: Tokens) -> Answer:
    before = resident_mib("Anon")
    decoder = load()
    logits = decoder.feed(prompt)
    for token in rest[:, None]:
        decoder.feed(token)
    return logits, {"private_mb": (resident_mib("Anon") - before) * 2**20 / 1e6}


def count(load: Callable[[], Decoder], prompt: Tokens, rest: Tokens) -> Answer:
    decoder = warmed(load(), prompt)
    os.getppid()
    logits = decoder.feed(prompt)
    os.getppid()
    return logits, {}


def main(task: str, library: str, model: str, attention: str = "") -> None:
    prompt, rest = pickle.loads(Path(QUESTION).read_bytes())

    def load() -> Decoder:
        if model.endswith(".gguf"):
            return LlamaCpp(library, model, prompt.size + rest.size, attention == "flash")
        return Pith(library, model)

    answer = {"time": time_all, "hold": hold, "count": count}[task](load, prompt, rest)
    Path(ANSWER).write_bytes(pickle.dumps(answer))
    os._exit(0)  # Shutting down is slow under qemu.


if __name__ == "__main__":
    main(*sys.argv[1:])
