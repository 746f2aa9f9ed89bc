"""Says what rows like an odd one have instead, where its cells are odd only together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddrow.reasons.record import Cell, Reason
from oddrow.reasons.rows import Rows
from oddrow.text.spans import span

_LIKE_ROWS = 21  # the fewest whose 5th and 95th percentiles leave out a row at each end


@dataclass(frozen=True, eq=False)
class Examples:
    """The numbers of a few training rows, by column."""

    cells: Mapping[int, np.ndarray]

    def specific(self, rows: Rows, row: int, reason: Reason) -> Reason:
        """A combination as one cell against the rows that are near in another, if any pair of its cells shows that."""
        if reason.kind != "combination" or len(next(iter(self.cells.values()), ())) < 2 * _LIKE_ROWS:
            return reason
        names = rows.layout.schema.names
        first = names.index(reason.cells[0].column)
        if first not in self.cells:
            return reason
        others = [*(names.index(cell.column) for cell in reason.cells[1:]), self._closest(first)]
        found = [self._beside(rows, row, first, other) for other in others if other in self.cells and other != first]
        beyond, best = max(found, key=lambda one: one[0], default=(0, reason))
        return best if beyond > 0 else reason

    def _beside(self, rows: Rows, row: int, index: int, other: int) -> tuple[float, Reason]:
        """How far a cell lies outside the range of the rows nearest in the ``other`` column, and the reason."""
        value, given = rows.values.item(row, index), rows.values.item(row, other)
        gaps = np.abs(self.cells[other] / 2 - given / 2)
        like = gaps <= np.sort(gaps)[_LIKE_ROWS - 1]
        if not like.any():  # the other cell is empty
            return 0, Reason("combination", ())
        own, theirs = np.sort(self.cells[index][like]), np.append(self.cells[other][like], given)
        low, high = (_rounded(rows, index, own[at]) for at in (len(own) // 20, -1 - len(own) // 20))
        ends = span(*(rows.shown(other, _rounded(rows, other, end)).text for end in (theirs.min(), theirs.max())))
        cells, usual = (rows.cell(row, index), rows.cell(row, other)), (rows.shown(index, low), rows.shown(index, high))
        beyond = 0 if cells[0].text in (usual[0].text, usual[1].text) else max(low - value, value - high)
        return beyond, Reason("combination", cells, (Cell(cells[1].column, ends, ends),), usual)

    def _closest(self, index: int) -> int:
        """The column that moves most closely with this one."""
        indexes = list(self.cells)
        closeness = np.abs(self._ranks @ self._ranks[indexes.index(index)])
        closeness[indexes.index(index)] = -1
        return indexes[closeness.argmax()]

    @cached_property
    def _ranks(self) -> np.ndarray:
        ranks = np.array([np.sort(cells).searchsorted(cells) for cells in self.cells.values()], np.float64)
        ranks -= ranks.mean(axis=1, keepdims=True)
        return ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1)


def _rounded(rows: Rows, index: int, value: float) -> float:
    """The examples are kept only to about four digits, so they need the column's own rounding back."""
    decimals = rows.layout.schema.columns[index].decimals
    return round(float(value), decimals) if decimals >= 0 else float(value)
