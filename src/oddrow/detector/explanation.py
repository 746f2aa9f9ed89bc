"""Why some rows score as they do, in numbers, as records and in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddrow.detector.fitted import FittedDetector
from oddrow.detector.unreadable import Readable
from oddrow.reasons import wording
from oddrow.reasons.record import Reason
from oddrow.reasons.rows import Rows


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each part is worked out when it is first asked for."""

    detector: FittedDetector
    values: np.ndarray
    read_cells: Callable[[], Mapping[str, Any]]  # these rows as they came, by column; called only to quote a cell

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The input columns that the model uses, in the order of ``contributions``."""
        return tuple(self.detector.layout.input_names)

    @cached_property
    def contributions(self) -> np.ndarray:
        """One contribution for each row and input column; positive means to blame."""
        values, rows, columns = self._readable
        blame = self.detector.model.contributions(values)
        # An unreadable cell is enough alone to flag its row, so it outweighs the rest together.
        blame[rows, columns] += 1 + 2 * np.abs(blame[rows]).sum(axis=1)
        return self.detector.layout.to_input_columns(blame)

    @property
    def top_columns(self) -> list[str]:
        columns = self.detector.inputs
        return [columns[source] for source in self.detector.layout.sources[self._found[0]]]

    @property
    def records(self) -> list[tuple[Reason, ...]]:
        """Each row's reasons, the strongest first."""
        return self._found[1]

    @cached_property
    def reasons(self) -> list[str]:
        """Each row's reasons as one sentence."""
        return list(map(wording.sentence, self.records))

    def text(self, row: int, index: int) -> str:
        """A cell of an input column, in the user's units."""
        return self._rows.cell(row, index).text

    def usual(self, row: int, index: int) -> tuple[str, str]:
        """The range that a cell is held against, and the category that it is particular to, if any: both in words."""
        reason = self._rows.out_of_range(row, index, self.detector.model.usual(self._rows, row, index))
        return wording.usual(reason), wording.where(reason.peers)

    @cached_property
    def _readable(self) -> Readable:
        return Readable.of(self.values)

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.detector.layout, self.detector.profile, self._readable.values, self.read_cells)

    @cached_property
    def _found(self) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
        if not len(self.values):
            return np.empty(0, np.int64), []
        top, records = self.detector.model.reasons(self._rows)
        for row, index in zip(self._readable.rows[::-1], self._readable.columns[::-1], strict=True):
            unreadable = self._rows.unreadable(row, index)
            # The model saw an empty cell, so only what it says of the other columns holds.
            columns = self.detector.schema.columns
            emptied = {column.name for column in columns if column.input == columns[index].input}
            others = (one for one in records[row] if one.kind != "combination" and one.columns[0] not in emptied)
            top[row], records[row] = index, (unreadable, *others)
        return top, records
