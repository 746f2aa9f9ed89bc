"""What parsed numbers are: quantities, yes and no, a row counter, codes, or counts of days or seconds."""

import dataclasses
import re

import numpy as np
import polars as pl

from oddrow.columns.census import MAX_DISTINCT
from oddrow.columns.column import Column
from oddrow.columns.guesses.categories import FEW, most
from oddrow.columns.guesses.codes import are_codes, are_widespread, is_flat
from oddrow.columns.guesses.evidence import Evidence, Guess
from oddrow.columns.guesses.number_traits import digit_traits
from oddrow.columns.schema import Unused, are_many
from oddrow.runtime import progress
from oddrow.tables.cells.ambiguity import seen_convention
from oddrow.tables.cells.numbers import DECIMAL_MARK, is_complete, stated_mark
from oddrow.tables.cells.times import DATE_ORDER, DAY, is_epoch_count, times_from_numbers
from oddrow.tables.cells.words import LABEL_HINTS, name_key, speaks_of_time
from oddrow.tables.cells.zones import find_zone, on_clock
from oddrow.tables.table import HEAD_ROWS
from oddrow.text.cards import is_card
from oddrow.text.escaping import quoted

_RECENT = (9e8, 2.2e9)  # 1998 to 2039, in epoch seconds
_LEAST_COUNT = 30_000  # of days or seconds to any recent date
_UNNAMED = re.compile(r"x\d+")  # an array's columns are features that someone has prepared
_DURATION = re.compile(r"(?!.*(?:date|stamp))(?:.+time.*|time.+)")  # response time, time spent


def guess_numbers(seen: Evidence, column: Column, parsed: pl.Series, has_unit: bool = False) -> Guess:
    numbers = parsed.to_numpy()
    known = parsed if seen.cells.dtype != pl.String or is_complete(seen.cells, parsed) else None
    if not len(finite := numbers if (is_finite := np.isfinite(numbers)).all() else numbers[is_finite]):
        return (column, known) if seen.role or np.isinf(numbers).any() else (Column(seen.name, "category"), None)
    sample, origin = finite[:: len(finite) // HEAD_ROWS | 1], seen.table.origin
    is_time = seen.role != "number" and not has_unit and _are_times(seen, finite, sample)
    if is_time and not seen.role and not speaks_of_time(seen.name) and np.median(sample) < 1e5 and _is_whole(sample):
        is_time = _follow_a_calendar(sample)
        seen.role, other = ("time", "number") if is_time else ("number", "time")
        progress.listener().note(
            f"Column {quoted(seen.name)} may hold quantities or a spreadsheet's dates, and has the role {seen.role}; "
            f"if that is wrong, give it the role {other}"
        )
    if is_time:
        zone = "UTC" if most(is_epoch_count(sample), bool) else ""
        timed = Column(seen.name, "time", clock="datetime", zone=zone, placeholders=column.placeholders)
        return guess_times(seen, timed, pl.Series(parsed.name, times_from_numbers(numbers), nan_to_null=True))
    mark = stated_mark(seen.table) if origin.separator or seen.cells.dtype == pl.String else ""
    mark = seen_convention(seen.table, parsed.name, DECIMAL_MARK) or mark
    column = dataclasses.replace(column, convention=mark, **digit_traits(sample[:, None])[0])
    if has_unit or column.percent or not (_is_whole(sample) and _is_whole(finite)):
        return column, known
    low, high = float(finite.min()), float(finite.max())
    if not seen.role:
        if high <= 1 and (low == 0 or (low == 1 and seen.hint not in ("personal", "key"))):
            return Column(seen.name, "boolean", decimals=0, placeholders=column.placeholders), None
        is_counter = seen.hint not in ("time", "quantity") and _counts_rows(numbers, sample, high - low)
        if is_counter and (seen.table.is_whole or seen.counts is None or seen.counts["count"].max() == 1):
            return Unused(seen.name, "identifier", "a row counter"), None
        if np.mean(list(map(is_card, sample[:50].tolist()))) > 0.9:
            seen.hint = "personal"
        if seen.hint in (*LABEL_HINTS, "account"):
            return seen.as_names()
        if _are_codes(seen, finite, sample):
            is_silent = seen.hint in ("", "quantity")
            seen.hint = "personal" if low >= 1e14 else "key"  # as long as a card number
            if isinstance(role := seen.as_names()[0], Unused) and is_silent:
                progress.listener().note(
                    f"Column {quoted(seen.name)} looks like codes, and is not used; if it holds quantities, give "
                    "it the role number"
                )
            return role, None
    if max(-low, high) > 2**53 and high - low < 2**52 and abs(low) < 2**62 and not seen.cells.dtype.is_float():
        step = 2 ** int(high - low).bit_length()  # so that most samples of the column agree on it
        return dataclasses.replace(column, offset=int(low) // step * step), None
    return column, known


def _are_codes(seen: Evidence, numbers: np.ndarray, sample: np.ndarray) -> bool:
    padded = seen.padded
    is_plain = seen.hint == "time" or _UNNAMED.fullmatch(seen.name) or np.abs(sample).max() > 1e20
    if not padded and (is_plain or (seen.hint != "party" and np.median(sample) < 100)):
        return False
    if seen.head.str.contains(r"[0-9][,.'][0-9]{2}").any():  # nobody writes a code as 1,200 or 1200.00
        return False
    if not (padded or seen.hint) and are_widespread(sample):  # spares most quantities a count of all their cells
        return False
    if seen.counts is None:
        return are_codes(
            *np.unique(numbers[:: len(numbers) // MAX_DISTINCT + 1], return_counts=True), seen.hint, padded
        )
    cell = pl.col("cell").cast(pl.String).str.replace_all(" ", "").cast(pl.Float64, strict=False)
    counts = seen.counts.group_by(cell).sum().filter(pl.col("cell").is_finite()).sort("cell")
    return len(counts) > 0 and are_codes(counts["cell"].to_numpy(), counts["count"].to_numpy(), seen.hint, padded)


def _are_times(seen: Evidence, numbers: np.ndarray, sample: np.ndarray) -> bool:
    """Whether these are dates in one of the usual counts. 20240113 tells by itself, and 46327.38 by its spread."""
    is_named = "time" in (seen.role, seen.hint) or (seen.hint == "key" and speaks_of_time(seen.name))
    is_open = seen.hint in ("", "numbered", "quantity") and not _UNNAMED.fullmatch(seen.name)
    if not (is_named or (is_open and sample.max() > _LEAST_COUNT and not seen.padded)):
        return False
    if not len(sample := np.sort(sample[sample != 0])):
        return False
    seconds, middle = times_from_numbers(sample), sample[len(sample) // 2]
    is_compact = middle > 1e7 and not is_epoch_count(middle)
    fits = (seconds > (-2.3e9 if is_compact else _RECENT[0])) & (seconds < _RECENT[1])  # birthdays go back to 1900
    n_misfits = len(sample) - np.count_nonzero(fits | (sample == 99991231))
    if not fits.any() or are_many(n_misfits, len(sample), floor=int(len(sample) > FEW)):
        return False
    span = np.ptp(seconds[fits])
    if is_compact:
        return is_named or (len(sample) > 2 and _is_whole(sample))
    if is_named:
        is_duration = middle < 1e5 and _DURATION.fullmatch(name_key(seen.name))
        return not is_duration and not (middle > 2**53 and span < 60)  # seconds would not tell those apart
    # A few years from 2010 to 2033, evenly filled. Amounts that stay within 3% of their size would make a bell.
    is_short = span < 6 * 365 * DAY and 1.26e9 < seconds[0] < seconds[-1] < 2e9 and not n_misfits
    if (
        seen.hint == "quantity"
        or len(sample) < FEW / 2
        or not is_short
        or np.ptp(numbers[numbers != 0]) > 2 * np.ptp(sample)
    ):
        return False
    if middle > 1e12:  # hardly anything but a count of milliseconds starts as they do
        return bool(span >= 60)
    return bool(span >= DAY and is_flat(sample) and (middle > 1e5 or (sample % 10).any()))


def _follow_a_calendar(days: np.ndarray) -> bool:
    """Whether whole numbers come in order, or shun Saturdays and Sundays, as the dates of a ledger do."""
    steps = np.sign(np.diff(days))
    return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps) or np.mean(days % 7 < 2) < 0.1)


def guess_times(seen: Evidence, column: Column, parsed: pl.Series) -> Guess:
    zone = column.zone or find_zone(seen.cells, parsed.to_numpy())
    parsed = on_clock(seen.cells, parsed, zone)
    if not len(seconds := parsed.drop_nulls().to_numpy()):
        return Column(seen.name, "category"), None
    of_day = seconds.min() >= -DAY and seconds.max() <= 2 * DAY
    of_days = _is_whole(seconds[:HEAD_ROWS] / DAY) and _is_whole(seconds / DAY)
    clock = "time" if of_day else "date" if of_days else "datetime"
    order = DATE_ORDER.stated(seen.table.origin.options) or seen_convention(seen.table, parsed.name, DATE_ORDER)
    column = dataclasses.replace(column, clock=clock, zone=zone, convention=order)
    return column, parsed if is_complete(seen.cells, parsed) else None


def may_be_times(sample: np.ndarray) -> np.ndarray:
    """For each column, whether its numbers are large enough to count days or seconds to a recent date."""
    return np.fmin.reduce(np.where(sample == 0, np.inf, sample), axis=0) > _LEAST_COUNT


def _counts_rows(numbers: np.ndarray, sample: np.ndarray, span: float) -> bool:
    """Whether the numbers all differ although packed so closely that measurements would repeat."""
    if len(numbers) < 10:
        return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
    # Measurements would give about n * n / (2 * span) repeats. This holds for a sample of a counter too.
    if not (span == len(numbers) - 1 or len(numbers) ** 2 > 40 * span) or len(np.unique(sample)) < len(sample):
        return False
    steps = np.diff(numbers)
    return bool((steps if (steps > 0).all() else np.diff(np.sort(numbers))).min() == 1)


def _is_whole(numbers: np.ndarray) -> bool:
    return not (np.floor(numbers) < numbers).any()
