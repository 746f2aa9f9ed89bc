import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import oddrow


def table(n_rows, odd_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 8))
    X[odd_rows, 3] += 20
    return X


@pytest.mark.parametrize(("contamination", "count"), [("auto", 20), (0.05, 100)])
def test_they_are_the_blame_for_the_top_rows(contamination, count):
    X = table(2000, slice(20))
    forest = oddrow.IsolationForest(contamination=contamination, random_state=0).fit(X)
    blame = forest.explain(X[np.argsort(forest.anomaly_score(X))[-count:]]).clip(0).sum(axis=0)
    X[:] = 0
    np.testing.assert_allclose(forest.feature_importances_, blame / blame.sum())
    assert forest.feature_importances_.argmax() == 3


def test_a_large_table_is_sampled_and_neither_held_nor_pickled():
    X = table(200_000, slice(-1000, None))
    forest, table_alive = oddrow.IsolationForest(n_estimators=50, random_state=0).fit(X), weakref.ref(X)
    del X
    assert table_alive() is None
    saved = pickle.dumps(forest)
    assert len(saved) < len(pickle.dumps(forest.forest_)) + 2000
    np.testing.assert_array_equal(pickle.loads(saved).feature_importances_, forest.feature_importances_)
    assert forest.feature_importances_.argmax() == 3


def test_a_contamination_finds_anomalies_too_rare_for_a_sample():
    X = table(100_000, slice(10))
    X[:10, 4:6] = 20
    forest = oddrow.IsolationForest(contamination=1e-4, random_state=0).fit(X)
    assert np.flatnonzero(forest.feature_importances_ > 0.2).tolist() == [3, 4, 5]


@pytest.mark.parametrize("contamination", ["auto", 0.01])
def test_rows_of_weight_zero_are_left_out(contamination):
    X = table(1000, slice(10))
    X[10:40, 6] = 500
    forest = oddrow.IsolationForest(contamination=contamination, random_state=0)
    assert forest.fit(scipy.sparse.csr_array(X), sample_weight=X[:, 6] < 500).feature_importances_.argmax() == 3


def test_they_follow_the_latest_fit():
    forest = oddrow.IsolationForest(random_state=0)
    with pytest.raises(NotFittedError):
        _ = forest.feature_importances_
    X = table(500, slice(5))
    assert [forest.fit(rows).feature_importances_.argmax() for rows in (X, X[:, ::-1])] == [3, 4]
    assert not forest.fit(np.ones((9, 2))).feature_importances_.any()
