"""The queue of rows. Their verdicts teach the detector, whose scores give the next order."""

import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oddrow.detector.result import Scan
from oddrow.feedback.learning import Candidates
from oddrow.feedback.worklist import MOST_ROWS, Worklist
from oddrow.pipeline.summary import Summary
from oddrow.reasons.record import Reason
from oddrow.report.findings import TopRows
from oddrow.report.listing import Listing
from oddrow.report.scan_listing import ListedRows, Room
from oddrow.review.evidence import Evidence
from oddrow.review.marks import Standing
from oddrow.review.progress import CONFIRMED, UNSURE
from oddrow.review.queue import MOST_ITEMS, Order, Queue
from oddrow.review.row_content import RowContent
from oddrow.review.row_view import row_view
from oddrow.review.store import Store

_FEWEST_LISTED = 100  # rows that are not flagged fill the queue up to this
_LISTED_CELLS, _LISTED_COLUMNS, _CELL_WIDTH = 20_000, 60, 200  # the list is sent again after every verdict
_SHOWN_COLUMNS = 3
_LEFT_OUT = ("Flag",)  # it comes and goes as the queue changes, and the item says it


class RowQueue(Queue):
    noun = "row"

    def __init__(self, scan: Scan, store: Store) -> None:
        self.scan, self.size, self.evidence = scan, scan.n_rows, Evidence(scan)
        self.taught = scan  # under all the verdicts so far
        self._lessons: dict[int, bool] = {}
        # The first rows settle the columns, which must not change under the reader.
        self._first = ListedRows(TopRows.of(scan, scan.ranked(_FEWEST_LISTED)), scan.detector)
        self._names = [name for name in self._first.shown if name in scan.table.columns]
        super().__init__(store, RowContent(scan))

    @functools.cached_property
    def _candidates(self) -> Candidates:
        return Candidates.of_scan(self.scan)

    def warm_up(self) -> None:
        rows = self.scan.ranked(2)
        self._scan_after(dict(zip(rows.tolist(), (True, False), strict=False))).explain(rows).records  # noqa: B018

    def _scan_after(self, lessons: dict[int, bool]) -> Scan:
        if not lessons:
            return self.scan
        candidates = self._candidates
        detector = candidates.learn(np.array(list(lessons)), np.array(list(lessons.values()), np.int8))
        values, scores = candidates.values_for(detector), candidates.scores(detector)
        return replace(self.scan, detector=detector, values=values, scores=scores, cut=detector.cut)

    def rank(self, standing: Standing, learns: bool) -> Order:
        lessons = {row: verdict == CONFIRMED for row, verdict in standing.verdicts.items() if verdict != UNSURE}
        if learns and lessons != self._lessons:
            self.taught, self._lessons = self._scan_after(lessons), lessons
        left, n_left = self._without(standing.verdicts), self.size - len(standing.verdicts)
        room = min(MOST_ITEMS, _LISTED_CELLS // min(len(left.table.columns), _LISTED_COLUMNS))
        rows = left.ranked(min(max(min(left.n_flagged, room), _FEWEST_LISTED), n_left))
        top = TopRows.of(left, rows)
        likeness = {row: self._likeness(row, own) for row, own in zip(rows.tolist(), top.records, strict=True)}
        return Order(rows.tolist(), replace(self._listing(top, left), total=n_left), likeness)

    def _without(self, rows: Iterable[int]) -> Scan:
        scores = self.taught.scores.copy()
        scores[list(rows)] = -np.inf
        return replace(self.taught, scores=scores)

    def listed(self, items: list[int]) -> Listing:
        return self._listing(TopRows.of(self.scan, np.array(items, np.int64)), self.scan)

    def _listing(self, top: TopRows, scan: Scan) -> Listing:
        listed = ListedRows(top, scan.detector)
        listed.shown = self._first.shown
        listing = listed.listing(Room(len(top.facts), _LISTED_COLUMNS, _CELL_WIDTH))
        identifiers = {listed.own[one.name] for one in scan.detector.schema.unused if one.role == "identifier"}
        shown = sorted(listed.shown, key=identifiers.__contains__)[:_SHOWN_COLUMNS]
        columns = [
            column._replace(shown=column.name in shown if column.is_cell else column.style == "prose")
            for column in listing.columns
            if column.is_cell or column.name not in _LEFT_OUT
        ]
        return replace(listing, columns=columns, caveat="")

    def _likeness(self, row: int, reasons: Sequence[Reason]) -> Hashable:
        """The same fault, on the same side, with the same words; or where a reason has no words, the same entity."""
        if not reasons:
            return None
        evidence, reason = self.evidence, next((one for one in reasons if one.kind != "like_reviewed"), reasons[0])
        words = [
            (cell.column, cell.text)
            for cell in (*reason.cells, *reason.peers)
            if isinstance(cell.value, str) and cell.column not in self._not_words
        ]
        if evidence.entity and (not words or any(cell.column in self._not_words for cell in reason.peers)):
            words.append((evidence.entity, str(evidence.table.frame[evidence.entity][row])))
        own, usual = reason.cells[0].value, reason.usual[0].value if reason.usual else None
        return reason.kind, reason.columns, isinstance(own, float) and isinstance(usual, float) and own > usual, *words

    @functools.cached_property
    def _not_words(self) -> set[str]:
        """A time is no word, and a reason about an entity's history does not spell the entity out."""
        history = self.scan.detector.layout.history
        return {one.name for one in self.evidence.columns if one.role == "time"} | (
            {history.entity} if history else set()
        )

    def view(self, item: int) -> dict[str, Any]:
        # A model that was taught this row would only say that it is like itself.
        scan = self.scan if item in self._lessons else self.taught
        top = TopRows.of(scan, np.array([item]))
        shown = row_view(self.evidence, item, top, scan.detector.layout.input_names, self._names)
        return shown | {"group": self.evidence.grid(self.like(item), shown["names"])}

    def money(self, items: Sequence[int]) -> str:
        evidence, index = self.evidence, self.evidence.amount
        if index is None or (column := evidence.columns[index]).decimals != 2 or column.percent:
            return ""
        if evidence.schema.inputs.count(column.input) > 1:  # in several currencies
            return ""
        amounts = evidence.values[list(items), index]
        return f"{evidence.shown(index, round(float(amounts[np.isfinite(amounts)].sum()), 2))} in {column.name}"

    def write_workbook(self, path: Path, command: str) -> None:
        """The rows with a verdict or a note, and the other flagged ones in the order of the queue."""
        self.wait_until_ranked()
        standing, worklist, summary = self.marks.standing, Worklist(), Summary(0)
        marked = list(standing.verdicts | standing.notes)
        left = self._without(marked)
        filled = {row: (standing.verdicts.get(row), standing.notes.get(row, "")) for row in marked}
        worklist.add(replace(self.scan, scores=np.full(self.size, np.inf)), np.array(marked, np.int64))  # so, first
        worklist.add(left, left.ranked(max(0, min(left.n_flagged, MOST_ROWS - len(marked)))))
        summary.add(self.taught)
        worklist.write(path, summary, command, self.scan.table.paths, filled=filled)
