"""The phrases for a broken rule. Each gives the cell, the value that the rule expected, and what that rests on."""

import math
from collections.abc import Callable

from oddrow.reasons.record import Reason
from oddrow.text.spans import duration


def share_of_rows(share: float) -> str:
    """Such as "99.9% of rows". It is rounded down, so that only a rule without a break holds in all of them."""
    if share >= 1:
        return "every row"
    digits = max(0, math.ceil(-math.log10(1 - share) - 2 - 1e-9), int(share > 0.9))
    return f"{math.floor(share * 10 ** (digits + 2) + 1e-6) / 10**digits:.{digits}f}% of rows"


def offset(seconds: float) -> str:
    """Such as "3 days after"."""
    return f"{duration(abs(seconds))} {'after' if seconds > 0 else 'before'}" if seconds else "the same as"


def _cell(reason: Reason) -> str:
    return f"{reason.cells[0].column} {reason.cells[0].text}"


def _where(reason: Reason) -> str:
    return "".join([f"where {cell.column} is {cell.text} " for cell in reason.peers])


def _holds(reason: Reason) -> str:
    share = reason.facts["holds"]
    return share_of_rows(share) if share < 1 else "every training row"


def _formula(reason: Reason) -> str:
    expected = f"{reason.facts['formula']} is {reason.usual[0].text} {_where(reason)}".rstrip()
    return f"{_cell(reason)}, but {expected}; that holds in {_holds(reason)}"


def _peers(reason: Reason) -> str:
    formula = f"{reason.facts['formula']}, which is " if reason.facts["formula"] else "about "
    return f"{_cell(reason)}; {_where(reason)}it is usually {formula}{reason.usual[0].text}"


def _gap(reason: Reason) -> str:
    found, usual, other = offset(reason.facts["seconds"]), offset(reason.facts["usual_seconds"]), reason.facts["other"]
    return f"{_cell(reason)} is {found} {other} {reason.facts['other_time']}; {_where(reason)}it is usually {usual} it"


def _order(reason: Reason) -> str:
    earlier = f"{reason.facts['other']} {reason.usual[0].text}"
    return f"{_cell(reason)} is before {earlier}; they are in order in {_holds(reason)}"


def _match(reason: Reason) -> str:
    usual = reason.usual[0].text if reason.usual else "another"
    rule = f"{reason.peers[0].column} determines {reason.cells[0].column} in {_holds(reason)}"
    return f"{_cell(reason)}, but {_where(reason)}it is usually {usual}; {rule}"


def _shape(reason: Reason) -> str:
    cell, facts = reason.cells[0], reason.facts
    return f"{cell.column} '{cell.text}' has {facts['shape']}; it has {facts['usual_shape']} in {_holds(reason)}"


RULE_PHRASES: dict[str, Callable[[Reason], str]] = {
    "formula": _formula,
    "peers": _peers,
    "time_gap": _gap,
    "order": _order,
    "match": _match,
    "shape": _shape,
}
