"""Cells with two readings, such as 1.234 and 01/02/2024, and the evidence that picks one.

A cell with one reading is read that way wherever it stands. Only the others depend on the rest of the file.
"""

import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.errors import OddrowError
from oddrow.tables.cells.shapes import Form, read_all, read_one, shape_of, shapes_of
from oddrow.tables.cells.words import looks_like_value
from oddrow.tables.table import HEAD_ROWS, ReadOptions, Table
from oddrow.text.escaping import quoted


class Dilemma(NamedTuple):
    """Two conventions for writing one kind of value."""

    conventions: tuple[str, str]
    form_of: Callable[[str], Form | None]
    telling: str  # a pattern that every cell which shows its convention matches
    stated: Callable[[ReadOptions], str]
    default: str  # where nothing tells, and the cells are from no file
    question: str
    shapes_tell: bool = False  # whatever the digits are, which leaves far fewer cells to read

    def read(self, text: pl.Series) -> np.ndarray:
        """A row of values for each convention, NaN where it does not fit."""
        return read_all(text, self.form_of)

    def readings(self, cell: str) -> tuple[float, float]:
        return read_one(cell, self.form_of(shape_of(cell)))

    def reads(self, cell: str) -> bool:
        return not all(map(math.isnan, self.readings(cell)))

    def votes(self, readings: np.ndarray) -> set[str]:
        """The conventions that some cell can only be read by."""
        fits = readings == readings
        return {convention for convention, own in zip(self.conventions, fits > fits[::-1], strict=True) if own.any()}

    def value(self, cell: str, options: ReadOptions, record: Iterable[object], trained: str) -> float | None:
        """One cell of a record, as ``read_cells`` reads a table of that row. None if nothing settles it."""
        first, second = self.readings(cell)
        if first == second or math.isnan(first) or math.isnan(second):
            return second if math.isnan(first) else first
        others = (other for other in record if isinstance(other, str) and other is not cell)
        shown = [self.readings(other) for other in others if re.search(self.telling, other) and looks_like_value(other)]
        convention = (
            self.stated(options) or (shown and only(self.votes(np.transpose(shown)))) or trained or self.default
        )
        return (first, second)[self.conventions.index(convention)] if convention in self.conventions else None


def head_votes(table: Table, dilemma: Dilemma) -> set[str]:
    """The conventions that the file's first rows show, in columns that hold this kind of value."""
    origin, key = table.origin, (dilemma.question, "")
    if key not in origin.settled:
        head = (table.frame if origin.head is None else origin.head).select(pl.col(pl.String))
        head = head.head(min(HEAD_ROWS, 20 + 5 * HEAD_ROWS // max(1, head.width)))
        filled = ([cell for cell in column if cell] for column in head.to_dict(as_series=False).values())
        cells = pl.Series([cell for column in filled if _mostly_values(column[:3]) for cell in column], dtype=pl.String)
        cells = cells.filter(cells.str.contains(dilemma.telling))
        cells = (shapes_of(cells) if dilemma.shapes_tell else cells).unique()
        origin.settled[key] = dilemma.votes(dilemma.read(cells)) if len(cells) else set()
    return origin.settled[key]


def _mostly_values(cells: list[str]) -> bool:
    return 2 * sum(map(looks_like_value, cells)) > len(cells)


def only(votes: set[str]) -> str:
    """The convention, if the votes agree on one."""
    return next(iter(votes)) if len(votes) == 1 else ""


def seen_convention(table: Table, name: str, dilemma: Dilemma) -> str:
    """The convention that reading a column has shown it to follow, if any."""
    return only(table.origin.settled.get((dilemma.question, name), set()))


def read_cells(
    table: Table, text: pl.Series, rows: np.ndarray, dilemma: Dilemma, given: str, fallback: Callable[[], str]
) -> np.ndarray:
    """The values of some rows of a column, NaN where unreadable.

    Ambiguous cells follow the ``given`` convention, else the rest of their column, else the ``fallback``.
    """
    cells = text.gather(rows)
    spellings = cells.unique()
    readings = dilemma.read(spellings)
    first, second = readings[0], readings[1]
    votes = table.origin.settled.setdefault((dilemma.question, text.name), set())
    votes |= dilemma.votes(readings)
    values = np.where(np.isnan(first), second, first)
    if (ambiguous := (first != second) & ~np.isnan(first) & ~np.isnan(second)).any():
        if not given and not votes:
            votes |= _look_ahead(table, text.name, dilemma)
        if not (convention := given or (only(votes) if votes else fallback())):
            row = int(rows[cells.is_in(spellings.filter(ambiguous).implode()).arg_true()[0]])
            raise OddrowError(f"{table.where(text.name, row)}: {quoted(text[row])} {dilemma.question}")
        if convention == dilemma.conventions[1]:
            values = np.where(ambiguous, second, values)
    return cells.replace_strict(spellings, pl.Series(values), return_dtype=pl.Float64).to_numpy()


def _look_ahead(table: Table, name: str, dilemma: Dilemma) -> set[str]:
    """The votes of the first part of the file that has any. The file is searched once, not once a batch."""
    key = (f"looked ahead: {dilemma.question}", name)
    if key not in table.origin.settled:
        votes = (dilemma.votes(dilemma.read(part[name].cast(pl.String).unique())) for part in table.whole_file())
        table.origin.settled[key] = next(filter(None, votes), set())
    return table.origin.settled[key]
