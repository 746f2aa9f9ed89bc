"""How each column was treated, with the columns that were treated alike on one line."""

from typing import NamedTuple

from oddrow.columns.layout import Layout

_MAX_LINES = 60


class Treatment(NamedTuple):
    names: list[str]
    role: str
    remark: str
    is_used: bool


def treatments(layout: Layout) -> list[Treatment]:
    """The used columns first. Where the remarks would take too many lines, each role gets one, without them."""
    summary, used = layout.schema.summary(), set(layout.input_names)
    has_room = len({(role, remark) for _, role, remark in summary}) <= _MAX_LINES
    groups: dict[tuple[str, str, bool], list[str]] = {}
    for name, role, remark in sorted(summary, key=lambda line: line[0] not in used):
        groups.setdefault((role, remark if has_room else "", name in used), []).append(name)
    return [Treatment(names, *treatment) for treatment, names in groups.items()]
