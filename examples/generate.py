"""Continues a text, token by token: generate.py smollm2.pith tokenizer.json "Once upon a time"

README.md says how to convert the model. The session carries its cache, and the file ends with the
choice of the likeliest token, so a step passes only a few integers.
"""

import sys

import numpy as np
from tokenizers import Tokenizer

import pith

MOST_TOKENS = 40


def main(model: str, vocabulary: str, prompt: str) -> None:
    session = pith.Session(model)
    tokenizer = Tokenizer.from_file(vocabulary)
    tokens = tokenizer.encode(prompt).ids
    for _ in range(MOST_TOKENS):
        seen = session.state_length
        feed = {
            "input_ids": np.array([tokens[seen:]]),
            "position_ids": np.arange(seen, len(tokens))[None],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
        }
        (token,) = session.run(["token"], feed)
        tokens.append(token.item())
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
