"""Holds the instructions of small models' steady runs on a Cortex-A76 to budgets."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from benchmark.arm import emulator
from benchmark.arm.scores import CALIBRATION, MODEL
from benchmark.arm.small_models import convolutional, transformer
from development import driver

# A model, the flags that convert it, and the most instructions that a run of it may take.
BUDGETS: list[tuple[Callable[[], onnx.ModelProto], str, int]] = [
    (convolutional, "", 6_880_000),
    (convolutional, "--activations f16", 3_660_000),
    (convolutional, CALIBRATION, 4_380_000),
    (transformer, "", 3_560_000),
    (transformer, "--activations f16", 2_110_000),
    (transformer, CALIBRATION, 2_180_000),
]


def count_instructions(model: onnx.ModelProto, flags: str, program: Path, root: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        source, converted = Path(scratch, "model.onnx"), Path(scratch, "model.pith")
        onnx.save(model, source)
        (port,) = model.graph.input
        shape = [axis.dim_value for axis in port.type.tensor_type.shape.dim]
        sample = Path(scratch, "sample.npy")
        np.save(sample, np.random.default_rng(0).standard_normal(shape, np.float32))
        words = [str(sample) if word == MODEL else word for word in flags.split()]
        driver.convert(source, converted, *words)
        return emulator.trace([program, converted], root=root, cpu="cortex-a76").instructions


def check(program: Path, root: Path) -> None:
    """`program` is tests/platforms/steady_run.c, and finds its system's libraries under `root`."""
    excesses = []
    for make, flags, most in BUDGETS:
        count = count_instructions(make(), flags, program, root)
        name = f"{make.__name__} {flags}".strip()
        print(line := f"{name}: {count:,} instructions, of at most {most:,}")
        if count > most:
            excesses.append(line)
    if excesses:
        sys.exit("\n".join(["The runtime is over its budget of instructions.", *excesses]))
