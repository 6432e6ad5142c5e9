"""Builds, tests and shows Pith, installing what that needs."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from development import environment, lint
from development.environment import ROOT


def run(*command: str | Path, folder: Path = ROOT) -> None:
    if status := subprocess.call(command, cwd=folder):
        sys.exit(status)


def build_preset(name: str, *targets: str) -> None:
    """Configures afresh if the folder was set up in another environment."""
    cache = ROOT / "build" / name.removeprefix("default") / "CMakeCache.txt"
    ninja = f"CMAKE_MAKE_PROGRAM:FILEPATH={environment.install()}"
    is_ours = cache.exists() and ninja in cache.read_text()
    run("cmake", "--preset", name, "--log-level=WARNING", *([] if is_ours else ["--fresh"]))
    chosen = ["--target", *targets] if targets else []
    run("cmake", "--build", "--preset", name, "-j", str(os.cpu_count()), *chosen)


def build(*targets: str) -> None:
    """Builds build/bin/pith and the tests, or only the given CMake targets."""
    build_preset("default", *targets)


def test() -> None:
    """Builds, lints and runs every test."""
    build()
    lint.check()
    run("ctest", "--preset", "default")
    run("python", "-m", "pytest", "--numprocesses=auto")


def module(summary: str, *words: str) -> Callable[..., None]:
    """Returns a command that hands its arguments to a Python module."""

    def command(*arguments: str) -> None:
        execute("python", "-m", *words, *arguments)

    command.__doc__ = summary
    return command


def sanitize() -> None:
    """Runs the unit tests, the fuzzers' findings and the readers' seeds under ASan and UBSan."""
    build_preset("sanitize")
    run("ctest", "--preset", "sanitize", "--parallel")
    run("python", "-m", "development.fuzz", "--replay", "onnx", "npy")


def fuzz(*arguments: str) -> None:
    """Runs fuzzers for 20 minutes each: any of onnx, pith, npy and ir."""
    build("pith")
    build_preset("fuzz")
    execute("python", "-m", "development.fuzz", *arguments)


def demo() -> None:
    """Converts and runs MiniLM, beside ONNX Runtime."""
    build("pith")
    run("python", "-m", "development.demo")


def differential(*arguments: str) -> None:
    """Compares optimized, unoptimized and ONNX Runtime on random graphs. Needs a build."""
    os.environ["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'tests'}"
    execute("python", "-m", "differential.differential", *arguments)


def package(*arguments: str) -> None:
    """Makes the wheel, the archive and the source drop."""
    build("pith", "pith_for_python")
    execute("python", "-m", "development.packages", *arguments)


def execute(*command: str) -> None:
    """Runs any command inside the environment."""
    os.execvp(command[0], command)


COMMANDS: dict[str, Callable[..., None]] = {
    "build": build,
    "test": test,
    "demo": demo,
    "check-models": module(
        "Holds a folder of models to their recorded outputs. Needs a build.",
        "development.check_models",
    ),
    "check-exports": module(
        "Exports tiny language models with today's exporters, and checks each. Needs a build.",
        "development.exports",
    ),
    "check-detectors": module(
        "Exports torchvision's detectors, and checks their .tflite files. Needs a build.",
        "development.detectors",
    ),
    "differential": differential,
    "zoo": module("Fetches and exports the benchmark's models.", "benchmark.zoo"),
    "benchmark": module(
        "Measures Pith beside other runtimes, or with --arm on emulated Arm. Needs a build.",
        "benchmark",
    ),
    "benchmark-steps": module(
        "Measures decoding with a KV cache, and a call from Python. Needs a build.",
        "benchmark.in_peers",
        "benchmark.steps",
    ),
    "benchmark-language": module(
        "Measures a language model beside llama.cpp, also on emulated Arm. Needs a build.",
        "benchmark.language",
    ),
    "benchmark-whisper": module(
        "Judges the transcripts of a small Whisper. Needs a build.", "benchmark.whisper"
    ),
    "benchmark-operators": module(
        "Times single operators beside ONNX Runtime. Needs a build.", "benchmark.operators"
    ),
    "conversion-speed": module(
        "Measures the time and memory of conversions. Needs a build.", "benchmark.conversion"
    ),
    "sanitize": sanitize,
    "fuzz": fuzz,
    "platform": module(
        "Tests the source drop on aarch64, arm32, libcxx, tsan, macos or windows.",
        "development.platforms",
    ),
    "package": package,
    "lint": lint.check,
    "format": lint.reformat,
    "exec": execute,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {name:20}{action.__doc__}" for name, action in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    command = parser.parse_args(sys.argv[1:2]).command
    environment.activate()
    COMMANDS[command](*sys.argv[2:])
