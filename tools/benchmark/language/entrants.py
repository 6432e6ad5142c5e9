"""The files that take part, and the text that they read."""

import pickle
import shlex
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from benchmark.arm.entrants import centred_cosine
from benchmark.arm.tables import LEAST_COSINE
from benchmark.entrants import Failure
from benchmark.language import llama_cpp, worker
from benchmark.language.decoders import Tokens
from benchmark.small_weights import tokenizer
from development import driver
from development.reference import Reference

FLASH = "+flash"
PEERS = [f"{name}{attention}" for name in llama_cpp.FILE_TYPES for attention in ("", FLASH)]


@dataclass(frozen=True)
class Entrant:
    name: str
    file: Path

    @property
    def is_peer(self) -> bool:
        return self.name in PEERS

    @property
    def label(self) -> str:
        return f"llama.cpp {self.name}" if self.is_peer else f"`{self.name}`"

    def command(self, task: str, library: Path) -> list[str | Path]:
        """Returns the worker's module with its arguments."""
        return [worker.__name__, task, library, self.file, "flash" * self.name.endswith(FLASH)]


def enter(name: str, source: Path, converted: Path) -> Entrant:
    """The name is a peer's, the path of a .pith file, or "pith" with flags for converting."""
    if name in PEERS:
        return Entrant(name, llama_cpp.model_file(name.removesuffix(FLASH)))
    if name.endswith(".pith"):
        return Entrant(name, Path(name).resolve())
    driver.convert(source, converted, "--state=auto", *shlex.split(name)[1:])
    return Entrant(name, converted)


def text(length: int) -> Tokens:
    """Returns the first tokens of the data model in Python's manual."""
    words = " ".join((topics["objects"] + topics["types"]).split())
    return np.resize(tokenizer(llama_cpp.REPOSITORY).encode(words).ids, length)


class Question:
    """A prompt and the steps after it, in the folder where workers look for them."""

    def __init__(self, source: Path, folder: Path, length: int, steps: int = 0) -> None:
        prompt, rest = np.split(text(length + steps), [length])
        self.folder = folder
        folder.mkdir()
        (folder / worker.QUESTION).write_bytes(pickle.dumps((prompt, rest)))
        session = Reference(source).session
        feed = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            for port in session.get_inputs()
            if port.name.startswith("past")
        }
        feed |= {
            "input_ids": prompt[None],
            "position_ids": np.arange(length)[None],
            "attention_mask": np.ones((1, length), np.int64),
        }
        self.expected = session.run(["logits"], feed)[0][0, -1].copy()

    def answer(self, entrant: Entrant) -> dict[str, float]:
        """Returns the last worker's figures, if its logits are near the float model's."""
        logits, figures = pickle.loads((self.folder / worker.ANSWER).read_bytes())
        if (cosine := centred_cosine(logits, self.expected)) < LEAST_COSINE:
            raise Failure(f"The logits of {entrant.label} have a cosine of only {cosine:.2f}.")
        return {"cosine": cosine, **figures}
