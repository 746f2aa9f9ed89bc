import polars as pl

from tests.cases.ledgers import found, honest, paid, rows_of, with_rows

SUNDAYS = [paid(13, 1810.4), paid(27, 2230.9)]


def test_postings_on_a_closed_day_and_at_night_are_cases():
    nights = [paid(day, 1500 + day, vendor="Elmby Ltd", buyer="E101", hour=2.5) for day in (8, 16, 44)]
    cases = {case["party"]: case for case in found(with_rows(*SUNDAYS, *nights), "calendar")}
    assert {party: case["rows"] for party, case in cases.items()} == {"Ashby Ltd": [1, 2], "Elmby Ltd": [3, 4, 5]}
    assert "on a Sunday" in cases["Ashby Ltd"]["reason"]
    assert "02:00-03:00" in cases["Elmby Ltd"]["reason"]


def test_the_ledger_says_which_days_are_closed():
    moved = with_rows(*SUNDAYS).with_columns(pl.col("date") - pl.duration(days=1))
    (case,) = found(moved, "calendar")
    assert "on a Saturday" in case["reason"]
    every_day = honest().with_columns(pl.col("date") + pl.duration(days=pl.int_range(pl.len()) % 7))
    assert not found(every_day, "calendar")


def test_a_shop_that_opens_on_sundays_and_rent_that_falls_on_one_are_not_listed():
    shop = [paid(day, 800 + 1.37 * day, vendor="Corner shop", buyer="E101") for day in range(0, 280, 4) if day % 7 != 5]
    rent = [paid(6 + 30.4 * month, 3100, vendor="Landlord") for month in range(9)]
    assert rows_of(with_rows(*SUNDAYS, *shop, *rent), "calendar") == [[1, 2]]


def test_a_posting_on_a_holiday_is_a_case():
    days = (pl.col("date") - pl.datetime(2024, 1, 1)).dt.total_days()
    busy = honest(4000).with_columns(pl.col("date") - pl.duration(days=days // 70 * 70)).filter(days != 30)
    (case,) = found(pl.concat([pl.DataFrame([paid(30, 2500.5)]), busy]), "calendar")
    assert case["rows"] == [1]
    assert "on 2024-01-31" in case["reason"]
