"""All that the page shows of one row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddrow.reasons.record import Reason
from oddrow.reasons.wording import sentence
from oddrow.report.findings import TopRows
from oddrow.report.scan_listing import blame_shares, rarity
from oddrow.review.charts import Bars, Histogram, Timeline, among_peers, timeline
from oddrow.review.evidence import Evidence, Grid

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


def row_view(evidence: Evidence, row: int, top: TopRows, inputs: Sequence[str], names: list[str]) -> dict[str, Any]:
    """``top`` holds this row alone, ``inputs`` names its contributions, and ``names`` are the columns of a list."""
    table, reasons, facts, here = evidence.table, list(top.records[0]), top.facts.row(0, named=True), np.array([row])
    shares = {table.origin.match(inputs[place]): share for place, share in reversed(blame_shares(top.contributions)[0])}
    reasons = [one for one in reasons if one.kind != "like_reviewed"] or reasons  # a fault says more than a likeness
    at_fault = list(dict.fromkeys(filter(None, (table.origin.match(c) for one in reasons for c in one.columns))))
    indexes = [index for name in at_fault if (index := evidence.index(name)) is not None]
    context = [table.origin.match(cell.column) for one in reasons for cell in one.peers]
    others = list(dict.fromkeys(filter(None, [*names[:3], *at_fault[:2], *context[:1], *names])))[:6]
    similar = evidence.nearest(
        row, [*indexes[:2], *(at for one in context[:1] if (at := evidence.index(one)) is not None)], _SIMILAR_ROWS
    )
    return {
        "number": facts["row"],
        "is_flagged": facts["flagged"],
        "reasons": [sentence([one]) for one in top.records[0]] or [sentence(())],
        "rarity": rarity(facts["p"]),
        "at_fault": at_fault,
        "cells": [(name, evidence.texts(here, name, True)[0], shares.get(name)) for name in table.columns],
        "comparisons": _comparisons(evidence, row, reasons),
        "history": evidence.entity and _history(evidence, row, evidence.entity, indexes, others),
        "similar": evidence.grid([row, *similar], others),
        "names": others,
    }


def comparison(
    evidence: Evidence, row: int, index: int, shared: Sequence[str], reason: Reason | None = None
) -> Comparison:
    """A row's value beside those of the rows that have its cells in the ``shared`` columns."""
    part, expected = reason.facts.get("part", reason.kind) if reason else "", None
    if reason and reason.kind in _FROM_A_RULE and reason.usual and isinstance(reason.usual[0].value, float):
        expected = reason.usual[0].value - evidence.columns[index].offset
    chart = among_peers(evidence, row, evidence.sharing(row, shared), index, part, expected)
    peers = [(name, evidence.texts(np.array([row]), name)[0] or "empty") for name in shared]
    return Comparison(
        evidence.columns[index].name, peers, chart, "" if expected is None else evidence.shown(index, expected)
    )


def _comparisons(evidence: Evidence, row: int, reasons: Sequence[Reason]) -> list[Comparison]:
    """The cells at fault among the peers that their reason names; and if there is room, the main amount."""
    wanted: dict[tuple[int, tuple[str, ...]], Reason | None] = {}
    for reason in (one for one in reasons if one.kind not in _ABOUT_TIMING):
        shared = tuple(filter(None, (evidence.table.origin.match(cell.column) for cell in reason.peers)))
        for index in (index for name in reason.columns if (index := evidence.index(name)) is not None):
            wanted.setdefault((index, shared), reason)
    if evidence.amount is not None:
        wanted.setdefault((evidence.amount, ()), None)
        if evidence.entity and len(evidence.history(row, evidence.entity, None)) > 2:
            wanted.setdefault((evidence.amount, (evidence.entity,)), None)
    return [comparison(evidence, row, *key, reason) for key, reason in list(wanted.items())[:_MOST_CHARTS]]


def _history(evidence: Evidence, row: int, entity: str, blamed: list[int], names: list[str]) -> History | None:
    if not len(rows := evidence.history(row, entity, evidence.time)):
        return None
    place = int(np.argmax(rows == row))
    amount = next((index for index in blamed if evidence.columns[index].role == "number"), evidence.amount)
    chart = None if amount is None else timeline(evidence, rows, [row], evidence.time, amount)
    time = [] if evidence.time is None else [evidence.table.find(evidence.columns[evidence.time].name)]
    names = [name for name in dict.fromkeys([*time, *names]) if name != entity] or [entity]
    grid = evidence.grid(rows[max(0, place - _BEFORE) : place + _AFTER + 1], names) if len(rows) > 1 else None
    return History(entity, evidence.texts(np.array([row]), entity)[0], len(rows), place, chart, grid)
