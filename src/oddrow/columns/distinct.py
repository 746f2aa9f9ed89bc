"""A column as its distinct cells and each row's place among them, so that work on cells is done once for each.

Cells are told apart by Polars' 64-bit hash. ``slots`` is an open hash table: a power of two long, at most half full,
and holding a cell's place plus one, or 0.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel

_FIRST_SLOTS = 1 << 17  # stays in a core's cache, and is enough for most columns


class DistinctCells(NamedTuple):
    cells: pl.Series  # in the order in which they first come, an empty cell included
    places: np.ndarray

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        hashes, places = read_only(cells.hash().to_numpy()), np.empty(len(cells), np.uint32)
        enough = 4 << len(cells).bit_length()
        for size in (min(_FIRST_SLOTS, enough), enough):
            slots, known, firsts = np.zeros(size, np.uint32), np.empty(size // 2, np.uint64), np.empty(size // 2, int)
            if (count := _number(hashes, slots, known, firsts, places)) >= 0:
                break
        return cls(cells.gather(firsts[:count]), places)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.places, minlength=len(self.cells))


@kernel
def _number(hashes: np.ndarray, slots: np.ndarray, known: np.ndarray, firsts: np.ndarray, places: np.ndarray) -> int:
    """How many distinct hashes there are, or -1 if the table is too small."""
    count, mask = 0, len(slots) - 1
    for row in range(len(hashes)):
        slot = np.int64(hashes[row] >> np.uint64(24)) & mask
        while slots[slot] and known[slots[slot] - 1] != hashes[row]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            if count == len(known):
                return -1
            known[count], firsts[count], slots[slot] = hashes[row], row, count + 1
            count += 1
        places[row] = slots[slot] - 1
    return count
