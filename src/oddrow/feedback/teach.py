"""Makes a taught model from an untaught one, its background and all its lessons.

Nothing is carried from one round to the next but the lessons, so the order in which verdicts came does not matter.
The weights were chosen on half of the public sets that ``benchmarks.learning`` reviews. Halving or doubling one of
them there moves average precision by no more than another seed does.
"""

from dataclasses import replace

import numpy as np

from oddrow.feedback.grower import grow_trees
from oddrow.methods.model import Model
from oddrow.methods.taught.background import CodedBackground
from oddrow.methods.taught.blend import Blend
from oddrow.methods.taught.cleared import FARTHEST, ClearedRows
from oddrow.methods.taught.coding import LARGEST_CODE, TYPICAL_UNITS, Scales
from oddrow.methods.taught.model import Lessons, TaughtModel
from oddrow.methods.taught.signals import Signals, Slots

PARTY_VALUES = 20  # a column with this many names parties, such as vendors, rather than kinds of row
_CONTRAST_ROWS = 2048  # of the background, which the trees share out

_FOR_ODDNESS = _FOR_NOVELTY = 0.1  # a row that is a tenth like confirmed ones is worth as much as an odd or a new one
_MOST_TRUST = 1.5
_FLAG_LEVEL = 0.35  # above all the interest that an unflagged row can have
_ODD_FROM, _HALF_ODD, _RARE = 0.6, 0.93, 0.99  # quantiles of the untaught score
_EXPECTED_FINDS = 0.7  # for each wholly odd row reviewed; with fewer, oddness loses trust

_CLEARED_ROWS, _MOST_CLEARED_ROWS = 128, 2048  # scoring costs a distance to each, so only flagged ones pass the first
_RADIUS_ROWS, _RADIUS_SHARE = 128, 0.1  # a cleared row's radius holds a tenth of the ordinary rows
_LEAST_RADIUS = 0.02  # of the distance between two typical rows; it counts where many rows are equal
_REPEAT_DISTANCE = 0.6
_TIMES_AS_FAR = 4.0  # a monthly bill varies less than this, and a slipped decimal point more
_SCORE_LEEWAY = 1 / 3  # of a cleared row's score above the median
_FEW_NEGATIVE = 0.25  # in a column of amounts, where they are refunds; in one centred on zero they are half


def teach(untaught: Model, threshold: float, background: CodedBackground, lessons: Lessons, seed: int) -> TaughtModel:
    """``threshold`` is the untaught score from which a row stays flagged until one like it is cleared."""
    signals, slots = background.signals, _give_slots(lessons)
    rows = lessons.rows.joined(background.rows[np.arange(min(len(background.rows), _CONTRAST_ROWS))])
    codes = slots.codes(rows)
    n_values = np.array([len(np.unique(own)) for own in rows.identities[:, len(lessons) :]])
    parties = signals.n_scaled + np.flatnonzero(n_values >= PARTY_VALUES)
    trees = grow_trees(codes, lessons.verdicts, len(rows), signals.n_scaled, parties, seed % 2**32)
    blend = _weigh(lessons, background.rows.scores, threshold)
    cleared = _clear(signals, lessons, codes[:, : len(rows)], threshold)
    return TaughtModel(untaught, 0, signals, lessons, slots, trees, cleared, blend)


def _give_slots(lessons: Lessons) -> Slots:
    """Where there are too many identities, those of confirmed rows come first, and then those of the oddest."""
    order, each = np.lexsort((-lessons.rows.scores, lessons.verdicts == 0)), []
    for identities in lessons.rows.identities:
        distinct, first_seen = np.unique(identities[order], return_index=True)
        each.append(distinct[np.sort(np.argsort(first_seen)[:LARGEST_CODE])])
    return Slots(np.concatenate([np.zeros(0), *each]), np.cumsum([0, *map(len, each)]))


def _weigh(lessons: Lessons, ordinary: np.ndarray, threshold: float) -> Blend:
    ascending = np.sort(ordinary)
    median, odd_from, half_odd, rare = (
        ascending.item(int(q * len(ordinary))) for q in (0.5, _ODD_FROM, _HALF_ODD, _RARE)
    )
    span = max(rare, threshold if threshold < np.inf else rare) - median or 1.0
    blend = Blend(
        odd_from=odd_from,
        odd_span=max(half_odd - odd_from, span / 100),
        flagged_from=threshold,
        gross_from=float(lessons.rows.scores[lessons.verdicts == 0].max(initial=median + span)),
        gross_span=span,
        flag_level=_FLAG_LEVEL,
        for_oddness=_FOR_ODDNESS,
        for_novelty=_FOR_NOVELTY,
        repeat_distance=_REPEAT_DISTANCE,
    )
    expected = _EXPECTED_FINDS * blend.oddness(np, lessons.rows.scores).sum()
    trust = min(_MOST_TRUST, float((lessons.verdicts.sum() + 1) / (expected + 1)))
    return replace(blend, for_oddness=_FOR_ODDNESS * trust)


def _clear(signals: Signals, lessons: Lessons, codes: np.ndarray, threshold: float) -> ClearedRows:
    """The oddest of the fine rows, with every one that was flagged. ``codes`` are the lessons', then ordinary rows'."""
    fine = np.flatnonzero(lessons.verdicts == 0)
    fine = fine[np.argsort(-lessons.rows.scores[fine], kind="stable")]
    n_flagged = np.count_nonzero(lessons.rows.scores[fine] >= threshold)
    fine = fine[: np.clip(n_flagged, _CLEARED_ROWS, _MOST_CLEARED_ROWS)]
    counted = np.r_[: signals.n_plain, signals.score_signal, signals.n_scaled : len(signals)]
    n_numbers, mismatch = signals.n_plain + 1, round(TYPICAL_UNITS * signals.unit)
    own, ordinary = codes[np.ix_(counted, fine)].T.copy(), codes[counted, len(lessons) :][:, :_RADIUS_ROWS]
    own[:, n_numbers:][own[:, n_numbers:] == 0] = -1  # an identity without a slot matches none

    distances = np.zeros((len(fine), ordinary.shape[1]), np.int32)
    for place, (theirs, others) in enumerate(zip(own.T[:, :, None], ordinary, strict=True)):
        distances += abs(theirs - others) if place < n_numbers else mismatch * (theirs != others)
    radii = np.sort(distances)[:, int(_RADIUS_SHARE * distances.shape[1])] + _LEAST_RADIUS * mismatch * len(counted)

    lows, highs = np.empty((2, len(fine), n_numbers), np.int16)
    for signal in range(signals.n_plain):
        lows[:, signal], highs[:, signal] = _limits(signals.of_values, signal, own[:, signal], ordinary[signal])
    scores, median = np.maximum(lessons.rows.scores[fine], threshold), signals.of_findings.origins[0]
    lows[:, -1], highs[:, -1] = (
        -LARGEST_CODE,
        signals.of_findings.codes(0, scores + _SCORE_LEEWAY * (scores - median)) + 1,
    )
    return ClearedRows(counted, own, lows, highs, (1 / radii.clip(1, FARTHEST)).astype(np.float32), mismatch)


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
