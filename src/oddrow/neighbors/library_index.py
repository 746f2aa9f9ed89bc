"""The ``NeighborIndex`` for every other metric, for large sparse matrices and for precomputed distances.

It reads pairs a block at a time, so memory stays linear in the rows. Distances need not be symmetric: as in
scikit-learn, a row's neighbours are those that it lists. A row is always at distance 0 from itself.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from oddrow.errors import OddrowError
from oddrow.neighbors.distances import TIE_TOLERANCE, Metric
from oddrow.neighbors.duplicates import collapse
from oddrow.neighbors.kdtree.nearest import NeighborLists, kept_entries
from oddrow.neighbors.pairs import BLOCK_PAIRS, Pairs, PairSource, dense_pairs, pair_source, stored_pairs
from oddrow.runtime.arrays import as_matrix, require_finite, require_width

_ZERO_ONLY_IF_IDENTICAL = ("euclidean", "manhattan", "chebyshev", "sqeuclidean", "seuclidean", "canberra", "haversine")


class LibraryIndex:
    """With ``merge_zeros``, rows at distance 0 from one another share a location, just as identical rows do."""

    def __init__(self, X: Any, metric: Metric, merge_zeros: bool) -> None:
        self.is_sparse, self.is_precomputed = sparse.issparse(X), metric.name == "precomputed"
        self.allow_nan = metric.name == "nan_euclidean"
        self.n_columns = (X if self.is_sparse else as_matrix(X)).shape[1]
        self.rows = self._checked(X)
        n_rows = self.rows.shape[0]
        if not n_rows or (self.is_precomputed and n_rows != self.n_columns):
            raise OddrowError(f"X needs a row and, if precomputed, must be square; its shape is {self.rows.shape}")
        self.metric = _with_spreads(metric, self.rows)
        self._place(np.arange(n_rows) if self.is_precomputed else _identical_rows(self.rows))
        if merge_zeros and metric.name not in _ZERO_ONLY_IF_IDENTICAL:
            self._place(self._coinciding().take(self.locations))

    def nearest(self, k: int, X: Any = None) -> Callable[[Callable[[NeighborLists], object]], None]:
        rows = None if X is None else self._checked(X)
        room = kept_entries(k, len(self.first_rows) if rows is None else rows.shape[0])
        kept: list[NeighborLists] = []

        def each_block(visit: Callable[[NeighborLists], object]) -> None:
            found, entries = [], 0
            for lists in kept or self._search(k, rows):
                visit(lists)
                entries += len(lists.locations)
                if entries <= room:
                    found.append(lists)
            kept[:] = found if entries <= room else []

        return each_block

    def is_dense(self, radius: float, weights: np.ndarray, enough: float) -> tuple[np.ndarray, np.ndarray]:
        totals = weights.copy()
        for near, others in self._links(np.arange(len(weights)), radius):
            np.add.at(totals, near, weights[others])
        return totals >= enough, np.ones(len(weights), bool)

    def connect(self, radius: float, is_member: np.ndarray) -> np.ndarray:
        # Spreading from each seed in row order is what decides the result where distances are not symmetric.
        roots, is_open = np.arange(len(is_member), dtype=np.int32), is_member.copy()
        for seed in np.flatnonzero(is_member):
            frontier = np.array([seed] if is_open[seed] else [], np.intp)
            is_open[seed] = False
            while len(frontier):
                reached = []
                for _, others in self._links(frontier, radius):
                    reached.append(np.unique(others[is_open[others]]))
                    is_open[reached[-1]] = False
                frontier = np.concatenate(reached)
                roots[frontier] = seed
        return roots

    def lowest_label(self, radius: float, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        lowest = labels.copy()
        if self.is_precomputed:  # a label passes to the rows that its holder lists
            for near, others in self._links(np.flatnonzero(~wanted), radius):
                np.minimum.at(lowest, others, labels[near])
        else:
            for near, others in self._links(np.flatnonzero(wanted), radius):
                np.minimum.at(lowest, near, labels[others])
        return lowest[wanted]

    def _checked(self, X: Any) -> Any:
        if self.is_precomputed and sparse.issparse(X):
            rows = sparse.csr_array(X, dtype=np.float64)
        elif self.is_sparse and not self.is_precomputed:
            rows = sparse.csr_array(X, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
        else:
            rows = as_matrix(X.toarray() if sparse.issparse(X) else X)
            rows = rows if self.is_precomputed else np.ascontiguousarray(rows, np.float64)
        require_width(rows, self.n_columns)
        require_finite(rows, allow_nan=self.allow_nan)
        if self.is_precomputed and rows.size and rows.min() < 0:
            raise OddrowError("Negative values in data passed as precomputed distances; a distance is 0 or more")
        return rows

    def _place(self, groups: np.ndarray) -> None:
        """Make each group of rows a location, numbered in the order of their first rows."""
        _, first_rows, inverse = np.unique(groups, return_index=True, return_inverse=True)
        self.first_rows = np.sort(first_rows).astype(np.uint32)
        self.locations = np.searchsorted(self.first_rows, first_rows).astype(np.uint32).take(inverse)
        self.source: PairSource = self._given_pairs
        if not self.is_precomputed:
            self.source = pair_source(self.rows[self.first_rows], self.metric)

    def _given_pairs(self, queries: Any, k: int | None, radius: float) -> Iterator[Pairs]:
        if not sparse.issparse(queries):
            columns = self.first_rows
            yield from dense_pairs(lambda block: block[:, columns].astype(np.float64), len(columns), queries, k, radius)
            return
        for pairs in stored_pairs(queries, k, radius):
            yield pairs._replace(others=self.locations.take(pairs.others))

    def _from_locations(self, locations: np.ndarray, k: int | None, radius: float) -> Iterator[Pairs]:
        """Their pairs with the other locations. Rows are gathered a few at a time, since they may be n long."""
        step = BLOCK_PAIRS if self.is_sparse else max(1, BLOCK_PAIRS // self.n_columns)
        for start in range(0, len(locations), step):
            own = locations[start : start + step]
            for first, last, near, others, distances in self.source(self.rows[self.first_rows[own]], k, radius):
                keep = (others != own[first + near]) & (distances <= radius)
                yield Pairs(start + first, start + last, near[keep], others[keep], distances[keep])

    def _links(self, locations: np.ndarray, radius: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for pairs in self._from_locations(locations, None, radius):
            yield locations[pairs.first + pairs.queries], pairs.others

    def _coinciding(self) -> np.ndarray:
        """A group for each location."""
        everywhere = np.arange(len(self.first_rows))
        if self.is_precomputed and self.is_sparse:  # a graph may store only some of a row's zeros
            ends = np.concatenate([np.stack(link) for link in self._links(everywhere, 0.0)], axis=1)
            zeros = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(everywhere),) * 2)
            return connected_components(zeros, directed=False)[1]
        # Zero distances need not chain, as with missing values. So group rows that are at 0 from the very same rows.
        keys = np.random.default_rng(0).integers(2**64, size=len(everywhere), dtype=np.uint64)
        signatures = keys.copy()
        for near, others in self._links(everywhere, 0.0):
            np.add.at(signatures, near, keys[others])
        return signatures

    def _search(self, k: int, rows: Any) -> Iterator[NeighborLists]:
        everywhere = np.arange(len(self.first_rows))
        for pairs in self._from_locations(everywhere, k, np.inf) if rows is None else self.source(rows, k, np.inf):
            yield _nearest_of(pairs, k, rows is None, len(everywhere))


def _nearest_of(pairs: Pairs, k: int, add_own: bool, n_locations: int) -> NeighborLists:
    first, last, near, others, distances = pairs
    order = np.lexsort((others, distances, near))
    # A graph can list several rows of one location; the nearest stands for it.
    order = order[np.sort(np.unique(near[order] * n_locations + others[order], return_index=True)[1])]
    near, others, distances = near[order], others[order], distances[order]
    queries = np.arange(last - first)
    if add_own:
        at = np.searchsorted(near, queries)
        near, others = np.insert(near, at, queries), np.insert(others, at, first + queries)
        distances = np.insert(distances, at, 0)
    starts = np.searchsorted(near, np.arange(len(queries) + 1))
    if not (lengths := np.diff(starts)).all():
        raise OddrowError(f"row {first + lengths.argmin()} (counting from 0) has no distance to any training row")
    # Where several locations are at distance 0, only one counts towards k: LOF needs some that are apart.
    wanted = k + np.maximum(np.bincount(near[distances == 0], minlength=len(queries)) - 1, 0)
    keep = distances <= distances[starts[:-1] + np.minimum(lengths, wanted) - 1][near] * (1 + TIE_TOLERANCE)
    starts = np.searchsorted(near[keep], np.arange(len(queries) + 1)).astype(np.int64)
    return NeighborLists((first + queries).astype(np.uint32), starts, others[keep].astype(np.uint32), distances[keep])


def _identical_rows(rows: Any) -> np.ndarray:
    if not sparse.issparse(rows):  # NaN equals nothing, and infinity cannot occur
        return collapse(np.where(np.isnan(rows), np.inf, rows))[1]
    seen: dict[bytes, int] = {}
    spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
    return np.array([seen.setdefault(rows.indices[s].tobytes() + rows.data[s].tobytes(), len(seen)) for s in spans])


def _with_spreads(metric: Metric, rows: Any) -> Metric:
    """Fix the parameters that two metrics take from the data, which would otherwise differ from block to block."""
    if metric.params or sparse.issparse(rows):
        return metric
    if metric.name == "seuclidean":
        variances = rows.var(axis=0, ddof=1)
        return metric._replace(params={"V": np.where(variances > 0, variances, 1)})
    if metric.name == "mahalanobis":
        spreads = rows.std(axis=0)
        if not spreads.all() or np.linalg.matrix_rank((rows - rows.mean(axis=0)) / spreads) < rows.shape[1]:
            raise OddrowError("mahalanobis needs independent columns; remove any that is constant or a sum of others")
        return metric._replace(params={"VI": np.linalg.inv(np.atleast_2d(np.cov(rows.T)))})
    return metric
