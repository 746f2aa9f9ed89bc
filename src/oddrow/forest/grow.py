"""Grows a forest: checks the settings, scales the columns, and shares the trees among threads."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.forest.draws import Population
from oddrow.forest.grow_kernel import Nodes, Workspace, grow_trees, most_nodes
from oddrow.forest.model import Forest, height_limit
from oddrow.forest.scaling import Scaling, fit_scaling, is_float_array
from oddrow.runtime.arrays import as_matrix, is_sparse, require_finite
from oddrow.runtime.threads import run_chunks

CANDIDATE_CUTS = {"uniform": 1, "unbalanced": 3}
_MOST_ROWS = 2**32
_BATCH_TERMS = 2**15  # bounds the node buffers of one kernel call
_WIDEST_DENSIFIED = 4096


@dataclass(frozen=True)
class ForestSettings:
    n_trees: int = 100
    sample_size: int = 256  # or every row, where there are fewer
    split: str = "uniform"
    extension_level: int | str = 0
    max_features: int | None = None  # how many columns each tree may use
    bootstrap: bool = False

    def __post_init__(self) -> None:
        for what, count in (("number of trees", self.n_trees), ("sample size", self.sample_size)):
            if not isinstance(count, Integral) or count < 1:
                raise OddrowError(f"the {what} must be a whole number of at least 1, not {count!r}")
        if self.split not in CANDIDATE_CUTS:
            raise OddrowError(f"split must be 'uniform' or 'unbalanced', not {self.split!r}")

    def terms(self, n_columns: int) -> int:
        """How many columns a split combines."""
        level = n_columns - 1 if self.extension_level == "full" else self.extension_level
        if isinstance(level, str) or not isinstance(level, Integral) or not 0 <= level < n_columns:
            raise OddrowError(
                f"the extension level must be 'full' or from 0 to {n_columns - 1} "
                f"with n_features = {n_columns}, not {level!r}"
            )
        return min(int(level) + 1, self.max_features or n_columns)


def grow_forest(
    X: Any, settings: ForestSettings, seed: int, weights: np.ndarray | None = None, onto: Forest | None = None
) -> Forest:
    """Grow a forest on a dense or CSR matrix. With ``onto``, add trees to that forest until it has ``n_trees``."""
    X = X if is_sparse(X) else as_matrix(X)
    if not 0 < X.shape[0] <= _MOST_ROWS:
        raise OddrowError(f"a forest needs at least one row and at most {_MOST_ROWS:,}, not {X.shape[0]:,}")
    require_finite(X, allow_nan=True)
    seed = int(seed) % 2**63
    population = Population(X.shape[0], weights)
    sample_size = int(min(settings.sample_size, population.size))
    terms = settings.terms(X.shape[1])
    if onto is None:
        rows = population.samples(seed, range(-1, 0), min(population.size, _reference_rows(X.shape[1])), False)[0]
        few = X[rows[:: -(-len(rows) // _scaling_rows(X.shape[1]))]]
        scaling = fit_scaling(few.toarray() if is_sparse(X) else few, X if weights is None else X[weights > 0])
        reference, parts = np.empty((len(rows), X.shape[1]), np.float32), {}
    elif (onto.sample_size, onto.columns.shape[1]) == (sample_size, terms):
        scaling, reference = onto.scaling, onto.reference
        parts = {-1: Nodes(*(getattr(onto, name) for name in Nodes._fields))}
    else:
        raise OddrowError("trees added to a forest must keep its sample size and extension level")

    first_tree = onto.n_trees if onto else 0
    batch = 1 if is_sparse(X) else max(1, _BATCH_TERMS // (most_nodes(sample_size) * terms))

    def grow_chunk(start: int, stop: int) -> None:
        if onto is None:  # each thread scales its share of the reference rows
            share = slice(start * len(rows) // settings.n_trees, stop * len(rows) // settings.n_trees)
            scaling.apply_to_rows(X, rows[share], reference[share])
        for first in range(first_tree + start, first_tree + stop, batch):
            trees = range(first, min(first + batch, first_tree + stop))
            samples = population.samples(seed, trees, sample_size, bool(settings.bootstrap))
            parts[first] = _grow_batch(X, scaling, samples, settings, seed, first)

    tree_ns = 6 * sample_size * height_limit(sample_size + 1) * terms * CANDIDATE_CUTS[settings.split]
    run_chunks(grow_chunk, settings.n_trees - first_tree, item_ns=tree_ns, label="Growing trees")
    nodes = _joined([parts[first] for first in sorted(parts)])
    return Forest(scaling, reference, sample_size, np.flatnonzero(nodes.depth == 0).astype(np.uint32), *nodes)


def _scaling_rows(n_columns: int) -> int:
    """Sorting more would cost a wide table as much as growing its trees."""
    return max(128, min(2**17 // n_columns, 512))


def _reference_rows(n_columns: int) -> int:
    """Explanations are steadier with more. A megabyte's worth, or 512 rows where those fit in 16 MB."""
    return max(16, min(2**22 // n_columns, 512), min(2**18 // n_columns, 8192))


def _grow_batch(
    X: Any, scaling: Scaling, samples: np.ndarray, settings: ForestSettings, seed: int, first_tree: int
) -> Nodes:
    terms, feature_share = settings.terms(X.shape[1]), (settings.max_features or X.shape[1]) / X.shape[1]
    present = None
    if not is_float_array(X):  # convert the sampled rows alone
        X, samples = X[samples.ravel()], np.arange(samples.size).reshape(samples.shape)
        if is_sparse(X) and X.shape[1] > _WIDEST_DENSIFIED:
            present = np.union1d(X.indices, [0]).astype(np.uint32)
            X, scaling = X[:, present], scaling.of_columns(present)
    n_features = max(1, round(feature_share * X.shape[1]))
    work = Workspace.empty(samples.shape[1], X.shape[1], terms)
    nodes = Nodes.empty(len(samples) * most_nodes(samples.shape[1]), terms)
    n_candidates = CANDIDATE_CUTS[settings.split]
    count = grow_trees(*scaling.kernel_arguments(X), samples, seed, first_tree, n_features, n_candidates, work, nodes)
    nodes = Nodes(*(array[:count].copy() for array in nodes))
    return nodes if present is None else nodes._replace(columns=present[nodes.columns])


def _joined(parts: list[Nodes]) -> Nodes:
    nodes = Nodes(*map(np.concatenate, zip(*parts, strict=True)))
    start = 0
    for part in parts:
        nodes.left[start : start + len(part.left)] += start
        start += len(part.left)
    return nodes
