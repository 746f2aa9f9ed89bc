"""Puts any number on one scale of small integers, where equal steps matter about equally.

A number's *code* rises with its rank among the training rows and with the arcsinh of its distance from their median.
Rank resolves the crowded middle of a column, and arcsinh its tails, far past what training had. Between *knots* the
code is a straight line.

Codes lie in an int16 matrix with a row for each signal and a column for each row of the table, padded to whole tiles.
They stay within ``LARGEST_CODE``, so that sums and differences of two cannot overflow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime import vector as v
from oddrow.runtime.jit import matrix_kernel

TILE_ROWS = 128
LARGEST_CODE = 8000
# In units, which are about one mean deviation of either part in a bell-shaped column.
_RANK_UNITS, _ARCSINH_UNITS = 4.0, 1.8
TYPICAL_UNITS = 2.7  # between two rows of such a column
_QUANTILES = np.r_[0.002, 0.01, np.linspace(0, 1, 25), 0.99, 0.998]
_TAIL_KNOTS, _BEYOND, _FARTHEST = 8, 7.0, 30.0  # in arcsinh: the knots reach a thousand times past the training rows
_MOST_KNOTS = len(_QUANTILES) + 2 * _TAIL_KNOTS
_LANES, _LINE_CELLS = 32, 8


def empty_codes(n_signals: int, n_rows: int) -> np.ndarray:
    """Room for some rows' codes. An odd number of tiles keeps the signals out of each other's place in the cache."""
    return np.zeros((n_signals, (-(-n_rows // TILE_ROWS) | 1) * TILE_ROWS), np.int16)


@dataclass(frozen=True, eq=False)
class Scales:
    """How some columns of a matrix become codes, one signal each."""

    TAG = "code-scales/1"

    columns: np.ndarray
    periods: np.ndarray  # where positive, a number counts from the start of its period, as the time of day does
    origins: np.ndarray
    spreads: np.ndarray
    knots: np.ndarray  # (signals, knots), ascending, in spreads from the origin; the last is repeated to fill the row
    levels: np.ndarray  # the code at each knot
    empties: np.ndarray  # the code of an empty cell

    def __len__(self) -> int:
        return len(self.columns)

    def fill(self, matrix: np.ndarray, codes: np.ndarray) -> None:
        """Write the codes of a matrix's rows."""
        if len(self) and len(matrix):
            _fill_codes(matrix, *self._arguments, np.empty(_LANES), codes)

    def reference(self, xp: Any, matrix: Any) -> Any:
        """The same codes with shape (rows, signals), written plainly in the Array API namespace ``xp``."""
        columns, periods, origins, spreads, knots, levels, slopes, _, empties = map(xp.asarray, self._arguments)
        cells = xp.astype(xp.take(matrix, columns, axis=1), xp.float64)
        turns = xp.floor(cells / xp.where(periods > 0, periods, 1.0))
        scaled = (xp.where(periods > 0, cells - turns * periods, cells) - origins) / spreads
        ends = [xp.astype(knots[:, end], xp.float64) for end in (0, -1)]
        scaled = xp.astype(xp.minimum(xp.maximum(scaled, ends[0]), ends[1]), xp.float32)
        codes = xp.zeros_like(scaled)
        for knot in range(self.knots.shape[1]):
            line = levels[:, knot] + (scaled - knots[:, knot]) * slopes[:, knot]
            codes = xp.where(scaled >= knots[:, knot], line, codes)
        return xp.astype(xp.where(xp.isnan(cells), empties, codes), xp.int32)

    def numbers(self, signal: int, codes: np.ndarray) -> np.ndarray:
        """About what the numbers with these codes were."""
        scaled = np.interp(codes, self.levels[signal], self.knots[signal])
        return self.origins[signal] + scaled * self.spreads[signal]

    def codes(self, signal: int, numbers: np.ndarray) -> np.ndarray:
        """About what the codes of these numbers are."""
        scaled = (numbers - self.origins[signal]) / self.spreads[signal]
        return np.interp(scaled, self.knots[signal], self.levels[signal])

    @cached_property
    def _arguments(self) -> tuple[np.ndarray, ...]:
        runs, rises = (np.diff(ends, axis=1, append=ends[:, -1:]) for ends in (self.knots, self.levels))
        slopes = np.divide(rises, runs, out=np.zeros_like(runs), where=runs > 0)
        n_knots = 1 + np.count_nonzero(runs, axis=1)
        fields = self.columns, self.periods, self.origins, self.spreads, self.knots, self.levels
        return tuple(np.array(array, order="C") for array in (*fields, slopes, n_knots, self.empties))

    def check(self) -> None:
        each, table = (self.columns.size,), (self.columns.size, max(self.knots.shape[-1], 2))
        expected: list[tuple[np.ndarray, type, tuple[int, ...]]] = [(self.columns, np.int64, each)]
        expected += [(array, np.float64, each) for array in (self.periods, self.origins, self.spreads)]
        expected += [
            (self.knots, np.float32, table),
            (self.levels, np.float32, table),
            (self.empties, np.float32, each),
        ]
        if not (
            all((array.dtype, array.shape) == (dtype, shape) for array, dtype, shape in expected)
            and all(np.isfinite(array).all() for array, *_ in expected)
            and (self.columns >= 0).all()
            and (self.spreads > 0).all()
            and (np.diff(self.knots, axis=1) >= 0).all()
            and all((abs(codes) <= LARGEST_CODE).all() for codes in (self.levels, self.empties))
        ):
            raise OddrowError("the scales that verdicts are learned on are malformed")


def fit_scales(matrix: np.ndarray, columns: list[int], periods: list[float], unit: int) -> Scales:
    """The scales for these columns of a sample. ``unit`` is how many codes make a unit."""
    origins, spreads, empties = np.zeros(len(columns)), np.ones(len(columns)), np.zeros(len(columns), np.float32)
    knots, levels = (np.empty((len(columns), _MOST_KNOTS), np.float32) for _ in range(2))
    for signal, (column, period) in enumerate(zip(columns, periods, strict=True)):
        cells = matrix[:, column].astype(np.float64)
        cells = cells[~np.isnan(cells)].clip(-1e150, 1e150)  # so that their squares are finite
        ascending = np.sort(cells % period if period else cells) if len(cells) else np.zeros(1)
        low, origins[signal], high = ascending[np.rint(np.array([0.25, 0.5, 0.75]) * (len(ascending) - 1)).astype(int)]
        spreads[signal] = high - low or ascending.std() or 1.0
        farthest = np.sinh(_FARTHEST)
        scaled = ((ascending - origins[signal]) / spreads[signal]).clip(-farthest, farthest).astype(np.float32)
        own = _knots(scaled)
        ranks = (scaled.searchsorted(own, "left") + scaled.searchsorted(own, "right")) / (2 * len(scaled))
        codes = np.rint(unit * (_RANK_UNITS * (ranks - 0.5) + _ARCSINH_UNITS * np.arcsinh(own)))
        codes += np.copysign(0.5, codes)  # many rows lie on a knot, and a last digit must not change their whole code
        places = np.minimum(np.arange(_MOST_KNOTS), len(own) - 1)
        knots[signal], levels[signal] = own[places], codes[places]
        empties[signal] = int(codes[own.searchsorted(scaled[0])]) - round(unit * TYPICAL_UNITS)
    return Scales(np.array(columns, np.int64), np.array(periods, np.float64), origins, spreads, knots, levels, empties)


def _knots(ascending: np.ndarray) -> np.ndarray:
    quantiles = ascending[np.rint(_QUANTILES * (len(ascending) - 1)).astype(int)]
    ends = (np.arcsinh(ascending[[0, -1]]) + np.array([-_BEYOND, _BEYOND])).clip(-_FARTHEST, _FARTHEST)
    tails = np.sinh(np.outer(ends, np.arange(1, _TAIL_KNOTS + 1) / _TAIL_KNOTS))
    knots = np.unique(np.append(quantiles, tails).astype(np.float32))
    return knots[np.diff(knots, prepend=-np.inf) > 1e-30]  # a steeper line would overflow


@matrix_kernel
def _fill_codes(
    matrix: np.ndarray,
    columns: np.ndarray,
    periods: np.ndarray,
    origins: np.ndarray,
    spreads: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    slopes: np.ndarray,
    n_knots: np.ndarray,
    empties: np.ndarray,
    work: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Each knot within the range of some cells is compared with all of them, which is quicker than a search."""
    for first in range(0, len(matrix), _LANES):
        for signal in range(len(columns)):
            column, period = columns[signal], periods[signal]
            for lane in range(min(_LANES, len(matrix) - first)):
                work[lane] = matrix[first + lane, column]
            for lane in range(signal % _LINE_CELLS, _LANES, _LINE_CELLS):  # a cache line's columns share out its rows
                v.prefetch(matrix, (first + _LANES + lane, column))
            for lane in range(_LANES if period > 0 else 0):
                work[lane] -= np.floor(work[lane] / period) * period
            cells = v.load(work, 0, _LANES)
            wide = (cells - origins[signal]) / spreads[signal]
            scaled = v.convert(v.minimum(v.maximum(wide, knots[signal, 0]), knots[signal, -1]), np.float32)
            line, least, most = v.splat(np.float32(0), _LANES), v.lane_min(scaled), v.lane_max(scaled)
            start, stop = -1, 0
            for knot in range(knots.shape[1]):
                start += knots[signal, knot] <= least
                stop += knots[signal, knot] <= most
            for knot in range(min(start, n_knots[signal] - 1), min(stop, n_knots[signal])):
                past = scaled - knots[signal, knot]
                line = v.select(past >= 0, past * slopes[signal, knot] + levels[signal, knot], line)
            line = v.select(cells == cells, line, empties[signal])
            v.store(codes[signal], first, v.convert(v.convert(line, np.int32), np.int16))
