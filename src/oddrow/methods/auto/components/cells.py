"""The summed surprise of a row's odd cells, of every kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Sample, are_vectors
from oddrow.methods.auto.feature_terms import FeatureComponent
from oddrow.methods.auto.features import EMPTY, NUMBER, Spec, excess
from oddrow.neighbors.reference import TILE_ROWS, by_row
from oddrow.runtime.arrays import sort_rows

_TENTH, _HUNDREDTH = np.log(10), np.log(100)  # the surprise of a feature's 90th and 99th percentiles
_NORMAL_TOP, _NORMAL_STEP = 2.29, 0.65  # a normal column's 99th percentile once tamed, and how far the 90th is below it
_SPARSE_SLOPE = 1.25
_PLAIN_MARGIN = 3.0
_EMPTY_SURPRISE = 3.0  # each empty cell too many is as odd as one row in twenty
_LEAST_SPREAD = 1.5  # most rows have no odd cell, so this is the scale: a flag takes odds of about 1 in 4,000


@dataclass(frozen=True, eq=False, kw_only=True)
class OddCells(FeatureComponent):
    TAG = "auto-cells/1"

    floors: np.ndarray  # for each feature that varied, the size up to which it is ordinary
    slopes: np.ndarray  # and its surprise for each unit beyond
    empties: np.ndarray  # those of them that stand for an empty cell
    usual_empties: int  # how many of those an ordinary row has at most
    empty_surprise: float  # of each one more

    def measure(self, block: Block) -> np.ndarray:
        return self._surprises(block.tiles)[1].ravel()[: len(block.values)]

    def parts(self, block: Block) -> np.ndarray:
        return by_row(self._surprises(block.tiles)[0])

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        floors, slopes = (xp.asarray(array, dtype=xp.float64) for array in (self.floors, self.slopes))
        surprises = xp.maximum((xp.abs(features[:, : len(self.floors)]) - floors) * slopes, 0.0)
        n_empty = xp.sum(xp.astype(xp.take(features, xp.asarray(self.empties), axis=1) > 0, xp.float64), axis=1)
        return xp.sum(surprises, axis=1) + self.empty_surprise * xp.maximum(n_empty - self.usual_empties, 0.0)

    def check(self) -> None:
        super().check()
        if not (
            are_vectors(self.usual_parts.size, np.float32, self.floors, self.slopes)
            and are_vectors(self.empties.size, np.int64, self.empties)
            and ((self.empties >= 0) & (self.empties < len(self.floors))).all()
            and 0 < self.usual_empties <= len(self.empties) + 2
            and np.isfinite(self.empty_surprise)
        ):
            raise OddrowError("the default method's scales for single cells are malformed")

    def _surprises(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's, as tiles; and each row's sum."""
        cells, sums = excess(tiles, 0, self.floors, self.slopes)
        if len(self.empties) > 1:  # each empty cell may be common while so many in one row are not
            is_empty = tiles[:, self.empties] > 0
            count = np.maximum(is_empty.sum(axis=1, keepdims=True), self.usual_empties)
            extra = is_empty * (self.empty_surprise * (1 - self.usual_empties / count))
            cells[:, self.empties] += extra
            sums += extra.sum(axis=1)
        return cells, sums


def fit_odd_cells(sample: Sample) -> list[OddCells]:
    n_varied, n_rows = len(sample.ranges), len(sample.rows.values)
    specs, tiles = sample.rows.features.fields(slice(n_varied)), sample.rows.tiles[:, :n_varied]
    floors, slopes = _cell_scales(specs, sample.n_measured, tiles, n_rows)
    empties = np.flatnonzero(specs.kind == EMPTY).astype(np.int64)
    usual_empties = np.quantile((tiles[:, empties] > 0).sum(axis=1).ravel()[:n_rows], 0.99, method="lower")
    cells = OddCells(
        floors=floors,
        slopes=slopes,
        empties=empties,
        usual_empties=max(int(usual_empties), 2),
        empty_surprise=_EMPTY_SURPRISE,
        usual_parts=np.zeros(n_varied),
        spread=_LEAST_SPREAD,
    )
    return [cells]


def _cell_scales(specs: Spec, n_measured: int, tiles: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, where it starts to be surprising and how fast the surprise, in nats, grows from there.

    Its own tail is extended in a straight line through its 90th and 99th percentiles, so a long tail in one feature
    does not drown the others. A feature that is mostly 0, or not a number, is in about those units already.
    """
    n_features = tiles.shape[1]
    sizes = np.abs(tiles.transpose(1, 0, 2), order="C").reshape(n_features, len(tiles) * TILE_ROWS)[:, :n_rows]
    sort_rows(sizes)
    middle, upper, top = sizes[:, (np.array([0.5, 0.9, 0.99]) * n_rows).clip(0, max(0, n_rows - 4)).astype(int)].T
    is_sparse = (middle == 0) | (specs.kind != NUMBER)
    top = np.maximum(top, np.where(is_sparse, _HUNDREDTH / _SPARSE_SLOPE, _NORMAL_TOP))
    slopes = np.where(is_sparse, _SPARSE_SLOPE, (_HUNDREDTH - _TENTH) / np.maximum(top - upper, _NORMAL_STEP))
    # Among k features, a surprise of log k is to be expected. Distances see a plain number too, so it needs more.
    is_plain = (np.arange(n_features) < n_measured) & (specs.parent < 0)
    expected = max(_TENTH, np.log(max(1, n_features)) + 0.5) + _PLAIN_MARGIN * is_plain
    return (top + (expected - _HUNDREDTH) / slopes).astype(np.float32), slopes.astype(np.float32)
