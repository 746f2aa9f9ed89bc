"""Neighbours as rows of the table, rather than as locations."""

from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.neighbors.index import NeighborIndex
from oddrow.neighbors.kdtree.nearest import NeighborLists
from oddrow.runtime.jit import kernel


def nearest_rows(index: NeighborIndex, k: int, X: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The distances to, and indexes of, exactly k rows for each row of ``X``; or k other rows for each training row."""
    members = np.argsort(index.locations, kind="stable")
    starts = np.concatenate([[0], np.bincount(index.locations).cumsum()])
    shape = (len(index.first_rows), k + 1) if X is None else (np.shape(X)[0], k)
    distances, rows = np.empty(shape), np.full(shape, -1, np.intp)
    index.nearest(shape[1], X)(lambda lists: _expand(lists, members, starts, distances, rows))
    if rows.min(initial=0) < 0:
        raise OddrowError(f"some rows have a distance to fewer than {k} others; store more neighbours in the graph")
    if X is not None:
        return distances, rows
    distances, rows = distances[index.locations], rows[index.locations]
    is_other = rows != np.arange(len(rows))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # more than k earlier copies crowded the row itself out
    return distances[is_other].reshape(-1, k), rows[is_other].reshape(-1, k)


@kernel
def _expand(
    lists: NeighborLists, members: np.ndarray, starts: np.ndarray, distances: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(lists.rows)):
        query, count = lists.rows[i], 0
        for at in range(lists.starts[i], lists.starts[i + 1]):
            location = lists.locations[at]
            for member in members[starts[location] : starts[location + 1]][: rows.shape[1] - count]:
                distances[query, count], rows[query, count] = lists.distances[at], member
                count += 1
