"""A scan's top rows as a list: which cells it holds, and which columns it shows at first."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.column import Column
from oddrow.detector.fitted import FittedDetector
from oddrow.report.findings import TopRows
from oddrow.report.leading_reasons import subjects
from oddrow.report.listing import ListColumn, Listing, Opened
from oddrow.tables.cells.words import name_key
from oddrow.text.formats import score_text
from oddrow.text.plurals import counted

SUBJECT = -2  # the place of the column that names each row's leading reason
_MAX_SHOWN = 6  # of the user's columns, which is what fits on a printed page
_MAX_BLAMED = 6
_NAME_LIKE = 50  # a category with this many values, such as a merchant, helps to tell rows apart


class Room(NamedTuple):
    """How much of the list a page holds."""

    rows: int
    columns: int
    width: int  # of a cell, in characters


class ListedRows:
    """The top rows' cells, without those of ignored columns."""

    def __init__(self, top: TopRows, detector: FittedDetector) -> None:
        self.top, self.detector, self.schema = top, detector, detector.schema
        # Tomorrow's file may spell a column's name another way, and one file may spell it two ways.
        spellings: dict[str, list[str]] = {}
        for name in self.top.cells.columns:
            spellings.setdefault(name_key(name), []).append(name)
        self.cells = self.top.cells.to_dict()
        self.own = {
            name: name if name in self.cells else spellings.get(name_key(name), [name])[0]
            for name, _, _ in self.schema.summary()
        }
        for index, column in enumerate(self.schema.columns):
            if column.source:  # an amount's currency, which is no column of the table
                names = self.category_names(index)
                self.cells[column.name] = pl.Series(map(names.get, self.top.values[:, index]), dtype=pl.String)
                self.own[column.name] = column.name
        self.used = {self.own[column.name]: index for index, column in enumerate(self.schema.columns)}
        for name, index in self.used.items():
            if self.schema.columns[index].merged and name in self.top.cells:
                parts = [self.cells.pop(other) for other in spellings[name_key(name)] if other != name]
                whole = pl.coalesce(part.cast(pl.String).replace("", None) for part in (self.cells[name], *parts))
                self.cells[name] = pl.select(whole).to_series()
        ignored = {self.own[name] for name, role, _ in self.schema.summary() if role == "ignored"} - set(self.used)
        self.names = [name for name in self.cells if name not in ignored]

    def listing(self, room: Room, total: int = 0, has_labels: bool = False) -> Listing:
        facts = self.top.facts[: room.rows]
        kept = set(list(dict.fromkeys([*self.shown, *self.used, *self.names]))[: max(room.columns, _MAX_SHOWN)])
        names = [name for name in self.names if name in kept]
        scores, rows, flags = facts["score"].to_list(), facts["row"].to_list(), facts["flagged"]
        columns = [
            ListColumn("Row", list(map(str, rows)), rows, "index"),
            *(self._column(name, len(facts)) for name in names),
            ListColumn("Score", list(map(score_text, scores)), scores, "score"),
        ]
        if not flags.all():
            words = ["flagged" if flag else "not flagged" for flag in flags]
            columns.append(ListColumn("Flag", words, flags.to_list(), "tag"))
        if has_labels:
            labels = [("normal", "anomaly", "")[label] for label in facts["label"]]
            columns.append(ListColumn("Label", labels, facts["label"].to_list(), "tag"))
        columns.append(ListColumn("Leading reason", subjects(self.top)[: room.rows], shown=False))
        columns.append(ListColumn("Why", facts["reason"].to_list(), style="prose"))
        blamable = {self.own[name]: index for index, name in enumerate(self.detector.layout.input_names)}
        places = {blamable[name]: place for place, name in enumerate(names, 1) if name in blamable}
        opened = [
            Opened(note=rarity(p), shares=[(places[index], share) for index, share in shares if index in places])
            for p, shares in zip(facts["p"], blame_shares(self.top.contributions[: room.rows]), strict=True)
        ]
        omitted = len(self.names) - len(names)
        caveat = f"{counted(omitted, 'column')} did not fit in this file." if omitted else ""
        return Listing("row", columns, opened, total, room.width, caveat)

    def category_names(self, index: int) -> dict[float, str]:
        """A category's values by code. A saved model knows only their hashes, so the listed rows must spell them."""
        column = self.schema.columns[index]
        return {code: name for code, name in enumerate(column.names_in(self.cells[self.own[column.input]])) if name}

    @functools.cached_property
    def shown(self) -> list[str]:
        """What tells a reader which row this is, the main amount, and then the columns most often to blame."""
        history, columns = self.detector.layout.history, self.schema.columns
        filled = [name for name in self.names if self.cells[name].null_count() <= len(self.top.cells) / 2]
        roles = {self.own[name]: role for name, role, _ in self.schema.summary()}
        first = {roles[name]: name for name in reversed(filled) if name in roles}
        first |= {"entity": self.own[history.entity], "time": self.own[history.time]} if history else {}
        widest = max(columns, key=lambda column: len(column.categories))
        first |= {"name": self.own[widest.name]} if len(widest.categories) >= _NAME_LIKE else {}
        if (amount := main_amount(self.detector)) is not None:
            first["amount"] = self.own[columns[amount].name]
        telling = [first[role] for role in ("amount", "identifier", "time", "name", "entity", "text") if role in first]
        blamed = [self.own[name] for name, _ in Counter(self.top.facts["top_column"]).most_common()]
        choices = dict.fromkeys([*telling[:4], *blamed[:1], *telling, *blamed, *filled])
        return [name for name in choices if name in self.names][:_MAX_SHOWN]

    def _column(self, name: str, count: int) -> ListColumn:
        plain = ListColumn(name, _texts(self.cells[name][:count]), shown=name in self.shown, is_cell=True)
        if (index := self.used.get(name)) is None:
            return plain
        column, values = self.schema.columns[index], self.top.values[:count, index]
        if column.role == "category":
            names = self.category_names(index)
            return plain._replace(labels=list(map(names.get, values.tolist(), plain.texts)))
        if column.role == "boolean":
            return plain
        has_currencies = self.schema.inputs.count(column.name) > 1
        labels = None if has_currencies else _labels(column, values, list(plain.texts))
        # People filter a percentage by the figure that they see.
        keys = np.round(100 * values, 10) if column.percent else values + float(column.offset)
        return plain._replace(keys=np.where(np.isinf(keys), np.nan, keys).tolist(), style=column.role, labels=labels)


def main_amount(detector: FittedDetector) -> int | None:
    """The place of the number that says how large a row is, if the model uses any number."""
    columns, profile = detector.schema.columns, detector.profile

    def likeness(index: int) -> tuple[float, ...]:
        """Money has cents; and beside its tax or fees, the main amount is the fullest and the largest."""
        size = np.nan_to_num(np.abs(profile.usual(index)).max())
        return columns[index].decimals == 2, -round(profile.empty[index], 1), size

    return max((index for index, column in enumerate(columns) if column.role == "number"), key=likeness, default=None)


def _texts(cells: pl.Series) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells.to_list()]


def _labels(column: Column, values: np.ndarray, texts: list[str]) -> list[str]:
    """Numbers and times in one format; an empty or unreadable cell as it came."""
    formatted = {value: column.format(value) for value in set(values[np.isfinite(values)].tolist())}
    return list(map(formatted.get, values.tolist(), texts))


def rarity(p: float) -> str:
    one_in = float(f"{1 / p:.2g}")
    return f"About 1 row in {one_in:,.0f} scores this high." if one_in >= 2 else "Most rows score this high."


def blame_shares(contributions: np.ndarray) -> list[list[tuple[int, int]]]:
    """For each row, its most blamed columns and their percentages of all its positive contributions."""
    blame = np.clip(np.nan_to_num(contributions), 0, 1e300)
    totals = blame.sum(axis=1, keepdims=True)
    order = np.argsort(-blame, axis=1, kind="stable")[:, :_MAX_BLAMED]
    percentages = 100 * np.take_along_axis(blame, order, axis=1) / np.where(totals > 0, totals, 1)
    return [
        [(j, max(1, round(share))) for j, share in zip(indexes, shares, strict=True) if share > shares[0] / 50]
        for indexes, shares in zip(order.tolist(), percentages.tolist(), strict=True)
    ]
