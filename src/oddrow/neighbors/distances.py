"""The metrics of the vector path, and the one function that gives a pair's float64 distance."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import map_blocks
from oddrow.runtime.jit import inlined, kernel

EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE = range(4)
METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV, "cosine": COSINE}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "sokalmichener": "rogerstanimoto",
}
# Distances this close, relatively, count as equal among a row's nearest. Saved models keep the value that they were
# fitted with and need the search to reach as far, so it may grow but never shrink.
TIE_TOLERANCE = 1e-9

# Rows are scaled by a power of two, which is exact, so that squares neither overflow nor vanish.
_TRAINING_EXPONENT, _LARGEST_POINT, _SMALLEST_POINT = 250, 2.0**490, 2.0**-450
_LARGEST_VALUE = 1e300  # sums of distances must stay finite
_SENTINEL = 1e100  # beside a value this large, those that vanish may be the ordinary ones
_SUM_LANES = 8  # the same on every processor, and so are the sums


class Metric(NamedTuple):
    """A metric with its arguments. Wherever one is taken, a name or a callable alone will do."""

    name: Any
    params: Mapping[str, Any] = {}
    is_true_metric: bool = False  # a callable's promise to obey the triangle inequality

    @property
    def suits_ball_tree(self) -> bool:
        if self.name == "minkowski":
            return self.params.get("p", 2) >= 1
        return self.is_true_metric or self.name in ("haversine", "mahalanobis", "seuclidean")


class Space(NamedTuple):
    """How rows become the points that kernels compare. Cosine is half the squared distance between directions."""

    metric: int
    scale: float

    @classmethod
    def around(cls, rows: np.ndarray, metric: str) -> "Space":
        if metric == "cosine":
            return cls(COSINE, 1.0)
        largest = max(map_blocks(lambda block: max(float(block.max()), -float(block.min())), rows))
        scale = 2.0 ** min(_TRAINING_EXPONENT - math.frexp(largest)[1], 1000)
        if largest > _SENTINEL and (largest > _LARGEST_VALUE or abs(rows[rows != 0]).min() * scale < _SMALLEST_POINT):
            row, column = np.unravel_index(abs(rows).argmax(), rows.shape)
            raise OddrowError(
                f"column {column} holds {rows[row, column]:g} in row {row} (counting from 0), which is too large to "
                "measure distances beside; replace or remove that value"
            )
        return cls(METRICS[metric], scale)

    def points(self, rows: np.ndarray) -> np.ndarray:
        points = np.empty((len(rows), rows.shape[1] + (self.metric == COSINE)))

        def fill(block: np.ndarray, out: np.ndarray) -> None:
            out[:] = directions(block) if self.metric == COSINE else block
            _scale(out.reshape(-1), self.scale)

        map_blocks(fill, rows, points)
        return points


@kernel
def _scale(values: np.ndarray, scale: float) -> None:
    """Values whose differences would square to zero become zero, so that distinct points are never 0 apart."""
    for i in range(len(values)):
        value = min(max(values[i] * scale, -_LARGEST_POINT), _LARGEST_POINT)
        values[i] = value if abs(value) >= _SMALLEST_POINT else 0.0


def directions(rows: np.ndarray) -> np.ndarray:
    """Unit vectors. An all-zero row points along an added column, at right angles to every other row."""
    unit = np.zeros((len(rows), rows.shape[1] + 1))
    unit[:, :-1] = rows
    unit[:, -1] = ~rows.any(axis=1)
    unit /= np.abs(unit).max(axis=1, keepdims=True)  # first, so that a row and its multiples get the same bits
    unit /= np.sqrt(np.square(unit).sum(axis=1, keepdims=True))
    return unit


@inlined
def is_squared(metric: int) -> bool:
    return metric in (EUCLIDEAN, COSINE)


@inlined
def accumulate(metric: int, total: Any, difference: Any) -> Any:
    """Add a vector of differences in one column to a vector of running sums."""
    if is_squared(metric):
        return total + difference * difference
    if metric == MANHATTAN:
        return total + abs(difference)
    return v.maximum(total, abs(difference))


@inlined
def to_sum(space: Space, distance: float) -> float:
    """The sum over columns, as ``accumulate`` makes it, of two points at this distance."""
    scaled = distance * space.scale
    return scaled * scaled if space.metric == EUCLIDEAN else 2 * scaled if space.metric == COSINE else scaled


@inlined
def from_sums(space: Space, sums: Any) -> Any:
    """The distances that a vector of sums stands for."""
    scaled = v.square_root(sums) if space.metric == EUCLIDEAN else sums * 0.5 if space.metric == COSINE else sums
    return scaled * (1 / space.scale)


@inlined
def pair_distance(space: Space, first: np.ndarray, second: np.ndarray) -> float:
    return v.lane_sum(from_sums(space, v.splat(pair_sum(space.metric, first, second), 1)))


@inlined
def pair_sum(metric: int, first: np.ndarray, second: np.ndarray) -> float:
    in_vectors = len(first) & -_SUM_LANES
    total = v.splat(0.0, 1)
    if in_vectors and metric != CHEBYSHEV:
        sums = v.splat(0.0, _SUM_LANES)
        for column in range(0, in_vectors, _SUM_LANES):
            sums = accumulate(metric, sums, v.load(first, column, _SUM_LANES) - v.load(second, column, _SUM_LANES))
        total += v.lane_sum(sums)
    for column in range(0 if metric == CHEBYSHEV else in_vectors, len(first)):
        total = accumulate(metric, total, v.load(first, column, 1) - v.load(second, column, 1))
    return v.lane_sum(total)
