"""A bad file is refused with its cause, in little memory, and an earlier output stays."""

from __future__ import annotations

import io
import os
import pickle
import resource
import zipfile
from collections.abc import Callable
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from development import driver
from development.driver import INVALID, UNSUPPORTED
from support import Model, check, converted, f32, floats, i64, parse

Refused = Callable[..., None]


@pytest.fixture
def refused(tmp_path: Path) -> Refused:
    """Converts model.onnx, after writing it unless the model is None."""

    def cap_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    def check_refusal(model: Model | bytes | None, cause: str, status: int = INVALID) -> None:
        source, output = tmp_path / "model.onnx", tmp_path / "out.pith"
        if model is not None:
            source.write_bytes(
                model if isinstance(model, bytes) else parse(model).SerializeToString()
            )
        output.write_bytes(b"earlier")
        files = set(tmp_path.iterdir())
        result = driver.call("convert", source, "-o", output, preexec_fn=cap_memory)
        assert result.returncode == status, result.stderr
        assert cause in result.stderr.replace(str(tmp_path), "")
        assert output.read_bytes() == b"earlier"
        assert set(tmp_path.iterdir()) == files

    return check_refusal


def with_weight(weight: TensorProto) -> onnx.ModelProto:
    model = parse("g (float[?] x) => (float[?] y) { y = Add(x, w) }")
    model.graph.initializer.append(weight)
    model.graph.initializer[0].name = "w"
    return model


def checkpoint() -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickle.dumps({}))
    return stream.getvalue()


GOOD = with_weight(numpy_helper.from_array(floats(512))).SerializeToString()
SAFETENSORS = (264).to_bytes(8, "little") + b'{"w": {"dtype": "F32"}}'.ljust(264)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>\n<html>", "HTML page"),
        (checkpoint(), "PyTorch"),
        (pickle.dumps({}, protocol=2), "PyTorch"),
        (SAFETENSORS, "safetensors"),
        (b"\x1c\0\0\0TFL3" + bytes(32), "TFLite"),
        (b"Entry not found", 'text that starts "Entry not found"'),
        (b'ir_version: 10\ngraph {\n  name: "g"\n}\n', "text"),
        (bytes(4096), "not an ONNX model"),
        (numpy_helper.from_array(floats(4)).SerializeToString(), "not an ONNX model"),
        (GOOD + b"\x07", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_models(content: bytes, cause: str, refused: Refused) -> None:
    refused(content, cause)


@pytest.mark.parametrize("length", [1, 2, 30, len(GOOD) // 2, -6, -1])
def test_truncation(length: int, refused: Refused) -> None:
    refused(GOOD[:length], "truncated")


@pytest.mark.parametrize(
    ("start", "cause"), [(GOOD, "2 GiB"), (SAFETENSORS, "safetensors")], ids=["onnx", "other"]
)
def test_files_beyond_two_gib(start: bytes, cause: str, refused: Refused, tmp_path: Path) -> None:
    (tmp_path / "model.onnx").write_bytes(start)
    os.truncate(tmp_path / "model.onnx", 1 << 31)
    refused(None, cause)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "missing"}, "missing does not exist"),
        ({"location": "dangling"}, "dangling does not exist"),
        ({"location": "short"}, '"short" is too short'),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({"location": "data", "offset": "1"}, "too short"),
        ({"location": "data", "offset": str(2**64 - 8)}, "too short"),
        ({"location": "data", "offset": "-1"}, "no byte count"),
        ({"location": "data", "length": "12"}, "takes 16 bytes, but the tensor's data has 12"),
        ({"location": "../data"}, "leaves the model's folder"),
        ({"location": "inner/../../data"}, "leaves the model's folder"),
        ({"location": "/data"}, "leaves the model's folder"),
        ({"location": "."}, "a folder"),
        ({"location": "pipe"}, "a pipe"),
        ({}, "names no file"),
    ],
    ids=str,
)
def test_external_data(
    entries: dict[str, str], cause: str, refused: Refused, tmp_path: Path
) -> None:
    (tmp_path / "data").write_bytes(bytes(16))
    (tmp_path / "short").write_bytes(bytes(15))
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "dangling").symlink_to("missing")
    os.mkfifo(tmp_path / "pipe")
    weight = TensorProto(data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        weight.external_data.add(key=key, value=value)
    refused(with_weight(weight), cause)


@pytest.mark.parametrize(
    ("weight", "cause", "status"),
    [
        (TensorProto(data_type=1, dims=[4], raw_data=bytes(12)), "data has 12", INVALID),
        (TensorProto(data_type=1, dims=[4], raw_data=bytes(4096)), "data has 4096", INVALID),
        (TensorProto(data_type=1, dims=[4], float_data=[1]), "data has 4", INVALID),
        (TensorProto(data_type=1, dims=[1], int64_data=[1]), "data has 0", INVALID),
        (TensorProto(data_type=1, dims=[2**37]), "data has 0", INVALID),
        (TensorProto(data_type=1, dims=[2**32, 2**32]), "overflows", INVALID),
        (TensorProto(data_type=1, dims=[0, 2**62]), "overflows", INVALID),
        (TensorProto(data_type=1, dims=[-1, -1], float_data=[1]), "negative size", INVALID),
        (TensorProto(data_type=1, dims=[1] * 17, float_data=[1]), "limit of 16", UNSUPPORTED),
        (TensorProto(dims=[1], float_data=[1]), "element type is missing", INVALID),
        (TensorProto(data_type=99, dims=[1]), "99 is not the number of", INVALID),
        (TensorProto(data_type=TensorProto.STRING, dims=[0]), "string tensors", UNSUPPORTED),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tensors(weight: TensorProto, cause: str, status: int, refused: Refused) -> None:
    refused(with_weight(weight), cause, status)


def test_a_sparse_tensor_that_would_fill_the_disk(refused: Refused) -> None:
    model = parse("g () => (float[?] w) {}")
    values, indices = numpy_helper.from_array(f32([1]), "w"), numpy_helper.from_array(i64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**29 + 1]))
    refused(model, "limit of 2 GiB", UNSUPPORTED)


@pytest.mark.parametrize(
    ("nodes", "cause", "status"),
    [
        ("t = Add(x, y)  y = Neg(t)", "cycle", INVALID),
        ("y = Add(x, y)", "cycle", INVALID),
        ("y = Neg(typo)", '"typo" is undefined', INVALID),
        ("t = Neg(x)", '"y" is undefined', INVALID),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice', INVALID),
        ("x = Constant<value_float = 1.0>()  y = Neg(x)", '"x" is defined twice', INVALID),
        ("y = Add(x)", "needs an operand", INVALID),
        ("y = Neg(x, x)", "operands", INVALID),
        ("t, y = Neg(x)", "has no result", INVALID),
        ("y = MatMul(x, x)", "MatMul", INVALID),
        ("t = Cast<to = 7>(x)  y = Add(x, t)", "i64", INVALID),
        ("y = Concat(x, x)", "needs the attribute `axis`", INVALID),
        ("y = Softmax<axis = 1.0>(x)", "is a float, and should be an integer", INVALID),
        ("y = Transpose<perm = 1>(x)", "should be a list of integers", INVALID),
        ("y = Softmax<axis = 0, axis = 1>(x)", "given twice", INVALID),
        ("y = Softmax<axis = 2>(x)", "axis 2", INVALID),
        ("y = Transpose<perm = [0, 0]>(x)", "permutation", INVALID),
        ("y = Neg<twice = 1>(x)", "`twice`", UNSUPPORTED),
        ("y = acme.Twist(x)", 'no opset of the domain "acme"', INVALID),
        ("s = Constant<value_ints = [1099511627776, 2, 3]>()  y = Expand(x, s)", "limit", INVALID),
        (f"s = Constant<value_ints = {[1] * 16 + [6]}>()  y = Reshape(x, s)", "16", INVALID),
    ],
)
def test_graphs(nodes: str, cause: str, status: int, refused: Refused) -> None:
    refused(f"g (float[2, 3] x) => (float[] y) {{ {nodes} }}", cause, status)


@pytest.mark.parametrize(
    ("model", "cause", "status"),
    [
        ("g (float[1] x) => () {}", "no outputs", INVALID),
        ("g (float[1] x, float[1] x) => (x) {}", "defined twice", INVALID),
        ("g () => (w) <float w = {1}, float w = {2}> {}", "defined twice", INVALID),
        ("g (x) => (x) {}", "the type is missing", INVALID),
        ("g (float[4294967296, 4294967296] x) => (x) {}", "overflows", INVALID),
        (f"g (float{[1] * 17} x) => (x) {{}}", "limit of 16", UNSUPPORTED),
        (parse("g (float x) => (y) { y = Neg(x) }", opset=99), "opset 99", UNSUPPORTED),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_signatures(model: Model, cause: str, status: int, refused: Refused) -> None:
    refused(model, cause, status)


def calls(*bodies: str) -> onnx.ModelProto:
    """The graph calls f0, and fN has the Nth body."""
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = "".join(f"{header} f{n} (x) => (y) {{ {body} }}" for n, body in enumerate(bodies))
    return parse("g (float x) => (float y) { y = local.f0(x) }" + functions, domains={"local": 1})


def test_recursive_functions(refused: Refused) -> None:
    refused(calls("y = local.f1(x)", "y = local.f0(x)"), "recursive, which ONNX forbids: f0 > f1")


def test_the_depth_of_calls(refused: Refused) -> None:
    def nested(depth: int) -> onnx.ModelProto:
        return calls(*(f"y = local.f{n}(x)" for n in range(1, depth)), "y = Neg(x)")

    check(nested(64), {"x": f32(1)}, {"y": f32(-1)})
    refused(nested(65), "limit of 64", UNSUPPORTED)


def test_functions_that_double_at_each_call(refused: Refused) -> None:
    bodies = (f"t = local.f{n}(x)  y = local.f{n}(t)" for n in range(1, 60))
    refused(calls(*bodies, "y = Sin(x)"), "limit of 5000000 nodes", UNSUPPORTED)


def field(number: int, payload: bytes) -> bytes:
    """Python's protobuf refuses to write messages that nest as deep as these do."""
    length = [len(payload) >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)]
    return bytes([number << 3 | 2, *length, 0]) + payload


def test_too_many_nodes(refused: Refused) -> None:
    model = parse("g (float x) => (x) {}").SerializeToString()
    refused(model + field(7, b"\x0a\0" * 5_000_001), "limit of 5000000 nodes", UNSUPPORTED)


def nested_loops(depth: int) -> bytes:
    """The innermost body lengthens what all of them carry, so each one's types have to widen."""
    body = "g (int64 i, bool go, float[] s) => (bool go, float[] t) {}"
    inner = field(1, onnx.parser.parse_node("t = Concat<axis = 0>(s, x)").SerializeToString())
    for level in reversed(range(depth)):
        graph = onnx.parser.parse_graph(body).SerializeToString() + inner
        attribute = field(1, b"body") + field(6, graph)
        loop = helper.make_node("Loop", ["m", "", "s" if level else "x"], ["t"])
        inner = field(1, loop.SerializeToString() + field(5, attribute))
    return parse("g (int64 m, float[1] x) => (float[] t) {}").SerializeToString() + field(7, inner)


def test_the_depth_of_subgraphs(refused: Refused, tmp_path: Path) -> None:
    for depth in 33, 2000:
        refused(nested_loops(depth), "limit of 32", UNSUPPORTED)
    (tmp_path / "model.onnx").write_bytes(nested_loops(32))
    report = driver.convert(tmp_path / "model.onnx", tmp_path / "out.pith")
    assert report["operators"]["while"] == 32


def test_a_converted_file(refused: Refused) -> None:
    with converted("g (float x) => (x) {}") as path:
        refused(path.read_bytes(), "converted already")
