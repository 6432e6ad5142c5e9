"""Sessions take and return strings and maps as ONNX Runtime does."""

from typing import Any

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pith
from support import converted, f32, floats, i64, parse, reference_outputs
from support.classifiers import JOINED, MAPS, PIPELINE, PIPELINE_FEED, ml_model, strings


def session_of(model: onnx.ModelProto, *flags: str) -> pith.Session:
    with converted(model, flags) as path:
        return pith.Session(path.read_bytes())


def assert_same(ours: Any, theirs: Any) -> None:
    assert type(ours) is type(theirs)
    if isinstance(theirs, list):
        assert [list(row) for row in ours] == [list(row) for row in theirs]
        assert ours == [pytest.approx(row, abs=1e-6) for row in theirs]
    elif theirs.dtype == np.float32:
        assert_allclose(ours, theirs, atol=1e-6, strict=True)
    else:
        assert_array_equal(ours, theirs, strict=True)


def check(model: onnx.ModelProto, feed: dict[str, Any]) -> None:
    expected = reference_outputs(model, feed).values()
    for ours, theirs in zip(session_of(model).run(None, feed), expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("rows", [3, 0])
def test_a_pipeline(rows: int) -> None:
    check(ml_model(PIPELINE), {name: column[:rows] for name, column in PIPELINE_FEED.items()})


def test_columns_that_are_joined_and_imputed() -> None:
    feed = {"city": strings([["Oslo"], [""], ["Rome"]]), "year": i64([[2019], [2020], [-7]])}
    check(ml_model(JOINED), feed)


@pytest.mark.parametrize(
    "classifier",
    [
        """SVMClassifier<kernel_type = "LINEAR", kernel_params = [1.0, 0.0, 1.0], rho = [0.1],
           support_vectors = [1.0, 0.0, 0.0, 1.0], vectors_per_class = [1, 1],
           coefficients = [1.0, -1.0], prob_a = [-2.0], prob_b = [0.0],""",
        """TreeEnsembleClassifier<nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
           nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0],
           nodes_values = [0.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
           nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0], class_nodeids = [1, 2],
           class_ids = [0, 0], class_weights = [-1.0, 2.0], post_transform = "LOGISTIC",""",
    ],
    ids=["svm", "trees"],
)
def test_classifiers(classifier: str) -> None:
    text = f"""g (float[n, 2] x) => (string[n] label, {MAPS} chances) {{
      label, scores = ml.{classifier} classlabels_strings = ["b", "a"]>(x)
      chances = ml.ZipMap<classlabels_strings = ["b", "a"]>(scores)
    }}"""
    check(ml_model(text), {"x": floats(9, 2)})


def test_maps_behind_an_identity() -> None:
    text = f"""g (float[1, 2] x) => ({MAPS} y) {{
      maps = ml.ZipMap<classlabels_strings = ["b", "a"]>(x)
      y = Identity(maps)
    }}"""
    assert session_of(ml_model(text)).run(None, {"x": f32([[1, 2]])}) == [[{"a": 2, "b": 1}]]


@pytest.mark.parametrize("shape", [(4, 3), (3,)])
def test_maps_with_integer_keys(shape: tuple[int, ...]) -> None:
    text = f"""g (float{list(shape)} x) => (seq(map(int64, float)) y) {{
      y = ml.ZipMap<classlabels_int64s = [7, -3, 9007199254740993]>(x)
    }}"""
    check(ml_model(text), {"x": floats(*shape)})


@pytest.mark.parametrize(
    "classes",
    [
        'Constant<value = string[3] {"b", "a", "b"}>()',
        'Constant<value_strings = ["b", "a", "b"]>()',
        "Identity(listed)",
    ],
)
def test_labels_that_are_picked_from_a_constant(classes: str) -> None:
    text = f"""g (float[n, 3] x) => (string[n] label)
    <string[3] listed = {{"b", "a", "b"}}, int64[1] flat = {{-1}}> {{
      classes = {classes}
      best = ArgMax<axis = 1>(x)
      picked = ml.ArrayFeatureExtractor(classes, best)
      label = Reshape(picked, flat)
    }}"""
    check(ml_model(text), {"x": floats(9, 3)})


@pytest.mark.parametrize(
    "encoder",
    [
        'CategoryMapper<cats_strings = ["a", "b"], cats_int64s = [5, 1], default_int64 = 9>',
        'LabelEncoder<classes_strings = ["a", "b"], default_string = "other">',
    ],
)
def test_encoders_that_map_either_way(encoder: str) -> None:
    text = f"""g (string[3] s, int64[3] i) => (int64[3] numbers, string[3] texts) {{
      numbers = ml.{encoder}(s)
      texts = ml.{encoder}(i)
    }}"""
    check(ml_model(text, 1), {"s": strings(["b", "?", "a"]), "i": i64([1, 5, 0])})


def test_strings_to_strings_with_a_default_input() -> None:
    text = """g (string[2] s) => (string[2] y) <string[2] s = {"b", "new"}> {
      y = ml.LabelEncoder<keys_strings = ["a", "b"], values_strings = ["b", "c"]>(s)
    }"""
    check(ml_model(text), {"s": strings(["a", "c"])})
    check(ml_model(text), {})


def test_a_column_that_the_pipeline_drops() -> None:
    model = parse("g (string[n] name, float[n] x) => (float[n] y) { y = Neg(x) }")
    check(model, {"name": strings(["a"]), "x": f32([1])})


def test_every_form_of_strings() -> None:
    session = session_of(ml_model(PIPELINE))
    city = PIPELINE_FEED["city"]
    for form in city.tolist(), city.astype(str), np.char.encode(city.astype(str)):
        [label] = session.run(["label"], PIPELINE_FEED | {"city": form})
        assert label.tolist() == ["no", "yes", "maybe"]
    with pytest.raises(pith.InvalidInputError, match="'city' takes strings, not int64"):
        session.run(None, PIPELINE_FEED | {"city": i64([[0], [1], [0]])})


@pytest.mark.parametrize("flags", [[], ["--dim=n=1"], ["--math=fast"]])
def test_an_unknown_category_fails_where_the_encoder_says_so(flags: list[str]) -> None:
    feed = {"city": [["Oslo"]], "size": [["XL"]], "age": [[1]]}
    with pytest.raises(pith.InvalidInputError, match=r"OneHotEncoder.*unknown category"):
        session_of(ml_model(PIPELINE), *flags).run(None, feed)


def test_ports() -> None:
    session = session_of(ml_model(PIPELINE))
    ports = session.get_inputs() + session.get_outputs()
    assert [(port.dtype, port.container, port.labels) for port in ports] == [
        ("object", "tensor", ("Oslo", "Köln")),
        ("object", "tensor", ("S", "L")),
        ("float32", "tensor", None),
        ("object", "tensor", ("no", "yes", "maybe")),
        ("float32", "maps", ("no", "yes", "maybe")),
    ]


def test_metadata_keeps_its_zeros() -> None:
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    onnx.helper.set_model_props(model, {"vocabulary": "a\0b\0"})
    assert session_of(model).metadata == {"vocabulary": "a\0b\0"}
