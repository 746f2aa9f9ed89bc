"""The report's table of top rows: which columns it shows, and each row as text."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oddrow.report.findings import Findings
from oddrow.tables.cells.words import name_key
from oddrow.text.escaping import printable

_MAX_TELLING = 3
_NAME_LIKE = 50  # a category with this many values, such as a merchant, helps to tell rows apart
_MAX_SHOWN = 5  # columns of the user's in the table itself
_MAX_BLAMED = 6
_MAX_REASONS = 6
_TABLE_WIDTH = 48


class Detail(NamedTuple):
    """How much of each row the page holds."""

    columns: int
    width: int  # of a cell or a name, in characters; a reason gets three times as many


class Heading(NamedTuple):
    name: str
    is_number: bool  # aligned to the right
    has_key: bool  # sorted by its parsed value and not by its text


class Cell(NamedTuple):
    text: str
    key: float | None
    is_blamed: bool


class Reason(NamedTuple):
    column: str
    rows: int
    example: str


@dataclass(frozen=True)
class Listing:
    headings: list[Heading]
    rows: list[dict[str, Any]]  # the facts of TopRows, and "cells" under the headings
    opened: dict[str, Any]  # what the page's script shows when a row is opened


def leading_reasons(findings: Findings) -> list[Reason]:
    """The columns most often to blame among the listed flagged rows, each with the briefest of their reasons."""
    facts = findings.top.facts.filter("flagged")
    examples = dict(sorted(facts["top_column", "reason"].rows(), key=lambda row: -len(row[1])))
    return [Reason(name, rows, examples[name]) for name, rows in Counter(facts["top_column"]).most_common(_MAX_REASONS)]


def build_listing(findings: Findings, detail: Detail) -> Listing:
    top, schema = findings.top, findings.detector.schema
    names = top.cells.columns
    # Tomorrow's file may spell a column's name another way.
    by_spelling = {name_key(name): place for place, name in enumerate(names)}
    by_spelling |= {name: place for place, name in enumerate(names)}

    def place_of(name: str) -> int | None:
        return by_spelling.get(name, by_spelling.get(name_key(name)))

    places = [place_of(name) for name in schema.names]
    used = {place: index for index, place in enumerate(places) if place is not None}
    shown = [place for place in map(place_of, _table_columns(findings)) if place is not None]
    kept = list(dict.fromkeys([*shown, *range(len(names))]))[: max(detail.columns, len(shown))]
    series = top.cells.get_columns()

    def text(row: int, place: int, width: int = detail.width) -> str:
        value = series[place][row]
        return "" if value is None else printable(str(value)[: width + 1], width)

    roles = [schema.columns[used[place]].role if place in used else None for place in shown]
    headings = [
        Heading(printable(names[place], detail.width), role == "number", role in ("number", "time"))
        for place, role in zip(shown, roles, strict=True)
    ]
    rows, opened, width = top.facts.to_dicts(), [], min(detail.width, _TABLE_WIDTH)
    numbering: dict[int, int] = {}  # only the names that some row needs are written, once each
    for rank, (row, shares) in enumerate(zip(rows, _shares(top.contributions), strict=True)):
        row["reason"] = printable(row["reason"], 3 * detail.width)
        row["cells"] = []
        for place, heading in zip(shown, headings, strict=True):
            key = float(top.values[rank, used[place]]) if heading.has_key else np.nan
            is_blamed = row["flagged"] and place == place_of(row["top_column"])
            cell = text(rank, place, width)
            # A cell that is empty here may have its value under another spelling of the column's name.
            if (
                place in used
                and (heading.is_number or not cell)
                and not np.isnan(value := top.values[rank, used[place]])
            ):
                cell = printable(schema.columns[used[place]].format(float(value)), None if heading.is_number else width)
            row["cells"].append(Cell(cell, None if np.isnan(key) else key, is_blamed))
        blame = [(blamed, share) for index, share in shares if (blamed := places[index]) is not None]
        values = {place: text(rank, place) for place in sorted({*kept, *(place for place, _ in blame)})}
        for place in values:
            numbering.setdefault(place, len(numbering))
        opened.append(
            {
                "blame": [(numbering[place], share) for place, share in blame],
                "values": [(numbering[place], value) for place, value in values.items()],
                "oneIn": float(f"{1 / row['p']:.2g}"),
            }
        )
    written = [printable(names[place], min(detail.width, 80)) for place in numbering]
    return Listing(headings, rows, {"names": written, "columns": len(names), "details": opened})


def _table_columns(findings: Findings) -> list[str]:
    """What tells a reader which row this is, then the columns most often to blame."""
    history, schema = findings.detector.layout.history, findings.detector.schema
    cells = findings.top.cells
    sparse = {column.name for column in cells if column.null_count() > len(cells) / 2}
    first = {role: name for name, role, _ in reversed(schema.summary()) if name not in sparse}
    first |= {"entity": history.entity, "time": history.time} if history else {}
    widest = max(schema.columns, key=lambda column: len(column.categories))
    first |= {"name": widest.name} if len(widest.categories) >= _NAME_LIKE else {}
    telling = [first[role] for role in ("identifier", "entity", "time", "name", "number") if role in first]
    blamed = [name for name, _ in Counter(findings.top.facts["top_column"]).most_common()]
    return list(dict.fromkeys([*telling[:_MAX_TELLING], *blamed, *telling, *schema.names]))[:_MAX_SHOWN]


def _shares(contributions: np.ndarray) -> list[list[tuple[int, float]]]:
    """For each row, its most blamed columns and their percentages of all its positive contributions."""
    blame = np.clip(np.nan_to_num(contributions), 0, 1e300)
    totals = blame.sum(axis=1, keepdims=True)
    order = np.argsort(-blame, axis=1, kind="stable")[:, :_MAX_BLAMED]
    percentages = 100 * np.take_along_axis(blame, order, axis=1) / np.where(totals > 0, totals, 1)
    return [
        [(int(j), float(f"{share:.2g}")) for j, share in zip(indexes, shares, strict=True) if share > shares[0] / 50]
        for indexes, shares in zip(order, percentages, strict=True)
    ]
