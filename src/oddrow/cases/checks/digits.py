"""Nigrini's tests, narrowed to the rows behind them: spikes in the first two digits, and repeated amounts.

Real ledgers miss Benford's law in broad, harmless ways. So a spike must also stand above the digits on both sides of
it, and a repeated amount above other amounts that are as round.
"""

from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.benford import PAIRS, SHARES, SMALLEST, count_digits, leading_pair, power
from oddrow.cases.case import CannotCheckError, Case, figure, money
from oddrow.cases.chance import beyond_chance, poisson_tail
from oddrow.cases.ledger import PAYEE, Ledger

_FEWEST_AMOUNTS = 300  # Nigrini's least for the first-two-digits test
_NARROWEST = 30  # the 99th percentile over the 1st; a narrower column cannot spread over the digits
_WORST_FIT = 0.03  # mean absolute deviation of first digits: twice what Nigrini calls nonconformity
_FEWEST_REPEATS = 8
_MEDIAN_SQUARE = 0.455  # of a standard normal
_CAUTION = 0.2  # the expected counts are themselves estimates
_TALL = 2  # times the expected count
_SIDE = 5  # pairs of digits on each side that show what is usual there


def find(ledger: Ledger) -> list[Case]:
    if reason := why_not_benford(ledger):
        raise CannotCheckError(f"Benford's law does not apply: {reason}")
    rows = ledger.purchases.filter(pl.col("cents") >= SMALLEST)
    rows = rows.select(
        "id",
        "cents",
        "times",
        "is_first",
        payee=pl.col(PAYEE).cast(pl.Int64).fill_null(-1 - pl.col("id").cast(pl.Int64)),
    )
    prices = rows.filter(pl.col("is_first") | (pl.col("payee") < 0))
    prices = prices.select("payee", "cents", count=pl.when(pl.col("payee") < 0).then(1).otherwise("times"))
    amounts = prices.select(pl.col("cents").unique())
    prices = prices.join(
        amounts.with_columns(power=power(pl.col("cents")), roundness=_roundness(pl.col("cents"))), on="cents"
    )
    shared = _shared_amounts(ledger, prices)
    cases = [_repeat_case(ledger, rows, one) for one in shared.iter_rows(named=True)]
    cases += [_repeat_case(ledger, rows, one) for one in _favourites(ledger, prices).iter_rows(named=True)]
    return cases + _tallest(ledger, rows) + _spikes(ledger, rows, prices.join(shared, on="cents", how="anti"))


def why_not_benford(ledger: Ledger) -> str:
    """Why the amounts cannot be expected to follow the law; empty if they can."""
    cents = ledger.purchases["cents"]
    if len(cents) < _FEWEST_AMOUNTS:
        return f"it takes {_FEWEST_AMOUNTS} amounts"
    low, high = ledger.size(0.01), ledger.size(0.99)
    if high < _NARROWEST * low:
        return f"nearly all amounts lie between {money(low)} and {money(high)}"
    if cents.n_unique() < _FEWEST_AMOUNTS / 2:
        return f"there are only {cents.n_unique()} different amounts"
    different = cents.filter(ledger.purchases["is_first"])
    return (
        "the first digits as a whole are far from it" if count_digits(different, 1).first_digit_mad > _WORST_FIT else ""
    )


def _roundness(cents: pl.Expr) -> pl.Expr:
    """The step between amounts that are as round as this one. A price such as 19.99 is as round as 20."""
    whole = pl.when((cents % 100).is_in([95, 98, 99])).then(cents + 100 - cents % 100).otherwise(cents)
    steps = [start * 10**zeros for zeros in range(8, -1, -1) for start in (10, 5)]
    step = pl.coalesce(*(pl.when(whole % step == 0).then(pl.lit(step, pl.Int64)) for step in steps), 1)
    return pl.min_horizontal(step, power(cents))


def _shared_amounts(ledger: Ledger, prices: pl.DataFrame) -> pl.DataFrame:
    """Amounts paid to far more payees than others of that size and roundness are."""
    amounts = prices.group_by("cents", "power", "roundness").agg(
        pl.col("count").sum(), n_payees=pl.len().cast(pl.Int64)
    )
    alike = pl.col("n_payees").sum().over("power", "roundness") - pl.col("n_payees") + 1
    # Half of the multiples of a step are rounder still. Within a power of ten, Benford's law shares out the rest.
    mean = alike * 2 * (1 + pl.col("roundness") / pl.col("cents")).log10()
    # Popularity varies among honest prices too, so the tail is geometric rather than Poisson's.
    chance = ((mean / (1 + mean)) ** (pl.col("n_payees") - 1)).clip(1e-300)
    amounts = amounts.with_columns(usual=mean, chance=chance, payee=pl.lit(None, pl.Int64))
    # Small amounts that many payees share are standard fees, and those that each gets again and again are prices.
    amounts = amounts.filter(pl.col("count") <= 4 * pl.col("n_payees"))
    amounts = amounts.filter(pl.col("n_payees") >= _FEWEST_REPEATS, pl.col("cents") >= ledger.size(0.75))
    return beyond_chance(amounts, pl.col("cents") * pl.col("count") / ledger.total)


def _favourites(ledger: Ledger, prices: pl.DataFrame) -> pl.DataFrame:
    """A large, unround amount that a payee with no other fixed price gets again and again, on no schedule."""
    prices = prices.with_columns(n_fixed=(pl.col("count") > 2).sum().over("payee"), n_amounts=pl.len().over("payee"))
    large = prices.filter(pl.col("cents") >= ledger.size(0.9), pl.col("roundness") * 20 < pl.col("power"))
    chance = (pl.col("count").rank("max", descending=True) - 0.9) / pl.len()
    large = large.with_columns(chance=chance, weight=pl.col("cents") * pl.col("count") / ledger.total)
    large = large.filter(pl.col("count") >= _FEWEST_REPEATS, pl.col("n_fixed") == 1, pl.col("n_amounts") > 3)
    return beyond_chance(large, pl.col("weight"))


def _repeat_case(ledger: Ledger, rows: pl.DataFrame, one: dict[str, Any]) -> Case:
    cents, payee = one["cents"], one["payee"]
    rows = rows.filter(pl.col("cents") == cents, True if payee is None else pl.col("payee") == payee)
    reason = f"exactly {money(cents)} appears {len(rows):,} times"
    if payee is not None:
        reason += f", on no schedule; none of its other {one['n_amounts'] - 1:,} amounts appears more than twice"
    else:
        reason += f", with {one['n_payees']:,} different parties" if ledger.parties else ""
        reason += f"; an amount of that size and as round usually has {max(1, round(one['usual'])):,}"
    party = None if payee is None else (0, payee)
    return Case(ledger.rows(rows["id"].to_list()), cents * len(rows) / 100, one["chance"], reason, str(cents), party)


def _tallest(ledger: Ledger, rows: pl.DataFrame) -> list[Case]:
    """The spike that stands out in the plot, if one amount makes it. That may well be a fee, so it ranks low."""
    digits = ledger.digits
    place = int(np.argmax(digits.counts - digits.expected))
    pair, count, expected = PAIRS[place], digits.counts[place], digits.expected[place]
    if count < _TALL * expected + 5 * expected**0.5:
        return []
    if not (behind := rows.filter(leading_pair(pl.col("cents")) == pair)).height:
        return []
    cents, times = behind["cents"].value_counts().sort("count", "cents").row(-1)
    if times < (count - expected) / 2:
        return []
    behind = behind.filter(pl.col("cents") == cents)
    payee, own = behind["payee"].value_counts().sort("count", "payee").row(-1)
    reason = (
        f"{count:,} amounts start with {pair}, where Benford's law expects {expected:,.0f}; "
        f"{times:,} are exactly {money(cents)}"
    )
    if own > 1 and payee >= 0:
        reason += (
            f", {'all' if own == times else f'{own:,}'} of them for {ledger.fields.parties[0]} {ledger.name(0, payee)}"
        )
    places = ledger.rows(behind["id"].to_list())
    return [Case(places, cents * times / 100, times / ledger.payments.height, reason, str(cents))]


def _spikes(ledger: Ledger, rows: pl.DataFrame, prices: pl.DataFrame) -> list[Case]:
    """Two leading digits that, within one power of ten, begin far more amounts than their neighbours do."""
    cents = pl.col("cents")
    free = prices.filter(pl.col("roundness") * 10 < pl.col("power"))  # 50.00 and 4,900 are round, not a spike
    free = free.with_columns(cell=(pl.col("power").log10().round().cast(pl.Int64) - 3) * 90 + leading_pair(cents) - 10)
    if not free.height:
        return []
    counts = np.bincount(free["cell"].to_numpy())
    shares = np.resize(SHARES, len(counts))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(counts / shares, _SIDE, "reflect"), 2 * _SIDE + 1)
    sides = np.maximum(np.median(windows[:, :_SIDE], axis=1), np.median(windows[:, -_SIDE:], axis=1))
    expected = np.maximum(sides * shares, 1)
    # Cells vary more than Poisson's law says, by a factor that the well-filled ones show.
    filled = expected >= 10
    deviations = (counts - np.median(windows, axis=1) * shares)[filled] ** 2 / expected[filled]
    dispersion = max(1.0, float(np.median(deviations)) / _MEDIAN_SQUARE) if filled.any() else 1.0
    cells = pl.DataFrame({"count": counts, "expected": expected}).with_row_index("cell")
    cells = cells.with_columns(
        low=(pl.col("cell") % 90 + 10) * pl.lit(10, pl.Int64).pow(pl.col("cell") // 90 + 2),
        chance=poisson_tail(pl.col("count") / dispersion, pl.col("expected") / dispersion),
    )
    cells = cells.filter(pl.col("count") >= _FEWEST_REPEATS, pl.col("count") > 1.1 * pl.col("expected"))
    # Small amounts cluster around fares and fees.
    cells = cells.filter((pl.col("low") >= ledger.size(0.5)) | (pl.col("count") > _TALL * pl.col("expected")))
    cases = []
    for cell in beyond_chance(cells, _CAUTION * pl.col("count") * pl.col("low") / ledger.total).iter_rows(named=True):
        behind = free.filter(pl.col("cell") == cell["cell"])
        excess, low, digits = cell["count"] - cell["expected"], cell["low"], cell["cell"] % 90 + 10
        reason = (
            f"{cell['count']:,} amounts start with {digits}, from {figure(low)} to {money(low + low // digits - 1)}, "
            f"where the digits on either side suggest {cell['expected']:,.0f}"
        )
        payee, own = behind["payee"].value_counts().sort("count", "payee").row(-1)
        party = None
        if own > excess / 2:
            # A payee whose amounts are always about that size has a usual order, not a favourite figure.
            if prices.filter(pl.col("payee") == payee, cents.is_between(0.8 * low, 1.25 * low)).height > 2 * own:
                continue
            behind, party, excess = behind.filter(pl.col("payee") == payee), (0, payee), own
            reason += f"; {own:,} of them are this party's"
        ids = rows.join(behind, on=["payee", "cents"], how="semi")["id"].to_list()
        cases.append(Case(ledger.rows(ids), round(excess) * low / 100, cell["chance"], reason, f"from {low}", party))
    return cases
