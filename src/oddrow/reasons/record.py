"""A reason as data, which programs can read and ``wording`` puts into words."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """A value in a column: a number, the text of a word or a time, or None for an empty cell."""

    column: str
    value: float | str | None
    text: str  # as a sentence shows it


class Reason(NamedTuple):
    """One thing that is odd about a row."""

    kind: str  # a key of ``wording.PHRASES``
    cells: tuple[Cell, ...]  # those at fault
    peers: tuple[Cell, ...] = ()  # it was compared with the rows that share these cells; without any, with all rows
    usual: tuple[Cell, ...] = ()  # what those rows have: one value, or the two ends of a range
    facts: Mapping[str, Any] = {}  # whatever else its kind's phrase quotes

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(cell.column for cell in self.cells)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {
            "kind": self.kind,
            "columns": list(self.columns),
            "values": [cell.value for cell in self.cells],
            "compared_with": {cell.column: cell.value for cell in self.peers},
            "usual": [cell.value for cell in self.usual],
            "facts": {name: _plain(fact) for name, fact in self.facts.items()},
        }


def _plain(fact: Any) -> Any:
    fact = fact.item() if hasattr(fact, "item") else fact
    return None if isinstance(fact, float) and not math.isfinite(fact) else fact
