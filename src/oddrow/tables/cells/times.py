"""Dates and times as people and programs write them, as seconds since 1970: in UTC if they name a zone."""

import re

import numpy as np
import polars as pl

from oddrow.tables.cells.ambiguity import Dilemma, head_votes, only, read_cells
from oddrow.tables.table import Table

DAY = 86_400
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_MONTHS |= {f"{month:0{width}}": month for month in range(1, 13) for width in (1, 2)}
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
    r"(?:(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ]{1,2}(?<c>[0-9]{1,4})(?:$|[t ,_:]+(?:at )?))?"
    r"(?:(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?"
    r" ?(?:(?<half>[ap])\.?m\.?)? ?(?:z|utc|[a-z]{2,3}t)?"
    r"(?:(?<sign>[+-])(?<east>[0-9]{2}):?(?<east_minutes>[0-9]{2})?)?)?$"
)
# Rarer spellings, rewritten in this order into those above.
_RESPELLINGS = (
    (r"\s+", " "),
    (r" \([^()]+\)$", ""),  # JavaScript: GMT+0100 (Central European Standard Time)
    (r"^((?:[a-z]{3} )?[a-z]{3} [0-9]{1,2}) ([0-9]{1,2}:.*) ([0-9]{4})$", "$1 $3 $2"),  # Java: Jan 31 14:05:00 CET 2024
    (r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})", "$1 $2 $3"),  # SAS: 31JAN2024
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t ]([0-9]{2}):?([0-9]{2}):?([0-9]{2})", "$1-$2-$3 $4:$5:$6"),
    (r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]", "$1-$2-$3 "),
    (r"^(\w+[-/.]\w+[-/.][0-9]+)[- ]([0-9]{1,2})\.([0-9]{2})\.([0-9]{2})", "$1 $2:$3:$4"),  # Oracle and Db2: 14.05.00
    (r"^(\w+[-/.]\w+[-/.][0-9]+) ([0-9]{1,2})\.([0-9]{2})$", "$1 $2:$3"),
    (r"( [0-9]{1,2}:[0-9]{2}:[0-9]{2}):([0-9]{3})", "$1.$2"),  # SQL Server: 2:05:00:000PM
)
MAY_BE_RESPELLED = re.compile(r"(?i)[0-9][:.][0-9]{2}|^[0-9]{1,2}[a-z]{3}[0-9]{2}|^[0-9]{8}t|^[0-9]{4} ?[年년]")
# Polars reads these several times faster than the pattern above. The key is the length and the eleventh character.
_ISO_FORMATS = {
    (10, ""): "%Y-%m-%d",
    (19, " "): "%Y-%m-%d %H:%M:%S",
    (19, "T"): "%Y-%m-%dT%H:%M:%S",
    (20, "T"): "%Y-%m-%dT%H:%M:%SZ",
    (23, " "): "%Y-%m-%d %H:%M:%S%.3f",
    (23, "T"): "%Y-%m-%dT%H:%M:%S%.3f",
    (24, "T"): "%Y-%m-%dT%H:%M:%S%.3fZ",
    (25, " "): "%Y-%m-%d %H:%M:%S%:z",
    (25, "T"): "%Y-%m-%dT%H:%M:%S%:z",
    (26, " "): "%Y-%m-%d %H:%M:%S%.6f",
    (26, "T"): "%Y-%m-%dT%H:%M:%S%.6f",
}


def hour_of_day(seconds: np.ndarray) -> np.ndarray:
    """Hours since midnight, with their fraction."""
    return seconds % DAY / 3600


def weekday(seconds: np.ndarray) -> np.ndarray:
    """Monday is 0 and Sunday 6."""
    return (np.floor(seconds / DAY) + 3) % 7


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Days since 1970, or NaN where the calendar has no such date."""
    known = (month >= 1) & (month <= 12) & (year >= 1) & (year <= 9999)
    months = np.where(known, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    start, end = (edge.astype("datetime64[D]").astype(np.int64) for edge in (months, months + np.timedelta64(1, "M")))
    return np.where(known & (day >= 1) & (day <= end - start), start + day - 1, np.nan)


def _respelled(cells: pl.Series) -> pl.Series:
    for pattern, replacement in _RESPELLINGS:
        cells = cells.str.replace_all(pattern, replacement)
    return cells


def _both_readings(text: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    tidy = text.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    if (is_rare := tidy.str.contains(MAY_BE_RESPELLED.pattern) & ~tidy.str.contains(_SPELLING)).any():
        tidy = tidy.scatter(is_rare.arg_true(), _respelled(tidy.filter(is_rare)))
    parts = tidy.str.extract_groups(_SPELLING).struct.unnest()
    if not (parts["a"].count() or parts["hour"].count()):  # spares text such as "shop 12" the many steps below
        return np.full(len(text), np.nan), np.full(len(text), np.nan)
    numbers = parts.with_columns(pl.col("fraction").str.pad_end(6, "0").str.head(6)).cast(pl.Float64, strict=False)
    a, b, c, hour = (numbers[name].to_numpy() for name in ("a", "b", "c", "hour"))
    month_a, month_b = (parts[name].replace_strict(_MONTHS, default=None).cast(pl.Float64).to_numpy() for name in "ab")
    length_a, length_b, length_c = (parts[name].str.len_bytes().fill_null(0).to_numpy() for name in "abc")
    dotted, morning, afternoon, west = (
        parts[name].eq_missing(letter).to_numpy()
        for name, letter in (("mark", "."), ("half", "a"), ("half", "p"), ("sign", "-"))
    )

    short_year = (length_c == 2) & ~(dotted & (length_a + length_b < 4))  # 1.2.10 is a version
    year = np.where(length_c == 4, c, np.where(short_year, c + np.where(c < 69, 2000, 1900), np.nan))
    day_first, month_first = _days(year, month_b, a), _days(year, month_a, b)
    # Names of months, a leading year and dots leave one reading, which says nothing about the file's other dates.
    certain = np.where((length_a == 4) & ~np.isnan(a), _days(a, month_b, c), np.nan)
    worded = np.isnan(a) | np.isnan(b) | dotted
    certain = np.where(np.isnan(certain) & worded, np.where(np.isnan(day_first), month_first, day_first), certain)
    certain = np.where((length_a == 0) & ~np.isnan(hour), 0, certain)

    zeroed = numbers.select("hour", "minute", "second", "fraction", "east", "east_minutes").fill_null(0).to_numpy()
    hour, minute, second, fraction, east, east_minutes = zeroed.T
    hour = np.where(hour > 24, np.nan, np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour))
    clock = hour * 3600 + minute * 60 + second - np.where(west, -60, 60) * (east * 60 + east_minutes)
    first, other = (np.where(np.isnan(certain), days, certain) * DAY + clock for days in (day_first, month_first))
    return (first * 1e6 + fraction) / 1e6, (other * 1e6 + fraction) / 1e6


DATE_ORDER = Dilemma(
    ("day", "month"),
    _both_readings,
    r"^\s*[0-9]{1,2}[-/ ][0-9]{1,2}[-/ ]",
    "may have the day or the month first; say which with --day-first or --month-first",
)


def stated_order(table: Table) -> str:
    return {None: "", True: "day", False: "month"}[table.origin.options.day_first]


def parse_times(table: Table, cells: pl.Series, trained: str = "") -> pl.Series:
    """A column of text or of Polars' own times as seconds, null where a cell is not a time."""
    if cells.dtype == pl.Time:
        return pl.Series(cells.name, cells.to_physical().to_numpy() // 1000 / 1e6, nan_to_null=True)
    if cells.dtype != pl.String:
        return pl.Series(cells.name, cells.dt.epoch("us").to_numpy() / 1e6, nan_to_null=True)
    example = cells.drop_nulls().first() if cells.has_nulls() else cells.first()
    seconds = np.full(len(cells), np.nan)
    if isinstance(example, str) and example[4:5] == "-" and (iso := _ISO_FORMATS.get((len(example), example[10:11]))):
        quick = cells.str.to_datetime(iso, time_unit="us", strict=False, cache=len(example) == 10)
        seconds = quick.dt.epoch("us").to_numpy() / 1e6
        seconds[seconds < -1e10] = np.nan  # Polars takes 01-02-24 for the year 1
    if len(rows := np.flatnonzero(np.isnan(seconds) & cells.is_not_null().to_numpy())):
        seconds[rows] = read_cells(
            table, cells, rows, DATE_ORDER, stated_order(table), lambda: only(head_votes(table, DATE_ORDER)) or trained
        )
    return pl.Series(cells.name, seconds, nan_to_null=True)


def times_from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Seconds from spreadsheet day counts, 20240131, 20240131140500 and epoch seconds down to nanoseconds; else NaN.

    Their ranges do not overlap for any date from 1974 to 2285, so each cell is read by itself.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        date, clock = np.divmod(numbers, np.where(numbers < 1e8, 1, 1e6))
        compact = _days(date // 10_000, date // 100 % 100, date % 100) * DAY
        compact += clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100 // 1
        serial = np.round((numbers - _SPREADSHEET_1970) * DAY, 3)
    bounds = (1, 1e5, 1e7, 1e8, 1e11, 1e13, 1e14, 1e17, 1e20)
    readings = (np.nan, serial, np.nan, compact, numbers, numbers / 1e3, compact, numbers / 1e6, numbers / 1e9)
    return np.select([numbers < bound for bound in bounds], readings, np.nan)


def is_epoch_count(numbers: np.ndarray) -> np.ndarray:
    """Which of those numbers count from 1970 in UTC. The others say what a local clock showed."""
    return (numbers >= 1e8) & ((numbers < 1e13) | (numbers >= 1e14))
