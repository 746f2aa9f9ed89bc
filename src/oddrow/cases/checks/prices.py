"""The part of the party check that needs items and quantities: parties whose unit prices are far from the usual.

How far a price is off says more than how often it is a little off, since honest sellers give discounts.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.case import Case, money
from oddrow.cases.chance import beyond_chance
from oddrow.cases.ledger import Ledger

_FEWEST_ROWS = 5  # of an item, for its median price to mean something
_SPREADS = 4  # robust standard deviations from that median make a price off
_LEAST_SPREAD = 0.06  # so that a fixed price must be off by a quarter
_TAIL = 0.001  # where off prices are common, only this share of the rows is far off
_FEWEST_PARTIES = 10  # but they are not common unless so many parties have them
_NO_DISCOUNT = math.log(10)  # a price that is off tenfold needs no second one to be worth a look


def find(ledger: Ledger, column: int) -> list[Case]:
    party = f"party{column}"
    if not ledger.fields.item or not (lines := _priced(ledger, party)).height:
        return []
    spreads = pl.col("spreads")
    highest = lines.group_by(party).agg(spreads.max())["spreads"].sort(descending=True).head(_FEWEST_PARTIES)
    far = max(_SPREADS, min(lines["spreads"].quantile(1 - _TAIL) or 0, highest[-1]))
    beyond = lines.filter(spreads >= far)["spreads"] - far
    share, usual_excess = len(beyond) / lines.height, max(1.0, float(beyond.to_numpy().sum()) / max(1, len(beyond)))
    off = lines.filter(spreads >= _SPREADS).sort("spreads", "cents", "id", "item", descending=True)
    parties = off.group_by(party).agg(
        pl.col("row", "price", "usual").first(),
        rows="row",
        # The lines of one invoice are one decision.
        excess=(spreads - far).clip(0).filter(pl.col("id").is_first_distinct()).sum().round(6) / usual_excess,
        furthest=(pl.col("price") - pl.col("usual")).abs().max(),
        difference=(pl.col("cents") - pl.col("quantity") * pl.col("usual").exp()).abs().round().sum(),
    )
    totals = lines.group_by(party).agg(n=pl.len().cast(pl.Int64))
    parties = parties.filter(pl.col("excess") > 0).join(totals, on=party)
    # Chernoff's bound for a Poisson number of exponential excesses.
    surprise = (pl.col("excess").sqrt() - (share * pl.col("n")).sqrt()).clip(0) ** 2
    parties = parties.with_columns(chance=(-surprise).exp().clip(1e-300))
    is_gross = pl.col("furthest") >= _NO_DISCOUNT
    listed = pl.concat([parties.filter(is_gross), beyond_chance(parties, pl.lit(1 / len(totals))).filter(~is_gross)])
    return [_case(ledger, one, (column, one[party])) for one in listed.iter_rows(named=True)]


def _priced(ledger: Ledger, party: str) -> pl.DataFrame:
    """The party's lines, each with its log price, its item's usual one, and the ``spreads`` between them."""
    lines = ledger.lines.filter(pl.col("cents") > 0, pl.col("quantity") > 0, pl.col("item").is_not_null())
    lines = lines.join(ledger.payments.select("id", party), on="id")
    lines = lines.with_columns(price=(pl.col("cents") / pl.col("quantity")).log())
    # Each party has one vote on an item's usual price, so that a busy one cannot set it.
    price = pl.col("price")
    votes = lines.group_by("item", party).agg(price.median(), n=pl.len())
    votes = votes.with_columns(usual=price.median().over("item"))
    norms = votes.group_by("item").agg(
        pl.col("usual").first(), pl.col("n").sum(), spread=1.4826 * (price - pl.col("usual")).abs().median()
    )
    norms = norms.filter(pl.col("n") >= _FEWEST_ROWS)
    # An item's own spread comes from few rows, so that of items in general is added to it.
    spread = (pl.col("spread") ** 2 + pl.col("spread").median() ** 2).sqrt().clip(_LEAST_SPREAD)
    lines = lines.drop_nulls(party).join(norms.select("item", "usual", spread), on="item")
    return lines.with_columns(spreads=(price - pl.col("usual")).abs() / pl.col("spread"))


def _case(ledger: Ledger, one: dict[str, Any], party: tuple[int, int]) -> Case:
    item, count = ledger.fields.item or "", len(one["rows"])
    reason = (
        f"{item} {ledger.cells.text(item)[one['row']]} was priced at {_price(one['price'])} a unit, where "
        f"{_price(one['usual'])} is usual"
    )
    if count > 1:
        reason = f"{count:,} of its {one['n']:,} prices are far off, by {money(one['difference'])} in all; {reason}"
    return Case(np.sort(one["rows"]), one["difference"] / 100, one["chance"], reason, "prices", party)


def _price(log_cents: float) -> str:
    cents = math.exp(log_cents)
    return money(cents) if cents >= 10 else f"{cents / 100:.2g}"
