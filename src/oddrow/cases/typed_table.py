"""A table's columns as numbers, times and keys, with the counts that the guesses ask for."""

import numpy as np
import polars as pl

from oddrow.columns.schema import Schema
from oddrow.tables.cells.words import NO_VALUE
from oddrow.tables.table import Table

DAY = 86_400
_NOT_DATA = ("ignored", "label")
_TIMES = (-2.3e9, 7.3e9)  # the years 1900 to 2200; dates such as 9999-12-31 stand for none
_LARGEST = 1e13  # beyond this a float has no cents
_SAMPLED_VALUES = 500


class Cells:
    """``keys`` could identify something: the ``labels``, which are not numbers or times, and any whole numbers."""

    def __init__(self, table: Table, schema: Schema, values: np.ndarray) -> None:
        self.table, self.name, self.n_rows = table, table.name, table.n_rows
        self.numbers: dict[str, pl.Series] = {}
        self.times: dict[str, pl.Series] = {}
        self.clocks: dict[str, str] = {}
        self.labels: list[str] = []
        self._texts: dict[str, pl.Series] = {}
        self._hashes: dict[str, pl.Series] = {}
        self._distinct: dict[str, pl.Series] = {}
        used = {table.origin.match(column.name): (place, column) for place, column in enumerate(schema.columns)}
        left_out = {table.origin.match(column.name) for column in schema.unused if column.role in _NOT_DATA}
        self._merged = {name for name, (_, column) in used.items() if column.merged}
        self.columns = [name for name in table.columns if name not in left_out and _is_plain(table.frame[name])]
        for name in self.columns:
            place, column = used.get(name, (0, None))
            if column and column.role == "number":
                self.numbers[name] = _within(values[:, place] + column.offset, -_LARGEST, _LARGEST)
            elif column and column.role == "time":
                self.times[name], self.clocks[name] = _within(values[:, place], *_TIMES), column.clock
            elif not (column and column.role == "boolean"):
                self.labels.append(name)
        whole = [name for name, numbers in self.numbers.items() if (numbers == numbers.floor().abs()).all()]
        self.keys = [*self.labels, *whole]

    def text(self, name: str) -> pl.Series:
        """A column's cells as trimmed text; null where they are empty."""
        if name not in self._texts:
            cells = self.table.column(name, name in self._merged)
            text = cells.fill_nan(None).cast(pl.String) if cells.dtype.is_float() else cells.cast(pl.String)
            cell = pl.col("cell").str.strip_chars()
            cell = cell.str.strip_suffix(".0") if cells.dtype.is_float() or name in self.numbers else cell
            blanks = [spelling for word in NO_VALUE for spelling in (word, word.upper(), word.title())]
            trimmed = text.to_frame("cell").select(cell)
            self._texts[name] = trimmed.select(pl.when(~pl.col("cell").is_in(blanks)).then("cell")).to_series()
        return self._texts[name]

    def typed(self, rows: np.ndarray) -> pl.DataFrame:
        """These rows for a spreadsheet: numbers and times as such, and keys as text."""
        columns = {name: self.text(name)[rows] for name in self.columns}
        read = {name: values[rows] for name, values in self.numbers.items()}
        for name, seconds in self.times.items():
            moments = (seconds[rows] * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
            read[name] = moments.cast({"date": pl.Date, "time": pl.Time}.get(self.clocks[name], moments.dtype))
        # A cell that could not be read is shown as it came, and with it the rest of its column.
        return pl.DataFrame(columns | {name: one for name, one in read.items() if one.count() >= columns[name].count()})

    def hashes(self, name: str) -> pl.Series:
        if name not in self._hashes:
            text = self.text(name)
            self._hashes[name] = pl.select(pl.when(text.is_not_null()).then(text.hash())).to_series()
        return self._hashes[name]

    def n_filled(self, name: str) -> int:
        return self.text(name).count()

    def n_distinct(self, name: str) -> int:
        return len(self._values(name))

    def n_pairs(self, name: str, other: pl.Series) -> int:
        """How many different pairs a column's filled cells make with ``other``."""
        return (self.hashes(name) ^ other.hash(1)).drop_nulls().n_unique()

    def share_matching(self, name: str, pattern: str) -> float:
        """The share of a column's different values that hold the pattern, in a sample that no row order affects."""
        values = self._values(name)
        if not len(values):
            return 0.0
        cut = np.uint64(2**64 // max(1, len(values) // _SAMPLED_VALUES) - 1)
        sample = self.text(name).filter(self.hashes(name) <= cut).unique()
        return int(sample.str.contains(pattern).sum()) / max(1, len(sample))

    def _values(self, name: str) -> pl.Series:
        if name not in self._distinct:
            self._distinct[name] = self.hashes(name).drop_nulls().unique()
        return self._distinct[name]


def _within(values: np.ndarray, low: float, high: float) -> pl.Series:
    return pl.Series(np.where((low < values) & (values < high), values, np.nan), nan_to_null=True)


def _is_plain(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Object)
