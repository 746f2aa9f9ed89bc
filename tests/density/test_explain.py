import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.density.explain import distance_shares
from oddrow.density.lof import fit_lof
from oddrow.density.noise import fit_dbscan
from tests.neighbors import naive

X = np.random.default_rng(0).normal(size=(200, 5))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_shares_are_the_mean_over_the_nearest_rows(metric):
    points = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    gaps = abs(points[:, None] - points[np.argsort(naive.distances(X, X, metric))[:, 1:7]])
    parts = {"manhattan": gaps, "chebyshev": gaps == gaps.max(axis=2, keepdims=True)}.get(metric, gaps**2)
    expected = (parts / parts.sum(axis=2, keepdims=True)).mean(axis=1)
    for model in fit_lof(X, 6, metric), fit_dbscan(X, 1, 7, metric):
        np.testing.assert_allclose(distance_shares(model, X), expected, atol=1e-12)


def test_a_rows_own_copies_are_passed_over():
    rows = np.r_[[[0, 0, 0, 30, 0]] * 40, X]
    assert distance_shares(fit_lof(rows, 5), rows[:1])[0, 3] > 0.95


def test_among_identical_rows_no_column_stands_out():
    shares = distance_shares(fit_lof(np.ones((9, 2)), 3), [[1, 1], [1, 1e300]])
    assert shares.tolist() == [[0.5, 0.5], [0, 1]]


def test_other_metrics_are_refused():
    with pytest.raises(OddrowError, match="euclidean, manhattan"):
        distance_shares(fit_lof(X, 3, "canberra"), X)
