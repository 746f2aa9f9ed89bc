"""How a user's numbers become the float32 values that trees are grown on and scored with.

Each column's median is subtracted and its spread divided out in float64 before rounding, so that timestamps and tiny
units survive, and hyperplanes see comparable columns. A missing value becomes 0: it counts as the median.

A *tile* holds ``TILE_ROWS`` scaled rows column by column: the value of a row and column is at
``column * TILE_ROWS + row``. Tiles follow one another in a flat array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddrow.runtime import vector as v
from oddrow.runtime.arrays import as_matrix, is_sparse, sort_rows, transposed
from oddrow.runtime.jit import inlined, matrix_kernel

TILE_ROWS = 8 * v.FLOAT32_LANES
LARGEST_VALUE = 1e30  # a hyperplane's sum of such values still fits in float32

_KERNEL_DTYPES = {np.dtype(np.float64), np.dtype(np.float32)}
_STRIP_ROWS = 16  # a cache line of float32
_ROW_LANES, _ROWS_AHEAD = 8, 4
_TRIMMED_SHARE = 0.02
_LOW_BITS = 2**11 - 1  # without these, any 64-bit integer is exact in float64


@dataclass(frozen=True)
class Scaling:
    """A scaled value is ``float32(clip((x - center) * factor))``."""

    TAG = "forest-scaling/1"

    center: np.ndarray
    factor: np.ndarray

    def of_columns(self, columns: np.ndarray) -> "Scaling":
        return Scaling(self.center[columns], self.factor[columns])

    def kernel_arguments(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A float matrix, with the centre and factor that kernels must apply to it. Floats are not copied."""
        if is_float_array(X):
            return X, self.center, self.factor
        return (
            _centred(as_matrix(X.toarray() if is_sparse(X) else X), self.center),
            np.zeros_like(self.center),
            self.factor,
        )

    def apply(self, X: Any) -> np.ndarray:
        """The scaled rows of ``X``, as a C-ordered float32 matrix."""
        out = np.empty(X.shape, np.float32)
        self.apply_to_rows(X, np.arange(len(out)), out)
        return out

    def apply_to_rows(self, X: Any, rows: np.ndarray, out: np.ndarray) -> None:
        if not is_float_array(X):  # convert these rows alone
            X, rows = X[rows], np.arange(len(rows))
        _scale_rows(*self.kernel_arguments(X), rows, out)


def is_float_array(X: Any) -> bool:
    """Whether kernels can read ``X`` where it lies."""
    return type(X) is np.ndarray and X.dtype in _KERNEL_DTYPES


def fit_scaling(sample: np.ndarray, X: Any) -> Scaling:
    """Centre on the sample's median and divide by its range without the outer values, which may be wild."""
    ordered = sort_rows(transposed(sample))
    present = len(sample) - np.isnan(ordered).sum(axis=1) if np.isnan(ordered[:, -1]).any() else len(sample)
    last = np.maximum(present - 1, 0)
    trimmed = np.minimum(np.ceil(present * _TRIMMED_SHARE).astype(int), last // 4)
    ranks = np.array([last // 2, trimmed, last - trimmed, 0 * last, last]).reshape(5, -1)
    values = ordered[np.arange(len(ordered)), ranks]
    center = np.where(present > 0, values[0].astype(np.float64), 0)
    with np.errstate(over="ignore"):
        _, low, high, lowest, highest = _centred(values, center)
        spread = np.where(high > low, high - low, highest - lowest)
        if len(sample) < X.shape[0] and not (spread > 0).all():
            lowest, highest = _centred(np.array(_column_extremes(X)), center)
            spread = np.where(spread > 0, spread, highest - lowest)
    return Scaling(center, 1 / np.where(spread > 0, spread, 1).clip(1e-300, 1e300))


def _column_extremes(X: Any) -> tuple[np.ndarray, np.ndarray]:
    if is_sparse(X):
        return X.nanmin(axis=0).toarray().ravel(), X.nanmax(axis=0).toarray().ravel()
    return np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)


def _centred(values: np.ndarray, center: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        low = values & _LOW_BITS
        return (values - low) - center + low
    return (values - center).astype(np.float64, copy=False)


def empty_tiles(n_rows: int, n_columns: int) -> np.ndarray:
    return v.aligned_empty(-(-n_rows // TILE_ROWS) * TILE_ROWS * n_columns, np.float32)


@inlined
def scaled(raw: Any, center: Any, factor: Any) -> Any:
    """A vector of raw values, scaled."""
    exact = (v.convert(raw, np.float64) - center) * factor
    rounded = v.convert(exact, np.float32)
    return v.select(rounded == rounded, v.maximum(v.minimum(rounded, LARGEST_VALUE), -LARGEST_VALUE), 0)


@inlined
def scale_cell(X: np.ndarray, row: int, column: int, center: np.ndarray, factor: np.ndarray) -> np.float32:
    return v.lane_sum(scaled(v.splat(X[row, column], 1), center[column], factor[column]))


@matrix_kernel
def _scale_rows(X: np.ndarray, center: np.ndarray, factor: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    n_columns = X.shape[1]
    for i, row in enumerate(rows):
        if n_columns < _ROW_LANES:
            for column in range(n_columns):
                out[i, column] = scale_cell(X, row, column, center, factor)
            continue
        for start in range(0, n_columns, _ROW_LANES):
            first = min(start, n_columns - _ROW_LANES)  # the last vector overlaps the one before
            v.prefetch(X, (rows[min(i + _ROWS_AHEAD, len(rows) - 1)], first))
            raw = v.gather(X.T, v.count_from(first, _ROW_LANES), row)
            v.store(out[i], first, scaled(raw, v.load(center, first, _ROW_LANES), v.load(factor, first, _ROW_LANES)))


@matrix_kernel
def fill_tiles(X: np.ndarray, center: np.ndarray, factor: np.ndarray, tiles: np.ndarray) -> bool:
    """Scale the rows of ``X`` into tiles, padding the last with zeros. Returns whether no value was infinite."""
    n_rows, n_columns = X.shape
    in_strips = n_rows - n_rows % _STRIP_ROWS
    infinite = v.splat(0.0, _STRIP_ROWS) != 0
    for row in range(0, in_strips, _STRIP_ROWS):
        first = _tile_offset(row, n_columns)
        for column in range(n_columns):
            # The processor does not foresee reads down a column, so the next strip is fetched a piece at a time.
            ahead = row + _STRIP_ROWS + column % _STRIP_ROWS
            v.prefetch(X, (ahead, column & -_STRIP_ROWS))
            v.prefetch(X, (ahead, column & -_STRIP_ROWS | _STRIP_ROWS // 2))
            raw = v.gather(X, v.count_from(row, _STRIP_ROWS), column)
            infinite |= abs(raw) == np.inf
            v.store(tiles, first + column * TILE_ROWS, scaled(raw, center[column], factor[column]))
    finite = v.mask_bits(infinite) == 0
    for row in range(in_strips, -(-n_rows // TILE_ROWS) * TILE_ROWS):
        first = _tile_offset(row, n_columns)
        for column in range(n_columns):
            value = np.float32(0)
            if row < n_rows:
                finite &= abs(X[row, column]) != np.inf
                value = scale_cell(X, row, column, center, factor)
            tiles[first + column * TILE_ROWS] = value
    return finite


@inlined
def _tile_offset(row: int, n_columns: int) -> int:
    return row // TILE_ROWS * TILE_ROWS * n_columns + row % TILE_ROWS
