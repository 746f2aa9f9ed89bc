"""The columns of a training table, and the turning of any later table or record into one matrix of values."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from oddrow.columns.column import UNREADABLE, Column
from oddrow.errors import OddrowError
from oddrow.runtime.arrays import map_blocks, read_only
from oddrow.tables.cells.numbers import cast_plain
from oddrow.tables.cells.words import name_key
from oddrow.tables.read.frames import records_table
from oddrow.tables.table import ArrayTable, Origin, ReadOptions, Table
from oddrow.text.cards import LEAST_CARD, is_card
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

UNUSED_ROLES = ("identifier", "entity", "text", "label", "ignored")
_FEW_UNREADABLE_KEY = ("few unreadable", "")
FEW_UNREADABLE = 5  # in a column of any length
_UNREADABLE_SHARE = 0.05  # more would crowd every other finding out of the flagged rows
_AS_FOUND = ReadOptions()
_Field = tuple[str, list[str], Column, bool]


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
        listed = [*dict.fromkeys(self.inputs), *(column.name for column in self.unused)]
        if not (
            self.columns
            and all(isinstance(text, str) for text in (*listed, *self.file_order, self.separator))
            and sorted(set(listed)) == sorted(listed) == sorted(self.file_order)
            and len(set(self.names)) == len(self.names)
            and all(column.role in UNUSED_ROLES for column in self.unused)
            and isinstance(self.n_rows, int)
            and 0 < self.n_rows < 2**53
            and all(column.counts.sum(dtype=float) <= self.n_rows for column in self.columns)
        ):
            raise OddrowError("the description of the columns is damaged")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def inputs(self) -> list[str]:
        """For each column, the table's column that it is read from. One with mixed currencies gives two."""
        return [column.input for column in self.columns]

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
        beside = {column.source: column.name for column in self.columns if column.source}
        return [lines[own] for name in self.file_order for own in (name, beside.get(name)) if own is not None]

    def values(self, table: Table, parsed: Mapping[str, pl.Series] | None = None) -> np.ndarray:
        """The table's rows as float64, a column for each of ``columns``. ``parsed`` holds any already read.

        A few unreadable or infinite cells, or card numbers among amounts, are ``UNREADABLE``. Many are an error.
        """
        matrix = self._matrix(table, parsed or {})
        if not any(map_blocks(lambda rows: (np.abs(rows) >= LEAST_CARD).any(), matrix)):
            return matrix
        if not (unreadable := self._unreadable(matrix)).any():
            return matrix
        # If the file has many, so has one of its batches; the file's own count then decides.
        if are_many(unreadable.sum(axis=0), (matrix == matrix).sum(axis=0), floor=0).any():
            self._refuse_many(table, matrix)
        return np.where(unreadable, UNREADABLE, matrix)

    def accept_unreadable(self, table: Table) -> None:
        """Let ``values`` take any number of unreadable cells, for rows that were picked for being odd."""
        table.origin.settled[_FEW_UNREADABLE_KEY] = self

    def _unreadable(self, matrix: np.ndarray) -> np.ndarray:
        found = np.isinf(matrix)
        modest = np.array([column.is_modest for column in self.columns])
        long = ((matrix >= LEAST_CARD) | (matrix <= -LEAST_CARD)) & modest
        found[long] |= np.array(list(map(is_card, matrix[long].tolist())), bool)
        return found

    def _matrix(self, table: Table, parsed: Mapping[str, pl.Series]) -> np.ndarray:
        names = self._matched(table)
        if isinstance(table, ArrayTable) and all(self._takes_numbers):
            chosen = table.matrix if names == table.columns else table.matrix[:, [table.places[n] for n in names]]
            return read_only(chosen.astype(np.float64, copy=False))
        return self._read(table, names, parsed).to_numpy().astype(np.float64, copy=False)

    def _refuse_many(self, table: Table, matrix: np.ndarray) -> None:
        if table.origin.settled.get(_FEW_UNREADABLE_KEY) is self:
            return
        n_unreadable, n_filled, examples = 0, 0, dict[Any, str]()
        for part in [table] if table.is_whole else _parts(table):
            values = matrix if part is table else self._matrix(part, {})
            unreadable, names = self._unreadable(values), self._matched(part)
            n_unreadable, n_filled = n_unreadable + unreadable.sum(axis=0), n_filled + (values == values).sum(axis=0)
            for place in set(np.flatnonzero(unreadable.any(axis=0))) - examples.keys():
                cell = part.column(names[place], self.columns[place].merged)[row := int(unreadable[:, place].argmax())]
                examples[place] = f"{part.where(names[place], row)}: {quoted(cell)}"
        for place in np.flatnonzero(are_many(n_unreadable, n_filled)):
            raise OddrowError(
                f"{examples[place]} is not a {self.columns[place].role}, like {np.take(n_unreadable, place) - 1:,} "
                "other cells; correct or empty them, or fit with another --role for the column"
            )
        self.accept_unreadable(table)

    def plain_numbers(self, origin: Origin) -> list[str]:
        """The file's columns whose values are the same if its reader parses them as numbers with a decimal point."""
        columns = zip(origin.match_all(tuple(self.inputs)), self.columns, self._takes_numbers, strict=True)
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
        names = table.origin.match_all(tuple(self.inputs))
        if isinstance(table, ArrayTable) and (None in names or not set(table.columns) <= set(self.file_order)):
            raise OddrowError(
                f"the array's {len(table.columns)} unnamed columns cannot be matched to the model's, which are "
                f"{_listed(self.file_order)}; pass a table with the columns that it was fitted on"
            )
        # A column that stands in for a namesake as well is as good as missing.
        owners = {own: name for name, own in zip(self.inputs, names, strict=True)}
        missing = [
            name for name, own in dict(zip(self.inputs, names, strict=True)).items() if not own or owners[own] != name
        ]
        if missing:
            what = "a column" if len(missing) == 1 else f"{len(missing)} columns"
            raise OddrowError(f"{table.name} lacks {what} that the model needs: {_listed(missing)}; add or rename")
        return [name for name in names if name is not None]

    def _read(self, table: Table, names: list[str], parsed: Mapping[str, pl.Series]) -> pl.DataFrame:
        # Columns that are numbers already take one query between them, however many there are.
        types = {} if isinstance(table, ArrayTable) else dict(zip(table.columns, table.frame.dtypes, strict=True))
        at_hand = {name for name, dtype in types.items() if dtype.is_float() or dtype.is_integer()}
        values, ready, cells = {}, {}, {}
        for own, column, takes_numbers in zip(names, self.columns, self._takes_numbers, strict=True):
            if column.name in parsed:
                values[column.name] = parsed[column.name]
            elif takes_numbers and own in at_hand and not column.merged:
                ready[own] = column.name
            else:
                cells[column] = table.column(own, column.merged)
        text = {
            series.name: (series, self.convention(column, table))
            for column, series in cells.items()
            if column.role in ("number", "boolean") and series.dtype == pl.String
        }
        plain = cast_plain(table, text) if text else {}
        for column, series in cells.items():
            values[column.name] = column.read(table, series, self.convention(column, table), plain.get(series.name))
        if not ready:
            return pl.DataFrame({name: values[name] for name in self.names})
        frame = table.frame[list(ready)]
        frame = frame if set(frame.dtypes) == {pl.Float64} else frame.cast(pl.Float64)
        frame.columns = list(ready.values())
        return frame.hstack([series.alias(name) for name, series in values.items()])[self.names]

    def record(self, record: Mapping[str, Any], options: ReadOptions | None = None) -> np.ndarray:
        """The values of one row given as a dict. Ordinary cells are read without Polars, which costs milliseconds."""
        values, cells = [], record.values()
        for key, spares, column, takes_numbers in self._fields(tuple(record)):
            cell = record[key]
            for spare in spares:
                cell = record[spare] if cell is None or (type(cell) is str and not cell) else cell
            if takes_numbers and type(cell) is float and abs(cell) < LEAST_CARD:
                values.append(cell)
            elif (value := column.value(cell, options or _AS_FOUND, cells)) is not None:
                values.append(value)
        if len(values) == len(self.columns):
            return np.array(values)
        return self.values(records_table([record], options))[0]

    def _fields(self, keys: tuple[str, ...]) -> list[_Field]:
        """Each column's key in records with these keys, and those that fill its gaps; nothing if one is missing."""
        if (last := self.__dict__.get("_last_fields")) is None or last[0] != keys:
            origin, fields = Origin("", list(map(str, keys)), _AS_FOUND), []
            found = origin.match_all(tuple(self.inputs))
            if set(found) <= set(keys) and len(set(found)) == len(set(self.inputs)):
                for own, column, takes_numbers in zip(found, self.columns, self._takes_numbers, strict=True):
                    first, *spares = origin.namesakes_of(str(own)) if column.merged else [str(own)]
                    fields.append((first, spares, column, takes_numbers))
            last = self.__dict__["_last_fields"] = keys, fields
        return cast(list[_Field], last[1])


def are_many(n_unreadable: Any, n_filled: Any, floor: int = FEW_UNREADABLE) -> Any:
    """Whether so many cells are unreadable that the fault is the column's, and not that of their rows."""
    return (n_unreadable > floor) & (n_unreadable > _UNREADABLE_SHARE * n_filled)


def _parts(table: Table) -> Iterator[Table]:
    start = 0
    for frame in table.whole_file():
        yield Table(
            frame, table.origin, row_numbers=range(start, start := start + frame.height), whole=table.whole_file
        )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:20])) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _detail(column: Column) -> str:
    details = {
        "category": counted(len(column.categories), "value"),
        "time": {"date": "dates", "time": "times of day"}.get(column.clock, "dates and times"),
    }
    parts = ["always empty" if column.role == "category" and not column.categories else details.get(column.role, "")]
    parts += [{",": "decimal comma", "day": "day first", "month": "month first"}.get(column.convention, "")]
    return ", ".join(filter(None, [*parts, column.source and f"from {column.source}"]))
