"""The command's work as functions, which return its JSON reports.

Keyword arguments are its flags, with underscores for dashes: `weights="int8"`,
`freeze_defaults=True`, `dim={"batch": 1}`, `shape={"x": [1, 3]}`. A list repeats a flag, and None
leaves it out. `--from` is `from_`.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from pith import _errors, _native, _samples

Path = str | os.PathLike[str]
Report = dict[str, Any]


class ModelProto(Protocol):
    """An `onnx.ModelProto`, without importing `onnx`."""

    def SerializeToString(self) -> bytes: ...


_ERRORS = {
    1: _errors.CheckFailedError,
    2: _errors.UsageError,
    3: _errors.InvalidInputError,
    4: _errors.UnsupportedError,
}
_WARNING = "pith: warning: "
_PROGRESS = re.compile(r"pith: \d+ s: ")


def _text(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, range):
        return f"{value.start}..{value.stop - 1}"
    if isinstance(value, (list, tuple)):
        return ",".join(map(_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _words(flags: Mapping[str, object]) -> Iterator[str]:
    for keyword, value in flags.items():
        values: Iterable[object] = [] if value is None else [value]
        if isinstance(value, Mapping):
            values = [f"{name}={_text(each)}" for name, each in value.items()]
        elif isinstance(value, (list, tuple)):
            values = value
        flag = keyword.rstrip("_").replace("_", "-")
        yield from (f"--{flag}={_text(each)}" for each in values)


def _call(words: list[Path]) -> subprocess.CompletedProcess[str]:
    """Passes the lines of progress on as they come, and returns the rest."""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output,
        subprocess.Popen(
            [_native.COMMAND, *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=_native.environment(),
        ) as process,
    ):
        rest = []
        try:
            for line in process.stderr or ():
                if not _PROGRESS.match(line):
                    rest.append(line)
                elif sys.stderr:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            process.kill()
            raise
        status = process.wait()
        output.seek(0)
        return subprocess.CompletedProcess(words, status, output.read(), "".join(rest))


def _run(command: str, operands: list[Path], flags: Mapping[str, object]) -> Report:
    result = _call([command, "--json", *_words(flags), "--", *operands])
    rest = ""
    for line in _samples.with_feeds_named(result.stderr).splitlines(keepends=True):
        if line.startswith(_WARNING):
            warnings.warn(line.removeprefix(_WARNING).strip(), stacklevel=3)
        else:
            rest += line
    if result.returncode < 0:
        raise _errors.ResourceError(f"pith was ended by signal {-result.returncode}. {rest}")
    report: Report = json.loads(_samples.with_feeds_named(result.stdout) or "{}")
    if result.returncode == 0:
        print(rest, end="")  # This is what `dump_ir` asks for.
        return report
    error = _ERRORS.get(result.returncode, _errors.ResourceError)
    if report.keys() == {"error"}:
        raise error(report["error"]["message"])
    failure = error(rest.removeprefix("pith: ").strip())
    failure.report = report
    raise failure


@contextmanager
def _as_file(model: Path | ModelProto) -> Iterator[Path]:
    if isinstance(model, (str, os.PathLike)):
        yield model
        return
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        with open(path, "wb") as file:
            file.write(model.SerializeToString())
        yield path


def convert(
    model: Path | ModelProto, output: Path, *, samples: object = None, **flags: object
) -> Report:
    """Converts an ONNX model into a .pith or a .tflite file.

    `samples` is a path, a feed, or any iterable of those. A feed maps the inputs' names to arrays,
    or is a tuple of arrays in the inputs' order, or one array.
    """
    with _as_file(model) as source, _samples.as_paths(samples) as paths:
        return _run("convert", [source], {"output": output, "samples": paths, **flags})


def verify(model: Path | ModelProto, converted: Path, **flags: object) -> Report:
    """Compares a converted file with its ONNX model. A mismatch is a `CheckFailedError`."""
    with _as_file(model) as source:
        return _run("verify", [source, converted], flags)


def inspect(model: Path | ModelProto, **flags: object) -> Report:
    """Describes a converted file, or an ONNX model with whether it `converts`."""
    try:
        with _as_file(model) as source:
            return _run("inspect", [source], flags)
    except _errors.PithError as error:
        if not error.report:
            raise
        return error.report


def check(manifest: Path, **flags: object) -> Report:
    """Holds a manifest's models to their budgets, or raises a `CheckFailedError`."""
    return _run("check", [manifest], flags)


def diff(old: Path, new: Path) -> Report:
    """Tells what changed between two converted files."""
    return _run("diff", [old, new], {})
