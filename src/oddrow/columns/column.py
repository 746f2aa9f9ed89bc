"""One column that the model uses: its role, what training showed of it, and how its cells become numbers."""

import datetime
import functools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from oddrow.columns.distinct import DistinctCells
from oddrow.columns.identity import digest, text_keys
from oddrow.errors import OddrowError
from oddrow.tables.cells.ambiguity import Dilemma
from oddrow.tables.cells.locales import languages, unit_name
from oddrow.tables.cells.numbers import DECIMAL_MARK, Amount, amount_form, is_complete, parse_numbers, signed
from oddrow.tables.cells.shapes import forms_of, shape_of
from oddrow.tables.cells.times import DATE_ORDER, is_epoch_count, moment_form, parse_times, times_from_numbers
from oddrow.tables.cells.words import BLANKS, LABEL_HINTS, NO_VALUE, TRUTH, category_key, fold, name_hint, name_key
from oddrow.tables.cells.zones import is_zone, offsets, on_clock, shift_of, time_zone
from oddrow.tables.table import ReadOptions, Table
from oddrow.text.cards import is_card
from oddrow.text.escaping import quoted

UNSEEN = -1.0
UNREADABLE = math.inf
_YEAR = re.compile(r"^year(?: of .*)?$|(?<! per )(?:year|yr)$")
_NO_DATE = re.compile(r"0[-/.: 0]*")  # as MySQL and SAP write an empty one
_COUNT = r"\s*([0-9]+(?:[.,][0-9]*)?(?:[eE]\+?[0-9]+)?)\s*"
USED_ROLES = ("number", "category", "boolean", "time")
EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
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
    units: tuple[str, ...] = ()  # those that its numbers may carry, besides any currency
    negative: str = "c"  # credits, or "d" where only debits are marked
    language: str = ""  # of its month names
    source: str = ""  # of a category that holds the currencies or units of another column
    is_modest: bool = False  # its numbers are far shorter than a card's, so one of those in it is no amount
    may_be_years: bool = True
    salt: str = ""  # once it is set, categories, placeholders and units are hashes

    def check(self) -> None:
        """Raise unless the fields fit together."""
        counts, texts = self.counts, (self.name, self.convention, *self.categories, *self.placeholders, *self.units)
        if not (
            self.role in USED_ROLES
            and all(isinstance(text, str) for text in texts)
            and self.clock in (tuple(_CLOCK_FORMATS) if self.role == "time" else ("",))
            and (not self.zone or is_zone(self.zone))
            and self.convention in ("", ".", ",", "day", "month")
            and self.negative in ("c", "d")
            and (not self.language or self.language in languages())
            and (not self.source or self.role == "category")
            and isinstance(counts, np.ndarray)
            and (counts.dtype, counts.shape) == (np.int64, (len(self.categories),))
            and (counts > 0).all()
            and len(self._codes) == len(self.categories)
            and isinstance(self.decimals, int)
            and -1 <= self.decimals <= 6
            and isinstance(self.offset, int)
            and abs(self.offset) < 2**64
        ):
            raise OddrowError(f"the description of column {quoted(self.name)} is damaged")

    def for_saving(self) -> Self:
        """The same column without the text of any cell. The salt comes from what it hides, so equal columns agree."""
        if self.salt or not (texts := (*self.categories, *self.placeholders, *self.units)):
            return self
        salted = replace(self, salt=digest(repr((texts, self.counts.tolist())), self.name, 16).hex())
        keys = {"categories": self._keys, "placeholders": self.placeholders, "units": self.units}
        hashes: dict[str, Any] = {name: tuple(map(salted._stored, own)) for name, own in keys.items()}
        return replace(salted, **hashes)

    def _stored(self, key: str) -> str:
        return digest(key, self.salt, 12).hex() if self.salt else key

    @property
    def input(self) -> str:
        """The name of the table's column that its cells are in."""
        return self.source or self.name

    def name_of(self, value: float) -> str | None:
        """The category with this value. None if it is new, or if the model was loaded and knows only its hash."""
        return self.categories[int(value)] if 0 <= value < len(self.categories) and not self.salt else None

    def word_in(self, cell: object) -> str:
        """What a cell says for this column: its text, or only its currency."""
        if not self.source:
            return str(cell).strip()
        return unit_name(form.unit) if (form := amount_form(shape_of(str(cell)))) else ""

    def names_in(self, cells: pl.Series) -> list[str | None]:
        """``name_of`` each category, or else how ``cells`` spell it."""
        spelled = (self._units_of(cells) if self.source else cells).drop_nulls().unique().sort() if self.salt else ()
        found = {self.code(cell): str(cell).strip() for cell in spelled}
        return [self.name_of(code) or found.get(code) for code in range(len(self.categories))]

    @property
    def is_worded(self) -> bool:
        """Whether its values stand for words, so that ``UNSEEN`` is no number that a cell might hold."""
        return self.role == "category" or (self.role == "boolean" and self.decimals != 0)

    @functools.cached_property
    def _hint(self) -> str:
        return "year" if _YEAR.search(name_key(self.name)) else name_hint(self.name)

    def _is_year_or_code(self, value: float) -> bool:
        could_be_year = self.may_be_years and 1900 <= value <= 2100 and self._hint != "quantity"
        return could_be_year or self._hint in ("year", *LABEL_HINTS)

    def format(self, value: float) -> str:
        """A value in the user's own units."""
        if math.isnan(value):
            return "empty"
        if self.role == "category":
            return self.name_of(value) or ("a known value" if 0 <= value < len(self.categories) else "a new value")
        if self.role == "boolean" and value in (0, 1, UNSEEN):
            return ("no", "yes", "a new value")[int(value)] if self.decimals else f"{value:.0f}"
        if self.role == "time" and math.isfinite(value):
            if not -6.2e10 < value < 253_402_300_799.5:  # beyond Python's calendar
                return f"the year {1970 + value // 31_556_952:.0f}"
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
    def _codes(self) -> dict[str, float]:
        keys = self.categories if self.salt else self._keys
        return dict(zip(keys, map(float, range(len(keys))), strict=True))

    @property
    def _keys(self) -> tuple[str, ...]:
        return tuple(text_keys(pl.Series(self.categories)).to_list()) if self.categories else ()

    @functools.cached_property
    def _met(self) -> dict[str, float]:
        """The spellings of known categories that have come so far, which spares folding and hashing them again."""
        return {} if self.salt else {name: float(code) for code, name in enumerate(self.categories)}

    def code(self, cell: object) -> float:
        """The value of one filled cell of a category."""
        if type(cell) is str and (code := self._met.get(cell)) is not None:
            return code
        stored = self._stored(key := category_key(cell))
        if (code := self._codes.get(stored)) is None:
            return math.nan if key in BLANKS or stored in self.placeholders else UNSEEN
        if type(cell) is str and len(self._met) < 4 * len(self.categories):
            self._met[cell] = code
        return code

    def knows(self, form: Amount) -> bool:
        return form.is_sure or self._stored(category_key(form.unit)) in self.units

    @property
    def spelling(self) -> Dilemma:
        """How this column's numbers or times are written."""
        if self.role == "time":
            return DATE_ORDER._replace(form_of=functools.partial(moment_form, language=self.language))
        return DECIMAL_MARK._replace(form_of=self._amount_form)

    def _amount_form(self, shape: str) -> Amount | None:
        return signed(form, self.negative) if (form := amount_form(shape)) and self.knows(form) else None

    def unparsed(self, cell: object) -> float:
        """The value of a filled cell that is no number or time."""
        key = fold(str(cell))
        if key in NO_VALUE or self._stored(key) in self.placeholders or (self.clock and _NO_DATE.fullmatch(key)):
            return math.nan
        return TRUTH.get(key, UNSEEN) if self.role == "boolean" and "inf" not in key[:4] else UNREADABLE

    def value(self, cell: Any, options: ReadOptions, record: Iterable[object]) -> float | None:
        """One cell of a record, without Polars. None if its type is rare or its reading open: a table then tells."""
        if isinstance(cell, np.generic) and cell.dtype.kind in "biufU":
            cell = cell.item()
        elif self.role == "time" and isinstance(cell, datetime.date) and cell == cell:  # pandas' NaT equals nothing
            if isinstance(cell, datetime.datetime) and cell.tzinfo is None:
                return float(datetime.datetime.__sub__(cell, EPOCH) // _MICROSECOND) / 1e6
            cell = cell.isoformat()
        if cell is None or type(cell) not in (str, int, float, bool):
            return math.nan if cell is None else None
        if self.role == "category":
            return self.code(self.word_in(cell) if self.source else cell)
        if (type(cell) is int and abs(cell) >= 2**64) or (self.offset and type(cell) is not int):
            return None
        if type(cell) is not str:
            value = float(cell - self.offset)
            value = self._counted(value) if self.role == "time" else value
        elif (reading := self.spelling.value(cell, options, record, self.convention)) is None:
            return None
        elif self.role != "time":
            value = reading
        elif not math.isnan(reading):
            value = reading + shift_of(cell, reading, self.zone)
        else:
            value = (
                self._counted(float(count[0].replace(",", "."))) if (count := re.fullmatch(_COUNT, cell)) else math.nan
            )
        if math.isnan(value):
            return self.unparsed(cell)
        return UNREADABLE if math.isinf(value) or (self.is_modest and is_card(value)) else value

    def read(self, table: Table, cells: pl.Series, trained: str = "", plain: pl.Series | None = None) -> pl.Series:
        """The column's values in ``table``. ``trained`` is the convention to fall back on."""
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise OddrowError(f"{table.name}, column {quoted(cells.name)}: cannot read {cells.dtype} as a {self.role}")
        if self.role != "category":
            return _completed(cells, self.parse(table, cells, trained, plain), self.unparsed)
        distinct, places = DistinctCells.of(cells)
        distinct = self._units_of(distinct) if self.source else distinct
        return _completed(distinct, self._known_codes(distinct), self.code).gather(places)

    def parse(self, table: Table, cells: pl.Series, trained: str = "", plain: pl.Series | None = None) -> pl.Series:
        """The cells that are numbers or times, and null for the others."""
        is_text = cells.dtype == pl.String
        if self.role == "time":
            return self._times(table, cells, trained)
        if cells.dtype.is_temporal() or (is_text and self.role == "boolean" and not cells.str.contains(r"\d").any()):
            return cells.clear(len(cells)).cast(pl.Float64)
        parsed = parse_numbers(table, cells, trained, plain, self.spelling) if is_text else cells.cast(pl.Float64)
        if not self.offset:
            return parsed
        whole = (cells.str.strip_chars() if is_text else cells).cast(pl.Int128, strict=False)
        return (whole - pl.Series([self.offset], dtype=pl.Int128)).cast(float).fill_null(parsed - float(self.offset))

    def _known_codes(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String or not self._met:
            return cells.clear(len(cells)).cast(pl.Float64)
        # Building the look-up costs as much as using it, so it is renewed only as it grows.
        if (known := self.__dict__.get("_known")) is None or len(self._met) > 1.1 * len(known[1]):
            met = self._met.copy()
            known = self.__dict__["_known"] = pl.Enum(list(met)), pl.Series(met.values())
        return known[1].gather(cells.cast(known[0], strict=False).to_physical())

    def _units_of(self, cells: pl.Series) -> pl.Series:
        forms, places = forms_of(cells.cast(pl.String), amount_form)
        return pl.Series([*(unit_name(form.unit) for form in forms), None], dtype=pl.String).gather(places)

    def _times(self, table: Table, cells: pl.Series, trained: str) -> pl.Series:
        def counted(numbers: pl.Series) -> pl.Series:
            return pl.Series(self._counted(numbers.cast(pl.Float64).to_numpy()), nan_to_null=True)

        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return counted(cells)
        is_count = cells.dtype == pl.String and cells.drop_nulls().head(1).cast(pl.Float64, strict=False).count()
        if is_count and is_complete(cells, numbers := cells.cast(pl.Float64, strict=False)):
            return counted(numbers)
        if is_complete(cells, parsed := on_clock(cells, parse_times(table, cells, trained, self.spelling), self.zone)):
            return parsed
        return parsed.fill_null(counted(cells.str.extract(f"^{_COUNT}$").str.replace(",", ".")))

    def _counted(self, numbers: Any) -> Any:
        seconds = times_from_numbers(numbers)
        return seconds + is_epoch_count(numbers) * offsets(seconds, self.zone) if self.zone else seconds


def _completed(cells: pl.Series, parsed: pl.Series, value_of: Callable[[Any], float]) -> pl.Series:
    """With a value for each filled cell that was not ``parsed``."""
    if is_complete(cells, parsed):
        return parsed
    others = cells.filter(parsed.is_null()).drop_nulls().unique()
    return cells.replace_strict(others, list(map(value_of, others.to_list())), default=parsed, return_dtype=pl.Float64)
