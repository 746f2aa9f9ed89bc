from datetime import datetime

import numpy as np
import polars as pl

import oddrow
from oddrow.pipeline.scanning import scan_table
from oddrow.report import flag_groups
from oddrow.report.flag_groups import timelines
from oddrow.report.scan_listing import ListedRows
from oddrow.tables.read.opening import read_table
from tests.report.scans import found, payments, scanned


def breakdowns(findings):
    return flag_groups.breakdowns(findings, ListedRows(findings.top, findings.detector).category_names)


def test_rates_by_category_equal_a_plain_count_and_name_the_groups_with_most_flags():
    rng = np.random.default_rng(1)
    is_huge = np.arange(1500) % 15 == 0
    # Schools have half of the flags, which is less than their share of the rows.
    is_school = rng.random(1500) < np.where(is_huge, 0.5, 0.7)
    branches = np.where(is_school, "schools", rng.choice(list("abcdefghijkl"), 1500))
    frame = payments().with_columns(branch=branches, amount=pl.col("amount") * np.where(is_huge, 100, 1))
    scan = scanned(frame, "fraud", top=100)
    branch = next(one for one in breakdowns(found(scan)) if one.column == "branch")
    assert branch.levels[0].name == "schools"
    for level in branch.levels:
        assert (level.flagged, level.rows) == (
            scan.is_anomaly[branches == level.name].sum(),
            sum(branches == level.name),
        )
    assert branch.rest.name == "7 others"
    assert np.sum([(one.flagged, one.rows) for one in (*branch.levels, branch.rest)], axis=0).tolist() == [100, 1500]


def test_a_handful_of_flags_gets_no_panels():
    findings = found(scanned(payments(), "fraud", top=8))
    assert breakdowns(findings) == timelines(findings) == []


def test_a_code_and_its_description_are_broken_down_once():
    frame = payments().with_columns(shop_code=pl.col("shop").str.slice(0, 2).str.to_uppercase())
    assert [one.column for one in breakdowns(found(scanned(frame, "fraud", top=40)))] == ["shop"]


def test_rates_over_time_equal_a_plain_count():
    frame = payments()
    scan = scanned(frame, "fraud", top=200)
    calendar, clock = timelines(found(scan))
    for line, period in (calendar, pl.col("time").dt.date()), (clock, pl.col("time").dt.hour()):
        counts = frame.with_columns(flag=scan.is_anomaly).group_by(period).agg(pl.len(), pl.sum("flag")).sort("time")
        assert (line.rows.tolist(), line.flagged.tolist()) == (counts["len"].to_list(), counts["flag"].to_list())
    assert (calendar.period, calendar.edges[0]) == ("day", np.datetime64("2025-03-01"))


def test_a_mistyped_year_is_counted_apart_and_weeks_start_on_monday():
    days = np.datetime64("2024-01-03") + np.arange(1500) // 3
    frame = payments().with_columns(time=pl.Series(days).scatter(9, datetime(1924, 1, 6).date()))
    (calendar,) = timelines(found(scanned(frame, "fraud", top=300)))
    assert (calendar.period, calendar.left_out, calendar.rows.sum()) == ("week", 1, 1499)
    assert calendar.edges[0] == np.datetime64("2024-01-01")


def test_a_saved_models_groups_are_named_by_the_cells(tmp_path):
    oddrow.Detector(label="fraud", top=60).fit(payments()).save(tmp_path / "model.oddrow")
    (shop,) = breakdowns(found(scan_table(oddrow.load(tmp_path / "model.oddrow").fitted_, read_table(payments()))))
    assert {level.name for level in shop.levels} == {"books", "coffee", "fuel"}
