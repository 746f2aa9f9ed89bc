"""Finds approval limits from the amounts that pile up just below them."""

import numpy as np
import polars as pl

from oddrow.cases.chance import binomial_tail
from oddrow.cases.ledger import PAYEE, Ledger

_ROUND = (100, 150, 200, 250, 300, 400, 500, 750)  # times a power of ten
_FALSE_LIMITS = 0.01  # the chance of finding a limit in a ledger that has none


def round_figures(ledger: Ledger, share: float) -> list[int]:
    """The amounts, in cents, that could be a limit: round, and above this share of the payments."""
    low, high = ledger.size(share), 1.25 * ledger.size(1)
    return [limit for zeros in range(1, 14) for start in _ROUND if low <= (limit := start * 10**zeros) <= high]


def find_limits(ledger: Ledger) -> tuple[int, ...]:
    """The round figures with far more amounts just below them than both just above and a little further below."""
    # A price counts once, however often it was paid.
    limits = pl.Series(round_figures(ledger, 0.75), dtype=pl.Int64)
    amounts = (
        ledger.purchases.filter("is_first", pl.col("cents") >= ledger.size(0.75) / 2)
        .select(PAYEE, "cents")
        .sort("cents")
    )
    if not len(limits):
        return ()

    def between(low: float, high: float) -> list[int]:
        """How many amounts lie there, under each limit."""
        starts = amounts["cents"].search_sorted((limits * low).round().cast(pl.Int64), "right")
        ends = amounts["cents"].search_sorted((limits * high).round().cast(pl.Int64), "left")
        return [_count(amounts[PAYEE][start:end]) for start, end in zip(starts, ends, strict=True)]

    found = []
    for width in (0.03, 0.1):
        step = 1 - width
        counts = {"under": between(step, 1), "over": between(1, 1 / step), "lower": between(step**3, step**2)}
        under, over, lower = map(pl.col, counts)
        # Amounts thin out as they grow, so even without a limit somewhat more than half of those near it lie below.
        steps_down = binomial_tail(under, under + over, pl.lit(0.5 + width)) < _FALSE_LIMITS / len(limits)
        piles_up = under > 1.2 * lower
        frame = pl.DataFrame({"limit": limits, **counts})
        found += frame.filter(steps_down, piles_up, under > 1.5 * over)["limit"].to_list()
    return tuple(sorted(set(found)))


def _count(payees: pl.Series) -> int:
    """One or two payees' habits are no limit, so none counts for more than the third busiest."""
    counts = np.sort(np.unique_counts(payees.drop_nulls().to_numpy()).counts)
    return payees.null_count() + int(counts.clip(0, counts[-3] if len(counts) > 2 else 1).sum())
