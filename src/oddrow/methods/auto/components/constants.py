"""Features that never moved in training. One that passes its limit flags the row by itself."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddrow.methods.auto.component import Block, Component, Sample, are_vectors
from oddrow.methods.auto.feature_terms import feature_reason
from oddrow.methods.auto.features import DATE, LEVEL, Features, excess
from oddrow.neighbors.reference import by_row
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Constants(Component):
    """Its terms are the last features."""

    TAG = "auto-constants/1"

    limits: np.ndarray
    jump: float  # what passing a limit adds, beside the feature's own size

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
        return xp.sum(xp.where(sizes > xp.asarray(self.limits, dtype=xp.float64), sizes + self.jump, 0.0), axis=1)

    def calibrated(self, measured: np.ndarray, typical: Block) -> Self:
        return self

    def fits(self, features: Features) -> bool:
        is_whole = are_vectors(self.limits.size, np.float32, self.limits) and bool(np.isfinite(self.jump))
        return is_whole and self.limits.size <= len(features)

    def _passed(self, block: Block) -> np.ndarray | None:
        """What each feature adds, as tiles, or None where all are within their limits."""
        first = len(block.features) - len(self.limits)
        beyond, sums = excess(block.tiles, first, self.limits, np.ones_like(self.limits))
        return (beyond > 0) * (np.abs(block.tiles[:, first:], dtype=np.float64) + self.jump) if sums.any() else None


def fit_constants(sample: Sample) -> list[Constants]:
    specs = sample.rows.features.fields(slice(len(sample.ranges), None))
    # A date must be 14 years away, or 14 times the period that most training rows cover.
    # A new category is no surprise where all were seen once, nor a new pair of categories that are both rare.
    limits = np.select([specs.kind == DATE, specs.kind < LEVEL, specs.parent >= 0], [6, 0, 3], 1).astype(np.float32)
    return [Constants(limits=limits, jump=sample.threshold, decides=True)] if len(limits) else []
