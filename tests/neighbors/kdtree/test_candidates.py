import numpy as np
import pytest

from oddrow.neighbors.index import build_index
from oddrow.neighbors.kdtree.candidates import find_candidates
from oddrow.neighbors.kdtree.group import RETIRED
from oddrow.runtime.threads import limit_threads
from tests.neighbors import naive
from tests.neighbors.hard_tables import hard_table, random_shape
from tests.neighbors.kdtree.test_tree_index import all_lists, assert_nearest


@pytest.mark.parametrize("seed", range(60))
def test_lists_from_candidates_hold_the_nearest_locations_and_all_ties(seed, most_rows=700):
    random = np.random.default_rng(seed)
    rows, _ = hard_table(random, *random_shape(random, most_rows))
    metric, k = random.choice(["euclidean", "euclidean", "cosine"]), int(random.choice([1, 2, 6, 21, 21, 97]))
    index = build_index(rows, metric)
    passes = index.nearest(k)
    with limit_threads(int(random.choice([1, -1]))):
        passes.candidates = find_candidates(index.search, passes.k)
    places = rows[index.first_rows]
    assert_nearest(all_lists(passes), range(len(places)), naive.distances(places, places, metric), k)


def test_a_wide_table_is_served_by_candidates_and_a_flat_one_by_the_tree():
    random = np.random.default_rng(0)
    rows = random.normal(size=(2001, 400))
    index = build_index(rows, "euclidean")
    passes = index.nearest(11)
    assert passes.candidates.counts.min() >= 11
    places, sample = rows[index.first_rows], [0, 15, 16, 999, 2000]
    assert_nearest(all_lists(passes), sample, naive.distances(places[sample], places, "euclidean"), 11)
    line = random.uniform(size=(2001, 1)) + 1e-3 * rows
    assert not len(build_index(line, "euclidean").nearest(11).candidates.counts)


def test_locations_with_more_ties_than_slots_are_retired():
    index = build_index(np.eye(200), "euclidean")
    assert (find_candidates(index.search, 3).limits == RETIRED).all()
