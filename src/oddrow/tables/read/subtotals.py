"""Finds the subtotals that spreadsheets and ledgers put between the rows, such as "north Total" under north's rows.

"Colgate Total" is a product, so the words are not enough. A subtotal leaves a gap and holds nothing but the sums of
the rows since the last one, and most of its like in the same column must add up too.
"""

import functools

import numpy as np
import polars as pl

from oddrow.tables.cells.numbers import addends

_TOTAL_WORDS = r"(?i) (?:sub-?)?total:?$|^(?:sub-?)?total(?::|\b)(?: for\b)? ?"
_FEWEST_SUMMED_ROWS = 3


def may_have_subtotals(frame: pl.DataFrame) -> bool:
    """A quick test that clears nearly every table."""
    return bool(_labelled_rows(frame))


def find_subtotals(frame: pl.DataFrame, starts_file: bool) -> np.ndarray:
    """The rows that are subtotals. Unless the frame ``starts_file``, its first groups may have begun above it."""
    candidates = {place: _with_figures_alone(frame, place, rows) for place, rows in _labelled_rows(frame).items()}
    is_summed = np.ones(frame.height, bool)
    for rows in candidates.values():
        is_summed[rows] = False
    found = [_adding_up(frame, place, rows, is_summed, starts_file) for place, rows in candidates.items() if len(rows)]
    return np.concatenate([np.zeros(0, np.int64), *found])


def _labelled_rows(frame: pl.DataFrame) -> dict[int, np.ndarray]:
    """For the place of a column, the rows with a gap whose first filled cell is there and speaks of a total."""
    if not (gaps := [cells.is_null() for cells in frame.iter_columns() if cells.has_nulls()]):
        return {}
    labelled, unfilled = {}, functools.reduce(pl.Series.__or__, gaps)
    for place, cells in enumerate(frame.iter_columns()):
        if cells.dtype == pl.String and (says_total := cells.filter(unfilled).str.contains(_TOTAL_WORDS)).any():
            labelled[place] = unfilled.arg_true().filter(says_total).to_numpy().astype(np.int64)
        if not (unfilled := unfilled & cells.is_null()).any():
            break
    return labelled


def _with_figures_alone(frame: pl.DataFrame, place: int, rows: np.ndarray) -> np.ndarray:
    """Those of the rows that hold only numbers beside their label."""
    for cells in frame.get_columns()[place + 1 :]:
        if len(rows) and (own := cells[rows]).count():
            is_blank = own.cast(pl.String).str.contains(r"^[0\W]*$").fill_null(True).to_numpy()
            rows = rows[is_blank | addends(own).any(axis=0)]
    return rows


def _adding_up(
    frame: pl.DataFrame, place: int, rows: np.ndarray, is_summed: np.ndarray, starts_file: bool
) -> np.ndarray:
    """Those of the rows, all labelled in one column, that are subtotals."""
    sizes = np.diff(is_summed.cumsum()[rows], prepend=0)
    has_figure, fits = np.zeros(len(rows), bool), sizes > 0
    for cells in frame.get_columns()[place + 1 :]:
        if fits.any() and (is_filled := cells[rows].is_not_null().to_numpy()).any():
            numbers = addends(cells)
            sums = np.diff((numbers * is_summed).cumsum(axis=1)[:, rows], prepend=0)
            is_sum = np.isclose(numbers[:, rows], sums, rtol=1e-6, atol=0.01) & (numbers[:, rows] != 0)
            has_figure |= is_sum.any(axis=0)
            fits &= ~is_filled | is_sum.any(axis=0) | ~numbers[:, rows].any(axis=0)
    fits &= has_figure
    votes = sizes > 0  # a grand total comes straight after a subtotal
    if not starts_file:  # the first one's sum cannot be checked, but every row above may bear its name
        labels = frame.to_series(place)
        name = labels[rows[:1]].str.replace(_TOTAL_WORDS, "")
        fits[0] = votes[0] = labels[: rows[0]].drop_nulls().unique().equals(name)
    is_convincing = 2 * fits.sum() > votes.sum() and sizes[fits].sum() >= _FEWEST_SUMMED_ROWS
    return rows[fits & is_convincing]
