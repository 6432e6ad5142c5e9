"""Times single steps from Python: decoding beside ONNX Runtime, and what a call itself costs.

It runs in the peers' environment, on one thread, with this checkout's package and build.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

import pith
from benchmark.worker import read_tensors, times_ms
from development import driver
from development.reference import Reference

ROUNDS = 5


def decoding(model: Path, file: Path, length: int, *flags: str) -> str:
    """Times one more token after `length` of them, with the KV cache as state."""
    driver.convert(model / "model.onnx", file, "--state=auto", *flags)
    session, reference = pith.Session(file), Reference(model / "model.onnx", optimized=True)
    tokens = np.random.default_rng(0).integers(0, 10_000, (1, length + 1))
    positions = np.arange(length + 1)[None]

    def feed(first: int, end: int) -> dict[str, np.typing.NDArray[np.int64]]:
        ids = {"input_ids": tokens[:, first:end], "position_ids": positions[:, first:end]}
        return ids | {"attention_mask": np.ones((1, end), np.int64)}

    inputs = [port.name for port in session.get_inputs() if port.is_state]
    outputs = [port.name for port in session.get_outputs() if port.is_state]
    cache = dict(zip(inputs, session.run(outputs, feed(0, length)), strict=True))
    step = feed(length, length + 1)

    def ours() -> object:
        session.truncate_state(length)
        return session.run(None, step)

    rounds = [
        (median(times_ms(ours, 15)), median(times_ms(lambda: reference.run(step | cache), 15)))
        for _ in range(ROUNDS)
    ]
    mine, theirs = map(min, zip(*rounds, strict=True))
    weights = " ".join(flags) or "as they are"
    return f"| {weights} | {length:,} | {mine:.1f} | {theirs:.1f} | {theirs / mine:.2f}× |"


def call_cost(model: Path, file: Path) -> str:
    driver.convert(model / "model.onnx", file)
    data_set = model / "test_data_set_0"
    session, feed = pith.Session(file), read_tensors(data_set, "input")
    native, python = [], []
    for _ in range(ROUNDS):
        native.append(driver.report("bench", file, "--inputs", data_set, "--seconds=0.3")["run_ms"])
        python.append(median(times_ms(lambda: session.run(None, feed), 5000)))
    in_c, in_python = min(native) * 1e3, min(python) * 1e3
    return f"A run of `{model.name}` takes {in_c:.0f} µs in C, and {in_python:.0f} µs in Python."


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev benchmark-steps", description=__doc__)
    parser.add_argument("zoo", type=Path, help="has smollm2 and silero-v6, as for the benchmark")
    zoo = parser.parse_args().zoo
    with tempfile.TemporaryDirectory() as scratch:
        print("| Pith's weights | Tokens before | Pith, ms | ONNX Runtime, ms | Lead |")
        print("|---|--:|--:|--:|--:|")
        for length, *flags in (1000,), (16,), (16, "--weights=int8"), (16, "--weights=int4"):
            print(decoding(zoo / "smollm2", Path(scratch, "a.pith"), length, *flags), flush=True)
        print(f"\n{call_cost(zoo / 'silero-v6', Path(scratch, 'b.pith'))}")


if __name__ == "__main__":
    main()
