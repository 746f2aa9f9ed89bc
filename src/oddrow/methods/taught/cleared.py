"""How far a row is from the nearest row that was marked fine.

The distance adds up the differences in the codes of some numbers, and a fixed cost for each identity that differs. It
is counted in the cleared row's own *radius*, so that it means the same in a crowd and in a far tail. Each cleared row
also has *limits* for its numbers. It says nothing of a flagged row beyond them, however alike the two are otherwise.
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
_NO_NEIGHBOUR = 1e3  # radii


@dataclass(frozen=True, eq=False)
class ClearedRows:
    TAG = "cleared-rows/1"

    signals: np.ndarray  # those that the distance counts: numbers, then identities
    codes: np.ndarray  # (cleared rows, those signals)
    lows: np.ndarray  # (cleared rows, those numbers)
    highs: np.ndarray
    closeness: np.ndarray  # one over each radius
    mismatch: int

    def __len__(self) -> int:
        return len(self.codes)

    def nearest(self, codes: np.ndarray, is_flagged: np.ndarray) -> np.ndarray:
        """Each row's distance, in radii. ``is_flagged`` may be shorter than the padded ``codes``."""
        flags, nearest = np.zeros(codes.shape[1], np.int16), np.full(codes.shape[1], _NO_NEIGHBOUR, np.float32)
        flags[: len(is_flagged)] = is_flagged
        if len(self):
            fields = map(read_only, (self.signals, self.codes, self.lows, self.highs, self.closeness))
            _lower_to_nearest(*fields, self.mismatch, codes, flags, nearest)
        return nearest

    def reference(self, xp: Any, codes: Any, is_flagged: Any) -> Any:
        """The same from codes with shape (rows, signals), written plainly in the Array API namespace ``xp``."""
        if not len(self):
            return xp.zeros_like(is_flagged, dtype=xp.float32) + _NO_NEIGHBOUR
        own, lows, highs = (xp.asarray(field.astype(np.int32)) for field in (self.codes, self.lows, self.highs))
        cells, n_numbers = xp.take(codes, xp.asarray(self.signals), axis=1)[:, None, :], self.lows.shape[1]
        mismatches = xp.astype(cells != own, xp.int32) * self.mismatch
        is_number = xp.asarray(np.arange(len(self.signals)) < n_numbers)
        total = xp.sum(xp.where(is_number, xp.abs(cells - own), mismatches), axis=2)
        radii = xp.astype(xp.minimum(total, FARTHEST), xp.float32) * xp.asarray(self.closeness)
        is_within = xp.all((cells[:, :, :n_numbers] >= lows) & (cells[:, :, :n_numbers] <= highs), axis=2)
        counts = is_within | ~is_flagged[:, None]
        return xp.min(xp.where(counts, xp.minimum(radii, _NO_NEIGHBOUR), _NO_NEIGHBOUR), axis=1)

    def fit(self, n_signals: int) -> bool:
        return bool(((self.signals >= 0) & (self.signals < n_signals)).all())

    def check(self) -> None:
        n_rows, n_signals = self.closeness.size, self.signals.size
        if not (
            (self.signals.dtype, self.signals.ndim) == (np.int64, 1)
            and (self.closeness.dtype, self.closeness.ndim) == (np.float32, 1)
            and all((table.dtype, table.ndim) == (np.int16, 2) for table in (self.codes, self.lows, self.highs))
            and self.codes.shape == (n_rows, n_signals)
            and self.lows.shape == self.highs.shape == (n_rows, min(n_signals, self.lows.shape[1]))
            and ((self.closeness > 0) & (self.closeness <= 1)).all()
            and 0 < self.mismatch <= LARGEST_CODE
        ):
            raise OddrowError("its cleared rows are malformed")


@kernel
def _lower_to_nearest(
    signals: np.ndarray,
    cleared: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    closeness: np.ndarray,
    mismatch: int,
    codes: np.ndarray,
    flags: np.ndarray,
    nearest: np.ndarray,
) -> None:
    width, n_numbers = codes.shape[1], lows.shape[1]
    for row in range(0, width, TILE_ROWS):
        for other in range(len(cleared)):
            total, beyond = v.splat(np.int16(0), TILE_ROWS), v.splat(np.int16(0), TILE_ROWS)
            for place in range(n_numbers):
                cells = v.load(codes, signals[place] * width + row, TILE_ROWS)
                total = v.minimum(total + abs(cells - cleared[other, place]), FARTHEST)
                beyond |= v.minimum(v.maximum(cells, lows[other, place]), highs[other, place]) ^ cells
            for place in range(n_numbers, len(signals)):
                cells = v.load(codes, signals[place] * width + row, TILE_ROWS)
                total = v.minimum(v.select(cells == cleared[other, place], total, total + mismatch), FARTHEST)
            radii, so_far = v.convert(total, np.float32) * closeness[other], v.load(nearest, row, TILE_ROWS)
            counts = (beyond == 0) | (v.load(flags, row, TILE_ROWS) == 0)
            v.store(nearest, row, v.select(counts, v.minimum(radii, so_far), so_far))
