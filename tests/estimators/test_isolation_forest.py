import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from oddrow import IsolationForest, OddrowError

X = np.random.default_rng(0).normal(size=(600, 4))


def scores(rows=X, weights=None, **parameters):
    return IsolationForest(**{"random_state": 0} | parameters).fit(rows, sample_weight=weights).anomaly_score(rows)


@pytest.mark.parametrize(
    "parameter",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"max_samples": 1.5},
        {"max_samples": "all"},
        {"contamination": 0.6},
        {"max_features": 5},
        {"bootstrap": "yes"},
        {"n_jobs": 0},
        {"split": "best"},
        {"extension_level": -1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameter):
    with pytest.raises(OddrowError, match=next(iter(parameter)).replace("_", ".")):
        IsolationForest(**parameter).fit(X)


@pytest.mark.parametrize(
    "parameter",
    [{"max_samples": 0.1}, {"max_features": 2}, {"bootstrap": True}, {"split": "unbalanced"}, {"extension_level": 2}],
    ids=str,
)
def test_each_parameter_changes_the_forest_but_not_the_outlier(parameter):
    rows = np.r_[[[6, 6, 6, 6]], X]
    changed = scores(rows, **parameter)
    assert changed.argmax() == 0 and not np.array_equal(changed, scores(rows))


def test_the_signs_and_the_share_of_outliers():
    forest = IsolationForest(contamination=0.05, random_state=0).fit(X)
    assert (forest.predict(X) == -1).sum() == 30
    assert np.array_equal(forest.score_samples(X), -forest.anomaly_score(X))
    assert np.array_equal(forest.decision_function(X) < 0, forest.predict(X) == -1)


def test_a_warm_start_gives_the_forest_of_one_fit():
    forest = IsolationForest(n_estimators=10, warm_start=True, random_state=0).fit(X)
    assert np.array_equal(forest.set_params(n_estimators=30).fit(X).anomaly_score(X), scores(n_estimators=30))
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(X)
    with pytest.raises(OddrowError, match="at least the 30 trees"):
        forest.set_params(n_estimators=20).fit(X)


def test_rows_of_zero_weight_are_left_out():
    rows, weights = np.r_[X[:20], X + 50], np.r_[np.ones(20), np.zeros(600)]
    weighted = scores(rows, weights)
    assert weighted[20:].min() > np.median(weighted[:20]) and 0.4 < np.median(weighted[:20]) < 0.5


def test_heavy_rows_look_more_normal():
    rows, weights = np.r_[X[:30] + 6, X], np.r_[np.full(30, 100), np.ones(600)]
    assert scores(rows, weights)[:30].mean() < scores(rows)[:30].mean() - 0.05


def test_a_small_table_is_normalised_by_its_own_size():
    forest = IsolationForest(random_state=0).fit(X[:30])
    assert forest.max_samples_ == 30 and np.median(forest.anomaly_score(X[:30])) < 0.5


def test_neighbouring_seeds_give_independent_forests():
    first, second, distant = (scores(random_state=seed) for seed in (7, 8, 90_001))
    assert np.std(first - second) > 0.5 * np.std(first - distant) > 0


def test_a_random_state_object_repeats_too():
    assert np.array_equal(*(scores(random_state=np.random.RandomState(3)) for _ in range(2)))


def test_one_wide_column_does_not_blind_the_extended_forest():
    rows, y = X * [1000, 1, 1, 1], np.arange(600) < 10
    rows[y, 1:] += 5
    assert roc_auc_score(y, scores(rows, extension_level="full")) > 0.99


def test_a_grid_search_can_tune_it():
    y = np.where(np.arange(600) % 30, 1, -1)
    search = GridSearchCV(IsolationForest(random_state=0), {"n_estimators": [1, 50]}, scoring="roc_auc", cv=2)
    assert search.fit(X + 3 * (y < 0)[:, None], y).best_params_ == {"n_estimators": 50}


@pytest.mark.parametrize("max_samples", ["auto", 0.5, 200])
def test_whole_weights_equal_repeated_rows(max_samples):
    rows, weights = X[:100], np.random.default_rng(1).integers(8, size=100)
    repeated = IsolationForest(max_samples=max_samples, random_state=0).fit(np.repeat(rows, weights, axis=0))
    assert np.array_equal(scores(rows, weights, max_samples=max_samples), repeated.anomaly_score(rows))
