"""The summed surprise of a row's odd cells, of every kind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.methods.auto.component import Block, Sample, are_vectors
from oddrow.methods.auto.dependence import FEWEST_LEVEL_ROWS
from oddrow.methods.auto.feature_terms import FeatureComponent
from oddrow.methods.auto.tiles import EMPTY, excess
from oddrow.neighbors.reference import by_row
from oddrow.runtime.threads import one_blas_thread

_TENTH, _HUNDREDTH = np.log(10), np.log(100)  # the surprise of a feature's 90th and 99th percentiles
_NORMAL_UPPER, _NORMAL_TOP = 1.64, 2.29  # those percentiles of a normal column, once tamed
_RARITY_SLOPE = 1.25  # at 1, a category seen once in 20,000 rows would not be flagged beside ten other columns
_GAP = 2.0  # once tamed, a doubling with no row in it: what lies beyond is no part of the column's tail
_ONE_IN_TWENTY = 3.0  # the surprise of each empty cell too many, and of what the distances have counted already
_SAME_FACT = 0.9  # features that correlate so closely mostly pass their floors in the same rows
_MOST_COMPARED = 256  # features; comparing every pair of more would outweigh the rest of the fit
_LEAST_SPREAD = 1.125  # most rows have no odd cell, so this is the scale: a flag takes odds of about 1 in 4,000


@dataclass(frozen=True, eq=False, kw_only=True)
class OddCells(FeatureComponent):
    TAG = "auto-cells/1"

    floors: np.ndarray  # for each feature that varied, the size up to which it is ordinary
    slopes: np.ndarray  # and its surprise for each unit beyond
    facts: np.ndarray  # and the first feature that says the same thing; of those, only the most surprised counts
    empties: np.ndarray  # those of them that stand for an empty cell
    usual_empties: int  # how many of those an ordinary row has at most
    empty_surprise: float  # of each one more
    fades_below: float = 0.0  # a score under this is scaled down, so that mildly odd cells leave the order to distances

    def measure(self, block: Block) -> np.ndarray:
        return self._surprises(block.tiles)[1].ravel()[: len(block.values)]

    def parts(self, block: Block) -> np.ndarray:
        return by_row(self._surprises(block.tiles)[0])

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        floors, slopes = (xp.asarray(array, dtype=xp.float64) for array in (self.floors, self.slopes))
        surprises = xp.maximum((xp.abs(features[:, : len(self.floors)]) - floors) * slopes, 0.0)
        n_empty = xp.sum(xp.astype(xp.take(features, xp.asarray(self.empties), axis=1) > 0, xp.float64), axis=1)
        total = xp.zeros_like(n_empty)
        for fact in np.unique(self.facts):
            total = total + xp.max(xp.take(surprises, xp.asarray(np.flatnonzero(self.facts == fact)), axis=1), axis=1)
        return total + self.empty_surprise * xp.maximum(n_empty - self.usual_empties, 0.0)

    def scaled(self, xp: Any, measured: Any) -> Any:
        plain = super().scaled(xp, measured)
        return plain * xp.clip(plain / self.fades_below, 0.0, 1.0) if self.fades_below else plain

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
            and np.isfinite([self.empty_surprise, self.fades_below]).all()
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
    """For each feature, the first that says the same: of the same number, or nearly always moving with it."""
    n_varied, n_rows = sample.sizes.shape
    specs = sample.rows.features.fields(slice(n_varied))
    facts = np.arange(n_varied)
    is_number = specs.is_scaled
    _, firsts, which = np.unique(specs.column[is_number], return_index=True, return_inverse=True)
    facts[is_number] = facts[is_number][firsts[which]]
    moved = sample.sizes[:, -min(n_rows, FEWEST_LEVEL_ROWS)] > 0  # one broken row does not make two columns alike
    leaders = np.unique(facts[moved])
    if 1 < len(leaders) <= _MOST_COMPARED and n_rows > len(leaders) + 30:  # in fewer rows, features agree by chance
        with one_blas_thread(), np.errstate(invalid="ignore"):
            alike = np.abs(np.corrcoef(by_row(sample.rows.tiles[:, leaders])[:n_rows].T, dtype=np.float32)) > _SAME_FACT
        for place, leader in enumerate(leaders):
            if facts[leader] == leader:
                followers = leaders[place:][alike[place, place:]]
                facts[np.isin(facts, followers[facts[followers] == followers])] = leader
    return facts.astype(np.int64)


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
    is_plain = (np.arange(n_varied) < sample.among_peers.stop) & (specs.parent < 0)
    expected = max(_TENTH, np.log(max(1, n_facts)) + 0.5) + _ONE_IN_TWENTY * is_plain
    return tops + (expected - _HUNDREDTH) / slopes, slopes
