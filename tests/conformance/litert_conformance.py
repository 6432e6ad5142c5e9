"""Converts the cases that the onnx package ships to .tflite, and runs them in LiteRT.

Each runs with the default delegate and without. Prints a line for each case that neither passes nor
is refused, and a total.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from conformance import MODES, RANDOM, Case, all_cases
from development import driver, litert
from development.comparison import Mismatch, assert_close, tensor_pairs
from development.data_sets import Array


def numbered(texts: Array, labels: list[str]) -> Array:
    """Does what an app does with an input's labels."""
    return np.vectorize(lambda text: labels.index(text) if text in labels else -1)(texts)


def outcome(case: Case, mode: str = "plain") -> tuple[str, str]:
    """One of "pass", "refused" and "fail", with the reason."""
    original = case.model.read_bytes()
    for inputs, expected in case.data(onnx.ModelProto.FromString(original).graph):
        model = onnx.ModelProto.FromString(original)
        MODES[mode](model, inputs)
        with tempfile.TemporaryDirectory() as scratch:
            source, converted = Path(scratch, "model.onnx"), Path(scratch, "model.tflite")
            source.write_bytes(model.SerializeToString())
            try:
                ports = driver.convert(source, converted)["inputs"]
            except driver.PithError as error:
                return "refused" if error.status == driver.UNSUPPORTED else "fail", error.message
            for port in ports:
                if port.get("label_kind") == "strings":
                    inputs[port["name"]] = numbered(inputs[port["name"]], port["labels"])
            for delegate in (False, True):
                try:
                    [actual] = litert.run(converted, [inputs], delegate)
                    if case.name in RANDOM:
                        list(tensor_pairs(actual, expected))
                    else:
                        assert_close(actual, expected, case.rtol, case.atol)
                except (litert.LiteRtError, Mismatch) as error:
                    return "fail", f"{'with' if delegate else 'without'} the delegate: {error}"
    return "pass", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions, as node/conv or ^light")
    parser.add_argument("--mode", choices=MODES, default="plain")
    parser.add_argument("--refusals", action="store_true", help="print those too")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()

    cases = [case for case in all_cases() if re.search("|".join(options.patterns), case.name)]
    litert.install()
    counts: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(functools.partial(outcome, mode=options.mode), cases)
        for case, (kind, reason) in zip(cases, outcomes, strict=True):
            counts[kind] += 1
            if kind == "fail" or (kind == "refused" and options.refusals):
                print(f"{case.name} {kind}: {' '.join(reason.split())[:300]}", flush=True)
    print(
        f"{len(cases)} cases: {counts['pass']} pass, {counts['refused']} are refused,"
        f" {counts['fail']} fail"
    )
    sys.exit(counts["fail"] > 0)


if __name__ == "__main__":
    main()
