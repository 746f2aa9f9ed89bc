"""Turns a table's values into features that all say the same thing: how far from usual, with 0 for not at all.

A feature is one row of ``Features.specs``, and its constants lie in ``Features.table`` from ``start`` on. One with a
``parent`` column has a block of constants for each of the parent's first ``parent_levels`` categories, and a last one
for all the rest. An empty cell gives 0 in every feature but its column's ``EMPTY``.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddrow.errors import OddrowError
from oddrow.neighbors.reference import TILE_ROWS
from oddrow.reasons.rows import Usual
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only, require_width
from oddrow.runtime.jit import inlined, kernel, matrix_kernel

# The kinds of feature, each with what a block of its constants holds.
NUMBER = 0  # centre, factor above it, factor below it, and the two ends of the usual range
DATE = 1  # the same, for a time far outside the training period
EMPTY = 2  # the feature for a filled cell, and for an empty one
LEVEL = 3  # the surprise of each of ``levels`` categories, then of any other
HOUR = 4  # the same for the hour of the day
WEEKDAY = 5  # and for the day of the week, from Thursday as the epoch has it

NUMBER_BLOCK = 5
HOUR_SECONDS, DAY_SECONDS = 3600, 86_400

_STRIP_ROWS = 8  # and columns to a cache line
_FARTHEST = 1e30  # a float32 can hold it
_BITS_OF_ONE, _BITS_PER_DOUBLING = 0x3F800000, 2**23


class Spec(NamedTuple):
    kind: int
    column: int
    levels: int = 0
    parent: int = -1
    parent_levels: int = 0
    start: int = 0


@dataclass(frozen=True, eq=False)
class Features:
    TAG = "features/1"

    n_columns: int
    specs: np.ndarray  # (features, fields of Spec), int64
    table: np.ndarray
    linear_up_to: float  # a number's feature is its distance in standard deviations so far, and then a logarithm

    def __len__(self) -> int:
        return len(self.specs)

    @cached_property
    def listed(self) -> list[Spec]:
        return [Spec(*fields) for fields in self.specs.tolist()]

    def fields(self, which: slice = slice(None)) -> Spec:
        """Several specs as one, whose fields are arrays."""
        return Spec(*self.specs[which].T)

    @property
    def columns(self) -> np.ndarray:
        """The column that each feature describes."""
        return self.specs[:, 1]

    def tiles(self, values: np.ndarray) -> np.ndarray:
        """The features of some rows, with shape (tiles, features, ``TILE_ROWS``). The last row fills the last tile."""
        require_width(values, self.n_columns)
        tiles = np.empty((-(-len(values) // TILE_ROWS), len(self), TILE_ROWS), np.float32)
        _fill_tiles(values, self.specs, self.table, self.linear_up_to, np.empty((3 + self.n_columns, TILE_ROWS)), tiles)
        return tiles

    def reference(self, xp: Any, values: Any) -> Any:
        """The same features written plainly in the Array API namespace ``xp``, with shape (rows, features)."""
        table = xp.asarray(self.table)

        def slot(codes: Any, levels: int) -> Any:
            is_known = (codes >= 0) & (codes < levels) & (codes == xp.floor(codes))
            return xp.astype(xp.where(is_known, codes, float(levels)), xp.int64)

        def feature(spec: Spec) -> Any:
            cells = values[:, spec.column]
            if spec.kind == EMPTY:
                return xp.where(xp.isnan(cells), table[spec.start + 1], table[spec.start])
            block = slot(values[:, max(spec.parent, 0)], spec.parent_levels)
            if spec.kind <= DATE:
                centre, above, below = (xp.take(table, spec.start + block * NUMBER_BLOCK + at) for at in range(3))
                scaled = xp.clip((cells - centre) * xp.where(cells > centre, above, below), -_FARTHEST, _FARTHEST)
                grown = xp.abs(scaled) / self.linear_up_to + 1
                doublings = xp.floor(xp.log2(grown))
                found = xp.sign(scaled) * self.linear_up_to * (doublings + grown / 2**doublings - 1)
            else:
                unit, cycle = (HOUR_SECONDS, 24) if spec.kind == HOUR else (DAY_SECONDS, 7)
                level = slot(cells if spec.kind == LEVEL else xp.floor(cells / unit) % cycle, spec.levels)
                found = xp.take(table, spec.start + block * (spec.levels + 1) + level)
            return xp.where(xp.isnan(cells), 0.0, found)

        return xp.stack([feature(spec) for spec in self.listed], axis=1)

    @cached_property
    def _ranges(self) -> dict[int, tuple[Spec, list[Usual]]]:
        """For each column that has usual ranges, the feature that holds them and one for each of its blocks."""
        ranges = {}
        for spec in (spec for spec in self.listed if spec.kind <= DATE):
            blocks = self.table[spec.start :][: NUMBER_BLOCK * (spec.parent_levels + 1)]
            each = blocks.reshape(-1, NUMBER_BLOCK).tolist()
            usual = [Usual(own[-2], own[-1], spec.parent if own != each[-1] else None) for own in each]
            ranges[spec.column] = spec, usual
        return ranges

    def usual_range(self, column: int, values: np.ndarray, row: int) -> Usual:
        """Where a number mostly lies in rows like this one, and its parent if that is particular to their category."""
        spec, ranges = self._ranges[column]
        return ranges[_slot.py_func(values.item(row, spec.parent), spec.parent_levels) if spec.parent >= 0 else 0]

    def check(self) -> None:
        """Raise unless the kernel can follow every spec without checking bounds."""
        if not (
            (self.specs.dtype, self.specs.shape[1:]) == (np.int64, (len(Spec._fields),))
            and (self.table.dtype, self.table.ndim) == (np.float64, 1)
            and self.specs.flags.c_contiguous
            and np.isfinite(self.table).all()
            and 0 < self.linear_up_to < _FARTHEST
            and 0 < self.n_columns <= len(self)
            and all(map(self._is_safe, self.listed))
        ):
            raise OddrowError("the default method's features are malformed")

    def _is_safe(self, spec: Spec) -> bool:
        block = NUMBER_BLOCK if spec.kind <= DATE else 2 if spec.kind == EMPTY else spec.levels + 1
        return (
            NUMBER <= spec.kind <= WEEKDAY
            and 0 <= spec.column < self.n_columns
            and -1 <= spec.parent < self.n_columns
            and min(spec.levels, spec.parent_levels, spec.start) >= 0
            and spec.start + block * (spec.parent_levels + 1) <= len(self.table)
        )


def slots(codes: Any, levels: int) -> np.ndarray:
    """Category codes as indexes, with ``levels`` for an empty cell and for any code outside the first ``levels``."""
    return np.where((codes >= 0) & (codes < levels) & (codes == np.floor(codes)), codes, levels).astype(np.intp)


@inlined
def _slot(code: float, levels: int) -> int:
    return int(code) if 0 <= code < levels and code == int(code) else levels


@matrix_kernel
def _fill_tiles(
    values: np.ndarray, specs: np.ndarray, table: np.ndarray, linear_up_to: float, work: np.ndarray, tiles: np.ndarray
) -> None:
    """The first three rows of ``work`` hold each lane's constants, and the rest a tile's cells, column by column."""
    columns = work[3:]
    for tile in range(len(tiles)):
        for first in range(0, TILE_ROWS, _STRIP_ROWS):
            row = tile * TILE_ROWS + first
            rows = v.minimum(v.count_from(row, _STRIP_ROWS), len(values) - 1)
            for column in range(values.shape[1]):
                v.prefetch(values, (row + _STRIP_ROWS + column % _STRIP_ROWS, column & -_STRIP_ROWS))
                v.store(columns, column * TILE_ROWS + first, v.gather(values, rows, column))
        for feature in range(len(specs)):
            kind, column, levels = specs[feature, 0], specs[feature, 1], specs[feature, 2]
            parent, parent_levels, start = specs[feature, 3], specs[feature, 4], specs[feature, 5]
            cells = v.load(columns, column * TILE_ROWS, TILE_ROWS)
            if kind == EMPTY:
                result = v.select(cells == cells, table[start], table[start + 1])
            elif kind <= DATE and parent < 0:
                result = _scaled(cells - table[start], table[start + 1], table[start + 2])
            else:
                for lane in range(TILE_ROWS):
                    block = _slot(columns[parent, lane], parent_levels) if parent >= 0 else 0
                    if kind <= DATE:
                        at = start + block * NUMBER_BLOCK
                        work[0, lane], work[1, lane], work[2, lane] = table[at], table[at + 1], table[at + 2]
                    else:
                        level = _slot(_code(kind, columns[column, lane]), levels)
                        work[0, lane] = table[start + block * (levels + 1) + level]
                result = v.load(work, 0, TILE_ROWS)
                if kind <= DATE:
                    above, below = v.load(work, TILE_ROWS, TILE_ROWS), v.load(work, 2 * TILE_ROWS, TILE_ROWS)
                    result = _scaled(cells - result, above, below)
                else:
                    result = v.select(cells == cells, result, 0)
            narrow = v.convert(result, np.float32)
            v.store(tiles[tile], feature * TILE_ROWS, _tamed(narrow, linear_up_to) if kind <= DATE else narrow)


@inlined
def _code(kind: int, cell: float) -> float:
    if kind == LEVEL:
        return cell
    unit, cycle = (HOUR_SECONDS, 24) if kind == HOUR else (DAY_SECONDS, 7)
    units = np.floor(cell / unit)
    return units - np.floor(units / cycle) * cycle


@inlined
def _scaled(offsets: Any, above: Any, below: Any) -> Any:
    scaled = offsets * v.select(offsets > 0, above, below)
    return v.select(scaled == scaled, v.maximum(v.minimum(scaled, _FARTHEST), -_FARTHEST), 0)


@inlined
def _tamed(scaled: Any, linear_up_to: float) -> Any:
    """If linear up to 2, then logarithmic: 6 becomes 4, 14 becomes 6, 30 becomes 8, with straight lines between.

    A float's bits, read as an integer, are just such a logarithm.
    """
    bits = v.reinterpret(abs(scaled) * (1 / linear_up_to) + 1, np.int32)
    size = v.convert(bits - _BITS_OF_ONE, np.float32) * (linear_up_to / _BITS_PER_DOUBLING)
    return v.select(abs(scaled) <= linear_up_to, scaled, v.select(scaled > 0, size, -size))


def excess(tiles: np.ndarray, first: int, floors: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the features from ``first`` on pass their floors, times their slopes, as tiles; and each row's sum."""
    cells, sums = np.empty((len(tiles), len(floors), TILE_ROWS), np.float32), np.empty(tiles.shape[::2], np.float32)
    _fill_excess(tiles, first, read_only(floors), read_only(slopes), cells, sums)
    return cells, sums


@kernel
def _fill_excess(
    tiles: np.ndarray, first: int, floors: np.ndarray, slopes: np.ndarray, cells: np.ndarray, sums: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        total = v.splat(np.float32(0), TILE_ROWS)
        for feature in range(len(floors)):
            size = abs(v.load(tiles[tile], (first + feature) * TILE_ROWS, TILE_ROWS))
            beyond = v.maximum((size - floors[feature]) * slopes[feature], 0)
            v.store(cells[tile], feature * TILE_ROWS, beyond)
            total += beyond
        v.store(sums, tile * TILE_ROWS, total)
