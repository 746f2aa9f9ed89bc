"""What a review has found so far, and whether its finds are drying up."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from oddrow.review.marks import Standing
from oddrow.tables.read.verdicts import CHOICES
from oddrow.text.plurals import counted

CONFIRMED, FINE, UNSURE = CHOICES
RECENT = 20  # looks; if 1 in 7 were still a find, so many would come up empty less than 1 time in 20
_FEWEST = RECENT // 2
_MOST_POINTS = 200


class Trend(NamedTuple):
    headline: str
    evidence: str
    is_dry: bool = False


class Progress(NamedTuple):
    counts: Counter[str]  # by verdict
    trend: Trend
    curve: str  # the finds so far after each look, as the points of a line in a square of 100


def progress(standing: Standing) -> Progress:
    """A group that was marked at once counts as one look, or one key press could pass for a dry spell."""
    looks = {standing.actions[item]: one == CONFIRMED for item, one in standing.verdicts.items() if one != UNSURE}
    finds = list(looks.values())
    return Progress(Counter(standing.verdicts.values()), trend(finds), _curve(finds))


def trend(finds: Sequence[bool]) -> Trend:
    """From whether each look was a find, oldest first."""
    if len(finds) < _FEWEST:
        return Trend("Too early to tell", f"it takes {counted(_FEWEST - len(finds), 'more decision')}")
    n_recent = RECENT if not any(finds[-RECENT:]) else min(RECENT, max(_FEWEST, len(finds) // 2))
    earlier, recent = finds[:-n_recent], finds[-n_recent:]
    if not any(finds):
        return Trend("No finds yet", f"in {counted(len(finds), 'decision')}", len(finds) >= RECENT)
    if not any(recent) and len(recent) == RECENT:
        return Trend("Finds have dried up", f"none in the last {finds[::-1].index(True):,} decisions", True)
    evidence = f"{sum(recent)} in the last {len(recent)} decisions"
    if len(earlier) >= _FEWEST and 2 * sum(recent) / len(recent) <= sum(earlier) / len(earlier):
        return Trend("Finds are drying up", f"{evidence}; {sum(earlier):,} in the {len(earlier):,} before", True)
    return Trend("Still finding" if any(recent) else "Too early to tell", evidence)


def _curve(finds: Sequence[bool]) -> str:
    totals = [0, *itertools.accumulate(finds)]
    looks = [*range(0, len(finds), 1 + len(finds) // _MOST_POINTS), len(finds)]
    width, height = max(len(finds), _FEWEST), max(totals[-1], _FEWEST / 2)
    return " ".join(f"{100 * look / width:.1f},{100 - 100 * totals[look] / height:.1f}" for look in looks)
