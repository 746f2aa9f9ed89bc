"""All that the page shows of one row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddrow.reasons.record import Reason
from oddrow.reasons.wording import sentence
from oddrow.report.findings import TopRows
from oddrow.report.scan_listing import blame_shares, rarity
from oddrow.review.charts import Bars, Histogram, Timeline, among_peers, timeline
from oddrow.review.surroundings import Grid, Surroundings

LIKENESS = "like_reviewed"  # the kind of reason that verdicts give
_MOST_CHARTS, _SIMILAR_ROWS = 2, 5
_BEFORE, _AFTER = 4, 2  # rows of the entity's history
_ABOUT_TIMING = ("gap", "burst", "no_history", "order", "time_gap")  # the time's own value says nothing
_FROM_A_RULE = ("formula", "peers")


class Comparison(NamedTuple):
    name: str
    peers: list[tuple[str, str]]  # the columns and the cells that they share
    chart: Histogram | Bars
    expected: str = ""


class History(NamedTuple):
    entity: str
    name: str
    n_rows: int
    n_earlier: int
    chart: Timeline | None
    grid: Grid | None


def row_view(around: Surroundings, row: int, top: TopRows, inputs: Sequence[str], names: list[str]) -> dict[str, Any]:
    """``top`` holds this row alone, ``inputs`` names its contributions, and ``names`` are the columns of a list."""
    table, reasons, facts, here = around.table, list(top.records[0]), top.facts.row(0, named=True), np.array([row])
    shares = {table.origin.match(inputs[place]): share for place, share in reversed(blame_shares(top.contributions)[0])}
    reasons = [one for one in reasons if one.kind != LIKENESS] or reasons
    at_fault = list(dict.fromkeys(filter(None, (table.origin.match(c) for one in reasons for c in one.columns))))
    indexes = [index for name in at_fault if (index := around.index(name)) is not None]
    context = [table.origin.match(cell.column) for one in reasons for cell in one.peers]
    others = list(dict.fromkeys(filter(None, [*names[:3], *at_fault[:2], *context[:1], *names])))[:6]
    similar = around.nearest(
        row, [*indexes[:2], *(at for one in context[:1] if (at := around.index(one)) is not None)], _SIMILAR_ROWS
    )
    return {
        "number": facts["row"],
        "is_flagged": around.scan.is_anomaly[row],
        "reasons": [sentence([one]) for one in top.records[0]] or [sentence(())],
        "rarity": rarity(around.scan.detector.calibration.p_value(around.scan.scores[here]).item()),
        "at_fault": at_fault,
        "cells": [(name, around.texts(here, name, True)[0], shares.get(name)) for name in table.columns],
        "comparisons": _comparisons(around, row, reasons),
        "history": around.entity and _history(around, row, around.entity, indexes, others),
        "similar": around.grid([row, *similar], others),
        "names": others,
    }


def comparison(
    around: Surroundings, row: int, index: int, shared: Sequence[str], reason: Reason | None = None
) -> Comparison:
    """A row's value beside those of the rows that have its cells in the ``shared`` columns."""
    part, expected = reason.facts.get("part", reason.kind) if reason else "", None
    if reason and reason.kind in _FROM_A_RULE and reason.usual and isinstance(reason.usual[0].value, float):
        expected = reason.usual[0].value - around.columns[index].offset
    chart = among_peers(around, row, around.sharing(row, shared), index, part, expected)
    peers = [(name, around.texts(np.array([row]), name)[0] or "empty") for name in shared]
    return Comparison(
        around.columns[index].name, peers, chart, "" if expected is None else around.shown(index, expected)
    )


def _comparisons(around: Surroundings, row: int, reasons: Sequence[Reason]) -> list[Comparison]:
    """The cells at fault among the peers that their reason names; and if there is room, the main amount."""
    wanted: dict[tuple[int, tuple[str, ...]], Reason | None] = {}
    for reason in (one for one in reasons if one.kind not in _ABOUT_TIMING):
        shared = tuple(filter(None, (around.table.origin.match(cell.column) for cell in reason.peers)))
        for index in (index for name in reason.columns if (index := around.index(name)) is not None):
            wanted.setdefault((index, shared), reason)
    if (amount := around.money if wanted else around.amount) is not None:
        wanted.setdefault((amount, ()), None)
        if around.entity and len(around.history(row, around.entity, None)) > 2:
            wanted.setdefault((amount, (around.entity,)), None)
    return [comparison(around, row, *key, reason) for key, reason in list(wanted.items())[:_MOST_CHARTS]]


def _history(around: Surroundings, row: int, entity: str, blamed: list[int], names: list[str]) -> History | None:
    if not len(rows := around.history(row, entity, around.time)):
        return None
    place = int(np.argmax(rows == row))
    amount = next((index for index in blamed if around.columns[index].role == "number"), around.amount)
    chart = None if amount is None else timeline(around, rows, [row], around.time, amount)
    time = [] if around.time is None else [around.table.find(around.columns[around.time].name)]
    names = [name for name in dict.fromkeys([*time, *names]) if name != entity] or [entity]
    grid = around.grid(rows[max(0, place - _BEFORE) : place + _AFTER + 1], names) if len(rows) > 1 else None
    return History(entity, around.texts(np.array([row]), entity)[0], len(rows), place, chart, grid)
