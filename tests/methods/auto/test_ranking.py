"""What the default method ranks first and flags, as a user sees it."""

import re

import numpy as np
import polars as pl
import pytest

import oddrow
from oddrow.columns.population import Population
from oddrow.methods.auto.fit import fit_auto


def gaussian(n_rows, n_columns, seed=0):
    rows = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return pl.DataFrame(rows, schema=[f"x{column}" for column in range(n_columns)], orient="row")


def changed(table, row, **cells):
    at_row = pl.int_range(pl.len()) == row
    return table.with_columns(pl.when(at_row).then(pl.lit(v)).otherwise(name).alias(name) for name, v in cells.items())


def ranks(result):
    return result["anomaly_score"].rank("max", descending=True).to_numpy()


def purchases(n_rows=5000):
    random = np.random.default_rng(0)
    prices = {"coffee": (3, 8), "fuel": (20, 90), "grocery": (10, 150), "travel": (200, 900)}
    mcc = random.choice(list(prices), n_rows, p=[0.3, 0.25, 0.3, 0.15])
    amount = random.uniform(*np.transpose([prices[name] for name in mcc])).round(2)
    return gaussian(n_rows, 2).with_columns(mcc=pl.Series(mcc), amount=pl.Series(amount))


@pytest.mark.parametrize(("n_rows", "n_columns", "cell"), [(20_000, 10, 1e9), (21, 3, 50.0), (600, 500, -100.0)])
def test_one_wild_cell_is_first_flagged_and_named(n_rows, n_columns, cell):
    result = oddrow.scan(changed(gaussian(n_rows, n_columns), 7, x2=cell))
    assert ranks(result)[7] == 1
    assert result["is_anomaly"][7]
    assert result["top_column"][7] == "x2"
    assert result["reason"][7].startswith("x2 ")


def test_the_score_keeps_rising_past_the_training_range():
    table = gaussian(2000, 5)
    later = pl.concat(changed(table[:1], 0, x1=cell) for cell in (table["x1"].max(), 10.0, 100.0, 1e9, 1e15))
    assert (np.diff(oddrow.Detector().fit(table).anomaly_score(later)) > 1).all()


@pytest.mark.parametrize(("constant", "later"), [(7.5, 7.6), (0.0, 1e-12), (1.7e9, 1.7e9 + 1), ("GBP", "USD"), (0, 1)])
def test_a_change_in_a_constant_column_is_flagged_and_named(constant, later):
    table = gaussian(300, 4).with_columns(fixed=pl.lit(constant))
    result = oddrow.Detector().fit(table).scan(changed(table[:3], 1, fixed=later))
    assert result["is_anomaly"].to_list() == [False, True, False]
    assert result["top_column"][1] == "fixed"


@pytest.mark.parametrize("other_flags", [0, 12])
def test_a_rarely_set_flag_is_near_the_top(other_flags):
    others = pl.DataFrame(np.random.default_rng(1).integers(2, size=(20_000, 12))[:, :other_flags], orient="row")
    table = gaussian(20_000, 10).hstack(others.get_columns())
    result = oddrow.scan(table.with_columns(flag=(pl.int_range(pl.len()) % 4000 == 9).cast(int)))
    assert ranks(result)[9::4000].max() <= 12


def test_a_new_category_raises_the_score_and_is_called_new():
    table = gaussian(5000, 3).with_columns(purchases()["mcc"])
    later = pl.concat(changed(table[:1], 0, mcc=name) for name in ("coffee", "travel", "casino"))
    result = oddrow.Detector().fit(table).scan(later)
    assert result["is_anomaly"].to_list() == [False, False, True]
    assert result["reason"][2].startswith("mcc casino is new")


def test_a_new_category_is_not_flagged_where_new_ones_are_common():
    shops = np.minimum(np.random.default_rng(0).zipf(1.2, 4000), 10**9)
    table = gaussian(4000, 2).with_columns(shop=pl.Series([f"shop {number}" for number in shops]))
    detector = oddrow.Detector(roles={"shop": "category"}).fit(table[:2000])
    assert detector.scan(table[2000:])["is_anomaly"].mean() <= 0.005


def test_an_amount_that_is_wrong_for_its_category_names_both_columns():
    table = changed(changed(purchases(), 3, mcc="coffee", amount=480.0), 4, mcc="travel", amount=480.0)
    result = oddrow.scan(table)
    assert result["is_anomaly"].arg_true().to_list() == [3]
    assert result["reason"][3].startswith("amount 480.00; where mcc is coffee it is usually 3.2")


def test_a_small_category_is_not_credited_with_the_overall_range():
    result = oddrow.scan(changed(purchases(), 3, mcc="yachts", amount=250_000.0))
    assert result["reason"][3].startswith("amount 250,000.00; it is usually ")


def test_a_pair_of_common_categories_that_never_meet():
    table = purchases().with_columns(
        channel=pl.when((pl.col("mcc") == "coffee") | (pl.col("x0") > 0)).then(pl.lit("till")).otherwise(pl.lit("web"))
    )
    result = oddrow.scan(changed(table, 3, mcc="coffee", amount=5.0, channel="web"), top=3)
    assert all(words in result["reason"][3] for words in ("channel web", "where mcc is coffee"))


def test_a_broken_correlation_is_blamed_on_its_columns():
    table = gaussian(3000, 4).with_columns(x1=pl.col("x0") + 0.3 * pl.col("x1"))
    result = oddrow.scan(changed(table, 5, x0=1.5, x1=-1.5), top=1)
    assert "x0 1.5" in result["reason"][5] and "x1 -1.5" in result["reason"][5]


@pytest.mark.parametrize("share", [0.005, 0.05])
def test_a_tight_cluster_of_anomalies_does_not_hide_itself(share):
    rows, count = gaussian(4000, 5).to_numpy(writable=True), int(4000 * share)
    rows[:count] = 8 + 0.01 * rows[:count]
    assert oddrow.scan(rows)["is_anomaly"].arg_true().to_list() == list(range(count))


def test_a_large_honest_minority_is_not_flagged():
    rows = gaussian(4000, 5).to_numpy(writable=True)
    rows[:800] += 10
    assert oddrow.scan(rows)["is_anomaly"].mean() <= 0.005


@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(5000, 1), (5000, 2), (5000, 10), (200, 3), (400, 150)])
def test_pure_noise_raises_almost_nothing(draw, n_rows, n_columns):
    rows = getattr(np.random.default_rng(0), draw)(size=(2 * n_rows, n_columns))
    flags = oddrow.Detector().fit(rows[:n_rows]).scan(rows)["is_anomaly"]
    assert max(flags[:n_rows].mean(), flags[n_rows:].mean()) <= 0.005


def test_about_one_fresh_row_in_a_hundred_has_p_under_a_hundredth():
    p_values = oddrow.Detector().fit(gaussian(10_000, 8)).scan(gaussian(10_000, 8, seed=1))["anomaly_p"]
    assert 0.006 < (p_values < 0.01).mean() < 0.015


def test_tied_rows_are_flagged_alike():
    rows = gaussian(4000, 4).to_numpy(writable=True)
    rows[:80] = 9
    assert oddrow.scan(rows, top=10)["is_anomaly"].arg_true().to_list() == list(range(80))


def test_emptiness_counts_as_far_as_it_is_rare():
    table = gaussian(3000, 4).with_columns(x3=pl.when(pl.int_range(pl.len()) % 3 > 0).then("x3"))
    table = changed(table, 1, x0=None)
    assert not oddrow.scan(table)["is_anomaly"][::3].any()
    result = oddrow.scan(table, top=1)
    assert result["reason"][1].startswith("x0 is empty")


@pytest.mark.parametrize("empty_share", [0, 0.05, 0.2])
def test_a_row_with_nothing_in_it_is_first(empty_share):
    rows = gaussian(3000, 8).to_numpy(writable=True)
    rows[np.random.default_rng(1).random(rows.shape) < empty_share] = np.nan
    rows[11] = np.nan
    table = pl.DataFrame(rows, orient="row", nan_to_null=True).with_row_index("id")
    assert ranks(oddrow.scan(table))[11] == 1


def test_time_may_move_on_but_not_jump():
    random = np.random.default_rng(0)
    seconds = 1.7e9 // 86_400 * 86_400 + random.integers(60, size=3000) * 86_400 + random.uniform(8, 18, 3000) * 3600
    table = gaussian(3000, 2).with_columns(at=pl.from_epoch(pl.Series(seconds).cast(int)))
    detector = oddrow.Detector().fit(table)
    for shift, clause in [("1y", None), ("-50y", "it is usually 2023"), ("12h", "is at an hour with few rows")]:
        noon = table.filter(pl.col("at").dt.hour() == 12)[:20]
        reasons = detector.scan(noon.with_columns(pl.col("at").dt.offset_by(shift)))["reason"]
        assert all(clause in reason if clause else not reason for reason in reasons)


def test_one_day_of_training_does_not_make_the_next_day_odd():
    table = gaussian(1000, 2).with_columns(at=pl.from_epoch(1_700_006_400 + pl.int_range(1000) ** 2 // 20))
    later = table.with_columns(pl.col("at").dt.offset_by("1d10h"))
    assert not oddrow.Detector().fit(table).scan(later)["is_anomaly"].any()


def test_a_standard_but_uncommon_setting_is_not_flagged_while_a_wrong_one_is():
    excess = np.random.default_rng(1).choice([250, 300, 500], 6000, p=[0.96, 0.02, 0.02])
    table = gaussian(6000, 2).with_columns(excess=pl.Series(excess))
    assert oddrow.scan(table)["is_anomaly"].sum() <= 5
    result = oddrow.scan(changed(table, 7, excess=25_000))
    assert ranks(result)[7] == 1
    assert result["top_column"][7] == "excess"


def test_a_count_that_was_always_zero_is_called_new_rather_than_rare():
    detector = oddrow.Detector().fit(gaussian(300, 1).with_columns(failures=0))
    assert detector.scan_record({"x0": 0.0, "failures": 3})["reason"].startswith("failures 3 is new")


@pytest.mark.parametrize("share", [0, 1 / 300, 0.3])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_count_that_never_passed_one_scores_higher_the_farther_it_goes(share, sign):
    table = gaussian(300, 2).with_columns(failures=(pl.int_range(300) < 300 * share).cast(int))
    later = pl.concat(changed(table[:1], 0, failures=sign * count) for count in (2, 10, 900))
    result = oddrow.Detector().fit(table).scan(later)
    assert (np.diff(result["anomaly_score"]) > 1).all()
    assert result["reason"][2] == f"failures {sign * 900} is new: it was not seen in training"
    assert result["is_anomaly"].all()


def test_a_value_is_never_held_against_a_range_that_contains_it():
    reasons = oddrow.scan(np.random.default_rng(0).lognormal(size=(2000, 4)).round(2), top=600)["reason"].drop_nulls()
    quoted = re.findall(r"([\d.]+); it is usually ([\d.]+) to (\d+\.\d+)", " ".join(reasons))
    assert len(quoted) > 300
    assert not [cell for cell, low, high in quoted if float(low) <= float(cell) <= float(high)]


def test_neither_of_two_rows_is_flagged():
    assert not oddrow.scan(gaussian(2, 30))["is_anomaly"].any()


@pytest.mark.parametrize("n_rows", [3, 4, 5, 6, 7, 8])
def test_noise_in_a_few_rows_raises_almost_nothing(n_rows):
    random = np.random.default_rng(0)
    tables = [draw(size=(n_rows, width)) for draw in (random.normal, random.uniform) for width in (1, 2, 5, 20) * 25]
    fits = (fit_auto(Population(table), ["number"] * table.shape[1]) for table in tables)
    assert np.mean([fit.scores >= fit.threshold for fit in fits]) <= 0.005


@pytest.mark.parametrize("n_rows", [3, 4, 5, 7])
@pytest.mark.parametrize("n_columns", [1, 5, 100])
def test_one_wild_cell_in_a_few_rows_is_the_only_flag(n_rows, n_columns):
    result = oddrow.scan(changed(gaussian(n_rows, n_columns), 1, x0=1e9))
    assert result["top_column"].to_list() == [None, "x0"] + [None] * (n_rows - 2)
    assert result["reason"][1].startswith("x0 1,000,000,000") and "it is usually" in result["reason"][1]
