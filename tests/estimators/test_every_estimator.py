"""Ordinary data that other libraries get wrong, and the habits that all three estimators share."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oddrow import DBSCAN, IsolationForest, LocalOutlierFactor, OddrowError


@pytest.fixture(params=[IsolationForest(random_state=0), LocalOutlierFactor(), DBSCAN(0.5)], ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture
def X():
    """On a grid of 2**-16, so that shifting by 1.7e9 rounds nothing. The first row is an outlier."""
    rows = np.round(np.random.default_rng(0).normal(size=(1000, 3)) * 2**16) / 2**16
    rows[0] = 7, 5, -6
    return rows


def results(model, X):
    return model.fit_predict(X), model.anomaly_score(X)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="no float here holds a 64-bit integer")
@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, lambda columns: columns["when"][:, None]])
def test_nanosecond_timestamps_keep_their_last_digit(model, X, table):
    ticks = np.round(3 * X[:, 0]).astype(np.int64)
    near, far = (table({"when": start + ticks, "amount": X[:, 1]}) for start in (0, 1_700_000_000_123_456_789))
    (labels, scores), blame = results(model, near), model.explain(near[:5])
    far_labels, far_scores = results(model, far)
    assert np.array_equal(labels, far_labels)
    np.testing.assert_allclose(far_scores, scores, rtol=1e-12)
    np.testing.assert_allclose(model.explain(far[:5]), blame, atol=0.1)  # a forest's cuts may round past a tie


def test_results_do_not_depend_on_a_columns_origin(model, X):
    labels, scores = results(model, X)
    shifted_labels, shifted_scores = results(model, X + np.array([1.7e9, 0, 0]))
    assert np.array_equal(labels, shifted_labels) and labels[0] == -1 and shifted_scores.argmax() == 0
    np.testing.assert_allclose(shifted_scores, scores, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-250, 1e-12, 1e12, 1e250])
def test_results_do_not_depend_on_units(model, X, unit):
    labels, scores = results(model, X)
    if isinstance(model, DBSCAN):
        model.eps, scores = model.eps * unit, scores * unit
    scaled = results(model, X * ([unit, 1, 1] if isinstance(model, IsolationForest) else unit))
    assert np.array_equal(scaled[0], labels)
    np.testing.assert_allclose(scaled[1], scores, rtol=1e-9)


@pytest.mark.parametrize(
    ("container", "name"),
    [(np.array, "2"), (sparse.csr_array, "2"), (lambda X: pd.DataFrame(X, columns=list("abc")), "'c'")],
)
def test_infinity_is_refused_by_column_and_row(model, X, container, name):
    spoiled = X.copy()
    spoiled[17, 2] = -np.inf
    for call in model.fit(container(X)).anomaly_score, model.fit:
        with pytest.raises(OddrowError, match=f"column {name} contains infinity in row 17"):
            call(container(spoiled))


def test_identical_rows_are_all_normal(model):
    labels, scores = results(model, np.full((1000, 3), 0.1))
    assert labels.min() >= 0
    assert set(scores) == {{IsolationForest: 0.5, LocalOutlierFactor: 1, DBSCAN: 0}[type(model)]}


@pytest.mark.filterwarnings("ignore:n_neighbors .* is greater")
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_a_few_rows_give_a_result_or_a_clear_error(model, X, n_rows):
    if isinstance(model, LocalOutlierFactor) and n_rows == 1:
        with pytest.raises(OddrowError, match="n_samples = 1"):
            model.fit(X[:1])
    else:
        assert (results(model, X[:n_rows])[1] > 0).sum() == n_rows


def test_a_sentinel_leaves_its_column_precise(model, X):
    X[0], X[1] = (7, 0, 0), (-999999999, 0, 0)
    labels, scores = results(model, X)
    assert labels[0] == labels[1] == -1
    if isinstance(model, IsolationForest):
        assert scores[0] > model.anomaly_score([[0, 0, 0]])[0] + 0.1
    else:
        assert np.array_equal(np.delete(scores, 1), results(model, np.delete(X, 1, axis=0))[1])


def test_threads_and_batches_give_identical_bits(model):
    X = np.random.default_rng(0).standard_t(3, size=(20_000, 3)).round(1)
    one, two = (results(model.set_params(n_jobs=n_jobs), X) for n_jobs in (1, 2))
    assert np.array_equal(one, two)
    batches = [model.anomaly_score(batch) for batch in np.split(X, [1, 2, 19, 1000])]
    assert np.array_equal(np.concatenate(batches), one[1])


@pytest.mark.parametrize("container", [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, np.float32])
def test_every_container_gives_the_same_result(model, X, container):
    assert np.array_equal(results(model, X), results(model, container(X)))


def test_changing_the_table_after_the_fit_changes_nothing(model, X):
    original, untouched = X.copy(), clone(model).fit(X.copy())
    model.fit(X)
    X[:] = 0
    for fitted in model, pickle.loads(pickle.dumps(model)):
        assert np.array_equal(fitted.anomaly_score(original), untouched.anomaly_score(original))
        assert np.array_equal(fitted.explain(original[:5]), untouched.explain(original[:5]))


def test_a_second_fit_forgets_the_first(model, X):
    model.fit(pd.DataFrame(X, columns=list("abc"))).anomaly_score(pd.DataFrame(X, columns=list("abc")))
    assert np.array_equal(results(model, X[:300, :2]), results(clone(model), X[:300, :2]))
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="3 features"):
        model.anomaly_score(X)


def test_it_ends_a_pipeline(model, X):
    labels = make_pipeline(StandardScaler(), clone(model)).fit_predict(X)
    assert np.array_equal(labels, model.fit_predict(StandardScaler().fit_transform(X)))


def test_the_planted_column_is_blamed(model, X):
    assert model.fit(X).explain(9 * np.eye(3)).argmax(axis=1).tolist() == [0, 1, 2]


def test_scoring_needs_a_fit(model, X):
    with pytest.raises(NotFittedError):
        model.anomaly_score(X)


TIMES = pd.date_range("2025-01-01", periods=30)


@pytest.mark.parametrize(
    ("cells", "what"),
    [(TIMES, "times"), (TIMES.tz_localize("UTC"), "times"), (TIMES - TIMES[0], "times"), (["shop"] * 30, "text")],
    ids=["datetime", "zoned", "duration", "text"],
)
def test_a_column_that_is_not_numbers_is_named(model, cells, what):
    frame = pd.DataFrame({"amount": np.arange(30.0), "seen": cells})
    for table in frame, frame[["seen"]], pa.table(frame):
        with pytest.raises(OddrowError, match=f"column 'seen' holds {what}.*oddrow.Detector"):
            model.fit(table)
