"""`pith generate`, which a build system calls."""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import onnx
import pytest
from onnx import helper

from development.driver import USAGE, convert, report
from development.environment import ROOT
from support import save

Fails = Callable[..., str]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
LANGUAGES = {"CC": ["-xc", "-std=c99"], "CXX": ["-xc++", "-std=c++11"]}


def compile_with(compiler: str, *arguments: str) -> None:
    include = f"-I{ROOT / 'runtime_stub' / 'include'}"
    command = [os.environ[compiler], *LANGUAGES[compiler], *STRICT, include, *arguments]
    subprocess.run(command, check=True)


def header_of(model: onnx.ModelProto | str) -> str:
    """Which must compile as C and as C++."""
    convert(save(model, Path("m.onnx")), Path("m.pith"))
    assert report("generate", "m.pith", "-o", ".")["files"] == ["./m.h"]
    Path("user.c").write_text('#include <errno.h>\n#include "m.h"\n')
    for compiler in LANGUAGES:
        compile_with(compiler, "-fsyntax-only", "user.c")
    return " ".join(Path("m.h").read_text().split())


def passing_through(*ports: tuple[str, int, list[int | str | None] | None]) -> onnx.ModelProto:
    values = [helper.make_tensor_value_info(*port) for port in ports]
    graph = helper.make_graph([], "g", values, values)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def test_types_and_open_sizes_become_parameters() -> None:
    header = header_of(
        passing_through(
            ("ids", onnx.TensorProto.INT64, ["batch_size", 3, None, "int", "int"]),
            ("flag", onnx.TensorProto.BOOL, []),
            ("half", onnx.TensorProto.FLOAT16, None),
        )
    )
    sizes = "int64_t batch_size, int64_t axis_2_size, int64_t int_size, int64_t int_size_2"
    assert f"m_set_ids( pith_session* session, const int64_t* data, {sizes})" in header
    assert "m_set_flag( pith_session* session, const bool* data)" in header
    assert "const uint16_t* data, size_t rank, const int64_t* shape)" in header
    assert "M_OUTPUT_HALF = 2" in header


def test_containers_get_only_their_position() -> None:
    header = header_of("g (seq(float[?]) items) => (seq(float[?]) same) { same = Identity(items) }")
    assert "M_INPUT_ITEMS = 0" in header
    assert "m_set_items" not in header


def test_names_stay_text() -> None:
    names = ["*/ #error /*", 'a"\\', "a??/\n#error", "A", "a.2", "input:0", "größe", "入力", "{0}"]
    header = header_of(passing_through(*((name, onnx.TensorProto.FLOAT, [name]) for name in names)))
    expected = ["error", "a", "a_error", "a_2", "a_2_2", "input_0", "gr_e", "7", "0"]
    assert re.findall(r"m_set_(\w+)", header) == expected


def test_the_embedded_file_may_be_anywhere(affine_pith: Path) -> None:
    model = affine_pith.rename('a "b" \\ ??) ü\n.pith')
    report("generate", model, "-o", ".", "--name=m", "--embed")
    for compiler in LANGUAGES:
        compile_with(compiler, "-c", "m.c")
        assert model.read_bytes() in Path("m.o").read_bytes()


@pytest.mark.parametrize("name", ["2d", "a-b", "../a", "Upper", "pith", "pith_session"])
def test_a_name_must_suit_c(name: str, affine_pith: Path, fails: Fails) -> None:
    assert "--name" in fails(USAGE, "generate", affine_pith, "-o", "out", f"--name={name}")
    assert not Path("out").exists()


def test_the_embedding_source_changes_with_the_weights() -> None:
    """Or a build that goes by contents would keep the old ones."""

    def preprocessed(factor: int) -> bytes:
        text = f"g (float[1] x) => (float[1] y) <float[1] w = {{{factor}}}> {{ y = Mul(x, w) }}"
        convert(save(text, Path("m.onnx")), Path("m.pith"))
        report("generate", "m.pith", "-o", ".", "--embed")
        compile_with("CC", "-E", "m.c", "-o", "m.i")
        return Path("m.i").read_bytes()

    assert preprocessed(3) == preprocessed(3) != preprocessed(5)
