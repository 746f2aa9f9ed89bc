import numpy as np
import pytest

from oddrow.neighbors.index import build_index
from oddrow.neighbors.kdtree import nearest, tree_index
from oddrow.neighbors.nearest_rows import nearest_rows
from tests.neighbors import naive
from tests.neighbors.hard_tables import METRICS, hard_table, random_shape


def all_lists(each_block):
    found = {}

    def keep(lists):
        for row, start, stop in zip(lists.rows, lists.starts[:-1], lists.starts[1:], strict=True):
            assert row not in found
            found[row] = lists.locations[start:stop].copy(), lists.distances[start:stop].copy()

    each_block(keep)
    return found


def assert_nearest(found, queries, distances, k):
    for query, row in zip(queries, distances, strict=True):
        order = np.argsort(row, kind="stable")
        order = order[row[order] <= row[order[min(k, len(row)) - 1]] * naive.TIE]
        assert np.array_equal(found[query][0], order)
        assert np.array_equal(found[query][1], row[order])


@pytest.mark.parametrize("seed", range(60))
def test_lists_hold_the_nearest_locations_and_all_ties(seed, most_rows=500):
    random = np.random.default_rng(seed)
    rows, new = hard_table(random, *random_shape(random, most_rows))
    metric, k = random.choice(METRICS), int(random.choice([1, 2, 6, 21, 21, 97, 400]))
    index = build_index(rows, metric)
    places = rows[index.first_rows]
    between = naive.distances(places, places, metric)
    assert (between == 0).sum() == len(places)
    assert not naive.distances(rows, places, metric)[np.arange(len(rows)), index.locations].any()
    assert_nearest(all_lists(index.nearest(k)), range(len(places)), between, k)
    assert_nearest(all_lists(index.nearest(k, new)), range(len(new)), naive.distances(new, places, metric), k)


@pytest.mark.parametrize("seed", range(6))
def test_large_tables_at_sampled_rows(seed):
    random = np.random.default_rng(seed)
    rows, _ = hard_table(random, random.integers(9000, 40_000), random.choice([1, 2, 3, 5]))
    metric = random.choice([name for name in METRICS if name != "cosine"])
    index = build_index(rows, metric)
    places = rows[index.first_rows]
    sample = random.integers(len(places), size=40)
    distances = naive.distances(places[sample], places, metric)
    assert_nearest(all_lists(index.nearest(11)), sample, distances, 11)
    radius = np.sort(distances[0])[min(30, len(places) - 1)]
    is_dense, _ = index.is_dense(radius, np.ones(len(places)), 31)
    assert np.array_equal(is_dense[sample], (distances <= radius).sum(axis=1) >= 31)


def test_lists_that_are_too_long_to_keep_are_found_again(monkeypatch):
    monkeypatch.setattr(nearest, "_ALWAYS_KEPT", 5000)
    monkeypatch.setattr(tree_index, "_BLOCK_ENTRIES", 500)
    index = build_index(np.eye(200), "euclidean")
    each_block = index.nearest(3)
    for _ in range(2):
        assert_nearest(all_lists(each_block), range(200), np.sqrt(2) * (1 - np.eye(200)), 3)
    assert any(kept is None for *_, kept in each_block.blocks)


@pytest.mark.parametrize("seed", range(10))
def test_nearest_rows_are_exactly_k_distinct_other_rows(seed):
    random = np.random.default_rng(seed)
    rows, new = hard_table(random, 150, 3)
    index, k = build_index(rows, "euclidean"), int(random.choice([1, 7, 149]))
    for queries in None, new:
        matrix = naive.distances(rows if queries is None else new, rows, "euclidean")
        if queries is None:
            np.fill_diagonal(matrix, np.inf)
        distances, found = nearest_rows(index, k, queries)
        assert np.array_equal(distances, np.sort(matrix)[:, :k])
        assert np.array_equal(distances, np.take_along_axis(matrix, found, 1))
        assert np.diff(np.sort(found)).all()


def test_negative_zero_is_zero():
    assert len(build_index([[0.0, 1.0], [-0.0, 1.0]], "euclidean").first_rows) == 1
