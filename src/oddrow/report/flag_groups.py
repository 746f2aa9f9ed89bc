"""Where the flagged rows fall: alert rates by category and over time."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddrow.report.findings import HOUR, Findings
from oddrow.text.plurals import counted

_FEWEST_FLAGS = 30  # shared among groups or periods, fewer show nothing but chance
_MAX_BREAKDOWNS = 6
_MAX_LEVELS = 6
_LARGEST_LEVELS = 4
_FEWEST_LEVEL_FLAGS = 3  # a column whose every group has fewer only lists the flagged rows again
_FEWEST_PERIODS, _MAX_PERIODS, _FLAGS_A_PERIOD = 14, 200, 3
_PERIOD_NAMES = {"h": "hour", "D": "day", "W": "week", "M": "month", "Y": "year"}


@dataclass(frozen=True)
class Level:
    name: str
    flagged: int
    rows: int
    label: str | None = None  # of its rows in the list, where they all have one

    @property
    def rate(self) -> float:
        return self.flagged / self.rows


@dataclass(frozen=True)
class Breakdown:
    """One column's values with the most flags, and the most beyond their share; then the rest taken together."""

    column: str
    levels: list[Level]
    rest: Level | None


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows and flagged rows between consecutive ``edges``, which are dates, or the hours of the day."""

    column: str
    period: str
    edges: np.ndarray
    rows: np.ndarray
    flagged: np.ndarray
    left_out: int = 0  # rows whose time is empty or far from all the others


def breakdowns(findings: Findings, names: Callable[[int], Mapping[float, str]]) -> list[Breakdown]:
    """By turns, the columns whose groups best divide the flags and those across which the alert rate differs most.

    ``names`` spells the codes of the column at an index.
    """
    if not _FEWEST_FLAGS <= findings.n_flagged < findings.n_rows:
        return []
    columns = findings.detector.schema.columns
    candidates = [
        index
        for index, counts in findings.groups.items()
        if columns[index].role != "time" and (counts["flagged"] >= _FEWEST_LEVEL_FLAGS).any() and len(counts) > 1
    ]
    orders = [sorted(candidates, key=functools.partial(by, findings), reverse=True) for by in (_division, _unevenness)]
    by_turns = dict.fromkeys(index for pair in zip(*orders, strict=True) for index in pair)
    # A code and its description split the rows alike, and the one with more words says more.
    alike: dict[tuple[tuple[int, int], ...], list[Breakdown]] = {}
    for index in list(by_turns)[: 3 * _MAX_BREAKDOWNS]:
        breakdown = _breakdown(findings, index, names(index))
        sizes = tuple(sorted((level.flagged, level.rows) for level in breakdown.levels)[-_LARGEST_LEVELS:])
        alike.setdefault(sizes, []).append(breakdown)
    wordiest = [max(group, key=lambda one: sum(len(level.name) for level in one.levels)) for group in alike.values()]
    return wordiest[:_MAX_BREAKDOWNS]


def _division(findings: Findings, index: int) -> float:
    """The entropy of the flags in the groups that a panel would name, times their share of all flags."""
    flagged = findings.groups[index].filter(pl.col("key") >= 0, pl.col("key").is_not_nan(), pl.col("flagged") > 0)
    shares = flagged["flagged"].top_k(_MAX_LEVELS).to_numpy() / findings.n_flagged
    return float(-np.sum(shares * np.log(shares)) * shares.sum())


def _unevenness(findings: Findings, index: int) -> float:
    """The likelihood-ratio statistic, less Akaike's penalty, so that many levels are no advantage in themselves."""
    rows, flagged = findings.groups[index].select("rows", "flagged").to_numpy().T
    seen = np.concatenate([flagged, rows - flagged])
    expected = np.outer([findings.n_flagged, findings.n_rows - findings.n_flagged], rows / findings.n_rows).ravel()
    return float(np.sum(seen * np.log(np.maximum(seen, 1) / expected)) - len(rows))


def _breakdown(findings: Findings, index: int, names: Mapping[float, str]) -> Breakdown:
    column, counts = findings.detector.schema.columns[index], findings.groups[index]
    most = counts.filter(pl.col("flagged") > 0).sort("flagged", descending=True, maintain_order=True)
    excess = pl.col("flagged") - pl.col("rows") * findings.n_flagged / findings.n_rows
    chosen = most[:_LARGEST_LEVELS], most[_LARGEST_LEVELS:].sort(excess, descending=True, maintain_order=True)
    shown = pl.concat(chosen)[:_MAX_LEVELS].sort("flagged", descending=True, maintain_order=True)
    levels = [
        Level(names.get(key) or column.format(key), flagged, rows, names.get(key))
        for key, rows, flagged in shown.iter_rows()
    ]
    flagged, rows = findings.n_flagged - int(shown["flagged"].sum()), findings.n_rows - int(shown["rows"].sum())
    rest = Level(counted(len(counts) - len(shown), "other"), flagged, rows)
    return Breakdown(column.name, levels, rest if rows else None)


def timelines(findings: Findings) -> list[Timeline]:
    """The alert rate along the calendar and round the clock, each from the fullest time column that shows it."""
    if findings.n_flagged < _FEWEST_FLAGS:
        return []
    columns, history = findings.detector.schema.columns, findings.detector.layout.history
    times = {
        columns[i]: counts.filter(pl.col("key").is_finite())
        for i, counts in findings.groups.items()
        if columns[i].role == "time"
    }
    chosen = history.time if history else None
    found: dict[str, Timeline] = {}
    for column in sorted(times, key=lambda column: (column.name != chosen, -times[column]["rows"].sum())):
        hours, rows, flagged = times[column].to_numpy().astype(np.int64).T
        if column.clock != "time" and len(hours) > 1:
            line = _calendar(column.name, hours, rows, flagged, findings.n_rows)
            found.setdefault("calendar", line)
        if len(np.unique(hours % 24)) > 2 and (column.clock == "time" or np.ptp(hours) > 48):
            totals = (np.bincount(hours % 24, counts, 24).astype(np.int64) for counts in (rows, flagged))
            line = Timeline(column.name, "hour of the day", np.arange(25), *totals)  # type: ignore[arg-type]
            found.setdefault("clock", line)
    return list(found.values())


def _calendar(name: str, hours: np.ndarray, rows: np.ndarray, flagged: np.ndarray, n_rows: int) -> Timeline:
    # One date mistyped as 1900 must not squeeze all the others into a single bar.
    first, last = hours[np.searchsorted(np.cumsum(rows), np.array([0.01, 0.99]) * rows.sum())]
    reach = max((last - first) // 4, 24 * 7)
    is_near = (hours >= first - reach) & (hours <= last + reach)
    times = (hours[is_near] * HOUR).astype("datetime64[s]")
    most = np.clip(flagged.sum() // _FLAGS_A_PERIOD, _FEWEST_PERIODS, _MAX_PERIODS)
    for unit in _PERIOD_NAMES if (hours % 24).any() else list(_PERIOD_NAMES)[1:]:
        shift = np.timedelta64(3 * (unit == "W"), "D")  # NumPy's weeks begin on Thursday
        periods = (times + shift).astype(f"datetime64[{unit}]")
        places = (periods - periods[0]).astype(np.int64)
        if places[-1] < most and (unit != "h" or places[-1] < 72):
            break
    edges = (periods[0] + np.arange(places[-1] + 2).astype(f"timedelta64[{unit}]")).astype("datetime64[s]") - shift
    rows, flagged = (np.bincount(places, counts[is_near]).astype(np.int64) for counts in (rows, flagged))
    return Timeline(name, _PERIOD_NAMES[unit], edges, rows, flagged, left_out=n_rows - int(rows.sum()))
