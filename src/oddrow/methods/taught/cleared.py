"""How far a row is from the nearest row that was marked fine.

The distance adds up the differences in the codes of some numbers, and a cost for each identity that differs. A cleared
row has its own weights for those, and its own *radius* that the sum is counted in, so that it means the same in a crowd
and in a far tail.

A flagged row is judged more strictly. Only the cleared rows that come closest to it in identities count, so that one
vendor's large bill does not excuse another's. And none counts if the row's numbers are beyond its *limits*.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.taught.coding import LARGEST_CODE, TILE_ROWS
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel

FARTHEST = 2 * LARGEST_CODE  # a sum stops here, so that one more difference cannot overflow it
WEIGHT_BITS = 2  # a number's weight is in quarters
_NO_NEIGHBOUR = 1e3  # radii


@dataclass(frozen=True, eq=False)
class ClearedRows:
    TAG = "cleared-rows/1"

    signals: np.ndarray  # those that the distance counts: numbers, then identities
    codes: np.ndarray  # (cleared rows, those signals)
    weights: np.ndarray  # likewise; an identity's is the cost of a difference
    lows: np.ndarray  # (cleared rows, those numbers)
    highs: np.ndarray
    closeness: np.ndarray  # one over each radius

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray) -> "ClearedRows":
        each = self.codes, self.weights, self.lows, self.highs, self.closeness
        return ClearedRows(self.signals, *(field[rows] for field in each))

    def nearest(self, codes: np.ndarray, is_flagged: np.ndarray) -> np.ndarray:
        """Each row's distance, in radii. ``is_flagged`` may be shorter than the padded ``codes``."""
        flags, nearest = np.zeros(codes.shape[1], np.int16), np.full(codes.shape[1], _NO_NEIGHBOUR, np.float32)
        flags[: len(is_flagged)] = is_flagged
        if len(self):
            fields = map(read_only, (self.signals, self.codes, self.weights, self.lows, self.highs, self.closeness))
            _lower_to_nearest(*fields, codes, flags, nearest)
        return nearest

    def reference(self, xp: Any, codes: Any, is_flagged: Any) -> Any:
        """The same from codes with shape (rows, signals), written plainly in the Array API namespace ``xp``."""
        if not len(self):
            return xp.zeros_like(is_flagged, dtype=xp.float32) + _NO_NEIGHBOUR
        tables = self.codes, self.weights, self.lows, self.highs
        own, weights, lows, highs = (xp.asarray(table.astype(np.int32)) for table in tables)
        cells, n_numbers = xp.take(codes, xp.asarray(self.signals), axis=1)[:, None, :], self.lows.shape[1]
        is_number = xp.asarray(np.arange(len(self.signals)) < n_numbers)
        apart = xp.minimum(xp.sum(xp.where(is_number | (cells == own), 0, weights), axis=2), FARTHEST)
        total = apart + xp.sum(xp.where(is_number, xp.abs(cells - own) // 2**WEIGHT_BITS * weights, 0), axis=2)
        radii = xp.astype(xp.minimum(total, FARTHEST), xp.float32) * xp.asarray(self.closeness)
        is_within = xp.all((cells[:, :, :n_numbers] >= lows) & (cells[:, :, :n_numbers] <= highs), axis=2)
        counts = (is_within & (apart == xp.min(apart, axis=1, keepdims=True))) | ~is_flagged[:, None]
        return xp.min(xp.where(counts, xp.minimum(radii, _NO_NEIGHBOUR), _NO_NEIGHBOUR), axis=1)

    def fit(self, n_signals: int) -> bool:
        return bool(((self.signals >= 0) & (self.signals < n_signals)).all())

    def check(self) -> None:
        n_rows, n_signals = self.closeness.size, self.signals.size
        if not (
            (self.signals.dtype, self.signals.ndim) == (np.int64, 1)
            and (self.closeness.dtype, self.closeness.ndim) == (np.float32, 1)
            and all(
                (table.dtype, table.ndim) == (np.int16, 2)
                for table in (self.codes, self.weights, self.lows, self.highs)
            )
            and self.codes.shape == self.weights.shape == (n_rows, n_signals)
            and self.lows.shape == self.highs.shape == (n_rows, min(n_signals, self.lows.shape[1]))
            and ((self.closeness > 0) & (self.closeness <= 1)).all()
            and ((self.weights >= 0) & (self.weights <= LARGEST_CODE)).all()
        ):
            raise OddrowError("its cleared rows are malformed")


@kernel
def _lower_to_nearest(
    signals: np.ndarray,
    cleared: np.ndarray,
    weights: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    closeness: np.ndarray,
    codes: np.ndarray,
    flags: np.ndarray,
    nearest: np.ndarray,
) -> None:
    width, n_numbers = codes.shape[1], lows.shape[1]
    for row in range(0, width, TILE_ROWS):
        least_apart, any_flagged = v.splat(np.int16(FARTHEST), TILE_ROWS), v.lane_max(v.load(flags, row, TILE_ROWS))
        for other in range(len(cleared)):
            total = v.splat(np.int16(0), TILE_ROWS)
            for place in range(n_numbers, len(signals)):
                differs = v.load(codes, signals[place] * width + row, TILE_ROWS) != cleared[other, place]
                total = v.minimum(v.select(differs, total + weights[other, place], total), FARTHEST)
            is_flagged = v.load(flags, row, TILE_ROWS) != 0
            apart = v.select(is_flagged, total, 0)
            for place in range(n_numbers):
                gaps = abs(v.load(codes, signals[place] * width + row, TILE_ROWS) - cleared[other, place])
                total = v.minimum(total + (gaps >> WEIGHT_BITS) * weights[other, place], FARTHEST)
            radii, so_far = v.convert(total, np.float32) * closeness[other], v.load(nearest, row, TILE_ROWS)
            if any_flagged:
                beyond = v.maximum(apart - least_apart, 0)
                for place in range(n_numbers):
                    cells = v.load(codes, signals[place] * width + row, TILE_ROWS)
                    beyond |= v.minimum(v.maximum(cells, lows[other, place]), highs[other, place]) ^ cells
                radii = v.select(is_flagged & (beyond != 0), _NO_NEIGHBOUR, radii)
                so_far = v.select(apart < least_apart, _NO_NEIGHBOUR, so_far)
                least_apart = v.minimum(least_apart, apart)
            v.store(nearest, row, v.minimum(radii, so_far))
