"""Whether rows add up the rows above them.

Figures are arrays of decimal mark x column x row, since a file's mark is not yet known. A cell that is no number is 0.
"""

import numpy as np
import polars as pl

from oddrow.tables.cells.numbers import addends

_HALF_A_CENT = 0.0051
_ROUNDED = 1e-3  # a row that is named as a total may be the sum of figures that were rounded later
_FEWEST_GROUPED_ROWS = 3


def figures_of(frame: pl.DataFrame, places: np.ndarray) -> np.ndarray:
    columns, figures = [frame.to_series(place) for place in places.tolist()], np.zeros((2, len(places), frame.height))
    if is_text := [place for place, cells in enumerate(columns) if cells.dtype == pl.String]:
        # A cast reads most cells many times sooner, but not 1,234.50, and 1.234 has a second reading.
        text = pl.concat((columns[place] for place in is_text), rechunk=True)
        both = addends(plain := text.cast(pl.Float64, strict=False))
        unsure = (plain.is_null() & text.is_not_null()) | text.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$")
        if len(rows := unsure.arg_true().to_numpy()):
            both[:, rows] = addends(text[rows])
        figures[:, is_text] = both.reshape(2, len(is_text), frame.height)
    for place in set(range(len(columns))).difference(is_text):
        figures[:, place] = addends(columns[place].to_physical())
    return figures


def tallies(figures: np.ndarray) -> np.ndarray:
    """What is added up over rows: the positive figures, the negative ones, and their number."""
    return np.stack([figures.clip(min=0), figures.clip(max=0), figures != 0])


def _equal(figures: np.ndarray, sums: np.ndarray, is_named: bool) -> np.ndarray:
    slack = _ROUNDED * abs(sums)
    slack = slack if is_named else np.minimum(slack, _HALF_A_CENT + 1e-12 * abs(sums))
    return (abs(figures - sums) <= slack) & (figures != 0)


def most_agree(figures: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """A row of totals may hold an average or a balance too."""
    return 2 * equal.any(axis=0).sum(axis=0) >= figures.any(axis=0).sum(axis=0).clip(min=1)


def weight_as_total(figures: np.ndarray, above: np.ndarray, is_named: bool) -> int:
    """From 0, if one row's figures are not the sums in ``above``, to 3, if chance cannot have made them so."""
    gains, losses, counts = above
    is_exact = _equal(figures, gains + losses, is_named)
    # The last line of a balanced journal is the sum of the others too, with the opposite sign.
    sums = abs(np.array([gains + losses, gains, losses, gains - losses]))
    equal = np.logical_or.reduce(_equal(abs(figures), sums, is_named))
    if not most_agree(figures, equal):
        return 0
    n_addends = counts[equal].max()
    n_digits = sum(len(f"{size:.2f}".replace(".", "").strip("0")) for size in abs(figures * equal).max(axis=0))
    is_beyond_each = n_addends >= 8 and not (gains * losses)[equal].any()  # so no record is likely to be as large
    if is_exact.any() and (is_beyond_each or (n_addends >= 3 and n_digits >= 4)):
        return 3
    return 2 if is_beyond_each or (n_addends >= 2 and n_digits >= 3) else 1


def find_subtotals(figures: np.ndarray, sums: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which of some rows add up the group above them.

    ``sums`` and ``counts`` run over all the file's rows up to each of these, and ``labels`` are the columns that
    name them as totals. "Colgate Total" may equal a sum by chance, so most of the rows labelled alike must add up.
    Rows without such a label, -1, must also add up several rows each, and there must be several of them.
    """
    sums, counts = sums - figures.cumsum(axis=2), counts - np.arange(1, len(counts) + 1)
    found = np.zeros(len(counts), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        while len(rows):
            sizes = np.diff(counts[rows], prepend=0)
            own = figures[..., rows]
            fits = most_agree(own, _equal(own, np.diff(sums[..., rows], prepend=0), label >= 0)) & (sizes > 0)
            if 2 * fits.sum() <= np.count_nonzero(sizes) or sizes[fits].sum() < _FEWEST_GROUPED_ROWS:
                break
            found[rows[fits]] = label >= 0 or np.count_nonzero(sizes[fits] > 1) > max(1, fits.sum() / 2)
            rows = rows[sizes == 0]  # the total of an outer group comes straight after an inner one's
    return found
