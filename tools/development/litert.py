"""The LiteRT interpreter, as the judge of .tflite files. It is installed on first use."""

import functools
import importlib
import multiprocessing
import os
import runpy
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from development.data_sets import Value, Values
from development.environment import ROOT, install_wheels

PACKAGES = ["ai-edge-litert==2.4.1", "backports.strenum==1.2.8", "flatbuffers==26.12.11"]
# This only makes an endless loop end as a failure.
TIMEOUT_SECONDS = 300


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


@functools.cache
def runner_class() -> Any:
    """Returns the `Runner` of the script that `pith verify` carries."""
    install()
    return runpy.run_path(str(ROOT / "converter" / "litert" / "interpreter.py"))["Runner"]


def run_here(model: Path, feeds: Sequence[Mapping[str, Value]], delegate: bool) -> list[Values]:
    runner = runner_class()(model, delegate)
    names = [port["name"] for port in runner.inputs]
    return [dict(runner.run([np.asarray(feed[name]) for name in names])) for feed in feeds]


def run(model: Path, feeds: Sequence[Mapping[str, Value]], delegate: bool = True) -> list[Values]:
    """Gives each feed in turn to one interpreter. That is in a child, since kernels can abort."""

    def child(answer: Connection, log: int) -> None:
        os.dup2(log, 2)
        try:
            answer.send(run_here(model, feeds, delegate))
        except (RuntimeError, ValueError) as error:
            answer.send(str(error))

    runner_class()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as log, receiver:
        process = context.Process(target=child, args=(sender, log.fileno()))
        process.start()
        sender.close()
        try:
            results = receiver.recv() if receiver.poll(TIMEOUT_SECONDS) else "it does not end"
        except EOFError:
            log.seek(0)
            results = f"the interpreter aborts: {log.read()[-300:]}"
        process.kill()
        process.join()
    if isinstance(results, str):
        raise LiteRtError(results)
    return list(results)


def left_by_xnnpack(path: Path) -> Counter[str]:
    """Counts the operators that lie within none of the real delegate's partitions."""
    interpreter = module("interpreter").Interpreter(str(path))
    interpreter.allocate_tensors()
    nodes = interpreter._get_ops_details()
    partitions = [node for node in nodes if node["op_name"] == "DELEGATE"]
    own = nodes[: len(nodes) - len(partitions)]
    producers = {tensor: node for node in own for tensor in node["outputs"]}
    taken = set()
    for partition in partitions:
        pending = list(partition["outputs"])
        while pending:
            node = producers.get(tensor := pending.pop())
            if node and tensor not in partition["inputs"] and node["index"] not in taken:
                taken.add(node["index"])
                pending.extend(node["inputs"])
    return Counter(node["op_name"] for node in own if node["index"] not in taken)


def xnnpack_partitions(path: Path) -> int:
    """Counts the real delegate's partitions of the main subgraph."""
    interpreter = module("interpreter").Interpreter(str(path))
    interpreter.allocate_tensors()
    return sum(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())
