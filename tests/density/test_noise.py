import numpy as np
import pytest

from oddrow.density.clusters import find_clusters
from oddrow.density.noise import dbscan_scores, fit_dbscan
from oddrow.neighbors.index import build_index
from tests.neighbors import naive
from tests.neighbors.hard_tables import METRICS, hard_table, random_shape


def hard_setting(random, between):
    """An eps that is exactly some pair's distance, or just under it; a min_samples; and perhaps weights."""
    distances = np.unique(between[random.integers(len(between))])
    eps = distances[min(random.choice([1, 2, 5, 12, 40, 10**6]), len(distances) - 1)] or 1.0
    low, high = [(4, 5), (4, 5), (0, 2), (0, 20), (-6, 12)][random.integers(5)]
    weights = None if low == 4 else random.integers(low, high, len(between)) / 4
    return random.choice([eps, eps, np.nextafter(eps, 0)]), int(random.choice([1, 2, 3, 5, 12, 50])), weights


@pytest.mark.parametrize("seed", range(200, 260))
def test_labels_and_scores_equal_brute_force(seed, most_rows=500):
    random = np.random.default_rng(seed)
    rows, new = hard_table(random, *random_shape(random, most_rows))
    metric = random.choice(METRICS)
    index, between = build_index(rows, metric), naive.distances(rows, rows, metric)
    for _ in range(4):
        eps, min_samples, weights = hard_setting(random, between)
        labels, is_core = naive.dbscan(between, eps, min_samples, weights)
        clusters = find_clusters(index, eps, min_samples, weights)
        assert np.array_equal(clusters.is_core, is_core)
        assert np.array_equal(clusters.labels, labels)
    if weights is None or weights.min() >= 0:
        model = fit_dbscan(rows, eps, min_samples, metric, weights)
        assert np.array_equal(model.training_scores, naive.dbscan_scores(between, min_samples, weights))
        assert np.array_equal(model.training_scores > eps, labels < 0)
        assert np.array_equal(model.core_distances <= eps, is_core)
        expected = naive.dbscan_scores(between, min_samples, weights, naive.distances(new, rows, metric))
        assert np.array_equal(dbscan_scores(model, new), expected)
        model.check()
