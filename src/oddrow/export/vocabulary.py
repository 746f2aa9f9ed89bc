"""The text that a graph must recognise, recovered from what a model keeps of it: mostly hashes."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from oddrow.columns.column import UNSEEN, Column
from oddrow.columns.identity import cell_hashes
from oddrow.columns.keys import KeyColumn
from oddrow.columns.masks import CONTENTS, shapes
from oddrow.detector.fitted import FittedDetector
from oddrow.errors import OddrowError
from oddrow.export.inputs import cells_as_text, words_of
from oddrow.export.shape_patterns import Outline
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.auto.rules.scorers import Match
from oddrow.methods.model import Model
from oddrow.methods.taught.model import TaughtModel
from oddrow.tables.cells.locales import unit_name
from oddrow.tables.cells.words import BLANKS, NO_VALUE, category_key
from oddrow.tables.table import Table
from oddrow.text.escaping import quoted
from oddrow.text.plurals import counted

_MOST_NAMED = 4


class Words:
    """The spellings of one category's values, and of its empty cell."""

    def __init__(self, column: Column) -> None:
        self.name, self._column = column.input, column
        self.spellings: dict[str, float] = {}
        self._add([*sorted(NO_VALUE), *(() if column.salt else (*column.categories, *column.placeholders))])

    def search(self, table: Table) -> None:
        self._add(words_of(self._column, table).drop_nulls().unique().sort())

    def lacking(self) -> int:
        known = {value for value in self.spellings.values() if value == value}
        empty = {category_key(cell) for cell, value in self.spellings.items() if value != value} - BLANKS
        return len(self._column.categories) - len(known) + max(0, len(self._column.placeholders) - len(empty))

    def _add(self, cells: Iterable[str]) -> None:
        self.spellings |= {cell: code for cell in cells if (code := self._column.code(cell)) != UNSEEN}
        if self._column.source:  # EUR is also the euro sign
            from babel import Locale

            codes = ((name, self._column.code(unit_name(name))) for name in sorted(Locale("en").currency_symbols))
            self.spellings |= {name: code for name, code in codes if code != UNSEEN}


class Keys:
    """The spellings of those keys of one column that the model tells apart. All others are alike to it."""

    def __init__(self, key: KeyColumn, hashes: set[float]) -> None:
        self.name, self._key, self._wanted = key.name, key, hashes
        self.spellings = dict.fromkeys(sorted(BLANKS), math.nan)

    def search(self, table: Table) -> None:
        cells = cells_as_text(table, self.name, merged=True).drop_nulls().unique().sort()
        hashes = cell_hashes(cells, self._key.salt)
        rows = np.flatnonzero(np.isin(hashes, list(self._wanted)))
        self.spellings |= zip(cells[rows], hashes[rows].tolist(), strict=True)

    def lacking(self) -> int:
        return len(self._wanted.difference(self.spellings.values()))


class Shapes:
    """Those shapes of one column that the model tells apart."""

    def __init__(self, key: KeyColumn, hashes: set[float], examples: Iterable[str]) -> None:
        self.name, self._key, self._wanted = key.name, key, set() if key.level == CONTENTS else hashes
        self.outlines = {shape: Outline(mask) for shape, mask in key.known_masks.items() if not key.n_kept}
        self._add(pl.Series(list(examples), dtype=pl.String))

    def search(self, table: Table) -> None:
        self._add(cells_as_text(table, self.name, merged=True))

    def lacking(self) -> int:
        return len(self._wanted - self.outlines.keys())

    def _add(self, cells: pl.Series) -> None:
        for shape, row in zip(*np.unique(shapes(cells, self._key.detail), return_index=True), strict=True):
            if shape in self._wanted:
                self.outlines[float(shape)] = Outline.of(cells[int(row)], self._key.detail)


Vocabulary = dict[int, Words | Keys | Shapes]  # by the column of the values


def vocabulary(detector: FittedDetector, tables: Callable[[], Iterator[Table]]) -> Vocabulary:
    """``tables`` are read only for as long as something is lacking."""
    layout, columns = detector.layout, detector.schema.columns
    found: Vocabulary = {place: Words(one) for place, one in enumerate(columns) if one.role == "category"}
    for place, key in enumerate(layout.keys, layout.first_key):
        if key.is_needed:
            hashes = _remembered(detector.model, place)
            names = (name for one in columns if one.name == key.name and not one.salt for name in one.categories)
            found[place] = Keys(key, hashes) if key.kind == "key" else Shapes(key, hashes, names)
    open_ones, batches, searched = [one for one in found.values() if one.lacking()], tables(), dict[str, None]()
    while open_ones and (table := next(batches, None)) is not None:
        searched[table.name] = None
        for one in open_ones:
            if table.origin.match(one.name) is not None:
                one.search(table)
        open_ones = [one for one in open_ones if one.lacking()]
    if open_ones:
        raise _lack(open_ones, list(searched), bool(detector.n_verdicts))
    return found


def _remembered(model: Model, place: int) -> set[float]:
    """The hashes that a model compares a key column with."""
    hashes: list[np.ndarray] = []
    if isinstance(model, TaughtModel):
        signals = model.signals
        sources = zip(signals.identity_columns, signals.hash_columns or signals.identity_columns, strict=True)
        for signal, (column, hashed) in enumerate(sources):
            if hashed == place:  # behind a category, whose own codes are far below any likely hash
                own = model.slots.of(signal)[0]
                hashes.append(own[own >= (0 if column == place else 2**24)])
        model = model.untaught
    for rule in model.broken_rules.rules if isinstance(model, AutoModel) and model.broken_rules else ():
        hashes += [rule.keys] * (rule.group == place)
        hashes += [rule.usual, rule.others] if isinstance(rule, Match) and rule.target == place else []
    return {one for array in hashes for one in array.tolist() if one >= 0}


def _lack(open_ones: list[Words | Keys | Shapes], searched: list[str], is_taught: bool) -> OddrowError:
    each: dict[str, str] = {}
    for one in open_ones:
        count = counted(one.lacking(), "pattern" if isinstance(one, Shapes) else "value")
        each.setdefault(one.name, f"{count} of {quoted(one.name)}")
    what = ", ".join(list(each.values())[:_MOST_NAMED])
    what += f" and some of {counted(len(each) - _MOST_NAMED, 'more column')}" if len(each) > _MOST_NAMED else ""
    absent = f", and the text is not in {' or '.join(searched)}" if searched else ""
    needed = "the training table and the reviewed rows" if is_taught else "the training table"
    return OddrowError(
        f"the graph needs the text of {what}; the model keeps only hashes{absent}; "
        f"give {needed} with --table FILE, or as to_onnx(detector, table)"
    )
