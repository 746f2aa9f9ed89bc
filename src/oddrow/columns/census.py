"""Counts of each column's cells over all of a table's rows, so that no role or category depends on a sample."""

import functools
from collections.abc import Iterable
from typing import Self

import numpy as np
import polars as pl
import polars.selectors as cs

from oddrow.columns.distinct import DistinctCells
from oddrow.tables.read.source import compact
from oddrow.tables.table import Table

MAX_DISTINCT = 100_000  # a column with more different cells is no category
_FIRST_ROWS = 1000
_MOST_CELLS = 1_000_000  # counted for all columns of one type; past it the most varied go, to stay under 1 GB
_NONE, _WORDS, _ALL = range(3)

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
        cells = self._table.column(name, merged)
        return _bounded(_counted(cells.filter(_is_word(cells))))


class BatchCensus(Census):
    """Of a table's batches. ``add`` counts one, and ``merge`` takes in the count of others, in any order.

    A column of plain numbers with fractions gets no ``counts``, unless it is ``named``: it can be no category.
    All columns of one type share a frame of (place, cell, count), since a query for each of thousands is too slow.
    """

    def __init__(self, named: Iterable[str] = ()) -> None:
        self.n_rows, self._named = 0, tuple(named)
        self._places: dict[_Key, int] = {}
        self._kept = np.zeros(0, np.int8)  # for each place, which of its cells are still counted
        self._parts: dict[pl.DataType, list[pl.DataFrame]] = {}

    def counts(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        return self._found(name, merged, _ALL)

    def words(self, name: str, merged: bool = False) -> pl.DataFrame | None:
        counts = self._found(name, merged, _WORDS)
        return counts if counts is None or not counts.height else counts.filter(_is_word(counts["cell"]))

    def add(self, batch: Table) -> Self:
        if not self._places:
            self._start(batch)
        groups: dict[tuple[int, pl.DataType], list[pl.Series]] = {}
        for key, place in self._places.items():
            if (kept := self._kept.item(place)) != _NONE:
                cells = batch.column(*key).alias(str(place))
                groups.setdefault((kept, cells.dtype), []).append(cells)
        for (kept, dtype), columns in groups.items():
            if kept == _ALL or dtype == pl.String:
                self._parts.setdefault(dtype, []).append((_all_counts if kept == _ALL else _word_counts)(columns))
        self.n_rows += batch.n_rows
        return self._tidied()

    def merge(self, other: Self) -> Self:
        for dtype, parts in other._parts.items():
            self._parts.setdefault(dtype, []).extend(parts)
        self.n_rows, self._kept = self.n_rows + other.n_rows, np.minimum(self._kept, other._kept)
        return self._tidied()

    def _start(self, batch: Table) -> None:
        named, names = set(map(batch.origin.match, self._named)), batch.columns
        keys = [(name, merged) for name in names for merged in (False, True)[: len(batch.origin.namesakes_of(name))]]
        self._places, self._kept = {key: place for place, key in enumerate(keys)}, np.full(len(keys), _ALL, np.int8)
        heads = pl.DataFrame([batch.column(*key).head(_FIRST_ROWS).alias(str(at)) for key, at in self._places.items()])
        countable = cs.string() | cs.numeric() | cs.boolean()
        numbers = heads.select(countable.cast(pl.Float64, strict=False))
        has_fractions = (np.floor(cells := numbers.to_numpy()) < cells).sum(axis=0) > heads.height / 2
        is_counted = dict(zip(numbers.columns, ~has_fractions, strict=True))
        for (name, _), place in self._places.items():
            if not is_counted.get(str(place), False) and name not in named:
                self._kept[place] = _WORDS

    def _tidied(self, is_last: bool = False) -> Self:
        """Add the parts up, but only once they have doubled, which keeps the work linear."""
        for dtype, parts in self._parts.items():
            if is_last or 2 * parts[0].height <= sum(part.height for part in parts) or len(parts) == 1:
                counts = _added_up(parts) if parts[1:] else parts[0]
                self._parts[dtype] = [compact(self._within_limits(counts))]
        return self

    def _within_limits(self, counts: pl.DataFrame) -> pl.DataFrame:
        while True:
            kept = self._kept[places := counts["place"].to_numpy()]
            if not (kept == _ALL).all():
                is_kept = (kept == _ALL) | ((kept == _WORDS) & _is_word(counts["cell"]).to_numpy())
                counts, places = counts.filter(is_kept), places[is_kept]
            sizes = np.bincount(places, minlength=len(self._kept))
            ascending = np.sort(sizes)
            too_many = np.append(ascending[np.cumsum(ascending) > _MOST_CELLS], MAX_DISTINCT + 1).min()
            if not (sizes >= too_many).any():
                return counts
            self._kept[sizes >= too_many] -= 1

    def _found(self, name: str, merged: bool, needed: int) -> pl.DataFrame | None:
        by_place, place = self._by_place, self._places.get((name, merged), self._places[name, False])
        return by_place.get((place,), _counted(pl.Series(dtype=pl.String))) if self._kept[place] >= needed else None

    @functools.cached_property
    def _by_place(self) -> dict[tuple[int, ...], pl.DataFrame]:
        frames = (parts[0] for parts in self._tidied(is_last=True)._parts.values())
        groups = (frame.partition_by("place", as_dict=True, include_key=False) for frame in frames)
        return {place: counts for group in groups for place, counts in group.items()}


def _added_up(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """A few columns at a time, since grouping takes several times the memory of what is grouped."""
    counts = pl.concat(parts)
    n_slices = 1 + counts.height // (2 * MAX_DISTINCT)
    slices = (counts.filter(pl.col("place").hash() % n_slices == one) for one in range(n_slices))
    return pl.concat(own.group_by("place", "cell").sum() for own in slices)


def _all_counts(columns: list[pl.Series]) -> pl.DataFrame:
    lists = pl.DataFrame(columns).select(
        pl.all().drop_nulls().value_counts().struct.rename_fields(["cell", "count"]).implode()
    )
    counts = pl.DataFrame({"place": list(map(int, lists.columns)), "counts": pl.concat(lists.get_columns())})
    return counts.explode("counts").unnest("counts").drop_nulls().cast({"count": pl.Int64})


def _word_counts(columns: list[pl.Series]) -> pl.DataFrame:
    at = _is_word(cells := pl.concat(columns)).arg_true()
    places = np.array([int(column.name) for column in columns])[at.to_numpy() // len(columns[0])]
    return pl.DataFrame({"place": places, "cell": cells[at]}).group_by("place", "cell").agg(count=pl.len().cast(int))


def _counted(cells: pl.Series) -> pl.DataFrame:
    distinct = DistinctCells.of(cells)
    return pl.DataFrame({"cell": distinct.cells, "count": distinct.counts}).drop_nulls()


def _bounded(counts: pl.DataFrame) -> pl.DataFrame | None:
    return counts if counts.height <= MAX_DISTINCT else None


def _is_word(cells: pl.Series) -> pl.Series:
    return ~cells.str.contains("[0-9]") if cells.dtype == pl.String else pl.repeat(False, len(cells), eager=True)
