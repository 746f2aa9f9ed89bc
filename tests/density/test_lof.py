from dataclasses import replace

import numpy as np
import pytest

from oddrow.density.lof import LofModel, fit_lof, lof_scores
from tests.neighbors import naive
from tests.neighbors.hard_tables import METRICS, hard_table, random_shape


@pytest.mark.parametrize("seed", range(100, 150))
def test_factors_equal_brute_force(seed, most_rows=400):
    random = np.random.default_rng(seed)
    rows, new = hard_table(random, *random_shape(random, most_rows))
    metric = random.choice(METRICS)
    ks = np.minimum(random.choice([1, 2, 5, 20, 20, 120], random.integers(1, 3)), max(1, len(rows) - 1))
    model, between = fit_lof(rows, ks, metric), naive.distances(rows, rows, metric)
    np.testing.assert_allclose(model.factors, [naive.lof(between, k) for k in ks], rtol=1e-11)
    expected = np.max([naive.lof(between, k, naive.distances(new, rows, metric)) for k in ks], axis=0)
    np.testing.assert_allclose(lof_scores(model, new), expected, rtol=1e-11)
    assert np.isfinite(model.factors).all()
    model.check()


@pytest.mark.parametrize(("common", "rare", "k"), [(37, 13, 13), (999, 1, 20), (500, 3, 5)])
def test_the_rarer_of_two_repeated_rows_scores_higher(common, rare, k):
    rows = np.repeat([[0.0], [1.0]], [common, rare], axis=0)
    model = fit_lof(rows, k)
    assert (model.training_scores[:common] == 1).all()
    assert (model.training_scores[common:] > 1.5).all()
    assert lof_scores(model, rows[:1]) == 1


def test_a_model_scores_by_its_own_constants():
    rows = np.repeat([[0.0], [1.0]], [37, 13], axis=0)
    released = LofModel(rows, "euclidean", (13,), *np.ones((3, 1, 50)))  # as 0.1.0 fitted and saved it
    assert lof_scores(released, np.array([[0.0], [1.0], [3.0]])) == pytest.approx([1, 1, 2])
    assert lof_scores(replace(fit_lof(rows[:37], 5), unlike_constant_rows=7.0), rows[-1:]) == 7
