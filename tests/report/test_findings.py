from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddrow.evaluation.metrics import evaluate
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.summary import RowSample
from oddrow.report.findings import MIN_LISTED
from oddrow.tables.table import Table
from tests.report.scans import found, payments, scanned


@pytest.mark.parametrize(("top", "listed"), [(3, MIN_LISTED), (90, 90), (1200, 1000)])
def test_batches_give_the_findings_of_the_whole(top, listed, monkeypatch):
    monkeypatch.setattr("oddrow.report.findings.MAX_LISTED", 1000)
    frame = payments()
    scan = scanned(frame, "fraud", top=top)
    parts = [range(5), range(5, 700), range(700, 701), range(701, 1500)]
    tables = (Table(frame[rows], scan.table.origin, row_numbers=rows, whole=lambda: iter([frame])) for rows in parts)
    batches = [replace(scan_table(scan.detector, table), known=scan.known[table.row_numbers]) for table in tables]
    whole, streamed = found(scan), found(*batches)
    assert (streamed.n_rows, streamed.n_flagged) == (1500, scan.n_flagged)
    assert streamed.top.facts["row"].to_list() == (scan.ranked(listed) + 1).tolist()
    assert streamed.evaluation == whole.evaluation == evaluate(scan.known, scan.scores, scan.is_anomaly)
    assert_frame_equal(streamed.top.facts, whole.top.facts)
    assert_frame_equal(streamed.top.cells, whole.top.cells)
    np.testing.assert_array_equal(streamed.top.contributions, whole.top.contributions)
    for column, counts in whole.groups.items():
        assert_frame_equal(streamed.groups[column], counts)


def test_rows_without_a_label_are_not_evaluated():
    frame = payments().with_columns(pl.when(pl.int_range(pl.len()) < 400).then("fraud"))
    counts = found(scanned(frame, "fraud")).evaluation.confusion
    assert (counts.rows, counts.anomalies) == (400, 4)


def test_the_sample_is_bounded_and_favours_no_batch():
    sample, rows = RowSample(1, 10_000), np.arange(100_000.0)[:, None]
    for batch in np.split(rows, [10, 70_000, 99_000]):
        sample.offer(batch, np.arange(len(batch)))
    assert len(np.unique(sample.values)) == len(sample.values) == 10_000
    for part in sample.values, sample.values[:3000]:
        np.testing.assert_allclose(np.histogram(part, 5, (0, 100_000))[0] / len(part), 0.2, atol=0.025)
