"""A fitted isolation forest: one node format for the original, noise-robust and extended variants.

The nodes of all trees lie in flat arrays, each tree's together and its root first. A split's children are
``left[node]`` and ``left[node] + 1``, and a row goes right when its projection exceeds ``threshold[node]``. The
projection is the row's scaled value in ``columns[node, 0]`` or, for hyperplanes, the float32 sum, taken in order from
zero, of ``weights[node, i]`` times the scaled value in ``columns[node, i]``. A leaf is its own left child and has an
infinite threshold, so a walk that arrives early stays there.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.forest.scaling import Scaling

EULER_GAMMA = 0.5772156649
# Path lengths are summed as integers, so that every code path gives the same bits. c(sample_size) is exactly this many
# units, which makes a row that no tree can isolate score exactly 0.5. Like float32 and the scaled values' limit, it is
# the precision of the node format that the tag names, and no setting to tune.
UNITS_PER_AVERAGE_PATH = 2**25
NODE_DTYPES = {
    "left": np.uint32,
    "columns": np.uint32,
    "weights": np.float32,
    "threshold": np.float32,
    "size": np.uint32,
    "depth": np.uint8,
}


def average_path_length(n: Any) -> np.ndarray:
    """The paper's c(n): the mean depth at which a tree grown to the end on ``n`` rows isolates one."""
    count = np.asarray(n, np.float64)
    many = np.maximum(count, 2)
    return np.where(count > 2, 2 * (np.log(many - 1) + EULER_GAMMA) - 2 * (many - 1) / many, count == 2)


def height_limit(sample_size: int) -> int:
    """ceil(log2(sample_size))."""
    return (sample_size - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Forest:
    TAG = "forest/1"

    scaling: Scaling
    reference: np.ndarray  # a scaled sample of the training rows, which explanations compare a row with
    sample_size: int
    roots: np.ndarray
    left: np.ndarray
    columns: np.ndarray  # (nodes, terms)
    weights: np.ndarray  # (nodes, terms) for hyperplanes, otherwise (nodes, 0)
    threshold: np.ndarray
    size: np.ndarray  # how many of the tree's sample reached the node
    depth: np.ndarray

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    @property
    def n_columns(self) -> int:
        return len(self.scaling.center)

    @property
    def has_hyperplanes(self) -> bool:
        return self.weights.shape[1] > 0

    @property
    def is_split(self) -> np.ndarray:
        return self.left != np.arange(len(self.left), dtype=np.uint32)

    @cached_property
    def average_path(self) -> float:
        """c(sample_size), by which path lengths are normalised."""
        return float(average_path_length(self.sample_size))

    @cached_property
    def path_units(self) -> np.ndarray:
        """For each node, the path length of a row that ends there, in integer units."""
        if self.sample_size == 1:
            return np.full(len(self.left), UNITS_PER_AVERAGE_PATH, np.int32)
        if self.sample_size < len(self.size):  # fewer logarithms
            path = self.depth + average_path_length(np.arange(self.sample_size + 1)).take(self.size)
        else:
            path = self.depth + average_path_length(self.size)
        return np.rint(path * (UNITS_PER_AVERAGE_PATH / self.average_path)).astype(np.int32)

    @cached_property
    def narrowed(self) -> tuple[np.ndarray, "Forest"]:
        """The columns that some split uses, and the same forest for a matrix of those alone."""
        used, renumbered = np.unique(self.columns, return_inverse=True)
        columns = renumbered.reshape(self.columns.shape).astype(np.uint32)
        return used, replace(
            self, scaling=self.scaling.of_columns(used), reference=self.reference[:, used], columns=columns
        )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields without what was derived from them, some of which suits this processor alone."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def check(self) -> None:
        """Raise unless the arrays form trees that kernels can walk without checking bounds."""
        if not (self._has_valid_arrays() and self._has_valid_trees()):
            raise OddrowError("the forest's arrays do not form valid trees")

    def _has_valid_arrays(self) -> bool:
        nodes, width = self.left.size, self.scaling.center.size
        terms = self.columns.size // max(nodes, 1)
        shapes = {"columns": (nodes, terms), "weights": (nodes, terms if terms > 1 else 0)}
        floats: list[tuple[np.ndarray, Any, tuple[int, ...]]] = [
            (self.scaling.center, np.float64, (width,)),
            (self.scaling.factor, np.float64, (width,)),
            (self.reference, np.float32, (max(1, self.reference.size // max(width, 1)), width)),
        ]
        expected = [*floats, (self.roots, np.uint32, (self.roots.size,))]
        expected += [(getattr(self, name), dtype, shapes.get(name, (nodes,))) for name, dtype in NODE_DTYPES.items()]
        return (
            min(nodes, width, terms, self.roots.size) > 0
            and all(a.dtype == dtype and a.shape == shape and a.flags.c_contiguous for a, dtype, shape in expected)
            and all(np.isfinite(array).all() for array in (self.weights, *(entry[0] for entry in floats)))
            and bool((self.scaling.factor > 0).all() and self.columns.max() < width)
        )

    def _has_valid_trees(self) -> bool:
        is_split = self.is_split
        parents, left = np.flatnonzero(is_split), self.left[is_split].astype(np.int64)
        if not np.array_equal(np.sort(np.concatenate([self.roots, left, left + 1])), np.arange(len(self.left))):
            return False
        depth, size = self.depth.astype(np.int64), self.size.astype(np.int64)
        ends = np.append(self.roots[1:], len(self.left)).astype(np.int64)
        return bool(
            isinstance(self.sample_size, int)
            and (ends > self.roots).all()
            and ((left > parents) & (left + 1 < ends[np.searchsorted(self.roots, parents, "right") - 1])).all()
            and (size[self.roots] == self.sample_size).all()
            and (size[left] + size[left + 1] == size[parents]).all()
            and not depth[self.roots].any()
            and ((depth[left] == depth[parents] + 1) & (depth[left + 1] == depth[left])).all()
            and depth.max() <= height_limit(self.sample_size)
            and np.isfinite(self.threshold[is_split]).all()
            and (self.threshold[~is_split] == np.inf).all()
        )
