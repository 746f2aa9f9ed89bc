"""A ranked list that a page can search, filter, sort, print and export: flagged rows, or an audit's cases."""

import functools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from oddrow.text.escaping import printable

_NAME_WIDTH = 100
_PLAIN_ITEMS = 100  # written out as a table too, for a mail preview that runs no script


class ListColumn(NamedTuple):
    """One cell for each item.

    ==========  =================================================================================
    style       meaning
    ==========  =================================================================================
    text        searched anywhere within
    number      searched, filtered and sorted by its value
    time        sorted by its keys; its labels must sort as text does, as ISO dates do
    index       a number that is searched only when nothing else matches, such as the row's
    score       a number that is never searched
    tag         a word in a pill, such as a label; red where its key is positive
    prose       a sentence, on a line of its own under the other cells
    ==========  =================================================================================
    """

    name: str
    texts: Sequence[str]  # as they came, which is how they are exported
    keys: Sequence[float] | None = None  # NaN for none
    style: str = "text"
    shown: bool = True  # until the reader chooses
    labels: Sequence[str] | None = None  # what the list shows in place of the texts
    is_cell: bool = False  # of the user's table, so an opened item shows it


class Opened(NamedTuple):
    """What an item shows when it is opened, beside its cells."""

    header: Sequence[str] = ()  # of a table, such as a case's rows
    lines: Sequence[Sequence[str]] = ()
    note: str = ""
    shares: Sequence[tuple[int, float]] = ()  # columns by their place, most to blame first, with their percentages


@dataclass(frozen=True)
class Listing:
    """Items in rank order. Every text is made printable here, so no card number reaches a page through a list."""

    noun: str
    columns: Sequence[ListColumn]
    opened: Sequence[Opened]
    total: int = 0  # how many there are, where the list holds only the first
    width: int = 500  # of a cell, in characters; a sentence gets three times as many
    caveat: str = ""  # what else the list leaves out

    @functools.cached_property
    def data(self) -> dict[str, Any]:
        """What the page's script reads. Cells repeat, so each column holds its distinct ones and a code an item."""
        names = self._names()
        notes, note_codes = _coded(printable(item.note) for item in self.opened)
        return {
            "noun": self.noun,
            "total": max(self.total, len(self.opened)),
            "caveat": self.caveat,
            "columns": [{"name": name, **self._cells(one)} for name, one in zip(names, self.columns, strict=True)],
            "notes": {"texts": notes, "codes": note_codes},
            "shares": [item.shares for item in self.opened],
            "tables": {
                rank: [[printable(str(cell), self.width) for cell in line] for line in (item.header, *item.lines)]
                for rank, item in enumerate(self.opened)
                if item.lines
            },
        }

    @property
    def plain(self) -> list[list[str]]:
        """The shown columns' names, and then the first items."""
        shown = [column for column in self.data["columns"] if column["shown"]]
        cells = ([(one["labels"] or one["texts"])[code] for code in one["codes"][:_PLAIN_ITEMS]] for one in shown)
        return [[column["name"] for column in shown], *map(list, zip(*cells, strict=True))]

    def address(self, place: int, label: str) -> str:
        """A link to the items that have this label in a column."""
        return "#" + urlencode({"where": f"{self.data['columns'][place]['name']}:={printable(label, self.width)}"})

    def _names(self) -> list[str]:
        """Filters go by name, and the user's table may have a "Score" of its own."""
        names: dict[str, None] = {}
        for column in self.columns:
            name = printable(column.name, _NAME_WIDTH)
            while name in names:
                name += "′"  # noqa: RUF001
            names[name] = None
        return list(names)

    def _cells(self, column: ListColumn) -> dict[str, Any]:
        width = self.width * (3 if column.style == "prose" else 1)
        keys = [None] * len(column.texts) if column.keys is None else list(map(_key, column.keys))
        cells, codes = _coded(zip(column.texts, column.labels or column.texts, keys, strict=True))
        texts, labels = ([printable(cell[part], width) for cell in cells] for part in (0, 1))
        # A card number must not come back as its key, nor with commas in its label.
        is_hidden = [text.count("*") > cell[0].count("*") for text, cell in zip(texts, cells, strict=True)]
        labels = [text if hidden else label for text, label, hidden in zip(texts, labels, is_hidden, strict=True)]
        keys = [None if hidden else cell[2] for cell, hidden in zip(cells, is_hidden, strict=True)]
        return {
            "style": column.style,
            "shown": column.shown,
            "isCell": column.is_cell,
            "texts": texts,
            "labels": None if labels == texts else labels,
            "keys": None if column.keys is None else keys,
            "codes": codes,
        }


def _key(value: float) -> float | None:
    value = min(max(float(value), -1e308), 1e308)  # JSON has no infinity
    return None if math.isnan(value) else int(value) if value.is_integer() and abs(value) < 2**53 else value


def _coded(values: Iterable[Hashable]) -> tuple[list[Any], list[int]]:
    places: dict[Hashable, int] = {}
    codes = [places.setdefault(value, len(places)) for value in values]
    return list(places), codes
