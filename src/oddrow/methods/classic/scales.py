"""Puts columns on one scale, so that no column's unit decides the distances of LOF and DBSCAN."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddrow.errors import OddrowError

_NORMAL_IQR = 1.349  # in standard deviations


def _robust(column: np.ndarray) -> tuple[float, float]:
    low, median, high = np.quantile(column, [0.25, 0.5, 0.75])
    return median, (high - low) / _NORMAL_IQR or _standard(column)[1]  # a mostly constant column has no quartile range


def _standard(column: np.ndarray) -> tuple[float, float]:
    mean = column.mean()
    reach = np.abs(column - mean).max() or 1.0  # keeps the squares of very large or small units in range
    return mean, ((column - mean) / reach).std() * reach


# Each gives a column's origin and unit.
SCALES: dict[str, Callable[[np.ndarray], tuple[float, float]]] = {
    "robust": _robust,
    "standard": _standard,
    "minmax": lambda column: (column.min(), np.ptp(column)),
    "l1": lambda column: (0.0, np.abs(column).sum()),
    "none": lambda column: (0.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class ColumnScales:
    TAG = "scales/1"

    origins: np.ndarray
    units: np.ndarray

    def apply(self, features: np.ndarray) -> np.ndarray:
        scaled = np.subtract(features, self.origins, order="C")
        scaled /= self.units
        return scaled

    def check(self) -> None:
        if self.origins.ndim != 1 or self.units.shape != self.origins.shape:
            raise OddrowError("the column scales have the wrong shape")
        if not (np.isfinite(self.origins).all() and np.isfinite(self.units).all() and (self.units > 0).all()):
            raise OddrowError("the column scales hold impossible numbers")


def fit_scales(features: np.ndarray, scale: str) -> ColumnScales:
    origins, units = np.array([SCALES[scale](column) for column in features.T], np.float64).T
    return ColumnScales(origins.copy(), np.where(units > 0, units, 1.0))
