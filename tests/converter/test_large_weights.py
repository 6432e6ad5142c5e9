"""What is done to a large weight becomes a recipe, which the writer applies piece by piece."""

from __future__ import annotations

import os
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from development import driver
from development.data_sets import Array
from support import check, floats, i64, operators, parse, save

# No size divides a piece, so pieces begin and end in the middle of every axis.
SHAPE = (7, 53, 11, 37)


def folds_to(nodes: list[str], constants: dict[str, Array], expected: Array) -> None:
    model = parse(f"g () => (v{len(nodes)}) {{ {' '.join(nodes)} }}")
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    assert operators(model) == {}
    check(model, {}, {f"v{len(nodes)}": expected}, rtol=0, atol=0)


def random_step(random: np.random.Generator, x: Array) -> tuple[str, list[Array], Array]:
    """A node, with {x} and {0}, {1}... for its operands; the constant ones; and its result."""
    axis = int(random.integers(x.ndim))
    size = x.shape[axis]
    match random.integers(8):
        case 0 | 1:
            order = random.permutation(x.ndim).tolist()
            return f"Transpose<perm = {order}>({{x}})", [], x.transpose(order)
        case 2:
            shape = random.permutation(x.shape)
            return "Reshape({x}, {0})", [i64(shape)], x.reshape(shape)
        case 3:
            start = int(random.integers(size // 3 + 1))
            bounds = [i64([start - size]), i64([2**62]), i64([axis - x.ndim])]
            return "Slice({x}, {0}, {1}, {2})", bounds, x.take(range(start, size), axis)
        case 4:
            rows = i64(random.integers(-size, size, size))
            return f"Gather<axis = {axis}>({{x}}, {{0}})", [rows], x.take(rows, axis)
        case 5:
            edge = x.take([0], axis) + 1
            joined = np.concatenate([edge, x, edge], axis)
            return f"Concat<axis = {axis}>({{0}}, {{x}}, {{0}})", [edge], joined
        case 6:
            shape = np.where(random.integers(2, size=x.ndim), x.shape, 1)[axis:]
            term = floats(*shape.tolist()).astype(x.dtype)
            return "Sub({0}, {x})", [term], term - x
        case _:
            element = (np.float16, np.float32, np.float64)[random.integers(3)]
            number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(element))
            return f"Cast<to = {number}>({{x}})", [], x.astype(element)


@pytest.mark.parametrize(("seed", "length"), [*((seed, 8) for seed in range(12)), (12, 40)])
def test_chains_of_changes(seed: int, length: int) -> None:
    random = np.random.default_rng(seed)
    x = floats(*SHAPE)
    nodes, constants = [], {"v0": x}
    for step in range(length):
        node, operands, x = random_step(random, x)
        names = [f"c{step}_{index}" for index in range(len(operands))]
        constants |= zip(names, operands, strict=True)
        nodes.append(f"v{step + 1} = " + node.format(*names, x=f"v{step}"))
    folds_to(nodes, constants, x)


def test_a_recipe_that_would_double_at_each_step() -> None:
    nodes = [f"v{step + 1} = Add(v{step}, v{step})" for step in range(50)]
    folds_to(nodes, {"v0": floats(200, 100)}, floats(200, 100) * 2.0**50)


@pytest.mark.parametrize(
    ("element", "weight"),
    [
        (TensorProto.FLOAT, "Identity(w)"),
        (TensorProto.FLOAT16, "Cast<to = 1>(w)"),
        (TensorProto.FLOAT, "Sub(w, row)"),
        (TensorProto.INT4, "DequantizeLinear(w, row)"),
    ],
)
def test_memory_does_not_grow_with_the_weights(element: int, weight: str, tmp_path: Path) -> None:
    side = 4096
    cap = 3 * side * side  # Less than the float32 matrix.
    model = parse(f"g (float[n, {side}] x) => (y) {{ m = {weight}  y = MatMul(x, m) }}")
    model.graph.initializer.append(numpy_helper.from_array(floats(side), "row"))
    stored = model.graph.initializer.add(name="w", data_type=element, dims=[side, side])
    stored.data_location = TensorProto.EXTERNAL
    stored.external_data.add(key="location", value="data")
    (tmp_path / "data").write_bytes(b"\x11" * 64)
    os.truncate(tmp_path / "data", 4 * side * side)

    source, output = save(model, tmp_path / "model.onnx"), tmp_path / "model.pith"
    result = driver.call(
        *("convert", source, "-o", output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
    )
    assert result.returncode == 0, result.stderr
    assert driver.report("inspect", output)["operators"] == {"dense": 1}
    output.unlink()
