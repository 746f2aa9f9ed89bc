"""Values as the finite features that the textbook methods take.

A number or boolean is itself. A category is its rarity, minus the log of its share of the training rows. A time is
its place in the training period, its hour and its weekday. An empty cell takes the median where emptiness was common
in training, and a place one whole range above the largest value where it was rare.
"""

import dataclasses
import functools
import sys
from typing import NamedTuple

import numpy as np

from oddrow.columns.column import UNSEEN
from oddrow.columns.schema import Schema
from oddrow.errors import OddrowError
from oddrow.methods.rounding import float32_error
from oddrow.runtime.arrays import sort_rows, transposed
from oddrow.tables.cells.times import hour_of_day, weekday

RARELY_EMPTY = 0.01
_ROWS_SIDE_BY_SIDE, _LONG_ROW = 64, 256
_UNLIMITED = np.array([[-sys.float_info.max], [sys.float_info.max]])
_WILD_SPANS = 100  # past the 99th percentile; a log-normal column with a sigma of 2 gets there once in 500,000 rows
_FENCE_ROWS = 2048  # leaves twenty rows beyond that percentile
_PARTS = ("value", "rarity", "hour", "weekday")
_CLOCK_PARTS = {"": ("value",), "date": ("value", "weekday"), "time": ("hour",)}


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """Arrays with an entry for each feature, then those with one for each column of the values."""

    TAG = "encoder/1"

    sources: np.ndarray
    parts: tuple[str, ...]
    fills: np.ndarray

    rarities: tuple[np.ndarray, ...]  # of a category: each code's, then an empty cell's, then an unseen value's
    lows: np.ndarray
    highs: np.ndarray
    is_time: np.ndarray
    is_worded: np.ndarray  # a category or a yes/no in words: it can meet a word that training never had
    was_empty: np.ndarray
    fences: np.ndarray | None = None  # see ``limits``

    def check(self, n_columns: int | None = None) -> None:
        """Raise unless the fields fit together, and fit ``n_columns`` columns of values."""
        n_features, width = len(self.parts), len(self.rarities)
        expected: list[tuple[np.ndarray, type, int]] = [(self.sources, np.int64, n_features)]
        expected += [(self.fills, np.float64, n_features)]
        expected += [(array, np.float64, width) for array in (self.lows, self.highs)]
        expected += [(array, np.float64, width) for array in (() if self.fences is None else self.fences)]
        expected += [(array, np.bool_, width) for array in (self.is_time, self.is_worded, self.was_empty)]
        expected += [(array, np.float64, np.size(array)) for array in self.rarities]
        if not (
            n_features
            and n_columns in (None, width)
            and (self.fences is None or len(self.fences) == 2)
            and all(isinstance(a, np.ndarray) and (a.dtype, a.shape) == (kind, (n,)) for a, kind, n in expected)
            and all(np.isfinite(array).all() for array, _, _ in expected)
            and ((self.sources >= 0) & (self.sources < width)).all()
            and all(part in _PARTS for part in self.parts)
            and all(len(self.rarities[s]) >= 2 for s, p in zip(self.sources, self.parts, strict=True) if p == "rarity")
        ):
            raise OddrowError("the description of the features is damaged")

    @functools.cached_property
    def _derived(self) -> list[int]:
        return [place for place, part in enumerate(self.parts) if part != "value" or self.is_time[self.sources[place]]]

    @functools.cached_property
    def limits(self) -> np.ndarray:
        """The least and the greatest cell of each column that is not novel. Format 1 limited only constant columns."""
        if self.fences is not None:
            return self.fences
        return np.where((self.lows == self.highs) & ~self.is_time, self.lows, _UNLIMITED)

    def features(self, values: np.ndarray) -> np.ndarray:
        """Finite features; ``values`` itself where they are clean numbers."""
        unchanged = not self._derived and len(self.sources) == values.shape[1]
        features = values if unchanged else values[:, self.sources]
        for place in self._derived:
            source, part = self.sources[place], self.parts[place]
            features[:, place] = _derive(part, values[:, source], self.rarities[source])
            if part == "value":  # every later day would otherwise be odd just for being later
                np.clip(features[:, place], self.lows[source], self.highs[source], out=features[:, place])
        if features.size and np.isnan(features.min()):
            features = np.where(np.isnan(features), self.fills, features)
        return features

    def to_columns(self, per_feature: np.ndarray) -> np.ndarray:
        """Add up each row's figures for the features that share a column."""
        per_column = np.zeros((len(per_feature), len(self.rarities)))
        for place, source in enumerate(self.sources):
            per_column[:, source] += per_feature[:, place]
        return per_column

    def novelties(self, values: np.ndarray) -> np.ndarray:
        """The cells unlike any in training: a new category, a first empty cell, or a value outside its limits."""
        novel = np.isnan(values)
        if self.was_empty.any():
            novel &= ~self.was_empty
        novel |= values < self.limits[0]
        novel |= values > self.limits[1]
        for source in np.flatnonzero(self.is_worded).tolist():
            novel[:, source] |= values[:, source] == UNSEEN
        return novel


class Extent(NamedTuple):
    """What a sample can miss: each column's least and greatest cell, and how many are empty."""

    n_rows: int
    lows: np.ndarray
    highs: np.ndarray
    n_empty: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Extent":
        (lows, highs), n_empty = _column_ranges(values), np.zeros(values.shape[1], np.int64)
        for source in np.flatnonzero(np.isnan(lows)):
            cells = values[:, source]
            lows[source], highs[source] = np.fmin.reduce(cells), np.fmax.reduce(cells)
            n_empty[source] = np.count_nonzero(np.isnan(cells))
        return cls(len(values), lows, highs, n_empty)

    def merged(self, other: "Extent") -> "Extent":
        ends = np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs)
        return Extent(self.n_rows + other.n_rows, *ends, self.n_empty + other.n_empty)


def fit_encoder(schema: Schema, values: np.ndarray, extent: Extent | None = None) -> Encoder:
    """Learn the features of the training values, or of a sample of them and the ``extent`` of all.

    Features that never vary are left out: they would only use up splits.
    """
    n_rows, lows, highs, empties = extent or Extent.of(values)
    lows, highs, was_empty = np.nan_to_num(lows), np.nan_to_num(highs), empties > 0
    kept: list[tuple[int, str, float]] = []
    rarities = []
    for source, column in enumerate(schema.columns):
        cells = values[:, source]
        if was_empty[source]:
            cells = cells[~np.isnan(cells)]
        if (n_empty := int(empties[source])) < n_rows and not len(cells):  # the sample missed the few filled cells
            cells = np.array([lows[source], highs[source]])
        counts = np.append(column.counts, [n_empty or 0.5, 0.5]) if column.role == "category" else np.zeros(0)
        rarities.append(np.log(n_rows / counts))
        if column.role == "category":
            kept += [(source, "rarity", rarities[-1][-2])] * (len(np.unique(counts[counts >= 1])) > 1)
        elif len(cells):
            for part in _CLOCK_PARTS.get(column.clock, ("value", "hour", "weekday")):
                feature = _derive(part, cells, rarities[-1])
                low, high = (lows[source], highs[source]) if part == "value" else (feature.min(), feature.max())
                if low < high or n_empty:
                    is_rare = n_empty <= max(1, RARELY_EMPTY * n_rows) or low == high
                    kept.append((source, part, _beyond(float(low), float(high)) if is_rare else np.median(feature)))
    # Identical rows still get a score, and all the same one.
    sources, parts, fills = zip(*kept or [(0, "rarity" if len(rarities[0]) else "value", 0.0)], strict=True)
    return Encoder(
        sources=np.array(sources, np.int64),
        parts=parts,
        fills=np.array(fills, np.float64),
        rarities=tuple(rarities),
        lows=lows,
        highs=highs,
        is_time=np.array([column.role == "time" for column in schema.columns]),
        is_worded=np.array([column.is_worded for column in schema.columns]) & (lows >= 0),
        was_empty=was_empty,
    )


def with_fences(encoder: Encoder, schema: Schema, sample: np.ndarray | None = None) -> Encoder:
    """Limits a constant column to its value. With a ``sample`` in a random order, limits wild numbers as well.

    A forest needs that: to a tree that never drew it, 1e12 is no odder than the largest value that it did draw.
    """
    fences = encoder.limits.copy()
    for source in np.flatnonzero(fences[0] == fences[1]).tolist():
        fences[:, source] += np.array([-2, 2]) * float32_error(fences.item(0, source))
    for source, cells in enumerate(() if sample is None else sort_rows(transposed(sample[:_FENCE_ROWS]))):
        last = int(cells.searchsorted(np.nan)) - 1
        if schema.columns[source].role == "number" and encoder.lows[source] < encoder.highs[source] and last > 3:
            low, high = cells.item(inner := -(-last // 100)), cells.item(last - inner)
            if reach := _WILD_SPANS * (high - low or abs(high)):
                fences[:, source] = np.clip([low - reach, high + reach], *_UNLIMITED)
    return dataclasses.replace(encoder, fences=fences)


def _column_ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, NaN if it has one."""
    n_rows, width = values.shape
    if not values.flags.c_contiguous or n_rows < _ROWS_SIDE_BY_SIDE or width > _LONG_ROW:
        return values.min(axis=0), values.max(axis=0)
    # NumPy pays for every row that it reduces, so lay short rows side by side.
    whole = n_rows - n_rows % _ROWS_SIDE_BY_SIDE
    wide = values[:whole].reshape(-1, _ROWS_SIDE_BY_SIDE * width)
    extremes = np.vstack([wide.min(axis=0).reshape(-1, width), wide.max(axis=0).reshape(-1, width), values[whole:]])
    return extremes.min(axis=0), extremes.max(axis=0)


def _beyond(low: float, high: float) -> float:
    return min(high + (high - low or abs(high) or 1), sys.float_info.max)


def _derive(part: str, cells: np.ndarray, rarities: np.ndarray) -> np.ndarray:
    if part == "rarity":
        return rarities.take(np.where(np.isnan(cells), -2, cells).astype(np.int64), mode="wrap")
    return hour_of_day(cells) if part == "hour" else weekday(cells) if part == "weekday" else cells
