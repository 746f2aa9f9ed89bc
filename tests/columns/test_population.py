import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddrow.columns.population import BatchedPopulation, Population, row_hashes, within_share


class Batches(BatchedPopulation):
    def __init__(self, batches, seed):
        super().__init__(sum(map(len, batches)), batches[0].shape[1], seed)
        self.batches = batches

    def fold(self, tally, merge):
        return functools.reduce(merge, map(tally, self.batches))

    def distinct_within(self, share):
        hashes = [row_hashes(batch, self.seed) for batch in self.batches]
        groups = ([np.unique(own[own % 3 == group], return_counts=True) for own in hashes] for group in range(3))
        return [within_share(parts, share) for parts in groups]


def naive_sample(values, size, seed):
    hashes, places, seen = row_hashes(values, seed).tolist(), [], {}
    for row, own in enumerate(hashes):
        seen[own] = seen.get(own, -1) + 1
        places.append(((seen[own] + (own >> 11) / 2**53) / hashes.count(own), own, row))
    return values[[row for *_, row in sorted(places)[:size]]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 600), st.integers(1, 700), st.sampled_from([2, 12, 10**6]), st.integers(0, 2**63 - 1))
def test_a_sample_is_the_same_in_any_order_and_any_batches(n_rows, size, levels, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, levels, (n_rows, 2)).astype(float)
    expected, shuffled = naive_sample(values, size, seed), np.asfortranarray(rng.permutation(values))
    for rows in Population(shuffled, seed), Batches(np.array_split(shuffled, min(n_rows, 7)), seed):
        np.testing.assert_array_equal(rows.sample(size // 3), expected[: size // 3])
        np.testing.assert_array_equal(rows.sample(size), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_is_uniform_even_over_copies_and_over_rows_drawn_with_its_seed(seed):
    values = np.random.default_rng(seed).random((100_000, 1))
    values[values > 0.3] = 1
    sample = Population(values, seed).sample(4000)
    assert np.mean(sample == 1) == pytest.approx(0.7, abs=0.03)
    assert sample[sample < 1].mean() == pytest.approx(0.15, abs=0.01)


def test_rows_hash_alike_only_if_their_values_are_equal():
    grid = np.stack(np.meshgrid(*[np.arange(-4.0, 5)] * 5), axis=-1).reshape(-1, 5)
    assert len(np.unique(row_hashes(grid))) == len(grid)
    assert len(np.unique(row_hashes(np.array([[0.0, np.nan], [-0.0, -np.nan]])))) == 1


def test_results_for_a_sample_of_every_row_go_back_to_their_rows():
    values = np.random.default_rng(1).integers(0, 30, (200, 1)).astype(float)
    rows = Population(values)
    assert rows.in_table_order(rows.sample(50)[:, 0]) is None
    np.testing.assert_array_equal(rows.in_table_order(rows.sample(500)[:, 0]), values[:, 0])
