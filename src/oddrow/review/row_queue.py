"""The queue of rows. Their verdicts teach the detector, whose scores give the next order."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddrow.detector.result import Scan
from oddrow.feedback.learning import Candidates
from oddrow.feedback.worklist import MOST_ROWS, Worklist
from oddrow.pipeline.summary import Summary
from oddrow.reasons.record import Reason
from oddrow.reasons.wording import sentence
from oddrow.report.findings import TopRows
from oddrow.report.listing import Listing
from oddrow.report.scan_listing import ListedRows, Room
from oddrow.review.marks import Standing
from oddrow.review.queue import MOST_ITEMS, Alert, Order, Queue
from oddrow.review.row_content import RowContent
from oddrow.review.row_view import LIKENESS, row_view
from oddrow.review.store import Store
from oddrow.review.surroundings import Surroundings
from oddrow.review.tally import CONFIRMED, UNSURE

_FEWEST_LISTED = 100  # rows that are not flagged fill the queue up to this
_LISTED_CELLS, _LISTED_COLUMNS, _CELL_WIDTH = 20_000, 60, 200  # the list is sent again after every verdict
_ODD = 0.05  # of the rows; the reasons of the rest are about nothing
_SHOWN_COLUMNS = 3
_LEFT_OUT = ("Flag",)  # it comes and goes as the queue changes, and the item says it


class RowQueue(Queue):
    noun = "row"

    def __init__(self, scan: Scan, store: Store) -> None:
        self.scan, self.size, self.around = scan, scan.n_rows, Surroundings(scan)
        self.taught = scan  # under all the verdicts so far
        self._lessons: dict[int, bool] = {}
        # The first rows settle the columns, which must not change under the reader.
        first = ListedRows(TopRows.of(scan, scan.ranked(_FEWEST_LISTED)), scan.detector)
        self._names = [name for name in first.shown if name in scan.table.columns]
        telling = [
            name for name in dict.fromkeys([*self._names, self.around.entity]) if name and self.around.is_telling(name)
        ]
        self._shown = (
            telling[:_SHOWN_COLUMNS] if telling[1:] else list(dict.fromkeys([*telling, *self._names]))[:_SHOWN_COLUMNS]
        )
        self.unlabelled = telling
        self._content = RowContent(scan)
        super().__init__(store, self._content)

    @functools.cached_property
    def _candidates(self) -> Candidates:
        return Candidates.of_scan(self.scan)

    def warm_up(self) -> None:
        rows = self.scan.ranked(2)
        self._content.locate(self._content.describe(rows.tolist()))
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
        top = self._explained(left, rows)
        alerts = {row: self._alert(row, own) for row, own in zip(rows.tolist(), top.records, strict=True) if own}
        return Order(rows.tolist(), replace(self._listing(top, left), total=n_left), alerts)

    def _explained(self, scan: Scan, rows: np.ndarray) -> TopRows:
        """A row's own fault comes before its likeness to reviewed rows, which most of the queue soon has."""
        top = TopRows.of(scan, rows)
        if not scan.detector.n_verdicts:
            return top
        records = [tuple(sorted(reasons, key=lambda one: one.kind == LIKENESS)) for reasons in top.records]
        # A taught model names the fault only of a row that was flagged, and a reviewer wants it for near misses too.
        is_odd = self.scan.detector.calibration.p_value(self.scan.scores[rows]) < _ODD
        bare = [at for at, reasons in enumerate(records) if is_odd[at] and all(one.kind == LIKENESS for one in reasons)]
        for at, own in zip(bare, self.scan.explain(rows[bare]).records, strict=True):
            records[at] = (*(one for one in own if one.kind != LIKENESS), *records[at])
        facts = top.facts.with_columns(pl.Series("reason", map(sentence, records), pl.String))
        return replace(top, facts=facts, records=records)

    def _without(self, rows: Iterable[int]) -> Scan:
        scores = self.taught.scores.copy()
        scores[list(rows)] = -np.inf
        return replace(self.taught, scores=scores)

    def listed(self, items: list[int]) -> Listing:
        return self._listing(self._explained(self.scan, np.array(items, np.int64)), self.scan)

    def _listing(self, top: TopRows, scan: Scan) -> Listing:
        listed = ListedRows(top, scan.detector)
        listed.shown = self._shown
        listing = listed.listing(Room(len(top.facts), _LISTED_COLUMNS, _CELL_WIDTH))
        columns = [
            column._replace(shown=column.name in self._shown if column.is_cell else column.style == "prose")
            for column in listing.columns
            if column.is_cell or column.name not in _LEFT_OUT
        ]
        return replace(listing, columns=columns, caveat="")

    def _alert(self, row: int, reasons: Sequence[Reason]) -> Alert:
        """The same fault, on the same side, with the same words; or where a reason has no words, the same entity."""
        around, reason = self.around, reasons[0]
        words = [
            (cell.column, cell.text)
            for cell in (*reason.cells, *reason.peers)
            if isinstance(cell.value, str) and cell.column not in self._not_words
        ]
        if around.entity and (not words or any(cell.column in self._not_words for cell in reason.peers)):
            words.append((around.entity, str(around.table.frame[around.entity][row])))
        own, ends = reason.cells[0].value, [one.value for one in reason.usual[:2] if isinstance(one.value, float)]
        excess = own - min(max(own, ends[0]), ends[-1]) if isinstance(own, float) and ends else 0.0
        return Alert((reason.kind, reason.columns, self.scan.is_anomaly[row], excess > 0, *words), abs(excess))

    @functools.cached_property
    def _not_words(self) -> set[str]:
        """A time is no word, and a reason about an entity's history does not spell the entity out."""
        times, history = (
            {one.name for one in self.around.columns if one.role == "time"},
            self.scan.detector.layout.history,
        )
        return times | {history.entity} if history else times

    def view(self, item: int) -> dict[str, Any]:
        # A model that was taught this row would only say that it is like itself.
        scan = self.scan if item in self._lessons else self.taught
        top = self._explained(scan, np.array([item]))
        shown = row_view(self.around, item, top, scan.detector.layout.input_names, self._names)
        return shown | {"group": self.around.grid(self.like(item), shown["names"])}

    def money(self, items: Sequence[int]) -> str:
        around, index = self.around, self.around.money
        if (
            index is None or around.schema.inputs.count((column := around.columns[index]).input) > 1
        ):  # in several currencies
            return ""
        amounts = around.values[list(items), index]
        return f"{around.shown(index, round(float(amounts[np.isfinite(amounts)].sum()), 2))} in {column.name}"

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
