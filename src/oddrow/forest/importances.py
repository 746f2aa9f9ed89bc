"""Global importances: each column's share of the blame for the most anomalous training rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from oddrow.forest.draws import Population
from oddrow.forest.explain import blame_shares, explain
from oddrow.forest.model import Forest
from oddrow.forest.scaling import Scaling
from oddrow.forest.score import anomaly_score
from oddrow.runtime.arrays import is_sparse

_TOP_SHARE = 0.01
_MOST_EXPLAINED_ROWS, _MOST_EXPLAINED_CELLS = 1000, 2**22
_MOST_KEPT_CELLS, _FEWEST_KEPT_ROWS = 2**17, 64


class GlobalImportances:
    """Copies a bounded number of training rows at fit, and scores and explains them only if asked or pickled.

    Given the ``scores`` of all rows, it keeps the top ``share`` of them. Otherwise it keeps a small table whole and a
    uniform sample of a large one, and later takes the top hundredth of what it kept.
    """

    def __init__(
        self, forest: Forest, X: Any, weights: np.ndarray | None, scores: np.ndarray | None = None, share: float = 0
    ) -> None:
        eligible = None if weights is None else np.flatnonzero(weights > 0)
        n_rows = X.shape[0] if eligible is None else len(eligible)
        cells_a_row = X.nnz // X.shape[0] + 1 if is_sparse(X) else X.shape[1]
        room = max(_FEWEST_KEPT_ROWS, _MOST_KEPT_CELLS // cells_a_row)
        if scores is not None:
            rows = _highest(scores, share, room)
        elif n_rows <= room:
            rows = np.arange(n_rows)
        elif is_sparse(X):
            rows = Population(n_rows).samples(0, range(1), room, replace=False)[0]
        else:  # the forest holds such a sample already
            unscaled = Scaling(np.zeros(forest.n_columns), np.ones(forest.n_columns))
            self._state: Any = (replace(forest, scaling=unscaled), forest.reference, _TOP_SHARE)
            return
        kept = X[rows if eligible is None else eligible[rows]]
        self._state = (forest, kept, _TOP_SHARE if scores is None else 1)

    def values(self) -> np.ndarray:
        """A share for each column. They sum to 1, or are all 0 where no column is to blame for any row."""
        state = self._state
        if isinstance(state, tuple):
            forest, rows, share = state
            top = _highest(anomaly_score(forest, rows), share, max(1, _MOST_EXPLAINED_CELLS // forest.n_columns))
            state = self._state = blame_shares(np.maximum(explain(forest, rows[top]), 0).sum(axis=0))
        return state.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {"_state": self.values()}


def _highest(scores: np.ndarray, share: float, most: int) -> np.ndarray:
    count = min(math.ceil(share * len(scores)), most, _MOST_EXPLAINED_ROWS)
    return np.sort(np.argpartition(scores, -count)[-count:])
