"""The leading digits of a ledger's amounts, beside those that Benford's law expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

PAIRS = np.arange(10, 100)
SHARES = np.log10(1 + 1 / PAIRS)
SMALLEST = 1000  # cents: Nigrini leaves out amounts under 10, which are immaterial and may lack a second digit
_SHOWN = 10


def power(cents: pl.Expr) -> pl.Expr:
    """The power of ten at or below a positive whole number."""
    return pl.lit(10, pl.Int64).pow((cents.cast(pl.Float64) + 0.5).log10().floor().cast(pl.UInt32))


def leading_pair(cents: pl.Expr) -> pl.Expr:
    return (cents * 10) // power(cents)


@dataclass(frozen=True, eq=False)
class Digits:
    """``counts`` has one count for each of ``PAIRS``."""

    counts: np.ndarray
    repeated: list[tuple[int, int]]  # the commonest amounts in cents, and how often each occurs

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def expected(self) -> np.ndarray:
        return self.n * SHARES

    @property
    def mad(self) -> float:
        """The mean absolute deviation of the shares of the first two digits."""
        return float(np.abs(self.counts - self.expected).mean() / max(1, self.n))

    @property
    def first_digit_mad(self) -> float:
        return float(np.abs((self.counts - self.expected).reshape(9, 10).sum(axis=1)).mean() / max(1, self.n))

    @property
    def chi_square(self) -> float:
        return float(((self.counts - self.expected) ** 2 / self.expected).sum()) if self.n else 0.0

    def as_json(self) -> dict[str, Any]:
        excess = self.counts - self.expected
        return {
            "n": self.n,
            "mad": self.mad,
            "first_digit_mad": self.first_digit_mad,
            "chi_square": self.chi_square,
            "largest_deviations": [
                {"digits": int(PAIRS[place]), "count": int(self.counts[place]), "excess": float(excess[place])}
                for place in np.argsort(-np.abs(excess), kind="stable")[:_SHOWN]
            ],
            "repeated_amounts": [{"amount": cents / 100, "count": count} for cents, count in self.repeated],
            "counts": dict(zip(map(str, PAIRS), self.counts.tolist(), strict=True)),
        }


def count_digits(cents: pl.Series, smallest: int = SMALLEST) -> Digits:
    """The digits of the amounts of ``smallest`` cents or more."""
    tally = cents.filter(cents >= smallest).rename("cents").value_counts()
    pairs = tally.select(leading_pair(pl.col("cents"))).to_series().to_numpy()
    counts = np.bincount(pairs, tally["count"].to_numpy(), 100)[10:].astype(np.int64)
    commonest = tally.filter(pl.col("count") > 1).sort("count", "cents", descending=True).head(_SHOWN)
    return Digits(counts, commonest.rows())
