"""A vendor, card or employee that is unlike its peers in several ways at once, or whose prices are off.

Each trait ranks the parties of one column. A party's ranks are combined as if they were p-values, so a trait that is
common in this ledger counts for little, whatever a textbook says of it. No trait grows with a party's total, and size
alone makes no case.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.benford import power
from oddrow.cases.case import CannotCheckError, Case, date, figure, listed, money
from oddrow.cases.chance import beyond_chance
from oddrow.cases.checks import prices
from oddrow.cases.ledger import PAYEE, Ledger

_FEWEST_PAYMENTS = 5
_FEWEST_PEERS = 8
_ENOUGH = 5  # payments show a habit; counting more in full would only favour big parties
_MOST_DAYS = 20  # the same for the days that show a late start
_RAREST = 0.005  # no trait counts as rarer than this, so that several marks outweigh being the very largest
_NOTABLE = 0.15  # a trait counts for a party that is within this top share of its peers
_CAUTION = 0.4  # would be 1 if honest traits did not go together, as large and round amounts do
_LARGE = 2.5  # times the usual party's median payment
_VERY_LARGE = 8
_FALSE_STARTS = 0.25  # very large parties in a ledger that may seem to start late by chance
_CLEAR = 5  # a log likelihood ratio
_SCREENED = 20  # payments
_SERIAL_STEP = 3  # a vendor whose numbers rise by no more than this has next to no other customers


@dataclass(frozen=True)
class _Trait:
    name: str
    strength: pl.Expr  # higher is odder; 0 for a party that does not have the trait
    words: Callable[[dict[str, Any]], str] | None  # None where other traits say it


def find(ledger: Ledger) -> list[Case]:
    if not ledger.parties:
        raise CannotCheckError("there is no party")
    profiles = [_profiles(ledger, column) for column in range(len(ledger.parties))]
    if all(len(one) < _FEWEST_PEERS for one in profiles) and not ledger.fields.item:
        raise CannotCheckError(f"fewer than {_FEWEST_PEERS} parties have {_FEWEST_PAYMENTS} payments to compare")
    cases = []
    for column, peers in enumerate(profiles):
        if len(peers) >= _FEWEST_PEERS:
            cases += _unlike_peers(ledger, column, peers)
        cases += prices.find(ledger, column)
    return cases


def _profiles(ledger: Ledger, column: int) -> pl.DataFrame:
    """A row for each party with enough payments."""
    party, cents = f"party{column}", pl.col("cents")
    other = f"party{int(not column)}" if len(ledger.parties) > 1 else party
    rows = ledger.purchases.drop("name", "second").drop_nulls(party).filter(pl.len().over(party) >= _FEWEST_PAYMENTS)
    is_near = pl.any_horizontal(False, *(cents.is_between(0.9 * limit, limit) for limit in ledger.limits))
    rows = rows.with_columns(
        digit=cents // power(cents), is_round=cents % (power(cents) // 100).clip(1000) == 0, is_near=is_near
    )
    profiles = rows.group_by(party).agg(
        n=pl.len().cast(pl.Int64),
        total=cents.sum(),
        median=cents.median(),
        low=cents.quantile(0.25, "lower"),
        n_days=pl.col("day").n_unique().cast(pl.Int64),
        n_round=pl.col("is_round").sum(),
        n_near=pl.col("is_near").sum(),
        n_others=pl.col(other).n_unique(),
        other=pl.col(other).first(),
    )
    firsts = ledger.entries.group_by(party).agg(first=pl.col("day").min())
    for part in [firsts, _leading_digits(rows, party), *([] if column else [_serial_numbers(rows)])]:
        profiles = profiles.join(part, on=party, how="left")
    days = ledger.purchases["day"].drop_nulls().sort()
    earlier = days.search_sorted(profiles["first"].fill_null(days.min() or 0)) / max(1, len(days))
    uses = ledger.purchases.group_by(other=other).agg(other_share=pl.len() / ledger.purchases.height)
    return profiles.with_columns(earlier=earlier).join(uses, on="other", how="left").sort(party)


def _leading_digits(rows: pl.DataFrame, party: str) -> pl.DataFrame:
    """The one or two neighbouring first digits in which each party's different amounts most exceed Benford's law."""
    is_first = pl.col("is_first") if party == PAYEE else pl.struct(party, "cents").hash().is_first_distinct()
    tally = rows.filter(is_first).group_by(party, "digit").len()
    counts = tally.group_by(party).agg(
        *((pl.col("len") * (pl.col("digit") == digit)).sum().alias(str(digit)) for digit in range(1, 10)),
        n_amounts=pl.col("len").sum(),
    )
    options = []
    for digits in [(digit,) for digit in range(1, 10)] + [(digit, digit % 9 + 1) for digit in range(1, 10)]:
        share = sum(math.log10(1 + 1 / digit) for digit in digits)
        count = pl.sum_horizontal(map(str, digits))
        words = pl.lit(listed(map(str, digits), "or"))
        strength = _excess(count / pl.col("n_amounts"), pl.col("n_amounts"), pl.lit(share))
        # The best of eighteen choices looks good by luck, unless there are enough amounts.
        strength = pl.when(strength * (1 + pl.col("n_amounts") / _ENOUGH) >= _CLEAR).then(strength).otherwise(0)
        options.append(counts.select(party, "n_amounts", n_leading=count, leading=words, digit_strength=strength))
    return pl.concat(options).sort("digit_strength", "leading").unique(party, keep="last")


def _serial_numbers(rows: pl.DataFrame) -> pl.DataFrame:
    """How often a payee's document number barely moves from one day's payments to the next day's."""

    def counted(rows: pl.DataFrame) -> pl.DataFrame:
        serial = pl.col("document").str.extract(r"(\d{1,15})\D*$").cast(pl.Int64, strict=False)
        numbered = rows.select(PAYEE, "day", serial=serial).drop_nulls("serial").sort(PAYEE, "serial", "day")
        step = pl.col("step")
        is_next = (pl.col(PAYEE) == pl.col(PAYEE).shift()) & (step > 0) & (pl.col("day").diff() != 0).fill_null(True)
        steps = numbered.with_columns(step=pl.col("serial").diff()).filter(is_next)
        return steps.group_by(PAYEE).agg(
            n_steps=pl.len(), n_serial=(step <= _SERIAL_STEP).sum(), n_next=(step == 1).sum()
        )

    # Reading numbers is slow, and a payee's first payments show whether the rest are worth it.
    early = counted(rows.filter(pl.col(PAYEE).ne_missing(pl.col(PAYEE).shift(_SCREENED))))
    is_serial = pl.col("n_serial") > pl.col("n_steps") / 4
    return pl.concat([early.filter(~is_serial), counted(rows.join(early.filter(is_serial), on=PAYEE, how="semi"))])


def _excess(share: pl.Expr, trials: pl.Expr, usual: pl.Expr) -> pl.Expr:
    """The log likelihood ratio of a share against the usual one, or 0 unless it is most of the trials."""
    share, usual = share.clip(1e-9, 1 - 1e-9), usual.clip(1e-3, 1 - 1e-3)
    divergence = share * (share / usual).log() + (1 - share) * ((1 - share) / (1 - usual)).log()
    weight = trials * _ENOUGH / (trials + _ENOUGH)
    return pl.when(share > usual, share > 0.5).then(weight * divergence).otherwise(0).round(6)


def _traits(ledger: Ledger, column: int, peers: pl.DataFrame) -> list[_Trait]:
    n, noun = pl.col("n"), ledger.noun
    typical = peers.select(pl.col("median").median()).item()
    size = pl.when(pl.col("median") >= _LARGE * typical).then("low").otherwise(0)

    def share_of(count: str, trials: pl.Expr = n, weight: pl.Expr | None = None) -> pl.Expr:
        share = pl.col(count) / trials
        return _excess(share, trials if weight is None else weight, share.mean())

    traits = [
        _Trait(
            "large",
            size,
            lambda one: f"its median {noun} is {money(one['median'])} against {money(typical)} for its peers",
        ),
        _Trait(
            "round",
            share_of("n_round", weight=pl.min_horizontal(n, 2 * pl.col("n_amounts"))),
            lambda one: f"{one['n_round']:,} are round amounts",
        ),
        _Trait(
            "digits",
            pl.when(pl.col("n_amounts") >= _FEWEST_PAYMENTS).then("digit_strength"),
            lambda one: (
                f"{one['n_leading']:,} of its {one['n_amounts']:,} different amounts start with {one['leading']}"
            ),
        ),
    ]
    if ledger.fields.time:
        # The chance that so many payment days all miss the earlier part of the ledger.
        lateness = -pl.col("n_days").clip(0, _MOST_DAYS) * (1 - pl.col("earlier")).log()
        strength = pl.when(pl.col("earlier") > 0.15).then(lateness).otherwise(0)
        traits.insert(0, _Trait("new", strength, lambda one: f"it first appears on {date(one['first'])}"))
        # Together these two are the commonest mark of an invented vendor, and honest newcomers mostly start small.
        times_typical = pl.col("median") / typical
        is_large = times_typical >= _VERY_LARGE
        is_both = is_large & (strength > (is_large.sum() / _FALSE_STARTS).log())
        traits.append(_Trait("new and large", pl.when(is_both).then(strength * times_typical.log()), None))
    if ledger.limits:
        limits = listed(map(figure, ledger.limits), "or")
        traits.append(_Trait("near", share_of("n_near"), lambda one: f"{one['n_near']:,} are just under {limits}"))
    if ledger.fields.document and not column:
        words = "{n_serial:,} of {n_steps:,} times its next {0} is at most {1} higher".format
        document = ledger.fields.document
        strength = share_of("n_serial", pl.col("n_steps")) + share_of("n_next", pl.col("n_steps"))
        traits.append(_Trait("serial", strength, lambda one: words(document, _SERIAL_STEP, **one)))
    if len(ledger.parties) > 1:
        other = int(not column)
        is_alone = (pl.col("n_others") == 1) & pl.col("other").is_not_null()
        strength = pl.when(is_alone).then(pl.col("n_days") * (1 - pl.col("other_share"))).otherwise(0)
        title = ledger.fields.parties[other]
        traits.append(_Trait("alone", strength, lambda one: f"all are with {title} {ledger.name(other, one['other'])}"))
    return traits


def _unlike_peers(ledger: Ledger, column: int, peers: pl.DataFrame) -> list[Case]:
    traits = _traits(ledger, column, peers)
    surprises = peers.select(_surprise(trait.strength.fill_null(0)).alias(trait.name) for trait in traits)
    peers = peers.with_columns(chance=_joint_tail(surprises.to_numpy()), surprises=surprises.to_struct())
    has_several = surprises.select(pl.sum_horizontal(pl.all() > 0) >= 2).to_series()
    weight = _CAUTION * (3 / len(peers) + pl.col("total") / ledger.total) / 4
    cases = []
    for one in beyond_chance(peers.filter(has_several), weight).iter_rows(named=True):
        shown = [trait.words(one) for trait in traits if trait.words and one["surprises"][trait.name]]
        reason = f"{one['n']:,} {ledger.noun}s total {money(one['total'])}: {'; '.join(shown)}"
        party = column, one[f"party{column}"]
        ids = ledger.purchases["id"].filter(ledger.purchases[f"party{column}"] == party[1]).to_list()
        cases.append(Case(ledger.rows(ids), one["total"] / 100, one["chance"], reason, party=party))
    return cases


def _surprise(strength: pl.Expr) -> pl.Expr:
    """Minus the log of the share of the peers that are as odd, where that share is notable."""
    share = (strength.rank("average", descending=True) - 0.5) / pl.len()
    return pl.when(strength > 0, share <= _NOTABLE).then(-share.clip(_RAREST).log()).otherwise(0.0)


def _joint_tail(surprises: np.ndarray) -> np.ndarray:
    """For each party, the chance of a sum as high if each trait's surprises were dealt to the parties at random."""
    steps = np.round(surprises * 10).astype(np.int64)
    sums = np.ones(1)
    for trait in steps.T:
        sums = np.convolve(sums, np.bincount(trait) / len(trait))
    return np.cumsum(sums[::-1])[::-1][steps.sum(axis=1)]
