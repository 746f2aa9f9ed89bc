"""What a row is read against: its peers, its entity's other rows, and the rows most like it."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddrow.cases import hints
from oddrow.columns.identity import entity_keys, numbered
from oddrow.detector.result import Scan
from oddrow.report.scan_listing import main_amount
from oddrow.text.cards import masked
from oddrow.text.escaping import printable

_MOST_CELL = 2000  # characters
_MOST_COMPARED = 40  # columns
_FOR_BLAMED = 3  # a row that differs in what is odd about this one says little about it
_FEWEST_NAMES = 4 * hints.FEWEST_PARTIES  # fewer values are kinds of thing, such as months or makes
_BOUNDING_ROWS = 2000


class Grid(NamedTuple):
    """Some rows' cells."""

    names: list[str]
    is_number: list[bool]
    rows: list[int]
    numbers: list[int]  # as users count rows
    lines: list[tuple[str, ...]]


class Surroundings:
    """A ``name`` is a column of the table in any spelling, and an ``index`` a column of the scan's values."""

    def __init__(self, scan: Scan) -> None:
        self.scan, self.table, self.values, self.schema = scan, scan.table, scan.values, scan.detector.schema
        self.columns = self.schema.columns
        self.indexes = {self.table.origin.match(one.name): at for at, one in enumerate(self.columns) if not one.source}
        self.amount = main_amount(scan.detector)
        self._codes: dict[str, np.ndarray] = {}

    @functools.cached_property
    def entity(self) -> str | None:
        """Whose rows these are: as the user said, or else the column that looks most like a card or a vendor."""
        if history := self.scan.detector.layout.history:
            return self.table.origin.match(history.entity)
        sizes = {one.name: math.inf for one in self.schema.unused if one.role == "entity"}
        sizes |= {one.name: len(one.counts) for one in self.columns if len(one.counts) >= hints.FEWEST_PARTIES}
        keys = {one.name for one in self.schema.unused if one.role in ("identifier", "text")}
        sizes |= {name: 0 for name in keys if hints.hints(name, hints.PARTY)}
        merits = {
            own: (hints.hints(name, hints.PARTY), size)
            for name, size in sizes.items()
            if not hints.hints(name, hints.NOT_PARTY) and (own := self.table.origin.match(name))
            if hints.hints(name, hints.PARTY) or size > _FEWEST_NAMES
        }
        return max(merits, key=merits.__getitem__, default=None)

    @functools.cached_property
    def time(self) -> int | None:
        if history := self.scan.detector.layout.history:
            return self.schema.index(history.time)
        dated = [at for at, one in enumerate(self.columns) if one.role == "time" and one.clock != "time"]
        return min(dated, key=lambda index: round(self.scan.detector.profile.empty[index], 1), default=None)

    @functools.cached_property
    def money(self) -> int | None:
        """The main amount, unless that is only the largest of some counts or measures."""
        if self.amount is None or (column := self.columns[self.amount]).percent:
            return None
        return self.amount if column.decimals == 2 or hints.hints(column.name, hints.AMOUNT) else None

    def is_telling(self, name: str) -> bool:
        """Whether a cell of this column says which row it is, without the column's name beside it."""
        if (index := self.index(name)) is None:
            return name == self.entity
        return (
            index in (self.money, self.time) or len(self.columns[index].counts) > _FEWEST_NAMES or name == self.entity
        )

    def index(self, name: str | None) -> int | None:
        return self.indexes.get(self.table.origin.match(name)) if name else None

    def codes(self, name: str) -> np.ndarray:
        """A number for each row, equal where the cells are; -1 where they are empty."""
        if (own := self.table.find(name)) not in self._codes:
            index = self.index(own)
            is_coded = index is not None and self.columns[index].role == "category"
            if is_coded and not (self.values[:, index] < 0).any():  # which a saved model's new values are
                self._codes[own] = np.nan_to_num(self.values[:, index], nan=-1).astype(np.int32)
            else:
                self._codes[own] = numbered(entity_keys(self.table, own))[1].astype(np.int32)
        return self._codes[own]

    def sharing(self, row: int, names: Sequence[str]) -> np.ndarray:
        """The rows that have this row's cells in these columns."""
        same = [(codes := self.codes(name)) == codes[row] for name in names]
        return np.flatnonzero(np.logical_and.reduce(same)) if same else np.arange(self.table.n_rows)

    def history(self, row: int, entity: str, time: int | None) -> np.ndarray:
        """The entity's rows in time order, or else in the file's. There are none if the row does not name one."""
        rows = self.sharing(row, [entity]) if self.codes(entity)[row] >= 0 else np.zeros(0, np.int64)
        return rows if time is None else rows[np.argsort(self.values[rows, time], kind="stable")]

    def nearest(self, row: int, blamed: Sequence[int], count: int) -> np.ndarray:
        """The other rows that differ least. A row is dropped once the columns so far put it beyond the best."""
        weights = dict.fromkeys(blamed, _FOR_BLAMED)
        weights |= {index: 1 for index in range(len(self.columns))[:_MOST_COMPARED] if index not in weights}
        (first, weight), *rest = weights.items()
        totals = weight * self.differences(row, slice(None), first)
        totals[row] = np.inf
        if not (count := min(count, len(totals) - 1)):
            return np.zeros(0, np.int64)
        near = np.argpartition(totals, size := min(_BOUNDING_ROWS, len(totals) - 1))[:size]
        whole = sum((weight * self.differences(row, near, index) for index, weight in rest), totals[near])
        rows = np.flatnonzero(totals <= (bound := np.sort(whole)[count - 1]))
        totals = totals[rows]
        for index, weight in rest:
            totals += weight * self.differences(row, rows, index)
            rows, totals = rows[totals <= bound], totals[totals <= bound]
        return rows[np.argsort(totals, kind="stable")[:count]]

    def differences(self, row: int, rows: np.ndarray | slice, index: int) -> np.ndarray:
        """From 0 for an equal cell to 1 for another category, or for a number that is far off."""
        column = self.columns[index]
        if column.role == "category" and not column.source:
            return (self.codes(column.name)[rows] != self.codes(column.name)[row]).astype(np.float64)
        own, others = self.values[row, index], self.values[rows, index]
        if not np.isfinite(own):
            return np.isfinite(others).astype(np.float64)
        if column.role not in ("number", "time"):
            return (others != own).astype(np.float64)
        centre, spread = self._scales[index]
        with np.errstate(over="ignore", invalid="ignore"):  # a far value's neighbourhood is wide
            return np.fmin(1, np.abs(others - own) / (spread + abs(own - centre)))

    @functools.cached_property
    def _scales(self) -> list[tuple[float, float]]:
        usual = (self.scan.detector.profile.usual(index) for index in range(len(self.columns)))
        return [(low / 2 + high / 2, high / 2 - low / 2 or 1.0) for low, high in usual]

    def grid(self, rows: Sequence[int] | np.ndarray, names: Sequence[str]) -> Grid:
        places = np.asarray(rows, np.int64)
        texts = [self.texts(places, name) for name in names]
        is_number = [(at := self.index(name)) is not None and self.columns[at].role == "number" for name in names]
        numbers = [int(self.table.row_numbers[row]) + 1 for row in places]
        return Grid(list(names), is_number, places.tolist(), numbers, list(zip(*texts, strict=True)))

    def texts(self, rows: np.ndarray, name: str, as_typed: bool = False) -> list[str]:
        """Cells that are safe to show. Numbers and times are in one format, unless ``as_typed``."""
        own, index = self.table.find(name), self.index(name)
        is_merged = index is not None and self.columns[index].merged and not as_typed
        cells = (self.table.column(own, True) if is_merged else self.table.frame[own])[rows].to_list()
        texts = ["" if cell is None or cell != cell else printable(str(cell), _MOST_CELL) for cell in cells]
        if as_typed or index is None or self.columns[index].role not in ("number", "time"):
            return texts
        if self.schema.inputs.count(self.columns[index].input) > 1:  # the cell names its currency
            return texts
        values = self.values[rows, index].tolist()
        return [self.shown(index, one) if math.isfinite(one) else text for one, text in zip(values, texts, strict=True)]

    def shown(self, index: int, value: float) -> str:
        """A number or a time in the user's units. A card number must not get through with commas in it."""
        text = self.columns[index].format(value)
        return text if (hidden := masked(bare := text.replace(",", ""))) == bare else hidden
