"""The kernels that turn values into features, ``TILE_ROWS`` rows at a time.

A feature is one row of ``specs``, with the fields of ``Spec``, and its constants lie in ``table`` from ``start`` on.
One with a ``parent`` column has a block of constants for each of the parent's first ``parent_levels`` categories, and a
last one for all the rest. An empty cell gives 0 in every feature but its column's ``EMPTY``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oddrow.neighbors.reference import TILE_ROWS
from oddrow.runtime import vector as v
from oddrow.runtime.jit import inlined, kernel, matrix_kernel

# The kinds of feature, each with what a block of its constants holds.
NUMBER = 0  # centre, factor above it, factor below it, and the two ends of the usual range
DATE = 1  # the same, for a time far outside the training period
EMPTY = 2  # the feature for a filled cell, and for an empty one
LEVEL = 3  # the surprise of each of ``levels`` categories, then of any other
HOUR = 4  # the same for the hour of the day
WEEKDAY = 5  # and for the day of the week, from Thursday as the epoch has it
AMOUNT = 6  # a number on a log scale: the same as NUMBER for the log of ``stretched`` cells, and then their unit

CENTRE, ABOVE, BELOW, LOW, HIGH, UNIT = range(6)
HOUR_SECONDS, DAY_SECONDS = 3600, 86_400
FARTHEST = 1e30  # a float32 can hold it

_STRIP_ROWS = 8  # and columns to a cache line
_BITS_OF_ONE, _BITS_PER_DOUBLING = 0x3F800000, 2**23  # of a float32
_BITS_OF_ROOT_HALF, _FRACTION_BITS = 0x3FE6A09E667F3BCD, 52  # of a float64


class Spec(NamedTuple):
    """One feature, whose fields are integers, or several, whose fields are arrays."""

    kind: Any
    column: Any
    levels: Any = 0
    parent: Any = -1
    parent_levels: Any = 0
    start: Any = 0

    @property
    def is_scaled(self) -> Any:
        """Whether it is a distance from a centre, rather than a surprise that is looked up."""
        return (self.kind <= DATE) | (self.kind == AMOUNT)

    @property
    def block_size(self) -> int:
        return {NUMBER: UNIT, DATE: UNIT, AMOUNT: UNIT + 1, EMPTY: 2}.get(self.kind, self.levels + 1)


def stretched(xp: Any, cells: Any, unit: Any) -> Any:
    """Its log is the arcsinh of cells / unit: straight up to one unit, then logarithmic. The other sign counts as 0."""
    with np.errstate(over="ignore"):
        units = xp.minimum(xp.maximum(cells / unit, 0.0), FARTHEST)
    return units + xp.sqrt(units * units + 1)


@inlined
def slot(code: float, levels: int) -> int:
    return int(code) if 0 <= code < levels and code == int(code) else levels


@inlined
def level_code(kind: int, cell: float) -> float:
    if kind == LEVEL:
        return cell
    unit, cycle = (HOUR_SECONDS, 24) if kind == HOUR else (DAY_SECONDS, 7)
    units = np.floor(cell / unit)
    return units - np.floor(units / cycle) * cycle


@matrix_kernel
def fill_tiles(
    values: np.ndarray, specs: np.ndarray, table: np.ndarray, linear_up_to: float, work: np.ndarray, tiles: np.ndarray
) -> None:
    """The first four rows of ``work`` hold each lane's constants, and the rest a tile's cells, column by column."""
    columns = work[4:]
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
                result = v.convert(v.select(cells == cells, table[start], table[start + 1]), np.float32)
            elif DATE < kind < AMOUNT:
                for lane in range(TILE_ROWS):
                    block = slot(columns[parent, lane], parent_levels) if parent >= 0 else 0
                    level = slot(level_code(kind, columns[column, lane]), levels)
                    work[0, lane] = table[start + block * (levels + 1) + level]
                result = v.convert(v.select(cells == cells, v.load(work, 0, TILE_ROWS), 0), np.float32)
            else:
                centre, above, below, unit = _constants(table, start, kind, columns, parent, parent_levels, work)
                offsets = _log(_stretched(cells / unit) / centre) if kind == AMOUNT else cells - centre
                scaled = offsets * v.select(offsets > 0, above, below)
                is_filled = (cells == cells) & (scaled == scaled)
                scaled = v.select(is_filled, v.maximum(v.minimum(scaled, FARTHEST), -FARTHEST), 0)
                result = _tamed(v.convert(scaled, np.float32), linear_up_to)
            v.store(tiles[tile], feature * TILE_ROWS, result)


@inlined
def _constants(
    table: np.ndarray, start: int, kind: int, columns: np.ndarray, parent: int, parent_levels: int, work: np.ndarray
) -> Any:
    """Each lane's centre, factors and last constant, which is the unit of an amount."""
    last = UNIT if kind == AMOUNT else HIGH
    centre, unit = v.splat(table[start], TILE_ROWS), v.splat(table[start + last], TILE_ROWS)
    above, below = v.splat(table[start + ABOVE], TILE_ROWS), v.splat(table[start + BELOW], TILE_ROWS)
    if parent >= 0:
        for lane in range(TILE_ROWS):
            at = start + slot(columns[parent, lane], parent_levels) * (last + 1)
            work[0, lane], work[1, lane] = table[at], table[at + ABOVE]
            work[2, lane], work[3, lane] = table[at + BELOW], table[at + last]
        centre, above = v.load(work, 0, TILE_ROWS), v.load(work, TILE_ROWS, TILE_ROWS)
        below, unit = v.load(work, 2 * TILE_ROWS, TILE_ROWS), v.load(work, 3 * TILE_ROWS, TILE_ROWS)
    return centre, above, below, unit


@inlined
def _stretched(units: Any) -> Any:
    units = v.minimum(v.maximum(units, 0), FARTHEST)
    return units + v.square_root(units * units + 1)


@inlined
def _log(positive: Any) -> Any:
    """The exponent's bits give the whole doublings, and a series for 2 artanh the rest, to 7 digits. 1 gives 0."""
    bits = v.reinterpret(positive, np.int64)
    doublings = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    near_one = v.reinterpret(bits - (doublings << _FRACTION_BITS), np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    square = ratio * ratio
    series = ratio * (square * (square * (square * (2 / 7) + 2 / 5) + 2 / 3) + 2)
    return v.convert(v.convert(doublings, np.int32), np.float64) * math.log(2) + series


@inlined
def _tamed(scaled: Any, linear_up_to: float) -> Any:
    """If linear up to 2, then logarithmic: 6 becomes 4, 14 becomes 6, 30 becomes 8, with straight lines between.

    A float's bits, read as an integer, are just such a logarithm.
    """
    bits = v.reinterpret(abs(scaled) * (1 / linear_up_to) + 1, np.int32)
    size = v.convert(bits - _BITS_OF_ONE, np.float32) * (linear_up_to / _BITS_PER_DOUBLING)
    return v.select(abs(scaled) <= linear_up_to, scaled, v.select(scaled > 0, size, -size))


def excess(
    tiles: np.ndarray, first: int, floors: np.ndarray, slopes: np.ndarray, facts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far the features from ``first`` on pass their floors, times their slopes, as tiles; and each row's sum.

    Features with one number in ``facts`` say the same thing, so each adds only what the earlier ones left.
    """
    cells, sums = np.empty((len(tiles), len(floors), TILE_ROWS), np.float32), np.empty(tiles.shape[::2], np.float32)
    _fill_excess(tiles, first, floors, slopes, facts, np.empty((len(floors), TILE_ROWS), np.float32), cells, sums)
    return cells, sums


@kernel
def _fill_excess(
    tiles: np.ndarray,
    first: int,
    floors: np.ndarray,
    slopes: np.ndarray,
    facts: np.ndarray,
    counted: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A fact's number is that of its first feature."""
    zero = v.splat(np.float32(0), TILE_ROWS)
    for tile in range(len(tiles)):
        total = zero
        for feature in range(len(floors)):
            size = abs(v.load(tiles[tile], (first + feature) * TILE_ROWS, TILE_ROWS))
            at = facts[feature] * TILE_ROWS
            before = zero if facts[feature] == feature else v.load(counted, at, TILE_ROWS)
            beyond = v.maximum((size - floors[feature]) * slopes[feature] - before, 0)
            v.store(counted, at, before + beyond)
            v.store(cells[tile], feature * TILE_ROWS, beyond)
            total += beyond
        v.store(sums, tile * TILE_ROWS, total)
