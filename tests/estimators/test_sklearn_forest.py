import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn.ensemble

import oddrow
from oddrow.forest.model import average_path_length


def rows(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 5)) * [1, 1e-9, 1e6, 1, 0] + [0, 0, 0, 500, 3]
    X[:, 0] = X[:, 0].round()
    return X.astype(np.float32)


@pytest.mark.parametrize("settings", [{}, {"split": "unbalanced", "max_features": 2}, {"contamination": 0.1}])
def test_scikit_learn_gives_the_same_scores(settings):
    ours = oddrow.IsolationForest(n_estimators=20, random_state=0, **settings).fit(
        pd.DataFrame(rows(0), columns=[*"abcde"])
    )
    theirs, X = pickle.loads(pickle.dumps(ours.to_sklearn())), rows(1)
    tree = theirs.estimators_[0].tree_
    X[:2, tree.feature[0]] = cut = np.float32(tree.threshold[0])
    X[1, tree.feature[0]], X[2::7, 2] = np.nextafter(cut, np.float32(np.inf)), np.nan
    X = pd.DataFrame(X, columns=[*"abcde"])
    assert type(theirs) is sklearn.ensemble.IsolationForest
    np.testing.assert_allclose(theirs.decision_function(X), ours.decision_function(X), atol=1e-7)


def test_shap_values_add_up_to_the_path_length():
    import shap

    ours, X = oddrow.IsolationForest(n_estimators=20, random_state=0).fit(rows(0)), rows(1)[:20]
    X[0] = [0, 0, 0, 520, 3]
    explainer = shap.TreeExplainer(ours.to_sklearn())
    values = explainer.shap_values(X)
    np.testing.assert_allclose(values.sum(axis=1) + explainer.expected_value, ours.path_length(X), atol=1e-5)
    assert values[0].argmin() == 3 and not values[:, 4].any()
    assert abs(explainer.expected_value - average_path_length(256)) < 3


def test_skl2onnx_converts_it():
    from skl2onnx import to_onnx

    ours, X = oddrow.IsolationForest(n_estimators=3, max_features=3, random_state=0).fit(rows(0)), rows(1)
    model = to_onnx(ours.to_sklearn(), X[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    labels, scores = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": X})
    np.testing.assert_allclose(scores.ravel(), ours.decision_function(X), atol=1e-5)
    np.testing.assert_array_equal(labels.ravel(), ours.predict(X))


def test_trees_without_splits():
    X = np.ones((20, 2))
    np.testing.assert_allclose(oddrow.IsolationForest(n_estimators=2).fit(X).to_sklearn().score_samples(X), -0.5)


def test_what_scikit_learn_cannot_hold_is_said():
    X = rows(0).astype(float)
    with pytest.raises(oddrow.OddrowError, match="hyperplanes"):
        oddrow.IsolationForest(extension_level=1).fit(X).to_sklearn()
    X[:, 3] += 1.7e9
    with pytest.warns(UserWarning, match="detail of column 3,"):
        oddrow.IsolationForest().fit(X).to_sklearn()
