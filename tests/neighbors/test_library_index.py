import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, neighbors

from oddrow import DBSCAN, LocalOutlierFactor, OddrowError, dbscan_sweep
from oddrow.neighbors import library_index, pairs
from oddrow.neighbors.kdtree import nearest
from tests.neighbors import naive

METRICS = [
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 0.5}),
    ("minkowski", {"p": 2, "w": np.array([1.0, 0.2, 3.0])}),
    ("seuclidean", {"V": np.array([1.0, 0.2, 3.0])}),
    ("mahalanobis", {"VI": np.eye(3) + 0.3}),
    ("sqeuclidean", {}),
    ("canberra", {}),
    ("braycurtis", {}),
    ("correlation", {}),
    ("hamming", {}),
    (lambda a, b, column: abs(a[column] - b[column]), {"column": 1}),
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in pairs, library_index:
        monkeypatch.setattr(module, "BLOCK_PAIRS", 3000)


def table_with_copies(n_columns=3):
    random = np.random.default_rng(0)
    rows = random.random((90, n_columns))
    rows[:, 1] = rows[:, 1].round(1)
    return rows[random.permutation(np.r_[:70, [3] * 25, 4, 4])], rows[68:]


def assert_like_brute_force(X, new, between, from_new, **metric):
    lof = LocalOutlierFactor(7, **metric).fit(X)
    np.testing.assert_allclose(lof.anomaly_score(), naive.lof(between, 7), rtol=1e-9)
    np.testing.assert_allclose(lof.anomaly_score(new), naive.lof(between, 7, from_new), rtol=1e-9)
    np.testing.assert_allclose(lof.kneighbors()[0], np.sort(between)[:, 1:8], rtol=1e-9)
    eps = 1.0001 * np.quantile(between[between > 0], 0.03)
    for weights in np.random.default_rng(1).integers(-1, 4, len(between)) / 2, None:
        dbscan = DBSCAN(eps, min_samples=4, **metric).fit(X, sample_weight=weights)
        assert np.array_equal(dbscan.labels_, naive.dbscan(between, eps, 4, weights)[0])
    np.testing.assert_allclose(dbscan.anomaly_score(), naive.dbscan_scores(between, 4), rtol=1e-9)
    np.testing.assert_allclose(dbscan.anomaly_score(new), naive.dbscan_scores(between, 4, None, from_new), rtol=1e-9)


@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_other_metrics_equal_brute_force(metric, params):
    X, new = table_with_copies()
    new = new[2:] if metric == "correlation" else new  # SciPy puts a row up to 2e-16 from its own copy
    between = cdist(X, X, metric, **params) * (cdist(X, X) > 0)
    assert_like_brute_force(
        X, new, between, cdist(new, X, metric, **params), metric=metric, metric_params=params, p=None
    )


@pytest.mark.parametrize("kept", [0, 10**6])
@pytest.mark.parametrize("as_graph", [False, True])
def test_precomputed_distances_follow_the_rule_for_duplicates(as_graph, kept, monkeypatch):
    monkeypatch.setattr(nearest, "_ALWAYS_KEPT", kept)
    monkeypatch.setattr(nearest, "_KEPT_PER_NEIGHBOR", 0)
    X, new = table_with_copies()
    matrices = cdist(X, X), cdist(new, X)
    graphs = (
        neighbors.NearestNeighbors(algorithm="kd_tree").fit(X).kneighbors_graph(q, 60, "distance") for q in (X, new)
    )
    assert_like_brute_force(*(graphs if as_graph else matrices), *matrices, metric="precomputed")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("n_columns", [8, 400])
def test_sparse_rows_equal_dense_ones_even_with_a_timestamp(metric, n_columns):
    X, new = table_with_copies(n_columns)
    for rows in X, new:
        rows[:, 3:] *= rows[:, 3:] > 0.98
        rows[:, 0] += 1.7e9 * (metric != "cosine")
    X[:2] = 0
    matrices = (naive.distances(rows, X, metric) for rows in (X, new))
    assert_like_brute_force(sparse.csr_matrix(X), sparse.coo_array(new), *matrices, metric=metric)


def test_a_callable_is_given_sparse_rows():
    X = sparse.csr_array(np.array([[0.0], [1], [2], [9]]))
    assert DBSCAN(1, min_samples=3, metric=lambda a, b: abs(a - b).sum()).fit_predict(X).tolist() == [0, 0, 0, -1]


@pytest.mark.parametrize("metric", ["haversine", "nan_euclidean", "jaccard"])
@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
def test_labels_equal_scikit_learns(metric):
    random = np.random.default_rng(0)
    X = random.random((200, {"haversine": 2, "nan_euclidean": 3, "jaccard": 9}[metric]))
    X = {"haversine": X, "nan_euclidean": np.where(random.random(X.shape) < 0.03, np.nan, X), "jaccard": X > 0.5}[
        metric
    ]
    eps = 0.21 if metric == "jaccard" else 0.06
    expected = (
        cluster.DBSCAN(eps, metric="precomputed") if metric == "nan_euclidean" else cluster.DBSCAN(eps, metric=metric)
    )
    given = neighbors.NearestNeighbors(metric=metric).fit(X).radius_neighbors_graph(X, 9, "distance").toarray()
    labels = DBSCAN(eps, metric=metric).fit_predict(X)
    assert np.array_equal(labels, expected.fit_predict(given if metric == "nan_euclidean" else X))
    assert labels.min() < 0 <= labels.max()
    assert np.array_equal(dbscan_sweep(X, [eps], [5], metric=metric).noise(eps, 5), labels < 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_graph_that_is_not_symmetric_gives_scikit_learns_labels(seed):
    graph = neighbors.kneighbors_graph(np.random.default_rng(seed).normal(size=(300, 2)), 4, mode="distance")
    settings = {"eps": 0.3, "min_samples": 5, "metric": "precomputed"}
    assert np.array_equal(DBSCAN(**settings).fit_predict(graph), cluster.DBSCAN(**settings).fit_predict(graph))


def test_zero_distances_through_missing_values_do_not_chain():
    X = np.c_[np.arange(41.0) % 20, np.zeros(41)]
    X[39, 0], X[40, 0] = np.nan, 100
    scores = LocalOutlierFactor(5, metric="nan_euclidean").fit(np.r_[X, [[3, 1]]]).anomaly_score()
    assert np.isfinite(scores).all() and scores.argmax() == 40


def test_spreads_come_from_the_training_rows():
    X, new = table_with_copies()
    scores = LocalOutlierFactor(metric="seuclidean").fit(X).anomaly_score(new)
    np.testing.assert_allclose(scores, LocalOutlierFactor().fit(X / X.std(axis=0)).anomaly_score(new / X.std(axis=0)))


def test_memory_does_not_grow_with_the_number_of_pairs():
    X = np.random.default_rng(0).random((1200, 2))
    DBSCAN(9, metric="sqeuclidean").fit(X[:9])
    tracemalloc.start()
    labels = DBSCAN(9, metric="sqeuclidean").fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not labels.any() and peak < len(X) ** 2


@pytest.mark.parametrize(
    ("X", "metric", "message"),
    [
        (np.ones((5, 4)), "precomputed", "square"),
        (-np.ones((5, 5)), "precomputed", "Negative"),
        (sparse.csr_array(np.eye(5, k=1)), "precomputed", "fewer than k"),
        (np.r_[np.eye(4), np.ones((1, 4))], "correlation", "row 4"),
        (np.eye(5), "mahalanobis", "independent columns"),
        (np.eye(5), "euclidian", "one of .*euclidean"),
        (sparse.eye_array(100), "canberra", "toarray"),
    ],
)
def test_unusable_distances_are_refused(X, metric, message):
    with pytest.raises(OddrowError, match=message):
        LocalOutlierFactor(3, metric=metric).fit(X)
