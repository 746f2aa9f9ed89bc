"""Counts of each column's cells over all of a table's rows, so that no role or category depends on a sample."""

from collections.abc import Iterable
from typing import Self

import polars as pl

from oddrow.tables.read.source import compact
from oddrow.tables.table import Table

MAX_DISTINCT = 100_000  # a column with more different cells is no category
_FIRST_ROWS = 1000
_DIGIT = "[0-9]"

_Key = tuple[str, bool]  # a column's name, and whether its gaps are filled from its namesakes


class Census:
    """Of a loaded table, whose cells are counted when they are asked for."""

    def __init__(self, table: Table) -> None:
        self._table, self.n_rows = table, table.n_rows

    def counts(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        """Each distinct ``cell`` of ``Table.column`` with its ``count``, in no order; None if there are too many."""
        return _bounded(_counted(self._table.column(name, merged)))

    def words(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        """The same for the text cells without a digit, such as "pending", however many the other cells are."""
        return _bounded(_counted(_words(self._table.column(name, merged))))


class BatchCensus(Census):
    """Of a table's batches. ``add`` counts one, and ``merge`` takes in the count of others, in any order.

    A column of plain numbers with fractions gets no ``counts``, unless it is ``named``: it can be no category.
    """

    def __init__(self, named: Iterable[str] = ()) -> None:
        self.n_rows, self._named = 0, tuple(named)
        self._counts: dict[_Key, _Count] = {}
        self._words: dict[_Key, _Count] = {}

    def counts(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        return self._counts.get((name, merged), self._counts[name, False]).total()

    def words(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        return self._words.get((name, merged), self._words[name, False]).total()

    def add(self, batch: Table) -> Self:
        named = set(map(batch.origin.match, self._named))
        for name in batch.columns:
            for merged in (False, True)[: len(batch.origin.namesakes_of(name))]:
                cells = batch.column(name, merged)
                counts, words = (kind.setdefault((name, merged), _Count()) for kind in (self._counts, self._words))
                if counts.is_empty and name not in named and _are_fractions(cells.head(_FIRST_ROWS)):
                    counts.give_up()
                counts.add(found := _counted(cells) if counts.is_open else None)
                if words.is_open and cells.dtype == pl.String:
                    words.add(_counted(_words(cells)) if found is None else _only_words(found))
        self.n_rows += batch.n_rows
        return self

    def merge(self, other: Self) -> Self:
        for own, others in (self._counts, other._counts), (self._words, other._words):
            for key, count in others.items():
                own.setdefault(key, _Count()).add(count.total())
        self.n_rows += other.n_rows
        return self


class _Count:
    """One column's counts. Parts are added up only once they have doubled, which keeps the work linear."""

    def __init__(self) -> None:
        self.is_open = True
        self._parts: list[pl.DataFrame] = []

    @property
    def is_empty(self) -> bool:
        return not self._parts

    def give_up(self) -> None:
        self.is_open, self._parts = False, []

    def add(self, part: pl.DataFrame | None) -> None:
        if part is None or not self.is_open or part.height > MAX_DISTINCT:
            self.give_up()
        elif part.height:
            self._parts.append(compact(part))
            if sum(later.height + 100 for later in self._parts[1:]) > self._parts[0].height + _FIRST_ROWS:
                self.total()

    def total(self) -> pl.DataFrame | None:
        if len(self._parts) > 1:
            self._parts = [pl.concat(self._parts, how="vertical_relaxed").group_by("cell").sum()]
            if self._parts[0].height > MAX_DISTINCT:
                self.give_up()
        return (self._parts[0] if self._parts else _counted(pl.Series(dtype=pl.String))) if self.is_open else None


def _counted(cells: pl.Series) -> pl.DataFrame:
    return cells.drop_nulls().rename("cell").value_counts().cast({"count": pl.Int64})


def _bounded(counts: pl.DataFrame) -> pl.DataFrame | None:
    return counts if counts.height <= MAX_DISTINCT else None


def _words(cells: pl.Series) -> pl.Series:
    return cells.filter(~cells.str.contains(_DIGIT)) if cells.dtype == pl.String else pl.Series(dtype=pl.String)


def _only_words(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.filter(~counts["cell"].str.contains(_DIGIT))


def _are_fractions(cells: pl.Series) -> bool:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) or cells.dtype.is_temporal():
        return True  # no category either
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    return 2 * int((numbers.floor() < numbers).sum()) > len(cells)
