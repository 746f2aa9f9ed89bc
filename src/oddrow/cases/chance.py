"""Tail probabilities as Polars expressions, and the test that a pattern must pass to be listed."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

FALSE_SHARE = 0.25  # of a check's cases that may be chance; an honest ledger then gets a case one time in four
_LEAST = 1e-300  # keeps logarithms finite


def binomial_tail(count: pl.Expr, trials: pl.Expr, share: pl.Expr) -> pl.Expr:
    """The chance of ``count`` or more."""
    terms = count.clip(1e-9), (trials - count + 1).clip(1e-9), share.clip(0, 1)
    return _applied(special.betainc, terms)


def poisson_tail(count: pl.Expr, mean: pl.Expr) -> pl.Expr:
    """The chance of ``count`` or more."""
    return _applied(special.gammainc, (count.clip(1e-9), mean))


def student_tail(distance: pl.Expr, freedom: int) -> pl.Expr:
    """The chance of lying so many deviations from the middle, on either side."""
    return _applied(special.betainc, (pl.lit(freedom / 2), pl.lit(0.5), freedom / (freedom + distance**2)))


def _applied(function: np.ufunc, terms: tuple[pl.Expr, ...]) -> pl.Expr:
    def apply(series: Sequence[pl.Series]) -> pl.Series:
        return pl.Series(function(*(one.to_numpy() for one in series)))

    return pl.map_batches([term.cast(pl.Float64) for term in terms], apply, pl.Float64).clip(_LEAST, 1)


def beyond_chance(patterns: pl.DataFrame, weight: pl.Expr, false_share: float = FALSE_SHARE) -> pl.DataFrame:
    """The patterns whose ``chance`` is too small for all the places in which the check looked.

    This is Benjamini and Hochberg's procedure with weights, which sum to at most 1 over those places. Where the weight
    is a share of the money, a large pattern needs less evidence than a small one.
    """
    expected = patterns.select(pl.col("chance") / weight).to_series()
    ordered = expected.sort()
    passing = ordered.filter(ordered <= false_share * pl.int_range(1, len(ordered) + 1, eager=True))
    return patterns.filter(expected <= passing[-1]) if len(passing) else patterns.clear()
