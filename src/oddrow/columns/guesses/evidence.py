"""What is known of one column while its role is being guessed."""

import dataclasses
import functools

import numpy as np
import polars as pl

from oddrow.columns.census import Census
from oddrow.columns.column import Column
from oddrow.columns.guesses.categories import guess_names
from oddrow.columns.schema import Unused
from oddrow.runtime import progress
from oddrow.tables.cells.words import Hint
from oddrow.tables.table import HEAD_ROWS, Table
from oddrow.text.escaping import quoted

# The role, and the values if the guess had to read them.
Guess = tuple[Column | Unused, pl.Series | None]


@dataclasses.dataclass
class Evidence:
    """One column under inspection. ``role`` is the user's choice, if they made one."""

    table: Table
    census: Census
    cells: pl.Series
    hint: Hint
    role: str = ""
    merged: bool = False
    plain: pl.Series | None = None  # text cells as parsed by cast_plain
    units: Column | None = None  # once guessed: the category of a number's currencies or units, if it mixes them
    _as_names: dict[Hint, Column | Unused] = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.cells.name.strip()

    @functools.cached_property
    def counts(self) -> pl.DataFrame | None:
        return self.census.counts(self.cells.name, self.merged)

    @functools.cached_property
    def unsampled_words(self) -> pl.DataFrame | None:
        """For a sample, the census of the cells without a digit, some of which it may have missed."""
        return None if self.table.is_whole else self.census.words(self.cells.name, self.merged)

    @property
    def is_plain(self) -> bool:
        """Whether this is text that holds nothing but plain numbers."""
        if self.plain is None or self.plain.null_count() != self.cells.null_count():
            return False
        return self.unsampled_words is None or self.unsampled_words.is_empty()

    @functools.cached_property
    def sample(self) -> pl.Series:
        """Filled cells of random rows, since even steps through a sorted table never meet a value twice."""
        cells = self.cells.drop_nulls()
        return cells[np.random.default_rng(0).choice(len(cells), min(len(cells), 10 * HEAD_ROWS), replace=False)]

    @functools.cached_property
    def head(self) -> pl.Series:
        """The first cells as they were typed, since a reader may have parsed the column."""
        head = self.cells if self.table.origin.head is None else self.table.origin.head.get_column(self.cells.name)
        return head.drop_nulls().head(HEAD_ROWS) if head.dtype == pl.String else pl.Series(dtype=pl.String)

    @functools.cached_property
    def padded(self) -> float:
        """The share of cells with leading zeros. One 0450 is a slip."""
        count = int(self.head.str.contains(r"^ *-?0([0-9]+[1-9]|[1-9][0-9])[0-9]* *$").sum()) if len(self.head) else 0
        return count / len(self.head) if count > max(1, len(self.head) / 50) else 0

    def as_names(self) -> Guess:
        if self.hint not in self._as_names:
            self._as_names[self.hint] = guess_names(self.name, self.hint, self.sample, lambda: self.counts)
        return self._as_names[self.hint], None

    def first(self, cells: list[str]) -> tuple[str, str]:
        """Where the first of these cells is, and which it is. A sample may lack them all."""
        if not len(rows := self.cells.is_in(pl.Series(cells).implode()).arg_true()):
            return f"{self.table.name}, column {quoted(self.name)}", cells[0]
        return self.table.where(self.cells.name, rows[0]), self.cells[rows[0]]

    def note(self, cells: list[str], what: str) -> None:
        where, cell = self.first(cells)
        progress.listener().note(f"{where}: {quoted(cell)} {what}")
