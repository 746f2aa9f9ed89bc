"""The rows that are being explained, and the reasons that every method can give about their cells."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddrow.columns.layout import Layout
from oddrow.columns.profile import Profile
from oddrow.reasons.record import Cell, Reason
from oddrow.tables.cells.words import name_key
from oddrow.text.cards import masked

_RARE = 0.05  # of the rows: as many as lie beyond each end of a number's usual range
_LARGEST_EXPONENT = 700  # that a float can hold


class Usual(NamedTuple):
    """The range that a number or a time is held against."""

    low: float
    high: float
    parent: int | None = None  # the category column that the range is particular to


@dataclass(frozen=True, eq=False)
class Rows:
    """A ``row`` counts these rows, and an ``index`` the columns of their values."""

    layout: Layout
    profile: Profile
    values: np.ndarray
    read_cells: Callable[[], Mapping[str, Any]]  # the rows as they came, by column; called only to quote a word

    def typed(self, row: int, name: str) -> Cell:
        """A cell of any column of the table, as it came."""
        if (columns := self._listed.get(name)) is None:  # a series is slow to index
            columns = self._listed[name] = [_as_list(cells) for cells in self._typed.get(name_key(name), ())]
        for cells in columns:
            if (cell := cells[row]) is not None and cell == cell:
                whole = isinstance(cell, float) and cell.is_integer()
                if text := masked(" ".join(str(int(cell) if whole else cell).split())):
                    return Cell(name, text, text)
        return Cell(name, None, "empty")

    def cell(self, row: int, index: int) -> Cell:
        """A cell in the user's units. A word comes from the row itself, since a saved model knows only its hash."""
        index = self.layout.sources.item(index)
        column, value = self.layout.schema.columns[index], self.values.item(row, index)
        is_word = column.is_worded and (value < 0 or (value >= 0 and column.role == "category"))
        if (
            is_word
            and (cell := self.typed(row, column.input)).value is not None
            and (word := column.word_in(cell.text))
        ):
            return Cell(column.name, word, word)
        return self.shown(index, value)

    def shown(self, index: int, value: float) -> Cell:
        """Any value of a column, in the user's units."""
        if (cell := self._shown.get((index, value))) is None:  # many rows share each usual range
            column = self.layout.schema.columns[index]
            text = masked(column.format(float(value)))  # NumPy's floats round several times as slowly
            plain = None if math.isnan(value) else float(value + column.offset) if column.role == "number" else text
            cell = self._shown[index, value] = Cell(column.name, plain, text)
        return cell

    def against_profile(self, row: int, index: int) -> Reason:
        """What is odd about a cell beside its whole column, for a method that only knows which cells to blame."""
        value, empty, usual = self.values.item(row, index), self.profile.empty.item(index), self.profile.usual(index)
        is_usual = usual[0] <= value <= usual[1]
        if self.is_history(index):
            return self.in_combination(row, index) if is_usual else self.history(row, index)
        column = self.layout.schema.columns[index]
        if (empty if math.isnan(value) else 1 - empty) < _RARE:
            return self.emptiness(row, index)
        if math.isnan(value):
            return self.in_combination(row, index)
        if column.role == "category" or (column.is_worded and value < 0):
            is_rare = value < 0 or column.counts[int(value)] < _RARE * column.counts.sum()
            return self.rarity(row, index) if is_rare else self.in_combination(row, index)
        return self.in_combination(row, index) if is_usual else self.out_of_range(row, index, Usual(*usual))

    def out_of_range(self, row: int, index: int, usual: Usual) -> Reason:
        """A number or a date that is far from usual."""
        peers = () if usual.parent is None else (self.cell(row, usual.parent),)
        ends = self.shown(index, usual.low), self.shown(index, usual.high)
        return Reason("out_of_range", (self.cell(row, index),), peers, ends)

    def rarity(self, row: int, index: int) -> Reason:
        """A category that is rare or new."""
        schema, code, cells = self.layout.schema, self.values.item(row, index), (self.cell(row, index),)
        if 0 <= code < len(counts := schema.columns[index].counts):
            return Reason("rare", cells, facts={"rows": counts.item(int(code)), "of": schema.n_rows})
        return Reason("new", cells)

    def emptiness(self, row: int, index: int, share: float | None = None) -> Reason:
        """A cell that is oddly empty, or oddly filled. ``share`` is of the rows that are like it in that."""
        is_empty, empty = math.isnan(self.values.item(row, index)), self.profile.empty.item(index)
        share = (empty if is_empty else 1 - empty) if share is None else share
        return Reason("empty" if is_empty else "filled", (self.cell(row, index),), facts={"share": share})

    def unreadable(self, row: int, index: int) -> Reason:
        """A cell that is no number or time, in a column of those."""
        column = self.layout.schema.columns[index]
        return Reason("unreadable", (self.typed(row, column.name),), facts={"role": column.role})

    def in_combination(self, row: int, index: int) -> Reason:
        """A cell that is ordinary by itself."""
        source = self.layout.sources.item(index)
        is_number = self.layout.schema.columns[source].role == "number"
        usual = tuple(self.shown(source, end) for end in self.profile.usual(source)) if is_number else ()
        return Reason("combination" if self.values.shape[1] > 1 else "isolated", (self.cell(row, index),), (), usual)

    def is_history(self, index: int) -> bool:
        return len(self.layout.schema.columns) <= index < self.layout.first_key

    def history(self, row: int, index: int) -> Reason:
        """What a column that is derived from the entity's earlier rows found."""
        assert self.layout.history
        plan, value = self.layout.history.plan, self.values.item(row, index)
        kind, facts = _history_facts(plan.measures[index - len(self.layout.schema.columns)], value)
        source, usual = self.layout.sources.item(index), None
        if kind in ("ratio", "difference"):
            own = self.values.item(row, source)
            usual = own * math.exp(min(-value, _LARGEST_EXPONENT)) if kind == "ratio" else own - value
        peers = (Cell(plan.entity, "the same", "the same"),)  # the entity is private, and the row shows it
        return Reason(
            kind, (self.cell(row, index),), peers, () if usual is None else (self.shown(source, usual),), facts
        )

    @cached_property
    def _shown(self) -> dict[tuple[int, float], Cell]:
        return {}

    @cached_property
    def _listed(self) -> dict[str, list[list[Any]]]:
        return {}

    @cached_property
    def _typed(self) -> dict[str, list[Any]]:
        by_key: dict[str, list[Any]] = {}
        for name, cells in self.read_cells().items():
            by_key.setdefault(name_key(name), []).append(cells)
        return by_key


def _as_list(cells: Any) -> list[Any]:
    return cells if isinstance(cells, list) else cells.to_list()


def _history_facts(measure: str, value: float) -> tuple[str, dict[str, Any]]:
    if math.isnan(value):
        return "no_history", {}
    match measure:
        case "gap":
            return measure, {"seconds": math.expm1(value)}
        case "ratio":
            return measure, {"ratio": math.exp(min(value, _LARGEST_EXPONENT))}
        case "difference":
            return measure, {"difference": value}
        case "first":
            return measure, {"is_new": value > 0}
        case window:
            return "burst", {"rows": round(value), "window": window}
