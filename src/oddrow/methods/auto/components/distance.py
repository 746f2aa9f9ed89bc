"""How far a row's numbers lie from the *core* of the data, and from their *neighbours* with correlations taken out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Sample, in_blocks
from oddrow.methods.auto.feature_terms import FeatureComponent
from oddrow.methods.auto.usual import FEW_ROWS
from oddrow.neighbors.reference import TILE_ROWS, References, build_references
from oddrow.runtime.threads import one_blas_thread

_REFERENCES, _GROUPS = 512, 16  # a row's distance is then about that of its nearest thirtieth of the rows
_SCOUTS, _SCOUT_GROUPS = 256, 32  # a first, coarser look: a cluster of under an eighth of the rows seems far
_CORE_SHARE, _NEIGHBOUR_SHARE = 0.65, 0.9  # of the sample, after the rows farthest from the scouts are left out
_MOST_AXES, _AXIS_ROWS, _AXIS_CELLS = 32, 8192, 1 << 20  # these bound the cost of whitening a wide table
_LEAST_VARIANCE, _OVERFIT_MARGIN = 0.05, 3.0
_TYPICAL_RANGE, _RANGE_LIMITS = 5.0, (2.0, 20.0)  # a normal column spans about 5 once tamed
_WEIGHT = 0.1  # enough to order rows whose odd cells tie
_LEAST_SPREAD = 0.25  # where most rows are identical, a quarter of a standard deviation is still no oddity


@dataclass(frozen=True, eq=False, kw_only=True)
class Distance(FeatureComponent):
    TAG = "auto-distance/1"

    references: References
    knee: float  # past this score it grows slowly: a whole group of distant rows must not bury one impossible cell

    def measure(self, block: Block) -> np.ndarray:
        return self.references.distances(block.tiles).ravel()[: len(block.values)]

    def parts(self, block: Block) -> np.ndarray:
        return self.references.gaps(block.tiles)

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        return self.references.plain_distances(xp, features)

    def scaled(self, xp: Any, measured: Any) -> Any:
        plain = super().scaled(xp, measured)
        beyond = xp.maximum(plain - self.knee, 0.0)
        return plain + (xp.sqrt(xp.sqrt(1 + 4 * beyond)) - 1 - beyond)  # a fourth root, which starts at a slope of 1

    def check(self) -> None:
        super().check()
        if self.usual_parts.size != self.references.n_features or not math.isfinite(self.knee):
            raise OddrowError("a distance of the default method is malformed")


def fit_distances(sample: Sample) -> list[Distance]:
    """The core and the neighbours. Odd rows are kept out of both, or a cluster of them would vouch for itself."""
    tiles, n_rows, random = sample.rows.tiles, len(sample.rows.values), sample.random
    # The wider a number's range, the more its distances come from a few wild but harmless rows, and the less it counts.
    weights = np.sqrt(_TYPICAL_RANGE / sample.ranges[: sample.n_measured].clip(*_RANGE_LIMITS))

    def rows(numbers: np.ndarray) -> np.ndarray:
        return tiles[numbers // TILE_ROWS, : len(weights), numbers % TILE_ROWS].astype(np.float64)

    def least_odd(share: float, count: int) -> np.ndarray:
        shuffled = random.permutation(n_rows)
        return rows(shuffled[oddness[shuffled] <= np.quantile(oddness, share, method="lower")][:count])

    scouts = build_references(rows(random.permutation(n_rows)[:_SCOUTS]), _SCOUT_GROUPS, weights)
    oddness = _distances(scouts, tiles)[:n_rows]
    core = build_references(least_odd(_CORE_SHARE, _REFERENCES), _GROUPS, weights)
    ordinary = least_odd(_NEIGHBOUR_SHARE, np.clip(_AXIS_CELLS // max(1, len(weights)), _REFERENCES, _AXIS_ROWS))
    with one_blas_thread():
        neighbours = build_references(ordinary[:_REFERENCES], _GROUPS, weights, *_whitening(ordinary * weights))
    # A few distances may agree by chance; the more features, the more they really vary.
    least = max(_LEAST_SPREAD, len(weights) ** 0.5 / (n_rows - 2) if 2 < n_rows <= FEW_ROWS else 0)
    return [
        Distance(
            references=one, knee=sample.threshold, usual_parts=np.zeros(len(weights)), spread=least, weight=_WEIGHT
        )
        for one in (core, neighbours)
    ]


def _distances(references: References, tiles: np.ndarray) -> np.ndarray:
    results = np.empty((len(tiles), TILE_ROWS))

    def measure_block(rows: slice) -> None:
        block = slice(rows.start // TILE_ROWS, rows.stop // TILE_ROWS)
        results[block] = references.distances(tiles[block])

    in_blocks(measure_block, len(tiles) * TILE_ROWS, 2 * references.n_features)
    return results.ravel()


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The main axes of the rows, and the share to take off each so that none stands out from the remaining ones."""
    centred = rows - rows.mean(axis=0)
    n_rows, n_features = rows.shape
    if not centred.any():
        return np.empty((0, n_features)), np.empty(0)
    is_tall = n_rows >= n_features
    squares, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    squares, vectors = np.append(squares[::-1].clip(0), 0), vectors[:, ::-1]
    kept = min(_MOST_AXES, n_rows // 8, np.count_nonzero(squares > 1e-9 * squares[0]))
    axes = vectors[:, :kept] if is_tall else centred.T @ vectors[:, :kept] / np.sqrt(squares[:kept])
    # Without a floor, noise would be blown up; with few rows, fresh ones would all look odd beside the training rows.
    floor = squares.sum() * (_LEAST_VARIANCE / n_features + _OVERFIT_MARGIN / n_rows)
    return axes.T, 1 - np.sqrt((squares[kept] + floor) / (squares[:kept] + floor))
