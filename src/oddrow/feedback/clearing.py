"""Works out how far the verdict "fine" reaches from each row that got it."""

from typing import NamedTuple

import numpy as np

from oddrow.methods.taught.cleared import FARTHEST, WEIGHT_BITS, ClearedRows
from oddrow.methods.taught.coding import LARGEST_CODE, TYPICAL_UNITS, Scales
from oddrow.methods.taught.model import Lessons
from oddrow.methods.taught.signals import Signals

_CLEARED_ROWS, _MOST_CLEARED_ROWS = 128, 2048  # scoring costs a distance to each, so only flagged ones pass the first
_RADIUS_ROWS, _RADIUS_SHARE = 128, 0.1  # a cleared row's radius holds a tenth of the ordinary rows
_LEAST_RADIUS = 0.02  # of the distance between two typical rows; it counts where many rows are equal
REPEAT_DISTANCE = 0.5  # in radii: halfway to where ordinary rows begin
_FELLOWS, _FELLOW_ROWS = 8, 256  # the nearest so many, among the oddest so many
_ESSENTIAL = 0.7  # a weight that leaves room for a quarter of the fellows to differ
_TIMES_AS_FAR = 3.0  # a monthly bill varies less than this, and a slipped decimal point more
_SCORE_LEEWAY = 1 / 3  # of a cleared row's score above the median
_FEW_NEGATIVE = 0.25  # in a column of amounts, where they are refunds; in one centred on zero they are half


def clear(signals: Signals, lessons: Lessons, codes: np.ndarray, parties: np.ndarray, threshold: float) -> ClearedRows:
    """The oddest of the fine rows, with every one that was flagged. ``codes`` are the lessons', then ordinary rows'."""
    fine = np.flatnonzero(lessons.verdicts == 0)
    fine = fine[np.argsort(-lessons.rows.scores[fine], kind="stable")]
    n_flagged = min(int(np.count_nonzero(lessons.rows.scores[fine] >= threshold)), _MOST_CLEARED_ROWS)
    fine = fine[: max(n_flagged, _CLEARED_ROWS)]
    counted, n_numbers = (
        np.r_[: signals.n_plain, signals.score_signal, signals.n_scaled : len(signals)],
        signals.n_plain + 1,
    )
    own, ordinary = codes[np.ix_(counted, fine)], codes[counted, len(lessons) :][:, :_RADIUS_ROWS]
    own[n_numbers:][own[n_numbers:] == 0] = -1  # an identity without a slot matches none
    metric, weights = _Metric(n_numbers, round(TYPICAL_UNITS * signals.unit)), np.ones(own.shape)
    if n_flagged > 1:
        weights[:, :n_flagged] = metric.weights(own[:, :n_flagged], ordinary)
    quarters = np.rint(weights * 2**WEIGHT_BITS)
    radii = metric.radii(own, ordinary, quarters / 2**WEIGHT_BITS).clip(1, FARTHEST)
    # However far out a flagged row lies, another party's is no repeat of it, until its fellows show otherwise.
    is_essential = np.isin(counted, parties)[:, None] & (weights >= _ESSENTIAL) & (np.arange(len(fine)) < n_flagged)
    quarters[n_numbers:] *= metric.mismatch / 2**WEIGHT_BITS
    quarters = np.where(is_essential, np.maximum(quarters, np.ceil(REPEAT_DISTANCE * radii)), quarters)

    lows, highs = np.full((2, *own[:n_numbers].shape), -LARGEST_CODE)
    for signal in range(signals.n_plain):
        lows[signal], highs[signal] = _limits(signals.of_values, signal, own[signal], ordinary[signal])
    scores, median = np.maximum(lessons.rows.scores[fine], threshold), signals.of_findings.origins[0]
    highs[-1] = signals.of_findings.codes(0, scores + _SCORE_LEEWAY * (scores - median)) + 1
    own, quarters, lows, highs = (table.T.astype(np.int16, order="C") for table in (own, quarters, lows, highs))
    return ClearedRows(counted, own, quarters, lows, highs, (1 / radii).astype(np.float32))


class _Metric(NamedTuple):
    """Its codes and weights have shape (signals, rows): numbers first, then identities."""

    n_numbers: int
    mismatch: int

    def gaps(self, signal: int, own: np.ndarray, others: np.ndarray) -> np.ndarray:
        cells = own[signal, :, None]
        return (
            abs(cells - others[signal])
            if signal < self.n_numbers
            else np.int16(self.mismatch) * (cells != others[signal])
        )

    def distances(self, own: np.ndarray, others: np.ndarray, weights: np.ndarray) -> np.ndarray:
        total, weights = np.zeros((own.shape[1], others.shape[-1]), np.float32), weights.astype(np.float32)
        for signal in range(len(own)):
            total += self.gaps(signal, own, others) * weights[signal, :, None]
        return total

    def radii(self, own: np.ndarray, ordinary: np.ndarray, weights: np.ndarray) -> np.ndarray:
        ascending = np.sort(self.distances(own, ordinary, weights))
        return ascending[:, int(_RADIUS_SHARE * ordinary.shape[1])] + _LEAST_RADIUS * self.mismatch * weights.sum(
            axis=0
        )

    def weights(self, flagged: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
        """What a row's *fellows*, the cleared rows within its radius, differ in is no part of their pattern.

        One cleared rent payment clears only its near copies. Several that were paid by different cards clear any card.
        """
        even = np.ones(flagged.shape)
        distances = self.distances(flagged, flagged[:, :_FELLOW_ROWS], even)
        np.fill_diagonal(distances[:_FELLOW_ROWS], np.inf)
        nearest = np.argsort(distances, kind="stable")[:, :_FELLOWS]
        fellows = flagged[:, nearest]
        is_fellow = np.take_along_axis(distances, nearest, axis=1) < self.radii(flagged, ordinary, even)[:, None]
        among = np.array([(self.gaps(signal, flagged, fellows) * is_fellow).sum(axis=1) for signal in range(len(even))])
        usual = np.array([self.gaps(signal, flagged, ordinary).mean(axis=1) for signal in range(len(even))])
        # The row counts as a fellow of its own, so that one other proves little.
        return (1 - among / (1 + is_fellow.sum(axis=1)) / np.minimum(usual + 1, self.mismatch)).clip(
            1 / 2**WEIGHT_BITS, 1
        )


def _limits(scales: Scales, signal: int, codes: np.ndarray, ordinary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes of numbers a few times as far from the median as these. An amount is also held to its own size."""
    numbers, median, zero = scales.numbers(signal, codes), scales.origins[signal], scales.codes(signal, np.zeros(1))
    reach = _TIMES_AS_FAR * np.maximum(abs(numbers - median), scales.spreads[signal] / 2)
    ends = np.array([median - reach, median + reach])
    if np.mean((ordinary < zero - 1) & (ordinary != scales.empties[signal])) < _FEW_NEGATIVE:
        size = np.where(abs(codes - zero) > 1, _TIMES_AS_FAR * abs(numbers), np.inf)
        ends = ends.clip(-size, size)
    lows, highs = scales.codes(signal, ends)
    return np.minimum(lows - 1, codes), np.maximum(highs + 1, codes)
