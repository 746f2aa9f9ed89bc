"""What each column was like in training, for saying what is usual and for noticing drift."""

from dataclasses import dataclass

import numpy as np

from oddrow.columns.column import UNSEEN, Column
from oddrow.columns.sample import own_generator
from oddrow.columns.schema import Schema
from oddrow.errors import OddrowError
from oddrow.runtime.arrays import sort_rows, transposed
from oddrow.tables.table import Table
from oddrow.text.escaping import printable
from oddrow.text.spans import span

_LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_USUAL = [1, -2]  # the middle 90%
TRAINING_SAMPLE, DRIFT_SAMPLE = 4096, 1024  # chance then moves a share by under 2%
_FEWEST_DRIFT_ROWS = 10
# The share of a column's rows that must have moved, beyond what sampling explains. Tripling amounts moves about a
# quarter of them. The mix of categories changes from month to month, so it may move more.
_FAR, _FAR_FOR_CATEGORIES = 0.1, 0.3
_STANDARD_ERRORS = 4  # which chance passes in one column of some thousands


@dataclass(frozen=True, eq=False)
class Profile:
    """Arrays of shape (levels, columns): quantiles, and the share of the filled cells below and up to each."""

    TAG = "profile/1"

    quantiles: np.ndarray
    below: np.ndarray
    up_to: np.ndarray
    empty: np.ndarray  # (columns,): the share of empty cells
    levels: tuple[float, ...]

    def usual(self, column: int) -> tuple[float, float]:
        """The range of the middle 90% of a column."""
        return self.quantiles.item(_USUAL[0], column), self.quantiles.item(_USUAL[1], column)

    def drift(self, schema: Schema, values: np.ndarray, table: Table) -> list[str]:
        """One sentence for each column whose values are far from training. ``table`` spells the categories."""
        if len(values) < _FEWEST_DRIFT_ROWS:
            return []
        sample = _sample(values, DRIFT_SAMPLE)
        categories = [index for index, column in enumerate(schema.columns) if column.role == "category"]
        # Codes run from the commonest category to the rarest, so new ones belong at the end.
        sample[:, categories] = np.where(sample[:, categories] == UNSEEN, np.inf, sample[:, categories])
        now = _profile(sort_rows(transposed(sample)), self.quantiles, self.levels)
        moved = np.maximum(abs(now.below - self.below), abs(now.up_to - self.up_to)).max(axis=0) * (now.empty < 1)
        trained = min(schema.n_rows, TRAINING_SAMPLE)
        far = _FAR + _chance(0.5, (1 - now.empty) * len(sample), (1 - self.empty) * trained)
        far[categories] += _FAR_FOR_CATEGORIES - _FAR
        least = 1 / (1 + min(len(sample), trained))  # a share that so few rows cannot tell from none
        emptied = abs(now.empty - self.empty) > _FAR + _chance(self.empty.clip(least, 1 - least), len(sample), trained)
        notes = []
        for index in np.flatnonzero((emptied | (moved > far))[: len(schema.columns)]).tolist():
            column, cells = schema.columns[index], sample[:, index]
            if emptied[index]:
                change = f"{now.empty[index]:.0%} of its cells are empty, against {self.empty[index]:.0%}"
            elif column.role == "time":  # time is meant to move on
                continue
            elif column.role != "category":
                after = usual_range(column, *np.nanquantile(cells, np.take(self.levels, _USUAL), method="nearest"))
                if after == (before := usual_range(column, *self.usual(index))) and " to " not in after:
                    continue  # one value, which only rounding has moved
                change = f"it is mostly {after}, against {before}"
            elif moved[index] > far[index] + np.count_nonzero(column.counts == 1) / schema.n_rows:
                change = _category_change(column, cells[~np.isnan(cells)], table)
            else:  # a column with many one-off values is expected to bring new ones
                continue
            notes.append(f"column {column.name!r} has drifted: {change} in training")
        return notes

    def check(self) -> None:
        tables = (self.quantiles, self.below, self.up_to)
        if not (len(self.levels) > 3 and all(0 < level < 1 for level in self.levels)):
            raise OddrowError("the column profile has impossible levels")
        if self.empty.ndim != 1 or any(table.shape != (len(self.levels), len(self.empty)) for table in tables):
            raise OddrowError("the column profile has the wrong shape")
        if any(array.dtype != np.float64 or np.isinf(array).any() for array in (*tables, self.empty)):
            raise OddrowError("the column profile holds impossible numbers")


def usual_range(column: Column, low: float, high: float) -> str:
    return span(column.format(low), column.format(high))


def fit_profile(values: np.ndarray) -> Profile:
    ascending = sort_rows(transposed(_sample(values, TRAINING_SAMPLE)))  # empty cells go last
    filled = np.count_nonzero(ascending == ascending, axis=1)
    ranks = np.rint(np.outer(_LEVELS, np.maximum(filled - 1, 0))).astype(np.int64)
    return _profile(ascending, ascending[np.arange(len(ascending)), ranks], _LEVELS)


def _profile(ascending: np.ndarray, quantiles: np.ndarray, levels: tuple[float, ...]) -> Profile:
    """``ascending`` has a row for each column."""
    with np.errstate(over="ignore"):
        edges = np.vstack([quantiles, np.nextafter(quantiles, np.inf), np.full(len(ascending), np.nan)])
    counts = np.transpose([cells.searchsorted(own) for cells, own in zip(ascending, edges.T, strict=True)])
    shares = np.where(np.isnan(edges[:-1]), 0, counts[:-1]) / np.maximum(1, counts[-1])
    below, up_to = np.split(np.ascontiguousarray(shares), 2)
    return Profile(quantiles, below, up_to, (ascending.shape[1] - counts[-1]) / ascending.shape[1], levels)


def _sample(values: np.ndarray, size: int) -> np.ndarray:
    """A copy of up to ``size`` rows, drawn at random because even steps can fall in with a cycle in the table."""
    rows = own_generator(0).choice(len(values), min(size, len(values)), replace=False, shuffle=False)
    sample = values[np.sort(rows)]
    sample[np.isinf(sample)] = np.nan  # unreadable
    return sample


def _chance(share: float | np.ndarray, n_now: int | np.ndarray, n_trained: int | np.ndarray) -> np.ndarray:
    """How far two samples of these sizes can differ in a share by chance."""
    return _STANDARD_ERRORS * np.sqrt(share * (1 - share) * (1 / np.maximum(n_now, 1) + 1 / np.maximum(n_trained, 1)))


def _category_change(column: Column, codes: np.ndarray, table: Table) -> str:
    """Names the category, or the new ones together, whose share has grown most."""
    before = np.append(column.counts / max(1, column.counts.sum()), 0)
    after = np.bincount(np.minimum(codes, len(before) - 1).astype(np.int64), minlength=len(before)) / len(codes)
    code = int(np.argmax(after - before))
    names = [*column.names_in(table.column(table.find(column.input), column.merged)), "new values"]
    what = printable(names[code] or "one value", 60)
    return f"{after[code]:.0%} of its cells hold {what}, against {before[code]:.0%}"
