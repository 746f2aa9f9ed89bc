"""Makes a taught model from an untaught one, its background and all its lessons.

Nothing is carried from one round to the next but the lessons, so the order in which verdicts came does not matter.
The weights were chosen on half of the public sets that ``benchmarks.learning`` reviews. Those that were halved or
doubled there moved average precision by no more than another seed does, about 0.01.
"""

from dataclasses import replace

import numpy as np

from oddrow.feedback.clearing import REPEAT_DISTANCE, clear
from oddrow.feedback.grower import grow_trees
from oddrow.feedback.parties import PARTY_VALUES, give_slots, track_record
from oddrow.methods.model import Model
from oddrow.methods.taught.background import UNKNOWN, CodedBackground
from oddrow.methods.taught.blend import Blend
from oddrow.methods.taught.model import Lessons, TaughtModel
from oddrow.methods.taught.signals import CodedRows

_FOLDS = 5  # so that a cleared row is still held against most of the others
_CONTRAST_ROWS = 2048  # of the background, which the trees share out

_FOR_ODDNESS = _FOR_NOVELTY = 0.05  # about the chance that an unreviewed row is an anomaly in those sets
_LEAST_TRUST, _MOST_TRUST = 0.2, 1.5  # in oddness, as a multiple of that
_FLAG_LEVEL = 0.35  # above all the interest that an unflagged row can have
_LEAST_SCALE, _HALF_FADED = 0.4, 10  # of all these, and after how many confirmed rows; any less would flag too many
_GROSS_SPANS = 3  # times the way from the median to the threshold: so far past the cleared rows is as good as confirmed
_ODD_FROM, _HALF_ODD, _RARE = 0.6, 0.93, 0.99  # quantiles of the untaught score
_TAIL_STRETCH = 2.0  # a third of a radius then counts as a whole one
_EXPECTED_FINDS = 0.7  # for each wholly odd row reviewed; with fewer, oddness loses trust


def teach(untaught: Model, threshold: float, background: CodedBackground, lessons: Lessons, seed: int) -> TaughtModel:
    """``threshold`` is the untaught score from which a row stays flagged until one like it is cleared."""
    signals, slots = background.signals, give_slots(lessons)
    rows = lessons.rows.joined(background.rows[np.arange(min(len(background.rows), _CONTRAST_ROWS))])
    codes = slots.codes(rows)
    is_party = [own[0] == UNKNOWN or len(np.unique(own)) >= PARTY_VALUES for own in rows.identities[:, len(lessons) :]]
    parties = signals.n_scaled + np.flatnonzero(is_party)
    records = [track_record(codes[party, : len(rows)], lessons.verdicts) for party in parties]
    trees = grow_trees(codes[:, : len(rows)], lessons.verdicts, signals.n_scaled, parties, records, seed % 2**32)
    blend = _weigh(lessons, background.rows.scores, threshold)
    cleared = clear(signals, lessons, codes[:, : len(rows)], parties, threshold)
    return TaughtModel(untaught, 0, signals, lessons, slots, trees, cleared, blend)


def scores_as_new(model: TaughtModel, rows: CodedRows) -> np.ndarray:
    """The scores of training rows, except that one which was itself cleared is held only against the others.

    The oddest training rows are the ones that get reviewed. Next month's will be like them, and not the same.
    """
    codes, is_flagged = model.slots.codes(rows), rows.scores >= model.blend.flagged_from
    distances = model.cleared.nearest(codes, is_flagged)[: len(rows)]
    if len(own := np.flatnonzero(distances == 0)):
        theirs, folds = model.slots.codes(rows[own]), np.arange(len(model.cleared)) % _FOLDS
        each = [model.cleared[folds != fold].nearest(theirs, is_flagged[own]) for fold in range(_FOLDS)]
        distances[own] = np.max(each, axis=0)[: len(own)]
    return model.trees.likeness(codes)[: len(rows)] + model.blend.interest(np, rows.scores, distances)


def _weigh(lessons: Lessons, ordinary: np.ndarray, threshold: float) -> Blend:
    ascending = np.sort(ordinary)
    median, odd_from, half_odd, rare = (
        ascending.item(int(q * len(ordinary))) for q in (0.5, _ODD_FROM, _HALF_ODD, _RARE)
    )
    span = max(rare, threshold if threshold < np.inf else rare) - median or 1.0
    # The more rows are confirmed, the more the trees know, and the less all else should count beside them.
    found = float(lessons.verdicts.sum())
    scale = _LEAST_SCALE + (1 - _LEAST_SCALE) / (1 + found / _HALF_FADED)
    blend = Blend(
        odd_from=odd_from,
        odd_span=max(half_odd - odd_from, span / 100),
        flagged_from=threshold,
        gross_from=float(lessons.rows.scores[lessons.verdicts == 0].max(initial=median + span)),
        gross_span=_GROSS_SPANS * span / scale,
        flag_level=scale * _FLAG_LEVEL,
        for_oddness=_FOR_ODDNESS,
        for_novelty=scale * _FOR_NOVELTY,
        repeat_distance=REPEAT_DISTANCE,
        tail_stretch=_TAIL_STRETCH,
    )
    expected = _EXPECTED_FINDS * blend.oddness(np, lessons.rows.scores).sum()
    trust = float(np.clip((found + 1) / (expected + 1), _LEAST_TRUST, _MOST_TRUST))
    return replace(blend, for_oddness=scale * _FOR_ODDNESS * trust)
