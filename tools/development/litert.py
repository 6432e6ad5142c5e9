"""The LiteRT interpreter, as the judge of .tflite files. It is installed on first use."""

from __future__ import annotations

import functools
import importlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from development.data_sets import Value, Values
from development.environment import install_wheels

PACKAGES = ["ai-edge-litert==2.4.1", "backports.strenum==1.2.8", "flatbuffers==26.12.11"]
# Only so that an endless loop ends as a failure.
PATIENCE_SECONDS = 300


class LiteRtError(Exception):
    """The file does not load, or a run fails or aborts."""


@functools.cache
def install() -> Path:
    """Returns a folder for Python's path, after filling it if it is not there yet."""
    folder = install_wheels(Path(sys.executable), PACKAGES)
    sys.path.append(str(folder))
    return folder


def module(name: str) -> ModuleType:
    install()
    return importlib.import_module(f"ai_edge_litert.{name}")


def run_here(model: Path, feeds: Sequence[Mapping[str, Value]], delegate: bool) -> list[Values]:
    litert = module("interpreter")
    resolvers = litert.OpResolverType
    interpreter = litert.Interpreter(
        str(model),
        num_threads=1,
        experimental_op_resolver_type=(
            resolvers.AUTO if delegate else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        ),
    )

    def read(port: Mapping[str, Any]) -> Value:
        # The Python interface refuses to fetch a tensor that has no elements.
        if 0 in port["shape"]:
            return np.zeros(port["shape"], port["dtype"])
        return np.asarray(interpreter.get_tensor(port["index"]))

    inputs = {port["name"]: port["index"] for port in interpreter.get_input_details()}
    results = []
    for feed in feeds:
        arrays = {index: np.asarray(feed[name]) for name, index in inputs.items()}
        for index, array in arrays.items():
            interpreter.resize_tensor_input(index, array.shape, strict=True)
        interpreter.allocate_tensors()
        for index, array in arrays.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        results.append({port["name"]: read(port) for port in interpreter.get_output_details()})
    return results


def run(model: Path, feeds: Sequence[Mapping[str, Value]], delegate: bool = True) -> list[Values]:
    """Gives each feed in turn to one interpreter. That is in a child, since kernels can abort."""

    def child(answer: Connection, log: int) -> None:
        os.dup2(log, 2)
        try:
            answer.send(run_here(model, feeds, delegate))
        except (RuntimeError, ValueError) as error:
            answer.send(str(error))

    module("interpreter")
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as log, receiver:
        process = context.Process(target=child, args=(sender, log.fileno()))
        process.start()
        sender.close()
        try:
            results = receiver.recv() if receiver.poll(PATIENCE_SECONDS) else "it does not end"
        except EOFError:
            log.seek(0)
            results = f"the interpreter aborts: {log.read()[-300:]}"
        process.kill()
        process.join()
    if isinstance(results, str):
        raise LiteRtError(results)
    return list(results)
