"""The one place where reasons become words. To add a kind of reason, add its phrase."""

from collections.abc import Callable, Sequence

from oddrow.reasons.record import Cell, Reason
from oddrow.reasons.rule_phrases import RULE_PHRASES
from oddrow.reasons.verdict_phrases import VERDICT_PHRASES
from oddrow.text.plurals import counted
from oddrow.text.spans import duration, span


def sentence(reasons: Sequence[Reason]) -> str:
    """A row's reasons as one line."""
    clauses = [PHRASES[reason.kind](reason) for reason in reasons]
    for place in range(1, len(reasons)):
        named = _named(reasons[place])
        if reasons[place].cells == reasons[place - 1].cells and clauses[place].startswith(f"{named} is "):
            clauses[place] = "it" + clauses[place].removeprefix(named)
    return ". Also ".join(clauses) or "nothing stands out"


def where(peers: Sequence[Cell]) -> str:
    """Such as "where category is coffee"; nothing where a cell was compared with all rows."""
    return "where " + " and ".join([f"{cell.column} is {cell.text}" for cell in peers]) if peers else ""


def usual(reason: Reason) -> str:
    """Such as "2.90 to 7.40"."""
    return span(reason.usual[0].text, reason.usual[-1].text)


def _named(reason: Reason) -> str:
    return " with ".join([f"{cell.column} {cell.text}" for cell in reason.cells])


def _out_of_range(reason: Reason) -> str:
    among = f"{where(reason.peers)} " if reason.peers else ""
    return f"{_named(reason)}; {among}it is usually {usual(reason)}"


def _entity(reason: Reason) -> str:
    return f"this {reason.peers[0].column}"


def _difference(reason: Reason) -> str:
    change = reason.facts["difference"]
    side = "above" if change > 0 else "below"
    return f"{_named(reason)} is {_rounded(abs(change))} {side} the usual for {_entity(reason)}{_so_far(reason)}"


def _so_far(reason: Reason) -> str:
    return f" ({usual(reason)} over its earlier rows)" if reason.usual else ""


def _share(reason: Reason, rows: str = "rows") -> str:
    """Such as " (0.3% of rows)"."""
    if (share := reason.facts.get("share")) is None:
        return ""
    return f" ({_rounded(100 * share)}% of {rows})" if share else f" (none of the {rows} sampled in training)"


def _combination(reason: Reason) -> str:
    if reason.peers:
        return f"{_named(reason)}; {where(reason.peers)}, {reason.cells[0].column} is usually {usual(reason)}"
    ends = zip(reason.usual[::2], reason.usual[1::2], strict=True)
    ranges = {low.column: f" (usually {span(low.text, high.text)})" for low, high in ends}
    named = " with ".join([f"{cell.column} {cell.text}{ranges.get(cell.column, '')}" for cell in reason.cells])
    return f"{named} is a rare combination" if len(reason.cells) > 1 else f"{named} is rare in rows otherwise like this"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if 10 <= number < 1e15 else f"{number:.2g}"


PHRASES: dict[str, Callable[[Reason], str]] = {
    "unreadable": lambda r: f"{r.cells[0].column} '{r.cells[0].text}' cannot be read as a {r.facts['role']}",
    "out_of_range": _out_of_range,
    "rare": lambda r: f"{_named(r)} is rare ({r.facts['rows']:,} of {r.facts['of']:,} rows)",
    "rare_pair": lambda r: (
        f"{_named(r)} is rare {where(r.peers)}".rstrip() + _share(r, "such rows" if r.peers else "rows")
    ),
    "new": lambda r: f"{_named(r)} is new: it was not seen in training",
    "empty": lambda r: f"{r.cells[0].column} is empty{_share(r)}; it is usually filled",
    "filled": lambda r: f"{_named(r)} is filled in{_share(r)}; it is usually empty",
    "hour": lambda r: f"{_named(r)} is at an hour with few rows{_share(r)}",
    "weekday": lambda r: f"{_named(r)} is on a {r.facts['weekday']}, a day with few rows{_share(r)}",
    "time": lambda r: f"{_named(r)} stands out by its {r.facts['part']}",
    "combination": _combination,
    "isolated": lambda r: f"{_named(r)} has few values near it" + (f"; it is usually {usual(r)}" if r.usual else ""),
    # Against the entity's earlier rows.
    "no_history": lambda r: f"too few earlier rows for {_entity(r)}",
    "gap": lambda r: f"{duration(r.facts['seconds'])} after the previous row for {_entity(r)}",
    "burst": lambda r: f"{counted(r.facts['rows'], 'earlier row')} for {_entity(r)} within the {r.facts['window']}",
    "ratio": lambda r: f"{_named(r)} is {_rounded(r.facts['ratio'])} times the usual for {_entity(r)}{_so_far(r)}",
    "difference": _difference,
    "first": lambda r: f"{_named(r)} is {'new' if r.facts['is_new'] else 'no surprise'} for {_entity(r)}",
    **RULE_PHRASES,
    **VERDICT_PHRASES,
}
