"""The commands on models with strings and maps, and the strings that stay refused."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import numpy_helper

from development import driver, litert
from development.data_sets import write_inputs
from development.driver import FAILED, INVALID, USAGE, call, convert, report
from support import f32, i64, reference_outputs, refusal, save
from support.classifiers import JOINED, MAPS, PIPELINE, PIPELINE_FEED, ml_model, strings

Fails = Callable[..., str]
SOURCE, MODEL = Path("model.onnx"), Path("model.pith")
CLASSES = ["no", "yes", "maybe"]
INDICES = {"city": i64([[1], [-1], [0]]), "size": i64([[1], [0], [0]]), "age": PIPELINE_FEED["age"]}


@pytest.fixture(autouse=True)
def pipeline(work_in_scratch_folder: None) -> None:
    convert(save(ml_model(PIPELINE), SOURCE), MODEL)


def expected_matrix() -> list[list[float]]:
    maps = reference_outputs(ml_model(PIPELINE), PIPELINE_FEED)["chances"]
    return [[row[key] for key in CLASSES] for row in maps]


@pytest.mark.parametrize("path", [SOURCE, MODEL, Path("model.tflite")])
def test_inspect_shows_the_labels(path: Path) -> None:
    convert(SOURCE, Path("model.tflite"))
    found = report("inspect", path)
    assert [port.get("labels") for port in found["inputs"]] == [["Oslo", "Köln"], ["S", "L"], None]
    assert [(port["label_kind"], port["labels"]) for port in found["outputs"]] == [
        ("strings", CLASSES),
        ("string_keys", CLASSES),
    ]
    assert not any(key.startswith("pith.") for key in found.get("metadata", {}))
    text = call("inspect", path).stdout
    assert 'indices of "Oslo", "Köln"' in text
    assert 'columns for "no", "yes", "maybe"' in text


def test_the_source_is_shown_as_declared() -> None:
    source, converted = report("inspect", SOURCE), report("inspect", MODEL)
    assert (source["inputs"][0]["type"], converted["inputs"][0]["type"]) == (
        "string[n,1]",
        "i64[n,1]",
    )
    assert [port["type"] for port in converted["outputs"]] == ["i64[n]", "f32[n,3]"]


@pytest.mark.parametrize("form", ["indices", "pb", "<U", ">U", "S"])
def test_run_takes_strings_or_indices(form: str) -> None:
    inputs = Path("inputs.npz")
    if form == "pb":
        inputs = write_inputs(Path("inputs"), ml_model(PIPELINE).graph, PIPELINE_FEED)
    elif form == "indices":
        np.savez(inputs, **INDICES)
    else:
        city = PIPELINE_FEED["city"].astype(str)
        city = np.char.encode(city) if form == "S" else city.astype(f"{form}9")
        np.savez(inputs, **(INDICES | {"city": city}))
    answer = driver.run(MODEL, inputs)
    assert answer["label"].tolist() == [0, 1, 2]
    assert_allclose(answer["chances"], expected_matrix(), atol=1e-6)


def test_a_tflite_file_takes_and_gives_the_same_numbers() -> None:
    convert(SOURCE, Path("model.tflite"))
    [answer] = litert.run(Path("model.tflite"), [INDICES], delegate=True)
    assert answer["label"].tolist() == [0, 1, 2]
    assert_allclose(answer["chances"], expected_matrix(), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (PIPELINE, []),
        (JOINED, []),
        (JOINED.replace('"02020"]', '"2021"], zeros = 0').replace("[n, ", "[40, "), []),
        (PIPELINE, ["--set=city=Köln", "--dim=n=2"]),
        (PIPELINE, ["--to=best"]),
        (JOINED, ["--from=left"]),
    ],
    ids=["pipeline", "joined", "strict", "set", "to", "from"],
)
def test_verify_makes_up_known_categories(text: str, flags: list[str]) -> None:
    save(ml_model(text), SOURCE)
    verdict = convert(SOURCE, MODEL, "--verify", "--reference=onnxruntime", *flags)["verification"]
    assert verdict["ok"]
    assert all(output["compared"] for output in verdict["outputs"])


def test_verify_reads_recorded_strings_and_maps() -> None:
    model = ml_model(PIPELINE)
    folder = write_inputs(Path("data"), model.graph, PIPELINE_FEED)
    maps = reference_outputs(model, PIPELINE_FEED)["chances"]
    sequence = onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP)
    for row in maps:
        values = numpy_helper.from_list([f32(value) for value in row.values()])
        sequence.map_values.add(string_keys=[key.encode() for key in row], values=values)
    onnx.save_tensor(numpy_helper.from_array(strings(CLASSES)), folder / "output_0.pb")
    (folder / "output_1.pb").write_bytes(sequence.SerializeToString())
    assert report("verify", SOURCE, MODEL, "--inputs", folder)["ok"]
    onnx.save_tensor(numpy_helper.from_array(strings(CLASSES[::-1])), folder / "output_0.pb")
    result = call("verify", SOURCE, MODEL, "--inputs", folder)
    assert result.returncode == FAILED
    assert "A new conversion agrees" in result.stdout


def test_other_labels_are_another_interface(fails: Fails) -> None:
    other = Path("other.pith")
    convert(save(ml_model(PIPELINE.replace("Oslo", "Bern")), Path("other.onnx")), other)
    assert "'city' has other labels" in fails(FAILED, "verify", SOURCE, other)
    found = report("diff", MODEL, other)
    assert not found["same_interface"]
    assert found["inputs"]["changed"][0]["new"]["labels"] == ["Bern", "Köln"]
    assert '"Bern"' in call("diff", MODEL, other).stdout


def test_check() -> None:
    Path("pith.json").write_text(json.dumps({"models": [{"source": str(SOURCE)}]}))
    assert report("check", "pith.json", "--reference=onnxruntime")["ok"]


def test_joined_models_translate_their_labels(fails: Fails) -> None:
    text = """g (string[n] label) => (float[n] price) {
      price = ml.LabelEncoder<keys_strings = ["maybe", "no"], values_floats = [5.0, 7.0],
                              default_float = 1.0>(label)
    }"""
    convert(SOURCE, MODEL, f"--append={save(ml_model(text), Path('prices.onnx'))}")
    np.savez("inputs.npz", **INDICES)
    assert_allclose(driver.run(MODEL, Path("inputs.npz"))["price"], f32([7, 1, 5]))
    save("g (int64[n] label) => (int64[n] y) { y = Neg(label) }", Path("numbers.onnx"))
    assert "labels" in fails(USAGE, "convert", SOURCE, "-o", MODEL, "--append=numbers.onnx")


@pytest.mark.parametrize(
    ("result", "nodes", "cause"),
    [
        ("string[2]", "y = Identity(s)", "can only feed an encoder"),
        ("bool[2]", "y = Equal(s, s)", "string tensors"),
        ("int64[2]", "y = Cast<to = 7>(s)", "string tensors"),
        ("string[2]", "y = StringNormalizer(s)", "it works on strings"),
        ("float[2]", "y = Gather(x, s)", "string tensors"),
        ("string[2]", "i = Cast<to = 7>(x) y = Cast<to = 8>(i)", "can only feed an encoder"),
        (
            "float[2, 1]",
            't = Cast<to = 8>(x) y = ml.OneHotEncoder<cats_strings = ["1"]>(t)',
            "only integers",
        ),
        (
            "int64",
            'm = ml.ZipMap<classlabels_strings = ["a", "b"]>(x) y = SequenceLength(m)',
            "can only be an output",
        ),
        (
            "string[2]",
            """y = If(p) <then_branch = a () => (string[2] t) { t = Identity(s) },
                          else_branch = b () => (string[2] e) { e = Identity(s) }>""",
            "string tensors",
        ),
    ],
)
def test_other_strings_are_refused(result: str, nodes: str, cause: str) -> None:
    text = f"g (string[2] s, float[2] x, bool p) => ({result} y) {{ {nodes} }}"
    assert cause in refusal(ml_model(text))


def test_a_zip_map_needs_a_label_for_each_column() -> None:
    text = f'g (float[2, 3] x) => ({MAPS} y) {{ y = ml.ZipMap<classlabels_strings = ["a"]>(x) }}'
    assert "ZipMap" in refusal(ml_model(text), INVALID)
