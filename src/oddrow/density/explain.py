"""Which columns set a row apart from its neighbours."""

from typing import Any

import numpy as np

from oddrow.density.model import DensityModel
from oddrow.errors import OddrowError
from oddrow.neighbors.distances import CHEBYSHEV, METRICS, TIE_TOLERANCE, is_squared
from oddrow.neighbors.index import row_counts
from oddrow.neighbors.kdtree.nearest import NeighborLists
from oddrow.neighbors.kdtree.tree_index import TreeIndex
from oddrow.runtime.jit import inlined, kernel


def distance_shares(model: DensityModel, X: Any) -> np.ndarray:
    """Each column's share of the distance from each row of ``X`` to its nearest training rows. Rows sum to 1.

    Training rows identical to the row say nothing about columns, and are passed over. So a row has the same shares
    whether or not it is one of the training rows.
    """
    index = model.index
    if not isinstance(index, TreeIndex):
        raise OddrowError(f"explanations need a dense table and one of the metrics {', '.join(METRICS)}")
    each_block, points, counts = index.nearest(model.n_nearest + 1, X), index.points(X), row_counts(index)
    metric, theirs, totals = index.search.space.metric, index.search.tree.points, np.zeros(points.shape)
    each_block(lambda lists: _add_shares(lists, metric, points, theirs, counts, model.n_nearest, totals))
    shares = totals[:, : index.n_columns]
    shares[~shares.any(axis=1)] = 1  # no training row differs from it
    return shares / shares.sum(axis=1, keepdims=True)


@kernel
def _add_shares(
    lists: NeighborLists,
    metric: int,
    points: np.ndarray,
    theirs: np.ndarray,
    counts: np.ndarray,
    wanted: int,
    totals: np.ndarray,
) -> None:
    for i in range(len(lists.rows)):
        row, seen, radius = lists.rows[i], 0.0, np.inf
        for at in range(lists.starts[i], lists.starts[i + 1]):
            distance, location = lists.distances[at], lists.locations[at]
            if distance > radius:
                break
            if distance > 0:
                _add_pair(metric, points[row], theirs[location], counts[location], totals[row])
                seen += counts[location]
                if seen >= wanted:
                    radius = min(radius, distance * (1 + TIE_TOLERANCE))


@inlined
def _add_pair(metric: int, first: np.ndarray, second: np.ndarray, weight: float, totals: np.ndarray) -> None:
    widest = whole = 0.0
    for column in range(len(first)):
        widest = max(widest, abs(first[column] - second[column]))
    for column in range(len(first)):
        whole += _part(metric, abs(first[column] - second[column]) / widest)
    for column in range(len(first)):
        totals[column] += weight * _part(metric, abs(first[column] - second[column]) / widest) / whole


@inlined
def _part(metric: int, gap: float) -> float:
    """What a column adds to a distance, given its gap as a share of the widest."""
    if metric == CHEBYSHEV:
        return 1.0 if gap >= 1 - TIE_TOLERANCE else 0.0
    return gap * gap if is_squared(metric) else gap
