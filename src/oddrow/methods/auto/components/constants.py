"""Features that never moved in training. One that passes its limit flags the row by itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddrow.methods.auto.component import Block, Component, Sample, are_vectors
from oddrow.methods.auto.feature_terms import feature_reason
from oddrow.methods.auto.features import Features
from oddrow.methods.auto.tiles import ABOVE, BELOW, CENTRE, DATE, NUMBER, Spec, excess
from oddrow.methods.rounding import float32_error
from oddrow.neighbors.reference import by_row
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Constants(Component):
    """Its terms are the last features."""

    TAG = "auto-constants/1"
    JUDGES_CELLS = True

    limits: np.ndarray
    jump: float  # what passing a limit adds, beside the feature's own size
    weights: np.ndarray  # and how many times that counts

    def measure(self, block: Block) -> np.ndarray:
        passed = self._passed(block)
        return np.zeros(len(block.values)) if passed is None else passed.sum(axis=1).ravel()[: len(block.values)]

    def terms(self, block: Block) -> np.ndarray:
        passed, n_rows = self._passed(block), len(block.values)
        return np.zeros((n_rows, len(self.limits))) if passed is None else by_row(passed)[:n_rows]

    def columns(self, features: Features) -> np.ndarray:
        return features.columns[len(features) - len(self.limits) :]

    def reason(self, rows: Rows, block: Block, row: int, term: int) -> Reason:
        return feature_reason(rows, block.features, row, block.features.listed[term - len(self.limits)])

    def reference(self, xp: Any, values: Any, features: Any) -> Any:
        sizes = xp.abs(features[:, features.shape[1] - len(self.limits) :])
        limits, weights = (xp.asarray(array, dtype=xp.float64) for array in (self.limits, self.weights))
        return xp.sum(xp.where(sizes > limits, (sizes + self.jump) * weights, 0.0), axis=1)

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        return self

    def fits(self, features: Features) -> bool:
        is_whole = are_vectors(self.limits.size, np.float32, self.limits, self.weights) and bool(np.isfinite(self.jump))
        return is_whole and self.limits.size <= len(features)

    def _passed(self, block: Block) -> np.ndarray | None:
        """What each feature adds, as tiles, or None where all are within their limits."""
        first = len(block.features) - len(self.limits)
        beyond, sums = excess(block.own_tiles, first, *self._kernel_arrays)
        if not sums.any():
            return None
        return (beyond > 0) * (np.abs(block.own_tiles[:, first:], dtype=np.float64) + self.jump) * self.weights[:, None]

    @cached_property
    def _kernel_arrays(self) -> tuple[np.ndarray, ...]:
        return np.array(self.limits), np.ones_like(self.limits), np.arange(len(self.limits))


def fit_constants(sample: Sample) -> list[Constants]:
    features, first = sample.rows.features, len(sample.ranges)
    limits = np.array([_limit(features, spec) for spec in features.listed[first:]], np.float32)
    weights = sample.weights[first:].astype(np.float32)
    return [Constants(limits=limits, jump=sample.threshold, weights=weights, decides=True)] if len(limits) else []


def _limit(features: Features, spec: Spec) -> float:
    if spec.kind == DATE:
        return 6  # 14 years away, or 14 times the period that most training rows cover
    if not spec.is_scaled:  # a new category is no surprise where all were seen once, nor a new pair of rare ones
        return 1 if spec.parent < 0 else 3
    if spec.parent >= 0 or spec.kind != NUMBER:  # each category has one price
        return 1e-4  # more than a float32's rounding
    block = features.blocks(spec)[0]
    return 2 * float32_error(block[CENTRE]) * max(block[ABOVE], block[BELOW])
