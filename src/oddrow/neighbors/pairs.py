"""Where distances come from when the vector path cannot serve: SciPy, scikit-learn, or the user's own matrix.

A source yields, in blocks of bounded size, at least the pairs that were asked for: those within a radius or, given k,
those as near as the k-th. All of a query's pairs are in one block. A pair that is left out is infinitely far apart.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.neighbors import VALID_METRICS, BallTree

from oddrow.errors import OddrowError
from oddrow.neighbors.distances import TIE_TOLERANCE, Metric

BLOCK_PAIRS = 2**20
_NAMES = VALID_METRICS["brute"]
_MARGIN = 1 + 2 * TIE_TOLERANCE
_CANCELLED = 1e-4  # a squared distance below this share of the squared norms has lost digits


class Pairs(NamedTuple):
    """The pairs of the queries from ``first`` to ``last``. ``queries`` ascends, and counts from ``first``."""

    first: int
    last: int
    queries: np.ndarray
    others: np.ndarray
    distances: np.ndarray


class PairSource(Protocol):
    def __call__(self, queries: Any, k: int | None, radius: float) -> Iterator[Pairs]: ...


def pair_source(rows: Any, metric: Metric) -> PairSource:
    """Distances to ``rows``, which are features."""
    name, params = metric.name, dict(metric.params)
    if not callable(name) and name not in _NAMES:
        raise OddrowError(f"the metric must be a callable or one of {', '.join(_NAMES)}, not {name!r}")
    if sparse.issparse(rows):
        return partial(dense_pairs, _sparse_distances(rows, name, params), rows.shape[0])
    if metric.suits_ball_tree:
        return partial(_ball_pairs, BallTree(rows, metric=name, **params), len(rows))
    if name == "nan_euclidean":
        return partial(dense_pairs, partial(_nan_euclidean, rows), len(rows))
    dtype = bool if name in PAIRWISE_BOOLEAN_FUNCTIONS else np.float64
    others = rows.astype(dtype, copy=False)
    return partial(dense_pairs, lambda block: cdist(block.astype(dtype), others, name, **params), len(rows))


def dense_pairs(
    distances_from: Callable[[Any], np.ndarray], n_others: int, queries: Any, k: int | None, radius: float
) -> Iterator[Pairs]:
    """Pairs picked from full rows of distances."""
    for first, last in _blocks(np.full(queries.shape[0], max(n_others, queries.shape[1]))):
        block = distances_from(queries[first:last])
        limit = radius
        if k is not None:
            apart, kth = np.where(block > 0, block, np.inf), min(k, n_others) - 1  # NaN is an undefined distance
            limit = np.partition(apart, kth)[:, kth, None] * _MARGIN
        near, others = np.nonzero(block <= limit)
        yield Pairs(first, last, near, others, block[near, others])


def stored_pairs(graph: Any, k: int | None, radius: float) -> Iterator[Pairs]:
    """Every entry of a sparse graph, explicit zeros included."""
    lengths = np.diff(graph.indptr)
    for first, last in _blocks(lengths):
        entries = slice(graph.indptr[first], graph.indptr[last])
        near = np.repeat(np.arange(last - first), lengths[first:last])
        yield Pairs(first, last, near, graph.indices[entries], graph.data[entries])


def _ball_pairs(tree: Any, n_others: int, queries: np.ndarray, k: int | None, radius: float) -> Iterator[Pairs]:
    radii = np.full(len(queries), radius * _MARGIN)
    if k is not None:
        for first, last in _blocks(np.full(len(queries), k)):
            radii[first:last] = tree.query(queries[first:last], min(k, n_others))[0][:, -1] * _MARGIN
    is_small = len(queries) * n_others <= BLOCK_PAIRS
    sizes = np.ones(len(queries)) if is_small else tree.query_radius(queries, radii, count_only=True)
    for first, last in _blocks(sizes):
        others, distances = tree.query_radius(queries[first:last], radii[first:last], return_distance=True)
        near = np.repeat(np.arange(last - first), [len(found) for found in others])
        yield Pairs(first, last, near, np.concatenate(others), np.concatenate(distances))


def _blocks(sizes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Ranges whose sizes add up to at most ``BLOCK_PAIRS``, or that hold one item."""
    ends, first = np.cumsum(sizes), 0
    while first < len(ends):
        last = max(first + 1, int(np.searchsorted(ends, ends[first] - sizes[first] + BLOCK_PAIRS, "right")))
        yield first, last
        first = last


def _nan_euclidean(rows: np.ndarray, block: np.ndarray) -> np.ndarray:
    """scikit-learn's own version expands the square, which cancels in a column far from zero."""
    total, shared = np.zeros((2, len(block), len(rows)))
    for column in range(rows.shape[1]):
        squares = np.square(block[:, column, None] - rows[:, column])
        total += np.fmax(squares, 0)
        shared += ~np.isnan(squares)
    with np.errstate(invalid="ignore"):
        return np.sqrt(total * rows.shape[1] / shared)


def _sparse_distances(rows: Any, name: Any, params: Mapping[str, Any]) -> Callable[[Any], np.ndarray]:
    if callable(name):
        others = [rows[[row]] for row in range(rows.shape[0])]
        return lambda block: np.array(
            [[name(block[[row]], other, **params) for other in others] for row in range(block.shape[0])]
        )
    if name == "euclidean":
        squared = _squared_distances(rows)
        return lambda block: np.sqrt(squared(block))
    if name == "cosine":
        squared = _squared_distances(_directions(rows))
        return lambda block: squared(_directions(block)) / 2
    if name in ("manhattan", "chebyshev", "minkowski"):
        metric = DistanceMetric.get_metric(name, **params)
        return lambda block: metric.pairwise(block, rows)
    raise OddrowError(f"the metric {name!r} does not work on a wide sparse matrix; pass X.toarray() instead")


def _squared_distances(rows: Any) -> Callable[[Any], np.ndarray]:
    """By a matrix product, and again from the differences wherever that cancelled."""
    columns, norms = rows.T.tocsr(), _squared_norms(rows)

    def squared(block: Any) -> np.ndarray:
        both = _squared_norms(block)[:, None] + norms
        result = both - 2 * (block @ columns).toarray()
        near, others = np.nonzero(result <= _CANCELLED * both)
        for first, last in _blocks(np.diff(block.indptr)[near] + np.diff(rows.indptr)[others]):
            pair = near[first:last], others[first:last]
            result[pair] = _squared_norms(block[pair[0]] - rows[pair[1]])
        return result

    return squared


def _squared_norms(rows: Any) -> np.ndarray:
    return rows.multiply(rows).sum(axis=1)


def _directions(rows: Any) -> Any:
    """As ``metrics.directions``, for sparse rows."""
    unit, lengths = rows.copy(), np.diff(rows.indptr)
    unit.data /= np.repeat(abs(rows).max(axis=1).toarray().ravel(), lengths)
    unit.data /= np.repeat(np.sqrt(_squared_norms(unit)), lengths)
    return sparse.hstack([unit, sparse.csr_array(1.0 * (lengths == 0)[:, None])], format="csr")
