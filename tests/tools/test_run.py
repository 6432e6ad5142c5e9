"""`pith run`: inputs as NumPy and ONNX's tools save them, and where the outputs go."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from development import driver
from development.data_sets import Array
from development.driver import INVALID, USAGE, call, report
from support import Model, check, f32, floats, save

Fails = Callable[..., str]
X, Y = f32([[1, 2, 3]]), f32([[12, 38]])
WITH_DEFAULT = """
g (float[1] gain, float[1] a, float[1] b) => (float[1] y) <float[1] gain = {10}> {
  difference = Sub(a, b)
  y = Mul(difference, gain)
}
"""


def converted(model: Model) -> Path:
    driver.convert(save(model, Path("model.onnx")), Path("model.pith"))
    return Path("model.pith")


def copier(like: Array, outputs: tuple[str, ...] = ("y",)) -> onnx.ModelProto:
    """Output K is the input x, plus K."""
    element = helper.np_dtype_to_tensor_dtype(like.dtype.newbyteorder("="))
    nodes = [helper.make_node("Identity", ["x"], outputs[:1])]
    for index, name in enumerate(outputs[1:], start=1):
        nodes.append(helper.make_node("Constant", [], [f"c{index}"], value_float=float(index)))
        nodes.append(helper.make_node("Add", ["x", f"c{index}"], [name]))
    x, *results = (helper.make_tensor_value_info(n, element, like.shape) for n in ("x", *outputs))
    graph = helper.make_graph(nodes, "g", [x], results)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def npy_bytes(array: Array, version: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def answer(model: Path, inputs: str = ".") -> Array:
    report("run", model, "--inputs", inputs, "-o", "made/on/demand")
    return np.load("made/on/demand/y.npy")


CUBE = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    **{code: CUBE.astype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()},  # noqa: SIM905
    **{code: CUBE.astype(code) for code in (">i2", ">f4", ">i8")},
    "fortran": np.asfortranarray(floats(2, 3, 4)),
    "fortran big-endian": np.asfortranarray(CUBE.astype(">f8")),
    "scalar": np.array(7),
    "vector": floats(5),
    "empty": floats(0, 3),
}


@pytest.mark.parametrize("kind", ARRAYS)
def test_arrays_come_back_as_numpy_would_save_them(kind: str) -> None:
    array = ARRAYS[kind]
    np.save("x.npy", array)
    result = answer(converted(copier(array)))
    np.testing.assert_array_equal(result, array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert (Path("made/on/demand/y.npy").stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(version: tuple[int, int], affine_pith: Path) -> None:
    Path("x.npy").write_bytes(npy_bytes(X, version))
    np.testing.assert_array_equal(answer(affine_pith), Y)


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("path", [".", "inputs.npz"])
def test_npz(saver: Callable[..., None], path: str, affine_pith: Path) -> None:
    saver("inputs.npz", labels=np.array(["not", "numbers"]), x=X)
    np.testing.assert_array_equal(answer(affine_pith, path), Y)
    saver("inputs.npz", X)
    np.testing.assert_array_equal(answer(affine_pith, path), Y)


def test_npz_with_64_bit_offsets(affine_pith: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    np.savez("inputs.npz", before=floats(9), x=X)
    assert b"PK\x06\x06" in Path("inputs.npz").read_bytes()
    np.testing.assert_array_equal(answer(affine_pith), Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a .npy file"),
        (b"1,2,3\n", "not a .npy file"),
        (npy_bytes(X)[:7], "truncated"),
        (npy_bytes(X)[:40], "truncated"),
        (npy_bytes(X)[:-1], "truncated"),
        (npy_bytes(X).replace(b"\x01\x00", b"\x09\x00", 1), "version 9"),
        (npy_bytes(X).replace(b"shape", b"shapo"), "damaged"),
        (npy_bytes(X).replace(b"(1, 3)", b"(-1,3)"), "negative"),
        (
            npy_bytes(X).replace(b"(1, 3), }" + b" " * 30, b"(%d, %d)}" % (2**57, 2**53)),
            "too large",
        ),
        (npy_bytes(np.zeros([1] * 17)), "16 axes"),
        (npy_bytes(np.array(["text"])), "'<U4'"),
        (npy_bytes(np.array([{}])), "'|O'"),
        (npy_bytes(np.zeros(1, "f4,i4")), "records"),
        (npy_bytes(X.astype(np.float64)), "x: f32[batch,3]"),
        (npy_bytes(X[0]), "x: f32[batch,3]"),
        (npy_bytes(floats(1, 4)), "x: f32[batch,3]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_npy(content: bytes, message: str, affine_pith: Path, fails: Fails) -> None:
    Path("x.npy").write_bytes(content)
    failure = fails(INVALID, "run", affine_pith, "--inputs", ".", "-o", "out")
    assert "x.npy" in failure
    assert message in failure
    assert not Path("out").exists()


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_damaged_npz(saver: Callable[..., None], affine_pith: Path, fails: Fails) -> None:
    saver("good.npz", x=X)
    good = Path("good.npz").read_bytes()
    arguments = (affine_pith, "--inputs", "bad.npz", "-o", "out")
    for length in 0, 21, len(good) // 2, len(good) - 1:
        Path("bad.npz").write_bytes(good[:length])
        assert "bad.npz" in fails(INVALID, "run", *arguments)
    for at in range(0, len(good), 5):
        Path("bad.npz").write_bytes(good[:at] + b"\xff" + good[at + 1 :])
        assert call("run", *arguments).returncode in (0, INVALID, driver.UNSUPPORTED)


def test_a_wrong_name_is_told_what_the_model_expects(affine_pith: Path, fails: Fails) -> None:
    np.save("X_.npy", X)
    onnx.save_tensor(numpy_helper.from_array(X, "image"), "input_0.pb")
    message = fails(INVALID, "run", affine_pith, "--inputs", ".", "-o", "out")
    assert all(part in message for part in ("X_.npy", "'image'", "x: f32[batch,3]"))
    assert "nowhere" in fails(INVALID, "run", affine_pith, "--inputs", "nowhere", "-o", "out")


def test_other_files_are_ignored(affine_pith: Path) -> None:
    np.save("x.npy", X)
    for name in "notes.txt", "output_0.pb", "other.npy", "other.npz":
        Path(name).write_text("nothing to read")
    np.testing.assert_array_equal(answer(affine_pith), Y)


@pytest.mark.parametrize(
    ("tensors", "expected"),
    [
        ([("b", 1), ("a", 3)], 20),
        ([("b", 1), ("gain", 2), ("a", 3)], 4),
        ([("", 3), ("", 1)], 20),
        ([("", 2), ("", 3), ("", 1)], 4),
    ],
)
def test_pb_files_go_by_name_or_position(tensors: list[tuple[str, int]], expected: int) -> None:
    for index, (name, value) in enumerate(tensors):
        onnx.save_tensor(numpy_helper.from_array(f32([value]), name), f"input_{index}.pb")
    assert answer(converted(WITH_DEFAULT)) == [expected]


def test_a_misspelt_input_with_a_default_is_warned_of() -> None:
    np.savez("inputs.npz", a=f32([3]), b=f32([1]), gian=f32([2]))
    result = call("run", converted(WITH_DEFAULT), "--inputs", "inputs.npz", "-o", "out")
    assert result.returncode == 0
    assert "gian" in result.stderr


def test_output_names_neither_escape_nor_collide() -> None:
    names = ("../up", "output_0", "scores:0", "..", "n" * 300, "a\nb", "größe")
    files = ["output_0_", "output_0", "scores:0", "output_3", "output_4", "output_5", "größe"]
    np.save("x.npy", f32([0]))
    written = report("run", converted(copier(f32([0]), names)), "--inputs", ".", "-o", "out")
    assert [output["file"] for output in written["outputs"]] == [f"out/{f}.npy" for f in files]
    assert [np.load(f"out/{file}.npy")[0] for file in files] == list(range(len(files)))
    assert len(list(Path().rglob("*.npy"))) == len(files) + 1


def test_types_that_numpy_lacks_need_pb(fails: Fails) -> None:
    x = f32([1.5, -2]).astype(ml_dtypes.bfloat16)
    onnx.save_tensor(numpy_helper.from_array(x, "x"), "input_0.pb")
    arguments = (converted(copier(x)), "--inputs", ".", "-o", "out")
    assert "--format pb" in fails(USAGE, "run", *arguments)
    report("run", *arguments, "--format", "pb")
    assert onnx.load_tensor("out/output_0.pb") == numpy_helper.from_array(x, "y")


def test_sequences_and_optionals(fails: Fails) -> None:
    model = """g (seq(float[?]) items, optional(float[2]) maybe)
                 => (seq(float[?]) same, optional(float[2]) perhaps) {
      same = Identity(items)
      perhaps = Identity(maybe)
    }"""
    items = [floats(1), floats(3)]
    check(model, {"items": items, "maybe": floats(2)}, {"same": items, "perhaps": floats(2)})
    check(model, {"items": [], "maybe": None}, {"same": [], "perhaps": None})
    check(model, {"items": items}, {"same": items, "perhaps": None})
    np.save("items.npy", floats(1))
    arguments = (converted(model), "--inputs", ".", "-o", "out", "--format=pb")
    assert "input_0.pb" in fails(INVALID, "run", *arguments)


def test_a_run_that_fails_writes_nothing(fails: Fails) -> None:
    model = converted("g (float[2] x, int64 i) => (float y) { y = Gather(x, i) }")
    np.savez("inputs.npz", x=floats(2), i=np.array(5))
    assert "gather" in fails(INVALID, "run", model, "--inputs", "inputs.npz", "-o", "out")
    assert not Path("out").exists()


def test_files_that_are_no_pith_models(affine_pith: Path, fails: Fails) -> None:
    Path("cut.pith").write_bytes(affine_pith.read_bytes()[:-40])
    for name in "affine.onnx", "cut.pith":
        assert name in fails(INVALID, "run", name, "--inputs", ".", "-o", "out")
