"""Finds the subtotals that spreadsheets and ledgers put between the rows, such as "north Total" under north's rows.

"Colgate Total" is a product, so the words are not enough: the row must leave a gap, and hold nothing but sums.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddrow.tables.numbers import addends

_TOTAL_WORDS = r"(?i) (?:sub-?)?total$|^(?:sub-?)?total (?:for )?"


def without_subtotals(frame: pl.DataFrame, keep: np.ndarray) -> np.ndarray:
    """``keep``, less the subtotals."""
    if any(frame.null_count().row(0)):
        for place in reversed(list(_label_columns(frame))):  # inner groups are on the right, and must go first
            rows, keep = np.flatnonzero(keep), keep.copy()
            keep[rows[_subtotals(frame[rows], place)]] = False
    return keep


def _label_columns(frame: pl.DataFrame) -> Iterator[int]:
    """The places of the columns in which the first filled cell of some row speaks of a total."""
    unfilled = pl.repeat(True, frame.height, eager=True)
    for place, cells in enumerate(frame.iter_columns()):
        if cells.dtype == pl.String and cells.filter(unfilled).str.contains(_TOTAL_WORDS).any():
            yield place
        if not (unfilled := unfilled & cells.is_null()).any():
            return


def _subtotals(frame: pl.DataFrame, place: int) -> np.ndarray:
    """The rows whose label is in this column."""
    labels = frame.to_series(place)
    groups, runs = labels.str.replace(_TOTAL_WORDS, ""), labels.rle_id().to_numpy()
    rows = ((groups != labels) & (groups == labels.shift())).arg_true().to_numpy().astype(np.int64)
    starts = np.searchsorted(runs, runs[rows - 1])
    leaves_gap, has_sum, all_fit = np.zeros(len(rows), bool), np.zeros(len(rows), bool), np.ones(len(rows), bool)
    for cells in frame.drop(labels.name).iter_columns():
        is_empty = cells.is_null().to_numpy()
        leaves_gap |= is_empty[rows] & ~is_empty[rows - 1]
        if all_fit.any() and not is_empty[rows].all():
            numbers = addends(cells)
            before = numbers.cumsum(axis=1) - numbers
            figures, sums = numbers[:, rows], before[:, rows] - before[:, starts]
            # A group at the top may have begun in an earlier part of the file, so that its sum cannot be checked.
            fits = np.isclose(figures, sums, rtol=1e-6, atol=0.01) | (starts == 0)
            has_sum |= (fits & (figures != 0)).any(axis=0)
            all_fit &= is_empty[rows] | (fits & ((figures != 0) | _is_zero(cells[rows]))).any(axis=0)
    return rows[leaves_gap & has_sum & all_fit]


def _is_zero(cells: pl.Series) -> np.ndarray:
    return cells.cast(pl.String).str.contains(r"^\W*0[0\W]*$").fill_null(False).to_numpy()
