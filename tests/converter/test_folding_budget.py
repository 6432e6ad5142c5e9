"""A small file cannot make conversion take much memory, or write a large file."""

from __future__ import annotations

import resource
from pathlib import Path
from subprocess import CompletedProcess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from development import driver
from support import check, f32, floats, i64, operators, save, with_weights

MIB = 2**20
CONSTANTS = {
    "c0": floats(4),
    "zero": f32(0),
    "one": f32(1),
    "many": f32(4 * MIB - 8),
    "first": i64([0]),
    "second": i64([1]),
    "twice": i64([2]),
    "flat": i64([-1]),
    "rows": i64([2, 1]),
    "both": i64([0, 0]),
}


def convert(model: onnx.ModelProto, output: Path) -> CompletedProcess[str]:
    source = save(model, output.with_suffix(".onnx"))
    return driver.call(
        *("convert", source, "-o", output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB)),
    )


def written_mib(model: onnx.ModelProto, output: Path) -> float:
    result = convert(model, output)
    assert result.returncode == 0, result.stderr
    size = output.stat().st_size
    output.unlink()
    return size / MIB


def doubling(step: str, count: int) -> onnx.ModelProto:
    """`step` makes {b}, which is twice as long as {a}, and may use {t} and {u}."""
    steps = [step.format(a=f"c{i}", b=f"c{i + 1}", t=f"t{i}", u=f"u{i}") for i in range(count)]
    text = f"""g (float[1] x) => (y) {{
      {" ".join(steps)}  sum = Add(c{count}, x)  y = ReduceMax<keepdims = 0>(sum)
    }}"""
    return with_weights(text, **CONSTANTS)


STEPS = {
    "itself": "{b} = Concat<axis = 0>({a}, {a})",
    "a view": "{t} = Reshape({a}, flat)  {b} = Concat<axis = 0>({a}, {t})",
    "its negation": "{t} = Neg({a})  {b} = Concat<axis = 0>({a}, {t})",
    "through halves": """{t} = Cast<to = 10>({a})  {u} = Cast<to = 1>({t})
                         {b} = Concat<axis = 0>({a}, {u})""",
    "tile": "{b} = Tile({a}, twice)",
    "expand": "{t} = Expand({a}, rows)  {b} = Reshape({t}, flat)",
    "pad": "{t} = Shape({a})  {u} = Concat<axis = 0>({t}, first)  {b} = Pad({a}, {u})",
    "gather": "{t} = Unsqueeze({a}, first)  {u} = Gather({t}, both)  {b} = Reshape({u}, flat)",
    "sequence": "{t} = SequenceConstruct({a}, {a})  {b} = ConcatFromSequence<axis = 0>({t})",
}


def test_doubling_beyond_the_largest_tensor(tmp_path: Path) -> None:
    result = convert(doubling(STEPS["itself"], 38), tmp_path / "model.pith")
    assert "beyond the limit on a tensor's size" in result.stderr


@pytest.mark.parametrize("suffix", [".pith", ".tflite"])
@pytest.mark.parametrize("step", STEPS)
def test_doubling(step: str, suffix: str, tmp_path: Path) -> None:
    assert written_mib(doubling(STEPS[step], 28), tmp_path / f"model{suffix}") < 65


def test_the_device_does_what_is_left() -> None:
    check(doubling(STEPS["its negation"], 19), {"x": f32([1])}, flags=["--fold-result-mib=1"])


@pytest.mark.parametrize("node", ["Add(table, k{})", "Pad(table, p{})"])
@pytest.mark.parametrize("stored", [False, True])
def test_many_changed_copies(node: str, stored: bool, tmp_path: Path) -> None:
    count = 100
    constants = CONSTANTS | ({"table": floats(MIB)} if stored else {})
    nodes = [] if stored else ["table = Range(zero, many, one)"]
    for i in range(count):
        constants |= {f"k{i}": f32(i + 1), f"p{i}": i64([i + 1, -i - 1])}
        nodes.append(f"y{i} = {node.format(i)}")
    results = ", ".join(f"y{i}" for i in range(count))
    model = with_weights(f"g () => ({results}) {{ {' '.join(nodes)} }}", **constants)
    assert written_mib(model, tmp_path / "model.pith") < 256 + 17 * 4 + 1


def test_a_shared_weight_is_transposed_for_every_reader() -> None:
    nodes = [f"x{i + 1} = MatMul(x{i}, w)" for i in range(40)]
    model = with_weights(f"g (float[n, 64] x0) => (x40) {{ {' '.join(nodes)} }}", w=floats(64, 64))
    assert operators(model, ["--fold-total-mib=0"]) == {"dense": 40}


def test_stored_weights_are_joined_at_no_cost() -> None:
    text = """g (float[n, 64] x) => (y) {
      half = Cast<to = 1>(a)  scaled = Mul(half, c)  w = Concat<axis = 1>(scaled, b)
      p = MatMul(x, w)  y = Add(p, c)
    }"""
    model = with_weights(text, a=floats(64, 512).astype(np.float16), b=floats(64, 9), c=f32(3))
    assert operators(model, ["--fold-total-mib=0"]) == {"dense": 1}


def test_no_bias_for_a_billion_channels(tmp_path: Path) -> None:
    text = """g (float[1, 1] x) => (y) {
      w = Expand(one, shape)  p = Gemm<transB = 1>(x, w)  y = Add(p, one)
    }"""
    model = with_weights(text, one=f32(1), shape=i64([2**30, 1]))
    assert written_mib(model, tmp_path / "model.pith") < 1


@pytest.mark.parametrize("indices", [[5, 2**22], [[0, 5], [2**11, 0]]])
def test_a_very_sparse_tensor(indices: list[int] | list[list[int]], tmp_path: Path) -> None:
    model = with_weights("g (int64[n] i) => (y) { y = Gather(w, i) }")
    values = numpy_helper.from_array(f32([3, 4]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(i64(indices)), [4096, 2048])
    model.graph.sparse_initializer.append(sparse)
    assert written_mib(model, tmp_path / "model.pith") < 1
    expected = np.zeros((2, 2048), np.float32)
    expected[0, 5], expected[1, 0] = 3, 4
    check(model, {"i": i64([0, 2**11])}, {"y": expected})


def test_litert_does_not_unroll_a_huge_window(tmp_path: Path) -> None:
    model = with_weights("""g (float[1, 1, n] x) => (y) {
      y = MaxPool<kernel_shape = [100000000], dilations = [2]>(x)
    }""")
    assert convert(model, tmp_path / "model.tflite").returncode == driver.UNSUPPORTED
