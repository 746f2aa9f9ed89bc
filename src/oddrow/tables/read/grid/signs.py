"""What the first rows show of a table's columns, and the signs by which another row is unlike its records."""

import functools

import numpy as np
import polars as pl

from oddrow.tables.read.grid.looks import (
    CODE,
    EMPTY,
    FIGURE,
    TEXT,
    TIME,
    WORD,
    as_text,
    by_cell,
    is_value,
    kinds_of,
    patterns_of,
    usual_kinds,
)
from oddrow.tables.read.grid.sums import figures_of

PROFILED_ROWS = 200
# Such a word is only one sign among several, and a total in any other language is still found by its sums.
_TOTAL = (
    r"(?i)(?:^|\s|-)(?:(?:sub|grand)?tota+l[eist]?|(?:zwischen|gesamt)?(?:summ?[ae]?|gesamt)|razem|celkem|toplam|итого"
    r"|всего)\b|[合总總小][计計]|합계|^(?:average|mean|count|saldo|solde|(?:closing|ending) balance)\b|:$"
)


class Columns:
    def __init__(self, head: pl.DataFrame, n_fields: np.ndarray) -> None:
        self.width, kinds = head.width, kinds_of(head := head.head(PROFILED_ROWS))
        fill = (kinds != EMPTY).sum(axis=1)
        rows = np.flatnonzero(fill > min(1, fill.max(initial=0) - 1))  # a lone cell may be prose
        self.head, kinds, fill = head[rows], kinds[rows], fill[rows]
        self.kinds = usual_kinds(kinds)
        self.is_required = (kinds[fill >= np.median(fill if len(fill) else 0)] != EMPTY).all(axis=0)
        lengths, counts = np.unique(
            n_fields[rows][is_value(kinds).any(axis=1) | ~is_value(self.kinds).any()], return_counts=True
        )
        self._median_length = np.median(n_fields[rows]) if len(rows) else 0
        self.usual_lengths = [self.width, *lengths[(counts >= max(2, len(rows) / 10)) | (counts > len(rows) / 2)]]

    @functools.cached_property
    def summed(self) -> np.ndarray:
        """The places of the columns that a total could add up."""
        codes = np.flatnonzero(self.kinds == CODE)
        amounts = codes[2 * figures_of(self.head[:20], codes).any(axis=0).sum(axis=1) > len(self.head[:20])]
        return np.union1d(np.flatnonzero(self.kinds == FIGURE), amounts)

    def sparse_rows(self, frame: pl.DataFrame) -> np.ndarray:
        """The rows that could be subtotals: figures beside a gap, and either the word for a total or no date."""
        judged = frame.get_columns()[: len(self.kinds)]
        if sum(kind in (TIME, WORD) and not one.has_nulls() for one, kind in zip(judged, self.kinds, strict=True)) > 1:
            return np.zeros(0, np.int64)
        labels = [cells for place, cells in enumerate(judged) if place not in self.summed]
        gaps = [cells.is_null() for cells in judged if cells.has_nulls()]
        if len(labels) == 1 and self._names_totals:  # a table of one name and figures leaves no room for a gap
            gaps.append(labels[0].is_not_null())
        if not gaps or not len(self.summed) or not (labels or judged[0].dtype == pl.String):
            return np.zeros(0, np.int64)
        n_labels = sum(cells.is_not_null().cast(pl.UInt8) for cells in labels)
        rows = (functools.reduce(pl.Series.__or__, gaps) & (n_labels < 2)).arg_true()
        if not len(found := np.zeros(len(rows), bool)):
            return np.zeros(0, np.int64)
        for cells in (cells for cells in [judged[0], *labels] if cells.dtype == pl.String):
            found |= cells.gather(rows).str.contains(_TOTAL).fill_null(False).to_numpy()
        for place in np.flatnonzero((self.kinds == TIME) & self.is_required)[:1]:
            found |= ~judged[place].gather(rows).cast(pl.String).str.contains("[0-9]").fill_null(False).to_numpy()
        return rows.to_numpy().astype(np.int64)[found]

    @functools.cached_property
    def _names_totals(self) -> bool:
        return as_text(self.head).str.contains(_TOTAL).any()

    def is_familiar(self, rows: pl.DataFrame, place: int) -> np.ndarray:
        """Which of the rows have a cell there that two of the first rows have too."""
        seen, counts = np.unique(patterns_of(self.head[:, [place]]), return_counts=True)
        return np.isin(patterns_of(rows[:, [place]])[:, 0], seen[counts > 1])

    def says_total(self, rows: pl.DataFrame) -> np.ndarray:
        """Which cells do, by row and column."""
        return by_cell(rows, as_text(rows, TEXT.str.contains(_TOTAL)))

    def signs(self, rows: pl.DataFrame, n_fields: np.ndarray, follows_blank: np.ndarray, are_last: bool) -> np.ndarray:
        """How many signs each row gives of being no record."""
        kinds = kinds_of(rows)
        is_empty, of_times = kinds == EMPTY, self.kinds == TIME
        is_lone, has_value = (~is_empty).sum(axis=1) == 1, is_value(kinds).any(axis=1)
        is_foreign = ((kinds == WORD) & (is_value(self.kinds) | (self.kinds == CODE))) | ((kinds == CODE) & of_times)
        is_odd_length = ~np.isin(n_fields, self.usual_lengths) & ~has_value
        opens_as_total = self.says_total(rows)[np.arange(rows.height), is_empty.argmin(axis=1)]
        leaves_gap, is_heading = (
            (is_empty & self.is_required).any(axis=1),
            is_lone & (is_foreign & of_times).any(axis=1),
        )
        signs = np.sum([is_foreign.any(axis=1), leaves_gap, is_odd_length, opens_as_total, is_heading], axis=0)
        if (is_prose := is_lone & ~has_value).any():
            signs[is_prose] += self._wordiness(rows.filter(is_prose))
        # An empty line sets a heading apart, or everything down to the end of the file.
        is_apart = follows_blank & (is_prose | are_last)
        for row in range(1, rows.height * are_last):
            is_apart[row] |= is_apart[row - 1] and signs[row - 1] > 0
        if is_apart.any():  # but not an amount and a name in their own columns, as pending payments have
            is_named = np.delete((kinds >= CODE) & (self.kinds >= CODE), self.summed, axis=1).any(axis=1)
            is_apart &= ~(is_named & figures_of(rows, self.summed).any(axis=(0, 1))) | opens_as_total
        signs += is_apart.astype(int) + ((is_apart | is_odd_length) & (is_foreign.sum(axis=1) > 1))
        # Longer lines of figures are records, if of another table.
        signs[(n_fields > max(self.width, self._median_length) + 1) & (is_value(kinds).sum(axis=1) > 1)] = 0
        return signs - 2 * ((kinds == TIME) & of_times).any(axis=1)

    def _wordiness(self, rows: pl.DataFrame) -> np.ndarray:
        """One sign for a cell with more words than its column's have, and two for a sentence among names."""
        counts, usual = (by_cell(part, as_text(part).str.count_matches(r"\S+")) for part in (rows, self.head))
        most = usual.max(axis=0, initial=1)
        is_wordy = (counts >= np.where(is_value(self.kinds), 3, np.maximum(4, 1.5 * most))).any(axis=1)
        is_rule = by_cell(rows, as_text(rows).str.contains(r"^(?:#|[-=*_]{3}|\(.*\)$)")).any(axis=1)
        return (is_wordy | is_rule).astype(int) + ((counts >= 2 * most + 4) & (most <= 4)).any(axis=1)
