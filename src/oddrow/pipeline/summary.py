"""What is printed about a scan, gathered from its batches in bounded memory. A loaded table is one batch."""

from dataclasses import replace

import numpy as np
import polars as pl

from oddrow.columns.profile import DRIFT_SAMPLE
from oddrow.columns.sample import own_generator
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.result import Scan
from oddrow.detector.threshold import Cut
from oddrow.evaluation.curve import Curve
from oddrow.evaluation.metrics import Confusion, Evaluation, confusion, judge
from oddrow.evaluation.score_counts import ScoreCounts, count_scores
from oddrow.tables.read.source import compact
from oddrow.tables.table import Table


class RowSample:
    """A uniform sample of every row offered: each draws a random key, and the lowest keys stay."""

    def __init__(self, n_columns: int, size: int) -> None:
        self.values, self._keys, self._size = np.empty((0, n_columns)), np.empty(0), size
        self._rng = own_generator(0)

    def offer(self, values: np.ndarray, rows: np.ndarray) -> None:
        drawn = self._rng.random(len(rows))
        low = np.argpartition(drawn, self._size)[: self._size] if len(drawn) > self._size else np.arange(len(drawn))
        low = low[drawn[low] < self._keys[-1]] if len(self._keys) == self._size else low
        keys = np.concatenate([self._keys, drawn[low]])
        kept = np.argsort(keys)[: self._size]  # any first few are then a uniform sample too
        self.values, self._keys = np.concatenate([self.values, values[rows[low]]])[kept], keys[kept]


class LabelTally:
    """Scores and flags counted against the labels, for the rows that have one."""

    def __init__(self) -> None:
        self.counts: ScoreCounts | None = None
        self.confusion = Confusion(0, 0, 0, 0)

    def add(self, scan: Scan) -> None:
        if scan.known is not None and (has_label := scan.known >= 0).any():
            is_anomaly = scan.known[has_label] == 1
            counts = count_scores(scan.scores[has_label], is_anomaly)
            self.counts = counts + self.counts if self.counts else counts
            self.confusion += confusion(is_anomaly, scan.is_anomaly[has_label])

    @property
    def curve(self) -> Curve | None:
        """None unless the labels hold both anomalies and normal rows."""
        return Curve.from_counts(self.counts) if self.counts and self.counts.has_both_labels else None


class Summary:
    """Totals of the scans that are added in file order. ``best`` holds at least their ``shown`` highest rows."""

    best: Scan
    _sample: RowSample
    _latest: Table

    def __init__(self, shown: int, tpr: float | None = None) -> None:
        self.shown, self.tpr = shown, tpr
        self.n_rows = self.n_flagged = self.n_unreadable = 0
        self.labels = LabelTally()

    @property
    def detector(self) -> FittedDetector:
        return self.best.detector

    @property
    def cut(self) -> Cut:
        return self.best.cut

    @property
    def evaluation(self) -> Evaluation | None:
        """None unless the labels hold both anomalies and normal rows."""
        return judge(curve, self.labels.confusion, tpr=self.tpr) if (curve := self.labels.curve) else None

    @property
    def n_kept(self) -> int:
        """How many of the highest rows ``best`` must hold."""
        return self.shown

    def add(self, scan: Scan) -> None:
        self.n_flagged += scan.n_flagged
        self.n_unreadable += int(np.isinf(scan.values[scan.is_anomaly]).any(axis=1).sum())
        if not self.n_rows:
            self.best = scan if scan.table.is_whole else _highest([scan], self.n_kept)
            self._sample = RowSample(scan.values.shape[1], DRIFT_SAMPLE)
        elif self.n_kept and (self.best.n_rows < self.n_kept or scan.scores.max() > self.best.scores.min()):
            self.best = _highest([self.best, scan], self.n_kept)
        if not scan.is_training:
            self._sample.offer(scan.values, np.arange(scan.n_rows))
            self._latest = scan.table
        self.labels.add(scan)
        self.n_rows += scan.n_rows

    def drift(self) -> list[str]:
        """One sentence for each column that is far from what it was in training."""
        if self.best.is_training:
            return []
        return self.detector.profile.drift(self.detector.schema, self._sample.values, self._latest)


def _highest(scans: list[Scan], count: int) -> Scan:
    """One scan of the ``count`` highest rows of these, still in file order so that ties rank as in the whole."""
    candidates = [np.sort(scan.ranked(count)) for scan in scans]
    scores = np.concatenate([scan.scores[rows] for scan, rows in zip(scans, candidates, strict=True)])
    is_kept = np.argsort(np.argsort(-scores, kind="stable")) < count
    kept = np.split(is_kept, np.cumsum(list(map(len, candidates)))[:-1])
    return _joined([(scan, rows[keep]) for scan, rows, keep in zip(scans, candidates, kept, strict=True)])


def _joined(parts: list[tuple[Scan, np.ndarray]]) -> Scan:
    first = parts[0][0]
    cells = compact(pl.concat([scan.table.cells(rows) for scan, rows in parts]))
    numbers = np.array([scan.table.row_numbers[row] for scan, rows in parts for row in rows], np.int64)
    labels = [scan.known[rows] for scan, rows in parts if scan.known is not None]
    return replace(
        first,
        table=Table(cells, first.table.origin, row_numbers=numbers),
        values=np.concatenate([scan.values[rows] for scan, rows in parts]),
        scores=np.concatenate([scan.scores[rows] for scan, rows in parts]),
        known=np.concatenate(labels) if labels else None,
    )
