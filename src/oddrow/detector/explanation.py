"""Why some rows score as they do, in numbers and in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from oddrow.reasons.wording import usual_range
from oddrow.tables.cells.words import name_key

if TYPE_CHECKING:
    from oddrow.detector.fitted import FittedDetector


@dataclass(frozen=True, eq=False)
class Explanation:
    """The contributions and the sentences are each worked out when they are first asked for."""

    detector: "FittedDetector"
    values: np.ndarray
    read_cells: Callable[[], Mapping[str, Any]]  # these rows as they came, by column; only to quote a new category

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The input columns that the model uses, in the order of ``contributions``."""
        return tuple(self.detector.schema.names)

    @cached_property
    def contributions(self) -> np.ndarray:
        """One contribution for each row and input column; positive means to blame."""
        return self.detector.layout.to_input_columns(self.detector.model.contributions(self.values))

    @property
    def top_columns(self) -> list[str]:
        columns = self.columns
        return [columns[source] for source in self.detector.layout.sources[self._worded[0]]]

    @property
    def reasons(self) -> list[str]:
        return self._worded[1]

    def text(self, row: int, index: int) -> str:
        """A cell of an input column, in the user's units. A word that training never had is quoted as it came."""
        column, value = self.detector.schema.columns[index], self.values.item(row, index)
        if not (value < 0 and column.is_worded):
            return column.format(value)
        namesakes = self._cells.get(name_key(column.name), [])
        typed = (str(cells[row]).strip() for cells in namesakes if cells[row] not in (None, ""))
        return next(typed, "") or column.format(value)

    def cell(self, row: int, index: int) -> str:
        """The same after its column's name, such as "amount 900.00"."""
        return f"{self.columns[index]} {self.text(row, index)}"

    def where(self, row: int, index: int) -> str:
        """Such as "where category is coffee"."""
        return f"where {self.columns[index]} is {self.text(row, index)}"

    def usual(self, row: int, index: int) -> tuple[str, str]:
        """The range that a cell is held against, and the category that it is particular to, if any: both in words."""
        low, high, parent = self.detector.model.usual(self, row, index)
        if (words := self._ranges.get((index, low, high))) is None:
            words = self._ranges[index, low, high] = usual_range(self.detector.schema.columns[index], low, high)
        return words, "" if parent is None else self.where(row, parent)

    def out_of_range(self, row: int, index: int) -> str:
        """The clause for a number or a date that is far from usual."""
        usual, where = self.usual(row, index)
        return f"{self.cell(row, index)}; {where}{' ' * bool(where)}it is usually {usual}"

    def rarity(self, row: int, index: int) -> str:
        """The clause for a category that is rare or new."""
        schema, code = self.detector.schema, self.values.item(row, index)
        counts = schema.columns[index].counts
        if 0 <= code < len(counts):
            return f"{self.cell(row, index)} is rare ({counts[int(code)]:,} of {schema.n_rows:,} rows)"
        return f"{self.cell(row, index)} is new: it was not seen in training"

    @cached_property
    def _ranges(self) -> dict[tuple[int, float, float], str]:
        """Those worded so far, since many rows share each."""
        return {}

    @cached_property
    def _cells(self) -> dict[str, list[Any]]:
        by_key: dict[str, list[Any]] = {}
        for name, cells in self.read_cells().items():
            by_key.setdefault(name_key(name), []).append(cells)
        return by_key

    @cached_property
    def _worded(self) -> tuple[np.ndarray, list[str]]:
        return self.detector.model.reasons(self) if len(self.values) else (np.empty(0, np.int64), [])
