import json

import numpy as np
import onnx
import pandas as pd
import pytest
import sklearn.ensemble

import oddrow
from oddrow.export import forests
from tests.export.running import run

VARIANTS = [{}, {"split": "unbalanced"}, {"extension_level": 1}, {"extension_level": 4}, {"extension_level": "full"}]


def awkward(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 12))
    X[:, 0] = 1.7e9 + random.integers(3600, size=n_rows)
    X[:, 1] *= 1e-12
    X[:, 2] = random.integers(2, size=n_rows)
    X[:, 3] = 5
    X[:, 4] = np.exp(2 * X[:, 4])
    X[random.random(X.shape) < 0.03] = np.nan
    return X


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_scores_agree_with_ours(settings):
    forest = oddrow.IsolationForest(random_state=0, **settings).fit(awkward(1000, 0))
    X = np.vstack([awkward(1000, 0), awkward(2001, 1)])
    X[0], X[1, 5], X[2, 1] = np.nan, 1e300, -1e300
    model = oddrow.to_onnx(forest)
    onnx.checker.check_model(model, full_check=True)
    scores = run(model, X)
    assert scores.shape == (len(X),)
    agrees = abs(scores - forest.anomaly_score(X)) < 1e-9
    assert agrees[:3].all()
    assert agrees.mean() >= (0.999 if "extension_level" in settings else 1)


@pytest.mark.parametrize("settings", VARIANTS[::2], ids=str)
def test_any_batch_size_and_infinity(settings):
    X = awkward(300, 0)
    forest = oddrow.IsolationForest(n_estimators=10, random_state=0, **settings).fit(X)
    model, expected = oddrow.to_onnx(forest), forest.anomaly_score(X)
    for n_rows in (0, 1, 2):
        np.testing.assert_allclose(run(model, X[:n_rows]), expected[:n_rows])
    X[4, 3], X[9, 7], expected[[4, 9]] = np.inf, -np.inf, np.nan
    np.testing.assert_allclose(run(model, X), expected)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("X", [np.ones((1, 2)), np.ones((50, 2)), np.eye(2), np.vstack([np.ones((40, 2)), [[1, 9]]])])
def test_trees_without_splits(X, level):
    forest = oddrow.IsolationForest(max_samples=min(len(X), 8), extension_level=level, random_state=0).fit(X)
    model = oddrow.to_onnx(forest)
    np.testing.assert_allclose(run(model, X), forest.anomaly_score(X))
    # onnxruntime 1.21 to 1.29 abort on a node whose two branches are one leaf.
    graph = next((node.attribute[0].g for node in model.graph.node if node.op_type == "Scan"), model.graph)
    (trees,) = (node for node in graph.node if node.op_type == "TreeEnsemble")
    lists = {attribute.name: attribute.ints for attribute in trees.attribute}
    ends = [zip(lists[f"nodes_{side}leafs"], lists[f"nodes_{side}nodeids"], strict=True) for side in ("true", "false")]
    assert all(left != right for left, right in zip(*ends, strict=True))


def test_size_follows_the_splits_not_the_columns():
    X = np.random.default_rng(0).normal(size=(300, 500))
    for level, most_bytes_a_split in ((0, 30), (1, 50)):
        forest = oddrow.IsolationForest(extension_level=level, random_state=0).fit(X)
        assert oddrow.to_onnx(forest).ByteSize() < most_bytes_a_split * forest.forest_.is_split.sum()


def test_column_names_travel_with_the_model():
    forest = oddrow.IsolationForest().fit(pd.DataFrame({"b": [1.0, 2, 3], "a, é": [4.0, 5, 7]}))
    (entry,) = oddrow.to_onnx(forest).metadata_props
    assert (entry.key, json.loads(entry.value)) == ("columns", ["b", "a, é"])


def test_other_models_are_refused():
    for model in (oddrow.IsolationForest(), sklearn.ensemble.IsolationForest(n_estimators=1).fit(np.eye(3))):
        with pytest.raises(oddrow.OddrowError, match="takes a fitted oddrow"):
            oddrow.to_onnx(model)


def test_a_forest_too_large_for_the_format_is_refused(monkeypatch):
    monkeypatch.setattr(forests, "_MOST_BYTES", 1000)
    with pytest.raises(oddrow.OddrowError, match="2 GB"):
        oddrow.to_onnx(oddrow.IsolationForest().fit(np.eye(9)))
