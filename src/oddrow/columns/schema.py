"""The columns of a training table, and the turning of any later table or record into one matrix of values."""

import datetime
import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from oddrow.columns.column import EPOCH, UNREADABLE, Column
from oddrow.errors import OddrowError
from oddrow.runtime.arrays import first_not_finite, read_only
from oddrow.tables.cells.numbers import cast_plain
from oddrow.tables.cells.times import is_epoch_count
from oddrow.tables.cells.words import name_key
from oddrow.tables.cells.zones import time_zone
from oddrow.tables.read.frames import records_table
from oddrow.tables.table import ArrayTable, Origin, Table
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

UNUSED_ROLES = ("identifier", "entity", "text", "label", "ignored")
FEW_UNREADABLE = 5  # in a column of any length
_UNREADABLE_SHARE = 0.05  # more would crowd every other finding out of the flagged rows
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.([0-9]+))?(?:[eE][+-]?[0-9]+)?")
_ISO_TIME = re.compile(
    r"(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII
)
_MICROSECOND = datetime.timedelta(microseconds=1)


@dataclass(frozen=True)
class Unused:
    """A column that never reaches the model. None of its values are kept."""

    TAG = "unused/1"

    name: str
    role: str
    why: str


@dataclass(frozen=True, eq=False)
class Schema:
    """The role of each column. ``columns`` are the used ones, in the order of their names whatever the file's."""

    TAG = "schema/1"

    columns: tuple[Column, ...]
    unused: tuple[Unused, ...]
    file_order: tuple[str, ...]
    n_rows: int
    separator: str = ""

    def check(self) -> None:
        """Raise unless the fields fit together."""
        for column in self.columns:
            column.check()
        listed = [*self.names, *(column.name for column in self.unused)]
        if not (
            self.columns
            and all(isinstance(text, str) for text in (*listed, *self.file_order, self.separator))
            and sorted(set(listed)) == sorted(listed) == sorted(self.file_order)
            and all(column.role in UNUSED_ROLES for column in self.unused)
            and isinstance(self.n_rows, int)
            and 0 < self.n_rows < 2**53
            and all(column.counts.sum(dtype=float) <= self.n_rows for column in self.columns)
        ):
            raise OddrowError("the description of the columns is damaged")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def index(self, name: str) -> int:
        """The place of a used column among the values."""
        if (place := self._places.get(name, self._places.get(name_key(name)))) is None:
            raise OddrowError(f"the model does not use a column {quoted(name)}")
        return place

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        exact = {name: place for place, name in enumerate(self.names)}
        return {name_key(name): place for name, place in exact.items()} | exact

    def summary(self) -> list[tuple[str, str, str]]:
        """Each column's name, role and a few words more, in the training table's order."""
        lines = {column.name: (column.name, column.role, column.why) for column in self.unused}
        lines |= {column.name: (column.name, column.role, _detail(column)) for column in self.columns}
        return [lines[name] for name in self.file_order]

    def values(self, table: Table, parsed: Mapping[str, pl.Series] | None = None) -> np.ndarray:
        """The table's rows as float64, a column for each of ``columns``. ``parsed`` holds any already read.

        A few unreadable or infinite cells are ``UNREADABLE``. Many in one column are an error.
        """
        matrix = self._matrix(table, parsed or {})
        if not first_not_finite(matrix, allow_nan=True):
            return matrix
        unreadable = np.isinf(matrix)
        # If the file has many, so has one of its batches; the file's own count then decides.
        if are_many(unreadable.sum(axis=0), (matrix == matrix).sum(axis=0), floor=0).any():
            self._refuse_many(table, matrix)
        return np.where(unreadable, UNREADABLE, matrix)

    def _matrix(self, table: Table, parsed: Mapping[str, pl.Series]) -> np.ndarray:
        names = self._matched(table)
        if isinstance(table, ArrayTable) and all(self._takes_numbers):
            chosen = table.matrix if names == table.columns else table.matrix[:, [table.places[n] for n in names]]
            return read_only(chosen.astype(np.float64, copy=False))
        return self._read(table, names, parsed).to_numpy().astype(np.float64, copy=False)

    def _refuse_many(self, table: Table, matrix: np.ndarray) -> None:
        if table.origin.settled.get(key := ("few unreadable", "")) is self:
            return
        n_unreadable, n_filled, examples = 0, 0, {}
        for part in [table] if table.is_whole else _parts(table):
            values = matrix if part is table else self._matrix(part, {})
            unreadable, names = np.isinf(values), self._matched(part)
            n_unreadable, n_filled = n_unreadable + unreadable.sum(axis=0), n_filled + (values == values).sum(axis=0)
            for place in set(np.flatnonzero(unreadable.any(axis=0))) - examples.keys():
                cell = part.column(names[place], self.columns[place].merged)[row := int(unreadable[:, place].argmax())]
                examples[place] = f"{part.where(names[place], row)}: {quoted(cell)}"
        for place in np.flatnonzero(are_many(n_unreadable, n_filled)):
            raise OddrowError(
                f"{examples[place]} is not a {self.columns[place].role}, like {np.take(n_unreadable, place) - 1:,} "
                "other cells; correct or empty them, or fit with another --role for the column"
            )
        table.origin.settled[key] = self

    def plain_numbers(self, origin: Origin) -> list[str]:
        """The file's columns whose values are the same if its reader parses them as numbers with a decimal point."""
        columns = zip(origin.match_all(tuple(self.names)), self.columns, self._takes_numbers, strict=True)
        return [
            own for own, column, takes in columns if own and takes and not column.merged and column.convention != ","
        ]

    def convention(self, column: Column, table: Table) -> str:
        """Training's decimal mark or date order, unless another separator shows that another program wrote this."""
        return column.convention if table.origin.separator in ("", self.separator) else ""

    @functools.cached_property
    def _takes_numbers(self) -> list[bool]:
        return [column.role in ("number", "boolean") and not column.offset for column in self.columns]

    def _matched(self, table: Table) -> list[str]:
        names = table.origin.match_all(tuple(self.names))
        if isinstance(table, ArrayTable) and (None in names or not set(table.columns) <= set(self.file_order)):
            raise OddrowError(
                f"the array's {len(table.columns)} unnamed columns cannot be matched to the model's, which are "
                f"{_listed(self.file_order)}; pass a table with the columns that it was fitted on"
            )
        # A column that stands in for a namesake as well is as good as missing.
        owners = {own: name for name, own in zip(self.names, names, strict=True)}
        missing = [name for name, own in zip(self.names, names, strict=True) if own is None or owners[own] != name]
        if missing:
            what = "a column" if len(missing) == 1 else f"{len(missing)} columns"
            raise OddrowError(f"{table.name} lacks {what} that the model needs: {_listed(missing)}; add or rename")
        return [name for name in names if name is not None]

    def _read(self, table: Table, names: list[str], parsed: Mapping[str, pl.Series]) -> pl.DataFrame:
        # Columns that are numbers already take one query between them, however many there are.
        types = {} if isinstance(table, ArrayTable) else dict(zip(table.columns, table.frame.dtypes, strict=True))
        at_hand = {name for name, dtype in types.items() if dtype.is_float() or dtype.is_integer()}.difference(parsed)
        pairs = {
            name: column
            for name, column, takes_numbers in zip(names, self.columns, self._takes_numbers, strict=True)
            if not (takes_numbers and name in at_hand and not column.merged)
        }
        cells = {name: table.column(name, column.merged) for name, column in pairs.items() if name not in parsed}
        text = {
            name: (series, self.convention(pairs[name], table))
            for name, series in cells.items()
            if pairs[name].role in ("number", "boolean") and series.dtype == pl.String
        }
        plain = cast_plain(table, text) if text else {}
        values = {
            name: parsed[name]
            if name in parsed
            else column.read(table, cells[name], self.convention(column, table), plain.get(name))
            for name, column in pairs.items()
        }
        if len(values) == len(names):
            return pl.DataFrame(values)
        ready = table.frame[[name for name in names if name not in values]]
        ready = ready if set(ready.dtypes) == {pl.Float64} else ready.cast(pl.Float64)
        return ready.hstack([series.alias(name) for name, series in values.items()])[names]

    def record(self, record: Mapping[str, Any]) -> np.ndarray:
        """The values of one row given as a dict. Ordinary cells are read without Polars, which costs milliseconds."""
        values = []
        for key, column, takes_numbers in self._fields(tuple(record)):
            cell = record[key]
            if takes_numbers and type(cell) is float and not math.isinf(cell):
                values.append(cell)
            elif (value := _ordinary_value(column, cell, record)) is not None:
                values.append(value)
            else:
                break
        if len(values) == len(self.columns):
            return np.array(values)
        return self.values(records_table([record]))[0]

    def _fields(self, keys: tuple[str, ...]) -> list[tuple[str, Column, bool]]:
        """Each column's key in records with these keys; nothing if they take more than a look-up to match."""
        if (last := self.__dict__.get("_last_fields")) is None or last[0] != keys:
            by_name = {name_key(key): key for key in keys}
            found = [by_name.get(name_key(name)) for name in self.names]
            simple = None not in found and len(by_name) == len(keys) and len(set(found)) == len(found)
            last = keys, list(zip(found, self.columns, self._takes_numbers, strict=True)) if simple else []
            self.__dict__["_last_fields"] = last
        return cast(list[tuple[str, Column, bool]], last[1])


def are_many(n_unreadable: Any, n_filled: Any, floor: int = FEW_UNREADABLE) -> Any:
    """Whether so many cells are unreadable that the fault is the column's, and not that of their rows."""
    return (n_unreadable > floor) & (n_unreadable > _UNREADABLE_SHARE * n_filled)


def _parts(table: Table) -> Iterator[Table]:
    start = 0
    for frame in table.whole_file():
        yield Table(
            frame, table.origin, row_numbers=range(start, start := start + frame.height), whole=table.whole_file
        )


def _ordinary_value(column: Column, cell: Any, record: Mapping[str, Any]) -> float | None:
    """A cell's value, or None if it needs the full reader."""
    if isinstance(cell, np.generic) and cell.dtype.kind in "biufU":
        cell = cell.item()
    if cell is None or (type(cell) is str and not cell):
        return math.nan
    if column.role == "category":
        if type(cell) is str and (code := column.codes.get(cell)) is not None:
            return code
        return column.code(cell) if type(cell) in (str, int, float, bool) else None
    if column.role == "time":
        return _ordinary_time(cell, column.zone)
    if type(cell) is int and abs(cell) < 2**64:
        return float(cell - column.offset)
    if column.offset:
        return None
    if type(cell) is str:
        if column.role == "boolean":
            cell = column.truth(cell)
        elif (plain := _PLAIN_NUMBER.fullmatch(cell)) and not (len(plain[1] or "") == 3 and _commas(column, record)):
            cell = float(cell)
    return float(cell) if type(cell) in (float, bool) and not math.isinf(cell) else None


def _commas(column: Column, record: Mapping[str, Any]) -> bool:
    """Whether anything suggests that the point in 1.234 groups thousands."""
    return column.convention == "," or any(type(cell) is str and "," in cell for cell in record.values())


def _ordinary_time(cell: Any, zone: str) -> float | None:
    if type(cell) in (int, float) and is_epoch_count(cell) and cell < 1e13 and zone in ("", "UTC"):
        return float(cell) if cell < 1e11 else cell / 1e3
    if type(cell) is datetime.date:
        cell = cell.isoformat()
    if type(cell) is str and _ISO_TIME.fullmatch(cell):
        try:
            cell = datetime.datetime.fromisoformat(cell)
        except ValueError:
            return None
    if isinstance(cell, datetime.datetime) and cell == cell:  # pandas' NaT is a datetime that equals nothing
        if not cell.tzinfo:
            return (cell - EPOCH) // _MICROSECOND / 1e6
        offset = (cell.astimezone(time_zone(zone)) if zone else cell).utcoffset() or datetime.timedelta()
        return (cell - EPOCH.replace(tzinfo=datetime.UTC)) // _MICROSECOND / 1e6 + offset.total_seconds()
    return None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:20])) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _detail(column: Column) -> str:
    details = {
        "category": counted(len(column.categories), "value"),
        "time": {"date": "dates", "time": "times of day"}.get(column.clock, "dates and times"),
    }
    parts = ["always empty" if column.role == "category" and not column.categories else details.get(column.role, "")]
    parts += [{",": "decimal comma", "day": "day first", "month": "month first"}.get(column.convention, "")]
    return ", ".join(filter(None, parts))
