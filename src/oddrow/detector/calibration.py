"""Turns a score into ``anomaly_p``: how often a row like the training rows scores at least that high."""

import math
from dataclasses import dataclass

import numpy as np

from oddrow.errors import OddrowError
from oddrow.runtime import vector as v
from oddrow.runtime.arrays import read_only
from oddrow.runtime.jit import kernel
from oddrow.runtime.threads import run_chunks

# The highest scores are all kept. Below them each kept rank is 0.1% past the last, which bounds both the relative
# error of a p-value and the table: about 8,000 entries for a million rows, 15,000 for a billion.
_EXACT_RANKS = 1000
_LANES = 16


@dataclass(frozen=True, eq=False)
class Calibration:
    """``p_values[i]`` holds for scores above ``scores[i - 1]`` up to ``scores[i]``; the last, for any higher score."""

    TAG = "calibration/1"

    scores: np.ndarray
    p_values: np.ndarray

    def p_value(self, scores: np.ndarray) -> np.ndarray:
        p_values = np.empty(len(scores))

        tables = read_only(self.scores), read_only(self.p_values), read_only(np.ascontiguousarray(scores, np.float64))
        run_chunks(
            lambda start, stop: _look_up(*tables, start, stop, np.empty(_LANES), p_values), len(scores), item_ns=20
        )
        return p_values

    def check(self) -> None:
        scores, p_values = self.scores, self.p_values
        if scores.ndim != 1 or p_values.shape != (len(scores) + 1,) or not scores.dtype == p_values.dtype == np.float64:
            raise OddrowError("the calibration has the wrong shape")
        if not ((scores[1:] > scores[:-1]).all() and ((p_values > 0) & (p_values <= 1)).all()):
            raise OddrowError("the calibration is out of order")


@kernel
def _look_up(
    table: np.ndarray,
    p_values: np.ndarray,
    scores: np.ndarray,
    start: int,
    stop: int,
    found: np.ndarray,
    out: np.ndarray,
) -> None:
    """Many binary searches in step and without a branch: NumPy's cost a third as much as scoring the rows."""
    for first in range(start, stop, _LANES):
        wanted = v.gather(scores[:, None], v.minimum(v.count_from(first, _LANES), stop - 1), 0)
        low, size = v.splat(0, _LANES), len(table) + 1
        while size > 1:
            half = size // 2
            low += v.select(v.gather(table[:, None], low + (half - 1), 0) < wanted, half, 0)
            size -= half
        v.store(found, 0, v.gather(p_values[:, None], low, 0))
        for lane in range(min(_LANES, stop - first)):
            out[first + lane] = found[lane]


def calibrate(scores: np.ndarray, counts: np.ndarray | None = None) -> Calibration:
    """The table for the training scores, or for distinct ascending ones with their ``counts``.

    A new row counts as one more of them, so no p-value is 0.
    """
    if counts is None:
        scores, counts = np.unique(scores, return_counts=True)
    up_to = np.cumsum(counts)
    n = int(up_to[-1])
    steps = math.ceil(_EXACT_RANKS * math.log(max(1, n / _EXACT_RANKS)))
    ranks = np.concatenate([np.arange(1, min(n, _EXACT_RANKS)), np.geomspace(min(n, _EXACT_RANKS), n, steps + 1)])
    kept = np.unique(up_to.searchsorted(n - ranks.round().astype(np.int64), "right"))
    return Calibration(scores[kept], (np.append(n - up_to[kept] + counts[kept], 0) + 1) / (n + 1))
