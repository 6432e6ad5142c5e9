"""Runs the fuzzers of tests/fuzz, each from a corpus that it keeps in build/fuzz."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from development import driver
from development.environment import ROOT

WORK = ROOT / "build" / "fuzz"
LARGEST_SEED = 8192
CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def with_constant_operands(model: onnx.ModelProto, data_set: Path) -> onnx.ModelProto:
    """All inputs but the first take their recorded values, as exporters would have them."""
    graph = model.graph
    for index in reversed(range(1, len(graph.input))):
        path = data_set / f"input_{index}.pb"
        if path.exists() and graph.input[index].type.HasField("tensor_type"):
            graph.initializer.append(onnx.load_tensor(path))
            graph.initializer[-1].name = graph.input.pop(index).name
    return model


def onnx_seeds() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/fixtures/*/*.onnxtxt")):
        yield onnx.parser.parse_model(path.read_text()).SerializeToString()
    for path in sorted(CASES.glob("*/model.onnx")):
        if "expanded" not in path.parent.name:
            yield path.read_bytes()
            model = with_constant_operands(onnx.load(path), path.parent / "test_data_set_0")
            yield model.SerializeToString()


def pith_seeds() -> Iterator[bytes]:
    source, output = WORK / "seed.onnx", WORK / "seed.pith"
    for seed in dict.fromkeys(onnx_seeds()):
        source.write_bytes(seed)
        if driver.call("convert", source, "-o", output).returncode == 0:
            yield output.read_bytes()


def ir_seeds() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/optimizer/rules/*/*.pir")):
        yield path.read_bytes().partition(b"\n--- ")[0]


def npy_seeds() -> Iterator[bytes]:
    for code, shape, order in itertools.product(["?", ">i2", "<f4"], [(), (0, 2), (2, 3, 2)], "CF"):
        array = np.ones(shape, code, "C" if order == "C" else "F")
        streams = [BytesIO() for _ in range(4)]
        np.lib.format.write_array(streams[0], array, (1, 0))
        np.lib.format.write_array(streams[1], array, (3, 0))
        np.savez(streams[2], x=array)
        np.savez_compressed(streams[3], x=array, y=array)
        yield from (stream.getvalue() for stream in streams)
    for path in sorted(CASES.glob("*/test_data_set_0/input_0.pb")):
        port = onnx.load(path.parents[1] / "model.onnx").graph.input[0]
        if port.type.HasField("tensor_type"):
            array = onnx.numpy_helper.to_array(onnx.load_tensor(path))
            np.savez(stream := BytesIO(), x=array.astype(str) if array.dtype == object else array)
            yield stream.getvalue()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "onnx": onnx_seeds,
    "pith": pith_seeds,
    "npy": npy_seeds,
    "ir": ir_seeds,
}


def corpus_of(target: str) -> Path:
    corpus = WORK / target / "corpus"
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for index, seed in enumerate(dict.fromkeys(SEEDS[target]())):
            if len(seed) <= LARGEST_SEED:
                (corpus / f"seed-{index}").write_bytes(seed)
    return corpus


def fuzz(target: str, minutes: float) -> list[Path]:
    """Goes on after a finding. Returns all that are in the target's folder."""
    corpus = corpus_of(target)
    findings = WORK / target / "findings"
    findings.mkdir(exist_ok=True)
    flags = {
        "max_total_time": round(minutes * 60),
        "max_len": LARGEST_SEED,
        "timeout": 60,
        "rss_limit_mb": 1024,
        "fork": 1,
        "keep_seed": 1,
        "ignore_crashes": 1,
        "artifact_prefix": f"{findings}/",
    }
    # It would name each function that it reaches, at great cost. A finding is named when replayed.
    os.environ["ASAN_OPTIONS"] += ":symbolize=0"
    program = WORK / "bin" / f"fuzz_{target}"
    words = [f"-{flag}={value}" for flag, value in flags.items()]
    status = subprocess.call([program, *words, corpus])
    found = sorted(path for path in findings.iterdir() if not path.name.startswith("slow-unit"))
    if status != 0 and not found:
        sys.exit(f"{program} failed.")
    return found


def replay(target: str) -> None:
    """Gives each seed once to the `sanitize` preset's build, and exits if it finds a fault."""
    with tempfile.TemporaryDirectory() as folder:
        for index, seed in enumerate(dict.fromkeys(SEEDS[target]())):
            Path(folder, f"seed-{index}").write_bytes(seed)
        program = ROOT / "build" / "sanitize" / "bin" / f"fuzz_{target}"
        keep = f"-artifact_prefix={program}-"
        command = [str(program), "-timeout=300", "-rss_limit_mb=4096", keep, *os.listdir(folder)]
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
    if result.returncode != 0:
        sys.exit(result.stderr[-6000:])
    print(f"{result.stderr.count('Executed ')} {target} files are read without a fault.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="+", choices=SEEDS)
    parser.add_argument("--minutes", type=float, default=20, help="for each target")
    parser.add_argument("--replay", action="store_true", help=replay.__doc__)
    options = parser.parse_args()
    if options.replay:
        for target in options.targets:
            replay(target)
        return
    findings = [path for target in options.targets for path in fuzz(target, options.minutes)]
    sys.exit("\n".join(["Found:", *map(str, findings)]) if findings else 0)


if __name__ == "__main__":
    main()
