"""DBSCAN as a detector. A row's score is the smallest eps at which it is not noise.

A row's core distance is the smallest eps at which it is a core row. It stops being noise once some neighbour, itself
included, is both within eps and a core row; and no neighbour beyond its own core distance can do that sooner. So one
query for the ``min_samples`` nearest rows gives the score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.density.clusters import check_setting, needed_weight
from oddrow.density.model import DensityModel
from oddrow.errors import OddrowError
from oddrow.neighbors.index import NeighborIndex, build_index, by_row, row_counts
from oddrow.neighbors.kdtree.nearest import NeighborLists
from oddrow.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class DbscanModel(DensityModel):
    TAG = "dbscan/1"

    eps: float
    min_samples: int
    weights: np.ndarray
    core_distances: np.ndarray  # infinite where the whole table holds fewer than min_samples rows
    training_scores: np.ndarray

    @property
    def n_nearest(self) -> int:
        return max(1, self.min_samples - 1)

    @cached_property
    def by_location(self) -> tuple[np.ndarray, np.ndarray]:
        return row_counts(self.index, self.weights), self.core_distances.take(self.index.first_rows)[None]

    def check(self) -> None:
        self.check_arrays((), self.weights, self.core_distances, self.training_scores)
        check_setting(self.eps, self.min_samples)


def fit_dbscan(
    X: Any, eps: float, min_samples: int, metric: Any = "euclidean", weights: np.ndarray | None = None
) -> DbscanModel:
    check_setting(eps, min_samples)
    index = build_index(X, metric)
    core_distances, scores = noise_levels(index, [min_samples], weights)
    weights = np.ones(len(index.locations)) if weights is None else weights
    return DbscanModel.fitted(
        index, X, metric, float(eps), int(min_samples), weights, *by_row(index, core_distances[0], scores[0])
    )


def noise_levels(
    index: NeighborIndex, min_samples: Sequence[int], weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Core distances and scores, with a row for each ascending value of ``min_samples`` and a column a location."""
    if weights is not None and weights.min() < 0:
        raise OddrowError("with negative sample weights a larger eps can make a row noise again, so it has no score")
    counts, needed = row_counts(index, weights), needed_weight(np.array(min_samples, np.float64))
    core_distances, scores = np.empty((2, len(needed), len(counts)))
    each_block = _search_for_weight(index, None, counts, needed, core_distances)
    each_block(lambda lists: _scores(lists, core_distances, core_distances, scores))
    return core_distances, scores


def dbscan_scores(model: DbscanModel, X: Any) -> np.ndarray:
    """The score of each row of ``X``, as one new row among the training rows, whose core distances stay as they are."""
    counts, their_core_distances = model.by_location
    core_distances, scores = np.empty((2, 1, np.shape(X)[0]))
    needed = needed_weight(np.array([model.min_samples - 1.0]))
    each_block = _search_for_weight(model.index, X, counts, needed, core_distances)
    each_block(lambda lists: _scores(lists, core_distances, their_core_distances, scores))
    return scores[0]


def _search_for_weight(index: NeighborIndex, X: Any, counts: np.ndarray, needed: np.ndarray, out: np.ndarray) -> Any:
    """Fill in the core distances, from lists that are long enough to hold each weight that can be had at all."""
    attainable = np.flatnonzero(needed <= counts.sum())
    k = max(1, math.ceil(needed[attainable].max(initial=1)))
    while True:
        each_block = index.nearest(min(k, len(counts)), X)
        each_block(lambda lists: _core_distances(lists, counts, needed, out))
        if counts.min() >= 1 or k >= len(counts) or np.isfinite(out[attainable]).all():
            return each_block
        k *= 4  # rows that weigh less than 1 left some list short


@kernel
def _core_distances(lists: NeighborLists, counts: np.ndarray, needed: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(lists.rows)):
        at, seen = lists.starts[i], 0.0
        for which in range(len(needed)):
            while seen < needed[which] and at < lists.starts[i + 1]:
                seen += counts[lists.locations[at]]
                at += 1
            reached = lists.distances[at - 1] if at > lists.starts[i] else 0.0
            out[which, lists.rows[i]] = reached if seen >= needed[which] else np.inf


@kernel
def _scores(lists: NeighborLists, own: np.ndarray, theirs: np.ndarray, out: np.ndarray) -> None:
    for which in range(len(out)):
        their = theirs[which]
        for i in range(len(lists.rows)):
            best = own[which, lists.rows[i]]
            for at in range(np.uint64(lists.starts[i]), np.uint64(lists.starts[i + 1])):
                if lists.distances[at] >= best:
                    break
                best = min(best, max(lists.distances[at], their[lists.locations[at]]))
            out[which, lists.rows[i]] = best
