"""The guess at one column's role, from its name and all its cells. A sample only decides which test is worth making."""

import dataclasses
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import polars as pl

from oddrow.columns.column import Column, unread
from oddrow.columns.schema import Unused
from oddrow.runtime import progress
from oddrow.tables.cells.ambiguity import seen_convention
from oddrow.tables.cells.numbers import DECIMAL_MARK, is_complete, parse_numbers, stated_mark
from oddrow.tables.cells.times import (
    DATE_ORDER,
    DAY,
    MAY_BE_RESPELLED,
    is_epoch_count,
    parse_times,
    stated_order,
    times_from_numbers,
)
from oddrow.tables.cells.words import (
    BLANKS,
    LABEL_HINTS,
    NO_VALUE,
    Hint,
    category_key,
    fold,
    is_yes_or_no,
    looks_like_value,
    name_key,
    speaks_of_time,
)
from oddrow.tables.cells.zones import find_zone, on_clock
from oddrow.tables.table import HEAD_ROWS, Table
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

MAX_CATEGORIES = 100_000
_REGIONS = ("emea", "apac", "latam", "anz", "mena", "row")
_PLACE = re.compile("country|region|continent")
_FEW = 20  # distinct values that can only be kinds of thing; also the rows a key must average to be one
_RECENT = (9e8, 2.2e9)  # 1998 to 2039, in epoch seconds
_PERSONAL_CELL = re.compile(r"[\d ]*[*x•#]{4}[*x•# -]*\d{3,4}|\d{4}(?:[ -]\d{4}){3}|[^@ ]+@[^@ ]+\.[a-z]+")
_THREE_PARTS = re.compile(r" *\d+[-. ]\d+[-. ]\d+ *")
_MONEY = re.compile(r"\D{0,5}\d[\d.,' ]*[.,]\d\d\D{0,5}")
_DURATION = re.compile(r"(?!.*(?:date|stamp))(?:.+time.*|time.+)")  # response time, time spent

_Cells = TypeVar("_Cells", pl.Series, np.ndarray)
# The role, and the values if the guess had to read them.
Guess = tuple[Column | Unused, pl.Series | None]


@dataclasses.dataclass
class Evidence:
    """One column under inspection. ``role`` is the user's choice, if they made one."""

    table: Table
    cells: pl.Series
    hint: Hint
    role: str = ""
    plain: pl.Series | None = None  # text cells as parsed by cast_plain

    @property
    def name(self) -> str:
        return self.cells.name.strip()

    def guess(self) -> Guess:
        dtype = self.cells.dtype
        if self.role in ("category", "boolean"):
            return self._category() if self.role == "category" else Column(self.name, "boolean"), None
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            return Unused(self.name, "text", "lists, objects or bytes"), None
        if dtype.is_temporal() and self.role != "number":
            return self._time(parse_times(self.table, self.cells))
        if dtype == pl.Boolean or dtype.is_temporal():
            return Column(self.name, self.role or "boolean"), None
        return self._guess_text() if dtype == pl.String else self._guess_numbers(self.cells.cast(pl.Float64))

    def _guess_text(self) -> Guess:
        cells, table = self.cells, self.table
        if self.plain is not None and is_complete(cells, self.plain):
            return self._guess_numbers(self.plain)
        sample = [cell for cell in _spread(cells.drop_nulls(), 200) if fold(cell) not in NO_VALUE]
        if len(sample) < 10 and len(cells) > 200:  # nearly all "NA": look at the rest
            sample = [cell for cell in cells.drop_nulls().unique().sort().head(200) if fold(cell) not in NO_VALUE]
        if not self.role and _most(sample, lambda cell: len(cell) < 200 and _PERSONAL_CELL.fullmatch(fold(cell))):
            self.hint = "personal"
        elif self.role or _mostly(sample, list(map(_may_be_value, sample))):
            if self.role == "time" or (not self.role and self._are_times(sample)):
                times = parse_times(table, cells)
                if (placeholders := self._placeholders(times, "time")) is not None:
                    return self._time(times, placeholders)[0], None
            if self.role or _mostly(sample, DECIMAL_MARK.reads(sample)):
                numbers = parse_numbers(table, cells, plain=self.plain)
                if (placeholders := self._placeholders(numbers, "number")) is not None:
                    return self._guess_numbers(numbers, placeholders)[0], None
        if self.role:
            return Column(self.name, self.role, clock="datetime" if self.role == "time" else ""), None
        column = self._guess_labels()
        if self.hint == "quantity" and isinstance(column, Unused) and _most(sample, _MONEY.fullmatch):
            # A scan that passed over amounts such as "12.50 CR" would look complete and miss what matters most.
            return Column(self.name, "number"), None
        return column, None

    def _are_times(self, sample: list[str]) -> bool:
        """Under a name such as sort code or version, 20-10-58 and 10.12.10 are no dates."""
        names_codes = self.hint in ("code", "personal", "owner") or "version" in name_key(self.name)
        is_coded = names_codes and not speaks_of_time(self.name) and _most(sample, _THREE_PARTS.fullmatch)
        return not is_coded and _mostly(sample, DATE_ORDER.reads(sample))

    def _placeholders(self, parsed: pl.Series, role: str) -> tuple[str, ...] | None:
        """The words, such as "pending", that stand for empty in a column of this role; None if it is not one."""
        n_parsed = parsed.count()
        if not n_parsed:
            return None
        if not (others := unread(self.cells, parsed)):
            return ()
        strangers = self.cells.is_in(pl.Series(others).implode())
        share = (n_strangers := int(strangers.sum())) / (n_strangers + n_parsed)
        if not self.role:
            if share > 0.05 and len(others) > parsed.n_unique() / 5:
                return None
            coded = role == "number" and _is_whole(parsed.to_numpy())  # 536365 and C536379; 1, 2 and 3+
            if coded and (self.hint in LABEL_HINTS or (n_strangers > 2 and share > 0.005 and _digits(others))):
                return None
        words = tuple(sorted({fold(str(cell)) for cell in others if not _digits([cell])}))
        if len(words) > _FEW and not self.role:
            return None
        if len(words) < len(others):
            return words
        more = f", like {counted(n_strangers - 1, 'other cell') if self.table.is_whole else 'other cells'}"
        progress.listener().note(
            f"{self.table.where(self.cells.name, strangers.arg_max() or 0)}: {quoted(others[0])} is not a {role} and "
            f"counts as empty{more if n_strangers > 1 else ''}"
        )
        return words

    def _guess_numbers(self, parsed: pl.Series, placeholders: tuple[str, ...] = ()) -> Guess:
        numbers = parsed.to_numpy()
        sample = _spread(numbers, HEAD_ROWS)
        if not len(sample := sample[np.isfinite(sample)]):
            sample = _spread(numbers[np.isfinite(numbers)], HEAD_ROWS)
        if not len(sample):
            return (Column(self.name, "number"), parsed) if self.role or np.isinf(numbers).any() else self._empty()
        if (self.role or self.hint) == "time" and (seconds := self._counted_times(numbers)) is not None:
            zone = "UTC" if is_epoch_count(sample).all() else ""
            return self._time(pl.Series(parsed.name, seconds), placeholders, zone)
        origin, is_text = self.table.origin, self.cells.dtype == pl.String
        head = self.cells if origin.head is None else origin.head.get_column(parsed.name)
        texts = list(filter(None, head.head(HEAD_ROWS).to_list())) if head.dtype == pl.String else []
        seen = seen_convention(self.table, parsed.name, DECIMAL_MARK)
        column = Column(
            self.name,
            "number",
            decimals=shown_decimals(sample[:, None])[0],
            percent=bool(texts) and texts[0].rstrip().endswith("%"),
            convention=seen or (stated_mark(self.table) if origin.separator or is_text else ""),
            placeholders=placeholders,
        )
        if _is_whole(sample) and _is_whole(numbers):
            padded = re.search(r"^ *0[0-9]{2,} *$", "\n".join(texts), re.MULTILINE) is not None
            return self._guess_whole_numbers(column, numbers, sample, padded) or (column, parsed)
        return column, parsed

    def _guess_whole_numbers(
        self, column: Column, numbers: np.ndarray, sample: np.ndarray, padded: bool
    ) -> Guess | None:
        low, high = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        if not self.role:
            if high <= 1 and (low == 0 or (low == 1 and self.hint not in ("personal", "key"))):
                return Column(self.name, "boolean", decimals=0, placeholders=column.placeholders), None
            if self.hint not in ("time", "quantity") and self._counts_rows(numbers, sample, high - low):
                return Unused(self.name, "identifier", "a row counter"), None
            long = low >= 1e12 and not any(_RECENT[0] < low / unit < _RECENT[1] for unit in (1e3, 1e6, 1e9))
            if long and self.hint == "" and low >= 1e14 and high < 1e20:
                self.hint = "personal"  # as long as a card number
            if self.hint in LABEL_HINTS or padded:
                return self._guess_labels(), None
        if max(-low, high) > 2**53 and high - low < 2**53 and abs(low) < 2**63 and not self.cells.dtype.is_float():
            return dataclasses.replace(column, offset=int(low)), None
        return None

    def _counts_rows(self, numbers: np.ndarray, sample: np.ndarray, span: float) -> bool:
        """Whether the numbers all differ although packed so closely that measurements would repeat."""
        if len(numbers) < 10:
            return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
        # Measurements would give about n * n / (2 * span) repeats. This holds for a sample of a counter too.
        if not (span == len(numbers) - 1 or len(numbers) ** 2 > 40 * span) or len(np.unique(sample)) < len(sample):
            return False
        steps = np.diff(numbers)
        steps = steps if (steps > 0).all() else np.diff(np.sort(numbers))
        return bool(steps.min() == 1)

    def _counted_times(self, numbers: np.ndarray) -> np.ndarray | None:
        """The seconds, if these numbers are recent dates in one of the usual counts."""
        seconds = times_from_numbers(numbers)
        if (np.isnan(seconds) != np.isnan(numbers)).any():
            return None
        low, high = np.nanmin(seconds), np.nanmax(seconds)
        if np.nanmin(numbers) < 1e5 and _DURATION.fullmatch(name_key(self.name)):
            return None
        fine = np.nanmax(numbers) > 2**53 and high - low < 60  # as seconds they would lose what tells them apart
        return seconds if _RECENT[0] < low and high < _RECENT[1] and not fine else None

    def _time(self, parsed: pl.Series, placeholders: tuple[str, ...] = (), zone: str = "") -> Guess:
        zone = zone or find_zone(self.cells, parsed.to_numpy())
        parsed = on_clock(self.cells, parsed, zone)
        seconds = parsed.to_numpy()
        if not len(seconds := seconds[~np.isnan(seconds)]):
            return self._empty()
        of_day = seconds.min() >= -DAY and seconds.max() <= 2 * DAY
        of_days = _is_whole(seconds[:HEAD_ROWS] / DAY) and _is_whole(seconds / DAY)
        clock = "time" if of_day else "date" if of_days else "datetime"
        order = stated_order(self.table) or seen_convention(self.table, parsed.name, DATE_ORDER)
        return Column(self.name, "time", clock=clock, zone=zone, convention=order, placeholders=placeholders), parsed

    def _empty(self) -> Guess:
        return Column(self.name, "category"), None

    def _guess_labels(self) -> Column | Unused:
        """A category, a boolean, an identifier or free text."""
        cells = self.cells.drop_nulls()
        sample = _spread(cells, 10 * HEAD_ROWS)
        wordy = cells.dtype == pl.String and _most(sample.head(200).to_list(), lambda cell: " " in cell.strip())
        named = self.hint in LABEL_HINTS
        one_off = Unused(self.name, "text" if wordy and not named else "identifier", "nearly all different")
        if len(sample) > HEAD_ROWS and sample.n_unique() > 0.98 * len(sample):
            return one_off
        if len(self._tally) > MAX_CATEGORIES:
            return Unused(self.name, "entity" if named else one_off.role, "too many different values")
        column = self._category()
        distinct, filled = len(column.categories), int(column.counts.sum())
        if is_yes_or_no(set(map(category_key, column.categories[:10]))):
            return Column(self.name, "boolean")
        if distinct == filled >= (2 if self.hint == "owner" else 8) or (self.hint == "key" and distinct > filled / 2):
            return one_off
        owned = self.hint == "owner" and (distinct > _FEW or _digits(column.categories))
        if filled and (self.hint == "personal" or owned or (self.hint == "key" and _FEW < distinct > filled / _FEW)):
            return Unused(self.name, "entity", f"{distinct:,} that repeat") if distinct < filled / 1.5 else one_off
        if distinct > max(50, filled / 2):
            return dataclasses.replace(one_off, why="mostly different")
        if distinct > 50 and _most(list(column.categories[:200]), lambda cell: cell.count(" ") >= 7):
            return Unused(self.name, "text", "sentences")
        return column

    @functools.cached_property
    def _tally(self) -> pl.DataFrame:
        return self.cells.drop_nulls().rename("cell").value_counts()

    def _category(self) -> Column:
        tally = self._tally.sort("count", "cell", descending=[True, False])
        counts: Counter[str] = Counter()
        names: dict[str, str] = {}
        for cell, count in tally.iter_rows():
            if (key := category_key(cell)) not in BLANKS:
                counts[key] += count
                shown = " ".join(str(cell).split())
                names.setdefault(key, key if shown.endswith((".0", ",0")) and key.isdigit() else shown)
        # Among countries or regions NA is Namibia or North America; elsewhere it is how R writes an empty cell.
        others = [key for key in counts if key != "na"][:200]
        is_code = _most(others, lambda key: (len(key) == 2 and key.isalpha() and key != "no") or key in _REGIONS)
        placeholders = () if is_code or (_PLACE.search(fold(self.name)) and not _most(others, _is_long)) else ("na",)
        keys = sorted(counts.keys() - placeholders, key=lambda key: (-counts[key], key))
        tallies = np.array([counts[key] for key in keys], np.int64)
        return Column(self.name, "category", tuple(names[key] for key in keys), tallies, placeholders=placeholders)


def shown_decimals(sample: np.ndarray) -> list[int]:
    """For each column, the digits after the point that its cells have, or else enough to tell them apart."""
    sample = np.where(np.abs(sample) < 1e15, sample, sample[0].clip(-1e15, 1e15))
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.fmax.reduce(sample, axis=0) - np.fmin.reduce(sample, axis=0)
        decimals = np.maximum(3 - np.floor(np.log10(spread)), 2)
    short = np.arange(len(decimals))
    for places in (4, 3, 2, 1, 0):
        short = short[~(np.abs(np.round(cells := sample[:, short], places) - cells) > 0).any(axis=0)]
        decimals[short] = places
    return np.where(decimals <= 6, decimals, -1).astype(int).tolist()


def _may_be_value(cell: str) -> bool:
    return looks_like_value(cell) or (len(cell) < 100 and MAY_BE_RESPELLED.search(cell) is not None)


def _spread(cells: _Cells, count: int) -> _Cells:
    """About ``count`` cells from all along the column."""
    return cells[:: math.ceil(len(cells) / count) | 1] if len(cells) > count else cells


def _mostly(cells: list[str], passed: Iterable[bool]) -> bool:
    """Whether most cells pass, or most of the different ones: amounts may be outnumbered by "unknown"."""
    good = list(itertools.compress(cells, passed))
    return 2 * len(good) > len(cells) or 2 * len(set(good)) > len(set(cells))


def _most(cells: list[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(1 for cell in cells if test(cell)) > len(cells)


def _is_long(cell: str) -> bool:
    return len(cell) > 5


def _digits(cells: Iterable[object]) -> bool:
    return any(character.isdigit() for cell in cells for character in str(cell))


def _is_whole(numbers: np.ndarray) -> bool:
    return not (np.floor(numbers) < numbers).any() and not np.isinf(numbers).any()
