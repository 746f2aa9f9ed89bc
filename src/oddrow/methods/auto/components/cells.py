"""The summed surprise of a row's odd cells, of every kind."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Sample, are_vectors
from oddrow.methods.auto.dependence import FEWEST_LEVEL_ROWS
from oddrow.methods.auto.feature_terms import FeatureComponent
from oddrow.methods.auto.tiles import EMPTY, excess
from oddrow.neighbors.reference import TILE_ROWS, by_row
from oddrow.runtime.threads import one_blas_thread

_TENTH, _HUNDREDTH = np.log(10), np.log(100)  # the surprise of a feature's 90th and 99th percentiles
_NORMAL_UPPER, _NORMAL_TOP = 1.64, 2.29  # those percentiles of a normal column, once tamed
_RARITY_SLOPE = 1.25  # at 1, a category seen once in 20,000 rows would not be flagged beside ten other columns
_GAP = 2.0  # once tamed, a doubling with no row in it: what lies beyond is no part of the column's tail
_ONE_IN_TWENTY = 3.0  # the surprise of each empty cell too many, and of what the distances have counted already
_SAME_FACT = 0.7  # of the high rows shared; two numbers share so many once they correlate above 0.95
_MOST_COMPARED, _COMPARED_ROWS = 256, 8192  # comparing every pair of more features would outweigh the rest of the fit
_STRESS = 4 / 3  # a distance counts by its weight as well as in the contest, and a cell only in the contest
_LEAST_SPREAD = 1.5  # most rows have no odd cell, so this is the scale: a flag takes odds of about 1 in 5,000


@dataclass(frozen=True, eq=False, kw_only=True)
class OddCells(FeatureComponent):
    TAG = "auto-cells/1"
    JUDGES_CELLS = True

    floors: np.ndarray  # for each feature that varied, the size up to which it is ordinary
    slopes: np.ndarray  # and its surprise for each unit beyond
    facts: np.ndarray  # and the first feature that says the same thing; of those, only the most surprised counts
    empties: np.ndarray  # those of them that stand for an empty cell
    usual_empties: int  # how many of those an ordinary row has at most
    empty_surprise: float  # of each one more

    def measure(self, block: Block) -> np.ndarray:
        return self._surprises(block.own_tiles)[1].ravel()[: len(block.values)]

    def parts(self, block: Block) -> np.ndarray:
        return by_row(self._surprises(block.own_tiles)[0])

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        floors, slopes = (xp.asarray(array, dtype=xp.float64) for array in (self.floors, self.slopes))
        surprises = xp.maximum((xp.abs(features[:, : len(self.floors)]) - floors) * slopes, 0.0)
        n_empty = xp.sum(xp.astype(xp.take(features, xp.asarray(self.empties), axis=1) > 0, xp.float64), axis=1)
        total = xp.zeros_like(n_empty)
        for fact in np.unique(self.facts):
            total = total + xp.max(xp.take(surprises, xp.asarray(np.flatnonzero(self.facts == fact)), axis=1), axis=1)
        return total + self.empty_surprise * xp.maximum(n_empty - self.usual_empties, 0.0)

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        plain = super().calibrated(measured, typical)
        return replace(plain, spread=plain.spread / _STRESS)

    def check(self) -> None:
        super().check()
        if not (
            are_vectors(self.usual_parts.size, np.float32, self.floors, self.slopes)
            and are_vectors(self.usual_parts.size, np.int64, self.facts)
            and ((self.facts >= 0) & (self.facts <= np.arange(len(self.facts)))).all()
            and (self.facts[self.facts] == self.facts).all()
            and are_vectors(self.empties.size, np.int64, self.empties)
            and ((self.empties >= 0) & (self.empties < len(self.floors))).all()
            and 0 < self.usual_empties <= len(self.empties) + 2
            and np.isfinite(self.empty_surprise)
        ):
            raise OddrowError("the default method's scales for single cells are malformed")

    def _surprises(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's, as tiles; and each row's sum."""
        cells, sums = excess(tiles, 0, *self._kernel_arrays)
        if len(self.empties) > 1:  # each empty cell may be common while so many in one row are not
            is_empty = tiles[:, self.empties] > 0
            count = np.maximum(is_empty.sum(axis=1, keepdims=True), self.usual_empties)
            extra = is_empty * (self.empty_surprise * (1 - self.usual_empties / count))
            cells[:, self.empties] += extra
            sums += extra.sum(axis=1)
        return cells, sums

    @cached_property
    def _kernel_arrays(self) -> tuple[np.ndarray, ...]:
        return np.array(self.floors), np.array(self.slopes), np.array(self.facts)


def fit_odd_cells(sample: Sample) -> list[OddCells]:
    n_varied, n_rows = sample.sizes.shape
    specs, tiles = sample.rows.features.fields(slice(n_varied)), sample.rows.tiles[:, :n_varied]
    facts = _facts(sample)
    floors, slopes = _cell_scales(sample, len(np.unique(facts)))
    empties = np.flatnonzero((specs.kind == EMPTY) & (facts == np.arange(n_varied))).astype(np.int64)
    usual_empties = np.quantile((tiles[:, empties] > 0).sum(axis=1).ravel()[:n_rows], 0.99, method="lower")
    cells = OddCells(
        floors=floors.astype(np.float32),
        slopes=(slopes * sample.weights[:n_varied]).astype(np.float32),
        facts=facts,
        empties=empties,
        usual_empties=max(int(usual_empties), 2),
        empty_surprise=_ONE_IN_TWENTY,
        fades_below=sample.threshold,
        usual_parts=np.zeros(n_varied),
        spread=_LEAST_SPREAD,
    )
    return [cells]


def _facts(sample: Sample) -> np.ndarray:
    """For each feature, the first that says the same: it is of the same number, or is high in the same rows."""
    n_varied, n_rows = sample.sizes.shape
    specs, facts = sample.rows.features.fields(slice(n_varied)), np.arange(n_varied, dtype=np.int64)
    _, firsts, which = np.unique(specs.column[specs.is_scaled], return_index=True, return_inverse=True)
    facts[specs.is_scaled] = facts[specs.is_scaled][firsts[which]]
    if not 1 < len(leaders := np.unique(facts)) <= _MOST_COMPARED:
        return facts
    # The highest twentieth, or all that tie with it. The few rows of one planted oddity make no two columns alike.
    least = np.maximum(sample.sizes[leaders, n_rows * 19 // 20], np.finfo(np.float32).tiny)
    rows = sample.rows.values[:_COMPARED_ROWS]
    is_high = np.abs(by_row(sample.rows.tiles[: _COMPARED_ROWS // TILE_ROWS, leaders])[: len(rows)]) >= least
    is_known = ~np.isnan(rows[:, specs.column[leaders]]) | (specs.kind[leaders] == EMPTY)
    is_high &= is_high.mean(axis=0) < 1 / 4  # common ones would coincide by chance
    with one_blas_thread():
        together, chances = (is_high.T.astype(np.float32) @ other.astype(np.float32) for other in (is_high, is_known))
    is_alike = (together >= FEWEST_LEVEL_ROWS) & (together > _SAME_FACT * np.sqrt(chances * chances.T))
    for place, leader in enumerate(leaders):
        if facts[leader] == leader:
            followers = leaders[place:][is_alike[place, place:]]
            facts[np.isin(facts, followers[facts[followers] == followers])] = leader
    return facts


def _cell_scales(sample: Sample, n_facts: int) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, where it starts to be surprising and how fast the surprise, in nats, grows from there.

    Its own tail is extended in a straight line through its 90th and 99th percentiles, so a long tail in one feature
    does not drown the others. A feature that is mostly 0, or not a number, is in about those units already.
    """
    n_varied, n_rows = sample.sizes.shape
    specs = sample.rows.features.fields(slice(n_varied))
    upper, top = (np.array([0.9, 0.99]) * n_rows).clip(0, max(0, n_rows - 4)).astype(int)
    is_rarity = (sample.sizes[:, n_rows // 2] == 0) | ~specs.is_scaled
    least = np.where(is_rarity, _HUNDREDTH / _RARITY_SLOPE, _NORMAL_TOP)
    tail = np.maximum(sample.sizes[:, upper : top + 1], least[:, None])
    # However often a wild value is repeated, it must not become the yardstick for itself.
    is_last = np.diff(tail, append=np.inf) > np.where(specs.is_scaled, _GAP, 1e9)[:, None]
    tops = tail[np.arange(n_varied), is_last.argmax(axis=1)]
    steps = np.maximum(tops - sample.sizes[:, upper], _NORMAL_TOP - _NORMAL_UPPER)
    slopes = np.where(is_rarity, _RARITY_SLOPE, (_HUNDREDTH - _TENTH) / steps)
    # Among k facts, a surprise of log k is to be expected. Distances see a plain number too, so it needs more.
    is_plain = specs.is_scaled & np.isin(sample.kinds, ("number", "boolean"))[specs.column] & (specs.parent < 0)
    expected = max(_TENTH, np.log(max(1, n_facts)) + 0.5) + _ONE_IN_TWENTY * is_plain
    return tops + (expected - _HUNDREDTH) / slopes, slopes
