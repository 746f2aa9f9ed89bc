"""All the rows that a method is fitted to, seen in the two ways that work on a table of any size.

A method takes a sample, or tallies every row. Neither depends on the rows' order or on how they are split into
batches, so a table gives one model whether it is loaded, streamed or spread over a cluster.

A row's hash gives it a number u between 0 and 1. The c copies of one row get the places u / c, (1 + u) / c, and so on,
and a sample is the rows with the lowest places. Copies are thus drawn in proportion, rather than all or none.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from oddrow.runtime import vector as v
from oddrow.runtime.jit import matrix_kernel
from oddrow.runtime.threads import run_chunks

Tally = TypeVar("Tally")
Distinct = tuple[np.ndarray, np.ndarray]  # hashes in ascending order, and how many rows have each

_SAMPLE_BYTES = 96 * 2**20  # leaves a fit room for a few copies within 1 GB
_FEWEST_ROWS, _MOST_ROWS = 512, 250_000
_CELL_BYTES = 8
_LANES, _AHEAD = 16, 64  # rows hashed side by side, and how far ahead their cells are fetched
_MAGNITUDE, _INFINITY = np.uint64(2**63 - 1), np.uint64(0x7FF << 52)
_ODD, _OTHER_ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's multipliers
_ZERO, _HALF = np.uint64(0), np.uint64(32)


def rows_that_fit(row_bytes: float) -> int:
    """How many rows of this size a sample may have."""
    return int(np.clip(_SAMPLE_BYTES // row_bytes, _FEWEST_ROWS, _MOST_ROWS))


class Population:
    """A matrix of values in memory. ``BatchedPopulation`` has the same members for rows that are not."""

    def __init__(self, values: np.ndarray, seed: int = 0) -> None:
        self._values, self.seed = values, seed
        self.n_rows, self.n_columns = values.shape
        self._drawn = np.empty(0, np.intp)

    @property
    def largest_sample(self) -> int:
        """The most rows that a method should sample."""
        return rows_that_fit(_CELL_BYTES * self.n_columns)

    def sample(self, size: int) -> np.ndarray:
        """A copy of ``size`` rows, or of all if there are fewer. A smaller sample is the start of a larger one."""
        if len(self._drawn) < (size := min(size, self.n_rows)):
            share = self._share(size)
            distinct = _within(_candidates(self._hashes, share), share)
            self._drawn = _rows_with(self._hashes, distinct[0])[_lowest_places(distinct, share)]
        return self._values[self._drawn[:size]]

    def fold(self, tally: Callable[[np.ndarray], Tally], merge: Callable[[Tally, Tally], Tally]) -> Tally:
        """``tally`` of each batch's values, merged. The result of ``merge`` must not depend on the order."""
        return tally(self._values)

    def whole(self) -> np.ndarray:
        """Every row, in the table's order."""
        return self._values

    def in_table_order(self, results: np.ndarray) -> np.ndarray | None:
        """One result for each row of a sample, in the order of the table; None unless the sample held every row."""
        if len(results) < self.n_rows:
            return None
        ordered = np.empty_like(results)
        ordered[np.argsort(self._hashes)] = results[np.argsort(self._hashes[self._drawn])]
        return ordered

    @functools.cached_property
    def _hashes(self) -> np.ndarray:
        return row_hashes(self._values, self.seed)

    def _share(self, size: int) -> float:
        """A bound on the places that at least ``size`` rows are under, with eight standard deviations to spare."""
        return min(1.0, (size + 8 * math.sqrt(size) + 32) / self.n_rows)


class BatchedPopulation(Population):
    """Rows that are read again for each pass. A subclass gives ``fold`` and ``distinct_within``."""

    def __init__(self, n_rows: int, n_columns: int, seed: int) -> None:
        self.n_rows, self.n_columns, self.seed = n_rows, n_columns, seed
        self._sample = np.empty((0, n_columns))

    def distinct_within(self, share: float) -> list[Distinct]:
        """``within_share`` of every row's hash, in any number of parts that have no hash in common."""
        raise NotImplementedError

    def sample(self, size: int) -> np.ndarray:
        if len(self._sample) < (size := min(size, self.n_rows)):
            share = self._share(size)
            distinct = summed(self.distinct_within(share))
            found, pieces = self.fold(functools.partial(_fetch, distinct[0], self.seed), _merge_fetched)
            rows = np.concatenate(pieces)
            del pieces
            self._sample = rows[np.argsort(found)[_lowest_places(distinct, share)]]
        return self._sample[:size].copy()

    def whole(self) -> np.ndarray:
        """As many rows as a sample may have."""
        return self.sample(self.largest_sample)

    def in_table_order(self, results: np.ndarray) -> None:
        return None


def row_hashes(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """A uint64 for each row, which depends on its values and the seed alone."""
    bits, n_rows = values.astype(np.float64, copy=False).view(np.uint64), len(values)
    hashes, mixed = np.empty(n_rows + _LANES, np.uint64), np.uint64((seed + 1) * int(_OTHER_ODD) % 2**64)
    run_chunks(lambda *ends: _hash_rows(bits, mixed, *ends, hashes), n_rows, item_ns=bits.shape[1] + 1, multiple=_LANES)
    return hashes[:n_rows]


def summed(parts: Iterable[Distinct]) -> Distinct:
    """Several lists of distinct keys and their counts, as one."""
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    keys = keys[order := np.argsort(keys, kind="stable")]  # which merges runs that are already in order
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    return keys[starts], np.add.reduceat(counts[order], starts)


def within_share(parts: Iterable[Distinct], share: float) -> Distinct:
    """Of several batches' distinct hashes, those with a copy whose place is under ``share``."""
    hashes, counts = map(np.concatenate, zip(*parts, strict=True))
    # Sorting bare hashes is several times quicker than sorting them with their counts, and two copies show a repeat.
    first_two = _candidates(np.repeat(hashes, np.minimum(counts, 2)), share)
    return _within(summed([first_two, (hashes[counts > 2], counts[counts > 2] - 2)]), share)


def _within(distinct: Distinct, share: float) -> Distinct:
    is_kept = _fraction(distinct[0]) < distinct[1] * share
    return distinct[0][is_kept], distinct[1][is_kept]


def _candidates(hashes: np.ndarray, share: float) -> Distinct:
    """The distinct hashes, less those that occur once and are clearly past ``share``."""
    ascending = np.sort(hashes)
    is_candidate = np.zeros(len(ascending), bool)
    is_candidate[: ascending.searchsorted(np.uint64(min(int(share * 2**64) + 2**12, 2**64 - 1)), "right")] = True
    is_copy = ascending[1:] == ascending[:-1]
    is_candidate[1:] |= is_copy
    is_candidate[:-1] |= is_copy
    candidates = ascending[is_candidate]
    starts = np.flatnonzero(np.diff(candidates, prepend=~candidates[:1]))
    return candidates[starts], np.diff(starts, append=len(candidates))


def _fraction(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> 11).view(np.int64) * 2.0**-53


def _lowest_places(distinct: Distinct, share: float) -> np.ndarray:
    """Indexes of the distinct rows, one for each copy whose place is under ``share``, lowest first."""
    fractions, counts = _fraction(distinct[0]), distinct[1]
    copies = np.minimum(np.ceil(counts * share - fractions), counts).astype(np.int64)
    rows = np.repeat(np.arange(len(counts)), copies)
    earlier = np.arange(len(rows)) - (np.cumsum(copies) - copies)[rows]
    return rows[np.argsort((earlier + fractions[rows]) / counts[rows], kind="stable")]


def _rows_with(hashes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """One row for each of the ascending ``wanted`` hashes that occurs."""
    is_likely = np.zeros(2 ** (len(wanted).bit_length() + 4), bool)  # by the last bits; it spares most rows the sort
    is_likely[wanted.view(np.int64) & (len(is_likely) - 1)] = True
    rows = np.flatnonzero(is_likely[hashes.view(np.int64) & (len(is_likely) - 1)])
    if not len(rows):
        return rows
    rows = rows[np.argsort(hashes[rows])]
    rows = rows[hashes[rows].searchsorted(wanted).clip(max=len(rows) - 1)]
    return rows[hashes[rows] == wanted]


_Fetched = tuple[np.ndarray, list[np.ndarray]]  # hashes, and their rows in several pieces


def _fetch(wanted: np.ndarray, seed: int, values: np.ndarray) -> _Fetched:
    rows = _rows_with(hashes := row_hashes(values, seed), wanted)
    return hashes[rows], [values[rows]]


def _merge_fetched(first: _Fetched, second: _Fetched) -> _Fetched:
    is_new = ~np.isin(second[0], first[0], assume_unique=True)
    return np.append(first[0], second[0][is_new]), [*first[1], np.concatenate(second[1])[is_new]]


@matrix_kernel
def _hash_rows(bits: np.ndarray, seed: Any, start: int, stop: int, hashes: np.ndarray) -> None:
    for first in range(start, stop, _LANES):
        rows, mixed = v.minimum(v.count_from(first, _LANES), len(bits) - 1), v.splat(seed, _LANES)
        for column in range(bits.shape[1]):
            v.prefetch(bits, (first + _AHEAD + column % _LANES, column))
            cells = v.gather(bits, rows, column)
            sizes = cells & _MAGNITUDE
            cells = v.select(sizes > _INFINITY, _MAGNITUDE, v.select(sizes == _ZERO, sizes, cells))  # one NaN, one zero
            mixed = (mixed ^ cells) * _ODD
            mixed ^= mixed >> _HALF
        mixed *= _OTHER_ODD
        v.store(hashes, first, (mixed ^ (mixed >> _HALF)) * _ODD)
