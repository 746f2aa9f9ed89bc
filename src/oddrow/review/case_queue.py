"""The queue of a ledger's cases. A verdict moves the other cases of its kind, and those of its party."""

import json
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.case import money
from oddrow.cases.reviews import REVIEW_COLUMNS, has_grown, write_cases_workbook
from oddrow.cases.run import Audit
from oddrow.report.audit_page import case_listing
from oddrow.report.listing import ListColumn, Listing, Opened
from oddrow.review.charts import timeline
from oddrow.review.marks import Standing
from oddrow.review.queue import MOST_ITEMS, Alert, Order, Queue
from oddrow.review.row_view import History, comparison
from oddrow.review.store import Store
from oddrow.review.surroundings import Surroundings
from oddrow.review.tally import CONFIRMED, FINE
from oddrow.tables.read.verdicts import NOTE, VERDICT

_SHOWN_ROWS = 200
_SHOWN = ("Kind", "Party", "At stake", "Why")


class CaseContent:
    """A case is known by its key. Once it has grown, it is open again."""

    def __init__(self, audit: Audit) -> None:
        self._cases, self._places = audit.cases, {one.key: place for place, one in enumerate(audit.cases)}

    def describe(self, items: Sequence[int]) -> list[str]:
        cases = (self._cases[item] for item in items)
        return [json.dumps({"key": one.key, "rows": len(one.case.rows), "amount": one.case.amount}) for one in cases]

    def locate(self, subjects: Sequence[str]) -> list[list[int]]:
        return [self._places_of(**json.loads(subject)) for subject in subjects]

    def _places_of(self, key: str, rows: int, amount: float) -> list[int]:
        place = self._places.get(key)
        return [] if place is None or has_grown(self._cases[place].case, amount, rows) else [place]


class CaseQueue(Queue):
    noun, unlabelled = "case", _SHOWN

    def __init__(self, audit: Audit, around: Surroundings, store: Store) -> None:
        self.audit, self.around, self.size = audit, around, len(audit.cases)
        self._columns = case_listing(audit, self.size).columns if self.size else []
        super().__init__(store, CaseContent(audit))

    def rank(self, standing: Standing, learns: bool) -> Order:
        """Scores are powers of ten, so each is moved by the odds of a find in its kind, and in its party."""
        cases, tally = self.audit.cases, Counter[tuple[Hashable, str]]()
        for item, verdict in standing.verdicts.items():
            tally.update((trait, verdict) for trait in (cases[item].kind, cases[item].case.party) if trait)

        def score(item: int) -> float:
            traits = cases[item].kind, cases[item].case.party
            return cases[item].score + sum(
                math.log10((1 + tally[one, CONFIRMED]) / (1 + tally[one, FINE])) for one in traits
            )

        left = sorted((item for item in range(self.size) if item not in standing.verdicts), key=score, reverse=True)
        items = left[:MOST_ITEMS]
        parties = {item: party for item in items if (party := cases[item].case.party)}
        alerts = {item: Alert((cases[item].kind, party), cases[item].case.amount) for item, party in parties.items()}
        return Order(items, replace(self.listed(items), total=len(left)), alerts)

    def listed(self, items: list[int]) -> Listing:
        def chosen(cells: Sequence[Any] | None) -> Any:
            return cells and [cells[item] for item in items]

        columns = [
            ListColumn(one.name, chosen(one.texts), chosen(one.keys), one.style, one.name in _SHOWN, chosen(one.labels))
            for one in self._columns
        ]
        return Listing(self.noun, columns, [Opened()] * len(items))

    def view(self, item: int) -> dict[str, Any]:
        around, fields, case = self.around, self.audit.ledger.fields, self.audit.frame.row(item, named=True)
        rows, party = self.audit.cases[item].case.rows, case["party_column"]
        first = fields.time, fields.time_of_day, fields.amount, fields.credit, *fields.parties, fields.document
        names = list(dict.fromkeys(filter(None, (*first, *around.table.columns))))
        time, amount, history, comparisons = around.index(fields.time), around.index(fields.amount), None, []
        if amount is not None:
            largest = int(rows[np.nan_to_num(np.abs(around.values[rows, amount])).argmax()])
            comparisons = [comparison(around, largest, amount, shared) for shared in [[party]] * bool(party) + [[]]]
            if party:
                own = np.flatnonzero(np.isin(codes := around.codes(party), codes[rows]))  # under every spelling
                history = History(
                    party, case["party"], len(own), 0, timeline(around, own, rows.tolist(), time, amount), None
                )
        shown = rows if time is None else rows[np.argsort(around.values[rows, time], kind="stable")]
        return {
            "case": case,
            "grid": around.grid(shown[:_SHOWN_ROWS], names),
            "comparisons": comparisons,
            "history": history,
            "group": [(other, self.audit.frame.row(other, named=True)) for other in self.like(item)],
        }

    def money(self, items: Sequence[int]) -> str:
        return f"{money(100 * sum(self.audit.cases[item].case.amount for item in items))} at stake"

    def write_workbook(self, path: Path, command: str) -> None:
        standing = self.marks.standing
        marked = list(standing.verdicts | standing.notes)
        reviews = self.audit.frame[marked].with_columns(
            pl.Series(VERDICT, map(standing.verdicts.get, marked), pl.String),
            pl.Series(NOTE, map(standing.notes.get, marked), pl.String),
            n_rows=pl.col("rows").list.len(),
        )
        write_cases_workbook(path, self.audit, reviews[REVIEW_COLUMNS.names()].cast(REVIEW_COLUMNS), command)
