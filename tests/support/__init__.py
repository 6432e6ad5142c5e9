"""A whole test of a small model in a few lines, through the real path: convert, load, run.

    def test_relu() -> None:
        model = parse("g (float[n] x) => (float[n] y) { y = Relu(x) }", opset=14)
        check(model, {"x": floats(5)})                            # against ONNX Runtime
        check(model, {"x": f32([-1, 2])}, {"y": f32([0, 2])})     # against given values

A model is ONNX text or a ModelProto.
"""

from __future__ import annotations

import os
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnx.parser
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Array, Value, Values, write_inputs

Model = str | onnx.ModelProto


def f32(values: npt.ArrayLike) -> Array:
    return np.array(values, np.float32)


def i64(values: npt.ArrayLike) -> Array:
    return np.array(values, np.int64)


def floats(*shape: int, seed: int = 0) -> Array:
    """Standard normal float32 values, the same each time for one shape and seed."""
    generator = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())])
    return f32(generator.standard_normal(shape))


def parse(model: Model, opset: int = 21, domains: Mapping[str, int] = {}) -> onnx.ModelProto:
    """Text may leave out the header, which then imports `opset` and `domains`."""
    if not isinstance(model, str):
        return model
    if not model.lstrip().startswith("<"):
        imports = ", ".join(f'"{name}": {at}' for name, at in {"": opset, **domains}.items())
        model = f"<ir_version: 10, opset_import: [{imports}]>\n{model}"
    return onnx.parser.parse_model(model)


def with_weights(text: str, **weights: Array) -> onnx.ModelProto:
    model = parse(text)
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights.values(), weights))
    return model


def python_path(folder: Path) -> str:
    """PYTHONPATH for a child that imports from `folder`, and finds the same ONNX Runtime."""
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def save(model: Model, path: Path) -> Path:
    path.write_bytes(parse(model).SerializeToString())
    return path


@contextmanager
def converted(model: Model, flags: Sequence[str] = (), suffix: str = ".pith") -> Iterator[Path]:
    """The converted file, in a scratch folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, f"model{suffix}")
        driver.convert(save(model, Path(folder, "model.onnx")), output, *flags)
        yield output


def outputs(model: Model, inputs: Mapping[str, Value], flags: Sequence[str] = ()) -> Values:
    """Pith's answer. `flags` go to `pith convert`."""
    model = parse(model)
    with converted(model, flags) as path:
        return driver.run(path, write_inputs(path.parent / "inputs", model.graph, inputs))


def litert_outputs(
    model: Model, feeds: Sequence[Mapping[str, Value]], flags: Sequence[str] = ()
) -> list[Values]:
    """LiteRT's answer to each feed with its default delegate, and then to each without."""
    with converted(model, flags, ".tflite") as path:
        return [*litert.run(path, feeds, delegate=True), *litert.run(path, feeds, delegate=False)]


def reference_outputs(model: Model, inputs: Mapping[str, Value]) -> Values:
    """ONNX Runtime's answer, with its optimizations off."""
    from development.reference import Reference  # Slow to load, and many tests do without it.

    return Reference(parse(model).SerializeToString()).run(inputs)


def check(
    model: Model,
    inputs: Mapping[str, Value],
    expected: Mapping[str, Value] | None = None,
    *,
    flags: Sequence[str] = (),
    rtol: float = 1e-4,
    atol: float = 1e-5,
) -> None:
    """Compares names, types, shapes and values with `expected`, or else with ONNX Runtime's."""
    if expected is None:
        expected = reference_outputs(model, inputs)
    assert_close(outputs(model, inputs, flags), expected, rtol, atol)


def check_litert(model: Model, *feeds: Mapping[str, Value], flags: Sequence[str] = ()) -> None:
    """Holds LiteRT to ONNX Runtime, with its default delegate and without."""
    expected = [reference_outputs(model, feed) for feed in feeds]
    for actual, wanted in zip(litert_outputs(model, feeds, flags), expected * 2, strict=True):
        assert_close(actual, wanted, rtol=1e-4, atol=1e-5)


def operators(model: Model, flags: Sequence[str] = ()) -> Any:
    """A count for each operator of the converted model."""
    with converted(model, flags) as path:
        return driver.report("inspect", path)["operators"]


def litert_operators(model: Model, flags: Sequence[str] = ()) -> Any:
    """The same for a .tflite file."""
    with converted(model, flags, ".tflite") as path:
        return driver.report("inspect", path)["operators"]


def refusal(model: Model, status: int = driver.UNSUPPORTED, flags: Sequence[str] = ()) -> str:
    """The message with which the model must be refused."""
    with pytest.raises(driver.PithError) as refused, converted(model, flags):
        pass
    assert refused.value.status == status, refused.value
    return refused.value.message
