"""One column that the model uses: its role, what training showed of it, and how its cells become numbers."""

import datetime
import functools
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.numbers import is_complete, parse_numbers
from oddrow.tables.cells.times import is_epoch_count, parse_times, times_from_numbers
from oddrow.tables.cells.words import BLANKS, LABEL_HINTS, NO_VALUE, TRUTH, category_key, fold, name_hint, name_key
from oddrow.tables.cells.zones import is_zone, offsets, on_clock, time_zone
from oddrow.tables.table import Table
from oddrow.text.escaping import quoted

UNSEEN = -1.0
UNREADABLE = math.inf
_YEAR = re.compile(r"^year(?: of .*)?$|(?<! per )(?:year|yr)$")
USED_ROLES = ("number", "category", "boolean", "time")
EPOCH = datetime.datetime(1970, 1, 1)
_CLOCK_FORMATS = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%d %H:%M:%S", "time": "%H:%M:%S"}


@dataclass(frozen=True, eq=False)
class Column:
    """A used column. Its values are numbers, 0 and 1, epoch seconds or indexes of ``categories``; NaN is empty."""

    TAG = "column/1"

    name: str
    role: str
    categories: tuple[str, ...] = ()  # commonest first
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    clock: str = ""  # of a time: "date", "datetime" or "time"
    zone: str = ""  # of a time whose cells named one; its values are what clocks there show
    decimals: int = -1  # digits to show after the point; -1 to show four that count
    percent: bool = False
    offset: int = 0  # taken from integers too long for a float, before they become one
    convention: str = ""  # the decimal mark or date order in training
    placeholders: tuple[str, ...] = ()  # this column's own words for an empty cell
    merged: bool = False  # columns of this name in another letter case fill each other's gaps

    def check(self) -> None:
        """Raise unless the fields fit together."""
        counts, texts = self.counts, (self.name, self.convention, *self.categories, *self.placeholders)
        if not (
            self.role in USED_ROLES
            and all(isinstance(text, str) for text in texts)
            and self.clock in (tuple(_CLOCK_FORMATS) if self.role == "time" else ("",))
            and (not self.zone or is_zone(self.zone))
            and self.convention in ("", ".", ",", "day", "month")
            and isinstance(counts, np.ndarray)
            and (counts.dtype, counts.shape) == (np.int64, (len(self.categories),))
            and (counts > 0).all()
            and len(set(map(category_key, self.categories))) == len(self.categories)
            and isinstance(self.decimals, int)
            and -1 <= self.decimals <= 6
            and isinstance(self.offset, int)
            and abs(self.offset) < 2**64
        ):
            raise OddrowError(f"the description of column {quoted(self.name)} is damaged")

    @property
    def is_worded(self) -> bool:
        """Whether its values stand for words, so that ``UNSEEN`` is no number that a cell might hold."""
        return self.role == "category" or (self.role == "boolean" and self.decimals != 0)

    @functools.cached_property
    def _hint(self) -> str:
        return "year" if _YEAR.search(name_key(self.name)) else name_hint(self.name)

    def _is_year_or_code(self, value: float) -> bool:
        could_be_year = 1900 <= value <= 2100 and self._hint != "quantity"
        return could_be_year or self._hint in ("year", *LABEL_HINTS)

    def format(self, value: float) -> str:
        """A value in the user's own units."""
        if math.isnan(value):
            return "empty"
        if self.role == "category":
            return self.categories[int(value)] if 0 <= value < len(self.categories) else "a new value"
        if self.role == "boolean" and value in (0, 1, UNSEEN):
            return ("no", "yes", "a new value")[int(value)] if self.decimals else f"{value:.0f}"
        if self.role == "time" and -6e10 < value < 2.5e11:
            moment = EPOCH + datetime.timedelta(seconds=round(value))
            shown = moment.strftime(_CLOCK_FORMATS[self.clock])
            return shown if self.clock == "date" else shown.removesuffix(":00") + self._zone_at(moment)
        if self.offset and math.isfinite(value):
            return str(self.offset + round(value))
        if self.percent:
            return f"{value * 100:.6g}%"
        grouping = "" if self.decimals == 0 and self._is_year_or_code(value) else ","
        # Rounding must not hide what is odd about a value, such as 1.75 among whole numbers.
        if self.decimals >= 0 and abs(value) < 1e15 and abs(round(value, self.decimals) - value) <= abs(value) / 200:
            return f"{value + 0.0:{grouping}.{self.decimals}f}"
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.3g}" if abs(value) < 10 else f"{value:.4g}"

    def _zone_at(self, moment: datetime.datetime) -> str:
        """As in " UTC+02:00", since the cell itself may have had another offset."""
        offset = time_zone(self.zone).utcoffset(moment) if self.zone else None
        return "" if offset is None else f" {datetime.timezone(offset)}"

    @functools.cached_property
    def codes(self) -> dict[str, float]:
        """The value of each category, by its name and by its key, and of each word for an empty cell."""
        known = {name: float(code) for code, name in enumerate(self.categories)}
        keyed = {category_key(name): code for name, code in known.items()}
        return dict.fromkeys((*BLANKS, *self.placeholders), math.nan) | keyed | known

    def code(self, cell: object) -> float:
        """The value of one filled cell of a category."""
        return self.codes.get(category_key(cell), UNSEEN)

    @functools.cached_property
    def _names(self) -> pl.Enum:
        return pl.Enum(self.categories)

    def read(self, table: Table, cells: pl.Series, trained: str = "", plain: pl.Series | None = None) -> pl.Series:
        """The column's values in ``table``. ``trained`` is the convention to fall back on."""
        dtype = cells.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise OddrowError(f"{table.name}, column {quoted(cells.name)}: cannot read {dtype} as a {self.role}")
        if self.role == "category":
            return self._read_categories(cells)
        if self.role == "time":
            parsed = self._read_times(table, cells, trained)
        elif dtype.is_temporal():
            parsed = cells.clear(len(cells)).cast(pl.Float64)
        elif self.role == "boolean" and dtype == pl.String:
            return plain if plain is not None and is_complete(cells, plain) else self._read_booleans(table, cells)
        else:
            parsed = parse_numbers(table, cells, trained, plain) if dtype == pl.String else cells.cast(pl.Float64)
            if self.offset:
                whole = cells.str.strip_chars() if dtype == pl.String else cells
                exact = (whole.cast(pl.Int128, strict=False) - pl.Series([self.offset], dtype=pl.Int128)).cast(float)
                parsed = exact.fill_null(parsed - float(self.offset))
        if is_complete(cells, parsed):
            return parsed
        garbled = [cell for cell in unread(cells, parsed) if fold(str(cell)) not in self.placeholders]
        return parsed.set(cells.is_in(pl.Series(garbled, dtype=dtype).implode()), UNREADABLE) if garbled else parsed

    def _read_categories(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            others = cells.drop_nulls().unique()
            return cells.replace_strict(others, list(map(self.code, others)), default=None, return_dtype=pl.Float64)
        codes = cells.cast(self._names, strict=False).to_physical().cast(pl.Float64)
        if is_complete(cells, codes):
            return codes
        others = cells.filter(codes.is_null()).drop_nulls().unique()
        return cells.replace_strict(others, list(map(self.code, others)), default=codes, return_dtype=pl.Float64)

    def _read_booleans(self, table: Table, cells: pl.Series) -> pl.Series:
        spellings = cells.drop_nulls().unique()
        truths = list(map(self.truth, spellings))
        values = cells.replace_strict(spellings, truths, default=None, return_dtype=pl.Float64)
        if None not in truths:
            return values
        return values.fill_null(parse_numbers(table, cells)).fill_null(UNSEEN).set(cells.is_null(), None)

    def truth(self, cell: str) -> float | None:
        """The value of one text cell of a boolean; None if it must be parsed as numbers are."""
        key = category_key(cell)
        if key in NO_VALUE or key in self.placeholders:
            return math.nan
        if key.isalpha() and not key.startswith("inf"):
            return TRUTH.get(key, UNSEEN)
        return float(key) if key.isdecimal() else None

    def _read_times(self, table: Table, cells: pl.Series, trained: str) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return self._counted_times(cells.cast(pl.Float64))
        if cells.dtype == pl.String and cells.drop_nulls().head(1).cast(pl.Float64, strict=False).count():
            numbers = cells.cast(pl.Float64, strict=False)
            if is_complete(cells, numbers):
                return self._counted_times(numbers)
        if is_complete(cells, parsed := on_clock(cells, parse_times(table, cells, trained), self.zone)):
            return parsed
        numbers = cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return parsed.fill_null(self._counted_times(numbers))

    def _counted_times(self, numbers: pl.Series) -> pl.Series:
        seconds = times_from_numbers(counts := numbers.to_numpy())
        if self.zone:
            seconds += np.where(is_epoch_count(counts), offsets(seconds, self.zone), 0)
        return pl.Series(numbers.name, seconds, nan_to_null=True)


def unread(cells: pl.Series, parsed: pl.Series) -> list[Any]:
    """The distinct cells that were not parsed and are no common word for empty, in order of appearance."""
    left = cells.filter(parsed.is_null()).drop_nulls().unique(maintain_order=True)
    return [cell for cell in left if fold(str(cell)) not in NO_VALUE]
