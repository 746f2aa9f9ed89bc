"""What a report is made from: summaries of a scan whose size does not grow with its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from oddrow.detector.result import Scan
from oddrow.evaluation.score_counts import ScoreCounts, count_scores
from oddrow.pipeline.summary import RowSample, Summary
from oddrow.reasons.record import Reason

MAX_LISTED = 10_000
_LISTED_CELLS, _LISTED_IF_WIDE = 250_000, 1000  # about as many cells as a page has room for
MIN_LISTED = 20  # the top of the ranking is shown even when nothing is flagged
HOUR = 3600
_SAMPLED_ROWS = 10_000
_SAMPLED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class TopRows:
    """The highest-scoring rows, highest first. The members have one row for each."""

    facts: pl.DataFrame  # row (from 1), score, p, flagged, label (1, 0, or -1 for none), top_column, reason
    cells: pl.DataFrame  # as they came
    values: np.ndarray
    contributions: np.ndarray
    records: list[tuple[Reason, ...]]

    @classmethod
    def of(cls, scan: Scan, rows: np.ndarray) -> "TopRows":
        explanation = scan.explain(rows)
        facts = {
            "row": [scan.table.row_numbers[row] + 1 for row in rows],
            "score": scan.scores[rows],
            "p": scan.detector.calibration.p_value(scan.scores[rows]),
            "flagged": scan.is_anomaly[rows],
            "label": np.full(len(rows), -1, np.int8) if scan.known is None else scan.known[rows],
            "top_column": explanation.top_columns,
            "reason": explanation.reasons,
        }
        cells = scan.table.cells(rows)
        return cls(pl.DataFrame(facts), cells, scan.values[rows], explanation.contributions, explanation.records)


class Findings(Summary):
    """Collects a whole scan, or the scans of a file's batches in order. Every batch must have the final cut.

    Parameters
    ----------
    source : str
        What to call the table.
    projection : {"pca", "modulo"}
        For the scatter plot.
    tpr : float, optional
        The share of the labelled anomalies whose cost in alerts the evaluation gives.
    shown : int
        How many top rows the terminal prints.
    """

    scores: ScoreCounts
    normal_sample: RowSample
    flagged_sample: RowSample

    def __init__(self, source: str, projection: str = "pca", tpr: float | None = None, shown: int = 0) -> None:
        super().__init__(shown, tpr)
        self.source, self.projection = source, projection
        # By schema column: the rows and the flagged rows of each category code, or of each hour since 1970.
        self.groups: dict[int, pl.DataFrame] = {}

    def add(self, scan: Scan) -> None:
        self._width = scan.values.shape[1]
        if scan.n_rows:
            self._gather(scan)
        super().add(scan)

    def _gather(self, scan: Scan) -> None:
        scores = count_scores(scan.scores)
        if not self.n_rows:
            width = self._width
            size = min(_SAMPLED_ROWS, _SAMPLED_CELLS // width)
            self.normal_sample, self.flagged_sample = RowSample(width, size), RowSample(width, size)
            self.scores = scores
        else:
            self.scores += scores
        self.normal_sample.offer(scan.values, np.flatnonzero(~scan.is_anomaly))
        self.flagged_sample.offer(scan.values, np.flatnonzero(scan.is_anomaly))
        self._count_groups(scan)

    @property
    def reading_notes(self) -> list[str]:
        """What reading the file left out or assumed."""
        return self.best.table.origin.notes or []

    @property
    def n_kept(self) -> int:
        return max(self.shown, _listed(self.n_flagged, self._width))

    @cached_property
    def top(self) -> TopRows:
        """To be asked for once every batch has been added."""
        return TopRows.of(self.best, self.best.ranked(_listed(self.n_flagged, self._width)))

    def _count_groups(self, scan: Scan) -> None:
        for index, column in enumerate(scan.detector.schema.columns):
            if column.role == "number":
                continue
            keys = np.floor(scan.values[:, index] / HOUR) if column.role == "time" else scan.values[:, index]
            rows = pl.DataFrame({"key": keys, "flagged": scan.is_anomaly})
            counts = (
                rows.group_by("key").agg(rows=pl.len(), flagged=pl.sum("flagged")).cast({"rows": int, "flagged": int})
            )
            if index in self.groups:
                counts = pl.concat([self.groups[index], counts]).group_by("key").sum()
            self.groups[index] = counts.sort("key")


def _listed(n_flagged: int, width: int) -> int:
    return min(max(n_flagged, MIN_LISTED), MAX_LISTED, max(_LISTED_CELLS // width, _LISTED_IF_WIDE))
