"""The trees that tell how like the confirmed rows a row is.

A split asks whether ``first + sign * second``, of two signals' codes, lies from ``low`` to ``high``. That covers a
threshold, a slanted one, and having one slot. Each tree's splits lie together, parents first. A side names a later
split of its tree, or from ``LEAF`` up it holds the leaf's share of confirmed rows. Sums are integers, so every route
gives the same bits.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.taught.coding import TILE_ROWS
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel

FIRST, SECOND, SIGN, LOW, HIGH, INSIDE, OUTSIDE, SHARE = range(SPLIT_FIELDS := 8)
LEAF = 2**14
WHOLE = LEAF - 1  # a share of 1


@dataclass(frozen=True, eq=False)
class Trees:
    TAG = "verdict-trees/1"

    splits: np.ndarray  # (splits, SPLIT_FIELDS), int16
    starts: np.ndarray  # each tree's first split, then the number of splits

    def __len__(self) -> int:
        return len(self.starts) - 1

    def likeness(self, codes: np.ndarray) -> np.ndarray:
        """From 0 to 1: the mean share of confirmed rows in the leaves that a row reaches."""
        totals = np.zeros(codes.shape[1], np.int32)
        if len(self):
            _add_leaves(read_only(self.splits), read_only(self.starts), codes, totals)
        return totals * self._scale

    def reference(self, xp: Any, codes: Any) -> Any:
        """The same from codes with shape (rows, signals), written plainly in the Array API namespace ``xp``."""
        if not len(self):
            return xp.zeros_like(codes[:, 0], dtype=xp.float64)
        fields = [xp.asarray(field) for field in self.splits.T.astype(np.int64)]
        roots = xp.asarray(self.starts[:-1]) + xp.zeros_like(codes[:, :1], dtype=xp.int64)
        sides = xp.zeros_like(roots)  # (rows, trees)
        for _ in range(self._depth):
            splits = xp.reshape(roots + xp.where(sides < LEAF, sides, 0), (-1,))
            own = [xp.reshape(xp.take(field, splits), (-1, len(self))) for field in fields[:SHARE]]
            first, second = (xp.take_along_axis(codes, own[field], axis=1) for field in (FIRST, SECOND))
            position = first + own[SIGN] * second
            taken = xp.where((position >= own[LOW]) & (position <= own[HIGH]), own[INSIDE], own[OUTSIDE])
            sides = xp.where(sides < LEAF, taken, sides)
        return xp.astype(xp.sum(sides - LEAF, axis=1), xp.float64) * self._scale

    def credits(self, codes: np.ndarray, n_rows: int) -> np.ndarray:
        """How much the splits on each signal raised each row's likeness, with shape (rows, signals)."""
        credits = np.zeros((n_rows, len(codes)))
        if len(self):
            _add_credits(read_only(self.splits), read_only(self.starts), codes, credits)
        return credits * self._scale

    @property
    def _scale(self) -> float:
        return 1 / (WHOLE * max(1, len(self)))

    @cached_property
    def _depth(self) -> int:
        depth, roots, splits = 0, self.starts[:-1], self.starts[:-1]
        while len(splits):
            parents, sides = np.nonzero(self.splits[splits, INSIDE : OUTSIDE + 1] < LEAF)
            roots = roots[parents]
            depth, splits = depth + 1, roots + self.splits[splits[parents], INSIDE + sides]
        return depth

    def fit(self, n_signals: int) -> bool:
        signals = self.splits[:, [FIRST, SECOND]]
        return bool(((signals >= 0) & (signals < n_signals)).all())

    def check(self) -> None:
        if not (
            (self.splits.dtype, self.splits.shape[1:]) == (np.int16, (SPLIT_FIELDS,))
            and (self.starts.dtype, self.starts.ndim) == (np.int64, 1)
            and self.starts[:1].tolist() + self.starts[-1:].tolist() == [0, len(self.splits)]
            and ((np.diff(self.starts) > 0) & (np.diff(self.starts) < LEAF)).all()
            and self._are_trees()
        ):
            raise OddrowError("the trees that it learned from verdicts are malformed")

    def _are_trees(self) -> bool:
        sizes = np.diff(self.starts)
        parents, side = np.nonzero(self.splits[:, INSIDE : OUTSIDE + 1] < LEAF)
        children = np.repeat(self.starts[:-1], sizes)[parents] + self.splits[parents, INSIDE + side]
        is_within = (children > parents) & (children < np.repeat(self.starts[1:], sizes)[parents])
        return bool(is_within.all()) and len(np.unique(children)) == len(children)


@kernel
def _add_leaves(splits: np.ndarray, starts: np.ndarray, codes: np.ndarray, totals: np.ndarray) -> None:
    """Every split is tried on a whole tile, and moves the rows that have reached it: no gather, and no branch."""
    width = codes.shape[1]
    for row in range(0, width, TILE_ROWS):
        for tree in range(len(starts) - 1):
            own, sides = splits[starts[tree] : starts[tree + 1]], v.splat(np.int16(0), TILE_ROWS)
            for split in range(len(own)):
                first = v.load(codes, own[split, FIRST] * width + row, TILE_ROWS)
                position = first + v.load(codes, own[split, SECOND] * width + row, TILE_ROWS) * own[split, SIGN]
                is_inside = (position >= own[split, LOW]) & (position <= own[split, HIGH])
                sides = v.select(sides == split, v.select(is_inside, own[split, INSIDE], own[split, OUTSIDE]), sides)
            v.store(totals, row, v.load(totals, row, TILE_ROWS) + v.convert(sides - LEAF, np.int32))


@kernel
def _add_credits(splits: np.ndarray, starts: np.ndarray, codes: np.ndarray, credits: np.ndarray) -> None:
    for row in range(len(credits)):
        for root in starts[:-1]:
            side = 0
            while side < LEAF:
                split = splits[root + side]
                position = codes[split[FIRST], row] + split[SIGN] * codes[split[SECOND], row]
                side = split[INSIDE] if split[LOW] <= position <= split[HIGH] else split[OUTSIDE]
                rise = (side - LEAF if side >= LEAF else splits[root + side, SHARE]) - split[SHARE]
                credits[row, split[FIRST]] += rise / 2  # a split on one signal names it twice
                credits[row, split[SECOND]] += rise / 2
