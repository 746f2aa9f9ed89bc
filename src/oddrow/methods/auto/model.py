"""The fitted default method.

Three witnesses judge a row: the distance of its numbers from the *core* of the data, their distance from its
*neighbours* once correlations are taken out, and the summed surprise of its odd *cells*, of every kind. Each is put on
one scale, 0 for the median training row and about 1 for the 90th percentile, and the score follows the loudest.
Features that never moved in training are *guards*: one that passes its limit flags the row by itself.
"""

from dataclasses import dataclass

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.features import Features
from oddrow.neighbors.reference import TILE_ROWS, References
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel

_EXTRA_EMPTY_SURPRISE = 3.0


@dataclass(frozen=True, eq=False)
class Witnesses:
    core: References
    neighbours: References
    cell_floors: np.ndarray  # for each feature that varied, the size up to which it is ordinary
    cell_slopes: np.ndarray  # and its surprise for each unit beyond
    empties: np.ndarray  # those of them that stand for an empty cell
    usual_empties: int  # how many of those an ordinary row has at most

    def testimony(self, tiles: np.ndarray) -> np.ndarray:
        """What each witness measures, in its own units, with shape (3, tiles, rows of a tile)."""
        return np.array([self.core.distances(tiles), self.neighbours.distances(tiles), self.cell_surprises(tiles)[1]])

    def cell_surprises(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The third witness's testimony for each feature that varied, as tiles; and each row's sum of it."""
        cells, sums = excess(tiles, 0, self.cell_floors, self.cell_slopes)
        if len(self.empties) > 1:  # each empty cell may be common while so many in one row are not
            is_empty = tiles[:, self.empties] > 0
            count = np.maximum(is_empty.sum(axis=1, keepdims=True), self.usual_empties)
            extra = is_empty * (_EXTRA_EMPTY_SURPRISE * (1 - self.usual_empties / count))
            cells[:, self.empties] += extra
            sums += extra.sum(axis=1)
        return cells, sums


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


@dataclass(frozen=True, eq=False)
class AutoModel:
    features: Features  # those that the distances measure, then the others that varied, then the guards
    witnesses: Witnesses
    guard_limits: np.ndarray
    medians: np.ndarray  # of the witnesses' testimony on the training rows
    spreads: np.ndarray
    usual_parts: np.ndarray  # (3, features that varied): each one's part of those medians
    threshold: float  # rows that score this or more stand clear of the rest

    @property
    def n_columns(self) -> int:
        return self.features.n_columns

    @property
    def n_varied(self) -> int:
        return self.witnesses.cell_floors.size

    def check(self) -> None:
        """Raise unless the parts fit together."""
        core, neighbours, empties = self.witnesses.core, self.witnesses.neighbours, self.witnesses.empties
        for part in (self.features, core, neighbours):
            part.check()
        expected = [
            (self.witnesses.cell_floors, np.float32, (self.n_varied,)),
            (self.witnesses.cell_slopes, np.float32, (self.n_varied,)),
            (empties, np.int64, (empties.size,)),
            (self.guard_limits, np.float32, (len(self.features) - self.n_varied,)),
            (self.medians, np.float64, (3,)),
            (self.spreads, np.float64, (3,)),
            (self.usual_parts, np.float64, (3, self.n_varied)),
        ]
        if not (
            all((a.dtype, a.shape) == (dtype, shape) and np.isfinite(a).all() for a, dtype, shape in expected)
            and core.n_features == neighbours.n_features <= self.n_varied
            and ((empties >= 0) & (empties < self.n_varied)).all()
            and 0 < self.witnesses.usual_empties <= self.n_columns + 1
            and (self.spreads > 0).all()
            and np.isfinite(self.threshold)
        ):
            raise OddrowError("the default method's parts do not fit together")
