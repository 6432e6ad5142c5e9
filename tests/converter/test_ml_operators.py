"""The operators of ai.onnx.ml, against ONNX Runtime."""

from typing import Any

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from development.data_sets import Array
from support import f32, floats, i64, refusal
from support.nodes import Trial, node

ROWS = floats(40, 5)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def ml(name: str, x: Array = ROWS, opset: int = 3, **attributes: Any) -> Trial:
    results = 2 if name.endswith("Classifier") else 1
    return node(f"ai.onnx.ml.{name}", [x], results=results, opset=opset, **attributes)


def reals(count: int, seed: int = 0) -> list[float]:
    return [float(number) for number in floats(count, seed=seed)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_scaler(dtype: type) -> None:
    ml("Scaler", (9 * ROWS).astype(dtype), offset=reals(5), scale=reals(5, 1)).check()


@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer(norm: str) -> None:
    ml("Normalizer", f32([[1, -5, 2], [0, 0, 0], [-1, -2, -3]]), norm=norm).check()


def test_imputer() -> None:
    x = f32([[1, np.nan], [np.nan, 0]])
    ml("Imputer", x, imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan).check()
    ml("Imputer", i64([[1, -1]]), imputed_value_int64s=[2**60 + 1], replaced_value_int64=-1).check()


def test_one_hot_encoder() -> None:
    ml("OneHotEncoder", f32([[7], [2], [3]]), cats_int64s=[7, 1, 2]).check()
    ml("OneHotEncoder", i64([7, 2]), cats_int64s=[7, 1, 2], zeros=0).check()
    with pytest.raises(driver.PithError, match="unknown category"):
        ml("OneHotEncoder", i64([3]), cats_int64s=[7, 1, 2], zeros=0).run()


@pytest.mark.parametrize("count", [1, 2, 3, 8, 21])
def test_label_encoder_of_integers(count: int) -> None:
    keys = [int(key) for key in np.random.default_rng(count).permutation(30)[:count]]
    x = np.arange(-1, 31).reshape(4, 8)
    ml("LabelEncoder", x, keys_int64s=keys, values_floats=reals(count), default_float=9.0).check()


def test_label_encoder_finds_nan() -> None:
    keys, values = numpy_helper.from_array(f32([2.5, np.nan])), numpy_helper.from_array(i64([4, 5]))
    trial = ml("LabelEncoder", f32([np.nan, 0, 2.5]), 4, keys_tensor=keys, values_tensor=values)
    trial.check(i64([5, -1, 4]))


def test_feature_vectorizer_pads_and_crops() -> None:
    operands = [floats(3, 2), floats(3, 4)]
    node("ai.onnx.ml.FeatureVectorizer", operands, opset=1, inputdimensions=[3, 2]).check()


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf_vectorizer(mode: str) -> None:
    node(
        "TfIdfVectorizer",
        [np.random.default_rng(0).integers(0, 4, (3, 30))],
        mode=mode,
        min_gram_length=1,
        max_gram_length=3,
        max_skip_count=2,
        pool_int64s=[1, 9, 0, 1, 2, 2, 0, 1, 2, 2, 1, 0],
        ngram_counts=[0, 2, 6],
        ngram_indexes=[5, 4, 0, 1, 3, 2],
        weights=reals(6),
    ).check()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(transform: str) -> None:
    model: dict[str, Any] = {"coefficients": reals(15), "intercepts": reals(3)}
    ml("LinearRegressor", targets=3, post_transform=transform, **model).check()
    ml("LinearClassifier", classlabels_ints=[7, 3, 5], post_transform=transform, **model).check()


def test_probit() -> None:
    x = f32([[0.01], [0.3], [0.5], [0.9]])
    ml("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT").check()


def test_linear_classifier_of_one_row_with_one_score() -> None:
    model: dict[str, Any] = {"coefficients": reals(5), "intercepts": [0.5]}
    ml("LinearClassifier", ROWS[0], classlabels_ints=[4, 2], **model).check()


def machine(kernel: str, vectors: int) -> dict[str, Any]:
    return {
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
        "support_vectors": reals(5 * vectors),
    }


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(kernel: str, one_class: int) -> None:
    model = machine(kernel, 6) | {"coefficients": reals(6), "rho": [0.2]}
    ml("SVMRegressor", n_supports=6, one_class=one_class, **model).check()


def test_svm_with_features_far_from_zero() -> None:
    vectors = 1000 * floats(2, 5)
    model = machine("RBF", 2) | {"support_vectors": vectors.flatten().tolist()}
    x = vectors + ROWS[:2]
    ml("SVMRegressor", x, n_supports=2, coefficients=[1.0, 2.0], rho=[0.0], **model).check()


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_classifier(classes: int, calibrated: bool) -> None:
    counts, pairs = [2, 3, 1, 2][:classes], classes * (classes - 1) // 2
    model = machine("RBF", sum(counts))
    if calibrated:
        model |= {"prob_a": reals(pairs, 1), "prob_b": reals(pairs, 2)}
    ml(
        "SVMClassifier",
        classlabels_ints=[9, 4, 6, 1][:classes],
        vectors_per_class=counts,
        coefficients=reals((classes - 1) * sum(counts)),
        rho=[rho / 10 for rho in reals(pairs)],
        **model,
    ).check()


# Whole numbers, so that features often equal thresholds.
SPLIT_ROWS = np.where(floats(200, 5, seed=1) > 1, np.nan, floats(200, 5).round()).astype(np.float32)


def forest(prefix: str, targets: int, votes: int, positive: bool = False) -> dict[str, Any]:
    """Six full trees of 15 nodes with every kind of test, and `votes` votes in each leaf."""
    generator = np.random.default_rng(targets)
    tree, number = np.divmod(np.arange(90), 15)
    is_leaf = number >= 7
    modes = [f"BRANCH_{test}" for test in ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]]
    weights = floats(48 * votes)
    columns = {
        "nodes_treeids": tree,
        "nodes_nodeids": number,
        "nodes_modes": np.where(is_leaf, "LEAF", generator.choice(modes, 90)),
        "nodes_featureids": generator.integers(0, 5, 90),
        "nodes_values": floats(90).round(),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * number + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * number + 2),
        "nodes_missing_value_tracks_true": generator.integers(0, 2, 90),
        f"{prefix}_treeids": tree[is_leaf].repeat(votes),
        f"{prefix}_nodeids": number[is_leaf].repeat(votes),
        f"{prefix}_ids": np.arange(48 * votes) % targets,
        f"{prefix}_weights": abs(weights) / 9 if positive else weights,
    }
    return {name: column.tolist() for name, column in columns.items()}


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(("targets", "votes"), [(1, 1), (3, 3), (7, 2)])
def test_tree_regressor(targets: int, votes: int, aggregate: str) -> None:
    # ONNX Runtime drops the base value of a target that gets no vote.
    model = forest("target", targets, votes)
    if votes == targets:
        model["base_values"] = reals(targets)
    ml(
        "TreeEnsembleRegressor",
        SPLIT_ROWS,
        n_targets=targets,
        aggregate_function=aggregate,
        **model,
    ).check()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier(transform: str) -> None:
    model = forest("class", 4, 1) | {"base_values": reals(4), "post_transform": transform}
    ml("TreeEnsembleClassifier", SPLIT_ROWS, classlabels_int64s=[8, 2, 4, 6], **model).check()


def test_trees_take_an_input_of_unknown_rank() -> None:
    trial = ml("TreeEnsembleRegressor", n_targets=1, **forest("target", 1, 1))
    trial.model.graph.input[0].type.tensor_type.ClearField("shape")
    trial.check()


def test_a_target_without_votes_keeps_its_base_value() -> None:
    model = forest("target", 7, 2) | {"base_values": reals(7)}
    ml("TreeEnsembleRegressor", ROWS, n_targets=7, **model).check_by_specification()


@pytest.mark.parametrize("attributes", [{}, {"post_transform": "LOGISTIC", "base_values": [0.4]}])
def test_tree_classifier_with_one_score(attributes: dict[str, Any]) -> None:
    model = forest("class", 1, 1) | attributes
    ml("TreeEnsembleClassifier", SPLIT_ROWS, classlabels_int64s=[0, 1], **model).check()


def test_tree_classifier_with_one_probability() -> None:
    model = forest("class", 1, 1, positive=True) | {"classlabels_int64s": [0, 1]}
    ml("TreeEnsembleClassifier", ROWS, **model).check()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nodes_truenodeids", 0, "cycle"),
        ("nodes_falsenodeids", 99, "no node 99"),
        ("nodes_featureids", 5, "feature 5"),
        ("target_ids", 1, "target 1"),
    ],
)
def test_malformed_trees(name: str, value: int, message: str) -> None:
    model = forest("target", 1, 1)
    model[name][0] = value
    trial = ml("TreeEnsembleRegressor", n_targets=1, **model)
    assert message in refusal(trial.model, driver.INVALID)


def test_a_small_forest_cannot_ask_for_a_huge_table() -> None:
    count = 5000
    zeros, trees = [0] * count, list(range(count))
    nodes = dict.fromkeys(["nodeids", "featureids", "truenodeids", "falsenodeids"], zeros)
    nodes |= {"treeids": trees, "modes": ["LEAF"] * count, "values": [0.0] * count}
    votes = {"treeids": zeros, "nodeids": zeros, "ids": zeros, "weights": [1.0] * count}
    model = {f"nodes_{key}": column for key, column in nodes.items()}
    model |= {f"target_{key}": column for key, column in votes.items()}
    assert "5000 votes" in refusal(ml("TreeEnsembleRegressor", n_targets=1, **model).model)
