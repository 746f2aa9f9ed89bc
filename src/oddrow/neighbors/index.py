"""What LOF and DBSCAN ask of a neighbour search, whichever one answers."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from oddrow.errors import OddrowError
from oddrow.neighbors.distances import ALIASES, METRICS, Metric
from oddrow.neighbors.kdtree.nearest import NeighborLists
from oddrow.neighbors.kdtree.tree_index import TreeIndex
from oddrow.runtime.arrays import is_sparse
from oddrow.runtime.threads import run_chunks

NO_LABEL = np.iinfo(np.uint32).max
_NARROW, _MOST_CELLS_PER_ENTRY = 64, 16


class NeighborIndex(Protocol):
    """The distinct locations of a table's rows. Arrays passed and returned have an entry for each location."""

    n_columns: int
    locations: np.ndarray  # each row's location
    first_rows: np.ndarray  # each location's first row

    def nearest(self, k: int, X: Any = None) -> Callable[[Callable[[NeighborLists], object]], None]:
        """The k nearest locations, and any that tie with the last, of each row of ``X`` or else of each location.

        Returns a function that passes all the lists, in blocks and perhaps on several threads, to its argument. It
        can be called again: it keeps what fits in memory linear in the rows, and searches again for the rest. A
        location is the first of its own neighbours.
        """

    def is_dense(self, radius: float, weights: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
        """Whether the weights within the radius add up to ``enough``; and whether there may be any but its own."""

    def connect(self, radius: float, is_member: np.ndarray) -> np.ndarray:
        """For each member, one location that stands for all the members linked to it by steps within the radius."""

    def lowest_label(self, radius: float, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For each wanted location, in order, the lowest of the uint32 labels within the radius."""


def build_index(X: Any, metric: Any, merge_zeros: bool = False) -> NeighborIndex:
    """With ``merge_zeros``, rows at distance 0 are one location even where they are not identical."""
    if not isinstance(metric, Metric):
        metric = Metric(ALIASES.get(metric, metric) if isinstance(metric, str) else metric)
    name, params, _ = metric
    if isinstance(name, str) and name in METRICS:
        if params:
            raise OddrowError(f"the metric {name!r} takes no parameters, but was given {', '.join(params)}")
        if not _is_mostly_empty(X):
            return TreeIndex(X, name)
    from oddrow.neighbors.library_index import LibraryIndex  # SciPy and scikit-learn take seconds to import

    is_worth_filling = is_sparse(X) and isinstance(name, str) and name != "precomputed" and not _is_mostly_empty(X)
    return LibraryIndex(X.toarray() if is_worth_filling else X, metric, merge_zeros)


def _is_mostly_empty(X: Any) -> bool:
    """Whether ``X`` is sparse, and would take far more memory as a dense matrix."""
    return is_sparse(X) and X.shape[1] > max(_NARROW, _MOST_CELLS_PER_ENTRY * X.nnz / max(1, X.shape[0]))


def by_row(index: NeighborIndex, *arrays: np.ndarray) -> list[np.ndarray]:
    """Arrays whose last axis runs over the locations, with that axis running over the rows instead."""
    results = [np.empty((*array.shape[:-1], len(index.locations)), array.dtype) for array in arrays]

    def spread(start: int, stop: int) -> None:
        locations = index.locations[start:stop].astype(np.intp)
        for array, result in zip(arrays, results, strict=True):
            result[..., start:stop] = array.take(locations, axis=-1)

    run_chunks(spread, len(index.locations), item_ns=5 * len(arrays))
    return results


def row_counts(index: NeighborIndex, weights: np.ndarray | None = None) -> np.ndarray:
    """How many rows, or how much weight, each location holds."""
    if weights is None and len(index.first_rows) == len(index.locations):
        return np.ones(len(index.locations))
    return np.bincount(index.locations, weights, len(index.first_rows)).astype(np.float64)
