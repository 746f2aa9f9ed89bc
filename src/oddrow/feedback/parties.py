"""Puts each column's identities in the order of their *track records*: their shares of confirmed rows.

One split on that order then separates all the vendors with a bad record, however many there are.
"""

import numpy as np

from oddrow.methods.taught.coding import LARGEST_CODE
from oddrow.methods.taught.model import Lessons
from oddrow.methods.taught.signals import Slots

PARTY_VALUES = 20  # a column with this many names parties, such as vendors, rather than kinds of row
_FOLDS = 10


def give_slots(lessons: Lessons) -> Slots:
    """Where there are too many identities, those of confirmed rows come first, and then those of the oddest."""
    order, kept, slots = np.lexsort((-lessons.rows.scores, lessons.verdicts == 0)), [np.zeros(0)], [np.zeros(0, int)]
    for identities in lessons.rows.identities:
        distinct, first_seen, places = np.unique(identities[order], return_index=True, return_inverse=True)
        chosen = np.sort(np.argsort(first_seen)[:LARGEST_CODE])
        records = _records(np.bincount(places, lessons.verdicts[order]), np.bincount(places))[chosen]
        kept.append(distinct[chosen])
        slots.append(1 + np.argsort(np.argsort(records, kind="stable")))
    return Slots(np.concatenate(kept), np.concatenate(slots).astype(np.int16), np.cumsum(list(map(len, kept))))


def track_record(slots: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """The slots that trees should learn from, for the rows with ``verdicts`` and then for ordinary ones.

    A reviewed row gets the slot that its party would have without its fold, or its own verdict would give it away.
    """
    own, size = slots[: len(verdicts)], int(slots.max()) + 1
    cells = np.arange(len(own)) % _FOLDS * size + own
    confirmed, reviewed = (np.bincount(cells, one, _FOLDS * size).reshape(_FOLDS, size) for one in (verdicts, None))
    records = _records(confirmed.sum(axis=0), reviewed.sum(axis=0))[1:]
    without = _records(confirmed.sum(axis=0) - confirmed, reviewed.sum(axis=0) - reviewed).ravel()[cells]
    clean = np.count_nonzero(records == 0)  # among those the order means nothing
    places = np.where((without > 0) & (own > 0), np.minimum(records.searchsorted(without) + 1, size - 1), 0)
    return np.maximum(np.append(places, slots[len(verdicts) :]), clean).astype(np.int16)


def _records(confirmed: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    return confirmed / (reviewed + 1)  # so that three of three is worse than one of one
