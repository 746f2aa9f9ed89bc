"""How far a row's numbers lie from the *bulk* of the rows, and from their *neighbours*.

The bulk takes numbers as they stand and looks widely, so that a repeated oddity stays odd. The neighbours take them
among their peers, with correlations taken out, and look closely.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.component import LEAD_WEIGHT, Block, Sample, in_blocks
from oddrow.methods.auto.dependence import FEWEST_LEVEL_ROWS
from oddrow.methods.auto.feature_terms import FeatureComponent
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.tiles import NUMBER
from oddrow.neighbors.reference import TILE_ROWS, References, build_references
from oddrow.runtime.threads import one_blas_thread

_BULK = 64, 4  # groups and their members: a cluster needs a quarter of the rows to be near in most groups
_NEIGHBOURS = 32, 16  # a row's distance is then about that of its nearest sixteenth of the rows
_ORDINARY_SHARE = 0.9  # anomalies are taken to be under a tenth of the rows
_MOST_AXES, _AXIS_ROWS, _AXIS_CELLS = 32, 8192, 1 << 20  # these bound the cost of whitening a wide table
_LEAST_VARIANCE = 0.05  # of the mean variance: whitening magnifies no direction more than about five times
_TYPICAL_RANGE = 8.0  # a normal column spans about so much in a large table, once tamed
_LEAST_SPREAD = 0.25  # where most rows are identical, a quarter of a standard deviation is still no oddity
_BULK_KNEE = 3.0  # from here on a row ranks high for its size alone, yet the largest of skewed amounts go unflagged


@dataclass(frozen=True, eq=False, kw_only=True)
class Distance(FeatureComponent):
    TAG = "auto-distance/1"

    references: References
    knee: float  # past this score it grows slowly: a whole group of distant rows must not bury one impossible cell

    @property
    def first(self) -> int:
        return self.references.first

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

    def examples(self, features: Features) -> dict[int, np.ndarray]:
        """The reference rows' cells by column, where the features can be turned back into them."""
        specs = features.listed[self.first :][: self.references.n_features]
        if len(self.references.onto) or any(spec.kind != NUMBER or spec.parent >= 0 for spec in specs):
            return {}
        return {
            spec.column: features.cells_at(spec, own) for spec, own in zip(specs, self.references.rows().T, strict=True)
        }

    def check(self) -> None:
        super().check()
        if self.usual_parts.size != self.references.n_features or not math.isfinite(self.knee):
            raise OddrowError("a distance of the default method is malformed")


def fit_distances(sample: Sample) -> list[Distance]:
    n_rows, weights = len(sample.rows.values), _weights(sample)
    tiles = sample.rows.tiles[: _AXIS_ROWS // TILE_ROWS]

    def references(features: slice, rows: np.ndarray, shape: tuple[int, int], *whitening: Any) -> References:
        chosen = _rows(tiles, features, rows[: math.prod(shape)])
        return build_references(
            chosen, shape[0], weights[features], *whitening, stress=sample.weights[features], first=features.start
        )

    every, peers = np.arange(min(n_rows, _AXIS_ROWS)), sample.among_peers
    bulk = references(sample.plain, every, _BULK)
    # Odd rows are no neighbours, or a cluster of them would vouch for itself.
    affordable = _AXIS_CELLS // max(1, peers.stop - peers.start)
    enough = max(affordable, 2 * math.prod(_NEIGHBOURS))
    oddness = _distances(references(peers, every, _BULK), tiles[: enough // TILE_ROWS])[:n_rows]
    ordinary = np.flatnonzero(oddness <= np.quantile(oddness, _ORDINARY_SHARE, method="lower"))
    with one_blas_thread():
        whitening = _whitening(
            _rows(tiles, peers, ordinary[: max(affordable, math.prod(_NEIGHBOURS))]) * weights[peers]
        )
        neighbours = references(peers, ordinary, _NEIGHBOURS, *whitening)
    # A few distances may agree by chance; the more features, the more they really vary.
    least = max(_LEAST_SPREAD, bulk.n_features**0.5 / (n_rows - 2) if 2 < n_rows < FEWEST_LEVEL_ROWS else 0)

    def distance(own: References, **how: Any) -> Distance:
        return Distance(references=own, usual_parts=np.zeros(own.n_features), spread=least, **how)

    return [
        distance(bulk, knee=_BULK_KNEE, weight=1 - LEAD_WEIGHT, fades_below=_BULK_KNEE),
        distance(neighbours, knee=sample.threshold / LEAD_WEIGHT),  # where it flags a row by itself
    ]


def _weights(sample: Sample) -> np.ndarray:
    """The wider a number's range, the more its distances come from a few wild but harmless rows, so the less it counts.

    In a column that is mostly one value, the usual exception, such as a discount, must stay an ordinary distance.
    """
    weights = np.sqrt(_TYPICAL_RANGE / sample.ranges.clip(_TYPICAL_RANGE / 2.5, _TYPICAL_RANGE * 4))
    n_rows = sample.sizes.shape[1]
    ordinary = 3 * _LEAST_SPREAD * sample.plain.stop**0.5  # ordinary distances vary as the root of the features
    few_exceptions = sample.sizes[: sample.among_peers.stop, n_rows * 85 // 100] == 0  # more set the scale themselves
    for feature in np.flatnonzero(few_exceptions):
        exceptions = sample.sizes[feature, sample.sizes[feature].searchsorted(0, "right") :]
        weights[feature] = min(weights[feature], ordinary / exceptions[len(exceptions) * 9 // 10])
    return weights


def _rows(tiles: np.ndarray, features: slice, numbers: np.ndarray) -> np.ndarray:
    return tiles[numbers // TILE_ROWS, features, numbers % TILE_ROWS].astype(np.float64)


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
    floor = squares.sum() * (_LEAST_VARIANCE / n_features + 3 / n_rows)
    return axes.T, 1 - np.sqrt((squares[kept] + floor) / (squares[:kept] + floor))
