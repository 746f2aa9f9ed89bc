"""Local Outlier Factor (Breunig, Kriegel, Ng and Sander, 2000), made safe for duplicates and ties.

Identical rows are one location with a count. A row's k-distance is the larger of the distance to its k-th other row
and to its j-th other location, j being about k / 2, so it is never zero and no density is infinite. Its neighbours are
all rows within that distance, ties included, so the order of the rows does not matter.

A table with too few locations to have a j-th would give every one of them the same k-distance, however many rows it
holds. There the distance is shortened for a location with more than k copies, the more so the fewer the locations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from oddrow.density.model import DensityModel
from oddrow.errors import OddrowError
from oddrow.neighbors.distances import TIE_TOLERANCE
from oddrow.neighbors.index import NeighborIndex, build_index, by_row, row_counts
from oddrow.neighbors.kdtree.nearest import NeighborLists
from oddrow.runtime.jit import kernel

DEFAULT_THRESHOLD = 1.5


@dataclass(frozen=True, eq=False)
class LofModel(DensityModel):
    """The arrays have a row for each value of k and a column for each training row."""

    TAG = "lof/1"

    ks: tuple[int, ...]
    k_distances: np.ndarray
    mean_reaches: np.ndarray  # the reciprocal of the local reachability density
    factors: np.ndarray
    counts_copies: bool = False  # whether the distance is shortened as above, which release 0.1.0 did not do
    tie_tolerance: float = 1e-9
    unlike_constant_rows: float = 1e9  # the score of a new row when all training rows were identical, and it differs

    @property
    def training_scores(self) -> np.ndarray:
        return self.factors.max(axis=0)

    @property
    def n_nearest(self) -> int:
        return max(self.ks)

    @cached_property
    def index(self) -> NeighborIndex:
        return build_index(self.rows, self.metric, merge_zeros=True)

    @cached_property
    def by_location(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first_rows = self.index.first_rows
        return row_counts(self.index), self.k_distances.take(first_rows, 1), self.mean_reaches.take(first_rows, 1)

    def check(self) -> None:
        self.check_arrays((len(self.ks),), self.k_distances, self.mean_reaches, self.factors)
        _checked_ks(self.ks, len(self.rows))
        if not (0 <= self.tie_tolerance <= TIE_TOLERANCE and self.unlike_constant_rows > 1):
            raise OddrowError("the model's constants are out of range")


class Neighborhood(NamedTuple):
    """A training row's neighbours, nearest first, at the k that gave its score."""

    k: int
    rows: np.ndarray
    distances: np.ndarray
    reach_distances: np.ndarray


def fit_lof(X: Any, k: int | Sequence[int], metric: Any = "euclidean") -> LofModel:
    """Fit on one neighbour query. With several values of k, a row's score is its largest factor."""
    index = build_index(X, metric, merge_zeros=True)
    ks, counts = _checked_ks(k, len(index.locations)), row_counts(index)
    shape = (len(ks), len(counts))
    k_distances, mean_reaches, factors = np.zeros(shape), np.zeros(shape), np.ones(shape)
    rule = _Rule(counts, 1, True, 1 + TIE_TOLERANCE)
    if len(counts) > 1:
        each_block = index.nearest(max(ks) + 1)
        each_block(lambda lists: _k_distances(lists, rule, np.array(ks), k_distances))
        _require_neighbors(k_distances, index.first_rows)
        each_block(lambda lists: _neighborhood_means(lists, rule, k_distances, k_distances, None, mean_reaches))
        each_block(lambda lists: _neighborhood_means(lists, rule, k_distances, mean_reaches, mean_reaches, factors))
    arrays = by_row(index, k_distances, mean_reaches, factors)
    return LofModel.fitted(index, X, metric, ks, *arrays, rule.counts_copies, TIE_TOLERANCE)


def lof_scores(model: LofModel, X: Any) -> np.ndarray:
    """The factor of each row of ``X``, as a new row among the training rows."""
    counts, their_k_distances, their_reaches = model.by_location
    each_block = model.index.nearest(max(model.ks) + 1, X)
    k_distances, mean_reaches, factors = (np.empty((len(model.ks), np.shape(X)[0])) for _ in range(3))
    rule = _Rule(counts, 0, model.counts_copies, 1 + model.tie_tolerance)

    def score_block(lists: NeighborLists) -> None:
        if len(counts) == 1:
            factors[:, lists.rows] = np.where(lists.distances[lists.starts[:-1]], model.unlike_constant_rows, 1)
        else:
            _k_distances(lists, rule, np.array(model.ks), k_distances)
            _neighborhood_means(lists, rule, k_distances, their_k_distances, None, mean_reaches)
            _neighborhood_means(lists, rule, k_distances, their_reaches, mean_reaches, factors)

    each_block(score_block)
    if len(counts) > 1:
        _require_neighbors(k_distances, range(k_distances.shape[1]))
    return factors.max(axis=0)


def neighborhood(model: LofModel, row: int) -> Neighborhood:
    n_rows = model.factors.shape[1]
    if not isinstance(row, Integral) or not 0 <= row < n_rows:
        raise OddrowError(f"the row must be a whole number from 0 to {n_rows - 1}, not {row!r}")
    index, which = model.index, int(model.factors[:, row].argmax())
    by_location = np.full(len(index.first_rows), np.inf)
    query = model.rows[index.first_rows[index.locations[[row]]]]
    found: list[NeighborLists] = []
    index.nearest(model.ks[which] + 1, query)(found.append)
    by_location[found[0].locations[: found[0].starts[1]]] = found[0].distances[: found[0].starts[1]]
    by_location[index.locations[row]] = 0
    distances = by_location[index.locations]
    distances[row] = np.inf
    rows = np.flatnonzero(distances <= model.k_distances[which, row] * (1 + model.tie_tolerance))
    rows = rows[np.argsort(distances[rows], kind="stable")]
    return Neighborhood(
        model.ks[which], rows, distances[rows], np.maximum(distances[rows], model.k_distances[which, rows])
    )


def _require_neighbors(k_distances: np.ndarray, rows: Any) -> None:
    """Only a sparse graph, or a metric that is undefined for some pairs, can leave a row short of neighbours."""
    if not k_distances.all():
        raise OddrowError(
            f"row {rows[k_distances.min(axis=0).argmin()]} (counting from 0) has a distance to fewer than k rows, or "
            "none above 0; lower k, store more neighbours in the graph, or use a metric that is defined for this row"
        )


def _checked_ks(k: Any, n_rows: int) -> tuple[int, ...]:
    ks = tuple(k) if np.iterable(k) else (k,)
    if not ks or not all(isinstance(one, Integral) and 1 <= int(one) <= max(1, n_rows - 1) for one in ks):
        raise OddrowError(f"k must be a whole number from 1 to {max(1, n_rows - 1)} for {n_rows} rows, not {k!r}")
    return tuple(map(int, ks))


class _Rule(NamedTuple):
    counts: np.ndarray  # the rows at each location
    own: int  # 1 when each query is one of the rows at its first neighbour, and 0 when it is new
    counts_copies: bool
    tie_margin: float


@kernel
def _k_distances(lists: NeighborLists, rule: _Rule, ks: np.ndarray, out: np.ndarray) -> None:
    counts, own = rule.counts, rule.own
    for which, k in enumerate(ks):
        wanted, available = (k + 1) // 2, (len(counts) - 1) // 2
        j = max(1, min(wanted, available))
        shortage = 1 - available / wanted if rule.counts_copies else 0.0
        for i in range(len(lists.rows)):
            start, last = lists.starts[i], lists.starts[i + 1] - 1
            at, seen = start, counts[lists.locations[start]] - own
            while seen < k and at < last:
                at += 1
                seen += counts[lists.locations[at]]
            apart = start
            while lists.distances[apart] == 0 and apart < last:
                apart += 1
            least = lists.distances[min(apart + j - 1, last)]
            if shortage > 0 and lists.distances[at] == 0 and seen > k:
                least *= (k / seen) ** shortage
            out[which, lists.rows[i]] = max(lists.distances[at], least) if seen >= k else 0.0


@kernel
def _neighborhood_means(
    lists: NeighborLists,
    rule: _Rule,
    radii: np.ndarray,
    theirs: np.ndarray,
    reaches: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """Average over each row's neighbours: the reach distance or, given the mean ``reaches``, the density ratio."""
    for which in range(len(out)):
        their = theirs[which]
        for i in range(len(lists.rows)):
            row, start, stop = lists.rows[i], np.uint64(lists.starts[i]), np.uint64(lists.starts[i + 1])
            radius, total, n_rows = radii[which, row] * rule.tie_margin, 0.0, 0.0
            for at in range(start, stop):
                location, distance = lists.locations[at], lists.distances[at]
                if distance > radius:
                    break
                count = rule.counts[location] - (rule.own if at == start else 0)
                total += count * (
                    max(distance, their[location]) if reaches is None else reaches[which, row] / their[location]
                )
                n_rows += count
            out[which, row] = total / n_rows
