"""Names that mislead: an output's ending, and a model's zeros and control characters."""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from development.driver import INVALID, PITH, UNSUPPORTED, USAGE, convert, report
from support import f32, refusal, save

Fails = Callable[..., str]
PLACES = ["input", "output", "size", "label", "key", "value", "node", "operator"]
# A colour, a bell, a return, DEL, the C1 form of ESC [, and room for bytes that are not UTF-8.
HOSTILE = "a\x1b[31m\x07\r\x7f\x9b@@@@@\nforged ü"
NOT_UTF8 = b"\x9b\xc0\x9b\xff\xe2"


@pytest.mark.parametrize(
    "name",
    ["x.mlpackage", "x.MLPackage/", "x.mlmodelc/.", ".mlmodel", "x.ONNX", "x.ort", "x.mnn"]
    + ["x.param", "x.ncnn.bin", "x.gguf", "x.pte", "x.pt", "x.engine", "x.safetensors"],
)
def test_the_endings_of_other_formats(name: str, affine_onnx: Path, fails: Fails) -> None:
    for flags in [], ["--verify"]:
        assert "name it .pith or" in fails(USAGE, "convert", affine_onnx, "-o", name, *flags)
    assert list(Path().iterdir()) == [Path("affine.onnx")]
    Path("pith.json").write_text(
        json.dumps({"models": [{"source": "affine.onnx", "output": name}]})
    )
    assert "name it .pith or" in fails(INVALID, "check", "pith.json")


@pytest.mark.parametrize(
    ("name", "identifier"),
    [("x.onnx.pith", b"PITH"), ("x.bin", b"PITH"), ("report", b"PITH"), ("x.TFLite", b"TFL3")],
)
def test_other_names(name: str, identifier: bytes, affine_onnx: Path) -> None:
    convert(affine_onnx, Path(name))
    assert Path(name).read_bytes()[4:8] == identifier


def model_with(text: str, *places: str) -> onnx.ModelProto:
    name = {place: text + place if place in places else place for place in PLACES}
    labels = {"classlabels_strings": [name["label"]]}
    first = name["operator"] if "operator" in places else "Neg"
    nodes = [
        helper.make_node(first, [name["input"]], ["negated"], name["node"]),
        helper.make_node("ZipMap", ["negated"], [name["output"]], domain="ai.onnx.ml", **labels),
    ]
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info(name["input"], TensorProto.FLOAT, [name["size"], 1])],
        [helper.make_empty_tensor_value_info(name["output"])],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    helper.set_model_props(model, {name["key"]: name["value"]})
    return model


@pytest.mark.parametrize("place", ["input", "output", "size", "label", "key", "operator"])
def test_a_zero_that_would_cut_a_name(place: str) -> None:
    message = refusal(model_with("a\0b", place), UNSUPPORTED, ["--allow-custom"])
    assert "NUL" in message


def test_zeros_that_are_kept() -> None:
    convert(save(model_with("a\0b", "value", "node"), Path("m.onnx")), Path("m.pith"))
    assert report("inspect", "m.pith")["metadata"] == {"key": "a\0bvalue"}
    assert "a\\x00boperator is not supported" in refusal(model_with("a\0b", "operator"))


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize(
    "line",
    [
        "inspect hostile.onnx --ir",
        "inspect hostile.pith",
        "inspect unknown.onnx",
        "convert hostile.onnx -o out.pith --dump-ir=all --verify --reference=unoptimized",
        "convert hostile.onnx -o out.pith --shape=nobody=1",
        "convert unknown.onnx -o out.pith --allow-custom",
        "diff affine.pith hostile.pith",
        "verify affine.onnx hostile.pith",
        "run hostile.pith -o out",
        "run hostile.pith -o out --inputs=input_0.npy",
        "run hostile.pith -o out --inputs=arr_0.npy",
        "bench hostile.pith --inputs=input_0.npy --profile --seconds=0",
        "check pith.json",
    ],
)
@pytest.mark.usefixtures("affine_pith")
def test_no_control_character_reaches_the_terminal(line: str, form: list[str]) -> None:
    for stem, places in {"hostile": PLACES[:-1], "unknown": PLACES}.items():
        content = model_with(HOSTILE, *places).SerializeToString()
        Path(f"{stem}.onnx").write_bytes(content.replace(b"@@@@@", NOT_UTF8))
    convert(Path("hostile.onnx"), Path("hostile.pith"))
    np.save("input_0.npy", f32([[1]]))
    np.save("arr_0.npy", f32([1]))
    Path("pith.json").write_text(
        json.dumps({"models": [{"source": "unknown.onnx", "name": HOSTILE}]})
    )
    result = subprocess.run([PITH, *line.split(), *form], capture_output=True, check=False)
    shown = (result.stdout + result.stderr).decode()
    assert "[31m" in shown
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\nforged", shown)
