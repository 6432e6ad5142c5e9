"""Pith and llama.cpp behind one interface. This runs under qemu too, and needs only NumPy."""

import ctypes
from typing import Protocol

import numpy as np
import numpy.typing as npt

from benchmark import import_pith

Tokens = npt.NDArray[np.int64]
Logits = npt.NDArray[np.float32]


class Decoder(Protocol):
    """A session on one thread, which carries its KV cache."""

    def feed(self, tokens: Tokens) -> Logits:
        """Takes further tokens, and returns the logits of the last."""

    def reset(self) -> None: ...


class Pith:
    def __init__(self, library: str, model: str) -> None:
        self.session = import_pith(library).Session(model)
        self.names = [port.name for port in self.session.get_inputs() if not port.is_state]

    def feed(self, tokens: Tokens) -> Logits:
        positions = np.arange(self.session.state_length + tokens.size)[None]
        known = {
            "input_ids": tokens[None],
            "position_ids": positions[:, -tokens.size :],
            "attention_mask": np.ones_like(positions),
        }
        (logits,) = self.session.run(["logits"], {n: known[n] for n in self.names if n in known})
        return np.array(logits.reshape(-1, logits.shape[-1])[-1])

    def reset(self) -> None:
        self.session.reset_state()


class LlamaCpp:
    def __init__(self, library: str, model: str, length: int, flash_attention: bool) -> None:
        self.calls = ctypes.CDLL(library)
        self.calls.load.restype = ctypes.c_void_p
        self.calls.feed.restype = ctypes.POINTER(ctypes.c_float)
        self.context = ctypes.c_void_p(self.calls.load(model.encode(), length, flash_attention))
        if not self.context:
            raise RuntimeError(f"llama.cpp cannot load {model}")

    def feed(self, tokens: Tokens) -> Logits:
        logits = self.calls.feed(self.context, tokens.astype(np.int32).tobytes(), tokens.size)
        if not logits:
            raise RuntimeError(f"llama.cpp cannot take {tokens.size} more tokens")
        return np.ctypeslib.as_array(logits, [self.calls.vocabulary_size(self.context)]).copy()

    def reset(self) -> None:
        self.calls.reset(self.context)
