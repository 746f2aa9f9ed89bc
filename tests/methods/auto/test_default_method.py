"""The default method on awkward tables, from the raw columns through to flags and sentences."""

import numpy as np
import polars as pl
import pytest

import oddrow

N_ROWS = 20_000


def gaussian():
    return np.random.default_rng(0).normal(size=(N_ROWS, 10))


def test_one_huge_cell_comes_first_with_its_column_named():
    rows = gaussian()
    rows[77, 4] = 1e9
    result = oddrow.scan(rows)
    assert result["anomaly_score"].arg_max() == 77
    assert result.select("is_anomaly", "top_column").row(77) == (True, "x4")


def test_the_score_keeps_rising_past_the_training_range():
    probes = np.zeros((3, 10))
    probes[:, 2] = 5, 100, 1e9
    assert (np.diff(oddrow.Detector().fit(gaussian()).anomaly_score(probes)) > 0).all()


def test_a_flag_set_in_five_rows_brings_them_near_the_top():
    table = pl.DataFrame(gaussian()).with_columns(override=(pl.int_range(N_ROWS) % 4000 == 9).cast(int))
    assert oddrow.scan(table).top_k(20, by="anomaly_score")["override"].sum() == 5


def test_a_price_that_is_usual_only_for_another_category_names_both_columns():
    random = np.random.default_rng(0)
    is_coffee = np.arange(N_ROWS) % 3 > 0
    amount = np.where(is_coffee, random.uniform(3, 8, N_ROWS), random.uniform(200, 900, N_ROWS)).round(2)
    amount[1] = 480
    row = oddrow.scan(pl.DataFrame({"mcc": np.where(is_coffee, "coffee", "travel"), "amount": amount})).row(
        1, named=True
    )
    assert row["is_anomaly"] and all(word in row["reason"] for word in ("amount 480.00", "mcc", "coffee"))


@pytest.mark.parametrize("noise", ["normal", "random"])
def test_noise_raises_almost_no_flags(noise):
    rows = getattr(np.random.default_rng(1), noise)(size=(5000, 6))
    assert oddrow.scan(rows)["is_anomaly"].mean() <= 0.005
