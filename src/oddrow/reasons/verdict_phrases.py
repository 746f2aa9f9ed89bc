"""The phrase for a row that verdicts have moved."""

from collections.abc import Callable

from oddrow.reasons.record import Reason
from oddrow.text.plurals import counted

ASPECTS = {
    "value": "{}",
    "shape": "the shape of {}",
    "rarity": "the rarity of {}",
    "hour": "the hour of {}",
    "weekday": "the weekday of {}",
    "history": "the history of {}",
    "residual": "how far {} is from its rule",
    "oddness": "how odd it is",
}


def _like_reviewed(reason: Reason) -> str:
    facts = reason.facts
    *others, last = (ASPECTS[kind].format(name) for kind, name in zip(facts["aspects"], reason.columns, strict=True))
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"like {counted(facts['rows'], facts['verdict'] + ' row')} in {listed}"


VERDICT_PHRASES: dict[str, Callable[[Reason], str]] = {"like_reviewed": _like_reviewed}
