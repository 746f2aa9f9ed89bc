import math
from collections import Counter

import numpy as np
import polars as pl
import pytest

from oddrow.cases.benford import count_digits


def test_the_statistics_equal_those_from_the_amounts_as_text():
    cents = np.r_[np.random.default_rng(0).lognormal(9, 3, 3000).astype(int), 10 ** np.arange(14), 999, 99_999, -5000]
    pairs = Counter(int((str(one) + "0")[:2]) for one in cents if one > 0)
    n, law = sum(pairs.values()), {pair: math.log10(1 + 1 / pair) for pair in range(10, 100)}
    digits = count_digits(pl.Series(cents), 1)
    assert digits.counts.tolist() == [pairs[pair] for pair in law]
    assert digits.mad == pytest.approx(sum(abs(pairs[pair] / n - law[pair]) for pair in law) / 90)
    assert digits.chi_square == pytest.approx(sum((pairs[pair] - n * law[pair]) ** 2 / (n * law[pair]) for pair in law))
    assert count_digits(pl.Series(cents)).n == (cents >= 1000).sum()
