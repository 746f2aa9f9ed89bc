"""Cells that could not be read, which are infinite among the values. A model sees them as empty."""

from typing import NamedTuple, Self

import numpy as np

from oddrow.runtime.arrays import first_not_finite

_SMALL = 4096  # cells, for which one NumPy call beats sharing a search among threads


class Readable(NamedTuple):
    values: np.ndarray  # with each unreadable cell emptied
    rows: np.ndarray  # those cells' places, in the order of the rows
    columns: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        if not (np.isinf(values).any() if values.size < _SMALL else first_not_finite(values, allow_nan=True)):
            return cls(values, _NOWHERE, _NOWHERE)
        is_unreadable = np.isinf(values)
        return cls(np.where(is_unreadable, np.nan, values), *np.nonzero(is_unreadable))

    def flagged(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """The scores, raised in place to the threshold where need be. No higher: a typo must not bury a fraud."""
        if len(self.rows) and threshold < np.inf:
            scores[self.rows] = np.maximum(scores[self.rows], threshold)
        return scores


_NOWHERE = np.empty(0, np.intp)
