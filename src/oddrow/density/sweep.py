"""DBSCAN at every eps and min_samples of a grid, from one neighbour query.

For each min_samples a row has two levels: the eps at which it stops being noise, and the eps at which it becomes a core
row. A cell's counts are how many levels lie above its eps.
"""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddrow.density.clusters import check_setting
from oddrow.density.noise import noise_levels
from oddrow.errors import OddrowError
from oddrow.neighbors.distances import TIE_TOLERANCE
from oddrow.neighbors.index import build_index
from oddrow.runtime.jit import kernel
from oddrow.runtime.threads import limit_threads

DEFAULT_MIN_SAMPLES = tuple(range(1, 51, 5))
_EPS_STEPS = 10
_FAR_OUT = 10  # times the 90th percentile: how much farther a row lies should not move the bend


class GridMetrics(NamedTuple):
    """Noise taken as the flag, with a row for each eps and a column for each min_samples. 0 / 0 is 0."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    accuracy: np.ndarray
    accuracy_flagging_nothing: float


@dataclass(frozen=True, eq=False)
class Sweep:
    """The result of ``dbscan_sweep``.

    Attributes
    ----------
    eps, min_samples : ndarray
        The grid, ascending and without repeats.
    core_counts, border_counts, noise_counts : ndarray of shape (len(eps), len(min_samples))
    suggestion : (float, int)
        An eps and a min_samples, chosen without labels.
    """

    eps: np.ndarray
    min_samples: np.ndarray
    n_columns: int
    locations: np.ndarray  # each row's column in the two arrays of levels
    core_levels: np.ndarray
    noise_levels: np.ndarray

    @cached_property
    def noise_counts(self) -> np.ndarray:
        return self._count_above(self.noise_levels, self.locations)

    @cached_property
    def core_counts(self) -> np.ndarray:
        return len(self.locations) - self._count_above(self.core_levels, self.locations)

    @property
    def border_counts(self) -> np.ndarray:
        return len(self.locations) - self.core_counts - self.noise_counts

    @cached_property
    def suggestion(self) -> tuple[float, int]:
        # Twice the columns is the rule of Sander, Ester, Kriegel and Xu (1998). At 1 no row is ever noise.
        wanted = min(max(2 * self.n_columns, 4), len(self.locations) / 4)
        min_samples = int(min(self.min_samples, key=lambda value: (value == 1, abs(value - wanted))))
        return _bend(self.k_distances(min_samples)), min_samples

    def noise(self, eps: float, min_samples: int) -> np.ndarray:
        """Whether each row is noise. ``min_samples`` must be on the grid; ``eps`` need not be."""
        check_setting(eps, min_samples)
        return self.scores(min_samples) > eps

    def scores(self, min_samples: int) -> np.ndarray:
        """The smallest eps at which each row is not noise."""
        return self.noise_levels[self._position(min_samples)].take(self.locations)

    def k_distances(self, min_samples: int) -> np.ndarray:
        """The smallest eps at which each row is a core row."""
        return self.core_levels[self._position(min_samples)].take(self.locations)

    def evaluate(self, y: Any) -> GridMetrics:
        """Judge every cell against labels: 1 or True for an anomaly, 0 or False for a normal row, NaN if unknown."""
        labels = np.asarray(y)
        if labels.shape != self.locations.shape or labels.dtype.kind not in "biuf":
            raise OddrowError(f"expected {len(self.locations):,} labels of 0 or 1, got {labels.dtype} {labels.shape}")
        anomalies, normal = self.locations[labels == 1], self.locations[labels == 0]
        known = len(anomalies) + len(normal)
        if not known or known + np.isnan(labels).sum() < len(labels):
            raise OddrowError("labels must be 1 for an anomaly and 0 for a normal row; only some may be NaN")
        caught, false_alarms = (self._count_above(self.noise_levels, rows) for rows in (anomalies, normal))
        return GridMetrics(
            precision=caught / np.maximum(caught + false_alarms, 1),
            recall=caught / max(len(anomalies), 1),
            f1=2 * caught / np.maximum(caught + false_alarms + len(anomalies), 1),
            accuracy=(caught + len(normal) - false_alarms) / known,
            accuracy_flagging_nothing=len(normal) / known,
        )

    def _position(self, min_samples: int) -> int:
        grid = self.min_samples.tolist()
        if min_samples not in grid:
            raise OddrowError(f"min_samples = {min_samples!r} was not swept; choose one of {grid}")
        return grid.index(min_samples)

    def _count_above(self, levels: np.ndarray, locations: np.ndarray) -> np.ndarray:
        counts = np.bincount(locations, minlength=levels.shape[1])
        bins = np.zeros((len(levels), len(self.eps) + 1), np.int64)
        _bin(levels, counts, self.eps, bins)
        return len(locations) - bins.cumsum(axis=1)[:, :-1].T


def dbscan_sweep(
    X: Any, eps: Any = None, min_samples: Any = None, *, metric: Any = "euclidean", n_jobs: int | None = None
) -> Sweep:
    """Which rows DBSCAN calls core, border and noise, at every setting of a grid.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, columns)
        Used as it is: scale the columns first.
    eps : sequence of float, optional
        By default about ten values that span the rows' k-distances, the suggested one among them.
    min_samples : sequence of int, optional
        By default 1, 6, ..., 46. It counts the row itself.
    metric : str or callable, default="euclidean"
        As for ``oddrow.DBSCAN``.
    n_jobs : int, optional
        The number of threads; every core by default.

    Examples
    --------
    >>> sweep = dbscan_sweep([[0], [1], [2], [9]], eps=[1, 7], min_samples=[2, 3])
    >>> sweep.noise_counts.tolist(), sweep.border_counts.tolist()
    ([[1, 1], [0, 0]], [[0, 2], [0, 1]])
    >>> sweep.noise(1, 3)
    array([False, False, False,  True])
    """
    radii, sizes = _listed(eps, "eps", [1.0]), _listed(min_samples, "min_samples", DEFAULT_MIN_SAMPLES)
    for radius in radii:
        check_setting(radius, 1)
    for size in sizes:
        check_setting(1.0, size)
    sizes = sorted(set(sizes))
    with limit_threads(n_jobs):
        index = build_index(X, metric)
        levels = noise_levels(index, sizes)
    sweep = Sweep(np.unique(np.array(radii, np.float64)), np.array(sizes), index.n_columns, index.locations, *levels)
    return replace(sweep, eps=_spanning_eps(sweep)) if eps is None else sweep


def suggest_eps(X: Any, min_samples: int, metric: Any = "euclidean") -> float:
    """The bend of the k-distance curve, rounded up to three digits."""
    check_setting(1.0, min_samples)
    index = build_index(X, metric)
    return _bend(noise_levels(index, [max(2, min_samples)])[0][0].take(index.locations))


def _listed(values: Any, name: str, default: Any) -> list[Any]:
    listed = list(default if values is None else values if np.iterable(values) else [values])
    if not listed:
        raise OddrowError(f"{name} needs at least one value")
    return listed


def _bend(distances: np.ndarray) -> float:
    """Where the upper half of the sorted distances lies farthest below the straight line between its ends."""
    curve = np.sort(distances)
    curve = curve[: np.searchsorted(curve, np.inf)]
    if not len(curve) or not curve[-1]:
        return 1.0  # every eps gives the same result
    smallest = curve[np.searchsorted(curve, 0, "right")]
    ceiling = _FAR_OUT * max(curve[(len(curve) - 1) * 9 // 10], smallest)
    upper = np.minimum(curve[(len(curve) - 1) // 2 :], ceiling)
    return _rounded_up(upper[np.argmax(np.linspace(upper[0], upper[-1], len(upper)) - upper)] or smallest / 2)


def _rounded_up(distance: float) -> float:
    """Short enough to type, and clear of all the rows that lie at this very distance."""
    return float(Context(3, ROUND_CEILING).create_decimal(float(distance) * (1 + TIE_TOLERANCE)))


def _spanning_eps(sweep: Sweep) -> np.ndarray:
    """Even ratios, from where about half the rows are noise to where hardly any is noise."""
    suggested, min_samples = sweep.suggestion
    distances = sweep.scores(min_samples)
    distances = distances[(distances > 0) & (distances < np.inf)]
    low, high = np.quantile(distances, [0.5, 0.999], method="lower") if len(distances) else (suggested, suggested)
    low, high = np.clip(low, suggested / 30, suggested / 1.5), np.clip(high, suggested * 1.5, suggested * 30)
    ratio = (high / low) ** (1 / (_EPS_STEPS - 1))
    steps = np.arange(_EPS_STEPS) - round(math.log(suggested / low, ratio))
    return np.unique([float(f"{suggested * ratio**step:.3g}") for step in steps])


@kernel
def _bin(levels: np.ndarray, counts: np.ndarray, eps: np.ndarray, bins: np.ndarray) -> None:
    """Add each location's count to the bin of the first eps that reaches its level."""
    for which in range(len(levels)):
        for location in range(len(counts)):
            level, below = levels[which, location], np.uint64(0)
            for step in range(len(eps)):
                below += np.uint64(eps[step] < level)
            bins[which, below] += counts[location]
