"""The small pictures of an item, as percentages that a template lays out. They are drawn on every click."""

import calendar
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oddrow.review.surroundings import Surroundings
from oddrow.text.formats import percent
from oddrow.text.plurals import counted

_BINS, _BARS = 40, 5
_MOST_VALUES, _MOST_DOTS = 50_000, 600
_SKEWED = 4  # times as far from the median to one end as to the other; a plain axis would then show one bar
_DAY, _HOUR = 86_400, 3600
_THURSDAY = 3  # the first day of 1970


class Histogram(NamedTuple):
    heights: list[float]
    own: tuple[float, str]  # where this row is, and its value
    ticks: list[tuple[float, str]]
    sentence: str
    expected: float | None = None  # where a rule puts it
    is_logarithmic: bool = False


class Bars(NamedTuple):
    bars: list[tuple[str, int, float, bool]]  # a value, its rows, its length, and whether it is this row's
    sentence: str


class Timeline(NamedTuple):
    dots: list[tuple[float, float]]
    own: list[tuple[float, float]]
    across: tuple[str, str]
    up: tuple[str, str]
    name: str
    is_logarithmic: bool


def among_peers(
    around: Surroundings, row: int, peers: np.ndarray, index: int, part: str = "", expected: float | None = None
) -> Histogram | Bars:
    """Where a row's value lies among those of ``peers``. ``part`` of a time may be "hour" or "weekday"."""
    column, own, values = around.columns[index], around.values[row, index], around.values[peers, index]
    if column.role == "category" and not column.source:
        codes = around.codes(column.name)

        def spelled(code: int) -> str:
            return around.texts(peers[[np.argmax(codes[peers] == code)]], column.name)[0] if code >= 0 else "empty"

        return _bars(codes[peers], codes[row], spelled)
    if not math.isfinite(own):
        kinds = np.isnan(values) + 2 * np.isinf(values)
        return _bars(kinds, 1 if math.isnan(own) else 2, ("filled", "empty", "unreadable").__getitem__)
    values = values[np.isfinite(values)]
    if column.role not in ("number", "time"):
        return _bars(values.astype(np.int64), int(own), column.format)
    if column.role == "time" and part == "weekday":
        days = (np.append(values, own) // _DAY + _THURSDAY).astype(np.int64) % 7
        return _bars(days[:-1], days[-1], calendar.day_name.__getitem__, 7)
    if column.role == "time" and part == "hour":
        return _hours(values, own)
    return _histogram(values, own, expected, lambda value: around.shown(index, value), column.role == "time")


def timeline(
    around: Surroundings, rows: np.ndarray, own: Sequence[int], time: int | None, amount: int
) -> Timeline | None:
    """The amounts of ``rows`` over time, or else in the file's order, with the ``own`` ones marked."""
    rows = np.union1d(rows[:: 1 + len(rows) // _MOST_VALUES], own)
    when, amounts = rows.astype(float) if time is None else around.values[rows, time], around.values[rows, amount]
    is_drawn = np.isfinite(when) & np.isfinite(amounts)
    rows, when, amounts = rows[is_drawn], when[is_drawn], amounts[is_drawn]
    if len(rows) < 3 or not (is_own := np.isin(rows, own)).any():
        return None
    points = np.c_[_Axis(when, is_plain=True)(when), (axis := _Axis(amounts))(amounts)]
    first, last = (
        f"row {around.table.row_numbers[int(end)] + 1:,}" if time is None else around.shown(time, end)
        for end in (when.min(), when.max())
    )
    up = around.shown(amount, amounts.min()), around.shown(amount, amounts.max())
    return Timeline(
        _distinct(points[~is_own]),
        _distinct(points[is_own]),
        (first, last),
        up,
        around.columns[amount].name,
        axis.is_logarithmic,
    )


def _distinct(points: np.ndarray) -> list[tuple[float, float]]:
    """One of the dots that would overlap. The grid gets coarser until few enough are left, so lone ones stay."""
    step = 0.3
    while len(kept := np.unique(np.round(points / step) @ [1000, 1], return_index=True)[1]) > _MOST_DOTS:
        step *= 1.5
    return [(x, y) for x, y in points[kept].round(2).tolist()]


class _Axis:
    """Maps these values to 0 to 100; by their logarithm, roughly, if they are skewed."""

    def __init__(self, values: np.ndarray, is_plain: bool = False) -> None:
        low, middle, high = (np.quantile(values, [0, 0.5, 1], method="lower") / 2).tolist()
        near, far = sorted([middle - low, high - middle])
        self.is_logarithmic = not is_plain and far > _SKEWED * min(near, abs(middle))
        sizes = np.abs(values[values != 0])
        self._unit = float(np.quantile(sizes, 0.05, method="lower")) if self.is_logarithmic else 1.0
        self._start, self._end = self._scaled(2 * np.array([low, high]))

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        width = self._end - self._start
        return (self._scaled(numbers) - self._start) / width * 100 if width else np.full(len(numbers), 50)

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip(numbers / self._unit, -1e300, 1e300)) if self.is_logarithmic else numbers / 2


def _histogram(
    values: np.ndarray, own: float, expected: float | None, shown: Callable[[float], str], is_time: bool
) -> Histogram:
    sample = values[:: 1 + len(values) // _MOST_VALUES]
    low, middle, high = values.min(), np.quantile(sample, 0.5, method="lower"), values.max()
    marks = np.array([own, middle, own if expected is None else expected, low, high])
    axis = _Axis(np.append(sample, marks), is_time)
    at_own, at_middle, at_expected, *ends = axis(marks).tolist()
    ticks = [(ends[0], shown(low)), (ends[1], shown(high))] if high > low else []
    if expected is None and all(abs(at_middle - end) > (35 if is_time else 18) for end in ends):
        ticks.append((at_middle, shown(middle)))
    above, below = int(np.count_nonzero(values > own)), int(np.count_nonzero(values < own))
    beyond, side = min((above, "later" if is_time else "higher"), (below, "earlier" if is_time else "lower"))
    if len(values) == 1:
        sentence = "There is no other row to compare it with."
    elif low == high:
        sentence = f"All {len(values):,} rows have this value."
    else:
        share = f"{beyond:,} of {counted(len(values), 'row')} {'is' if beyond == 1 else 'are'}"
        equal = f", and {n_equal:,} have this value" if (n_equal := len(values) - above - below) > 1 else ""
        sentence = (
            f"{share if beyond else f'None of {len(values):,} rows is'} {side}{equal}. The median is {shown(middle)}."
        )
    heights = _heights(np.histogram(axis(values), _BINS, (0, 100))[0])
    return Histogram(
        heights, (at_own, shown(own)), ticks, sentence, None if expected is None else at_expected, axis.is_logarithmic
    )


def _hours(values: np.ndarray, own: float) -> Histogram:
    counts, second = np.bincount((values % _DAY // _HOUR).astype(np.int64), minlength=24), int(own % _DAY)
    hour, ticks = second // _HOUR, [(100 * hour / 24, f"{hour:02d}:00") for hour in range(0, 25, 6)]
    sentence = (
        f"This hour has {counts[hour]:,} of {counted(len(values), 'row')} ({percent(counts[hour] / len(values))})."
    )
    return Histogram(_heights(counts), (100 * second / _DAY, f"{hour:02d}:{second // 60 % 60:02d}"), ticks, sentence)


def _heights(counts: np.ndarray) -> list[float]:
    """By the square root, so that a few rows in the tail can still be seen."""
    return np.where(counts > 0, np.maximum(3, 100 * np.sqrt(counts / counts.max())), 0).round(1).tolist()


def _bars(codes: np.ndarray, own: int, spelled: Callable[[int], str], most: int = _BARS) -> Bars:
    counts = np.bincount(codes + 1)
    commonest = [code - 1 for code in np.argsort(-counts, kind="stable")[:most].tolist() if counts[code]]
    shown = commonest if own in commonest else [*commonest[:-1], own]
    bars = [(spelled(code), int(counts[code + 1]), counts[code + 1] / counts.max(), code == own) for code in shown]
    sentence = f"This value is in {counts[own + 1]:,} of {counted(len(codes), 'row')}"
    others = int(np.count_nonzero(counts)) - len(shown)
    return Bars(bars, f"{sentence}; {counted(others, 'other value')} not shown." if others else f"{sentence}.")
