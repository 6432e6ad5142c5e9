"""Converts a real sentence model, and shows its answer beside ONNX Runtime's."""

import shlex
import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from development import driver
from development.commands import run
from development.comparison import relative_error
from development.data_sets import Array
from development.downloads import MINILM, from_hub
from development.reference import Reference

FOLDER = Path("build", "demo")
QUESTION = "How do I make my phone's battery last longer?"
CANDIDATES = [
    "Dim the screen and close background apps to save power.",
    "The new handset comes in three colours.",
    "Knead the dough until it is smooth, then let it rise.",
]


def tokenize(sentences: list[str]) -> dict[str, Array]:
    tokenizer = Tokenizer.from_file(str(from_hub(MINILM, "tokenizer.json")))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
    }


def similarities(states: Array, mask: Array) -> list[float]:
    """Returns the cosine between the first sentence's mean over its tokens and each other's."""
    vectors = (states * mask[..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return [float(vector @ vectors[0]) for vector in vectors[1:]]


def show_and_call(*arguments: str | Path) -> None:
    print(f"\n$ pith {shlex.join(map(str, arguments))}", flush=True)
    run(driver.PITH, *arguments, folder=Path.cwd())


def main() -> None:
    source = from_hub(MINILM, "onnx/model.onnx")
    converted, inputs_file = FOLDER / "minilm.pith", FOLDER / "inputs.npz"
    inputs = tokenize([QUESTION, *CANDIDATES])
    FOLDER.mkdir(parents=True, exist_ok=True)
    np.savez(inputs_file, allow_pickle=False, **inputs)

    show_and_call("convert", source, "-o", converted)
    show_and_call("run", converted, "--inputs", inputs_file, "-o", FOLDER)

    expected = Reference(source).run(inputs)
    [(name, theirs)] = expected.items()
    ours = np.load(FOLDER / f"{name}.npy")
    columns = [similarities(np.asarray(each), inputs["attention_mask"]) for each in (ours, theirs)]
    print(f'\nSimilarity to "{QUESTION}"\n{"Pith":>9}{"ONNX Runtime":>14}')
    for sentence, our, their in zip(CANDIDATES, *columns, strict=True):
        print(f"{our:9.4f}{their:14.4f}   {sentence}")

    error = relative_error({name: ours}, expected)
    print(f"\nThe outputs differ by at most {error:.1e} of their largest magnitude.")
    if error > 1e-3:
        sys.exit("That is more than rounding explains.")


if __name__ == "__main__":
    main()
