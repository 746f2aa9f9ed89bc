"""Dates and times as people and programs write them, as seconds since 1970: in UTC if they name a zone."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddrow.tables.cells.ambiguity import Dilemma, head_votes, only, read_cells
from oddrow.tables.cells.locales import month_number
from oddrow.tables.cells.shapes import LONGEST, Cut, Pieces, plain_characters
from oddrow.tables.table import Table

DAY = 86_400
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899
_LETTER = r"[^\d\s,./:;()\[\]+_'年月년월-]"
_WORD = rf"{_LETTER}{{3,15}}|[^ -z]{{1,3}}\.?[^ -z]"  # Hindi and Thai have shorter months
_BETWEEN = r"(?:(?<=\d)(?:st|nd|rd|th|er|o))?(?:[-/._ 年月년월{}]{{1,3}}(?:del? |of )?|(?<=\D)(?=\d)|(?<=\d)(?=\D))"
_COMMA_OR_TICK = ",'"  # Quicken writes 1/31'24
_DATE = (
    rf"(?P<a>\d{{1,4}}|{_WORD})(?P<mark>{_BETWEEN.format('')})(?P<b>\d\d?|{_WORD}){_BETWEEN.format(_COMMA_OR_TICK)}"
    r"(?P<c>\d{1,4})(?:st|nd|rd|th|\.| ?[^\W\da-z]\.?| r\.)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)[{0}](?P<minute>\d\d)(?:[{0}](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"(?: *(?P<half>[ap])(?:\.? ?m\.?)?)?"
)
_ZONE = r"(?: ?(?:z|utc|[a-z]{2,3}t|uhr|hr?s?))?(?: ?(?P<sign>[+-])(?P<east>\d\d):?(?P<east_minutes>\d\d)?)?"
_ZONE += r"(?: (?:utc|[a-z]{2,3}t|[a-z]+/[a-z/_]+))?"
_AT = (
    r"(?: ?\(\w\))?(?:[t ,_:-]+|(?<=[日일]))(?:[a-zà-ü\u0430-\u044f]{1,4}\.? ){0,2}?"  # at, a las, klo
    r"(?:(?:(?P<am>上午|午前|오전)|(?P<pm>下午|午後|오후)) ?)?"
)
_WEEKDAY = rf"(?:[a-z]+day|{_LETTER}{{2,4}})[.,]* +|[^\d\s,]+, +|{_LETTER}+ (?=\d\d?\.? \D)"
_REMARK = r"(?: ?[(\[].*[)\]]|\*| [a-z -]{2,12}\d+[-/.]\d+[-/.]\d+)?"  # [0:GMT], (Central Time), as of 03/07/2024
_SPELLINGS = (
    rf"(?:{_WEEKDAY})??{_DATE}(?:{_AT}{_CLOCK.format(':.h')}{_ZONE})?",
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?{_CLOCK.format(':')}{_ZONE}",
    rf"(?:{_WEEKDAY})?(?P<a>[a-z]{{3}}) +(?P<b>\d\d?) {_CLOCK.format(':')}{_ZONE} (?P<c>\d{{4}})",  # Java and C
    r"(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)(?:[t _-]?(?P<hour>\d\d):?(?P<minute>\d\d)(?::?(?P<second>\d\d)"
    rf"(?:[.,](?P<fraction>\d+))?)?{_ZONE})?",
    rf"{_CLOCK.format(':')}{_ZONE},? +(?:{_WEEKDAY})??{_DATE}",
    r"(?P<year>\d{4})[-/年](?P<b>\d\d)月?",
    r"(?P<b>\d\d(?! )|[a-z]{3,9})[-/ ](?P<year>\d{4})",
)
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


def _days(year: Any, month: Any, day: Any) -> Any:
    """Days since 1970, or NaN where the calendar has no such date. Takes integers, or arrays of them."""
    is_leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    length = 30 + (month + month // 8) % 2 - (month == 2) * (2 - is_leap)
    since = year - (month < 3)  # years that begin in March end with their leap day
    days = 365 * since + since // 4 - since // 100 + since // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
    return _if((year > 0) & (month > 0) & (month < 13) & (day > 0) & (day <= length), days)


def _if(holds: Any, value: Any, otherwise: Any = np.nan) -> Any:
    return np.where(holds, value, otherwise) if isinstance(holds, np.ndarray) else value if holds else otherwise


class Moment(NamedTuple):
    """The form of a date, a time of day or both. A part that it lacks has no pieces."""

    date: tuple[Pieces, ...]  # year, month and day
    order: str  # "open" if month and day may be the other way round, and "likely" if only when they must
    years: tuple[int, int]  # the first and the last that it can spell
    clock: tuple[Pieces, ...]  # hour, minute, second, microsecond, and the hours and minutes east of UTC
    half: str
    month_name: str

    def readings(self, cut: Cut) -> tuple[Any, Any]:
        hour, minute, second, microsecond, east, east_minutes = [cut(part, int) if part else 0 for part in self.clock]
        clock = (hour % 12 + 12 * (self.half == "p") if self.half else hour) * 3600 + minute * 60 + second
        clock = _if((hour <= 24) & (minute < 60) & (second < 60), clock - east * 3600 - east_minutes * 60)
        first = other = 0
        if self.date:
            year, month, day = [cut(part, int) for part in self.date]
            earliest, latest = self.years
            year = earliest + (year - earliest) % 100 if latest - earliest < 100 else year
            year = year * ((earliest <= year) & (year <= latest))
            first = _days(year, month, day)
            other = _days(year, day, month) if self.order else first
            if self.order == "likely":
                first = other = _if(first == first, first, other)
        return ((first * DAY + clock) * 1e6 + microsecond) / 1e6, ((other * DAY + clock) * 1e6 + microsecond) / 1e6


@functools.cache
def _spellings() -> list[re.Pattern[str]]:
    return [re.compile(rf" *{spelling}{_REMARK} *", re.IGNORECASE) for spelling in _SPELLINGS]


@functools.lru_cache(maxsize=4096)
def moment_form(shape: str, language: str = "") -> Moment | None:
    """Month names are those of ``language`` first. Digits alone are left to ``times_from_numbers``."""
    if len(shape) > LONGEST or len(re.findall(r"\d", shape)) < 3 or re.fullmatch(r"\s*\d+[.,]?\d*\s*", shape):
        return None
    text = plain_characters(shape)
    return next((_moment(match, language) for spelling in _spellings() if (match := spelling.fullmatch(text))), None)


def _moment(match: re.Match[str], language: str) -> Moment | None:
    part = {name: text for name, text in match.groupdict().items() if text}
    span: dict[str, Pieces] = {name: (match.span(name),) for name in part}
    if fraction := part.get("fraction"):
        start = match.start("fraction")
        span["fraction"] = (start, start + min(6, len(fraction))), "0" * (6 - len(fraction))
    span |= {name: (part["sign"], *span[name]) for name in ("east", "east_minutes") if name in part}
    clock = tuple(span.get(name, ()) for name in ("hour", "minute", "second", "fraction", "east", "east_minutes"))
    half = "a" if "am" in part else "p" if "pm" in part else part.get("half", "").lower()
    if "b" not in part:
        return Moment((), "", (0, 0), clock, half, "")

    a, b, c, mark = (part.get(name, "") for name in ("a", "b", "c", "mark"))
    word = "" if b.isdecimal() and (a.isdecimal() or not a) else a if b.isdecimal() else b
    order, years, span["first"] = "", (1, 9999), ("1",)
    if not a:
        names, years = ("year", "b", "first"), (1900, 2099)  # any other is a code
    elif len(a) == 4 and a.isdecimal() and len(c) < 3:
        names = "a", "b", "c"
    elif len(c) in (2, 4) and (word == a or (a.isdecimal() and len(a) < 3)):
        names = ("c", "a", "b") if word == a else ("c", "b", "a")
        order, years = "" if word else "likely" if "." in mark else "open", years if len(c) == 4 else (1969, 2068)
        if order == "likely" and len(c) == 2 and len(a + b) < 4:  # 1.2.10 is a version
            return None
    else:
        return None
    if word:
        # Shop 2024, 12ABC34 and PO-24-0001 are common, and not worth a search through every language.
        if not (month := month_number(word, language, abroad=bool(mark) and (word == b or " " in mark))):
            return None
        span[names[1]] = (str(month),)
    return Moment(tuple(span[name] for name in names), order, years, clock, half, word)


DATE_ORDER = Dilemma(
    ("day", "month"),
    moment_form,
    r"^\s*[0-9]{1,2}[-/ ][0-9]{1,2}[-/ ]",
    lambda options: {None: "", True: "day", False: "month"}[options.day_first],
    "",
    "may have the day or the month first; say which with --day-first or --month-first",
)


def parse_times(table: Table, cells: pl.Series, trained: str = "", dilemma: Dilemma = DATE_ORDER) -> pl.Series:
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
        stated = dilemma.stated(table.origin.options)
        seconds[rows] = read_cells(
            table, cells, rows, dilemma, stated, lambda: only(head_votes(table, DATE_ORDER)) or trained
        )
    return pl.Series(cells.name, seconds, nan_to_null=True)


def times_from_numbers(numbers: Any) -> Any:
    """Seconds from spreadsheet day counts, 20240131, 20240131140500 and epoch seconds down to nanoseconds; else NaN.

    Their ranges do not overlap for any date from 1974 to 2285, so each cell is read by itself.
    """
    numbers = _if((numbers >= 1) & (numbers < 1e20) & ((numbers < 1e5) | (numbers >= 1e7)), numbers)
    per_second = _if(numbers < 1e11, 1.0, _if(numbers < 1e13, 1e3, _if(numbers < 1e17, 1e6, 1e9)))
    if np.asarray(is_count := is_epoch_count(numbers)).all():
        return numbers / per_second
    date, clock = divmod(numbers, _if(numbers < 1e8, 1, 1e6))
    compact = _days(date // 10_000, date // 100 % 100, date % 100) * DAY
    compact += clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100 // 1
    serial = np.rint((numbers - _SPREADSHEET_1970) * DAY * 1000) / 1000
    return _if(is_count, numbers / per_second, _if(numbers < 1e5, serial, compact))


def is_epoch_count(numbers: Any) -> Any:
    """Which of those numbers count from 1970 in UTC. The others say what a local clock showed."""
    return (numbers >= 1e8) & ((numbers < 1e13) | (numbers >= 1e14))
