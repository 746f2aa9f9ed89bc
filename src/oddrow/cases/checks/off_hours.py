"""Postings on weekdays, at hours or on dates when this ledger otherwise has almost none.

No day is assumed to be a day off: the ledger's own postings say when it is open.
"""

import calendar
from typing import Any

import polars as pl

from oddrow.cases.case import CannotCheckError, Case, date, listed, money, period
from oddrow.cases.chance import beyond_chance, binomial_tail
from oddrow.cases.ledger import MONTH, PAYEE, Ledger
from oddrow.text.plurals import counted

_QUIET = 0.05  # of the postings that a usual weekday, hour or date has
_FEWEST_USUAL = 20  # with fewer postings than this in a usual slot, an empty one means nothing
_STRAYS = 0.002  # postings in slots that together hold less than this share are listed even one by one
_SHOP_WEEKS = 4  # different weeks in which a party must show a habit


def find(ledger: Ledger) -> list[Case]:
    if not ledger.fields.time:
        raise CannotCheckError("there is no date")
    entries = ledger.entries.drop("name", "document").filter(
        ~pl.col("reversed"), ~pl.col("routine"), pl.col("day").is_not_null()
    )
    entries = entries.with_columns(
        pl.col("cents").abs(), weekday=(pl.col("day") + 3) % 7, hour=pl.col("second") // 3600
    )
    if entries.height < 5 * _FEWEST_USUAL or entries["day"].n_unique() < 7:
        raise CannotCheckError(f"it takes {5 * _FEWEST_USUAL} postings on 7 days to learn when the ledger is open")
    timed = entries.filter(pl.col("second") > 0)  # midnight is a date without a time
    quiet = [_in_quiet_slots(entries, "weekday", 7), _in_quiet_slots(timed, "hour", 24), _on_closed_dates(entries)]
    odd = pl.concat(quiet, how="diagonal_relaxed")
    odd = odd.filter(~pl.col("id").is_in(_monthly(entries.join(odd, on=PAYEE, how="semi")).implode()))
    # The share of all postings that lie in slots as quiet as this one.
    odd = odd.with_columns(share=pl.len().over("unit", "slot")).with_columns(
        share=pl.col("share").rank("max").over("unit") / entries.height
    )
    odd = odd.sort("share", "unit", "id").unique("id", keep="first").sort("id")
    cases, taken = [], []
    for column in range(len(ledger.parties)):
        for group in _groups(ledger, entries, odd, f"party{column}").iter_rows(named=True):
            cases.append(_case(ledger, group, entries.height, (column, group[f"party{column}"])))
            taken += group["ids"]
    strays = odd.filter(~pl.col("id").is_in(taken), pl.col("share") < _STRAYS + 1 / entries.height)
    for group in strays.group_by("unit").agg(_SUMMARY).iter_rows(named=True):
        cases.append(_case(ledger, group | {"chance": group["share"] ** 0.5}, entries.height, None))
    return cases


_SUMMARY = [
    pl.col("id").alias("ids"),
    pl.col("slot").unique().sort().alias("slots"),
    pl.col("cents").sum().alias("total"),
    pl.col("day").min().alias("first"),
    pl.col("day").max().alias("last"),
    pl.col("day").n_unique().cast(pl.Int64).alias("n_days"),
    pl.col("share").max(),
    pl.struct("slot", "n_slot").unique().struct.field("n_slot").sum().alias("n_slots"),
]


def _monthly(entries: pl.DataFrame) -> pl.Series:
    """Bills that come on one day of the month, or a month after one of the same amount, whichever weekday that is."""
    rows = entries.select("id", PAYEE, "day", "cents", of_month=pl.col("day").cast(pl.Date).dt.day())
    equal = rows.filter(pl.len().over(PAYEE, "cents") == 2)
    equal = equal.filter((pl.col("day").max() - pl.col("day").min()).over(PAYEE, "cents").is_between(*MONTH))
    days = rows.drop("id", "cents").unique().with_columns(n=pl.len().over(PAYEE))
    usual = days.group_by(PAYEE, "of_month").agg(pl.col("n").first(), count=pl.len())
    usual = usual.filter(pl.col("count") >= 3, pl.col("count") >= pl.col("n") / 3)
    return pl.concat([equal["id"], rows.join(usual, on=[PAYEE, "of_month"], how="semi")["id"]])


def _in_quiet_slots(entries: pl.DataFrame, unit: str, n_slots: int) -> pl.DataFrame:
    """The entries in quiet weekdays or hours."""
    rows = entries.with_columns(slot=pl.col(unit).cast(pl.Int32), unit=pl.lit(unit))
    counts = rows.group_by("slot").agg(n_slot=pl.len().cast(pl.Int64))
    usual = (pl.col("n_slot") ** 2).sum() / pl.col("n_slot").sum()
    quiet = counts.filter(pl.col("n_slot") < _QUIET * usual, usual >= _FEWEST_USUAL)["slot"]
    rows = rows.with_columns(is_quiet=pl.col("slot").is_in(quiet.implode()))
    odd = rows.filter("is_quiet").join(counts, on="slot")
    for party in rows.select("^party\\d+$").columns:
        odd = odd.join(_shops(rows, party, n_slots - len(quiet)), on=party, how="anti")
    return odd


def _shops(rows: pl.DataFrame, party: str, n_busy: int) -> pl.DataFrame:
    """The parties that keep their own hours: open in the quiet slots most weeks, or all along and as at other times."""
    is_quiet, day = pl.col("is_quiet"), pl.col("day")
    quiet_days = day.filter(is_quiet)
    parties = (
        rows.join(rows.filter(is_quiet), on=party, how="semi")
        .group_by(party)
        .agg(
            n=pl.len(),
            share=is_quiet.mean(),
            n_slots=pl.col("slot").filter(is_quiet).n_unique(),
            n_weeks=(quiet_days // 7).n_unique(),
            reach=(quiet_days.max() - quiet_days.min()) / (day.max() - day.min()),
        )
    )
    even = pl.col("n_slots") / (pl.col("n_slots") + n_busy)
    is_even = pl.col("share").is_between(even / 3, even + 2.5 * (even * (1 - even) / pl.col("n")).sqrt())
    is_weekly = pl.col("n_weeks") > (rows["day"] // 7).n_unique() / 2
    return parties.filter(pl.col("n_weeks") >= _SHOP_WEEKS, is_weekly | (is_even & (pl.col("reach") > 0.5)))


def _on_closed_dates(entries: pl.DataFrame) -> pl.DataFrame:
    """The entries on holidays: dates that are all but empty, though that weekday is busy both before and after."""
    counts = entries.group_by("day").agg(n_slot=pl.len().cast(pl.Int64))

    def weeks_away(weeks: int) -> pl.Expr:
        return (pl.col("day") + 7 * weeks).replace_strict(counts["day"], counts["n_slot"], default=0)

    usual = pl.min_horizontal(pl.max_horizontal(weeks_away(way), weeks_away(2 * way)) for way in (-1, 1))
    closed = counts.filter(pl.col("n_slot") < _QUIET * usual, usual >= 2 * _FEWEST_USUAL)
    return entries.join(closed, on="day").with_columns(slot=pl.col("day"), unit=pl.lit("date"))


def _groups(ledger: Ledger, entries: pl.DataFrame, odd: pl.DataFrame, party: str) -> pl.DataFrame:
    """Each party's odd postings, where chance does not explain them. Those of one day count once."""
    groups = odd.drop_nulls(party).group_by(party, "unit").agg(_SUMMARY)
    days = entries.join(groups, on=party, how="semi").group_by(party).agg(n=pl.col("day").n_unique().cast(pl.Int64))
    others = (pl.col("share") - pl.col("ids").list.len() / entries.height).clip(0.1 / entries.height)
    chance = others * binomial_tail(pl.col("n_days") - 1, pl.col("n") - 1, others)
    return beyond_chance(groups.join(days, on=party).with_columns(chance=chance), pl.col("total") / ledger.total)


def _case(ledger: Ledger, group: dict[str, Any], n_entries: int, party: tuple[int, int] | None) -> Case:
    count, slots, dates = len(group["ids"]), group["slots"], period(group["first"], group["last"])
    if group["unit"] == "weekday":
        when = f"on {listed((f'a {calendar.day_name[slot]}' for slot in slots), 'or')}, {dates}"
    elif group["unit"] == "hour":
        when = f"{_hours(slots)}, {dates}"
    else:
        when = f"on {listed(map(date, slots))}" if len(slots) <= 3 else f"on {len(slots)} all but empty dates {dates}"
    others = group["n_slots"] - count
    reason = (
        f"{counted(count, 'posting')} of {money(group['total'])}{' in all' * (count > 1)} {when}; "
        f"{f'only {others:,}' if others else 'none'} of the {n_entries - count:,} other unscheduled ones were made then"
    )
    subject = group["unit"] if party else f"{group['unit']} {group['first']}"
    return Case(ledger.rows(group["ids"]), group["total"] / 100, group["chance"], reason, subject, party)


def _hours(hours: list[int]) -> str:
    runs: list[list[int]] = []
    for hour in hours:
        if runs and runs[-1][1] == hour:
            runs[-1][1] += 1
        else:
            runs.append([hour, hour + 1])
    return "at " + listed((f"{start:02}:00-{end:02}:00" for start, end in runs), "or")
