import numpy as np
import polars as pl
import pytest
from scipy import stats

from oddrow.cases.chance import beyond_chance, binomial_tail, poisson_tail, student_tail


def test_the_tails_equal_scipys_distributions():
    counts, count = np.array([0, 1, 3, 10]), pl.col("count")
    for tail, expected in (
        (binomial_tail(count, pl.lit(10), pl.lit(0.1)), stats.binom.sf(counts - 1, 10, 0.1)),
        (poisson_tail(count, pl.lit(0.4)), stats.poisson.sf(counts - 1, 0.4)),
        (student_tail(count, 12), 2 * stats.t.sf(counts, 12)),
    ):
        assert pl.DataFrame({"count": counts}).select(tail).to_series().to_list() == pytest.approx(expected)


def test_with_equal_weights_the_test_is_benjamini_and_hochbergs():
    chances = np.random.default_rng(0).random(200) ** 2
    passed = beyond_chance(pl.DataFrame({"chance": chances}), pl.lit(1 / 200))["chance"].to_list()
    assert 0 < len(passed) < 200
    assert passed == chances[stats.false_discovery_control(chances) <= 0.25].tolist()
